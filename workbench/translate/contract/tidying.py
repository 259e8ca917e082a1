"""Shortens a contract. What remains asks no less of the caller, and the known launches still meet it."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.model.launches import Launch
from workbench.translate.conditions import follows
from workbench.translate.contract.duties import Duty, Extent, Positive, Room
from workbench.translate.contract.ledger import Ledger, extent_of, is_natural
from workbench.translate.ownership.polynomials import Poly, divide
from workbench.translate.simplifying import briefest
from workbench.translate.symbols import FALSE, TRUE, Sym, any_of, holds


def either(ways: Sequence[Sym]) -> Sym:
    return TRUE if follows(any_of(list(ways)), ()) else briefest(any_of(list(ways)))


def tidied(duties: Mapping[Duty, Sym], sizes: Collection[Sym], launches: Sequence[Launch]) -> dict[Duty, Sym]:
    """`sizes` are known to be positive."""
    always = (duty.value for duty, when in duties.items() if isinstance(duty, Positive) and when == TRUE)
    tidier = _Tidier({*sizes, *always}, launches)
    strongest = tidier.strongest({duty: when for duty, when in duties.items() if when != FALSE})
    ways: dict[Duty, list[Sym]] = {}
    for duty, when in strongest.items():
        slacks = [
            each.slack for each, own in strongest.items() if isinstance(each, Room) and _implies(when, own)
        ]
        rounded = tidier.rounded(duty, when, slacks) if isinstance(duty, Extent) else duty
        ways.setdefault(rounded, []).append(when)
    return tidier.strongest({duty: either(each) for duty, each in ways.items()})


def _implies(given: Sym, condition: Sym) -> bool:
    return condition in (TRUE, given) or bool(follows(condition, (given,)))


@dataclass(frozen=True)
class _Tidier:
    positive: Collection[Sym]
    launches: Sequence[Launch]

    def _is_natural(self, poly: Poly) -> bool:
        ledger = Ledger([], self.positive)
        with ledger.attempt():
            ledger.positive(poly.syms)
            return not ledger.duties and is_natural(poly)
        return False

    def strongest(self, duties: Mapping[Duty, Sym]) -> dict[Duty, Sym]:
        """Without each bound that follows from another."""

        def follows_from(weak: Duty, strong: Duty) -> bool:
            match weak, strong:
                case Extent(), Extent() if (weak.array, weak.axis) == (strong.array, strong.axis):
                    gap = strong.least - weak.least
                case Room(), Room() if weak.array == strong.array:
                    gap = weak.slack - strong.slack
                case Positive(), Positive() if weak.value == strong.value:
                    gap = Poly()
                case Positive(), Room() if weak.value not in self.positive:
                    gap = Poly.of(weak.value) - 1 - strong.slack
                case _:
                    return False
            # The launcher checks only what is needed, so that must stay.
            if weak.is_needed and not strong.is_needed:
                return False
            return weak != strong and self._is_natural(gap) and _implies(duties[weak], duties[strong])

        return {duty: when for duty, when in duties.items() if not any(follows_from(duty, d) for d in duties)}

    def rounded(self, duty: Extent, when: Sym, slacks: Sequence[Poly]) -> Extent:
        """Takes the last row to be full, where other duties keep an index within its row."""
        ledger = Ledger([launch for launch in self.launches if holds(when, launch)], ())
        for larger in self._fuller(duty.least, slacks):
            with ledger.attempt():
                ledger.add(duty, extent_of(duty.array, duty.axis) - larger)
                return self.rounded(replace(duty, least=larger, is_needed=False), when, slacks)
        return duty

    def _fuller(self, end: Poly, slacks: Sequence[Poly]) -> Iterator[Poly]:
        for slack in slacks:
            scales = {divide(own * -1, other) for own, other in itertools.product(end.parts, slack.parts)}
            for scale in sorted(filter(None, scales), key=lambda each: str(each.sym)):
                larger = end + scale * slack
                is_plainer = len(larger.terms) < len(end.terms) and larger.syms <= end.syms
                if is_plainer and self._is_natural(scale):
                    yield larger
