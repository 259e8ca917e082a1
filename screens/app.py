"""The workbench as a Textual app."""

import asyncio
import contextlib
import gc
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen

from screens import escape_key, keys
from screens.bookmark import Bookmark, Bookmarker
from screens.engine import Engine
from screens.hangup import ending_with_the_terminal
from screens.main_screen import MainScreen
from screens.panes.editor import EditorPane
from screens.state import FILTERS, PANES, ScreenState
from screens.text.colours import DARK, LIGHT
from screens.views.dialogs import FullView
from workbench.base.errors import TileportError
from workbench.workspace.directory import Directory
from workbench.workspace.options import Intake, RunOptions

_SECONDS_BETWEEN_REDRAWS = 0.04
_SECONDS_BETWEEN_BOOKMARKS = 0.5
_SECONDS_TO_OPEN = 2.0


class BoardChanged(Message):
    """Word from the workspace's threads that there is something new to draw."""


class WorkbenchApp(App[None]):
    """The app: it redraws when the board changes, keeps keys in their order, and writes the bookmark."""

    CSS_PATH = "workbench.tcss"
    TITLE = "tileport"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+q", "quit", "Quit", priority=True)]

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine = engine
        self.animation_level = "none"
        bookmark_path = engine.directory.private / "screen.json"
        self._place = place = Bookmark.read(bookmark_path)
        if place.edit and place.edit.kernel not in engine.board.cards:
            place.edit = None  # of a kernel that has been removed
        place.pane = place.pane if place.pane in PANES else "queue"
        place.filter = place.filter if place.filter in FILTERS else "all"
        engine.look_at(place.kernel)
        self._bookmarker = Bookmarker(bookmark_path, place)
        self.state = ScreenState(engine.board, place)
        self._redrawn = 0.0
        self.failure: Exception | None = None
        for theme in (DARK, LIGHT):
            self.register_theme(theme)
        # Assigning the theme would have the style sheet parsed twice before the first paint.
        self.set_reactive(App.theme, (DARK if place.dark else LIGHT).name)
        self.stylesheet.set_variables(self.get_css_variables())

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self.engine, self.state)
        return self.main

    def on_mount(self) -> None:
        self.engine.board.wake = lambda: self.post_message(BoardChanged())
        self.engine.to_screen = partial(self.main.call_later, self._if_running)  # we may be holding a key
        self.set_interval(_SECONDS_BETWEEN_BOOKMARKS, self._keep_place)
        self.set_interval(_SECONDS_BETWEEN_BOOKMARKS, self._age_notices)
        self.call_after_refresh(self.engine.start, self._place.edit.kernel if self._place.edit else "")

    @property
    def _is_behind(self) -> bool:
        """A key that is typed ahead waits for the messages of the key before it, and for its dialog."""
        return bool(self.screen_stack) and (
            self.focused is None or self.main.unhandled > 0 or self._is_leaving
        )

    @property
    def _is_leaving(self) -> bool:
        return self.state.is_leaving_editor and self._place.edit is not None and self.screen is self.main

    async def on_event(self, event: events.Event) -> None:
        deadline = time.monotonic() + _SECONDS_TO_OPEN
        is_new_key = isinstance(event, events.Key) and not event.is_forwarded
        while is_new_key and self._is_behind and time.monotonic() < deadline:
            await asyncio.sleep(0.002)
        if isinstance(event, events.Key) and not event.is_forwarded:
            if not self.screen_stack or (event.is_printable and self._is_leaving):
                return
            if event.key.startswith(escape_key.ALT):
                event = self._for_alt(event)
            if event.key == "escape" and isinstance(self.focused, EditorPane):
                self.state.is_leaving_editor = True
        if self.screen_stack or not isinstance(event, events.Key):
            await super().on_event(event)

    def _for_alt(self, event: events.Key) -> events.Key:
        """tmux can make one of a quick Escape and a letter, and the letters after it must not edit a file."""
        if len(letter := event.key.removeprefix(escape_key.ALT)) > 1:
            return event
        closes = isinstance(self.focused, EditorPane) or isinstance(self.screen, FullView)
        self.engine.board.tell(f"Alt+{letter} is no key here{', and was taken for Escape' * closes}.")
        return events.Key("escape", "\x1b") if closes else event

    def on_board_changed(self) -> None:
        wait = self._redrawn + _SECONDS_BETWEEN_REDRAWS - time.monotonic()
        if wait > 0:
            self.set_timer(wait, partial(self._if_running, self._redraw))
        else:
            self._if_running(self._redraw)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for each in keys.LISTED if screen is self.main else ():
            if each.always or not self._place.edit:
                run = partial(self.main.action_perform, each.action)
                yield SystemCommand(each.title, f"Key: {each.key}".replace("[", "\\["), run)

    def save_place(self) -> None:
        self._note_place()
        with contextlib.suppress(TileportError):
            self._bookmarker.write()

    def _handle_exception(self, error: Exception) -> None:
        """The command reports it, in place of Textual's traceback with every local value."""
        self.failure = self.failure or error
        super()._handle_exception(error)
        self._exit_renderables.clear()

    def _if_running(self, call: Callable[..., object], *arguments: object) -> None:
        """The workspace's threads go on for a moment after the screen is taken down."""
        if self.is_running and self.screen_stack:
            call(*arguments)

    def _redraw(self) -> None:
        changed, notices = self.engine.board.take_changes()
        self.main.renew(changed)
        if isinstance(view := self.screen, FullView) and view.follows(changed, self._place.kernel):
            view.renew()
        self.main.panes.notices.add(notices)
        self._redrawn = time.monotonic()

    def _age_notices(self) -> None:
        """Only while they can be seen."""
        if self.screen_stack and self.screen is self.main:
            self.main.panes.notices.age(_SECONDS_BETWEEN_BOOKMARKS)

    def _keep_place(self) -> None:
        if self._note_place():
            self.engine.do(self._bookmarker.write)

    def _note_place(self) -> bool:
        if self.state.status is None:
            return False
        code, place = self.main.panes.code, self._place
        place.edit = code.current_edit() or place.edit
        place.python_line, place.rust_line = code.python.line, code.rust.line
        return self._bookmarker.note(self._place)


def run_workbench(
    root: Path, intake: Intake, options: RunOptions, *, mouse: bool = True, poll: bool = False
) -> int:
    engine = Engine(Directory(root, create=True), intake, options, poll=poll)
    with contextlib.closing(engine):
        escape_key.install()
        app = WorkbenchApp(engine)
        # The workspace's threads must hand the interpreter back quickly when a key is waiting.
        sys.setswitchinterval(0.0005)
        # A full collection stops the screen for a tenth of a second, so they are made rare.
        gc.freeze()
        gc.set_threshold(20_000, 20, 100)
        with ending_with_the_terminal(app.save_place, partial(app.call_later, app.exit)):
            app.run(mouse=mouse)
            engine.do(app.save_place)
            engine.close()
    if app.failure:
        raise app.failure
    return app.return_code or 0
