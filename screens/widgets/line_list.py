"""A list of wrapped rows with a cursor, which draws only the lines in view."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from screens.colours import styles
from screens.rows import Row, Span, segments, width_of, wrap

_LINES_OF_CONTEXT = 2
_WIDTH_UNTIL_KNOWN = 80


class LineList(ScrollView, can_focus=True):
    """Its keys have priority and it calls back at once, so keys that arrive in a burst keep their order."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", "Down", id="list.down", priority=True),
        Binding("up,k", "move(-1)", "Up", id="list.up", priority=True),
        Binding("pagedown,ctrl+d", "page(1)", "Page down", id="list.page-down", priority=True),
        Binding("pageup,ctrl+u", "page(-1)", "Page up", id="list.page-up", priority=True),
        Binding("home,g", "move(-1000000)", "First line", id="list.first", priority=True),
        Binding("end,G", "move(1000000)", "Last line", id="list.last", priority=True),
        Binding("enter", "choose", "Go there", id="list.choose", priority=True),
    ]

    def __init__(self, id: str, rows: Sequence[Row] = (), *, always_show_cursor: bool = False) -> None:
        super().__init__(id=id)
        self.rows = rows
        self.cursor = 0
        self.when_moved: Callable[[LineList], None] = lambda source: None
        self.when_chosen: Callable[[LineList], None] = lambda source: None
        self._always_show_cursor = always_show_cursor
        self._tops = [0]
        self._laid_out_for = 0
        self._owed: Callable[[], None] | None = None  # a scroll that waits until we are shown

    @property
    def target(self) -> object:
        return self.rows[self.cursor].target if self.rows else None

    @property
    def text(self) -> str:
        return "\n".join(each.text for each in self.rows)

    @property
    def room(self) -> int:
        """The width that a row has, after the cursor's column and the scroll bar's."""
        return max((self.size.width or self._laid_out_for or _WIDTH_UNTIL_KNOWN) - 2, 1)

    @property
    def _is_hidden(self) -> bool:
        return not self.size.height or self._laid_out_for != self.size.width

    def show(self, rows: Sequence[Row], cursor: int | None = None) -> None:
        if rows != self.rows:
            self.rows = rows
            self.cursor = max(0, min(self.cursor, len(rows) - 1))
            self._lay_out()
        if cursor is not None:
            self.go_to(cursor)

    def go_to(self, index: int, *, centre: bool = False) -> None:
        before, self.cursor = self.cursor, max(0, min(index, len(self.rows) - 1))
        self.reveal(self.cursor, centre=centre)
        self.refresh_rows(before, self.cursor)

    def reveal(self, index: int, *, centre: bool = False) -> None:
        """With `centre`, a row that is out of view is brought to the upper middle."""
        height = self.size.height
        hidden = self._is_hidden
        self._owed = partial(self.reveal, index, centre=centre) if hidden else None
        if hidden or index >= len(self.rows):
            return
        context = min(_LINES_OF_CONTEXT, height // 4)
        top, bottom, now = self._tops[index] - context, self._tops[index + 1] + context, round(self.scroll_y)
        if top < now or bottom > now + height:
            self._scroll(self._tops[index] - height // 3 if centre else min(top, max(now, bottom - height)))

    def put_at_top(self, index: int) -> None:
        self._owed = partial(self.put_at_top, index) if self._is_hidden else None
        if not self._is_hidden and index < len(self._tops):
            self._scroll(self._tops[index])

    def refresh_rows(self, *indices: int) -> None:
        for index in indices:
            if 0 <= index < len(self._tops) - 1:
                top = self._tops[index] - round(self.scroll_y)
                self.refresh(Region(0, top, self.size.width, self._tops[index + 1] - self._tops[index]))

    def spans_of(self, index: int) -> Sequence[Span]:
        return self.rows[index].spans

    def margin_of(self, index: int) -> Sequence[tuple[str, str]]:
        return self.rows[index].margin

    def fill_of(self, index: int) -> str:
        return self.rows[index].fill

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works these out afresh at each use, which cost a third of drawing a line.
        self._drawing = self.rich_style, styles(self.app), round(self.scroll_y), self.has_focus
        if self._laid_out_for != self.size.width:
            self._lay_out()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        base, looks, top, focused = self._drawing
        width, line = self._laid_out_for, top + y
        if line >= self._tops[-1]:
            return Strip.blank(width, base)
        index = bisect_right(self._tops, line) - 1
        text, is_first = self.rows[index].text, line == self._tops[index]
        at_cursor = index == self.cursor and (focused or self._always_show_cursor)
        base += looks[self.fill_of(index) or (("cursor" if focused else "resting") if at_cursor else "")]
        margin = self.margin_of(index)
        start, stop, indent = wrap(text, max(width - 2, 1) - width_of(margin))[line - self._tops[index]]
        parts = [Segment("▸" if at_cursor and is_first else " ", base + looks["accent"])]
        parts += [Segment(part if is_first else " " * len(part), base + looks[look]) for part, look in margin]
        parts += [Segment(" " * indent, base)] if indent else []
        parts += segments(text, self.spans_of(index), start, stop, base, looks)
        return Strip(parts).adjust_cell_length(width, base)

    def on_resize(self) -> None:
        if self.size.width not in (0, self._laid_out_for):
            self._lay_out()
        self._owed = self._owed or partial(self.reveal, self.cursor, centre=True)
        self.on_show()

    def on_show(self) -> None:
        if self._owed:
            self._owed()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (line := offset.y + round(self.scroll_y)) < self._tops[-1]:
            self._move_to(bisect_right(self._tops, line) - 1)
            if event.chain > 1:
                self.action_choose()

    def action_move(self, rows: int) -> None:
        self._move_to(self.cursor + rows)

    def action_page(self, direction: int) -> None:
        lines = direction * max(1, self.size.height - 2 * _LINES_OF_CONTEXT)
        if self.rows:
            index = bisect_right(self._tops, self._tops[self.cursor] + lines) - 1
            self._scroll(round(self.scroll_y) + lines)
            self._move_to(index if index != self.cursor else index + direction)

    def action_choose(self) -> None:
        self.when_chosen(self)

    def _move_to(self, index: int) -> None:
        self.go_to(index)
        self.when_moved(self)

    def _scroll(self, line: int) -> None:
        self.scroll_y = self.scroll_target_y = max(0, min(line, self._tops[-1] - self.size.height))

    def _lay_out(self) -> None:
        self._laid_out_for = self.size.width or self._laid_out_for
        room = self.room
        margins = {margin: width_of(margin) for margin in {each.margin for each in self.rows}}
        heights = (len(wrap(each.text, room - margins[each.margin])) for each in self.rows)
        self._tops = [0, *accumulate(heights)]
        self.virtual_size = Size(0, self._tops[-1])
        self._scroll(round(self.scroll_y))
        self.refresh()
