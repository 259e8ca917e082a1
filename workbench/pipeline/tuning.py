"""Tunes a workspace's ports. A winner becomes a proposal, once its Rust has passed the checks."""

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from workbench.base.errors import BadInput, Unsupported
from workbench.base.jobs import Job, Progress
from workbench.gpu.interface import LiveGpu
from workbench.gpu.local import find_gpu
from workbench.gpu.results import read_results
from workbench.model.launches import Launch
from workbench.pipeline import review
from workbench.pipeline.checks import Depth, gpu_work, judge_rust, launches_of
from workbench.pipeline.steps import Run
from workbench.pipeline.tuning_changes import TUNER, can_tune_accesses, tuned_change
from workbench.runner.device.cases import Device, GpuCase
from workbench.runner.tuning.candidates import Searched, Space, Winner
from workbench.tileir.errors import MalformedBytecode, UnknownOperation
from workbench.tune.access_sites import reach_in
from workbench.tune.report import Tuned, describe_settings
from workbench.tune.spaces import make_space, with_cubins
from workbench.verify.checks.on_gpu import no_gpu
from workbench.workspace.options import TUNE_SECONDS
from workbench.workspace.records import Proposal
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

Item = TypeVar("Item")
Result = TypeVar("Result")

_AT_ONCE = 2
_OTHER_CODE = "built from the diff, the port is not the code that was timed; time it once it is accepted"


@dataclass(frozen=True)
class TuningSubject:
    """A port that has passed on `launches`, and the one of them that is timed. `derive` is the checks'."""

    status: KernelStatus
    launches: Sequence[Launch]
    case: GpuCase
    derive: bool = True


def subjects_of(
    workspace: Workspace, status: KernelStatus, run: Run, arch: str, job: Job
) -> list[TuningSubject]:
    """The one for the largest launch of `run`; none if the port fails."""
    launches, derive = launches_of(status, run.launches), run.depth.derive
    cases = gpu_work(workspace, status, launches, Job(stop=job.stop), arch, derive=derive).cases
    return [TuningSubject(status, launches, case, derive) for case in cases if case.timed]


def make_spaces(
    workspace: Workspace, subjects: Sequence[TuningSubject], job: Job, carry_seconds: float = 0.0
) -> list[Space | str]:
    """A space for each, or the reason for none. `carry_seconds` are spent on assembling its candidates."""

    def make(subject: TuningSubject) -> Space | str:
        facts, files, toolchain = subject.status.facts, subject.status.snapshot, workspace.toolchain
        assert facts is not None and files.rust is not None
        reach = reach_in(files.rust if can_tune_accesses(subject.status) else "")
        try:
            space = make_space(
                facts, files.rust, files.plan, subject.case, reach, workspace.loader, toolchain, job
            )
        except (Unsupported, MalformedBytecode, UnknownOperation) as error:
            return f"{facts.kernel} cannot be tuned: {error.cause}"
        return with_cubins(space, carry_seconds, toolchain, job) if carry_seconds else space

    return list(_each(make, subjects, "Compiling the candidates", job))


def tune_on(
    gpu: LiveGpu, workspace: Workspace, subjects: Sequence[TuningSubject], seconds: float, job: Job
) -> Iterator[tuple[TuningSubject, Tuned]]:
    made = make_spaces(workspace, subjects, job, 0 if gpu.has_assembler else seconds)
    spaces = [space for space in made if isinstance(space, Space)]
    searched = iter(gpu.tune(spaces, seconds, job) if spaces else ())
    found = [Searched(0, None, space) if isinstance(space, str) else next(searched) for space in made]
    return _conclude_all(workspace, list(zip(subjects, found, strict=True)), gpu.device, None, job)


def take_results(
    results: Path, workspace: Workspace, subjects: Sequence[TuningSubject], job: Job
) -> Iterator[tuple[TuningSubject, Tuned]]:
    stored = read_results(results)
    missing = Searched(0, None, "the results file has no tuning of this code and launch; make a new bundle")
    found = [(subject, stored.searched.get(subject.case.key, missing)) for subject in subjects]
    return _conclude_all(workspace, found, stored.device, results, job)


