"""`steps.json`: what people and models have written about a plan's steps, and what was decided."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from workbench.model.plans import Wording

ADDED = "added-"


@dataclass(frozen=True)
class StepNote:
    """`decided_on` is a digest of the step as it was when approved, and `worded_on` of the rules' step.

    `awaits` says that it was worded after the last approval of the whole plan, which does not cover it.
    `was_approved` says that words of it were approved before these, so a model may not withdraw it.
    An added step stands after the one whose key is `after`, and `lines` are its modules and lines.
    """

    wording: Wording = field(default_factory=Wording)
    author: Literal["rules", "model", "person"] = "rules"
    worded_on: str = ""
    is_to_do: bool = False
    awaits: bool = False
    decision: Literal["", "approved", "skipped"] = ""
    decided_on: str = ""
    after: str = ""
    lines: tuple[tuple[str, int], ...] = ()
    was_approved: bool = False


@dataclass(frozen=True)
class StepNotes:
    """By the key of the step."""

    notes: Mapping[str, StepNote] = field(default_factory=dict)

    def of(self, key: str) -> StepNote:
        return self.notes.get(key, StepNote())

    def with_note(self, key: str, note: StepNote) -> Self:
        """A blank note takes the step's away."""
        notes = {**self.notes, key: note}
        return replace(self, notes={name: each for name, each in notes.items() if each != StepNote()})

    def settled(self) -> Self:
        """As they are once the whole plan is approved."""
        notes = StepNotes()
        for key, note in self.notes.items():
            kept = note if note.decision == "skipped" else replace(note, decision="", decided_on="")
            notes = notes.with_note(key, replace(kept, awaits=False))
        return replace(self, notes=notes.notes)
