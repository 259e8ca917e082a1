"""Draws calls around the given ones, and goes on from each that takes the Python somewhere new.

Only the Python steers, so an edit of the Rust costs no new search here. `fuzzing.py` goes on from it.
"""

import random
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from workbench.model.calls import CallArray, Fields, Items
from workbench.verify.operators.constants import Constants
from workbench.verify.operators.draws import Change, Draw
from workbench.verify.operators.stacks import STACKS, stacks
from workbench.verify.operators.thresholds import Bisection, Ladder, rungs
from workbench.verify.operators.tried import Tracing, Tried, trace_draws
from workbench.verify.operators.values import Vocabulary
from workbench.verify.operators.variations import Variations, knobs

_Item = TypeVar("_Item")
_LAST_STARTS, _SAMPLE, _FRESH = 8, 12, 40
_MOST_CHOICES = 200
_MOST_TURNS = 24
_AIMED, _ACROSS = 150, 3
_NEW_ODDITIES, _REPEATED_ODDITIES = 120, 24
_DRAWS_FOR_A_CLIMB = 60


def _features(tried: Tried) -> set[Hashable]:
    trace = tried.trace
    found: set[Hashable] = {*trace.arcs, *trace.turns}
    if trace.failure:
        return {(feature, "fails") for feature in found}
    found.update((name, type(value).__name__) for name, value in tried.experiment.call.args.items())
    return found | {(event["op"], event["line"], event.get("kernel")) for event in trace.events}


def misfits(tried: Tried) -> bool:
    """A list or dictionary of our making may stand where the Python wants another class."""
    failure, changes = tried.trace.failure, tried.draw.changes
    is_odd = failure and failure.kind == "refused" and failure.cls in ("TypeError", "AttributeError")
    return bool(is_odd and any(isinstance(change.value, Items | Fields) for change in changes))


def _is_deliberate(start: Tried) -> bool:
    """It is new for a value or a size, and not only for its arrays' form."""
    changes = start.draw.changes
    return not changes or changes[-1].kind in ("value", "extent", "arch", "grad", "choices")


def _searches(tried: Tried) -> set[tuple[int, int]]:
    """The line of each tuning search, with its count of configurations."""
    return {(event["line"], event["count"]) for event in tried.trace.events if event["op"] == "choice"}


