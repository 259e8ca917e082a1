"""Integer divisions by constants: those that round up, and the divisors that a launcher must check."""

from collections.abc import Iterator, Sequence

from workbench.translate.builder import Builder
from workbench.translate.opcodes import DIVISIONS, Opcode
from workbench.translate.symbols import I32, ONE, ZERO, Sym, any_of, apply, negate
from workbench.translate.tree import Block, For, Function, Op, Set, Type
from workbench.translate.tree_walks import (
    callee,
    functions_under,
    operands_of,
    ops_in,
    ops_under,
    statements_in,
    through_constants,
)
from workbench.translate.typed_constants import typed_constant


def round_up(entry: Function, b: Builder) -> None:
    """Makes `cdiv(n, size)` of `(n + size - 1) // size`, where the size is known to be positive.

    They differ only if a run-time sum wraps around, and Python is not defined where a loop's end does.
    """
    replaced = set[tuple[Sym, Sym]]()
    for function in functions_under(entry):
        ends = _loop_ends(function.body)
        for op in [op for op in ops_in(function.body) if op.code == Opcode.FLOORDIV and op.type == Type(I32)]:
            size, folded = typed_constant(op.args[1]), op.options.get("constant")
            if not (size and _is_positive(size, b) and (length := _padded(op.args[0], size))):
                continue
            if folded and (sym := typed_constant(length)):
                replaced.add(folded)
                options = {"constant": (apply("cdiv", sym, size), folded[1])}
                op.become(Op(Opcode.CDIV, [length, op.args[1]], op.type, options))
            elif op in ends and not typed_constant(length):
                op.become(Op(Opcode.CDIV, [length, op.args[1]], op.type))
    remaining = {op.options["constant"][0] for op in ops_under(entry.body) if "constant" in op.options}
    for sym, reached in (each for each in replaced if each[0] not in remaining):
        b.findings.may_overflow.pop((sym, reached), None)
        check = apply("can_divide", *sym.args)
        for condition in list(b.findings.requirements):
            if check == (condition.args[-1] if condition.op == "or" else condition):
                del b.findings.requirements[condition]


def _loop_ends(block: Block) -> set[Op]:
    """Also the values of the variables that are one."""
    ends = {each.stop for each in statements_in(block) if isinstance(each, For)}
    held = {op.var.root for op in ends if op.var}
    sets = (each for each in statements_in(block) if isinstance(each, Set))
    return ends | {each.value for each in sets if any(var.root in held for var in each.targets)}


def _is_positive(size: Sym, b: Builder) -> bool:
    return size.value > 0 if size.known else apply("is_power_of_2", size) in b.findings.requirements


def _padded(total: Op, size: Sym) -> Op | None:
    """The `n` of `n + size - 1`."""
    added = apply("sub", size, ONE)
    if total.code == Opcode.SUB and typed_constant(total.args[1]) == ONE:
        total, added = total.args[0], size
    terms = list(map(typed_constant, total.args)) if total.code == Opcode.ADD else []
    return total.args[1 - terms.index(added)] if added in terms else None


def require_divisors(entry: Function, b: Builder) -> None:
    """A constant that every block divides by must not be zero."""
    for op, path in _certain(entry.body, ()):
        divisor = op.code in DIVISIONS and op.dtype == I32 and _constant_in(op.args[1])
        if divisor and not (divisor.known or "constant" in op.options or _is_positive(divisor, b)):
            needed = any_of([*map(negate, path), apply("ne", divisor, ZERO)])
            b.findings.requirements.setdefault(needed, f"{divisor} must not be zero")


def _constant_in(op: Op) -> Sym | None:
    return _constant_in(op.args[0]) if op.code in (Opcode.BROADCAST, Opcode.RESHAPE) else typed_constant(op)


def _certain(block: Block, path: Sequence[Sym]) -> Iterator[tuple[Op, Sequence[Sym]]]:
    """The operations that run whatever the data, each with the conditions on constants that lead to it."""
    for statement, _, conditions in through_constants(block, path):
        pending = operands_of(statement)[:]
        while pending:
            yield (op := pending.pop()), conditions
            if helper := callee(op):
                yield from _certain(helper.body, conditions)
            pending += op.args[:1] if op.code in (Opcode.AND, Opcode.OR) else op.args
        if any(op.code == Opcode.RETURN for op in ops_in([statement])):
            return
