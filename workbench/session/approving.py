"""Approves, without a screen, whatever has passed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from workbench.base.errors import TileportError, ToolchainError
from workbench.base.jobs import Job
from workbench.pipeline import review
from workbench.pipeline.checks import renew_crate
from workbench.workspace.plan.steps import warnings_of_steps
from workbench.workspace.workspace import Workspace


@dataclass
class Approved:
    """The result of `approve`. `left` says why each other kernel or operator was not approved."""

    approved: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return 1 if self.left else 0


def approve(workspace: Workspace, patterns: Sequence[str] = ()) -> Approved:
    """Approves those whose last verdict is a pass and is about their files as they are now."""
    result, chosen = Approved(), workspace.chosen(patterns)
    for name in (*chosen.kernels, *chosen.operators):
        try:
            obstacle = _approve(workspace, name)
        except ToolchainError:
            raise
        except TileportError as error:
            obstacle = str(error)
        if not obstacle:
            result.approved.append(name)
            result.warnings += warnings_of_steps(workspace.status(name))
        elif not workspace.analysed(name, Job()).is_incidental:
            result.left[name] = obstacle
    return result


def _approve(workspace: Workspace, name: str) -> str:
    """Says what stands in the way, if anything."""
    workspace.analyse(name)
    status = workspace.status(name)
    if status.verdict == "passed":
        review.approve(workspace, status)
        if workspace.is_operator(name):
            now = workspace.status(name)
            return "" if now.approved else now.lack_of_approval
        # `check` left the tests of edited Rust as they were.
        if status.drafted_by != "rules" and not status.approved:
            renew_crate(workspace, status, Job())
    if status.verdict == "passed" or status.approved:
        return ""
    if status.finding or status.known_failure:
        return f"Its verdict is {status.verdict}."
    return f"{status.message} Run `tileport check` first."
