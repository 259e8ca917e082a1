"""The commands that take ports out of a workspace."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from workbench.base.errors import BadInput, Place
from workbench.base.jobs import Job
from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.cli.terminal import indented, labelled
from workbench.export.writing import KEPT, REMOVED
from workbench.pipeline.exporting import export_crate, select
from workbench.pipeline.operators_on_gpu import library_of
from workbench.runner import wheels
from workbench.runner.library import Site, run_with_ports
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace


def export(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="CRATE_DIR", help="The folder to write.")],
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    archs: flags.Archs = None,
    unapproved: Annotated[bool, typer.Option("--unapproved", help="Also take what has only passed.")] = False,
    with_data: Annotated[
        bool, typer.Option("--with-data", help="Put the launches' recorded contents into the tests.")
    ] = False,
    kernels: flags.Kernels = None,
    operators: flags.Operators = None,
    python: flags.Python = None,
    as_json: flags.Json = False,
) -> None:
    with (
        reporting(as_json, "export") as terminal,
        Workspace.open(
            directory, RunOptions(python, device="cpu", operators=tuple(operators or ())), guest=True
        ) as workspace,
    ):
        job = Job(lambda event: terminal.event("", event))
        selection, written, warnings = export_crate(
            workspace,
            kernels or (),
            output,
            job,
            archs=archs or (),
            unapproved=unapproved,
            with_data=with_data,
        )
        exported, width = [port.facts.kernel for port in selection.ports], len("exported")
        exported_operators = [operator.facts.kernel for operator in selection.operators]
        for kernel in (*exported, *exported_operators):
            terminal.result(labelled("exported", kernel))
        for kernel, reason in selection.left.items():
            terminal.result(labelled("left", kernel, width), indented(reason))
        for name in written.kept:
            terminal.result(labelled("kept", str(output / name), width), indented(KEPT))
        removed = written.removed_ports
        for name in removed:
            terminal.result(labelled("removed", str(output / name), width), indented(REMOVED))
        for warning in warnings:
            terminal.warning(warning)
        left, is_operator = selection.left.items(), workspace.is_operator
        terminal.json(
            {
                "exported": exported,
                "left": [{"kernel": name, "message": why} for name, why in left if not is_operator(name)],
                "exported_operators": exported_operators,
                "left_operators": [
                    {"operator": name, "message": why} for name, why in left if is_operator(name)
                ],
                "kept": written.kept,
                "removed": removed,
            }
        )
        raise typer.Exit(0 if (exported or exported_operators) and not left and not written.kept else 1)


def run(
    directory: flags.Directory,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The program to run.")],
    strict: Annotated[bool, typer.Option("--strict", help="Make a fallback to Python an error.")] = False,
    kernels: flags.Kernels = None,
    operators: flags.Operators = None,
    python: flags.Python = None,
) -> None:
    with reporting() as terminal:
        if shutil.which(command[0]) is None:  # said before the ports are built, which can take minutes
            raise BadInput(f"There is no program `{command[0]}`.", "Check the command after `--`.")
        job = Job(lambda event: terminal.event("", event))
        # Closed before the command starts, which may run for days.
        options = RunOptions(python, device="cpu", operators=tuple(operators or ()))
        with Workspace.open(directory, options, guest=True) as workspace:
            selection = select(workspace, kernels or (), job, unapproved=True, with_found=False)
            if not selection.ports:
                advice = "`tileport check` says what stands in the way."
                raise BadInput(
                    "No port in this workspace has passed as it is now.", advice, Place(str(directory))
                )
            library = library_of(workspace, selection.ports, selection.operators, job)
        for warning in library.warnings:
            terminal.warning(warning)
    with reporting() as terminal:
        site = Site(workspace.toolchain.stage.folder, wheels.assembler())
        tally = run_with_ports(command, library, site, strict=strict)
        for line in tally.lines():
            terminal.note(line)
        raise typer.Exit(tally.exit_status)
