"""The commands that run without a screen. Each imports the engine only once it runs, so help is quick."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workbench.cli import flags
from workbench.errors import BadInput, Place, TileportError, ToolchainError
from workbench.workspace.options import Intake, RunOptions

if TYPE_CHECKING:
    from workbench.cli.terminal import Terminal
    from workbench.workspace.workspace import Workspace


@contextmanager
def reporting(as_json: bool, *lists: str) -> Iterator["Terminal"]:
    """Turns an error into its message and exit status; the JSON object then has `lists` empty."""
    from workbench.cli.terminal import Terminal

    with Terminal(as_json) as terminal:
        try:
            yield terminal
        except (TileportError, OSError) as fault:
            error = fault if isinstance(fault, TileportError) else _file_problem(fault)
            terminal.problem(error)
            terminal.json({**{name: [] for name in lists}, "problems": [str(error)], "warnings": []})
            raise typer.Exit(error.exit_status) from None


def _file_problem(error: OSError) -> BadInput:
    if isinstance(error, BrokenPipeError):
        raise error
    place = Place(str(error.filename)) if error.filename else None
    return BadInput(
        f"{error.strerror or error}.", "Check the path, its permissions and the free space.", place
    )


def _open(root: Path, options: RunOptions, create: bool = False) -> "Workspace":
    from workbench.workspace.workspace import Workspace

    return Workspace.open(root, options, create=create)


def port(
    sources: flags.Sources = None,
    samples: flags.Samples = False,
    launches: flags.Launches = None,
    out: flags.Out = flags.DEFAULT_DIRECTORY,
    form: flags.Form = "auto",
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
    from workbench.workspace import batch

    intake = Intake(tuple(sources or ()), samples, tuple(launches or ()), tuple(kernels or ()))
    options = RunOptions(python, drafter, tuple(archs or ()), device, gpu, model, api_base, widen)
    with reporting(as_json, "kernels") as terminal:
        if intake.empty and not out.exists():
            raise BadInput("There is nothing to port.", "Name a SOURCE, or give --launches or --samples.")
        with _open(out, options, create=True) as workspace:
            verdicts = Verdicts(terminal, out, must_be_safe=form == "safe")
            raise typer.Exit(verdicts.conclude(batch.port(workspace, intake, terminal.event, verdicts.show)))


def check(
    directory: flags.Directory,
    launches: flags.StandInLaunches = None,
    results: flags.Results = None,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    """Judge the Rust as it is on disk."""
    from workbench.cli.verdicts import Verdicts
    from workbench.workspace import batch

    options = RunOptions(python, device=device, gpu=gpu, widen=widen)
    with reporting(as_json, "kernels") as terminal, _open(directory, options) as workspace:
        verdicts = Verdicts(terminal, directory)
        outcome = batch.check(
            workspace, kernels or (), launches or (), terminal.event, verdicts.show, results
        )
        raise typer.Exit(verdicts.conclude(outcome))


def bench(
    directory: flags.Directory,
    launches: flags.StandInLaunches = None,
    results: flags.Results = None,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    """Check each port, and time it against its original on the GPU."""
    from workbench.cli.verdicts import Verdicts
    from workbench.workspace import batch

    options = RunOptions(python, device=device, gpu=gpu, widen=widen)
    with reporting(as_json, "kernels") as terminal, _open(directory, options) as workspace:
        verdicts = Verdicts(terminal, directory)
        outcome = batch.bench(
            workspace, kernels or (), launches or (), terminal.event, verdicts.show, results
        )
        if outcome.statuses and not any(status.report.timing for status in outcome.statuses):
            advice = "Timing needs a GPU: run there, or use `tileport bundle` and then --results."
            outcome.warnings.append(f"Nothing was timed. {advice}")
        raise typer.Exit(verdicts.conclude(outcome))


def bundle(
    directory: flags.Directory,
    output: flags.Output,
    launches: flags.StandInLaunches = None,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    archs: flags.Archs = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    """Pack the GPU work for a host that has only Python and CuPy."""
    from workbench.cli.terminal import plain
    from workbench.cli.verdicts import Verdicts
    from workbench.workspace import batch

    options = RunOptions(python, archs=tuple(archs or ()), widen=widen)
    with reporting(as_json, "kernels") as terminal, _open(directory, options) as workspace:
        verdicts = Verdicts(terminal, directory)
        outcome = batch.bundle(
            workspace, kernels or (), launches or (), output, terminal.event, verdicts.show
        )
        status = verdicts.conclude(outcome)
        if status == 0 and output.exists():
            terminal.result(
                plain(f"On the GPU host: python {shlex.quote(output.name)} -o results.json"),
                plain(f"Then here: tileport bench {shlex.quote(str(directory))} --results results.json"),
            )
        raise typer.Exit(status)


def approve(
    directory: flags.Directory,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    as_json: flags.Json = False,
) -> None:
    """Approve the kernels that have passed."""
    from workbench.cli.terminal import indented, labelled
    from workbench.workspace import batch

    with (
        reporting(as_json, "approved", "left") as terminal,
        _open(directory, RunOptions(python)) as workspace,
    ):
        outcome = batch.approve(workspace, kernels or ())
        for kernel in outcome.approved:
            terminal.result(labelled("approved", kernel))
        for kernel, reason in outcome.left.items():
            terminal.result(labelled("left", kernel, len("approved")), indented(reason))
        left = [{"kernel": kernel, "message": reason} for kernel, reason in outcome.left.items()]
        terminal.json({"approved": outcome.approved, "left": left, "problems": []})
        raise typer.Exit(outcome.exit_status)


def capture(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND", help="A script or a test run.")],
    output: flags.Output,
) -> None:
    """Run a command, and record the launches that it makes."""
    from workbench.kernels import capture as recording

    with reporting(as_json=False) as terminal:
        captured = recording.capture(command, output)
        for warning in captured.warnings:
            terminal.warning(warning)
        if launches := captured.launches:
            kernels = len({launch.kernel for launch in launches})
            terminal.note(f"Launches recorded: {len(launches)}. Kernels: {kernels}.")
            terminal.note(f"Next: tileport --launches {shlex.quote(str(output))}")
        raise typer.Exit(captured.status)


def doctor(
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    as_json: flags.Json = False,
) -> None:
    """Try every stage on a known-good kernel, and name the fixes."""
    from workbench.cli.terminal import indented, labelled
    from workbench.jobs import Job
    from workbench.toolchain.doctor import examine

    with reporting(as_json, "findings") as terminal:
        findings = []
        for finding in examine(python, device, gpu, Job(lambda event: terminal.event("", event))):
            findings.append(finding)
            line = labelled(finding.state, f"{finding.name}: {finding.detail}", len("skipped"))
            terminal.result(line, *([indented(finding.fix)] if finding.fix else []))
        terminal.json({"findings": [vars(finding) for finding in findings], "problems": []})
        if any(finding.state == "failed" for finding in findings):
            raise typer.Exit(ToolchainError.exit_status)


COMMANDS = (port, check, bench, bundle, approve, capture, doctor)
