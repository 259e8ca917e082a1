"""The tool that words the plan's numbered steps. Only the engineer approves or skips one."""

from typing import Literal

from workbench.agents.desk import Desk
from workbench.agents.task import StepEdit
from workbench.agents.tools.tool import Tool
from workbench.model.plans import Wording


class EditStep(Tool):
    """Adds or revises a numbered step of the plan that the engineer reviews, or finishes or withdraws one of
    yours. It changes no code. Use it if the engineer asks for it, or a step no longer fits your change.
    A step with new words is to do until you `finish` it. The steps' Rust lines and the rules' risks are those
    of the engineer's file, and follow your change once it is accepted."""

    name = "edit_step"
    action: Literal["add", "revise", "finish", "withdraw"]
    number: int = 0
    """For `add`, the step that it comes after."""
    headline: str = ""
    what: str = ""
    choices: tuple[str, ...] = ()
    """All of the step's choices. They take the place of the rules' own, so repeat those that still hold."""
    risks: tuple[str, ...] = ()
    python_lines: tuple[int, ...] = ()

    @classmethod
    def is_offered(cls, desk: Desk) -> bool:
        return bool(desk.checks and desk.checks.edit_step)

    def run(self, desk: Desk) -> str:
        assert desk.checks and desk.checks.edit_step
        wording = Wording(self.headline, self.what, self.choices, self.risks)
        steps = desk.checks.edit_step(StepEdit(self.action, self.number, wording, self.python_lines))
        return f"The steps are now:\n{steps}"
