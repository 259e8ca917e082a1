"""Follows each line's Python source through rustfmt."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from workbench.base.errors import Place
from workbench.base.rustfmt import format_rust
from workbench.translate.rust.functions import Line

# rustfmt adds and removes these, and changes nothing else but white space.
_LAYOUT = str.maketrans("", "", " \t,{}();")


def format_lines(lines: Sequence[Line]) -> tuple[str, dict[int, Place]]:
    text = format_rust(_indented([line for line, _ in lines]))
    places = [place for line, place in lines for _ in line.translate(_LAYOUT)]
    before = "".join(line.translate(_LAYOUT) for line, _ in lines)
    formatted = [line.translate(_LAYOUT) for line in text.split("\n")]
    if (after := "".join(formatted)) != before:
        moved: list[Place | None] = [None] * len(after)
        for old, new, size in SequenceMatcher(None, before, after).get_matching_blocks():
            moved[new : new + size] = places[old : old + size]
        places = moved
    line_map, position = {}, 0
    for number, (kept, line) in enumerate(zip(formatted, text.split("\n"), strict=True), 1):
        # A line of closing brackets belongs to what it closes.
        place = places[position] if kept else places[position - 1] if line.strip().startswith(")") else None
        if place:
            line_map[number] = place
        position += len(kept)
    return text, line_map


def _indented(lines: Sequence[str]) -> str:
    """Readable even where rustfmt gives up on a statement."""
    depth, result = 0, []
    for line in lines:
        is_code = not line.startswith("//")
        depth -= is_code and line.startswith("}")
        result.append("    " * depth + line if line else "")
        depth += is_code and line.endswith("{")
    return "\n".join(result) + "\n"
