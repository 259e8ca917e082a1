"""Judges an operator's own kernels, once the traces agree in all else.

They have no original to be proved against, so small calls run on numbers: at least one for each way through
the Python that reaches one, and many around the first.
"""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from workbench.base.jobs import Diagnostic, Progress
from workbench.model.calls import arrays_of
from workbench.model.reports import CheckState, LaunchReport, MadeLaunch, Mismatch, OperatorReport, Verdict
from workbench.source.call_records import call_to_json
from workbench.toolchain.results import Problem
from workbench.toolchain.toolchain import DEFAULT_ARCH, Toolchain
from workbench.verify.operators.fused_calls import FusedCalls, described, own_launches, way_of
from workbench.verify.operators.fused_runs import Fault, FusedRun, OwnPrograms
from workbench.verify.operators.interpreting import CannotRun, Undefined
from workbench.verify.operators.joining import lacking, launches_of
from workbench.verify.operators.paths import arrays_by_path
from workbench.verify.operators.trials import Outcome, Trials
from workbench.verify.operators.wording import call_text
from workbench.verify.options import Options
from workbench.verify.render import mismatch_headline

_TRIES_FOR_A_WAY, _MORE_SEEDS, _LISTED_GAPS = 3, 2, 3
_FALL_BACK = "make the Python's own launches for such calls"


