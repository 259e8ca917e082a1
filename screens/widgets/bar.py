"""One line of the screen: the title, the steps, the tabs or the keys."""

from collections.abc import Callable, Iterable, Sequence

from rich.segment import Segment
from rich.style import Style

from screens.text.rows import Piece, Row, row, segments, width_of
from screens.widgets.canvas import Canvas, Looks

Hint = tuple[str, str]
"""A key, and what it does."""


class Bar(Canvas):
    """One line of text. `content` is given the width, and is asked again at each `update`."""

    def __init__(self, id: str, content: Callable[[int], Row]) -> None:
        super().__init__(id=id)
        self._content = content
        self._shown = Row()
        self._width = 0

    def update(self) -> None:
        if self._renew():
            self.refresh()

    def draw(self, lines: range, base: Style, looks: Looks) -> Iterable[list[Segment]]:
        if self._width != self.size.width:
            self._renew()
        text = self._shown.text.replace("\n", " ")
        parts = segments(text, self._shown.spans, 0, len(text), base, looks)
        return [Segment.adjust_line_length(parts, self._width, base) for _ in lines]

    def _renew(self) -> bool:
        before, self._width = self._shown, self.size.width
        self._shown = self._content(self._width)
        return self._shown != before


def spread(left: Sequence[Piece], right: Sequence[Piece], width: int) -> Row:
    return row(*left, " " * max(1, width - width_of(left) - width_of(right)), *right)


def hint_row(hints: Sequence[Hint], width: int, last: Sequence[Hint] = ()) -> Row:
    """As many of the hints as fit, in their order; those in `last` are always shown."""

    def pieces(hint: Hint) -> list[Piece]:
        return [(f" {hint[0]}", "key"), f" {hint[1]} "]

    left: list[Piece] = []
    right = [piece for hint in last for piece in pieces(hint)]
    room = width - width_of(right)
    for hint in hints:
        if (room := room - width_of(pieces(hint))) <= 0:
            break
        left += pieces(hint)
    return spread(left, right, width)
