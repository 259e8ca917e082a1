"""Rows of styled text. All text reaches the terminal through here, with no markup and no control codes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len, get_character_cell_size, set_cell_size
from rich.segment import Segment
from rich.style import Style

from workbench.base.errors import Place

Span = tuple[int, int, str]
Piece = str | tuple[str, str]
"""Text, or text and the name of its style."""

# The controls that reorder text are among these: they could make code read other than it compiles.
_UNSHOWABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LEAST_ROOM = 12
_LINK = "↵"  # it begins the last words of a row, which stay together


class Row(NamedTuple):
    """A line of styled text, which may be wrapped when it is drawn."""

    text: str = ""
    spans: tuple[Span, ...] = ()
    fill: str = ""  # styles the whole width
    target: object = None  # where Enter leads
    margin: tuple[tuple[str, str], ...] = ()  # never wrapped


class Jump(NamedTuple):
    """A row's target in the code."""

    rust_line: int | None
    python_place: Place | None


def visible(text: str) -> str:
    """Puts one harmless character in the place of each that a terminal would obey."""

    def picture(found: re.Match[str]) -> str:
        code = ord(found[0])
        return chr(0x2400 + code) if code < 0x20 else "\ufffd"

    return _UNSHOWABLE.sub(picture, text)


def plain(text: str) -> str:
    return visible(text.replace("\r\n", "\n").expandtabs(4))


def row(*pieces: Piece, fill: str = "", target: object = None) -> Row:
    text, spans = "", []
    for piece in pieces:
        part, style = (piece, "") if isinstance(piece, str) else piece
        start, text = len(text), text + plain(part)
        if style:
            spans.append((start, len(text), style))
    return Row(text, tuple(spans), fill, target)


def paragraph(text: str, style: str = "", indent: int = 0, target: object = None) -> list[Row]:
    return [row(" " * indent, (line, style), target=target) for line in text.rstrip("\n").split("\n")]


def heading(text: str, *more: Piece) -> Row:
    return row((text, "heading"), *more)


def width_of(pieces: Iterable[Piece]) -> int:
    return sum(cell_len(piece if isinstance(piece, str) else piece[0]) for piece in pieces)


def fitted(text: str, width: int) -> str:
    """Padded or cut to exactly this width."""
    if width < 1:
        return ""
    text = plain(text).replace("\n", " ")
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


@lru_cache(maxsize=2048)
def _wrap_long(text: str, width: int) -> tuple[tuple[int, int, int], ...]:
    lines = []
    offset = 0
    for part in text.split("\n"):
        depth = len(part) - len(part.lstrip(" #/"))
        hanging = max(0, min(depth + 2 if depth else 0, width // 2, width - _LEAST_ROOM))
        start = indent = 0
        while (stop := _fitting(part, start, width - indent)) < len(part):
            space = part.rfind(" ", max(start, depth) + (stop - start) // 3, stop)
            stop = space + 1 if space > start else stop
            if (link := part.rfind(_LINK, start, stop)) > max(start, depth):
                stop = link
            lines.append((offset + start, offset + stop, indent))
            start, indent = stop, hanging
        lines.append((offset + start, offset + len(part), indent))
        offset += len(part) + 1
    return tuple(lines)


def wrap(text: str, width: int) -> Sequence[tuple[int, int, int]]:
    """Start, stop and indentation of each line that the text needs. Nothing is ever cut off."""
    if len(text) <= width and text.isascii() and "\n" not in text:
        return ((0, len(text), 0),)
    return _wrap_long(text, max(width, 2))


def _fitting(text: str, start: int, room: int) -> int:
    if text[start : start + room].isascii():
        return start + room
    for index in range(start, len(text)):
        room -= get_character_cell_size(text[index])
        if room < 0:
            return max(index, start + 1)
    return len(text)


def segments(
    text: str, spans: Sequence[Span], start: int, stop: int, base: Style, styles: Mapping[str, Style]
) -> list[Segment]:
    inside = [span for span in spans if span[0] < stop and span[1] > start]
    edges = sorted({start, stop, *(edge for span in inside for edge in span[:2] if start < edge < stop)})
    made = []
    for left, right in pairwise(edges):
        style = base
        for span in inside:
            if span[0] <= left < span[1]:
                style += styles[span[2]]
        made.append(Segment(text[left:right], style))
    return made
