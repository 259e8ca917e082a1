"""Draws calls around the given ones, and goes on from each that takes the Python somewhere new.

Only the Python steers, so an edit of the Rust costs no new search.
"""

import random
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.model.calls import Ambient, CallArray, Foreign
from workbench.model.experiments import Experiment, Trace
from workbench.source.launch_records import MAX_ARRAY_BYTES
from workbench.verify.operators import variations
from workbench.verify.operators.constants import Constants
from workbench.verify.operators.draws import Change, Draw, bytes_of, elements_of, is_container
from workbench.verify.operators.thresholds import Bisection, Ladder
from workbench.verify.operators.variations import Variations, Vocabulary

Tracing = Callable[[Sequence[Experiment]], Sequence[Trace]]

_UNTRACED = ("unfit", "limit", "crashed")
_STACKS, _LAST_STACKS, _SAMPLE, _FRESH = 8, 80, 12, 40
_MOST_CHOICES, _LATER_CHOICES = 300, 12
_MOST_TURNS = 24
_AIMED, _ACROSS = 150, 3


@dataclass(frozen=True)
class Tried:
    """`experiment` has all that the Python got: its defaults, and gradients that fit."""

    draw: Draw
    experiment: Experiment
    trace: Trace

    @property
    def is_traced(self) -> bool:
        return not (self.trace.failure and self.trace.failure.kind in _UNTRACED)


def completed(experiment: Experiment, trace: Trace) -> Experiment:
    call = experiment.call
    defaults = {
        name: value for name, value in trace.defaults.items() if not isinstance(value, Foreign | Ambient)
    }
    args = {**call.args, **{name: value for name, value in defaults.items() if name not in call.args}}
    return replace(experiment, call=replace(call, args=args, gradients=trace.gradients or call.gradients))


def trace_draws(draws: Iterable[Draw], tracing: Tracing) -> list[Tried]:
    """Without those that no record could hold."""
    pairs = [(draw, each) for draw in draws if bytes_of((each := draw.experiment()).call) <= MAX_ARRAY_BYTES]
    traces = tracing([experiment for _, experiment in pairs]) if pairs else ()
    return [
        Tried(draw, completed(each, trace), trace) for (draw, each), trace in zip(pairs, traces, strict=True)
    ]


def _features(tried: Tried) -> set[Hashable]:
    trace = tried.trace
    found: set[Hashable] = {*trace.arcs, *trace.turns}
    if trace.failure:
        return {(feature, "fails") for feature in found}
    found.update((name, type(value).__name__) for name, value in tried.experiment.call.args.items())
    return found | {(event["op"], event["line"], event.get("kernel")) for event in trace.events}


def _misfits(tried: Tried) -> bool:
    """A list or dictionary of our making may stand where the Python wants another class."""
    failure, changes = tried.trace.failure, tried.draw.changes
    is_odd = failure and failure.kind == "refused" and failure.cls in ("TypeError", "AttributeError")
    return bool(is_odd and any(is_container(change.value) for change in changes))


