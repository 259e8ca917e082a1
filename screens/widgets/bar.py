"""One line of the screen: the title, the steps, the tabs or the keys."""

from collections.abc import Callable, Sequence

from textual.strip import Strip
from textual.widget import Widget

from screens.colours import styles
from screens.rows import Piece, Row, row, segments, width_of

Hint = tuple[str, str]
"""A key, and what it does."""


class Bar(Widget):
    """`content` is given the width, and is asked again at each `update`."""

    ALLOW_SELECT = False

    def __init__(self, id: str, content: Callable[[int], Row]) -> None:
        super().__init__(id=id)
        self._content = content
        self._shown = Row()

    @property
    def text(self) -> str:
        return self._content(self.size.width).text

    def update(self) -> None:
        if self.display and self._content(self.size.width) != self._shown:
            self.refresh()

    def render_line(self, y: int) -> Strip:
        self._shown = shown = self._content(self.size.width)
        looks, base = styles(self.app), self.rich_style
        parts = segments(shown.text.replace("\n", " "), shown.spans, 0, len(shown.text), base, looks)
        return Strip(parts).adjust_cell_length(self.size.width, base)


def spread(left: Sequence[Piece], right: Sequence[Piece], width: int) -> Row:
    return row(*left, " " * max(1, width - width_of(left) - width_of(right)), *right)


def hint_row(hints: Sequence[Hint], width: int, last: Sequence[Hint] = ()) -> Row:
    """As many of the hints as fit, in their order; those in `last` are always shown."""

    def pieces(hint: Hint) -> list[Piece]:
        return [(f" {hint[0]}", "key"), f" {hint[1]} "]

    left: list[Piece] = []
    right = [piece for hint in last for piece in pieces(hint)]
    for hint in hints:
        if width_of([*left, *pieces(hint), *right]) >= width:
            break
        left += pieces(hint)
    return spread(left, right, width)
