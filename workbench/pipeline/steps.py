"""Takes one kernel or operator through the steps."""

from workbench.base.jobs import Job
from workbench.pipeline.kernel_passage import KernelPassage
from workbench.pipeline.operator_passage import OperatorPassage
from workbench.pipeline.passage import OnStatus, Ran, Run
from workbench.workspace.store import Outdated
from workbench.workspace.workspace import Workspace

__all__ = ["Ran", "Run", "advance"]

_TRIES_WHILE_FILES_CHANGE = 3


def advance(
    workspace: Workspace, name: str, run: Run, job: Job, on_status: OnStatus = lambda status: None
) -> Ran:
    """Raises only Cancelled. `on_status` hears of the source and the draft before the verdict is in."""
    passage = OperatorPassage if workspace.is_operator(name) else KernelPassage
    for _ in range(_TRIES_WHILE_FILES_CHANGE):
        ran = passage(workspace, name, run, job, on_status).complete()
        if not isinstance(ran.problem, Outdated):
            break
    return ran