def tune_kernel(workspace: Workspace, kernel: str, job: Job) -> str:
    """For the workbench: tunes the kernel's largest launch, and returns a sentence on what came of it."""
    gpu = "--device cpu was given" if workspace.options.device == "cpu" else find_gpu(workspace.options.gpu)
    if isinstance(gpu, str):
        raise no_gpu(gpu)
    workspace.analyse(kernel, job)
    status = workspace.status(kernel)
    has_rust = status.snapshot.rust is not None
    subjects = subjects_of(workspace, status, Run(), gpu.device.arch, job) if has_rust else []
    for _, tuned in tune_on(gpu, workspace, subjects, TUNE_SECONDS, job):
        outcome, *details = tuned.describe()
        for line in details:
            job.say("gpu", line)
        return (
            f"{'Tuned' if tuned.winner else 'Kept as it is'}: {outcome}."
            + " d shows the change." * tuned.offered
        )
    raise BadInput("Only a port that passes its checks can be tuned.", "Mend it first.")


def is_the_tuners(proposal: Proposal | None) -> bool:
    return proposal is not None and proposal.name == TUNER


def _conclude_all(
    workspace: Workspace,
    found: Sequence[tuple[TuningSubject, Searched]],
    device: Device,
    results: Path | None,
    job: Job,
) -> Iterator[tuple[TuningSubject, Tuned]]:
    def conclude(pair: tuple[TuningSubject, Searched]) -> tuple[TuningSubject, Tuned]:
        subject, searched = pair
        tuned = Tuned(device, searched.tried, searched.message)
        if searched.winner:
            tuned = _offer(workspace, subject, searched.winner, tuned, results, Job(stop=job.stop))
        return subject, tuned

    return _each(conclude, found, "Checking the winners", job)


def _offer(
    workspace: Workspace, subject: TuningSubject, winner: Winner, tuned: Tuned, results: Path | None, job: Job
) -> Tuned:
    status, settings = subject.status, describe_settings(winner.candidate)
    card = re.sub(r"[^\w .-]", "", tuned.device.name)
    note = f"{card}: {winner.gain.median:.2f} times as fast with these settings."
    try:
        change = tuned_change(status, subject.case.launch, winner.candidate, subject.case.arch, note)
    except (Unsupported, BadInput) as error:
        return replace(tuned, message=f"{settings} won, but cannot be written into the Rust: {error.cause}")
    rust, depth = change.rust, Depth(timing=True, results=results, derive=subject.derive)
    report = judge_rust(workspace, status, subject.launches, depth, job, rust)
    if report.verdict != "passed":
        return replace(tuned, message=f"the Rust with {settings} did not pass: {report.message}")
    before, after = ((text or "").splitlines(keepends=True) for text in (status.snapshot.rust, rust))
    diff = "".join(difflib.unified_diff(before, after, f"a/{status.rust}", f"b/{status.rust}"))
    tuned = replace(tuned, winner=winner, diff=diff, confirmed=report.timing is not None)
    if obstacle := report.proof.obstacle:
        tuned = replace(tuned, not_proved=obstacle.message.partition("\n")[0])
    if not tuned.confirmed:
        tuned = replace(tuned, message=_OTHER_CODE)
    waiting = workspace.status(status.kernel).snapshot.proposal
    if waiting and not is_the_tuners(waiting):
        return replace(tuned, message="it is not offered, since another proposal waits for review")
    message = status.without_paths("\n".join(tuned.describe()))
    review.offer(workspace, status.kernel, replace(change, verdict=report.verdict, message=message))
    return replace(tuned, offered=True)


def _each(work: Callable[[Item], Result], items: Sequence[Item], label: str, job: Job) -> Iterator[Result]:
    """In order, a few at a time. Whoever leaves early does not wait for the rest."""
    job.emit(Progress(label, 0, len(items)))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            for done, result in enumerate(pool.map(work, items), 1):
                job.emit(Progress(label, done, len(items)))
                yield result
        except (KeyboardInterrupt, SystemExit):
            job.cancel()
            raise
