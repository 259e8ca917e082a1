"""Walks over the typed tree, and what they find out about it."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from workbench.translate.opcodes import PARTS, Opcode
from workbench.translate.symbols import Sym, negate
from workbench.translate.tree import Access, Block, Comment, For, Function, If, Op, Set, Statement, Var, While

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


def blocks_in(block: Block) -> list[Block]:
    """Each comes after those inside it, so a pass that changes them in this order works outwards."""
    return [
        *(each for statement in block for inner in blocks_of(statement) for each in blocks_in(inner)),
        block,
    ]


def through_constants(
    block: Block, path: Sequence[Sym] = (), is_whole: Callable[[Statement], bool] = lambda _: False
) -> Iterator[tuple[Statement, Block, list[Sym]]]:
    """The statements that run if the constants meet some conditions: each with its block and those."""
    for statement in block:
        if isinstance(statement, If) and statement.constant and not is_whole(statement):
            yield from through_constants(statement.then, [*path, statement.constant], is_whole)
            yield from through_constants(statement.otherwise, [*path, negate(statement.constant)], is_whole)
        else:
            yield statement, block, list(path)


def ops_of(statement: Statement) -> Iterator[Op]:
    """Without those of the blocks inside it."""
    return (op for operand in operands_of(statement) for op in operand.walk())


def ops_in(block: Block) -> Iterator[Op]:
    return (op for statement in statements_in(block) for op in ops_of(statement))


def targets_in(block: Block) -> list[Var]:
    """A variable is listed once for each assignment to it."""
    return [var.root for each in statements_in(block) if isinstance(each, Set) for var in each.targets]


def assigned_in(block: Block) -> set[Var]:
    return set(targets_in(block))


def changed_by(loop: For | While) -> set[Var]:
    return assigned_in([loop]) | {each.index for each in statements_in([loop]) if isinstance(each, For)}


def mentioned_in(statement: Statement) -> set[Var]:
    return assigned_in([statement]) | {op.var.root for op in ops_in([statement]) if op.var}


def ahead_of(block: Block, position: int) -> int:
    """Where to insert before a statement. The comments at the end of its line stay right ahead of it."""
    while position and isinstance(above := block[position - 1], Comment) and above.is_trailing:
        position -= 1
    return position


def rename(block: Block, old: Var, new: Var) -> None:
    for statement in statements_in(block):
        if isinstance(statement, Set):
            statement.targets = [new if var.root is old else var for var in statement.targets]
        for op in ops_of(statement):
            if op.var and op.var.root is old:
                op.options = {**op.options, "var": new}


def callee(op: Op) -> Function | None:
    return op.options.get("function")


def functions_under(function: Function) -> Iterator[Function]:
    """The function itself comes last, after the helpers that it calls."""
    for op in ops_in(function.body):
        if helper := callee(op):
            yield from functions_under(helper)
    yield function


def insert_before(entry: Function, needed_by: Callable[[Statement], Block]) -> None:
    """Puts ahead of each statement what its operands need. A `while` gets that at the end of its test."""
    for block in [block for function in functions_under(entry) for block in blocks_in(function.body)]:
        result: Block = []
        for statement in block:
            into = statement.test if isinstance(statement, While) else result
            into += needed_by(statement)
            result.append(statement)
        block[:] = result


def ops_under(block: Block) -> Iterator[Op]:
    """Those of the helpers too."""
    for op in ops_in(block):
        yield op
        if helper := callee(op):
            yield from ops_under(helper.body)


def use_of(array: str, bodies: Iterable[Block]) -> str:
    """In words. An atomic update both reads and writes."""
    ops = [op for body in bodies for op in ops_under(body) if op.access and op.access.array == array]
    stores = [op for op in ops if op.access and op.access.writes]
    is_read = len(stores) < len(ops) or any(op.code in (Opcode.ATOMIC, Opcode.ATOMIC_TILE) for op in stores)
    return " and ".join(["read"] * is_read + ["written"] * bool(stores))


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


def is_plain_addition(atomic: Op) -> bool:
    """Whether it is a `ct.atomic_add` with Python's default order and scope."""
    modes = atomic.options["access"].order, atomic.options["scope"]
    return atomic.options["mode"] in ("Add", "AddF") and modes == ("ACQ_REL", "DEVICE")
