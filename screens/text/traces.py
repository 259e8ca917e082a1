"""An operator's two traces side by side, level where they first differ."""

from itertools import zip_longest
from typing import TYPE_CHECKING

from screens.text.rows import Jump, Row, fitted, row, wrap

if TYPE_CHECKING:
    from workbench.model.traces import TraceDifference, TraceRow


def trace_rows(difference: "TraceDifference", width: int, context: int | None = None) -> list[Row]:
    """With `context`, only that many events before and after the difference."""
    half = (width - 3) // 2
    before = max(difference.python_at, difference.rust_at)
    python = [*[None] * (before - difference.python_at), *difference.python_rows]
    rust = [*[None] * (before - difference.rust_at), *difference.rust_rows]
    rows = [row((fitted("Python", half), "heading"), (" │ ", "dim"), ("Rust", "heading"))]
    for index, (ours, theirs) in enumerate(zip_longest(python, rust)):
        if context is None or abs(index - before) <= context:
            rows += _level(ours, theirs, half, parts_here=index == before)
    return rows


def _level(python: "TraceRow | None", rust: "TraceRow | None", half: int, parts_here: bool) -> list[Row]:
    place, line = python.place if python else None, rust.rust_line if rust else None
    target = Jump(line, place) if line or place else None
    sides = _lines(python, place.line if place else None, half), _lines(rust, line, half)
    style, rows = "" if parts_here else "dim", list[Row]()
    for left, right in zip_longest(*sides, fillvalue=""):
        middle = (" ≠ ", "bad") if parts_here else (" │ ", "dim")
        rows.append(row((fitted(left, half), style), middle, (right, style), target=target))
    return rows


def _lines(event: "TraceRow | None", line: int | None, width: int) -> list[str]:
    text = event.text if event else ""
    parts = [text[start:stop].rstrip() for start, stop, _ in wrap(text, width - 5)]
    return [f"{(line or '') if index == 0 else '':>4} {part}" for index, part in enumerate(parts)]
