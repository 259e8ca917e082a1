"""The tuner's part in `bench`, `bundle` and `accept`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from workbench.base.errors import BadInput, Place, TileportError
from workbench.base.jobs import Job
from workbench.gpu.local import find_gpu
from workbench.gpu.results import read_results
from workbench.pipeline import review, tuning
from workbench.pipeline.checks import Depth, calls_of, check_options
from workbench.pipeline.steps import Run
from workbench.pipeline.tuning_tables import tune_table
from workbench.tune.report import Tuned, TunedTable
from workbench.verify.checks.on_gpu import choose_gpu
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace


def tune_timed(
    workspace: Workspace,
    statuses: Sequence[KernelStatus],
    runs: Mapping[str, Run],
    seconds: float,
    results: Path | None,
    job: Job,
) -> Iterator[tuple[str, Tuned]]:
    """Tunes the ports that have passed and were timed, or takes their tuning from `results`."""
    timed = [status for status in statuses if status.verdict == "passed" and status.report.timing]

    def subjects(arch: str) -> list[tuning.TuningSubject]:
        found = (tuning.subjects_of(workspace, each, runs[each.kernel], arch, job) for each in timed)
        return [subject for subjects in found for subject in subjects]

    if results:
        found = tuning.take_results(results, workspace, subjects(read_results(results).device.arch), job)
    elif timed and not isinstance(gpu := find_gpu(workspace.options.gpu), str):
        found = tuning.tune_on(gpu, workspace, subjects(gpu.device.arch), seconds, job)
    else:
        return
    yield from ((subject.status.kernel, tuned) for subject, tuned in found)


def tune_tables(
    workspace: Workspace,
    statuses: Sequence[OperatorStatus],
    runs: Mapping[str, Run],
    results: Path | None,
    job: Job,
) -> Iterator[tuple[str, TunedTable]]:
    """Of the operators that have passed and have a search."""
    for status in (each for each in statuses if each.kernel in runs):
        if gpu := choose_gpu(check_options(workspace, status, Depth(results=results))):
            calls = calls_of(status, runs[status.kernel].launches)
            if table := tune_table(workspace, status, calls, gpu, job):
                yield status.kernel, table


def accept_offers(workspace: Workspace, patterns: Sequence[str]) -> tuple[list[str], list[TileportError]]:
    """The ports whose waiting proposal was the tuner's and is now their Rust, and what stopped others."""
    accepted: list[str] = []
    problems: list[TileportError] = []
    chosen = workspace.chosen(patterns)
    for kernel in (*chosen.kernels, *chosen.operators):
        files = workspace.status(kernel).snapshot
        if files.proposal and tuning.is_the_tuners(files.proposal):
            try:
                review.accept(workspace, kernel, files.proposal)
                accepted.append(kernel)
            except BadInput as error:
                advice = "Tune it again, or review the change in the workbench."
                problems.append(BadInput(error.cause, advice, Place(str(files.layout.path("rust")))))
    return accepted, problems
