"""Finds the two neighbouring values of a knob between which the Python changes its mind.

A threshold may be on any quantity that follows from the knob, so the code's constants do not tell where.
"""

import itertools
from collections.abc import Hashable, Iterator, Mapping

from workbench.model.experiments import Trace
from workbench.verify.operators.draws import Change, Draw, Site
from workbench.verify.operators.tried import Tried
from workbench.verify.operators.values import Vocabulary

# For an integer that is no extent, such as a seed.
_BEYOND_32_BITS = (1 << 34) + 15
_PATH = "the path through the code"
_COUNT = "the count of events"
_FIRST_LAUNCHES, _MOST_CONSTANTS, _MOST_STEPS, _MOST_DIVISORS = 8, 12, 12, 4
# A loop adds events with each turn. Its first few stand for all.
FIRST_COUNTS = 3


def rungs(words: Vocabulary, sites: tuple[Site, ...], is_fine: bool) -> list[int]:
    """Values for a knob from the smallest to the very large."""
    drawn = words.chooser("ladder", sites).randrange
    if not is_fine:
        return [1, drawn(17, 64), drawn(1025, 2048), 1 << 13, (1 << 17) + drawn(64)]
    values = [0, 3, *(1 << power for power in range(18)), 1 << 20, 1 << 24, (1 << 31) + 5, 192, 3 << 10]
    values += [drawn((1 << power) + 1, 2 << power) for power in (2, 3, 5, 6, 8, 10, 12, 14, 22)]
    named = [each for each in words.constants.numbers if isinstance(each, int) and each not in values]
    values += words.some(named, _MOST_CONSTANTS, sites)
    steps = words.some(words.constants.steps, _MOST_DIVISORS, sites)
    values += [value for step in steps for value in (step, step + 1, 2 * step + 1)]
    return values + [-1, -2, -100, _BEYOND_32_BITS] * all(axis is None for _, axis in sites)


def _traits(trace: Trace) -> dict[Hashable, Hashable]:
    traits: dict[Hashable, Hashable] = {_PATH: (trace.arcs, trace.turns), _COUNT: len(trace.events)}
    traits["choices"] = tuple(event["count"] for event in trace.events if event["op"] == "choice")
    for at, event in enumerate([each for each in trace.events if each["op"] == "launch"][:_FIRST_LAUNCHES]):
        settings = (*event["hints"].items(), *enumerate(event["args"]))
        traits |= {(at, event["kernel"], name): value for name, value in settings if isinstance(value, int)}
    return traits


def _forks(first: Trace, second: Trace) -> frozenset[tuple[str, int]]:
    """The lines that both ran, and from which they went different ways."""
    jumps = (first.arcs ^ second.arcs) | (first.turns ^ second.turns)
    return frozenset({jump[:2] for jump in jumps} & first.lines & second.lines)


class Ladder:
    """One call with several values of one knob. The call itself has `value`."""

    def __init__(self, start: Tried, sites: tuple[Site, ...], value: int) -> None:
        self.draw, self.sites = start.draw, sites
        self.tried: dict[int, Tried] = {}
        self.asked: set[int] = set()
        self._traits: dict[int, Mapping[Hashable, Hashable]] = {}
        self._stepwise: list[Hashable] = []
        self.add(value, start)

    def at(self, value: int) -> Draw:
        return self.draw.then(Change("extent", self.sites, value))

    def add(self, value: int, tried: Tried | None) -> None:
        self.asked.add(value)
        # What the libraries refuse, such as too large a grid, is no threshold of the operator's.
        if tried and (not tried.trace.failure or tried.trace.failure.kind == "raised"):
            self.tried[value], self._traits[value] = tried, _traits(tried.trace)

    def gaps(self) -> Iterator[tuple[Hashable, int, int]]:
        """What changes between two rungs, and their values. It leaves out what changes on many rungs."""
        seen: dict[Hashable, set[Hashable]] = {}
        for name, value in (item for traits in self._traits.values() for item in traits.items()):
            seen.setdefault(name, set()).add(value)
        if not self._stepwise:
            most = max(2, len(self.tried) // 8)
            self._stepwise = [
                name for name, values in seen.items() if name in (_PATH, _COUNT) or 1 < len(values) <= most
            ]
        counts = sorted({len(each.trace.events) for each in self.tried.values()})[:FIRST_COUNTS]
        # A size that only a few rungs pass to a kernel looks like a step, until each probe gives another.
        self._stepwise = [
            name for name in self._stepwise if name in (_PATH, _COUNT) or len(seen[name]) <= _MOST_STEPS
        ]
        for (low, high), name in itertools.product(itertools.pairwise(sorted(self.tried)), self._stepwise):
            below, above = self._traits[low].get(name), self._traits[high].get(name)
            if name == _COUNT:
                if (
                    below != above
                    and below in counts
                    and self._traits[low][_PATH] == self._traits[high][_PATH]
                ):
                    yield (self.sites, name, below), low, high
            elif below != above and None not in (below, above):
                traces = self.tried[low].trace, self.tried[high].trace
                what = _forks(*traces) if name == _PATH else (name, frozenset((below, above)))
                yield (self.sites, what), low, high


class Bisection:
    """Each threshold is sought once for each knob, on the first ladder that shows it."""

    def __init__(self) -> None:
        self._sought: dict[Hashable, tuple[Ladder, int, int]] = {}

    def probes(self, ladder: Ladder, turn: int) -> list[int]:
        """The values to try next."""
        values: set[int] = set()
        for threshold, low, high in ladder.gaps():
            owner, least, most = self._sought.get(threshold, (ladder, low, high))
            if owner is ladder and least <= low and high <= most:
                self._sought[threshold] = owner, low, high
                values |= between(low, high, turn)
        return sorted(values - ladder.asked)

    def found(self, ladder: Ladder) -> list[tuple[int, int]]:
        """The neighbours on both sides of each threshold that was sought on this ladder."""
        sought = filter(None, (self._sought.get(threshold) for threshold, *_ in ladder.gaps()))
        return sorted({(low, high) for owner, low, high in sought if owner is ladder and high == low + 1})


def between(low: int, high: int, turn: int) -> set[int]:
    """Most thresholds lie beside a round number, so those come first."""
    shift = max((low ^ (high - 1)).bit_length() - 1, 0)
    roundest = (high - 1) >> shift << shift if low >= 0 else (low + high) // 2
    tried = [{low + 1, high - 1, roundest}, {roundest - 1, roundest, roundest + 1}, {roundest}][min(turn, 2)]
    return {value for value in tried if low < value < high}
