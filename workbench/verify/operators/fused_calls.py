"""The small calls on which an operator's own kernels are run. Each new layout costs a compilation."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from workbench.model.calls import CallArray
from workbench.model.element_types import FLOATS
from workbench.model.experiments import Event
from workbench.model.launches import Fill
from workbench.verify.operators.draws import Change, Site
from workbench.verify.operators.pairing import is_own
from workbench.verify.operators.paths import arrays_by_path
from workbench.verify.operators.shrinking import smallest
from workbench.verify.operators.trials import Outcome, Trials
from workbench.verify.operators.tried import Tried, trace_draws
from workbench.verify.operators.values import USUAL_FLOATS
from workbench.verify.operators.variations import Variations, knobs
from workbench.verify.operators.views import views_in
from workbench.verify.operators.wording import call_text

_SMALL, _LARGEST, _LEAST_EXTENT = 1 << 14, 1 << 19, 8
# Longer than the tiles that kernels have, so that a loop takes several rounds and ends in a part of one.
_LONG = 4100
_DIVISORS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_LAYOUTS = ("stepped", "transposed", "padded", "offset", "repeated")
# They show a padding of zeros, a lost epsilon and a lost guard against overflow.
_FILLS = {
    Fill(range=(-3, -1)): "negative",
    Fill(range=(1, 3)): "positive",
    Fill(std=1e-3): "tiny",
    Fill(std=30): "large",
}
_MOST_OF_A_KIND = 4


def own_launches(outcome: Outcome) -> list[Event]:
    """None unless both sides went through."""
    rust = outcome.rust if outcome.verdict == "passed" else None
    return list(filter(is_own, rust.events)) if rust and not rust.refusal else []


def described(tried: Tried) -> str:
    fills = (each.value.fill for each in tried.draw.changes if isinstance(each.value, CallArray))
    return call_text(tried.experiment.call) + next(
        (f"; {_FILLS[each]} numbers" for each in fills if each in _FILLS), ""
    )


def way_of(outcome: Outcome) -> Hashable:
    """The same for calls that take the same branches of the Python, and reach the same lines of the Rust."""
    trace, events = outcome.tried.trace, outcome.rust.events if outcome.rust else ()
    return trace.arcs, trace.turns, frozenset((event["op"], event["line"]) for event in events)


@dataclass(frozen=True)
class FusedCalls:
    trials: Trials

    def small(self, outcome: Outcome) -> Outcome:
        """It goes the same way. If it can, it keeps its own kernels' numbers, which may shape their tiles."""

        def numbers(each: Outcome) -> list[list[object]]:
            return [[arg for arg in event["args"] if not any(views_in(arg))] for event in own_launches(each)]

        alike = self._shrunk(outcome, lambda each: (way_of(each), numbers(each)))
        return alike if alike.tried.elements <= _LARGEST else self._shrunk(alike, way_of)

    def around(self, start: Outcome, widely: bool) -> list[Outcome]:
        """Other extents and layouts of a small call. The traces of some may fail."""
        ragged = start
        for number, (sites, extent) in enumerate(_extents(start.tried).items()):
            ragged = self._resized(ragged, sites, extent * 3 // 2 + 2 * number + 3) or ragged
        arrays = tuple(arrays_by_path(ragged.tried.experiment.call))
        if not widely:
            return self._changed(ragged, [[Change("layout", arrays, _LAYOUTS[0])]])
        extents = islice(_extents(ragged.tried), _MOST_OF_A_KIND)
        longer = (
            self._resized(ragged, sites, _LONG) or self._resized(start, sites, _LONG) for sites in extents
        )
        layouts = [[Change("layout", arrays, layout)] for layout in _LAYOUTS]
        layouts += [[Change("layout", (path,), _LAYOUTS[0])] for path in arrays[:_MOST_OF_A_KIND]]
        changes = [[], *layouts, *_other_contents(ragged.tried), *([each] for each in self._others(ragged))]
        return [*self._changed(ragged, changes), *filter(None, longer)]

    def _others(self, start: Outcome) -> Iterator[Change]:
        """Of each kind a few that still launch an own kernel, and at most two of one parameter."""
        kinds = {name: [kind] for name, kind in self.trials.binding.kinds.items()}
        variations = Variations(self.trials.study.vocabulary(kinds), start.tried)
        sizes, forms, extents = list(variations.sizes()), list(variations.forms()), _extents(start.tried)
        retyped = [each for each in forms if each.kind == "dtype" and each.value in USUAL_FLOATS]
        for changes in (
            [Change("extent", sites, 1) for sites in extents],
            [each for each in variations.steering() if each.kind == "value"],
            [each for each in sizes if each.kind == "extent" and each.target not in extents],
            [each for each in sizes if each.kind in ("rank", "sm_count")],
            [each for each in forms if each.kind == "alias"],
            [each for each in retyped if each.target == retyped[0].target],
        ):
            by_knob: dict[str, list[Change]] = {}
            for outcome in filter(_is_worth_running, self._changed(start, ([each] for each in changes))):
                by_knob.setdefault(outcome.tried.draw.changes[-1].knob, []).append(
                    outcome.tried.draw.changes[-1]
                )
            for found in islice(by_knob.values(), _MOST_OF_A_KIND):
                yield from found[:2]

    def _resized(self, start: Outcome, sites: tuple[Site, ...], least: int) -> Outcome | None:
        """With as few divisors as the operator allows."""
        extents = (divisor * (-(-least // divisor) | 1) for divisor in _DIVISORS)
        found = self._changed(start, ([Change("extent", sites, extent)] for extent in extents))
        return next(filter(_is_worth_running, found), None)

    def _changed(self, start: Outcome, changes: Iterable[Sequence[Change]]) -> list[Outcome]:
        draws = (start.tried.draw.then(*each) for each in changes)
        return list(self.trials.outcomes(trace_draws(draws, self.trials.study.trace)))

    def _shrunk(self, outcome: Outcome, mark: Callable[[Outcome], object]) -> Outcome:
        known = {outcome.tried.draw.key: outcome}

        def keeping(candidates: Sequence[Tried]) -> list[Tried]:
            outcomes = self.trials.outcomes(candidates)
            kept = [each for each in outcomes if own_launches(each) and mark(each) == mark(outcome)]
            known.update({each.tried.draw.key: each for each in kept})
            return [each.tried for each in kept]

        return known[
            smallest(outcome.tried, keeping, self.trials.study.trace, _SMALL, _LEAST_EXTENT).draw.key
        ]


def _is_worth_running(outcome: Outcome) -> bool:
    return outcome.verdict == "failed" or (
        bool(own_launches(outcome)) and outcome.tried.elements <= 2 * _LARGEST
    )


def _extents(tried: Tried) -> dict[tuple[Site, ...], int]:
    return {sites: extent for sites, extent in knobs(tried.experiment).items() if sites[0][1] is not None}


def _other_contents(tried: Tried) -> Iterator[list[Change]]:
    """A range that the call gives may be all that the kernels are meant for."""
    arrays = arrays_by_path(tried.experiment.call).items()
    free = {path: array for path, array in arrays if array.dtype in FLOATS and not array.fill.range}
    for fill in _FILLS if free else ():
        yield [Change("value", (path,), replace(array, fill=fill)) for path, array in free.items()]
