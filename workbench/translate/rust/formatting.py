"""Follows each line's Python source through rustfmt."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from workbench.base.errors import Place
from workbench.base.rustfmt import format_rust
from workbench.translate.rust.functions import TRAILING, Line

# rustfmt adds and removes these, and changes nothing else but white space.
_LAYOUT = str.maketrans("", "", " \t,{}();")
_WIDTH = 120
_ONLY_A_SHAPE = re.compile(r"\s*// [\[(][\w ,]+[\])]")
_ASSIGNED = re.compile(r"\s*(?:let (?:mut )?)?(\w+)(?::.*)? =(?!=)")


def format_lines(lines: Sequence[Line]) -> tuple[str, dict[int, Place]]:
    lines = _formatted(lines, _indented([line for line, _ in lines]))
    if any(line.lstrip().startswith(TRAILING) for line, _ in lines):
        lines = _with_trailing_comments(lines)
        lines = _formatted(lines, "\n".join(line for line, _ in lines))
    line_map = {number: place for number, (_, place) in enumerate(lines, 1) if place}
    return "\n".join(line for line, _ in lines), line_map


def _formatted(lines: Sequence[Line], source: str) -> list[Line]:
    text = format_rust(source)
    places = [place for line, place in lines for _ in line.translate(_LAYOUT)]
    before = "".join(line.translate(_LAYOUT) for line, _ in lines)
    formatted = [line.translate(_LAYOUT) for line in text.split("\n")]
    if (after := "".join(formatted)) != before:
        moved: list[Place | None] = [None] * len(after)
        for old, new, size in SequenceMatcher(None, before, after).get_matching_blocks():
            moved[new : new + size] = places[old : old + size]
        places = moved
    result: list[Line] = []
    position = 0
    for kept, line in zip(formatted, text.split("\n"), strict=True):
        # A line of closing brackets belongs to what it closes.
        place = places[position] if kept else places[position - 1] if line.strip().startswith(")") else None
        result.append((line, place))
        position += len(kept)
    return result


def _with_trailing_comments(lines: Sequence[Line]) -> list[Line]:
    """Each goes to the end of the next line, if that is a whole statement and rustfmt would allow it.

    Else it stays above, and names its variable so as not to run on from another comment. A bare shape goes.
    """
    result: list[Line] = []
    for at, (line, place) in reversed(list(enumerate(lines))):
        if line.lstrip().startswith(TRAILING):
            line = line.replace(TRAILING, "//", 1)
            (code, own), (following, _) = result[-1], result[-2]
            joined = f"{code} {line.lstrip()}"
            is_last = following.lstrip().startswith("}")
            is_whole = code.endswith(";") or (is_last and not code.endswith("{"))
            # At the end of a block, rustfmt counts the indent twice.
            room = _WIDTH - is_last * (len(code) - len(code.lstrip()) + 2)
            # rustfmt would indent a comment below this one as far as this one.
            is_alone = "//" not in code and not following.lstrip().startswith("//")
            if is_whole and is_alone and own == place and len(joined) <= room:
                result[-1] = joined, place
                continue
            if _ONLY_A_SHAPE.fullmatch(line):
                continue
            if lines[at - 1][0].lstrip().startswith("//") and (target := _ASSIGNED.match(code)):
                line = re.sub(r"^(\s*// )(?!`|[A-Z]{4})", rf"\1`{target[1]}`: ", line)
        result.append((line, place))
    return result[::-1]


def _indented(lines: Sequence[str]) -> str:
    """Readable even where rustfmt gives up on a statement."""
    depth, result = 0, []
    for line in lines:
        is_code = not line.startswith("//")
        depth -= is_code and line.startswith("}")
        result.append("    " * depth + line if line else "")
        depth += is_code and line.endswith("{")
    return "\n".join(result) + "\n"