class Search:
    """A `natural` search makes only calls that a user might, whose launches suit the kernels' checks.

    A change is harmful if a call that the Python took is refused with it.
    """

    def __init__(self, words: Vocabulary, effort: int, natural: bool = False) -> None:
        self.tried: list[Tried] = []
        self.ladders: list[Ladder] = []
        self._words, self._effort, self._natural = words, effort, natural
        self._chooser = random.Random(words.seed)
        self._results: dict[Hashable, Tried] = {}
        self._features: set[Hashable] = set()
        self._knobs: set[str] = set()
        self._harmful: set[str] = set()
        self._swept: set[Hashable] = set()
        self._bisection = Bisection()
        self._starts: list[Tried] = []
        self._waiting: list[Tried] = []

    def run(self, given: Sequence[Tried], tracing: Tracing) -> None:
        self._note(sorted(given, key=lambda each: (bool(each.trace.failure), each.elements)))
        if self._waiting:
            self._from_first(self._waiting.pop(0), tracing)
        while self._waiting and (room := self._effort - len(self.tried)) > 0:
            wave, self._waiting = self._waiting, []
            # Half of what is left is kept for where this wave leads.
            self._from_later(wave, max(room // 2 // len(wave), STACKS), tracing)
        if self._starts and not self._natural:
            starts = self._chooser.choices(self._starts, k=_LAST_STARTS)
            self._try(
                [*(draw for start in starts for draw in self._stacks(start)), *self._last_sweeps()], tracing
            )
            self._try(self._oddities(), tracing)

    def aimed_at(self, constants: Constants) -> list[Draw]:
        """Draws for constants that only the Rust has."""
        words, draws = replace(self._words, constants=constants), list[Draw]()
        near = sorted(
            {int(each) + step for each in constants.numbers if abs(each) > 2 for step in (-1, 0, 1)}
        )
        named = {*constants.numbers, *constants.texts, *constants.dtypes}
        for start in self._starts if named else ():
            changes = [Change("extent", sites, value) for sites in knobs(start.experiment) for value in near]
            others = Variations(words, start)
            changes += [
                each
                for each in (*others.steering(), *others.forms())
                if isinstance(each.value, str | float) and each.value in named
            ]
            draws += map(start.draw.then, self._sample(changes, _SAMPLE if draws else _AIMED))
        return draws[: 2 * _AIMED]

    def _oddities(self) -> list[Draw]:
        """They come last and one at a time, since a NaN would hide what the other changes show."""
        new: dict[str, Draw] = {}
        again: list[Draw] = []
        for start in self._starts:
            for change in Variations(self._words, start).oddities():
                draw = start.draw.then(change)
                if new.setdefault(change.key, draw) is not draw and not isinstance(change.value, str):
                    again.append(draw)
        numbers = [draw for draw in new.values() if not isinstance(draw.changes[-1].value, str)]
        texts = [draw for draw in new.values() if isinstance(draw.changes[-1].value, str)]
        return [
            *self._sample(numbers, _NEW_ODDITIES),
            *self._sample(texts, _NEW_ODDITIES),
            *self._sample(again, _REPEATED_ODDITIES),
        ]

    def _sample(self, items: Sequence[_Item], most: int) -> list[_Item]:
        return list(items) if len(items) <= most else self._chooser.sample(items, most)

    def _note(self, results: Iterable[Tried]) -> None:
        for tried in results:
            failure, changes = tried.trace.failure, tried.draw.changes
            # A refusal of one value may only ask for another beside it.
            is_dead_end = failure and changes and (failure.kind != "raised" or changes[-1].kind != "value")
            if tried.is_traced and not is_dead_end and (new := _features(tried) - self._features):
                self._features |= new
                self._waiting.append(tried)

    def _try(self, draws: Iterable[Draw], tracing: Tracing) -> None:
        new = {key: draw for draw in draws if (key := draw.key) not in self._results}
        results = trace_draws(new.values(), tracing)
        self._results |= {each.draw.key: each for each in results}
        kept = [each for each in results if each.is_traced and not misfits(each)]
        self.tried += kept
        self._note(kept)

    def _singles(self, start: Tried) -> tuple[list[Change], list[Change]]:
        """The changes that steer, and the others."""
        others = Variations(self._words, start)
        return list(others.steering()), [] if self._natural else [*others.sizes(), *others.forms()]

    def _try_singles(self, pairs: Sequence[tuple[Tried, Change]], tracing: Tracing) -> None:
        draws = [start.draw.then(change) for start, change in pairs]
        self._try(draws, tracing)
        for (start, change), draw in zip(pairs, draws, strict=True):
            result = self._results.get(draw.key)
            if result and not result.trace.failure:
                self._harmful.discard(change.key)
            elif not start.trace.failure:
                self._harmful.add(change.key)
            self._knobs.add(change.knob)

    def _from_first(self, start: Tried, tracing: Tracing) -> None:
        samples = (self._sample(changes, self._effort // 4) for changes in self._singles(start))
        self._try_singles([(start, change) for sample in samples for change in sample], tracing)
        self._starts += [start] * (not start.trace.failure)
        self._climb([self._rounded(start, tracing)], not self._natural, tracing)
        self._try([*self._sweep(start), *self._stacks(start)], tracing)

    def _from_later(self, wave: Sequence[Tried], allowance: int, tracing: Tracing) -> None:
        self._try_singles([(start, each) for start in wave for each in self._next(start, allowance)], tracing)
        working = [start for start in wave if not start.trace.failure]
        self._starts += working
        self._try(
            [draw for start in working for draw in (*self._sweep(start), *self._stacks(start))], tracing
        )
        climbs = max(allowance * len(wave) // _DRAWS_FOR_A_CLIMB, 1)
        self._climb([start for start in working if _is_deliberate(start)][:climbs], False, tracing)

    def _next(self, start: Tried, allowance: int) -> list[Change]:
        """Changes to what no earlier call had, and some of those that may now steer otherwise."""
        steering, others = self._singles(start)
        unknown = [each for each in (*steering, *others) if each.knob not in self._knobs]
        fresh = self._sample(unknown, min(allowance, _FRESH))
        self._knobs |= {change.knob for change in fresh}
        if not _is_deliberate(start):
            return fresh
        archs = [each for each in steering if each.kind == "arch"][:3]
        hopeful = [
            each
            for each in steering
            if isinstance(each.value, bool | CallArray) or each.key not in self._harmful
        ]
        return [*fresh, *archs, *self._sample(hopeful, min(allowance // 2, _SAMPLE))]

    def _stacks(self, start: Tried) -> list[Draw]:
        if self._natural:
            return []
        steering, others = self._singles(start)
        harmless = (change for change in (*others, *steering) if change.key not in self._harmful)
        return stacks(start.draw, harmless, self._chooser)

    def _rounded(self, start: Tried, tracing: Tracing) -> Tried:
        """With powers of two for extents, a product can meet its threshold exactly."""
        extents = {
            sites: value for sites, value in knobs(start.experiment).items() if sites[0][1] is not None
        }
        odd = (
            Change("extent", sites, 1 << n.bit_length()) for sites, n in extents.items() if n.bit_count() > 1
        )
        self._try([draw := start.draw.then(*odd)], tracing)
        rounded = self._results.get(draw.key)
        return rounded if rounded and not rounded.trace.failure else start

    def _climb(self, starts: Sequence[Tried], is_fine: bool, tracing: Tracing) -> None:
        """Takes each knob from the smallest values to very large ones, and seeks the thresholds between."""
        ladders = [
            Ladder(start, sites, value)
            for start in starts
            for sites, value in knobs(start.experiment).items()
        ]
        self.ladders += ladders * is_fine
        probes = [(each, value) for each in ladders for value in rungs(self._words, each.sites, is_fine)]
        for turn in range(1 if self._natural else _MOST_TURNS):
            self._try((ladder.at(value) for ladder, value in probes), tracing)
            for ladder, value in probes:
                ladder.add(value, self._results.get(ladder.at(value).key))
            active = dict.fromkeys(ladder for ladder, _ in probes)
            probes = [(each, value) for each in active for value in self._bisection.probes(each, turn)]
        self._try((draw for ladder in ladders if not self._natural for draw in self._across(ladder)), tracing)

    def _across(self, ladder: Ladder) -> Iterator[Draw]:
        """Both sides of each threshold again, with other types, sizes and GPUs, on which it may depend."""
        for sides in self._bisection.found(ladder):
            others = Variations(self._words, ladder.tried[sides[0]]).beside_thresholds(ladder.sites)
            harmless = [change for change in others if change.key not in self._harmful]
            for change in (*harmless[:1], *self._sample(harmless[1:], _ACROSS)):
                yield from (ladder.at(side).then(change) for side in sides)

    def _choices(self, start: Tried, most: int) -> list[Draw]:
        searches = _searches(start)
        choices = [Change("choices", (), (each,)) for each in range(max((n for _, n in searches), default=0))]
        self._swept |= searches if len(choices) <= most else set()
        return list(map(start.draw.then, self._sample(choices, most)))

    def _sweep(self, start: Tried) -> list[Draw]:
        """Each configuration of each search, when it first shows, and on each architecture that matters."""
        new = {(line, start.experiment.arch) for line, _ in _searches(start)} - self._swept
        self._swept |= new
        return self._choices(
            start, _MOST_CHOICES if new and not self._natural else _SAMPLE * _is_deliberate(start)
        )

    def _last_sweeps(self) -> Iterator[Draw]:
        """A space that is looked up in a table takes no other path, but it often has another length."""
        starts = {
            search: each
            for each in reversed(self.tried)
            if not each.trace.failure
            for search in _searches(each)
        }
        left = sorted(starts.keys() - self._swept)
        for search in left:
            yield from (
                () if search in self._swept else self._choices(starts[search], _MOST_CHOICES // len(left))
            )
