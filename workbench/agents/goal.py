"""What makes a role of the loop: its prompt, its tools, and the test of its last reply."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import ClassVar

from workbench.agents.client import ModelPrompt
from workbench.agents.desk import Desk
from workbench.agents.prompting import render_prompts
from workbench.agents.task import TaskResult
from workbench.agents.tools.toolbox import LOOKING, Tools


class Goal(ABC):
    tools: ClassVar[Tools] = LOOKING

    def __init__(self, template: str, desk: Desk, request: str = "") -> None:
        self.desk = desk
        self._template, self._subject, self._request = template, desk.subject, request

    def prompts(self, setbacks: Sequence[str], tools: Collection[str]) -> Iterable[ModelPrompt]:
        """The same request at falling lengths. Each stands alone, so no attempt pays for earlier ones."""
        desk = self.desk
        return render_prompts(self._template, desk.working, self._request, setbacks, desk.is_changed, tools)

    @abstractmethod
    def take(self, reply: str, after_tools: bool) -> None:
        """Gets a reply that calls no tool. Raises Setback unless it finishes the task."""

    @abstractmethod
    def result(self) -> TaskResult:
        """The best that there is so far."""
