"""What was said about one kernel, in the form in which it is stored."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from workbench.agents.secrets import redact
from workbench.errors import BadInput

VERSION = 1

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


def conversation_to_json(turns: Iterable[Turn]) -> dict[str, Any]:
    return {"version": VERSION, "turns": [asdict(turn) for turn in turns]}


def conversation_from_json(stored: object) -> tuple[Turn, ...]:
    match stored:
        case {"version": int(version)} if version > VERSION:
            cause = f"the conversation is of version {version}, and this tileport reads version {VERSION}"
            raise BadInput(cause, "Upgrade tileport.")
        case {"version": int(), "turns": list(turns)} if all(map(_is_turn, turns)):
            return tuple(Turn(turn["speaker"], turn["text"], turn["diff"]) for turn in turns)
    raise BadInput("the stored conversation is damaged", "Restore it from the history, or delete it.")


def _is_turn(stored: object) -> bool:
    match stored:
        case {"speaker": speaker, "text": str(), "diff": str()}:
            return speaker in get_args(Speaker)
    return False
