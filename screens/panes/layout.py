"""Where the bars and the panes stand, and which of them are in view."""

import copy
from collections.abc import Collection
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from screens.bookmark import OpenEdit
from screens.panes import bars
from screens.panes.code import CodePanes
from screens.panes.editor import EditorPane
from screens.panes.notices import NoticeStrip
from screens.panes.output import OutputPane
from screens.panes.plan import PlanPane
from screens.panes.queue import QueuePane
from screens.state import PANES, TITLES, ScreenState
from screens.text.rows import Jump
from screens.widgets.bar import Bar
from screens.widgets.line_list import LineList
from workbench.workspace.layout import STEP

_PART_OF_STEP = {"analyse": "launches", "plan": "plan"}
_LEAST_COLUMNS, _LEAST_LINES = 120, 28


class PaneLayout(Vertical):
    """The bars, the queue and the four panes: side by side, or as tabs where there is no room."""

    def __init__(self, state: ScreenState, folder: str) -> None:
        super().__init__()
        self._state = state
        self.queue, self.code = QueuePane(state), CodePanes(state)
        self.plan, self.output = PlanPane(state), OutputPane(state)
        self.notices = NoticeStrip()
        lists = (self.queue, self.code.python, self.code.rust, self.plan, self.output)
        self._lists = dict(zip(PANES, lists, strict=True))
        for name, pane in self._lists.items():
            pane.title = TITLES[name]
        self._setup = Bar("setup", partial(bars.setup_row, state.board))
        self._way = Bar("way", partial(bars.way_row, state))
        self._bars = [
            Bar("title", partial(bars.title_row, state, folder)),
            self._setup,
            Bar("steps", partial(bars.steps_row, state)),
            Bar("tabs", lambda width: bars.tabs_row(state, self.named(state.place.pane).detail, width)),
            Bar("footer", partial(bars.keys_row, state)),
        ]

    def compose(self) -> ComposeResult:
        yield from self._bars[:-1]
        with Horizontal(id="panes"):
            yield self.queue
            yield Vertical(self.code, Horizontal(self.plan, self.output, id="work"), id="four")
        yield self._way
        yield self.notices
        yield self._bars[-1]

    def named(self, pane: str) -> LineList | EditorPane:
        return self.code.editor if pane == "rust" and self.code.editor else self._lists[pane]

    def renew(self, changed: Collection[str] = ()) -> None:
        state = self._state
        self.queue.renew(changed)
        if state.place.kernel in changed or state.card is None:
            # A copy, since the workspace's threads go on changing the card while it is drawn.
            card = copy.copy(state.card)
            state.status, state.plan = (card.status, card.plan) if card else (None, ())
            for pane in (self.code, self.plan, self.output):
                pane.renew(card)
            self.set_class(bool(card and (card.exchange or card.visit)), "pairing")
            if card is None and state.board.opened and state.place.pane == "queue":
                self.go_to("output")
        self._setup.display = bool(bars.setup_row(state.board, 80).text)
        self._renew_bars()

    def go_to(self, pane: str) -> None:
        self._state.place.pane = pane
        self._arrange()
        self.screen.set_focus(self.named(pane), scroll_visible=False)

    def go_to_plan_step(self, key: str) -> None:
        self._state.plan_key = key
        self.plan.turn_to_step()
        self.code.mark_step()
        self._renew_bars()

    def open_editor(self, edit: OpenEdit) -> None:
        self._state.place.edit, self.code.rust.display = edit, False
        self.code.editor = EditorPane(self._state, edit)
        self.code.mount(self.code.editor)
        self.go_to("rust")

    def close_editor(self) -> OpenEdit | None:
        edit, editor = self.code.current_edit(), self.code.editor
        if edit and editor:
            self._state.place.edit = self.code.editor = None
            self.go_to("plan" if edit.part.startswith(("plan", "launches", STEP)) else "rust")
            editor.remove()
            if edit.part == "rust":
                self.code.jump(Jump(edit.line, None))
            self.renew({self._state.place.kernel})
        return edit

    def part_in_view(self) -> str:
        """What an edit would be of."""
        pane = self._state.place.pane
        if pane == "plan" and (target := self.plan.edit_target):
            return target[0]
        return pane if pane in ("python", "rust", "plan") else _PART_OF_STEP.get(self._state.step, "rust")

    def line_in(self, part: str) -> int:
        if (target := self.plan.edit_target) and target[0] == part:
            return target[1]
        return {"python": self.code.python.line, "rust": self.code.rust.line}.get(part, 1)

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        now = self._state.place.pane
        if (pane := next((name for name in PANES if self.named(name) is self.screen.focused), now)) != now:
            self.go_to(pane)

    def on_text_area_changed(self) -> None:
        self._renew_bars()

    def _renew_bars(self) -> None:
        if self.code.editor:
            self.code.editor.entitle()
        for bar in (*self._bars, self._way):
            bar.update()

    def _arrange(self) -> None:
        place, size = self._state.place, self.app.size
        tabbed = place.zoom > 1 or size.width < _LEAST_COLUMNS or size.height < _LEAST_LINES
        if tabbed != self.has_class("tabbed"):
            self.set_class(tabbed, "tabbed")
        halves = [("python", "rust"), ("plan", "output")] if place.zoom else []
        shown = {place.pane} if tabbed else set(next((half for half in halves if place.pane in half), PANES))
        for name in PANES:
            self.named(name).display = name in shown
            self._lists[name].frame(not tabbed)
        self.queue.disabled = self.code.editor is not None
        self.code.display = bool(shown & {"python", "rust"})
        self.get_widget_by_id("work").display = bool(shown & {"plan", "output"})
        self.get_widget_by_id("four").display = shown != {"queue"}
        self._way.display = shown == {"queue"}
        self._renew_bars()
