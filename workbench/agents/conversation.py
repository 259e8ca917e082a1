"""What was said about one kernel."""

import difflib
from dataclasses import dataclass

from workbench.agents.secrets import redact
from workbench.base.jobs import Speaker


@dataclass(frozen=True)
class Turn:
    """One message. `diff` is the change that it proposed, so that the model sees what a later note means."""

    speaker: Speaker
    text: str
    diff: str = ""


def diff_of(old: str | None, new: str) -> str:
    """Empty for a first draft."""
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm="") if old else ()
    return redact("\n".join(list(lines)[2:]))


def rejection(note: str = "") -> Turn:
    return Turn("engineer", redact(f"I rejected that change. {note}".strip()))


def acceptance() -> Turn:
    return Turn("engineer", "I accepted that change.")
