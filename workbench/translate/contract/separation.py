"""Finds conditions under which no two blocks reach one element of an array.

They do not if the element's index tells which block reached it. So the index is read as a number with mixed
radices, and each digit must stay below the next radix.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from workbench.translate.contract.duties import Distinct
from workbench.translate.contract.ledger import Ledger, Unsolved
from workbench.translate.contract.reaches import Reach, Reaches
from workbench.translate.ownership import ranges
from workbench.translate.ownership.polynomials import ONE, ZERO, Atom, Poly, multiples

# One index as each access has it, with that access's facts.
_Forms = Sequence[tuple[Poly, tuple[Poly, ...]]]
_MOST_FORMS, _MOST_RADICES, _MOST_DIGITS = 8, 3, 5


def depends_on_block(poly: Poly) -> bool:
    return any(atom.kind in ("block", "row", "column") for atom in ranges.atoms_in(poly))


def keep_in_order(ledger: Ledger, reaches: Reaches, array: str) -> None:
    """A grouped order gives a row and a column only to as many blocks as there are tiles."""
    if order := reaches.order:
        ledger.positive(each.sym for each in (*order.counts, order.band))
        ledger.require([order.counts[0] * order.counts[1] - ranges.blocks(0)], array)


@dataclass
class Separator:
    array: str
    uses: Sequence[Reach]
    reaches: Reaches
    # The axes of the grid along which the kernel asks for the block's place.
    asked: Collection[int]
    ledger: Ledger

    def separate(self) -> None:
        """Raises Unsolved."""
        if not all(use.is_direct for use in self.uses):
            raise Unsolved
        pending = [self._forms(axis) for axis in range(len(self.uses[0].indices))]
        told: set[Atom] = set()
        while (missing := self._untold_axes(told)) and (more := self._tell(pending, told)):
            told |= more
            pending += self._dividends(told, more)
        if missing:
            raise Unsolved
        keep_in_order(self.ledger, self.reaches, self.array)

    def _forms(self, axis: int) -> _Forms:
        """An index that is looked up stands for its position in the table, if the table has no repeats."""
        indices = [use.indices[axis] for use in self.uses]
        found = self.reaches.lookup(indices[0].poly)
        if found and all(each.size == ONE and self.reaches.lookup(each.poly) == found for each in indices):
            gather, padding = found
            if depends_on_block(gather.indices[0].poly):
                self.ledger.duties.append(Distinct(self.array, axis, gather.array, padding))
                return [(gather.indices[0].poly, gather.facts)]
        return [(index.element, use.facts) for index, use in zip(indices, self.uses, strict=True)]

    def _untold_axes(self, told: set[Atom]) -> list[int]:
        order = self.reaches.order
        told = told | ({ranges.block_id(0)} if order and {order.row, order.column} <= told else set())
        return [axis for axis in self.asked if ranges.block_id(axis) not in told and not self._is_fixed(axis)]

    def _is_fixed(self, axis: int) -> bool:
        """Whether only the first block along the axis makes these accesses."""
        place = Poly.of(ranges.block_id(axis))
        return all(place * -1 in use.facts for use in self.uses)

    def _tell(self, indices: Sequence[_Forms], told: set[Atom]) -> set[Atom]:
        """More values that an element gives away. An index that needs no condition goes first."""
        options = []
        before = len(self.ledger.duties)
        for forms in indices:
            rest = [(poly.without(told), facts) for poly, facts in forms]
            if len({poly - poly.without(told) for poly, _ in forms}) == 1:
                is_linear = all(poly.coefficient(atom) for poly, _ in forms for atom in poly.atoms & told)
                if is_linear and (more := self._digits(rest, _MOST_DIGITS)):
                    options.append((more, self.ledger.duties[before:]))
            del self.ledger.duties[before:]
        more, duties = min(options, key=lambda option: len(option[1]), default=(set(), []))
        self.ledger.duties += duties
        return more

    def _dividends(self, told: set[Atom], new: set[Atom]) -> Iterator[_Forms]:
        """A quotient and its remainder give away what was divided."""
        for atom in sorted((each for each in told if each.kind == "quotient"), key=lambda each: each.age):
            above, below = atom.key
            pair = {atom, Atom("remainder", atom.key)}
            assert isinstance(above, Poly) and isinstance(below, Poly)
            if below.on_host and pair <= told and pair & new:
                self.ledger.positive([below.sym])
                yield [(above, use.facts) for use in self.uses]

    def _digits(self, forms: _Forms, depth: int) -> set[Atom]:
        """The values that can be read off an index."""
        start = forms[0][0].without(forms[0][0].atoms)
        forms = list(dict.fromkeys((poly - start, facts) for poly, facts in forms))
        polys = [poly for poly, _ in forms]
        common = set.intersection(*(poly.atoms for poly in polys))
        wanted = {atom for atom in common if depends_on_block(Poly.of(atom))}
        if not wanted or not depth or len(forms) > _MOST_FORMS:
            return set()
        if len(set(polys)) == 1 and any(polys[0] in (Poly.of(a), Poly.of(a) * -1) for a in wanted):
            return wanted
        for radix in _radices(polys):
            with self.ledger.attempt():
                self.ledger.positive(radix.syms, is_needed=len(radix.terms) == 1)
                highs = [(multiples(poly, radix), facts) for poly, facts in forms]
                lows = [(poly - multiples(poly, radix) * radix, facts) for poly, facts in forms]
                self._keep_below(lows, radix)
                if not (told := self._digits(highs, depth - 1) | self._digits(lows, depth - 1)):
                    raise Unsolved
                return told
        return set()

    def _keep_below(self, digits: _Forms, radix: Poly) -> None:
        """Any two values of the digit must differ by less than `radix`."""
        for (high, facts), (low, others) in itertools.product(digits, repeat=2):
            ends = itertools.product(self.ledger.most(high, facts), self.ledger.most(low * -1, others))
            self.ledger.require((radix - 1 - up - down for up, down in ends), self.array)


def _radices(polys: Sequence[Poly]) -> list[Poly]:
    """Those that leave the least below them come first, since they give the simplest conditions."""
    steps = [poly.coefficient(atom) or ZERO for poly in polys for atom in poly.atoms]
    steps += [poly.without(poly.atoms) for poly in polys]
    radices = {step * step.sign for step in steps} - {ZERO, ONE}

    def order(radix: Poly) -> tuple[int, int, int, str]:
        rests = [poly - multiples(poly, radix) * radix for poly in polys]
        has_high_digit = any(multiples(poly, radix).atoms for poly in polys)
        return not has_high_digit, sum(len(rest.terms) for rest in rests), -radix.length, str(radix.sym)

    return sorted(radices, key=order)[:_MOST_RADICES]
