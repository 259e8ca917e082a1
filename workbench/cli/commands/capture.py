"""`tileport capture`."""

import shlex
from typing import Annotated

import typer

from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.intake.capture import command as recording


def capture(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND", help="A script or a test run.")],
    output: flags.Output,
    device: flags.Device = "auto",
    arch: flags.PretendedArch = None,
    effort: flags.Effort = 1,
) -> None:
    with reporting() as terminal:
        captured = recording.capture(command, output, device, arch, effort, terminal.note)
        for warning in captured.warnings:
            terminal.warning(warning)
        if captured.interpreted:
            terminal.note(f"Launches run on the CPU: {captured.interpreted}.")
        if launches := captured.launches:
            kernels = len({launch.kernel for launch in launches})
            counts = f"Launches recorded: {len(launches)}. Kernels: {kernels}."
            if calls := captured.calls:
                counts += f" Calls: {len(calls)}. Operators: {len({call.operator for call in calls})}."
            terminal.note(f"{counts} New: {captured.added}.")
            terminal.note(f"Next: tileport --launches {shlex.quote(str(output))}")
        raise typer.Exit(captured.status)
