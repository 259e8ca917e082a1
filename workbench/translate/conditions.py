"""What follows from conditions on constants: `n == 4` rules out `n == 2`, and makes `n // 2` a 2."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from workbench.translate import symbols
from workbench.translate.symbols import COMPARISONS, FUNCTIONS, TRUE, ZERO, Plain, Sym, all_of, any_of, negate

# Beyond this many combinations a condition counts as open.
_MOST_CASES = 2000
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_CONNECTIVES = ("and", "or", "not", "if")
Given = tuple[Sym, ...]


def terms_of(conditions: Sequence[Sym]) -> Given:
    """With each `and` taken apart."""
    return tuple(
        term for each in conditions for term in (terms_of(each.args) if each.op == "and" else [each])
    )


@lru_cache(maxsize=4096)
def follows(condition: Sym, given: Given) -> bool | None:
    """The condition's value wherever all of `given` holds. None if it has both, or that is not found."""
    decided = _by_cases(condition, given)
    if decided is None and (simpler := with_values(condition, given)) != condition:
        return _by_cases(simpler, given)
    return decided


def resolved(sym: Sym, given: Given) -> Sym:
    """With each choice made that `given` settles."""
    return _rewritten(sym, given, {})


def with_values(sym: Sym, given: Given) -> Sym:
    """As `resolved`, and with a number for each integer that `given` fixes."""
    fixed = [term.args for term in terms_of(given) if term.op == "eq" and term.args[0].kind == "int"]
    values = {sym: value for sym, value in fixed if value.known and value.kind == "int"}
    return _rewritten(sym, given, values)


def _rewritten(sym: Sym, given: Given, values: Mapping[Sym, Sym]) -> Sym:
    if sym in values or sym.name or not sym.args:
        return values.get(sym, sym)
    if sym.op == "if" and (decided := follows(sym.args[0], given)) is not None:
        return _rewritten(sym.args[1 if decided else 2], given, values)
    args = [_rewritten(arg, given, values) for arg in sym.args]
    if tuple(args) == sym.args:
        return sym
    if sym.op in ("and", "or"):
        return all_of(args) if sym.op == "and" else any_of(args)
    try:
        return symbols.choose(*args) if sym.op == "if" else symbols.apply(sym.op, *args)
    except (ArithmeticError, TypeError, ValueError):
        return sym


def _by_cases(condition: Sym, given: Given) -> bool | None:
    """Tries each value that matters of what the conditions compare, taking those to be independent."""
    condition, others = _expanded(condition), [_expanded(each) for each in terms_of(given)]
    subjects, related = {subject for subject, _, _ in _tests(condition)}, list[Sym]()
    while near := [each for each in others if any(subject in subjects for subject, _, _ in _tests(each))]:
        subjects |= {subject for each in near for subject, _, _ in _tests(each)}
        related, others = related + near, [each for each in others if each not in near]
    cases: dict[Sym, set[Plain]] = {subject: set() for subject in subjects}
    for subject, _, value in (test for each in (condition, *related) for test in _tests(each)):
        cases[subject] |= _around(value)
    if math.prod(map(len, cases.values())) > _MOST_CASES:
        return None
    outcomes = set()
    for values in itertools.product(*cases.values()):
        case = dict(zip(cases, values, strict=True))
        if all(_holds(each, case) for each in related):
            outcomes.add(_holds(condition, case))
    return outcomes.pop() if len(outcomes) == 1 else None


def _around(value: Plain) -> set[Plain]:
    if isinstance(value, bool):
        return {True, False}
    return {value, "another"} if isinstance(value, str) else {value - 1, value, value + 1}


def _expanded(condition: Sym) -> Sym:
    """A comparison with a choice becomes a choice of comparisons."""
    if condition.op in _CONNECTIVES:
        return Sym(condition.op, "bool", tuple(map(_expanded, condition.args)))
    if condition.op in COMPARISONS and condition.args[0].op == "if":
        (test, *arms), other = condition.args[0].args, condition.args[1]
        return _expanded(
            Sym("if", "bool", (test, *(symbols.apply(condition.op, arm, other) for arm in arms)))
        )
    return condition


def _tests(condition: Sym) -> Iterator[tuple[Sym, str, Plain]]:
    if condition.op in _CONNECTIVES:
        yield from (test for arg in condition.args for test in _tests(arg))
    elif not condition.known:
        yield _test(condition)


def _test(condition: Sym) -> tuple[Sym, str, Plain]:
    """As a subject, a comparison and the value that it is compared with."""
    op, kinds = condition.op, {arg.kind for arg in condition.args}
    if op in COMPARISONS and kinds in ({"int"}, {"dtype"}):
        left, right = sorted(condition.args, key=lambda arg: (arg.known, str(arg)))
        op = op if left is condition.args[0] else _MIRRORED[op]
        if right.known:
            return left, op, right.value
        if kinds == {"int"}:
            return Sym("sub", "int", (left, right)), op, ZERO.value
    return (negate(condition), "ne", TRUE.value) if op == "ne" else (condition, "eq", TRUE.value)


def _holds(condition: Sym, case: Mapping[Sym, Plain]) -> bool:
    if condition.known:
        return bool(condition.value)
    if condition.op not in _CONNECTIVES:
        subject, op, value = _test(condition)
        return bool(FUNCTIONS[op](case[subject], value))
    terms = [_holds(arg, case) for arg in condition.args]
    if condition.op == "if":
        return terms[1] if terms[0] else terms[2]
    return not terms[0] if condition.op == "not" else all(terms) if condition.op == "and" else any(terms)
