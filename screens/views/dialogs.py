"""Questions, and full-screen views of rows."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Input

from screens.text.rows import Jump, Row, fitted, plain, row, wrap
from screens.widgets.bar import Bar, Hint, hint_row
from screens.widgets.key_order import act_at_once
from screens.widgets.line_list import LineList

Answer = TypeVar("Answer")

_DIALOG_WIDTH = 76
_SECONDS_TO_CATCH_UP = 3.0


class Overlay(ModalScreen[None], Generic[Answer]):
    """A screen over the main one. It answers once, even if the key that closes it comes twice."""

    _has_answered = False
    _then: Callable[[Answer], Any] | None = None

    def open(self, app: App[Any], then: Callable[[Answer], Any] | None = None) -> None:
        """`then` gets the answer before the next key is acted on, and is not called without one."""
        self._then = then
        app.push_screen(self)

    def answer(self, result: Answer | None = None) -> None:
        if self.is_active and not self._has_answered:
            self._has_answered = True
            if self._then and result is not None:
                self.app.call_next(self._then, result)
            self.dismiss()

    def action_close(self) -> None:
        self.answer()


class Dialog(Overlay[Answer]):
    """A box with some rows and its keys. Escape closes it without an answer."""

    DEFAULT_CLASSES = "dialog"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", "Close", priority=True)]

    def __init__(self, title: str, rows: Sequence[Row], hints: Sequence[Hint], *fields: Input) -> None:
        super().__init__()
        self.body, self._fields = LineList("body", rows), fields
        self.body.styles.height = sum(len(wrap(each.text, _DIALOG_WIDTH - 4)) for each in rows)
        self._title, self._hints = title, [*hints, ("esc", "cancel")]

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = Content(plain(self._title))
            yield self.body
            yield from self._fields
            yield Bar("choices", lambda width: hint_row(self._hints, width))


class _PromptInput(Input):
    async def on_key(self, event: Key) -> None:
        await act_at_once(self, event)


class PromptDialog(Dialog[str]):
    """A dialog that answers with a line of text. `on_change` follows the typing."""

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
        self._field = _PromptInput(value, compact=True)
        super().__init__(title, rows, [("enter", verb)], self._field)
        self.body.can_focus = self._field.cursor_blink = False
        self._on_change, self._required, self._keeps_spaces = on_change, required, keeps_spaces

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._on_change:
            self._on_change(event.value)

    def action_close(self) -> None:
        self.answer("" if self._on_change else None)  # takes back what was typed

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


class QuestionDialog(Dialog[str]):
    """A dialog that answers with the key of one of its hints."""

    def on_key(self, event: Key) -> None:
        if event.key in dict(self._hints):
            event.stop()
            self.answer(event.key)


class ChoiceDialog(Dialog[Any]):
    """A dialog that answers with the target of a row."""

    def __init__(self, title: str, rows: Sequence[Row], chosen: object) -> None:
        super().__init__(title, rows, [("enter", "choose")])
        self.body.cursor = next((index for index, each in enumerate(rows) if each.target == chosen), 0)
        self.body.when_chosen = lambda: self.answer(self.body.target)


class FullView(Overlay[Any]):
    """A whole screen of the rows that `content` gives for a width. Enter answers with a row's jump."""

    DEFAULT_CLASSES = "view"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "close", priority=True)]

    def __init__(self, title: str, content: Callable[[int], Sequence[Row]]) -> None:
        super().__init__()
        self.heading, self.content = title, content
        bindings = Binding.make_bindings(self.BINDINGS)
        self.hints = [(each.key, each.description) for each in bindings if each.description]
        self.body = LineList("body")
        self.lists, self.body.when_chosen = [self.body], self.choose

    def compose(self) -> ComposeResult:
        yield Bar("title", lambda width: row((fitted(f" {self.heading}", width), "bold")))
        yield from self.lists
        yield Bar("footer", lambda width: hint_row(self.hints, width, [("esc", "close")]))

    def on_resize(self) -> None:
        self.renew()

    def follows(self, changed: set[str], kernel: str) -> bool:
        """Whether it is drawn again now that these have changed. `kernel` is the one on the main screen."""
        return type(self) is FullView and kernel in changed

    def renew(self) -> None:
        self.body.show(self.content(self.app.size.width - 2))
        for bar in self.query(Bar):
            bar.update()

    def choose(self) -> None:
        if isinstance(self.body.target, Jump):
            self.answer(self.body.target)
