"""What was said about one kernel."""

from dataclasses import dataclass
from typing import Literal

from workbench.agents.secrets import redact

Speaker = Literal["engineer", "model", "tileport"]


@dataclass(frozen=True)
class Turn:
    """One message. `diff` is the change that it proposed, so that the model sees what a later note means."""

    speaker: Speaker
    text: str
    diff: str = ""


def rejection(note: str = "") -> Turn:
    return Turn("engineer", redact(f"I rejected that change. {note}".strip()))


def acceptance() -> Turn:
    return Turn("engineer", "I accepted that change.")
