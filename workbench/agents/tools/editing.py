"""The tools that change the working copy. It is all that an agent can change."""

import difflib
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from workbench.agents import replies
from workbench.agents.desk import Desk
from workbench.agents.replies import Setback
from workbench.agents.tools.tool import Tool

_DIFF_LINES = 40


class Replacement(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)
    old: str
    """Text that occurs in the file exactly once. Spaces count."""
    new: str


class _Change(Tool):
    file: Literal["rust", "plan"] = "rust"
    """From a changed plan the rules write the Rust anew, without your edits of it."""

    def _put(self, desk: Desk, text: str) -> str:
        before = desk.rust, desk.plan
        if self.file == "plan":
            desk.replan(text)
        else:
            desk.write(text)
        if (desk.rust, desk.plan) == before:
            raise Setback("That changes nothing.")
        said = []
        if self.file == "plan":  # the rules write it anew too, and say in it what they have dropped
            said += ["The plan is changed:", *_diff(before[1], desk.plan)[:_DIFF_LINES]]
        if desk.rust == before[0]:
            said += ["The Rust is as it was."]
        elif before[0] and len(diff := _diff(before[0], desk.rust)) <= _DIFF_LINES:
            said += ["The Rust is changed, and not checked yet:", *diff]
        else:
            said += [f"The Rust has {len(desk.rust.splitlines())} lines now, and is not checked yet."]
        return "\n".join(said)


def _diff(old: str, new: str) -> list[str]:
    return list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm=""))[2:]


class EditFile(_Change):
    """Replaces text in your working copy of this unit's Rust or plan. All are made in order, or none."""

    name = "edit"
    edits: list[Replacement] = Field(min_length=1, max_length=50)

    def run(self, desk: Desk) -> str:
        if not (current := desk.plan if self.file == "plan" else desk.rust):
            raise Setback(f"There is no {self.file} file to edit yet.")
        edits = [replies.TextEdit(each.old, each.new) for each in self.edits]
        return self._put(desk, replies.apply_edits(edits, current))


class WriteFile(_Change):
    """Replaces the whole of your working copy of this unit's Rust or plan."""

    name = "write"
    text: str = Field(max_length=500_000)

    def run(self, desk: Desk) -> str:
        return self._put(desk, self.text.rstrip() + "\n")
