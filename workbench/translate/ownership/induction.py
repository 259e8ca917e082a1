"""Variables that a loop advances by the same step in each round, as `i += step` does."""

from collections.abc import Iterator
from dataclasses import dataclass

from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import I32
from workbench.translate.tree import Block, For, Function, Op, Set, Type, Var, While, read
from workbench.translate.tree_walks import (
    assigned_in,
    changed_by,
    mentioned_in,
    ops_in,
    statements_in,
    targets_in,
)


@dataclass(frozen=True)
class Advance:
    statement: Set
    var: Var
    step: Op


def advances(loop: For | While) -> Iterator[Advance]:
    """Each is the loop's only assignment to its variable, and runs once in every round."""
    targets, changing = targets_in([loop]), changed_by(loop)
    for statement in loop.body:
        if isinstance(statement, Set) and statement.value.code in (Opcode.ADD, Opcode.SUB):
            var, (left, right) = statement.targets[0].root, statement.value.args
            is_sum = statement.value.code == Opcode.ADD
            for own, step in (
                [(left, right), (right, left)] if is_sum else [(left, Op(Opcode.NEG, [right], right.type))]
            ):
                if _is_read(own, var) and targets.count(var) == 1 and not step.reads() & changing:
                    yield Advance(statement, var, step)


def _is_read(op: Op, var: Var) -> bool:
    return op.var is not None and op.var.root is var


def counting(loop: While, block: Block, function: Function) -> Advance | None:
    """The advance in `while i < stop: ...; i += step`, if only the test reads `i` after it."""
    if loop.test or loop.condition.code != Opcode.LT:
        return None
    index, stop = loop.condition.args
    advance = next((each for each in advances(loop) if _is_read(index, each.var)), None)
    if advance is None or advance.var.type != Type(I32) or stop.reads() & assigned_in([loop]):
        return None
    later = loop.body[loop.body.index(advance.statement) + 1 :]
    # An outer loop could carry `i` back to what precedes this one, but would first have to set it.
    until_here = list(statements_in(block[: block.index(loop) + 1]))
    elsewhere = (each for each in statements_in(function.body) if each not in until_here)
    beside = (each for each in elsewhere if loop not in statements_in([each]))
    is_needed = advance.var in function.params or any(
        advance.var in mentioned_in(each) for each in (*later, *beside)
    )
    return None if is_needed else advance


def replace_with_for(loop: While, advance: Advance, block: Block) -> For:
    index = Var(advance.var.name, advance.var.type)
    body = [each for each in loop.body if each is not advance.statement]
    for op in ops_in(body):
        if op.var and op.var.root is advance.var:
            op.become(read(index))
    start, stop = loop.condition.args
    counted = For(loop.place, index, start, stop, advance.step, body)
    block[block.index(loop)] = counted
    return counted
