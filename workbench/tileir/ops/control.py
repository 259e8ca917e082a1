"""Branches, loops, block numbers and tokens. Blocks that take different ways part, and join again after."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.tileir.dtypes import Array, integers, wrapped
from workbench.tileir.ir import Operation, Value
from workbench.tileir.ops.registry import Function, OperationBuilder, function, step
from workbench.tileir.state import BlockFrame, Escape, Exit, Step, merge, select

NO_WRITES = np.array([0], object)


def _assign(frame: BlockFrame, targets: Sequence[Value], values: Sequence[Any]) -> None:
    for target, value in zip(targets, values, strict=True):
        frame.values[target.slot] = value


def _read(
    frame: BlockFrame, sources: Sequence[Value], targets: Sequence[Value], builder: OperationBuilder
) -> list[Any]:
    pairs = zip(sources, targets, strict=True)
    return [frame.values[source.slot] if builder.is_live(target) else None for source, target in pairs]


def _narrowed(frame: BlockFrame, blocks: Array) -> BlockFrame:
    return frame if len(blocks) == len(frame.blocks) else frame.only(np.searchsorted(frame.blocks, blocks))


def _finish(frame: BlockFrame, operation: Operation, exits: list[Exit], own_kind: str) -> Escape | None:
    """Blocks that left by `own_kind` get the results and go on; the others leave the enclosing region."""
    escaped = [part for part in exits if part.kind != own_kind]
    if len(escaped) == len(exits):
        return None, escaped
    joined = merge([part for part in exits if part.kind == own_kind])
    frame = _narrowed(frame, joined.blocks)
    _assign(frame, operation.results, joined.values)
    return (frame, escaped) if escaped else None


@step("if")
def branch(operation: Operation, builder: OperationBuilder) -> Step:
    slot = operation.operand("condition").slot
    then, otherwise = (builder.body(region, {"yield": operation.results}) for region in operation.regions)
    then_slots, other_slots = ([value.slot for value in region.captures] for region in operation.regions)

    def run(frame: BlockFrame) -> Escape | None:
        taken = frame.values[slot]
        if taken.all():
            exits = then(frame)
        elif not taken.any():
            exits = otherwise(frame)
        else:
            exits = then(frame.only(taken, then_slots)) + otherwise(frame.only(~taken, other_slots))
        return _finish(frame, operation, exits, "yield")

    return run


@step("for")
def counted_loop(operation: Operation, builder: OperationBuilder) -> Step:
    region = operation.regions[0]
    counter, *variables = region.arguments
    body = builder.body(region, {"continue": tuple(variables)})
    element, signed = counter.tile.element, not operation.attributes.get("unsigned")
    captures = [value.slot for value in region.captures]

    def run(outer: BlockFrame) -> Escape | None:
        bounds = (integers(outer.values[value.slot], element, signed) for value in operation.operands[:3])
        position, stop, stride = (bound.astype(np.int64) for bound in bounds)
        carried = _read(outer, operation.groups["values"], variables, builder)
        frame, exits = outer, []
        while (going := position < stop).any():
            if not going.all():
                exits.append(Exit("end", frame.blocks[~going], select(carried, ~going)))
                frame = frame.only(going, captures)
                position, stop, stride, *carried = select([position, stop, stride, *carried], going)
            frame.run.check_limits(operation.place)
            _assign(frame, region.arguments, [wrapped(position, element), *carried])
            carried = merge(body(frame)).values
            position = position + stride
        return _finish(outer, operation, [*exits, Exit("end", frame.blocks, carried)], "end")

    return run


@step("loop")
def open_loop(operation: Operation, builder: OperationBuilder) -> Step:
    region = operation.regions[0]
    body = builder.body(region, {"continue": region.arguments, "break": operation.results})

    def run(outer: BlockFrame) -> Escape | None:
        carried = _read(outer, operation.operands, region.arguments, builder)
        frame = outer
        left: list[Exit] = []
        while True:
            frame.run.check_limits(operation.place)
            _assign(frame, region.arguments, carried)
            exits = body(frame)
            left += [part for part in exits if part.kind != "continue"]
            again = [part for part in exits if part.kind == "continue"]
            if not again:
                return _finish(outer, operation, left, "break")
            _, blocks, carried = merge(again)
            frame = _narrowed(frame, blocks)

    return run


@step("get_tile_block_id")
def block_id(operation: Operation, builder: OperationBuilder) -> Step:
    def run(frame: BlockFrame) -> None:
        rest = frame.blocks
        for result, extent in zip(operation.results, frame.run.grid, strict=True):
            rest, position = np.divmod(rest, extent)
            same = position.min() == position.max()
            frame.values[result.slot] = (position[:1] if same else position).astype(np.int32)

    return run


@step("get_num_tile_blocks")
def block_counts(operation: Operation, builder: OperationBuilder) -> Step:
    return lambda frame: _assign(frame, operation.results, [np.array([n], np.int32) for n in frame.run.grid])


@function("make_token", "join_tokens", "gdc_launch_dependents_tko", "gdc_wait_tko", "memory_fence_alias_tko")
def token(operation: Operation) -> Function:
    """With one launch at a time and one kind of address, waits and fences only pass their token on."""

    def join(*tokens: Array) -> Array:
        joined = NO_WRITES
        for other in tokens:
            joined = joined | other
        return joined

    return join


@step("print_tko")
def print_nothing(operation: Operation, builder: OperationBuilder) -> Step:
    before = operation.optional("token")

    def run(frame: BlockFrame) -> None:
        for result in operation.results:
            frame.values[result.slot] = frame.values[before.slot] if before else NO_WRITES

    return run