class TracesDiffer(Exception):
    """On one of the calls that were drawn for the run on numbers."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class _Stopped(Exception):
    def __init__(self, report: OperatorReport) -> None:
        self.report = report


class Fusing:
    """`report` is the pass of the traces."""

    def __init__(
        self, trials: Trials, toolchain: Toolchain, options: Options, report: OperatorReport
    ) -> None:
        self._trials, self._study, self._options, self._report = trials, trials.study, options, report
        self._programs = OwnPrograms(trials.binding.own, toolchain, self._study.job)
        self._calls = FusedCalls(trials)
        self._agreed: dict[Hashable, Outcome] = {}
        self._declined: Counter[str] = Counter()

    def judged(self, given: Sequence[Outcome], drawn: Sequence[Outcome]) -> OperatorReport:
        """Raises TracesDiffer."""
        given, drawn = list(filter(own_launches, given)), list(filter(own_launches, drawn))
        try:
            self._examine(given, drawn)
        except _Stopped as stopped:
            return stopped.report
        return self._passed()

    def _examine(self, given: Sequence[Outcome], drawn: Sequence[Outcome]) -> None:
        # The given calls come first, since they alone show most errors of the compilers.
        self._build(given)
        self._require_launches(given)
        for outcome in (each for each in given if not self._is_witness(each)):
            with self._blaming(outcome):
                for event, arch in ((e, a) for e in own_launches(outcome) for a in self._archs):
                    self._programs.assemble(event, arch)
        ways: dict[Hashable, list[Outcome]] = {}
        for outcome in (*given, *sorted(drawn, key=self._oddness)):
            ways.setdefault(way_of(outcome), []).append(outcome)
        # A call of other types, or a witness, may show what another that goes its way does not.
        kinds = {
            (way_of(each), _types(each), self._is_witness(each) and id(each)): each for each in given[::-1]
        }
        starts = [self._run_one_of([each]) for each in [*kinds.values()][::-1]]
        starts += [self._run_one_of(each) for each in ways.values() if each[0].tried.draw.changes]
        if self._options.quick or not self._options.derive:
            return
        more = [
            each
            for number, start in enumerate(filter(None, starts))
            for each in self._calls.around(start, widely=not number)
        ]
        if failed := next((each for each in more if each.verdict == "failed"), None):
            raise TracesDiffer(failed)
        self._build(more := list(filter(own_launches, more)))
        for done, outcome in enumerate(more, 1):
            with contextlib.suppress(CannotRun):
                self._run(outcome)
            self._study.job.emit(Progress("Running its own kernels", done, len(more)))

    @property
    def _archs(self) -> Sequence[str]:
        return self._options.archs or (DEFAULT_ARCH,)

    def _is_witness(self, given: Outcome) -> bool:
        return self._study.calls[given.tried.draw.given].witness

    def _may_be_declined(self, outcome: Outcome) -> bool:
        """A port has the types and ranks that it was given, and a safe one shares no output."""
        if not (outcome.tried.draw.changes or self._is_witness(outcome)):
            return False
        arrays = arrays_by_path(outcome.tried.experiment.call)
        given = [
            each for call in self._study.calls if not call.witness for each in arrays_by_path(call).items()
        ]
        for path, array in arrays.items():
            forms = {(each.dtype, len(each.shape)) for at, each in given if at == path}
            forms = forms or {(each.dtype, len(array.shape)) for _, each in given}
            if (array.dtype, len(array.shape)) not in forms or 0 in (*array.shape, *array.strides):
                return True
        return len({array.buffer for array in arrays.values()}) < len(arrays)

    def _oddness(self, outcome: Outcome) -> tuple[int, ...]:
        draw = outcome.tried.draw
        return self._may_be_declined(outcome), not draw.is_finite, len(draw.changes), outcome.tried.elements

    def _build(self, outcomes: Sequence[Outcome]) -> None:
        if errors := self._programs.build([event for each in outcomes for event in own_launches(each)]):
            where = f"Rust line {errors[0].rust_line}: " * bool(errors[0].rust_line)
            raise self._stop("failed", where + errors[0].message, "cargo", errors)

    def _require_launches(self, given: Sequence[Outcome]) -> None:
        """Only the given calls have cubins, and a first look draws no others."""
        launched = {event["kernel"] for each in given for event in own_launches(each)}
        for kernel in (each for each in self._programs.kernels.values() if each.kernel not in launched):
            message = f"no given call launches `{kernel.module}`. Launch it, add such a call, or remove it"
            raise self._stop("failed", message, "cpu", [Diagnostic("cpu", "error", message, kernel.line)])

    def _run_one_of(self, alike: Sequence[Outcome]) -> Outcome | None:
        """None if the Python is undefined on these calls, or the launcher may decline them."""
        obstacles: list[CannotRun] = []
        for outcome in map(self._calls.small, alike[:_TRIES_FOR_A_WAY]):
            try:
                if self._run(outcome):
                    return outcome
            except CannotRun as error:
                obstacles.append(error)
        is_needed = not (alike[0].tried.draw.changes or self._is_witness(alike[0]))
        if obstacle := next(
            (each for each in obstacles if is_needed or not isinstance(each, Undefined)), None
        ):
            call = call_text(alike[0].tried.experiment.call)
            message = f"its own kernels cannot be run on a call like ({call}), since {obstacle}; {_FALL_BACK}"
            raise self._stop("unchecked", message)
        return None

    def _run(self, outcome: Outcome) -> bool:
        """Whether it ran. Raises CannotRun."""
        tried, seeds = outcome.tried, range(self._study.seed, self._study.seed + 1 + _MORE_SEEDS)
        if tried.draw.key in self._agreed:
            return True
        runs = (FusedRun(self._trials, tried, self._options.widen, seed, self._programs) for seed in seeds)
        with self._blaming(outcome):
            # A sum can cancel by luck. A wrong kernel is wrong on other data too.
            if (mismatch := next(runs).first_mismatch()) and any(run.first_mismatch() for run in runs):
                shown = replace(mismatch, launch=described(tried), device="CPU", parting=None)
                line = own_launches(outcome)[0]["line"]
                raise self._failure(outcome, "cpu", Problem("failed", mismatch_headline(shown), line), shown)
            self._agreed[tried.draw.key] = outcome
        return tried.draw.key in self._agreed

    @contextlib.contextmanager
    def _blaming(self, outcome: Outcome) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            problem = fault.problem
            if problem.verdict != "unsupported":
                raise self._failure(outcome, fault.check, problem) from None
            if not self._may_be_declined(outcome):
                message = f"{problem.message}. Serve it, or {_FALL_BACK}"
                raise self._failure(
                    outcome, "cpu", replace(problem, verdict="failed", message=message)
                ) from None
            self._declined[problem.message] += 1

    def _failure(
        self, outcome: Outcome, check: str, problem: Problem, mismatch: Mismatch | None = None
    ) -> _Stopped:
        draw, call = outcome.tried.draw, outcome.tried.experiment.call
        found = Diagnostic(check, "error", problem.message, problem.rust_line, detail=problem.detail)
        where = f" (Rust line {problem.rust_line})" * bool(problem.rust_line and not mismatch)
        which = f"a small call ({described(outcome.tried)})" if draw.changes else f"call {draw.given}"
        stopped = self._stop(problem.verdict, f"{which}: {problem.message}{where}", check, [found])
        derived = LaunchReport(
            draw.given, "failed", problem.message, derivation=call_text(call), mismatch=mismatch
        )
        witness = call_to_json(replace(call, searches=(), guessed=False)) if check == "cpu" else None
        return _Stopped(replace(stopped.report, derived=(derived,), witness=witness))

    def _stop(
        self, verdict: Verdict, message: str, check: str = "", found: Sequence[Diagnostic] = ()
    ) -> _Stopped:
        report = self._report
        launches = tuple(replace(each, verdict="unchecked") for each in report.launches)
        checks: dict[str, CheckState] = {**report.checks, "cpu": "skipped"}
        if check:
            checks[check] = "failed"
        report = replace(report, verdict=verdict, message=message, launches=launches, derived=())
        return _Stopped(replace(report, checks=checks, diagnostics=tuple(found)))

    def _passed(self) -> OperatorReport:
        report, agreed = self._report, self._agreed.values()
        names = ", ".join(f"`{each.module}`" for each in self._programs.kernels.values())
        largest = max((each.tried.elements for each in agreed), default=0)
        summary = (
            f"{names} not proved, but run on numbers in {len(agreed)} calls of up to {largest:,} elements"
        )
        declined = (
            f"{count} of the calls run on numbers are declined: {message}"
            for message, count in self._declined.most_common(_LISTED_GAPS)
        )
        # The Python's kernels had cubins for their own launches too. These stand in for those.
        others = (
            launch
            for each in agreed
            for launch in launches_of(each.tried.experiment.call, own_launches(each), self._study.kernels)
        )
        more = lacking(others, (each.launch for each in report.made))
        return replace(
            report,
            checks={**report.checks, "lower": "passed", "assemble": "passed"},
            warnings=(*report.warnings, *declined),
            made=(*report.made, *map(MadeLaunch, more)),
            proof=replace(
                report.proof, scope="; ".join(filter(None, [report.proof.scope, summary])), drawn="calls"
            ),
        )


def _types(outcome: Outcome) -> tuple[str, ...]:
    return tuple(array.dtype for array in arrays_of(outcome.tried.experiment.call))
