"""Where one loaded element decides whether a round multiplies, an index outside its array skips the round.

A safe load would pad instead. The assembler then peels the loop, and makes each matrix product wait for the
one before it. Python leaves such an index undefined.
"""

from functools import reduce

from workbench.translate.conversions import literal
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import BOOL, I32, ONE
from workbench.translate.tree import Block, Comment, For, Function, If, Op, Set, Type, Var, While
from workbench.translate.tree_walks import assigned_in, functions_under, ops_under, statements_in

_WHY = "Python leaves an index outside the array undefined. Skipping is faster than padding."


def skip_rounds(entry: Function) -> None:
    for function in functions_under(entry):
        for loop in [each for each in statements_in(function.body) if isinstance(each, For | While)]:
            _skip(loop.body)


def _skip(block: Block) -> None:
    for at, statement in reversed(list(enumerate(block))):
        if not (isinstance(statement, Set) and (tests := _bounds_of(statement.value))):
            continue
        if _decides_a_product(assigned_in([statement]), block[at + 1 :]):
            inside = reduce(lambda left, right: Op(Opcode.BITAND, [left, right], Type(BOOL)), tests)
            block[at:] = [Comment(statement.place, _WHY), If(statement.place, inside, block[at:], [])]


def _bounds_of(load: Op) -> list[Op]:
    """The tests that the safe form adds, if this reads one element of an input."""
    if load.options.get("safe") != "checked" or any(size != ONE for size in load.shape):
        return []
    if load.code == Opcode.LOAD:
        array, indices = load.args[0], load.args[1].args
    elif load.code == Opcode.GATHER and _is_unchecked(load):
        array, *indices = load.args[0].args
    else:
        return []
    if any(index.type != Type(I32) for index in indices):
        return []
    tests = []
    for axis, index in zip(load.options.get("axes") or range(len(indices)), indices, strict=True):
        extent = Op(Opcode.EXTENT, [array.copy()], Type(I32), {"axis": axis})
        tests.append(Op(Opcode.LE, [literal(0, I32), index.copy()], Type(BOOL)))
        tests.append(Op(Opcode.LT, [index.copy(), extent], Type(BOOL)))
    return tests


def _is_unchecked(gather: Op) -> bool:
    lanes, _, how = gather.args
    return lanes.code == Opcode.AT and how.args[1].options.get("value") is False


def _decides_a_product(loaded: set[Var], rest: Block) -> bool:
    for statement in rest:
        if isinstance(statement, Set) and statement.value.reads() & loaded:
            loaded = loaded | assigned_in([statement])
        elif isinstance(statement, If) and statement.condition.reads() & loaded:
            if any(op.code in (Opcode.MMA, Opcode.MMA_SCALED) for op in ops_under([statement])):
                return True
        elif isinstance(statement, If) and _decides_a_product(loaded, statement.then):
            return True
    return False
