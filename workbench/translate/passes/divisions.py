"""Integer divisions by constants: those that round up, and the divisors that a launcher must check."""

from collections.abc import Iterator, Sequence

from workbench.translate.builder import Builder
from workbench.translate.opcodes import DIVISIONS, INDICES, Opcode
from workbench.translate.spans import Spans
from workbench.translate.symbols import I32, ONE, ZERO, Sym, any_of, apply, holds, negate
from workbench.translate.tree import Block, For, Function, If, Op, Set, Type, Var
from workbench.translate.tree_walks import (
    blocks_of,
    callee,
    functions_under,
    operands_of,
    ops_in,
    ops_under,
    statements_in,
    through_constants,
)
from workbench.translate.typed_constants import typed_constant

_PLACES = (*INDICES, Opcode.AT, Opcode.AT_OFFSETS, Opcode.OWN_AT, Opcode.OWN_ROW)
_Values = dict[Var, list[Op]]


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
    """A constant that divides a position or a count must be positive, unless a launch shows otherwise.

    Any other that every block divides by must not be zero.
    """
    values = _values(entry)
    steering = _behind(_steering(entry), values)
    for op, path in _reached(entry.body, ()):
        if op.code not in DIVISIONS or op.dtype != I32:
            continue
        divisor = _constant_in(op.args[1], values)
        if not divisor or divisor.known or _is_positive(divisor, b):
            continue
        # A dividend that has the divisor in it is being rounded up.
        dividend = _behind(op.args[:1], values)
        is_count = any(each.code == Opcode.BID or typed_constant(each) == divisor for each in dividend)
        needed = any_of([*map(negate, path), apply("gt", divisor, ZERO)])
        if (is_count or op in steering) and all(holds(needed, each) for each in b.variant.launches):
            b.findings.requirements.setdefault(needed, f"{divisor} must be positive")
    positive = Spans(b.findings.requirements)
    for op, path in _certain(entry.body, ()):
        divisor = _constant_in(op.args[1], values) if op.code in DIVISIONS and op.dtype == I32 else None
        if divisor and not (divisor.known or "constant" in op.options or positive.of(divisor)[0] > 0):
            needed = any_of([*map(negate, path), apply("ne", divisor, ZERO)])
            b.findings.requirements.setdefault(needed, f"{divisor} must not be zero")


def _values(entry: Function) -> _Values:
    """All that each variable is given."""
    pairs: list[tuple[Var, Op]] = []
    for function in functions_under(entry):
        for each in statements_in(function.body):
            if isinstance(each, For):
                pairs += [(each.index, bound) for bound in operands_of(each)]
            elif isinstance(each, Set):
                helper = callee(each.value)
                pairs += zip(each.targets, helper.results if helper else [each.value], strict=False)
        for op in ops_in(function.body):
            pairs += zip(helper.params, op.args, strict=False) if (helper := callee(op)) else ()
    values: _Values = {}
    for var, value in pairs:
        values.setdefault(var.root, []).append(value)
    return values


def _steering(entry: Function) -> list[Op]:
    """The indices of the accesses and the bounds of the loops."""
    statements = (each for function in functions_under(entry) for each in statements_in(function.body))
    bounds = [op for each in statements if isinstance(each, For) for op in operands_of(each)]
    return [*bounds, *(op for op in ops_under(entry.body) if op.code in _PLACES)]


def _behind(ops: Sequence[Op], values: _Values) -> set[Op]:
    """The operations that they are computed from, as far back as the loads."""
    pending, seen = list(ops), set[Op]()
    while pending:
        if (op := pending.pop()) not in seen:
            seen.add(op)
            pending += [] if op.access else values.get(op.var.root, []) if op.var else op.args
    return seen


def _reached(block: Block, path: Sequence[Sym]) -> Iterator[tuple[Op, Sequence[Sym]]]:
    """The operations that may run, each with the conditions on constants that lead to it."""
    for statement in block:
        for op in _evaluated(operands_of(statement)):
            yield op, path
            if helper := callee(op):
                yield from _reached(helper.body, path)
        paths = [path, path]
        if isinstance(statement, If) and (test := statement.constant or statement.only_if):
            paths = [[*path, test], [*path, negate(test)] if statement.constant else path]
        for inner, conditions in zip(blocks_of(statement), paths, strict=False):
            yield from _reached(inner, conditions)
        if paths[0] is not path and any(op.code == Opcode.RETURN for op in ops_in([statement])):
            return


def _evaluated(ops: Sequence[Op]) -> Iterator[Op]:
    """Without the operands that an `and` or an `or` may skip."""
    pending = list(ops)
    while pending:
        yield (op := pending.pop())
        pending += op.args[:1] if op.code in (Opcode.AND, Opcode.OR) else op.args


def _constant_in(op: Op, values: _Values) -> Sym | None:
    if op.code in (Opcode.BROADCAST, Opcode.RESHAPE):
        return _constant_in(op.args[0], values)
    given = values.get(op.var.root, []) if op.var and op.shape else []
    return _constant_in(given[0], values) if len(given) == 1 else typed_constant(op)


def _certain(block: Block, path: Sequence[Sym]) -> Iterator[tuple[Op, Sequence[Sym]]]:
    """The operations that run whatever the data, each with the conditions on constants that lead to it."""
    for statement, _, conditions in through_constants(block, path):
        for op in _evaluated(operands_of(statement)):
            yield op, conditions
            if helper := callee(op):
                yield from _certain(helper.body, conditions)
        if any(op.code == Opcode.RETURN for op in ops_in([statement])):
            return
