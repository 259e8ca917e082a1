"""A step of the proof that fails, and the first operations that differ in it."""

from collections.abc import Mapping

from workbench.tileir.ir import Operation
from workbench.verify.proof.kernels.side import site_of
from workbench.verify.proof.results import NoProof
from workbench.verify.proof.symbolic.terms import Formula

Pair = tuple[Operation | None, Operation | None]


class Differs(NoProof):
    """The sides may differ `where` this holds; at an `element`, which is an array and an offset, if known."""

    def __init__(
        self, reason: str, pair: Pair, where: Formula, element: tuple[str, Formula] | None = None
    ) -> None:
        super().__init__(reason, site_of(pair[0]), site_of(pair[1]))
        self.where, self.element = where, element


class CaseSplit(Exception):
    """The proof should start again, once for each side of this test of the launch."""

    def __init__(self, test: Formula) -> None:
        self.test = test


def parting(
    terms: tuple[Formula, Formula], origins: tuple[Mapping[Formula, Operation], ...], pair: Pair
) -> Pair:
    """Follows two values back for as long as they are made in the same way."""
    first, second = terms
    while first is not second:
        mine, theirs = origins[0].get(first), origins[1].get(second)
        alike = (first.op, first.data, len(first.args)) == (second.op, second.data, len(second.args))
        left, right = list(first.args), list(second.args)
        for shared in first.args:
            if shared in right:
                left.remove(shared)
                right.remove(shared)
        # A value that both sides have is not at fault, but the operation that picks it.
        if mine and theirs and not (first in origins[1] and second in origins[0]):
            pair = pair[0] if first in origins[1] else mine, pair[1] if second in origins[0] else theirs
        if not alike or not left or first.op not in ("call", "if"):
            break
        first, second = left[-1], right[-1]
    return pair
