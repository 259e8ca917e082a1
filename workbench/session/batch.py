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

Listener = Callable[[str, Event], None]
OnDone = Callable[[KernelStatus], None]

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
class Approved:
    """The result of `approve`. `left` says for each other kernel why it was not approved."""

    approved: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)

    @property
    def exit_status(self) -> int:
        return 1 if self.left else 0


def port(
    workspace: Workspace, intake: Intake, listener: Listener, on_done: OnDone | None = None
) -> BatchOutcome:
    """Runs the kernels that `intake` names, or with none named those that the workspace has."""
    if intake.empty and not workspace.kernels():
        raise BadInput("There is nothing to port.", "Name a SOURCE, or give --launches or --samples.")
    if workspace.options.drafter == "model" and not workspace.settings.model_for("translator"):
        raise BadInput(
            "--drafter model needs a model, and none is set.", "Give --model, or set TILEPORT_MODEL."
        )
    adding = replace(intake, patterns=()) if intake.empty else intake
    collection = workspace.add(adding, Job(partial(listener, "")))
    named = {found.ref.kernel for found in collection.kernels}
    kernels = (
        workspace.kernels(intake.patterns) if intake.empty else [k for k in workspace.kernels() if k in named]
    )
    outcome = BatchOutcome(problems=list(collection.problems), warnings=list(collection.warnings))
    return _run_all(
        workspace, dict.fromkeys(kernels, Run(draft=True, reuse=True)), outcome, listener, on_done
    )


def check(
    workspace: Workspace,
    patterns: Sequence[str],
    launch_files: Sequence[Path],
    listener: Listener,
    on_done: OnDone | None = None,
    results: Path | None = None,
    approved: bool = False,
) -> BatchOutcome:
    """With `approved`, a port must also have a current approval."""
    if approved and launch_files:
        raise BadInput(
            "An approval is about the stored launches.", "Give --approved or --launches, not both."
        )
    runs, outcome = plan_runs(workspace, patterns, launch_files, Depth(results=results))
    _run_all(workspace, runs, outcome, listener, on_done)
    if approved:
        outcome.unapproved = {
            each.kernel: each.lack_of_approval for each in outcome.statuses if not each.approved
        }
    return outcome


def bench(
    workspace: Workspace,
    patterns: Sequence[str],
    launch_files: Sequence[Path],
    listener: Listener,
    on_done: OnDone | None = None,
    results: Path | None = None,
    tune_seconds: float | None = None,
) -> BatchOutcome:
    """Tunes too if there is a budget for that, or if `results` are those of a bundle that tuned."""

    runs, outcome = _plan_timing(workspace, patterns, launch_files, Depth(timing=True, results=results))
    _run_all(workspace, runs, outcome, listener, on_done)
    if not any(status.report.timing for status in outcome.statuses):
        advice = "Timing needs a GPU: run there, set gpu_prefix, or use `tileport bundle` and then --results."
        outcome.warnings += [f"Nothing was timed. {advice}"] * bool(outcome.statuses)
    elif read_results(results).searched if results else tune_seconds:
        seconds, job = tune_seconds or TUNE_SECONDS, Job(partial(listener, ""))
        outcome.tuned.update(tune_timed(workspace, outcome.statuses, runs, seconds, results, job))
    elif tune_seconds:
        outcome.warnings.append(f"{results} holds no tuning. Make the bundle with --tune.")
    return outcome


def bundle(
    workspace: Workspace,
    patterns: Sequence[str],
    launch_files: Sequence[Path],
    output: Path,
    listener: Listener,
    on_done: OnDone | None = None,
    tune_seconds: float | None = None,
    host_assembles: bool = False,
) -> BatchOutcome:
    """Checks what has no current pass, then packs the GPU work of the ports that did not fail on the CPU."""

    refuse_unfit_output(output)
    runs, outcome = _plan_timing(workspace, patterns, launch_files, Depth())
    _run_all(
        workspace,
        {kernel: replace(run, reuse=True) for kernel, run in runs.items()},
        outcome,
        listener,
        on_done,
    )
    work, subjects = [], []
    for status in outcome.statuses:
        if status.checks["cpu"] != "failed" and status.checks["assemble"] == "passed":
            run = runs[status.kernel]
            launches, derive = launches_of(status, run.launches), run.depth.derive
            work.append(gpu_work(workspace, status, launches, Job(), derive=derive))
            subjects += [
                TuningSubject(status, launches, case, derive) for case in work[-1].cases if case.timed
            ]
    if packed := [each for each in work if each.cases]:
        job, tuning = Job(partial(listener, "")), NO_TUNING
        if tune_seconds:
            spaces = make_spaces(workspace, subjects, job, 0 if host_assembles else tune_seconds)
            tuning = Tuning([space for space in spaces if not isinstance(space, str)], tune_seconds)
            outcome.warnings += [space for space in spaces if isinstance(space, str)]
        outcome.warnings += write_bundle(output, packed, workspace.toolchain, job, tuning)
    else:
        outcome.warnings.append(f"No port is ready for a GPU, so {output} was not written.")
    return outcome


