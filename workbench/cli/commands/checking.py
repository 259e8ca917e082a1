"""The commands that end in verdicts."""

import shlex
from typing import Annotated

import typer

from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.cli.terminal import plain
from workbench.cli.verdicts import Verdicts
from workbench.session.batch import Batch
from workbench.workspace.options import TUNE_SECONDS, RunOptions
from workbench.workspace.workspace import Workspace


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
    operators: flags.Operators = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    options = RunOptions(
        python, drafter, tuple(archs or ()), device, gpu, model, api_base, widen, form, tuple(operators or ())
    )
    with reporting(as_json) as terminal, Workspace.open(out, options, create=True) as workspace:
        verdicts = Verdicts(terminal, out, must_be_safe=form == "safe")
        batch = Batch(workspace, kernels or (), launches or (), terminal.event, verdicts.show)
        raise typer.Exit(verdicts.conclude(batch.port(sources or (), samples)))


def check(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    launches: flags.StandInLaunches = None,
    results: flags.Results = None,
    approved: Annotated[bool, typer.Option("--approved", help="Also require a current approval.")] = False,
    kernels: flags.Kernels = None,
    operators: flags.Operators = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    options = RunOptions(python, device=device, gpu=gpu, widen=widen, operators=tuple(operators or ()))
    with reporting(as_json) as terminal, Workspace.open(directory, options, guest=True) as workspace:
        verdicts = Verdicts(terminal, directory)
        batch = Batch(workspace, kernels or (), launches or (), terminal.event, verdicts.show)
        raise typer.Exit(verdicts.conclude(batch.check(results, approved)))


def bench(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    launches: flags.StandInLaunches = None,
    tune: flags.Tune = False,
    tune_seconds: flags.TuneSeconds = None,
    results: flags.Results = None,
    kernels: flags.Kernels = None,
    operators: flags.Operators = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    options = RunOptions(python, device=device, gpu=gpu, widen=widen, operators=tuple(operators or ()))
    only_times = not (tune or tune_seconds or results)  # the tuner leaves proposals
    with reporting(as_json) as terminal, Workspace.open(directory, options, guest=only_times) as workspace:
        verdicts = Verdicts(terminal, directory)
        batch = Batch(workspace, kernels or (), launches or (), terminal.event, verdicts.show)
        raise typer.Exit(verdicts.conclude(batch.bench(results, _budget(tune, tune_seconds))))


def bundle(
    output: flags.Output,
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    launches: flags.StandInLaunches = None,
    tune: flags.Tune = False,
    tune_seconds: flags.TuneSeconds = None,
    host_assembles: flags.HostAssembles = False,
    kernels: flags.Kernels = None,
    operators: flags.Operators = None,
    python: flags.Python = None,
    archs: flags.Archs = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    options = RunOptions(python, archs=tuple(archs or ()), widen=widen, operators=tuple(operators or ()))
    with reporting(as_json) as terminal, Workspace.open(directory, options, guest=True) as workspace:
        verdicts = Verdicts(terminal, directory)
        batch = Batch(workspace, kernels or (), launches or (), terminal.event, verdicts.show)
        status = verdicts.conclude(batch.bundle(output, _budget(tune, tune_seconds), host_assembles))
        if status == 0 and output.exists():
            again = [word for path in launches or () for word in ("--launches", str(path))]
            here = shlex.join(["tileport", "bench", str(directory), *again, "--results", "results.json"])
            there = f"python {shlex.quote(output.name)} -o results.json"
            terminal.result(plain(f"On the GPU host: {there}"), plain(f"Then here: {here}"))
        raise typer.Exit(status)


def accept(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    kernels: flags.Kernels = None,
    operators: flags.Operators = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    as_json: flags.Json = False,
) -> None:
    options = RunOptions(python, device=device, gpu=gpu, widen=widen, operators=tuple(operators or ()))
    with reporting(as_json) as terminal, Workspace.open(directory, options) as workspace:
        verdicts = Verdicts(terminal, directory)
        batch = Batch(workspace, kernels or (), (), terminal.event, verdicts.show)
        raise typer.Exit(verdicts.conclude(batch.accept()))
