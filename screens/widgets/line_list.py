"""A list of wrapped rows with a cursor, which draws only the lines in view."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region

from screens.text.rows import Row, Span, segments, width_of, wrap
from screens.widgets.canvas import FOCUSED, RESTING, Canvas, Looks, thumb

_LINES_OF_A_WHEEL_STEP = 3
_LINES_OF_CONTEXT = 2
_WIDTH_UNTIL_KNOWN = 80


class LineList(Canvas, can_focus=True):
    """A list of rows with a cursor. Its keys have priority, so those of a burst keep their order."""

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
        self.title = self.detail = ""
        self.when_moved: Callable[[], object] = lambda: None
        self.when_chosen: Callable[[], object] = lambda: None
        self._always_show_cursor = always_show_cursor
        self._framed = False
        self._tops = [0]
        self._top = 0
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
        """The width that a row has, after the cursor's column, the scroll bar's and the frame's."""
        return max((self.size.width or self._laid_out_for or _WIDTH_UNTIL_KNOWN) - 2 - self._framed, 1)

    @property
    def _height(self) -> int:
        return max(self.size.height - 2 * self._framed, 0)

    @property
    def _is_hidden(self) -> bool:
        return not self.size.height or self._laid_out_for != self.size.width

    def frame(self, framed: bool) -> None:
        if framed != self._framed:
            self._framed = framed
            self._lay_out()

    def entitle(self, detail: str) -> None:
        if detail != self.detail:
            self.detail = detail
            self.refresh(Region(0, 0, self.size.width, 1))

    def show(self, rows: Sequence[Row], cursor: int | None = None) -> None:
        if rows != self.rows:
            self.rows = rows
            self.cursor = max(0, min(self.cursor, len(rows) - 1))
            self._lay_out()
        if cursor is not None:
            self.go_to(cursor)

    def follow(self, rows: Sequence[Row], streaming: bool) -> None:
        """Shows a stream to its end, unless the person has moved up to read."""
        following = streaming and (not self.has_focus or self.cursor >= len(self.rows) - 1)
        cursor = len(rows) - 1 if following else None
        here = self.rows[self.cursor] if self.rows else Row()
        if not following and here.text and here not in rows[self.cursor : self.cursor + 1]:
            # Lines of progress come and go above the one that is being read.
            same = (index for index, each in enumerate(rows) if each == here)
            cursor = min(same, key=lambda index: abs(index - self.cursor), default=None)
        self.show(rows, cursor)

    def go_to(self, index: int, *, centre: bool = False) -> None:
        before, self.cursor = self.cursor, max(0, min(index, len(self.rows) - 1))
        self.reveal(self.cursor, centre=centre)
        self.refresh_rows(before, self.cursor)

    def find(self, text: str) -> bool:
        """Moves to the next row that has the text, in any case, going round at the end."""
        around = ((self.cursor + step) % len(self.rows) for step in range(1, len(self.rows) + 1))
        index = next((each for each in around if text.casefold() in self.rows[each].text.casefold()), None)
        if index is not None:
            self.go_to(index, centre=True)
            self.when_moved()
        return index is not None

    def reveal(self, index: int, *, centre: bool = False) -> None:
        """With `centre`, a row that is out of view is brought to the upper middle."""
        height = self._height
        hidden = self._is_hidden
        self._owed = partial(self.reveal, index, centre=centre) if hidden else None
        if hidden or index >= len(self.rows):
            return
        context = min(_LINES_OF_CONTEXT, height // 4)
        top, bottom, now = self._tops[index] - context, self._tops[index + 1] + context, self._top
        if top < now or bottom > now + height:
            self._scroll(self._tops[index] - height // 3 if centre else min(top, max(now, bottom - height)))

    def put_at_top(self, index: int) -> None:
        self._owed = partial(self.put_at_top, index) if self._is_hidden else None
        if not self._is_hidden and index < len(self._tops):
            self._scroll(self._tops[index])

    def refresh_rows(self, *indices: int) -> None:
        for index in indices:
            if 0 <= index < len(self._tops) - 1:
                top, height = self._tops[index] - self._top, self._tops[index + 1] - self._tops[index]
                if -height < top < self._height:
                    self.refresh(Region(0, top + self._framed, self.size.width, height))

    def spans_of(self, index: int) -> Sequence[Span]:
        return self.rows[index].spans

    def margin_of(self, index: int) -> Sequence[tuple[str, str]]:
        return self.rows[index].margin

    def fill_of(self, index: int) -> str:
        return self.rows[index].fill

    def draw(self, lines: range, base: Style, looks: Looks) -> Iterator[list[Segment]]:
        if self._laid_out_for != self.size.width:
            self._lay_out()
        width, height, room, framed = self._laid_out_for, self._height, self.room, self._framed
        frame = FOCUSED if self.has_focus else RESTING
        edge = base + looks[frame.look if framed else "quiet"]
        side, filled = Segment(frame.side if framed else " ", edge), thumb(self._top, height, self._tops[-1])
        for y in (line - framed for line in lines):
            if y < 0:
                yield frame.top(self.title, self.detail, width, base, looks)
            elif y >= height:
                yield frame.bottom(width, base, looks)
            else:
                right = Segment("█", edge) if y in filled else side
                yield [*[side] * framed, *self._line(self._top + y, room, base, looks), right]

    def on_resize(self) -> None:
        if self.size.width not in (0, self._laid_out_for):
            self._lay_out()
        self._scroll(self._top)
        self._owed = self._owed or partial(self.reveal, self.cursor, centre=True)
        self.on_show()

    def on_show(self) -> None:
        if self._owed:
            self._owed()

    def on_click(self, event: events.Click) -> None:
        y = event.y - self._framed
        if 0 <= y < self._height and (line := y + self._top) < self._tops[-1]:
            self._move_to(bisect_right(self._tops, line) - 1)
            if event.chain > 1:
                self.action_choose()

    def on_mouse_scroll_down(self) -> None:
        self._scroll(self._top + _LINES_OF_A_WHEEL_STEP)

    def on_mouse_scroll_up(self) -> None:
        self._scroll(self._top - _LINES_OF_A_WHEEL_STEP)

    def action_move(self, rows: int) -> None:
        self._move_to(self.cursor + rows)

    def action_page(self, direction: int) -> None:
        lines = direction * max(1, self._height - 2 * _LINES_OF_CONTEXT)
        if self.rows:
            index = bisect_right(self._tops, self._tops[self.cursor] + lines) - 1
            self._scroll(self._top + lines)
            self._move_to(index if index != self.cursor else index + direction)

    def action_choose(self) -> None:
        self.when_chosen()

    def _line(self, line: int, room: int, base: Style, looks: Looks) -> list[Segment]:
        """The cursor's column, and `room` more."""
        if line >= self._tops[-1]:
            return [Segment(" " * (room + 1), base)]
        index = bisect_right(self._tops, line) - 1
        text, is_first = self.rows[index].text, line == self._tops[index]
        at_cursor = index == self.cursor and (self.has_focus or self._always_show_cursor)
        if fill := self.fill_of(index) or (at_cursor and ("cursor" if self.has_focus else "resting")):
            base += looks[fill]
        margin = self.margin_of(index)
        left = room - width_of(margin)
        start, stop, indent = wrap(text, left)[line - self._tops[index]]
        parts = [Segment("▸", base + looks["accent"]) if at_cursor and is_first else Segment(" ", base)]
        parts += [Segment(part if is_first else " " * len(part), base + looks[look]) for part, look in margin]
        parts += [Segment(" " * indent, base)] if indent else []
        parts += segments(text, self.spans_of(index), start, stop, base, looks)
        spare = left - indent - cell_len(text[start:stop])
        if spare < 0:
            return Segment.adjust_line_length(parts, room + 1)
        return [*parts, Segment(" " * spare, base)]

    def _move_to(self, index: int) -> None:
        self.go_to(index)
        self.when_moved()

    def _scroll(self, line: int) -> None:
        top = max(0, min(line, self._tops[-1] - self._height))
        if top != self._top:
            self._top = top
            self.refresh()

    def _lay_out(self) -> None:
        self._laid_out_for = self.size.width or self._laid_out_for
        room = self.room
        rooms = {margin: room - width_of(margin) for margin in {each.margin for each in self.rows}}
        heights = [len(wrap(each.text, rooms[each.margin])) for each in self.rows]
        self._tops = [0, *accumulate(heights)]
        self._scroll(self._top)
        self.refresh()
