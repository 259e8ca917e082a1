"""Collects conditions on a launcher's arguments, and takes only those that the known launches meet."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from workbench.model.launches import Launch
from workbench.translate import symbols
from workbench.translate.contract.duties import Duty, Positive, Room
from workbench.translate.ownership import ranges
from workbench.translate.ownership.polynomials import ONE, ZERO, Poly
from workbench.translate.symbols import Sym, apply, holds, known

_KEEPING_POSITIVE = ("add", "mul", "cdiv", "min", "max")
_MOST_BOUNDS = 4


class Unsolved(Exception):
    """No condition was found that the launches meet."""


@dataclass
class Ledger:
    """`launches` reach the accesses at hand. `sizes` are known to be positive.

    Unless it `sees_all`, a test that the indices do not show may keep those accesses within narrower bounds.
    """

    launches: Sequence[Launch]
    sizes: Collection[Sym]
    sees_all: bool = True
    duties: list[Duty] = field(default_factory=list)

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Unsolved ends the block, and takes back what it added."""
        before = len(self.duties)
        try:
            yield
        except Unsolved:
            del self.duties[before:]

    def is_met(self, slack: Poly) -> bool:
        return all(holds(apply("ge", slack.sym, known(0)), launch) for launch in self.launches)

    def add(self, duty: Duty, slack: Poly) -> None:
        """The duty says that `slack` is not negative."""
        if not self.is_met(slack):
            raise Unsolved
        self.duties.append(duty)

    def positive(self, values: Iterable[Sym], is_needed: bool = True, or_zero: bool = False) -> None:
        """It is not needed where less may do too, as for the stride of an input."""
        for value in sorted(map(rounded_up, values), key=str):
            if value in self.sizes or value.op == "blocks" or (value.known and value.value > 0):
                continue
            if value.op == "cdiv" and or_zero:
                self.positive(value.args[:1], is_needed, or_zero)
                self.positive(value.args[1:], is_needed)
            elif value.op in _KEEPING_POSITIVE:
                self.positive(value.args, is_needed and value.op not in ("add", "max"), or_zero)
            elif value.known:
                raise Unsolved
            else:
                self.add(Positive(value, is_needed, or_zero), Poly.of(value) - int(not or_zero))

    def require(self, slacks: Iterable[Poly], array: str) -> None:
        """Sees to it that one of `slacks` is not negative, which makes room in the array."""
        options = list(dict.fromkeys(slacks))
        for slack in sorted(filter(is_natural, options), key=lambda each: each.length):
            with self.attempt():
                # Below zero, a lone term takes an index out of its array.
                is_needed = not array and len(slack.terms) == 1 and self.is_only_way([slack, *options])
                self.positive(slack.syms, is_needed, or_zero=slack.sign > 0)
                return
        if not (met := [each for each in options if each.sign >= 0 and self.is_met(each)]):
            raise Unsolved
        self.duties.append(Room(array, _without_min(met[0]), self.is_only_way(met)))

    def is_only_way(self, slacks: Sequence[Poly]) -> bool:
        """Whether the first of those that the launches meet holds wherever another does."""
        return self.sees_all and all(is_natural(slacks[0] - each) for each in slacks[1:])

    def most(self, poly: Poly, facts: Sequence[Poly]) -> list[Poly]:
        """Upper bounds."""
        divisors = (ranges.block_of(atom)[1] for atom in ranges.atoms_in(poly) if atom.kind == "block")
        self.positive({each.sym for each in divisors})
        multipliers = ranges.multipliers(poly, facts)
        counts = {each for each in multipliers if rounded_up(each).op == "cdiv"}
        self.positive(counts, or_zero=True)
        self.positive(multipliers - counts, is_needed=False)
        bounds = ranges.most(poly, facts)[:_MOST_BOUNDS]
        return [sum((part for part in each.parts if not _is_zero(part)), ZERO) for each in bounds]


def _without_min(slack: Poly) -> Poly:
    """`min(0, last)` is not negative just where `last` is not."""
    for sym in (each for each in slack.syms if each.op == "min"):
        if (rest := (slack - Poly.of(sym)).number) is not None:
            unsure = [each for each in sym.args if not each.known or each.value + rest < 0]
            return Poly.of(unsure[0]) + rest if len(unsure) == 1 else slack
    return slack


def _is_zero(term: Poly) -> bool:
    return any(each.op == "floordiv" and each.args[0] == known(0) for each in term.syms)


def extent_of(array: str, axis: int | None) -> Poly:
    """Without an axis, the length of a list."""
    if axis is None:
        return Poly.of(Sym("length_of", "int", name=array))
    return Poly.of(symbols.extent_of(array, axis))


def is_natural(poly: Poly, zeros: Collection[Sym] = ()) -> bool:
    """Whether it cannot be negative where all its values are positive, or zero if they are in `zeros`."""
    shifted = ZERO
    for term, factor in poly.terms:
        product = ONE * factor
        for each in (each for each, power in term for _ in range(power)):
            product *= Poly.of(each) + int(each not in zeros)
        shifted += product
    return not shifted or shifted.sign > 0


def rounded_up(sym: Sym) -> Sym:
    """`cdiv(a, b)` for `(a + b - 1) // b`."""
    if sym.op != "floordiv":
        return sym
    above, below = map(Poly.of, sym.args)
    rest = above - below + 1
    return apply("cdiv", rest.sym, below.sym) if rest.sign > 0 else sym
