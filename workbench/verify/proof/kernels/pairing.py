"""Finds the original's loop variable for each of the port's. A wrong guess only fails the induction."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

from workbench.tileir import ir
from workbench.tileir.dtypes import is_float
from workbench.tileir.validation import ELEMENTWISE
from workbench.verify.proof.kernels.loops import Round, SymbolicLoop
from workbench.verify.proof.kernels.side import Value
from workbench.verify.proof.kernels.tiles import SymbolicTile, are_equal
from workbench.verify.proof.symbolic.terms import Formula

_MOST_TRIED = 6
_MOST_RANKED = 20_000
_TELLING = ELEMENTWISE | ir.LOADS | {"reduce", "mmaf"}


def pairings(mine: SymbolicLoop, theirs: SymbolicLoop) -> Iterator[dict[int, int]]:
    """Each pairs only variables that start equal. The most alike come first."""
    guard = mine.guard & theirs.guard
    choices = {
        own: fitting
        for own, first in mine.unknown.items()
        if (fitting := [at for at, other in theirs.unknown.items() if _are_alike(mine, first, other, guard)])
    }
    guesses = list(itertools.islice(itertools.product(*choices.values()), _MOST_RANKED))
    if len(guesses) > 1:
        left, right = _makeup(mine), _makeup(theirs)
        apart = {(a, b): ((x - y) + (y - x)).total() for a, x in left.items() for b, y in right.items()}

        def distance(guess: Sequence[int]) -> tuple[int, int]:
            return -len(set(guess)), sum(apart[pair] for pair in zip(choices, guess, strict=True))

        guesses.sort(key=distance)
    return (dict(zip(choices, guess, strict=True)) for guess in guesses[:_MOST_TRIED])


def equal_results(loop: SymbolicLoop, mine: Round, theirs: Round) -> dict[int, int]:
    """Of two loops that break in the same round."""
    pairs = itertools.product(enumerate(mine.results), enumerate(theirs.results))
    return {own: other for (own, a), (other, b) in pairs if _are_alike(loop, a, b, mine.breaks)}


def _are_alike(loop: SymbolicLoop, first: Value, second: Value, guard: Formula) -> bool:
    if (
        not isinstance(first, SymbolicTile)
        or not isinstance(second, SymbolicTile)
        or first.size != second.size
    ):
        return False
    return loop.side.solver.glance(are_equal(first, second), guard)


def _makeup(loop: SymbolicLoop) -> dict[int, Counter[str]]:
    """The float operations that each variable depends on, by which to tell them apart."""
    counts = {}
    for position in loop.unknown:
        needed = loop.side.block.flow.slice([cast(ir.Operation, loop.variables[position])])
        telling = [node for node in needed if isinstance(node, ir.Operation) and node.name in _TELLING]
        counts[position] = Counter(each.name for each in telling if is_float(each.result.tile.element))
    return counts
