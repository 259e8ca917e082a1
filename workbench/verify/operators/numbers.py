"""Runs a small call to its end: the Python on real CPU arrays, and the Rust's glue in the interpreter.

The two go in step. Each array that a kernel gets is compared, and both sides then go on from one run of that
kernel. So a last bit in which two sums differ cannot grow in the kernels after it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.base.errors import Place
from workbench.model.element_types import item_size
from workbench.model.experiments import Event, Trace
from workbench.model.launches import ArraySpec, Launch
from workbench.model.reports import Mismatch, Parting
from workbench.runner.numbers import seeded_data
from workbench.runner.numbers.bit_formats import Array, bits_type
from workbench.runner.numbers.bounds import bound_for, compare_array
from workbench.source.tracer import Memory
from workbench.toolchain.operators.recording import Recording
from workbench.verify.operators.draws import Change
from workbench.verify.operators.interpreting import BLANK, CannotRun, Launcher, bits_of, words_of
from workbench.verify.operators.pairing import STEPS, is_own, paired_steps
from workbench.verify.operators.paths import arrays_by_path, path_text
from workbench.verify.operators.results import paired_results
from workbench.verify.operators.shrinking import smallest
from workbench.verify.operators.trials import Outcome, Trials
from workbench.verify.operators.tried import Tried, trace_draws
from workbench.verify.operators.views import View, is_view, spec_of, views_in
from workbench.verify.operators.wording import call_text, failure_text, short_name

_SMALL, _LARGEST, _LEAST_EXTENT = 1 << 14, 1 << 21, 8
_FEW_MULTIPROCESSORS = 6
_MOST_CALLS, _MOST_TRIES, _MOST_EVENTS = 2, 3, 200


@dataclass(frozen=True)
class Numbers:
    summary: str
    is_skipped: bool = False
    mismatch: Mismatch | None = None
    tried: Tried | None = None


def _glue(trace: Trace) -> set[tuple[str, int, bool]]:
    """The lines that copy or compute, with whether they compute."""
    writes = (event for event in trace.events if event["op"] in ("write", "reduce"))
    return {(each["file"], each["line"], _computes(each)) for each in writes}


def _computes(event: Event) -> bool:
    return event["op"] == "reduce" or (isinstance(event.get("value"), dict) and not is_view(event["value"]))


def compare_numbers(trials: Trials, outcomes: Sequence[Outcome], widen: float) -> Numbers:
    """On the call with the most glue, and on a second if that has other arithmetic. Given ones go first."""
    left = [each.tried for each in outcomes if each.verdict == "passed" and not each.tried.trace.failure]
    left = [each for each in left if _glue(each.trace)]
    if not left:
        return Numbers("it has no glue, so its numbers are its kernels'")
    done, count, reason = set[tuple[str, int, bool]](), 0, ""

    def merit(tried: Tried) -> tuple[object, ...]:
        new = _glue(tried.trace) - done
        changes = len(tried.draw.changes)
        return (
            bool(changes) and not count,
            -sum(computes for *_, computes in new),
            changes,
            tried.elements,
        )

    for _ in range(_MOST_TRIES):
        left = [
            each for each in left if not count or any(computes for *_, computes in _glue(each.trace) - done)
        ]
        if not left or count == _MOST_CALLS:
            break
        left.remove(picked := min(left, key=merit))
        small = _small(trials, picked)
        try:
            # A sum can cancel, or a comparison tip, by luck. Wrong glue is wrong on other data too.
            runs = (NumberRun(trials, small, widen, trials.study.seed + turn) for turn in range(2))
            if (mismatch := next(runs).first_mismatch()) and next(runs).first_mismatch():
                shown = replace(mismatch, launch=call_text(small.experiment.call), device="CPU")
                return Numbers("", mismatch=shown, tried=small)
            done, count = done | _glue(small.trace), count + 1
        except CannotRun as error:
            reason = reason or str(error)
    if not count:
        return Numbers(f"no call was run on numbers, since {reason}", is_skipped=True)
    return Numbers(f"{count} small call{'s' * (count > 1)} run to the end on numbers")


def _small(trials: Trials, tried: Tried) -> Tried:
    def keeping(candidates: Sequence[Tried]) -> list[Tried]:
        return [
            each for each in candidates if not each.trace.failure and _glue(each.trace) >= _glue(tried.trace)
        ]

    fewer = trace_draws([tried.draw.then(Change("sm_count", (), _FEW_MULTIPROCESSORS))], trials.study.trace)
    return smallest(next(iter(keeping(fewer)), tried), keeping, trials.study.trace, _SMALL, _LEAST_EXTENT)


class NumberRun:
    def __init__(self, trials: Trials, tried: Tried, widen: float, seed: int) -> None:
        self._trials, self._tried, self._widen, self._seed = trials, tried, widen, seed
        study = trials.study
        self._launcher = Launcher(study.kernels, tried.experiment.arch, study.job)
        self._inputs = {
            path_text(path): array for path, array in arrays_by_path(tried.experiment.call).items()
        }
        self._rust: Memory = {}
        # For each of the Python's launches, the bits of its arrays before and after.
        self._launched: list[tuple[list[Array], list[Array]]] = []
        self._has_computed = False
        self._obstacle: CannotRun | None = None

    def first_mismatch(self) -> Mismatch | None:
        """Raises CannotRun."""
        events, study = self._tried.trace.events, self._trials.study
        largest = max(
            seeded_data.span(spec_of(view))[1]
            for view in views_in([events, [*map(vars, self._inputs.values())]])
        )
        if largest > _LARGEST or len(events) > _MOST_EVENTS:
            raise CannotRun("no such call is small enough")
        buffers = seeded_data.buffers(Launch("", (1, 1, 1), self._inputs))
        memory = {
            number: bytearray(buffer.contents(np, self._seed).tobytes()) for number, buffer in buffers.items()
        }
        self._rust = {number: data.copy() for number, data in memory.items()}
        python = study.tracer.run(study.facts, self._tried.experiment, memory, self._launch, study.job, BLANK)
        if self._obstacle:
            raise self._obstacle
        if python.failure:
            raise CannotRun(f"on real numbers the Python {failure_text(python.failure)}")
        (outcome,) = self._trials.outcomes([replace(self._tried, trace=python)], glue=True)
        if outcome.verdict != "passed" or not outcome.rust:
            raise CannotRun(outcome.message)
        with np.errstate(all="ignore"):
            return next(self._mismatches(python, memory, outcome.rust), None)

    def _launch(self, event: Event, memory: Memory) -> None:
        specs = list(map(spec_of, views_in(event["args"])))
        before = [bits_of(memory, spec) for spec in specs]
        try:
            if not self._obstacle:
                self._launcher.run(event, memory)
        except CannotRun as error:
            # An exception would cost the tracer its child, with all that it has imported.
            self._obstacle = error
        self._launched.append((before, [bits_of(memory, spec) for spec in specs]))

    def _launch_own(self, event: Event, memory: Memory) -> None:
        raise CannotRun("it launches a kernel of its own")

    def _mismatches(self, python: Trace, memory: Memory, rust: Recording) -> Iterator[Mismatch]:
        every = [event for event in python.events if event["op"] in STEPS]
        launched = dict(
            zip((at for at, each in enumerate(every) if each["op"] == "launch"), self._launched, strict=True)
        )
        partners = (first for first, _ in paired_steps(python.events, rust.events) if first is not None)
        for event in rust.events:
            for launch in event.get("launches", ()):
                self._has_computed |= _computes(event)
                if hazards := self._launcher.run(launch, self._rust):
                    raise CannotRun(f"the glue has a hazard: {hazards[0]}")
            if is_own(event):
                self._launch_own(event, self._rust)
            if event["op"] not in STEPS or is_own(event):
                continue
            own = every[position := next(partners)]
            parting = Parting(
                Place(own["file"], own["line"]), event["line"], "the glue before this line gave other numbers"
            )
            if event["op"] == "supplied":
                self._rust[event["out"]["buffer"]] = bytearray(own["data"])
            elif event["op"] == "read":
                expected = seeded_data.literal_bits(np, event["input"]["dtype"], [own["value"]])
                yield from self._compared("the number that is read", event["input"], expected, parting)
            else:
                named = [
                    (name, view)
                    for name, value in zip(own["parameters"], event["args"], strict=True)
                    for view in views_in(value)
                ]
                before, after = launched[position]
                for (name, view), expected in zip(named, before, strict=True):
                    yield from self._compared(
                        f"{name} of {short_name(event['kernel'])}", view, expected, parting
                    )
                for (_, view), bits in zip(named, after, strict=True):
                    spec = spec_of(view)
                    words_of(self._rust, spec)[seeded_data.element_positions(np, spec)] = bits
        ends: list[tuple[str, Any, Any]] = [
            each for group in paired_results(python, rust, self._trials.binding.results) for each in group
        ]
        for name, wanted, got in (
            *ends,
            *((name, vars(array), vars(array)) for name, array in self._inputs.items()),
        ):
            if is_view(wanted):
                yield from self._compared(name, got, bits_of(memory, spec_of(wanted)), None)

    def _compared(
        self, name: str, view: View, expected: Array, parting: Parting | None
    ) -> Iterator[Mismatch]:
        spec: ArraySpec = spec_of(view)
        blank = np.frombuffer(bytes([BLANK]) * item_size(spec.dtype), bits_type(spec.dtype))
        actual = np.where(expected == blank, expected, bits_of(self._rust, spec))
        # The libraries sum in another order, and their functions differ from a GPU's in the last bit.
        bound = bound_for(np, spec.dtype, expected, self._widen, order_dependent=self._has_computed)
        if mismatch := compare_array(np, name, spec, expected, actual, bound).mismatch:
            yield replace(mismatch, parting=parting)
