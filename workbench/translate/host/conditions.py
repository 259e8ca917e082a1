"""Conditions of host code, with every `not` pushed inside the `and`s and `or`s."""

from collections.abc import Iterable, Sequence

from workbench.translate.symbols import FALSE, TRUE, Sym, all_of, any_of, negate

JUNCTIONS = {"and": all_of, "or": any_of}


def opposite(condition: Sym) -> Sym:
    if condition.op in JUNCTIONS:
        return (any_of if condition.op == "and" else all_of)(list(map(opposite, condition.args)))
    return negate(condition)


def conjuncts(conditions: Iterable[Sym]) -> list[Sym]:
    """The same demands as a flat list, each without what the earlier ones have settled."""
    settled: list[Sym] = []
    for condition in conditions:
        rest = _assuming(condition, settled)
        settled += conjuncts(rest.args) if rest.op == "and" else [] if rest == TRUE else [rest]
    return settled


def exclude_each_other(first: Sequence[Sym], second: Sequence[Sym]) -> bool:
    return FALSE in conjuncts([*first, *second]) or FALSE in conjuncts([*second, *first])


def _assuming(condition: Sym, settled: Sequence[Sym]) -> Sym:
    if condition in settled or opposite(condition) in settled:
        return TRUE if condition in settled else FALSE
    if condition.op in JUNCTIONS:
        return JUNCTIONS[condition.op]([_assuming(term, settled) for term in condition.args])
    return condition
