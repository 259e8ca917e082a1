"""Questions, and full-screen views of rows."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Input

from screens.rows import Row, fitted, plain, row, wrap
from screens.widgets.bar import Bar, Hint, hint_row
from screens.widgets.in_order import act_at_once
from screens.widgets.line_list import LineList

Answer = TypeVar("Answer")

_DIALOG_WIDTH = 76
_SECONDS_TO_CATCH_UP = 3.0


class Overlay(ModalScreen[Answer | None]):
    """Answers once, even if the key that closes it comes twice."""

    _has_answered = False

    def answer(self, result: Answer | None = None) -> None:
        if self.is_active and not self._has_answered:
            self._has_answered = True
            self.dismiss(result)

    def action_close(self) -> None:
        self.answer()


class Dialog(Overlay[Answer]):
    """A box with some rows and its keys. Escape answers None."""

    DEFAULT_CLASSES = "dialog"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", "Close", priority=True)]

    def __init__(self, title: str, rows: Sequence[Row], hints: Sequence[Hint]) -> None:
        super().__init__()
        self.body = LineList("body", rows)
        self.body.styles.height = sum(len(wrap(each.text, _DIALOG_WIDTH - 4)) for each in rows)
        self._title, self._hints = title, [*hints, ("esc", "cancel")]

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = Content(plain(self._title))
            yield self.body
            yield from self.fields()
            yield Bar("choices", lambda width: hint_row(self._hints, width))

    def fields(self) -> ComposeResult:
        yield from ()


class _Field(Input):
    async def on_key(self, event: Key) -> None:
        await act_at_once(self, event)


class Prompt(Dialog[str]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", priority=True)]

    def __init__(
        self,
        title: str,
        rows: Sequence[Row],
        verb: str,
        value: str = "",
        on_change: Callable[[str], None] | None = None,
        *,
        required: bool = False,
        keeps_spaces: bool = False,
    ) -> None:
        super().__init__(title, rows, [("enter", verb)])
        self.body.can_focus = False
        self._value, self._on_change, self._required = value, on_change, required
        self._keeps_spaces = keeps_spaces

    def fields(self) -> ComposeResult:
        self._field = _Field(self._value, compact=True)
        self._field.cursor_blink = False
        yield self._field

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._on_change:
            self._on_change(event.value)

    async def action_submit(self) -> None:
        """The keys before Enter reach the field first, and those after it wait until we are gone."""
        caught_up = asyncio.Event()
        self._field.call_later(caught_up.set)
        with contextlib.suppress(TimeoutError):  # the app is closing
            await asyncio.wait_for(caught_up.wait(), _SECONDS_TO_CATCH_UP)
        text = self._field.value if self._keeps_spaces else self._field.value.strip()
        if text or not self._required:
            self.answer(text)
        else:
            self._field.placeholder = "Type a few words first"


class Question(Dialog[str]):
    """Answers with the key of one of its hints."""

    def on_key(self, event: Key) -> None:
        if event.key in dict(self._hints):
            event.stop()
            self.answer(event.key)


class Choice(Dialog[object]):
    """Answers with the target of a row."""

    def __init__(self, title: str, rows: Sequence[Row], chosen: object) -> None:
        super().__init__(title, rows, [("enter", "choose")])
        self.body.cursor = next((index for index, each in enumerate(rows) if each.target == chosen), 0)
        self.body.when_chosen = lambda source: self.answer(source.target)


class View(Overlay[object]):
    """Fills the screen with the rows that `content` gives for a width. Enter answers with a row's target."""

    DEFAULT_CLASSES = "view"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "close", "Close", priority=True)]

    def __init__(
        self, title: str, content: Callable[[int], Sequence[Row]], hints: Sequence[Hint] = ()
    ) -> None:
        super().__init__()
        self.heading, self.content, self.hints = title, content, hints
        self.body = LineList("body")
        self.body.when_chosen = self.choose

    def compose(self) -> ComposeResult:
        yield Bar("title", lambda width: row((fitted(f" {self.heading}", width), "bold")))
        yield from self.panes()
        yield Bar("footer", lambda width: hint_row(self.hints, width, [("esc", "close")]))

    def panes(self) -> ComposeResult:
        yield self.body

    def on_resize(self) -> None:
        self.renew()

    def renew(self) -> None:
        self.body.show(self.content(self.app.size.width - 2))
        for bar in self.query(Bar):
            bar.update()

    def choose(self, source: LineList) -> None:
        if not isinstance(self.body.target, int | None):
            self.answer(self.body.target)
