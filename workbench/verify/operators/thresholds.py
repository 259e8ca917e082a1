"""Finds the two neighbouring values of a knob between which the Python changes its mind.

A threshold may be on any quantity that follows from the knob, so the code's constants do not tell where.
"""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from workbench.model.experiments import Trace
from workbench.verify.operators.draws import Change, Draw, Site

_PATH = "the path through the code"
_FIRST_LAUNCHES = 8
_ROUNDS_WITH_NEIGHBOURS = 2


def _traits(trace: Trace) -> dict[Hashable, Hashable]:
    traits: dict[Hashable, Hashable] = {_PATH: (trace.arcs, trace.turns)}
    for at, event in enumerate([each for each in trace.events if each["op"] == "launch"][:_FIRST_LAUNCHES]):
        traits |= {(at, event["kernel"], name): value for name, value in event["hints"].items()}
        traits |= {
            (at, event["kernel"], position): value
            for position, value in enumerate(event["args"])
            if isinstance(value, int)
        }
    return traits | {"choices": tuple(event["count"] for event in trace.events if event["op"] == "choice")}


def _forks(first: Trace, second: Trace) -> frozenset[tuple[str, int]]:
    """The lines that both ran, and from which they went different ways."""
    jumps = (first.arcs ^ second.arcs) | (first.turns ^ second.turns)
    return frozenset({jump[:2] for jump in jumps} & first.lines & second.lines)


@dataclass
class Ladder:
    """The traces of one draw with several values of one knob."""

    draw: Draw
    sites: tuple[Site, ...]
    traces: dict[int, Trace] = field(default_factory=dict)
    _traits: dict[int, Mapping[Hashable, Hashable]] = field(default_factory=dict)
    _stepwise: list[Hashable] = field(default_factory=list)

    def at(self, value: int) -> Draw:
        return self.draw.then(Change("extent", self.sites, value))

    def add(self, value: int, trace: Trace) -> None:
        # What the libraries refuse, such as too large a grid, is no threshold of the operator's.
        if not trace.failure or trace.failure.kind == "raised":
            self.traces[value], self._traits[value] = trace, _traits(trace)

    def gaps(self) -> Iterator[tuple[Hashable, int, int]]:
        """What changes between two rungs, and their values. It leaves out what changes on most rungs."""
        if not self._stepwise:
            seen: dict[Hashable, set[Hashable]] = {}
            for name, value in (item for traits in self._traits.values() for item in traits.items()):
                seen.setdefault(name, set()).add(value)
            most = max(2, len(self.traces) // 8)
            self._stepwise = [
                _PATH,
                *(name for name, values in seen.items() if name != _PATH and 1 < len(values) <= most),
            ]
        for low, high in itertools.pairwise(sorted(self.traces)):
            for name in self._stepwise:
                below, above = self._traits[low].get(name), self._traits[high].get(name)
                if below != above and None not in (below, above):
                    what = (
                        _forks(self.traces[low], self.traces[high])
                        if name == _PATH
                        else (name, frozenset((below, above)))
                    )
                    yield (self.sites, what), low, high


@dataclass
class Bisection:
    """Each threshold is sought once for each knob, on the first ladder that shows it."""

    _sought: dict[Hashable, tuple[Hashable, int, int]] = field(default_factory=dict)

    def probes(self, ladder: Ladder, turn: int) -> set[int]:
        """The values to try next."""
        values: set[int] = set()
        for threshold, low, high in ladder.gaps():
            owner, least, most = self._sought.get(threshold, (ladder.draw.key, low, high))
            if owner == ladder.draw.key and least <= low and high <= most:
                self._sought[threshold] = owner, low, high
                values |= _between(low, high, turn) if high - low > 1 else set()
        return values

    def found(self, ladder: Ladder) -> list[tuple[int, int]]:
        """The neighbours on both sides of each threshold that was sought on this ladder."""
        own = (self._sought.get(threshold) for threshold, *_ in ladder.gaps())
        return sorted(
            {each[1:] for each in own if each and each[0] == ladder.draw.key and each[2] - each[1] == 1}
        )


def _between(low: int, high: int, turn: int) -> set[int]:
    """Most thresholds lie beside a round number, so those come first."""
    if low < 0:
        return {(low + high) // 2}
    shift = (low ^ (high - 1)).bit_length() - 1
    roundest = (high - 1) >> shift << shift
    beside = (
        {low + 1, high - 1}
        if turn == 0
        else {roundest - 1, roundest + 1}
        if turn < _ROUNDS_WITH_NEIGHBOURS
        else set()
    )
    tried = beside if turn == 0 else {roundest, *beside}
    return {value for value in tried if low < value < high}
