"""The commands that run without a screen. Each imports the engine only once it runs, so help is quick."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from workbench.base.errors import ToolchainError
from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.workspace.options import TUNE_SECONDS, Intake, RunOptions

if TYPE_CHECKING:
    from workbench.session.batch import BatchOutcome, Listener, OnDone
    from workbench.workspace.workspace import Workspace


def _open(root: Path, options: RunOptions, create: bool = False) -> "Workspace":
    from workbench.workspace.workspace import Workspace

    return Workspace.open(root, options, create=create)


def _judge(
    directory: Path,
    options: RunOptions,
    as_json: bool,
    run: Callable[["Workspace", "Listener", "OnDone"], "BatchOutcome"],
    if_passed: Callable[[], Sequence[str]] = tuple,
) -> NoReturn:
    """Shows the verdicts that `run` reaches on an existing workspace, and ends with their status."""
    from workbench.cli.terminal import plain
    from workbench.cli.verdicts import Verdicts

    with reporting(as_json) as terminal, _open(directory, options) as workspace:
        verdicts = Verdicts(terminal, directory)
        status = verdicts.conclude(run(workspace, terminal.event, verdicts.show))
        for line in if_passed() if status == 0 else ():
            terminal.result(plain(line))
        raise typer.Exit(status)


def _budget(tune: bool, seconds: float | None) -> float | None:
    return seconds or (TUNE_SECONDS if tune else None)


def port(
    sources: flags.Sources = None,
    samples: flags.Samples = False,
    launches: flags.Launches = None,
    out: flags.Out = flags.DEFAULT_DIRECTORY,
    form: flags.Form = None,
    drafter: flags.Drafter = "rules",
    model: flags.Model = None,
    api_base: flags.ApiBase = None,
    archs: flags.Archs = None,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    """Draft and check ports without asking; approve nothing."""
    from workbench.cli.verdicts import Verdicts
    from workbench.session import batch

    intake = Intake(tuple(sources or ()), samples, tuple(launches or ()), tuple(kernels or ()))
    options = RunOptions(python, drafter, tuple(archs or ()), device, gpu, model, api_base, widen, form)
    with reporting(as_json) as terminal, _open(out, options, create=True) as workspace:
        verdicts = Verdicts(terminal, out, must_be_safe=form == "safe")
        raise typer.Exit(verdicts.conclude(batch.port(workspace, intake, terminal.event, verdicts.show)))


def check(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    launches: flags.StandInLaunches = None,
    results: flags.Results = None,
    approved: Annotated[bool, typer.Option("--approved", help="Also require a current approval.")] = False,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    """Judge the Rust as it is on disk."""
    from workbench.session import batch

    def run(workspace: "Workspace", listener: "Listener", on_done: "OnDone") -> "BatchOutcome":
        return batch.check(workspace, kernels or (), launches or (), listener, on_done, results, approved)

    _judge(directory, RunOptions(python, device=device, gpu=gpu, widen=widen), as_json, run)


def bench(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    launches: flags.StandInLaunches = None,
    tune: flags.Tune = False,
    tune_seconds: flags.TuneSeconds = None,
    results: flags.Results = None,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    """Check each port, and time it against its original on the GPU."""
    from workbench.session import batch

    def run(workspace: "Workspace", listener: "Listener", on_done: "OnDone") -> "BatchOutcome":
        budget = _budget(tune, tune_seconds)
        return batch.bench(workspace, kernels or (), launches or (), listener, on_done, results, budget)

    _judge(directory, RunOptions(python, device=device, gpu=gpu, widen=widen), as_json, run)


def bundle(
    output: flags.Output,
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    launches: flags.StandInLaunches = None,
    tune: flags.Tune = False,
    tune_seconds: flags.TuneSeconds = None,
    host_assembles: flags.HostAssembles = False,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    archs: flags.Archs = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    """Pack the GPU work for a host that has only Python and CuPy."""
    from workbench.session import batch

    def run(workspace: "Workspace", listener: "Listener", on_done: "OnDone") -> "BatchOutcome":
        tuning = _budget(tune, tune_seconds), host_assembles
        return batch.bundle(workspace, kernels or (), launches or (), output, listener, on_done, *tuning)

    def next_steps() -> Sequence[str]:
        again = [word for path in launches or () for word in ("--launches", str(path))]
        here = shlex.join(["tileport", "bench", str(directory), *again, "--results", "results.json"])
        there = f"python {shlex.quote(output.name)} -o results.json"
        return [f"On the GPU host: {there}", f"Then here: {here}"] if output.exists() else []

    _judge(directory, RunOptions(python, archs=tuple(archs or ()), widen=widen), as_json, run, next_steps)


def accept(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    """Take the changes that the tuner has offered, and check them."""
    from workbench.session import batch

    def run(workspace: "Workspace", listener: "Listener", on_done: "OnDone") -> "BatchOutcome":
        return batch.accept(workspace, kernels or (), listener, on_done)

    _judge(directory, RunOptions(python, device=device, gpu=gpu, widen=widen), as_json, run)


def approve(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    as_json: flags.Json = False,
) -> None:
    """Approve the kernels that have passed."""
    from workbench.cli.terminal import indented, labelled
    from workbench.session import batch

    with reporting(as_json, "approve") as terminal, _open(directory, RunOptions(python)) as workspace:
        outcome = batch.approve(workspace, kernels or ())
        for kernel in outcome.approved:
            terminal.result(labelled("approved", kernel))
        for kernel, reason in outcome.left.items():
            terminal.result(labelled("left", kernel, len("approved")), indented(reason))
        left = [{"kernel": kernel, "message": reason} for kernel, reason in outcome.left.items()]
        terminal.json({"approved": outcome.approved, "left": left})
        raise typer.Exit(outcome.exit_status)


def remove(
    kernels: Annotated[
        list[str], typer.Option("--kernel", metavar="GLOB", help="The kernels to take out. Repeatable.")
    ],
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    python: flags.Python = None,
    as_json: flags.Json = False,
) -> None:
    """Take kernels out of a workspace; their history stays."""
    from workbench.cli.terminal import labelled

    with reporting(as_json, "remove") as terminal, _open(directory, RunOptions(python)) as workspace:
        chosen = workspace.kernels(kernels)
        for kernel in chosen:
            workspace.remove(kernel)
            terminal.result(labelled("removed", kernel))
        terminal.json({"removed": chosen})


def capture(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND", help="A script or a test run.")],
    output: flags.Output,
) -> None:
    """Run a command, and record the launches that it makes."""
    from workbench.intake import capture as recording

    with reporting() as terminal:
        captured = recording.capture(command, output)
        for warning in captured.warnings:
            terminal.warning(warning)
        if launches := captured.launches:
            kernels = len({launch.kernel for launch in launches})
            terminal.note(f"Launches recorded: {len(launches)}. Kernels: {kernels}. New: {captured.added}.")
            terminal.note(f"Next: tileport --launches {shlex.quote(str(output))}")
        raise typer.Exit(captured.status)


def doctor(
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    as_json: flags.Json = False,
) -> None:
    """Try every stage on a known-good kernel, and name the fixes."""
    from workbench.base.jobs import Job
    from workbench.cli.terminal import indented, labelled
    from workbench.pipeline.doctor import examine

    with reporting(as_json, "doctor") as terminal:
        findings = []
        for finding in examine(python, device, gpu, Job(lambda event: terminal.event("", event))):
            findings.append(finding)
            line = labelled(finding.state, f"{finding.name}: {finding.detail}", len("skipped"))
            terminal.result(line, *([indented(finding.fix)] if finding.fix else []))
        terminal.json({"findings": [vars(finding) for finding in findings]})
        if any(finding.state == "failed" for finding in findings):
            raise typer.Exit(ToolchainError.exit_status)


COMMANDS = (port, check, bench, bundle, accept, approve, remove, capture, doctor)
