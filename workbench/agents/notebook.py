"""How far an agent's task has got. It is stored after each step, so that the task can go on after a kill."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from workbench.agents.conversation import Turn
from workbench.agents.usage import Usage


@dataclass
class TaskState:
    """`rust` and `plan` are the working copy, or None where that is the engineer's text.

    Once a tool is called, the first prompt stays as it is: `openings` has its system and user text at each
    length, and `messages` what followed. Until then `setbacks` and `corrections` go into the prompt.
    `passed` is the Rust and the plan that last passed, and `news` what the model has yet to be told.
    """

    rust: str | None = None
    plan: str | None = None
    openings: list[tuple[str, str]] = field(default_factory=list)
    messages: list[dict[str, Any]] = field(default_factory=list)
    setbacks: list[str] = field(default_factory=list)
    corrections: list[str] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    passed: tuple[str, str | None] | None = None
    news: str = ""


@dataclass(frozen=True)
class Notebook:
    """A task's state, with the ways to store it and to log each text that leaves the machine."""

    state: TaskState = field(default_factory=TaskState)
    save: Callable[[], None] = lambda: None
    log_sent: Callable[[str, str], None] = lambda label, text: None
