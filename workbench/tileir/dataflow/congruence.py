"""Finds the terms of two graphs that are equal, loops included."""

from collections.abc import Hashable, Sequence

from workbench.tileir.dataflow.terms import Term, TermUse

Classes = dict[Term, int]


def operand_key(use: TermUse, classes: Classes) -> tuple[int, tuple[int, ...]]:
    return classes[use.term], use.axes


def congruence(terms: Sequence[Term]) -> Classes:
    """Numbers the terms, equal ones alike. Each term must come after its operands.

    Loop variables are first taken to be equal if they start equal, and are told apart until those left
    together also stay equal from each round to the next.
    """
    earlier: Classes = dict.fromkeys(terms, 0)
    count = 0
    while True:
        classes: Classes = {}
        numbers: dict[Hashable, int] = {}
        for term in terms:
            operands = [operand_key(use, classes) for use in term.operands]
            operands[: term.commuting] = sorted(operands[: term.commuting])
            following = term.following and operand_key(term.following, earlier)
            classes[term] = numbers.setdefault((term.label, *operands, following), len(numbers))
        if len(numbers) == count:
            return classes
        earlier, count = classes, len(numbers)