class Search:
    """A `natural` search makes only calls that a user might, whose launches suit the kernels' checks."""

    def __init__(self, words: Vocabulary, given: Sequence[Tried], effort: int, natural: bool = False) -> None:
        self.tried: list[Tried] = []
        self._words, self._given, self._effort, self._natural = words, given, effort, natural
        self._chooser = random.Random(words.seed)
        self._keys: set[Hashable] = set()
        self._features: set[Hashable] = set()
        self._knobs: set[str] = set()
        self._harmful: set[str] = set()
        self._swept: set[Hashable] = set()
        self._bisection = Bisection()
        self._starts: list[Tried] = []
        self._waiting: list[Tried] = []

    def run(self, tracing: Tracing) -> None:
        self._note(
            sorted(
                self._given, key=lambda each: (bool(each.trace.failure), elements_of(each.experiment.call))
            )
        )
        if self._waiting:
            self._from_first(self._waiting.pop(0), tracing)
        while self._waiting and (room := self._effort - len(self.tried)) > 0:
            wave, self._waiting = self._waiting, []
            # Half of what is left is kept for where this wave leads.
            self._from_later(wave, max(room // 2 // len(wave), _STACKS), tracing)
        if self._starts and not self._natural:
            starts = [self._chooser.choice(self._starts) for _ in range(_LAST_STACKS // _STACKS)]
            self._try([draw for start in starts for draw in self._stacks(start)], tracing)

    def aimed_at(self, constants: Constants) -> list[Draw]:
        """Draws for constants that only the Rust has."""
        words, draws = replace(self._words, constants=constants), list[Draw]()
        for start in self._starts if constants != Constants() else ():
            near = {
                int(number) + step for number in constants.numbers if abs(number) > 2 for step in (-1, 0, 1)
            }
            changes = [
                Change("extent", sites, value)
                for sites in variations.knobs(start.experiment)
                for value in sorted(near)
            ]
            others = Variations(words, start.experiment, start.trace)
            named = {*constants.numbers, *constants.texts, *constants.dtypes}
            changes += [
                each
                for each in (*others.steering(), *others.forms())
                if isinstance(each.value, str | float) and each.value in named
            ]
            draws += [
                start.draw.then(change) for change in self._sample(changes, _SAMPLE if draws else _AIMED)
            ]
        return draws[: 2 * _AIMED]

    def _sample(self, changes: Sequence[Change], most: int) -> list[Change]:
        return list(changes) if len(changes) <= most else self._chooser.sample(changes, most)

    def _note(self, results: Iterable[Tried]) -> None:
        for tried in results:
            failure, changes = tried.trace.failure, tried.draw.changes
            # A refusal of one value may only ask for another beside it.
            leads_on = (
                not failure or not changes or (failure.kind == "raised" and changes[-1].kind == "value")
            )
            if tried.is_traced and leads_on and (new := _features(tried) - self._features):
                self._features |= new
                self._waiting.append(tried)

    def _try(self, draws: Iterable[Draw], tracing: Tracing) -> dict[Hashable, Tried]:
        new = {key: draw for draw in draws if (key := draw.key) not in self._keys}
        self._keys |= new.keys()
        results = trace_draws(new.values(), tracing)
        kept = [each for each in results if each.is_traced and not _misfits(each)]
        self.tried += kept
        self._note(kept)
        return {each.draw.key: each for each in results}

    def _singles(self, start: Tried) -> tuple[list[Change], list[Change]]:
        """The changes that steer, and the others."""
        others = Variations(self._words, start.experiment, start.trace)
        return list(others.steering()), [] if self._natural else [*others.sizes(), *others.forms()]

    def _try_singles(self, pairs: Sequence[tuple[Tried, Change]], tracing: Tracing) -> None:
        results = self._try((start.draw.then(change) for start, change in pairs), tracing)
        for start, change in pairs:
            result = results.get(start.draw.then(change).key)
            if result and not result.trace.failure:
                self._harmful.discard(change.key)
            elif result and not start.trace.failure:
                self._harmful.add(change.key)
            self._knobs.add(change.knob)

    def _from_first(self, start: Tried, tracing: Tracing) -> None:
        steering, others = self._singles(start)
        changes = [*self._sample(steering, self._effort // 4), *self._sample(others, self._effort // 4)]
        self._try_singles([(start, change) for change in changes], tracing)
        self._starts += [start] * (not start.trace.failure)
        self._climb([self._rounded(start, tracing)], not self._natural, tracing)
        self._try([*self._sweep(start), *self._stacks(start)], tracing)

    def _from_later(self, wave: Sequence[Tried], allowance: int, tracing: Tracing) -> None:
        pairs: list[tuple[Tried, Change]] = []
        for start in wave:
            steering, others = self._singles(start)
            fresh = self._sample(
                [each for each in (*steering, *others) if each.knob not in self._knobs],
                min(allowance, _FRESH),
            )
            self._knobs |= {change.knob for change in fresh}
            archs = [each for each in steering if each.kind == "arch"][:3]
            flags = [
                each
                for each in steering
                if isinstance(each.value, bool | CallArray)
                or each.kind == "reads"
                or each.key not in self._harmful
            ]
            again = self._sample(flags, min(allowance // 2, _SAMPLE)) + archs * _is_deliberate(start)
            pairs += [(start, change) for change in (*fresh, *again)]
        self._try_singles(pairs, tracing)
        working = [start for start in wave if not start.trace.failure]
        self._starts += working
        self._try(
            [draw for start in working for draw in (*self._sweep(start), *self._stacks(start))], tracing
        )
        deliberate = [start for start in working if _is_deliberate(start)]
        self._climb(deliberate[: max(allowance * len(wave) // 60, 1)], False, tracing)

    def _rounded(self, start: Tried, tracing: Tracing) -> Tried:
        """With powers of two for extents, a product can meet its threshold exactly."""
        extents = [
            (sites, value)
            for sites, value in variations.knobs(start.experiment).items()
            if sites[0][1] is not None
        ]
        changes = [
            Change("extent", sites, 1 << value.bit_length())
            for sites, value in extents
            if value.bit_count() > 1
        ]
        rounded = self._try([start.draw.then(*changes)] if changes else [], tracing).values()
        return next((each for each in rounded if not each.trace.failure), start)

    def _climb(self, starts: Sequence[Tried], is_fine: bool, tracing: Tracing) -> None:
        wanted: list[tuple[Ladder, Iterable[int]]] = []
        for start in starts:
            for sites, value in variations.knobs(start.experiment).items():
                ladder = Ladder(start.draw, sites)
                ladder.add(value, start.trace)
                wanted.append((ladder, variations.ladder(self._words, sites, is_fine)))
        ladders = [ladder for ladder, _ in wanted]
        for turn in range(1 if self._natural else _MOST_TURNS):
            probes = [(ladder, value, ladder.at(value)) for ladder, values in wanted for value in values]
            self._keys -= {draw.key for *_, draw in probes}
            results = self._try((draw for *_, draw in probes), tracing)
            for ladder, value, draw in probes:
                if result := results.get(draw.key):
                    ladder.add(value, result.trace)
            done = {(id(ladder), value) for ladder, value, _ in probes}
            further = (
                (ladder, sorted(self._bisection.probes(ladder, turn))) for ladder, values in wanted if values
            )
            wanted = [
                (ladder, [each for each in values if (id(ladder), each) not in done])
                for ladder, values in further
            ]
        self._try(self._across(ladders), tracing)

    def _across(self, ladders: Sequence[Ladder]) -> Iterator[Draw]:
        """Both sides of each threshold again, with other types, sizes and GPUs, on which it may depend."""
        for ladder in () if self._natural else ladders:
            for sides in self._bisection.found(ladder):
                start = ladder.at(sides[0]).experiment()
                others = Variations(self._words, start, ladder.traces[sides[0]]).beside_thresholds(
                    ladder.sites
                )
                harmless = [change for change in others if change.key not in self._harmful]
                for change in (*harmless[:1], *self._sample(harmless[1:], _ACROSS)):
                    yield from (ladder.at(side).then(change) for side in sides)

    def _sweep(self, start: Tried) -> list[Draw]:
        """Each configuration of each search, when it first shows, and on each architecture that matters."""
        searches = {
            (event["line"], event["count"]) for event in start.trace.events if event["op"] == "choice"
        }
        new = {(line, start.experiment.arch) for line, _ in searches} - self._swept
        self._swept |= new
        choices = [
            Change("choices", (), (choice,))
            for choice in range(max((count for _, count in searches), default=0))
        ]
        most = _MOST_CHOICES if new and not self._natural else _LATER_CHOICES * _is_deliberate(start)
        return [start.draw.then(change) for change in self._sample(choices, most)]

    def _stacks(self, start: Tried) -> list[Draw]:
        """Many harmless changes at once, so that each meets each and no two values are equal by accident."""
        if self._natural:
            return []
        chooser, pinned = (
            self._chooser,
            {change.knob for change in start.draw.changes if change.kind != "choices"},
        )
        steering, others = self._singles(start)
        options: dict[str, list[Change]] = {}
        for change in (*others, *steering):
            if change.key not in self._harmful and change.knob not in pinned:
                options.setdefault(change.knob, []).append(change)
        draws = []
        for turn in range(_STACKS):
            picks = [chooser.choice(changes) for changes in options.values()]
            steers = (0.0, 0.4)[turn % 2]
            rates = {
                "extent": 0.6,
                "layout": (0.7, 0.3)[turn // 2 % 2],
                "dtype": (0.0, 0.4)[turn // 4 % 2],
                "sm_count": 0.5,
            }
            rates |= {"rank": 0.03, "alias": 0.03}
            taken = [each for each in picks if chooser.random() < _rate(each, rates, steers)]
            draws.append(start.draw.then(*taken, Change("choices", (), (chooser.randrange(720),))))
        return draws


def _rate(change: Change, rates: dict[str, float], steers: float) -> float:
    if isinstance(change.value, float):
        return 0.8 if change.value not in (0, 1) else steers
    if change.kind == "extent" and len(change.target) == 1 and change.target[0][1] is not None:
        return 0.25
    return rates.get(change.kind, steers)


def _is_deliberate(start: Tried) -> bool:
    """It is new for a value or a size, and not only for its arrays' form."""
    changes = start.draw.changes
    return not changes or changes[-1].kind in ("value", "extent", "arch", "grad", "choices")
