"""Walks over the typed tree, and what they find out about it."""

from collections.abc import Iterator

from workbench.translate.opcodes import PARTS, Opcode
from workbench.translate.tree import Access, Block, For, Function, If, Op, Set, Statement, Var, While

_UNSAFE = {Opcode.INSERT, Opcode.POWI, Opcode.ASSUME, Opcode.MASKED, Opcode.AT_OFFSETS, *PARTS}


def blocks_of(statement: Statement) -> list[Block]:
    match statement:
        case If():
            return [statement.then, statement.otherwise]
        case For():
            return [statement.body]
        case While():
            return [statement.test, statement.body]
    return []


def operands_of(statement: Statement) -> list[Op]:
    match statement:
        case Set():
            return [statement.value]
        case If() | While():
            return [statement.condition]
        case For():
            return [statement.start, statement.stop, *([statement.step] if statement.step else [])]
    return []


def statements_in(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in blocks_of(statement):
            yield from statements_in(inner)


def ops_in(block: Block) -> Iterator[Op]:
    for statement in statements_in(block):
        for operand in operands_of(statement):
            yield from operand.walk()


def targets_in(block: Block) -> list[Var]:
    """A variable is listed once for each assignment to it."""
    return [var.root for each in statements_in(block) if isinstance(each, Set) for var in each.targets]


def assigned_in(block: Block) -> set[Var]:
    return set(targets_in(block))


def mentioned_in(statement: Statement) -> set[Var]:
    return assigned_in([statement]) | {op.var.root for op in ops_in([statement]) if op.var}


def callee(op: Op) -> Function | None:
    return op.options.get("function")


def functions_under(function: Function) -> Iterator[Function]:
    """The function itself comes last, after the helpers that it calls."""
    for op in ops_in(function.body):
        if helper := callee(op):
            yield from functions_under(helper)
    yield function


def ops_under(block: Block) -> Iterator[Op]:
    """Those of the helpers too."""
    for op in ops_in(block):
        yield op
        if helper := callee(op):
            yield from ops_under(helper.body)


def accesses_in(block: Block) -> Iterator[Access]:
    return (op.access for op in ops_under(block) if op.access)


def has_effect(op: Op) -> bool:
    """Whether it must run even when nothing uses its result."""
    if helper := callee(op):
        return any(map(has_effect, ops_in(helper.body)))
    is_ordered = op.access is not None and (op.access.writes or op.access.order != "WEAK")
    return is_ordered or op.code in (Opcode.ASSERT, Opcode.PRINT)


def is_unsafe(op: Op) -> bool:
    """Whether Rust has this operation only as an `unsafe fn`."""
    is_approximate = op.code in (Opcode.EXP, Opcode.TANH) and op.options.get("rounding")
    is_raw = op.code in _UNSAFE or op.access or op.options.get("fast") or is_approximate
    return bool(is_raw) and not op.options.get("safe")