def accept(
    workspace: Workspace, patterns: Sequence[str], listener: Listener, on_done: OnDone | None = None
) -> BatchOutcome:
    """Makes the tuner's waiting proposals the Rust, and checks that on the stored launches."""

    accepted, problems = accept_offers(workspace, patterns)
    if not accepted and not problems:
        raise BadInput("No change of the tuner's is waiting.", "Run `tileport bench --tune` first.")
    return _run_all(
        workspace, dict.fromkeys(accepted, Run()), BatchOutcome(problems=problems), listener, on_done
    )


def approve(workspace: Workspace, patterns: Sequence[str] = ()) -> Approved:
    """Approves the kernels whose last verdict is a pass and is about their files as they are now."""
    result = Approved()
    for kernel in workspace.kernels(patterns):
        try:
            workspace.analyse(kernel)
            status = workspace.status(kernel)
            if status.verdict == "passed":
                review.approve(workspace, status)
                if (
                    status.drafted_by != "rules" and not status.approved
                ):  # `check` left its tests as they were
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


def plan_runs(
    workspace: Workspace, patterns: Sequence[str], launch_files: Sequence[Path], depth: Depth
) -> tuple[dict[str, Run], BatchOutcome]:
    """With launch files, only the kernels that they name are run, and on those launches alone."""
    kernels = workspace.kernels(patterns)
    outcome = BatchOutcome()
    if not launch_files:
        return dict.fromkeys(kernels, Run(depth=depth)), outcome
    given: dict[str, list[Launch]] = {}
    for path in launch_files:
        launches, errors = scan_launches(path)
        outcome.problems += errors
        for launch in launches:
            given.setdefault(launch.kernel, []).append(launch)
    runs = {kernel: Run(depth=depth, launches=given[kernel]) for kernel in kernels if kernel in given}
    if strangers := sorted(given.keys() - set(workspace.kernels())):
        more = f" and {len(strangers) - 3} more" if len(strangers) > 3 else ""
        outcome.warnings.append(f"Not in this workspace, so not checked: {', '.join(strangers[:3])}{more}.")
    if not runs and not outcome.problems:
        raise BadInput(
            "None of these launches is of a chosen kernel of this workspace.",
            "Add their kernels with `tileport port --launches FILE`.",
            Place(str(launch_files[0])),
        )
    return runs, outcome


def _plan_timing(
    workspace: Workspace, patterns: Sequence[str], launch_files: Sequence[Path], depth: Depth
) -> tuple[dict[str, Run], BatchOutcome]:
    """Launches that are given for timing are large, so none is derived from them once the port has passed."""
    runs, outcome = plan_runs(workspace, patterns, launch_files, depth)
    for kernel, run in runs.items() if launch_files else ():
        with contextlib.suppress(TileportError):
            workspace.analyse(kernel)
            status = workspace.status(kernel)
            if status.verdict == "passed" and not status.report.quick:
                runs[kernel] = replace(run, depth=replace(depth, derive=False))
    return runs, outcome


def _run_all(
    workspace: Workspace,
    runs: Mapping[str, Run],
    outcome: BatchOutcome,
    listener: Listener,
    on_done: OnDone | None,
) -> BatchOutcome:
    stop = threading.Event()

    def run_one(kernel: str) -> Ran:
        ran = advance(workspace, kernel, runs[kernel], Job(partial(listener, kernel), stop))
        if on_done:
            on_done(ran.status)
        return ran

    if runs:
        outcome.warnings += preflight(workspace, runs, Job(partial(listener, ""), stop))
    with ThreadPoolExecutor(AT_ONCE) as pool, contextlib.ExitStack() as on_leaving:
        on_leaving.callback(stop.set)
        for ran in pool.map(run_one, runs):
            outcome.statuses.append(ran.status)
            if ran.problem and str(ran.problem) not in map(str, outcome.problems):
                outcome.problems.append(ran.problem)
    return outcome
