"""`tileport doctor`."""

import typer

from workbench.base.errors import ToolchainError
from workbench.base.jobs import Job
from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.cli.terminal import indented, labelled
from workbench.pipeline.doctor import examine


def doctor(
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    as_json: flags.Json = False,
) -> None:
    with reporting(as_json, "doctor") as terminal:
        findings = []
        for finding in examine(python, device, gpu, Job(lambda event: terminal.event("", event))):
            findings.append(finding)
            line = labelled(finding.state, f"{finding.name}: {finding.detail}", len("skipped"))
            terminal.result(line, *([indented(finding.fix)] if finding.fix else []))
        terminal.json({"findings": [vars(finding) for finding in findings]})
        if any(finding.state == "failed" for finding in findings):
            raise typer.Exit(ToolchainError.exit_status)
