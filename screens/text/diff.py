"""A unified diff: every changed line, in syntax colours, with the changed words picked out."""

from collections.abc import Callable, Sequence

from screens.text.rows import Piece, Row, Span, row
from screens.text.syntax import ColouredCode, LanguageName, source
from workbench.workspace.diffs import Hunk, hunks

_CONTEXT = 3


def diff_rows(
    old: str, new: str, language: LanguageName, label: Callable[[int], Sequence[Piece]] = lambda index: ()
) -> list[Row]:
    """Each row's target is the index of its hunk. `label` gives the start of a hunk's heading."""
    before, after, found = source(old, language), source(new, language), hunks(old, new)
    rows: list[Row] = []
    shown_to = 0
    for index, hunk in enumerate(found):
        rows += [Row(target=index)] if index else []
        rows.append(row(*label(index), (f"line {hunk.new_start + 1}", "heading"), target=index))
        lead_in = range(max(shown_to, hunk.new_start - _CONTEXT), hunk.new_start)
        rows += [_line(after, line, " ", index) for line in lead_in]
        rows += _changed(before, after, hunk, index)
        end = hunk.new_start + len(hunk.added)
        limit = found[index + 1].new_start if index + 1 < len(found) else len(after.lines) if new else 0
        shown_to = min(end + _CONTEXT, limit)
        rows += [_line(after, line, " ", index) for line in range(end, shown_to)]
    return rows


def _changed(before: ColouredCode, after: ColouredCode, hunk: Hunk, index: int) -> list[Row]:
    removed, added = [], []
    for offset in range(max(len(hunk.removed), len(hunk.added))):
        old_line, new_line = hunk.start + offset, hunk.new_start + offset
        gone: tuple[Span, ...] = ()
        come: tuple[Span, ...] = ()
        if len(hunk.removed) == len(hunk.added):
            old, new = before.lines[old_line], after.lines[new_line]
            start = _shared_start(old, new)
            end = _shared_start(old[start:][::-1], new[start:][::-1])
            gone, come = ((start, len(old) - end, "removed-word"),), ((start, len(new) - end, "added-word"),)
        removed += [_line(before, old_line, "-", index, gone)] if offset < len(hunk.removed) else []
        added += [_line(after, new_line, "+", index, come)] if offset < len(hunk.added) else []
    return removed + added


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))


def _line(code: ColouredCode, line: int, sign: str, hunk: int, stressed: tuple[Span, ...] = ()) -> Row:
    fill, style = {"+": ("added", "good"), "-": ("removed", "bad"), " ": ("", "")}[sign]
    margin = (f"{line + 1:>4} ", "dim"), (f"{sign} ", style)
    return Row(code.lines[line], code.spans(line) + stressed, fill, hunk, margin)
