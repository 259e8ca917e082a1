"""The commands that run without a screen."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from workbench.base.errors import BadInput, Place, TileportError
from workbench.base.jobs import Event, Job
from workbench.gpu.bundle import NO_TUNING, Operators, Tuning, refuse_unfit_output, write_bundle
from workbench.gpu.results import read_results
from workbench.intake.patterns import matches
from workbench.pipeline.checks import Depth, calls_of, check_options, gpu_work, launches_of
from workbench.pipeline.exporting import select
from workbench.pipeline.forms import time_other_form
from workbench.pipeline.operators_on_gpu import cases_of, library_of
from workbench.pipeline.preflight import preflight
from workbench.pipeline.steps import Run
from workbench.pipeline.tuning import TuningSubject, make_spaces
from workbench.pipeline.tuning_commands import accept_offers, tune_tables, tune_timed
from workbench.pipeline.tuning_tables import search_cases
from workbench.session.rounds import Rounds
from workbench.source.launch_files import scan_records
from workbench.tune.report import Tuned, TunedTable
from workbench.workspace import arrivals
from workbench.workspace.launch_lists import Example, owner_of
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.options import TUNE_SECONDS, Intake
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace


@dataclass
class BatchOutcome:
    """`statuses` are the kernels'."""

    statuses: list[KernelStatus] = field(default_factory=list)
    operators: list[OperatorStatus] = field(default_factory=list)
    problems: list[TileportError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tuned: dict[str, Tuned] = field(default_factory=dict)
    tables: dict[str, TunedTable] = field(default_factory=dict)
    unapproved: dict[str, str] = field(default_factory=dict)

    @property
    def exit_status(self) -> int:
        all_passed = all(status.verdict == "passed" for status in self.statuses) and not self.unapproved
        all_passed &= not any(operator.is_in_the_way for operator in self.operators)
        return max([0 if all_passed else 1, *(problem.exit_status for problem in self.problems)])


@dataclass
class Batch:
    """One command on what `patterns` and the options' `operators` choose. Each method gives its outcome.

    With `launch_files`, only what they name is run, and on those launches and calls alone.
    """

    workspace: Workspace
    patterns: Sequence[str] = ()
    launch_files: Sequence[Path] = ()
    on_event: Callable[[str, Event], None] = lambda kernel, event: None
    on_done: Callable[[KernelStatus], None] = lambda status: None
    _outcome: BatchOutcome = field(default_factory=BatchOutcome)

    def port(self, sources: Sequence[str] = (), samples: bool = False) -> BatchOutcome:
        """Adds these and the launch files' kernels and runs them; with none, those that the workspace has."""
        workspace = self.workspace
        intake = Intake(tuple(sources), samples, tuple(self.launch_files), tuple(self.patterns))
        if intake.empty and not workspace.register.manifest.units:
            raise BadInput("There is nothing to port.", "Name a SOURCE, or give --launches or --samples.")
        if workspace.options.drafter == "model" and not workspace.settings.model_for("translator"):
            raise BadInput(
                "--drafter model needs a model, and none is set.", "Give --model, or set TILEPORT_MODEL."
            )
        collection = arrivals.add(workspace, Intake() if intake.empty else intake, self._job)
        self._outcome.problems += collection.problems
        self._outcome.warnings += collection.warnings
        named = set(collection.names)
        names = (
            self._chosen() if intake.empty else [n for n in workspace.register.manifest.units if n in named]
        )
        outcome = self._run(dict.fromkeys(names, Run(draft=True, reuse=True)))
        # Their verdict says the same, or an operator has given them launches.
        moot = (
            each for each in outcome.statuses if each.verdict == "original-fails" or each.snapshot.launches
        )
        said = {collection.unguessed.get(each.kernel) for each in moot}
        outcome.warnings = [warning for warning in outcome.warnings if warning not in said]
        return outcome

    def check(self, results: Path | None = None, approved: bool = False) -> BatchOutcome:
        """With `approved`, a port must also have a current approval."""
        if approved and self.launch_files:
            raise BadInput("An approval is about the stored launches.", "Leave out --approved or --launches.")
        outcome = self._run(self._runs(Depth(results=results)))
        owed = (each for each in (*outcome.statuses, *outcome.operators) if not each.is_incidental)
        lacking = [each for each in owed if approved and not each.approved]
        outcome.unapproved = {each.kernel: each.lack_of_approval for each in lacking}
        return outcome

    def bench(self, results: Path | None = None, tune_seconds: float | None = None) -> BatchOutcome:
        """Tunes too if there is a budget for that, or if `results` are those of a bundle that tuned."""
        runs = self._timing_runs(Depth(timing=True, results=results))
        outcome = self._run(runs)
        if results or tune_seconds:
            outcome.tables.update(tune_tables(self.workspace, outcome.operators, runs, results, self._job))
        if not any(status.report.timing for status in (*outcome.statuses, *outcome.operators)):
            advice = "run there, set gpu_prefix, or use `tileport bundle` and then --results."
            why = f"{results} holds no times for these ports." if results else f"Timing needs a GPU: {advice}"
            outcome.warnings += [f"Nothing was timed. {why}"] * bool(outcome.statuses)
        elif read_results(results).searched if results else tune_seconds:
            seconds = tune_seconds or TUNE_SECONDS
            outcome.tuned.update(
                tune_timed(
                    self.workspace,
                    [each for each in outcome.statuses if each.kernel in runs],
                    runs,
                    seconds,
                    results,
                    self._job,
                )
            )
        elif tune_seconds:
            outcome.warnings += [f"{results} holds no tuning. Make the bundle with --tune."] * (
                not outcome.tables
            )
        elif not (results or self.launch_files):
            for status in (each for each in outcome.statuses if each.report.timing):
                outcome.warnings += time_other_form(self.workspace, status, self._job)
        return outcome

    def bundle(self, output: Path, tune_seconds: float | None, host_assembles: bool) -> BatchOutcome:
        """Checks what has no current pass, then packs the GPU work of what did not fail on the CPU."""
        refuse_unfit_output(output)
        chosen = self._timing_runs(Depth())
        # An operator runs its kernels, so those that only came with it get no work of their own.
        are_named = bool(self.workspace.options.operators)
        runs = {
            name: run
            for name, run in chosen.items()
            if not self.workspace.is_operator(name)
            and (not are_named or (self.patterns and matches(name, self.patterns)))
        }
        outcome = self._run({kernel: replace(run, reuse=True) for kernel, run in runs.items()})
        work, subjects, tuning = [], [], NO_TUNING
        for status in outcome.statuses:
            if status.checks["cpu"] != "failed" and status.checks["assemble"] == "passed":
                run = runs[status.kernel]
                launches, derive = launches_of(status, run.launches), run.depth.derive
                work.append(gpu_work(self.workspace, status, launches, Job(), derive=derive))
                timed = [case for case in work[-1].cases if case.timed]
                subjects += [TuningSubject(status, launches, case, derive) for case in timed]
        packed = [each for each in work if each.cases]
        operators = self._bundled_operators(chosen, searching=bool(tune_seconds))
        if not (packed or operators):
            outcome.warnings.append(f"No port is ready for a GPU, so {output} was not written.")
            return outcome
        if tune_seconds:
            spaces = make_spaces(self.workspace, subjects, self._job, 0 if host_assembles else tune_seconds)
            tuning = Tuning([space for space in spaces if not isinstance(space, str)], tune_seconds)
            outcome.warnings += [space for space in spaces if isinstance(space, str)]
        outcome.warnings += write_bundle(
            output, packed, self.workspace.toolchain, self._job, tuning, operators
        )
        return outcome

    def _bundled_operators(self, runs: Mapping[str, Run], searching: bool) -> Operators | None:
        """Those that have passed. The library has all that are chosen, whichever calls there are."""
        workspace, outcome = self.workspace, self._outcome
        asked = [name for name in runs if workspace.is_operator(name)]
        if not (asked := [name for name in asked if not workspace.analysed(name, self._job).is_incidental]):
            return None
        selection = select(workspace, self.patterns, self._job, unapproved=True, with_found=False)
        ready, cases = {each.facts.kernel for each in selection.operators}, []
        for status in map(workspace.status, asked):
            assert isinstance(status, OperatorStatus)
            outcome.operators.append(status)
            self.on_done(status)
            if status.kernel in ready:
                options = check_options(workspace, status, Depth(timing=True))
                calls = calls_of(status, runs[status.kernel].launches)
                cases.append([*cases_of(status, calls, options).values()])
                cases += [[*search_cases(workspace, status, calls).values()]] * searching
        if not any(cases):
            return None
        library = library_of(workspace, selection.ports, selection.operators, self._job, timed=True)
        outcome.warnings += library.warnings
        return Operators([*filter(None, cases)], library)

    def accept(self) -> BatchOutcome:
        """Makes the tuner's waiting proposals the Rust, and checks that on the stored launches."""
        accepted, self._outcome.problems = accept_offers(self.workspace, self.patterns)
        if not accepted and not self._outcome.problems:
            raise BadInput(
                "No change of the tuner's is waiting.",
                "One waits only after `tileport bench --tune` has found a faster port.",
            )
        return self._run(dict.fromkeys(accepted, Run()))

    @property
    def _job(self) -> Job:
        return Job(partial(self.on_event, ""))

    def _chosen(self) -> list[str]:
        chosen = self.workspace.chosen(self.patterns)
        return [*chosen.kernels, *chosen.operators]

    def _runs(self, depth: Depth) -> dict[str, Run]:
        names, outcome = self._chosen(), self._outcome
        if not self.launch_files:
            return dict.fromkeys(names, Run(depth=depth))
        given: dict[str, list[Example]] = {}
        for path in self.launch_files:
            launches, calls, errors = scan_records(path)
            outcome.problems += errors
            is_narrowed = self.patterns and not self.workspace.options.operators
            for each in (*launches, *(() if is_narrowed else calls)):
                given.setdefault(owner_of(each), []).append(each)
        runs = {name: Run(depth=depth, launches=given[name]) for name in names if name in given}
        if strangers := sorted(given.keys() - self.workspace.register.manifest.units.keys()):
            listed = ", ".join(strangers[:3]) + f" and {len(strangers) - 3} more" * (len(strangers) > 3)
            outcome.warnings.append(f"Not in this workspace, so not checked: {listed}.")
        if not runs and not outcome.problems:
            raise BadInput(
                "None of these launches is of a chosen kernel of this workspace.",
                "Add their kernels with `tileport port --launches FILE`.",
                Place(str(self.launch_files[0])),
            )
        return runs

    def _timing_runs(self, depth: Depth) -> dict[str, Run]:
        """Launches for timing are large, so none is derived from them once the port has passed."""
        runs = self._runs(depth)
        for kernel, run in runs.items() if self.launch_files else ():
            with contextlib.suppress(TileportError):
                self.workspace.analyse(kernel)
                status = self.workspace.status(kernel)
                if status.verdict == "passed" and not status.report.quick:
                    runs[kernel] = replace(run, depth=replace(depth, derive=False))
        return runs

    def _run(self, runs: Mapping[str, Run]) -> BatchOutcome:
        outcome = self._outcome

        def on_done(status: KernelStatus) -> None:
            if self._is_listed(status):
                self.on_done(status)

        if runs:
            outcome.warnings += preflight(self.workspace, runs, self._job)
        for ran in Rounds(self.workspace, runs, self.on_event, on_done).complete():
            if not self._is_listed(status := ran.status):
                continue
            if isinstance(status, OperatorStatus):
                outcome.operators.append(status)
            else:
                outcome.statuses.append(status)
            if ran.problem and str(ran.problem) not in map(str, outcome.problems):
                outcome.problems.append(ran.problem)
        return outcome

    def _is_listed(self, status: KernelStatus) -> bool:
        """If a kernel that nobody asked for does not pass, only its operator says so."""
        is_named = bool(self.patterns) and matches(status.kernel, self.patterns)
        is_kept_quiet = status.is_incidental and status.verdict != "passed" and not is_named
        return isinstance(status, OperatorStatus) or not is_kept_quiet
