"""Shortens a contract. What remains asks no less of the caller, and the known launches still meet it."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.model.launches import Launch
from workbench.translate.conditions import follows
from workbench.translate.contract.duties import Duty, Extent, Fits, Positive, Room
from workbench.translate.contract.ledger import Ledger, extent_of, is_natural
from workbench.translate.ownership.polynomials import Poly, divide
from workbench.translate.simplifying import briefest
from workbench.translate.symbols import FALSE, TRUE, Sym, any_of, choose, holds, negate


def either(ways: Sequence[Sym]) -> Sym:
    return TRUE if follows(any_of(list(ways)), ()) else briefest(any_of(list(ways)))


def tidied(
    duties: Mapping[Duty, Sym], sizes: Collection[Sym], launches: Sequence[Launch], is_checked: bool
) -> dict[Duty, Sym]:
    """`sizes` are known to be positive."""
    always = [duty for duty, when in duties.items() if isinstance(duty, Positive) and when == TRUE]
    zeros = {each.value for each in always} - {each.value for each in always if not each.or_zero} - {*sizes}
    tidier = _Tidier({*sizes, *(each.value for each in always)}, zeros, launches)
    strongest = tidier.strongest({duty: when for duty, when in duties.items() if when != FALSE})
    ways: dict[Duty, list[Sym]] = {}
    for duty, when in strongest.items():
        slacks = [
            each.slack for each, own in strongest.items() if isinstance(each, Room) and _implies(when, own)
        ]
        rounded = duty
        if isinstance(duty, Extent) and not (is_checked and duty.is_needed):
            rounded = tidier.rounded(duty, when, slacks)
        ways.setdefault(rounded, []).append(when)
    left = tidier.strongest({duty: either(each) for duty, each in ways.items()})
    return _joined(left) if is_checked else left


def _joined(duties: Mapping[Duty, Sym]) -> dict[Duty, Sym]:
    """Two lengths for opposite cases become one, if they share a part."""
    left = dict(duties)
    extents = [duty for duty in duties if isinstance(duty, Extent) and duty.is_needed]
    for yes, no in itertools.combinations(extents, 2):
        if (yes.array, yes.axis) != (no.array, no.axis) or not {yes, no} <= left.keys():
            continue
        if (shared := Poly(yes.least.terms & no.least.terms)) and duties[no] == negate(duties[yes]):
            rest = choose(duties[yes], (yes.least - shared).sym, (no.least - shared).sym)
            del left[yes], left[no]
            left[replace(yes, least=shared + Poly.of(rest))] = TRUE
    return left


def _implies(given: Sym, condition: Sym) -> bool:
    return condition in (TRUE, given) or bool(follows(condition, (given,)))


@dataclass(frozen=True)
class _Tidier:
    positive: Collection[Sym]
    # Those of `positive` that may be zero too.
    zeros: Collection[Sym]
    launches: Sequence[Launch]

    def _is_natural(self, poly: Poly) -> bool:
        ledger = Ledger([], self.positive)
        with ledger.attempt():
            ledger.positive(poly.syms)
            zeros = [sym for sym in poly.syms if any(part in self.zeros for part in sym.walk())]
            return not ledger.duties and is_natural(poly, zeros)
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
                    gap = Poly.of(int(weak.or_zero) - int(strong.or_zero))
                case Fits(), Fits() if weak.is_above == strong.is_above and weak.bound != strong.bound:
                    gap = (strong.bound - weak.bound) * (1 if weak.is_above else -1)
                    return self._is_natural(gap) and _implies(duties[weak], duties[strong])
                case Positive(), Room() if weak.value not in self.positive:
                    gap = Poly.of(weak.value) - 1 - strong.slack
                case _:
                    return False
            # The launcher checks only what is needed, so that must stay.
            if weak.is_needed and not strong.is_needed:
                return False
            return weak != strong and self._is_natural(gap) and _implies(duties[weak], duties[strong])

        def is_idle(duty: Duty) -> bool:
            if isinstance(duty, Fits) and self._is_natural(duty.bound * (-1 if duty.is_above else 1)):
                return True
            return any(follows_from(duty, other) for other in duties)

        return {duty: when for duty, when in duties.items() if not is_idle(duty)}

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
