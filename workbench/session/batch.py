"""The commands that run without a screen: many kernels, two at a time, none stopping another."""

import contextlib
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from workbench.base.errors import BadInput, Place, TileportError, ToolchainError
from workbench.base.jobs import Event, Job
from workbench.gpu.bundle import NO_TUNING, Tuning, refuse_unfit_output, write_bundle
from workbench.gpu.results import read_results
from workbench.model.launches import Launch
from workbench.pipeline import review
from workbench.pipeline.checks import Depth, gpu_work, launches_of, renew_crate
from workbench.pipeline.preflight import preflight
from workbench.pipeline.steps import Ran, Run, advance
from workbench.pipeline.tuning import TuningSubject, make_spaces
from workbench.pipeline.tuning_commands import accept_offers, tune_timed
from workbench.source.launch_files import scan_launches
from workbench.tune.report import Tuned
from workbench.workspace.options import TUNE_SECONDS, Intake
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

AT_ONCE = 2


@dataclass
class BatchOutcome:
    statuses: list[KernelStatus] = field(default_factory=list)
    problems: list[TileportError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tuned: dict[str, Tuned] = field(default_factory=dict)
    unapproved: dict[str, str] = field(default_factory=dict)

    @property
    def exit_status(self) -> int:
        all_passed = all(status.verdict == "passed" for status in self.statuses) and not self.unapproved
        return max([0 if all_passed else 1, *(problem.exit_status for problem in self.problems)])


@dataclass
class Batch:
    """One command on the kernels that match `patterns`. Each of its methods gives the command's outcome.

    With `launch_files`, only the kernels that they name are run, and on those launches alone.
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
        if intake.empty and not workspace.kernels():
            raise BadInput("There is nothing to port.", "Name a SOURCE, or give --launches or --samples.")
        if workspace.options.drafter == "model" and not workspace.settings.model_for("translator"):
            raise BadInput(
                "--drafter model needs a model, and none is set.", "Give --model, or set TILEPORT_MODEL."
            )
        collection = workspace.add(Intake() if intake.empty else intake, self._job)
        self._outcome.problems += collection.problems
        self._outcome.warnings += collection.warnings
        named = {found.ref.kernel for found in collection.kernels}
        kernels = (
            workspace.kernels(self.patterns)
            if intake.empty
            else [k for k in workspace.kernels() if k in named]
        )
        outcome = self._run(dict.fromkeys(kernels, Run(draft=True, reuse=True)))
        # Their verdict says the same.
        said = {collection.unguessed.get(s.kernel) for s in outcome.statuses if s.verdict == "original-fails"}
        outcome.warnings = [warning for warning in outcome.warnings if warning not in said]
        return outcome

    def check(self, results: Path | None = None, approved: bool = False) -> BatchOutcome:
        """With `approved`, a port must also have a current approval."""
        if approved and self.launch_files:
            raise BadInput("An approval is about the stored launches.", "Leave out --approved or --launches.")
        outcome = self._run(self._runs(Depth(results=results)))
        lacking = [each for each in outcome.statuses if approved and not each.approved]
        outcome.unapproved = {each.kernel: each.lack_of_approval for each in lacking}
        return outcome

    def bench(self, results: Path | None = None, tune_seconds: float | None = None) -> BatchOutcome:
        """Tunes too if there is a budget for that, or if `results` are those of a bundle that tuned."""
        runs = self._timing_runs(Depth(timing=True, results=results))
        outcome = self._run(runs)
        if not any(status.report.timing for status in outcome.statuses):
            advice = "run there, set gpu_prefix, or use `tileport bundle` and then --results."
            why = f"{results} holds no times for these ports." if results else f"Timing needs a GPU: {advice}"
            outcome.warnings += [f"Nothing was timed. {why}"] * bool(outcome.statuses)
        elif read_results(results).searched if results else tune_seconds:
            seconds = tune_seconds or TUNE_SECONDS
            outcome.tuned.update(
                tune_timed(self.workspace, outcome.statuses, runs, seconds, results, self._job)
            )
        elif tune_seconds:
            outcome.warnings.append(f"{results} holds no tuning. Make the bundle with --tune.")
        return outcome

    def bundle(self, output: Path, tune_seconds: float | None, host_assembles: bool) -> BatchOutcome:
        """Checks what has no current pass, then packs the GPU work of what did not fail on the CPU."""
        refuse_unfit_output(output)
        runs = self._timing_runs(Depth())
        outcome = self._run({kernel: replace(run, reuse=True) for kernel, run in runs.items()})
        work, subjects, tuning = [], [], NO_TUNING
        for status in outcome.statuses:
            if status.checks["cpu"] != "failed" and status.checks["assemble"] == "passed":
                run = runs[status.kernel]
                launches, derive = launches_of(status, run.launches), run.depth.derive
                work.append(gpu_work(self.workspace, status, launches, Job(), derive=derive))
                timed = [case for case in work[-1].cases if case.timed]
                subjects += [TuningSubject(status, launches, case, derive) for case in timed]
        if not (packed := [each for each in work if each.cases]):
            outcome.warnings.append(f"No port is ready for a GPU, so {output} was not written.")
            return outcome
        if tune_seconds:
            spaces = make_spaces(self.workspace, subjects, self._job, 0 if host_assembles else tune_seconds)
            tuning = Tuning([space for space in spaces if not isinstance(space, str)], tune_seconds)
            outcome.warnings += [space for space in spaces if isinstance(space, str)]
        outcome.warnings += write_bundle(output, packed, self.workspace.toolchain, self._job, tuning)
        return outcome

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

    def _runs(self, depth: Depth) -> dict[str, Run]:
        kernels, outcome = self.workspace.kernels(self.patterns), self._outcome
        if not self.launch_files:
            return dict.fromkeys(kernels, Run(depth=depth))
        given: dict[str, list[Launch]] = {}
        for path in self.launch_files:
            launches, errors = scan_launches(path)
            outcome.problems += errors
            for launch in launches:
                given.setdefault(launch.kernel, []).append(launch)
        runs = {kernel: Run(depth=depth, launches=given[kernel]) for kernel in kernels if kernel in given}
        if strangers := sorted(given.keys() - set(self.workspace.kernels())):
            names = ", ".join(strangers[:3]) + f" and {len(strangers) - 3} more" * (len(strangers) > 3)
            outcome.warnings.append(f"Not in this workspace, so not checked: {names}.")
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
        outcome, stop = self._outcome, threading.Event()

        def run_one(kernel: str) -> Ran:
            ran = advance(self.workspace, kernel, runs[kernel], Job(partial(self.on_event, kernel), stop))
            self.on_done(ran.status)
            return ran

        if runs:
            outcome.warnings += preflight(self.workspace, runs, self._job)
        with ThreadPoolExecutor(AT_ONCE) as pool, contextlib.ExitStack() as on_leaving:
            on_leaving.callback(stop.set)
            for ran in pool.map(run_one, runs):
                outcome.statuses.append(ran.status)
                if ran.problem and str(ran.problem) not in map(str, outcome.problems):
                    outcome.problems.append(ran.problem)
        return outcome


@dataclass
class Approved:
    """The result of `approve`. `left` says for each other kernel why it was not approved."""

    approved: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)

    @property
    def exit_status(self) -> int:
        return 1 if self.left else 0


def approve(workspace: Workspace, patterns: Sequence[str] = ()) -> Approved:
    """Approves the kernels whose last verdict is a pass and is about their files as they are now."""
    result = Approved()
    for kernel in workspace.kernels(patterns):
        try:
            workspace.analyse(kernel)
            status = workspace.status(kernel)
            if status.verdict == "passed":
                review.approve(workspace, status)
                # `check` left the tests of edited Rust as they were.
                if status.drafted_by != "rules" and not status.approved:
                    renew_crate(workspace, status, Job())
            if status.verdict == "passed" or status.approved:
                result.approved.append(kernel)
            elif status.finding or status.known_failure:
                result.left[kernel] = f"Its verdict is {status.verdict}."
            else:
                result.left[kernel] = f"{status.message} Run `tileport check` first."
        except ToolchainError:
            raise
        except TileportError as error:
            result.left[kernel] = str(error)
    return result
