"""Compares a failing port's data flow with that of the rules' draft.

A safe port differs from its original in every index, so only the draft shows which difference is new.
This chooses the line that is shown, and never a verdict.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from workbench.base.errors import Place
from workbench.model.reports import IrDifference
from workbench.verify.blame.lines import rust_line_of
from workbench.verify.cpu_cases import FlowAnswer


@dataclass(frozen=True)
class ReferenceDraft:
    rust: str
    line_map: Mapping[int, Place]


def retold(flow: FlowAnswer, draft: ReferenceDraft, line_map: Mapping[int, Place], start: int) -> FlowAnswer:
    """`flow` has the draft for its original. The result has Python places, and says what it compares."""

    def retell(found: IrDifference) -> IrDifference:
        place = draft.line_map.get(found.python_place.line) if found.python_place else None
        message = re.sub(r"\b([Tt]he) original\b", r"\1 rules' draft", found.message)
        is_lost = found.kind == "memory" and message.endswith("which the port lacks.")
        line = rust_line_of(place, line_map, start) if is_lost else found.rust_line
        return IrDifference(message, place, line, found.kind)

    return replace(flow, differences=tuple(map(retell, flow.differences)))
