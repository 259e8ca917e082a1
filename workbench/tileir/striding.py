"""Tells the axes of the grid whose size only decides which block does which round of a loop."""

from workbench.tileir.analysis import ValueOrigins
from workbench.tileir.ir import Entry, Operation, Token, Value

_PASSING = ("assume", "bitcast", "reshape")


def strides_over(entry: Entry, axis: int) -> bool:
    """Whether all effects lie in one loop from the block's number in steps of the count of blocks, which
    carries nothing but tokens, and nothing else depends on those two. Any grid then runs the same rounds."""
    flow = ValueOrigins(entry)
    effects = set(flow.effects())
    loops = [operation for operation in entry.body.operations if effects & _within(operation)]
    if len(loops) != 1 or (loop := loops[0]).name != "for" or not effects <= _within(loop):
        return False
    live = flow.slice(effects)
    if any(value in live and not isinstance(value.type, Token) for value in loop.regions[0].arguments[1:]):
        return False
    number, count = (_copies(flow, name, axis) for name in ("get_tile_block_id", "get_num_tile_blocks"))
    start, stop, step, *carried = loop.operands
    others = (each for each in flow.operations if each in live and each is not loop)
    used = [value for each in others if not _is_copy(each, number | count) for value in each.operands]
    passed_on = [value for each in flow.named(["yield", "continue", "break"]) for value in each.operands]
    return (
        start in number and step in count and (number | count).isdisjoint([stop, *carried, *used, *passed_on])
    )


def _within(operation: Operation) -> set[Operation]:
    return {operation, *(inner for region in operation.regions for inner in region.walk())}


def _copies(flow: ValueOrigins, name: str, axis: int) -> set[Value]:
    values = {operation.results[axis] for operation in flow.named([name])}
    for operation in flow.named(_PASSING):
        if operation.operands[0] in values and operation.result.type == operation.operands[0].type:
            values.add(operation.result)
    return values


def _is_copy(operation: Operation, values: set[Value]) -> bool:
    return operation.name in _PASSING and operation.result in values
