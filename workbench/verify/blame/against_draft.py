"""Compares a failing port's data flow with that of the rules' draft.

A safe port differs from its original in every index, so only the draft shows which difference is new.
This chooses the line that is shown, and never a verdict.
"""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from workbench.base.errors import Place
from workbench.model.reports import IrDifference
from workbench.verify.blame.lines import rust_line_of
from workbench.verify.cpu_cases import CpuAnswer, FlowAnswer


@dataclass(frozen=True)
class ReferenceDraft:
    rust: str
    line_map: Mapping[int, Place]


def at_an_edit(
    finding: CpuAnswer, draft: ReferenceDraft, rust: str, line_map: Mapping[int, Place]
) -> CpuAnswer:
    """Where the draft passes, only an edited line can be at fault, so the nearest of those is named."""
    old, new = ([line.partition("//")[0].strip() for line in text.split("\n")] for text in (draft.rust, rust))
    edits = [
        each
        for each in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if each[0] != "equal"
    ]
    edited = [number + 1 for *_, start, end in edits for number in range(start, end) if new[number]]
    is_cut = any(any(old[first:last]) and not any(new[start:end]) for _, first, last, start, end in edits)
    if is_cut or not edited or not (blamed := finding.rust_line):
        return finding
    line = min(edited, key=lambda number: abs(number - blamed))
    place = finding.python_place if line == blamed else line_map.get(line, finding.python_place)
    mismatch = finding.mismatch
    if mismatch and mismatch.parting:
        mismatch = replace(mismatch, parting=replace(mismatch.parting, python_place=place, rust_line=line))
    return replace(finding, mismatch=mismatch, python_place=place, rust_line=line)


def retold(flow: FlowAnswer, draft: ReferenceDraft, line_map: Mapping[int, Place], start: int) -> FlowAnswer:
    """`flow` has the draft for its original. The result has Python places, and says what it compares."""

    def retell(found: IrDifference) -> IrDifference:
        place = draft.line_map.get(found.python_place.line) if found.python_place else None
        message = re.sub(r"\b([Tt]he) original\b", r"\1 rules' draft", found.message)
        is_lost = found.kind == "memory" and message.endswith("which the port lacks.")
        line = rust_line_of(place, line_map, start) if is_lost else found.rust_line
        return IrDifference(message, place, line, found.kind)

    return replace(flow, differences=tuple(map(retell, flow.differences)))
