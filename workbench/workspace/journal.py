"""The task that an agent has in hand, and what was sent for it. No git repository has either."""

import contextlib
from dataclasses import dataclass, field

from workbench.agents.notebook import Notebook, TaskState
from workbench.agents.usage import Usage
from workbench.base.errors import BadInput
from workbench.workspace import records
from workbench.workspace.files import cannot_write, digest, read_text, write_text
from workbench.workspace.layout import KernelLayout
from workbench.workspace.records import Step

SENT_MARK = "━━ "


@dataclass
class AgentTask:
    """`rust` and `plan` are the engineer's texts, from which the working copy started.

    `billed` is the part of the usage that the port's record has.
    `session` names an outside agent's connection.
    """

    request: str
    text: str
    step: Step
    by: str
    rust: str
    plan: str
    state: TaskState = field(default_factory=TaskState)
    billed: Usage = field(default_factory=Usage)
    session: str = ""
    is_done: bool = False


class Journal:
    """A port has one for tileport's own model, and one for outside agents."""

    def __init__(self, layout: KernelLayout, *, outside: bool = False) -> None:
        self.path, self._sent = layout.journals[2:] if outside else layout.journals[:2]

    def read(self) -> AgentTask | None:
        """A damaged one counts as missing, since nothing of the engineer's is in it."""
        with contextlib.suppress(BadInput):
            return records.load(AgentTask, read_text(self.path) or "", self.path)
        return None

    def unfinished(self) -> AgentTask | None:
        return task if (task := self.read()) and not task.is_done else None

    def begin(self, task: AgentTask) -> AgentTask:
        write_text(self._sent, None)
        self.write(task)
        return task

    def write(self, task: AgentTask) -> None:
        write_text(self.path, records.dump(task))

    def notebook(self, task: AgentTask) -> Notebook:
        """Each request repeats the messages of the one before, which are logged only once."""
        logged: set[str] = set()

        def log_once(label: str, text: str) -> None:
            if (key := digest(label + text)) not in logged:
                logged.add(key)
                self.log_sent(label, text)

        return Notebook(task.state, lambda: self.write(task), log_once)

    def log_sent(self, label: str, text: str) -> None:
        try:
            with self._sent.open("a", encoding="utf-8", errors="replace") as file:
                file.write(f"{SENT_MARK}{label}\n{text}\n\n")
        except OSError as error:
            raise cannot_write(self._sent, error) from error

    def sent(self) -> str:
        return read_text(self._sent) or ""
