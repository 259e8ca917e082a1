"""The commands that approve kernels, and take them out of a workspace."""

from typing import Annotated

import typer

from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.cli.terminal import indented, labelled
from workbench.session import batch
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace


def approve(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    as_json: flags.Json = False,
) -> None:
    with (
        reporting(as_json, "approve") as terminal,
        Workspace.open(directory, RunOptions(python)) as workspace,
    ):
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
    with reporting(as_json, "remove") as terminal, Workspace.open(directory, RunOptions(python)) as workspace:
        chosen = workspace.kernels(kernels)
        for kernel in chosen:
            workspace.remove(kernel)
            terminal.result(labelled("removed", kernel))
        terminal.json({"removed": chosen})
