"""Holds a built operator against its Python: on the given calls, on drawn ones, and on numbers."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from workbench.base.jobs import Diagnostic, Progress
from workbench.model.calls import arrays_of
from workbench.model.element_types import FLOATS
from workbench.model.launches import Launch
from workbench.model.reports import (
    CHECKS,
    CheckState,
    LaunchReport,
    MadeLaunch,
    OperatorReport,
    ProofReport,
    Verdict,
    leading_verdict,
)
from workbench.source.call_records import call_to_json
from workbench.toolchain import glue
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.operators import coverage, shrinking
from workbench.verify.operators.constants import rust_constants
from workbench.verify.operators.counts import Counts
from workbench.verify.operators.fuzzing import Fuzzer, Port
from workbench.verify.operators.joining import lacking, launches_of
from workbench.verify.operators.pairing import is_own
from workbench.verify.operators.render import shown
from workbench.verify.operators.rust_thresholds import bisected
from workbench.verify.operators.search import Search, misfits
from workbench.verify.operators.trials import Outcome, Trials
from workbench.verify.operators.tried import Tried, trace_draws
from workbench.verify.operators.values import USUAL_FLOATS
from workbench.verify.operators.views import views_in
from workbench.verify.options import Options
from workbench.verify.render import mismatch_headline

_EFFORT = 1200
# Calls for the Rust alone, and how many of each sort of them the Python may get.
_FUZZING_A_DRAFT, _FUZZING_ALONE, _FUZZING_AN_EDIT = (1500, 40), (8000, 300), (20_000, 200)
_QUICKER = 6
_LISTED_GAPS, _FEW_CHANGES = 3, 4


def _witness(tried: Tried) -> dict[str, object]:
    return call_to_json(replace(tried.experiment.call, searches=(), guessed=False))


def _is_usual(outcome: Outcome) -> bool:
    """It has few changes, and no mix of element types that was made up."""
    changes = outcome.tried.draw.changes
    types = [each for each in changes if each.kind == "dtype"]
    arrays = sum(array.dtype in FLOATS for array in arrays_of(outcome.tried.experiment.call))
    is_whole = all(each.value in USUAL_FLOATS and len(each.target) >= min(arrays, 2) for each in types)
    is_plain = len(changes) <= _FEW_CHANGES and outcome.tried.draw.is_finite
    return outcome.verdict == "passed" and is_plain and is_whole


class Examination:
    """`draft` is the rules' own port, if there is one that takes the same calls."""

    def __init__(
        self, trials: Trials, rust: str, draft: Port | None, options: Options, toolchain: Toolchain
    ) -> None:
        self._draft = draft
        self._counts = Counts(trials, rust, draft.rust if draft else rust)
        self._trials, self._study, self._binding = trials, trials.study, trials.binding
        self._rust, self._options, self._toolchain = rust, options, toolchain

    def report(self) -> OperatorReport:
        study = self._study
        by_index = {each.tried.draw.given: each for each in self._trials.outcomes(study.given, glue=True)}
        given = [
            by_index.get(index, Outcome(tried, "unchecked", "an earlier call never ended"))
            for index, tried in enumerate(study.given)
        ]
        # A witness was found by the checks, so the port need not serve it.
        counted = [
            each
            for each, call in zip(given, study.calls, strict=True)
            if not call.witness or each.verdict == "failed"
        ]
        verdict = leading_verdict(each.verdict for each in counted)
        if verdict == "passed" and all(
            each.tried.trace.failure for each in counted if each.verdict == verdict
        ):
            verdict = "original-fails"
        drawn = list(self._drawn()) if verdict == "passed" and self._options.derive else []
        is_open = drawn and drawn[-1].verdict != "failed"
        fuzzed = list(self._fuzzed([*given, *drawn])) if is_open else []
        checks: dict[str, CheckState] = {**dict.fromkeys(CHECKS, "skipped"), "cargo": "passed"}
        checks["cpu"] = "passed" if verdict == "passed" else "skipped"
        report = OperatorReport(
            study.facts.kernel,
            verdict,
            self._message(verdict, counted),
            checks=checks,
            launches=tuple(
                LaunchReport(index, each.verdict, each.message) for index, each in enumerate(given)
            ),
            quick=self._options.quick,
        )
        if failed := [each for each in (*counted, *drawn, *fuzzed) if each.verdict == "failed"]:
            return self._failure(report, min(failed, key=lambda each: each.tried.elements), bool(drawn))
        report = replace(report, made=self._all_made(given, drawn))
        if verdict == "passed" and self._options.derive:
            # Own kernels are run on numbers only for the drawn calls.
            report = self._covered(report, given, drawn if self._binding.own else [*drawn, *fuzzed])
        if verdict == "passed" and self._binding.own:
            report = self._with_own_kernels(report, given, drawn)
        if report.verdict != "passed" or self._options.quick or not self._options.derive:
            return report
        usual = [*given, *filter(_is_usual, drawn)]
        others = [each for each in usual if not (each.rust and any(map(is_own, each.rust.events)))]
        has_glue = any(
            event["op"] in ("write", "reduce") for each in others for event in each.tried.trace.events
        )
        return self._with_numbers(report, others) if has_glue or not self._binding.own else report

    def _with_own_kernels(
        self, report: OperatorReport, given: Sequence[Outcome], drawn: Sequence[Outcome]
    ) -> OperatorReport:
        from workbench.verify.operators.fusing import Fusing, TracesDiffer  # NumPy is slow to import

        try:
            return Fusing(self._trials, self._toolchain, self._options, report).judged(given, drawn)
        except TracesDiffer as found:
            return self._failure(report, found.outcome, is_drawn=True)

    def _with_numbers(self, report: OperatorReport, outcomes: Sequence[Outcome]) -> OperatorReport:
        from workbench.verify.operators.numbers import compare_numbers  # NumPy is slow to import

        found = compare_numbers(self._trials, outcomes, self._options.widen)
        scope = f"{report.proof.scope}; {found.summary}"
        warnings = (*report.warnings, *[found.summary] * found.is_skipped)
        report = replace(report, proof=replace(report.proof, scope=scope), warnings=warnings)
        if not (found.mismatch and found.tried):
            return report
        message, parting = mismatch_headline(found.mismatch), found.mismatch.parting
        line, place = (parting.rust_line, parting.python_place) if parting else (None, None)
        return replace(
            report,
            verdict="failed",
            message=f"a small call: {message}",
            checks={**report.checks, "cpu": "failed"},
            derived=(
                LaunchReport(
                    found.tried.draw.given,
                    "failed",
                    message,
                    derivation=found.mismatch.launch,
                    mismatch=found.mismatch,
                ),
            ),
            diagnostics=(Diagnostic("cpu", "error", message, line, place),),
            witness=_witness(found.tried),
        )

    def _drawn(self) -> Iterator[Outcome]:
        """Until the first that fails."""
        study, kinds = self._study, {name: [kind] for name, kind in self._binding.kinds.items()}

        def searched() -> Search:
            search = Search(study.vocabulary(kinds), _EFFORT)
            search.run(study.given, study.trace)
            return search

        study.job.emit(Progress("Drawing calls", 0, 1))
        search = study.kept(("search", kinds), searched)
        own = rust_constants(self._rust).without(study.constants)
        aimed = study.kept(("aimed", kinds, own), lambda: trace_draws(search.aimed_at(own), study.trace))
        study.job.emit(Progress("Drawing calls", 1, 1))
        known: list[Outcome] = []
        # The bisection starts only when `known` is whole.
        further = bisected(search.ladders, known, self._trials)
        for outcome in itertools.chain(self._trials.outcomes([*search.tried, *aimed]), further):
            known.append(outcome)
            yield outcome
            if outcome.verdict == "failed":
                return

    def _fuzzed(self, known: Sequence[Outcome]) -> Iterator[Outcome]:
        """Until the first that fails."""
        study, ports = self._study, [Port(self._rust, self._binding.build)]
        effort, most = _FUZZING_A_DRAFT if self._draft else _FUZZING_ALONE
        if self._draft and self._draft.build is not self._binding.build:
            ports, (effort, most) = [*ports, self._draft], _FUZZING_AN_EDIT
        if self._options.quick:
            effort, most = effort // _QUICKER, most // _QUICKER
        words = study.vocabulary({name: [kind] for name, kind in self._binding.kinds.items()})
        fuzzer = Fuzzer(ports, self._binding, words, study.job)
        for draws in filter(None, fuzzer.picks([each.tried for each in known], effort, most)):
            keys = [draw.key for draw in draws]
            traced = study.kept(("picked", keys), functools.partial(trace_draws, draws, study.trace))
            for outcome in self._trials.outcomes(
                [each for each in traced if each.is_traced and not misfits(each)]
            ):
                yield outcome
                if outcome.verdict == "failed":
                    return
        for outcome in self._counts.outcomes(known):
            yield outcome
            if outcome.verdict == "failed":
                return

    def _made(self, outcomes: Iterable[Outcome]) -> Iterator[Launch]:
        for each in outcomes:
            if each.verdict == "passed" and each.rust and not each.rust.refusal:
                yield from launches_of(each.tried.experiment.call, each.rust.events, self._study.kernels)

    def _all_made(self, given: Sequence[Outcome], drawn: Sequence[Outcome]) -> tuple[MadeLaunch, ...]:
        """Of drawn calls only the glue's, once for each likely set of element types."""
        made: dict[object, MadeLaunch] = {}
        for index in (index for index, call in enumerate(self._study.calls) if not call.witness):
            for launch in self._made([given[index]]):
                made.setdefault(repr(launch), MadeLaunch(launch, index))
        examples: dict[object, Tried] = {}
        for each in sorted(filter(_is_usual, drawn), key=lambda each: each.tried.elements):
            for event in each.rust.events if each.rust else ():
                if event["op"] in ("write", "reduce"):
                    examples.setdefault(
                        (event["line"], *(view["dtype"] for view in views_in(event))), each.tried
                    )
        lowered = self._trials.outcomes([*{id(each): each for each in examples.values()}.values()], glue=True)
        others = [launch for launch in self._made(lowered) if glue.is_glue(launch.kernel)]
        return (*made.values(), *map(MadeLaunch, lacking(others, (each.launch for each in made.values()))))

    def _message(self, verdict: Verdict, counted: Sequence[Outcome]) -> str:
        if not counted:
            return "The operator has no call, so nothing was compared. Record one with `tileport capture`."
        others = [each for each in counted if each.verdict != "passed"]
        if verdict == "passed":
            aside = ", ".join(str(each.tried.draw.given) for each in others)
            return f"nothing could compare call {aside} of the {len(counted)} given" if aside else ""
        deciding = next((each for each in others if each.verdict == verdict), None)
        return (
            f"call {deciding.tried.draw.given}: {deciding.message}"
            if deciding
            else "the Python raises on every given call"
        )

    def _failure(self, report: OperatorReport, outcome: Outcome, is_drawn: bool) -> OperatorReport:
        is_slow = outcome.rust and outcome.rust.refusal and outcome.rust.refusal.kind == "endless"
        if is_drawn and not is_slow:
            outcome = self._shrunk(outcome)
        tried, index = outcome.tried, outcome.tried.draw.given
        difference = shown(outcome, self._trials)
        found = Diagnostic("cpu", "error", outcome.message, difference.rust_line, difference.python_place)
        return replace(
            report,
            verdict="failed",
            message=f"{'a drawn call' if is_drawn else f'call {index}'}: {outcome.message}",
            checks={**report.checks, "cpu": "failed"},
            derived=(LaunchReport(index, "failed", outcome.message, derivation=difference.call),) * is_drawn,
            diagnostics=(found,),
            witness=_witness(tried),
            difference=difference,
        )

    def _shrunk(self, outcome: Outcome) -> Outcome:
        known = {outcome.tried.draw.key: outcome}

        def keeping(candidates: Sequence[Tried]) -> list[Tried]:
            failing = [each for each in self._trials.outcomes(candidates) if each.verdict == "failed"]
            known.update({each.tried.draw.key: each for each in failing})
            return [each.tried for each in failing]

        tried = shrinking.plainest(outcome.tried, keeping, self._study.trace)
        return known[
            shrinking.smallest(tried, keeping, self._study.trace, elements=64, least_extent=2).draw.key
        ]

    def _covered(
        self, report: OperatorReport, given: Sequence[Outcome], drawn: Sequence[Outcome]
    ) -> OperatorReport:
        study, spans = self._study, coverage.statements(self._study.facts)
        compared = [each for each in (*given, *drawn) if each.verdict in ("passed", "original-fails")]
        gaps = [each for each in drawn if each.verdict == "unsupported" and each.rust]
        reached, left_out = (
            coverage.ran(spans, (each.tried.trace for each in some)) for some in (compared, gaps)
        )
        warnings = [
            f"{count} of {len(drawn)} drawn calls are declined: {message}"
            for message, count in Counter(each.message for each in gaps).most_common(_LISTED_GAPS)
        ]
        for name in (each.name for each in study.facts.parameters if each.name not in self._binding.kinds):
            if all(
                name in each.experiment.call.args and each.experiment.call.args[name] is None
                for each in study.given
            ):
                warnings.append(f"the Rust has no parameter for `{name}`, and takes it as None")
        warnings += [
            f"`{changer}` changes `{name}`, and the Rust was compared only with its value after the import"
            for name, changer in study.facts.state.items()
        ]
        warnings += self._counts.warnings
        scope = f"{len(compared)} calls that ran {len(reached)} of the Python's {len(spans)} statements"
        return replace(
            report,
            warnings=tuple(warnings),
            derived=(LaunchReport(0, "passed", derivation=f"{len(compared) - len(given)} drawn calls"),),
            not_ported=tuple(sorted(place for place in left_out if place not in reached)),
            not_run=tuple(sorted(place for place in spans if place not in reached and place not in left_out)),
            proof=ProofReport(scope=scope, drawn="calls"),
        )
