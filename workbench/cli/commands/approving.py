"""The commands that approve ports, and take them out of a workspace."""

from typing import Annotated

import typer

from workbench.base.errors import BadInput
from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.cli.terminal import indented, labelled
from workbench.session import approving
from workbench.workspace.arrivals import found_beside
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace


def approve(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    kernels: flags.Kernels = None,
    operators: flags.Operators = None,
    python: flags.Python = None,
    as_json: flags.Json = False,
) -> None:
    options = RunOptions(python, operators=tuple(operators or ()))
    with reporting(as_json, "approve") as terminal, Workspace.open(directory, options) as workspace:
        outcome, is_operator = approving.approve(workspace, kernels or ()), workspace.is_operator
        for name in outcome.approved:
            terminal.result(labelled("approved", name))
        for name, reason in outcome.left.items():
            terminal.result(labelled("left", name, len("approved")), indented(reason))
        for warning in outcome.warnings:
            terminal.warning(warning)
        left = outcome.left.items()
        terminal.json(
            {
                "approved": [name for name in outcome.approved if not is_operator(name)],
                "left": [{"kernel": name, "message": why} for name, why in left if not is_operator(name)],
                "approved_operators": [name for name in outcome.approved if is_operator(name)],
                "left_operators": [
                    {"operator": name, "message": why} for name, why in left if is_operator(name)
                ],
            }
        )
        raise typer.Exit(outcome.exit_status)


def remove(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    kernels: Annotated[
        list[str] | None,
        typer.Option("--kernel", metavar="GLOB", help="The kernels to take out. Repeatable."),
    ] = None,
    operators: Annotated[
        list[str] | None,
        typer.Option("--operator", metavar="GLOB", help="The operators to take out. Repeatable."),
    ] = None,
    python: flags.Python = None,
    as_json: flags.Json = False,
) -> None:
    with reporting(as_json, "remove") as terminal:
        if not (kernels or operators):
            raise BadInput("Nothing is named to take out.", "Give --kernel GLOB or --operator GLOB.")
        with Workspace.open(directory, RunOptions(python)) as workspace:
            gone = workspace.kernels(kernels) if kernels else []
            named = workspace.operators(operators) if operators else []
            gone_operators = list(dict.fromkeys([*named, *found_beside(workspace, gone)]))
            for name in (*gone_operators, *gone):
                workspace.remove(name)
                terminal.result(labelled("removed", name))
        terminal.json({"removed": gone, "removed_operators": gone_operators})
