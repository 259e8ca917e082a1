"""What was said about one kernel."""

from dataclasses import dataclass
from typing import Literal

from workbench.agents.secrets import redact

Speaker = Literal["engineer", "model", "tileport"]


@dataclass(frozen=True)
class Turn:
    """`diff` is the change that was proposed, kept so that the model can see what a later note is about."""

    speaker: Speaker
    text: str
    diff: str = ""


def rejection(note: str = "") -> Turn:
    return Turn("engineer", redact(f"I rejected that change. {note}".strip()))


def acceptance() -> Turn:
    return Turn("engineer", "I accepted that change.")
