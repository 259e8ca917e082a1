"""The queue and the four panes: their layout, and keeping them true to the workspace."""

import copy
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from screens import keys
from screens.bookmark import Bookmark
from screens.code_pair import CodePair
from screens.content import bars, queue
from screens.content.output import Jump, output_rows
from screens.content.plan import plan_rows
from screens.content.signs import STEP_NAMES
from screens.engine import Engine
from screens.rows import Row, paragraph
from screens.widgets.bar import Bar, Hint, hint_row
from screens.widgets.line_list import LineList
from workbench.workspace.board import Card

if TYPE_CHECKING:
    from screens.widgets.editor import Editor
    from workbench.workspace.status import KernelStatus
    from workbench.workspace.stored import Step

TITLES = {"queue": "Kernels", "python": "Python", "rust": "Rust", "plan": "Plan", "output": "Output"}
PANES = tuple(TITLES)

_PANE_OF_STEP = {
    "analyse": "python",
    "plan": "plan",
    "generate": "rust",
    "build": "output",
    "verify": "output",
}
_LEAST_COLUMNS, _LEAST_LINES = 120, 28


class Panes(Screen[None]):
    """Everything that a restart restores is in `place`."""

    AUTO_FOCUS = ""

    def __init__(self, engine: Engine, place: Bookmark) -> None:
        super().__init__()
        self.engine, self.board, self.place = engine, engine.board, place
        place.pane = place.pane if place.pane in PANES else "queue"
        place.filter = place.filter if place.filter in queue.FILTERS else "all"
        self.queue = LineList("queue", always_show_cursor=True)
        self.code = CodePair(place.python_line, place.rust_line)
        self.plan = LineList("plan")
        self.output = LineList("output")
        self.views: dict[str, LineList | Editor] = {
            "queue": self.queue,
            "python": self.code.python,
            "plan": self.plan,
            "rust": self.code.rust,
            "output": self.output,
        }
        for view in (self.queue, self.code.python, self.code.rust):
            view.when_moved = self._moved_in
        self.details = dict.fromkeys(PANES, "")
        folder = engine.directory.root.name
        self._tab_bar = Bar("tabs", self._tabs)
        self._bars = [
            Bar("title", lambda width: bars.title_row(self.board, self.card, folder, width)),
            Bar("setup", lambda width: bars.setup_row(self.board, width)),
            Bar("steps", lambda width: bars.steps_row(self.card, self.step, width)),
            self._tab_bar,
            Bar("footer", lambda width: hint_row(self.hints(), width, self.last_hints())),
        ]
        self.status: KernelStatus | None = None
        """What the panes show, which the board may be ahead of: an approval is of this."""
        self._shown_finding: object = None
        self._queue_rows: dict[str, Row] = {}
        self._queue_room = 0

    @property
    def card(self) -> Card | None:
        return self.board.cards.get(self.place.kernel)

    @property
    def step(self) -> "Step":
        """The one that was chosen, or else the first that is not approved."""
        default = (self.status.next_step or "verify") if self.status else "analyse"
        return next((step for step in STEP_NAMES if step == self.place.step), default)

    @property
    def tabbed(self) -> bool:
        return (
            self.place.zoom > 1 or self.app.size.width < _LEAST_COLUMNS or self.app.size.height < _LEAST_LINES
        )

    def compose(self) -> ComposeResult:
        yield from self._bars[:-1]
        with Horizontal(id="panes"):
            yield self.queue
            with Vertical(id="four"):
                yield Horizontal(self.code.python, self.code.rust, id="code")
                yield Horizontal(self.plan, self.output, id="work")
        yield self._bars[-1]

    def on_mount(self) -> None:
        self.engine.look_at(self.place.kernel)
        self.go_to_pane(self.place.pane)
        self.renew({"", self.place.kernel})

    def on_resize(self) -> None:
        self._arrange()
        self.call_after_refresh(self._renew_queue)
        self.renew_bars()

    def on_screen_resume(self) -> None:
        self.renew({"", self.place.kernel})

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        pane = next((name for name, view in self.views.items() if view is self.focused), self.place.pane)
        if pane != self.place.pane:
            self.go_to_pane(pane)

    def hints(self) -> list[Hint]:
        if self.status and self.status.snapshot.proposal:
            return [
                *keys.HINTS[:3],
                ("d", "review proposal"),
                *(hint for hint in keys.HINTS[3:] if hint[0] != "d"),
            ]
        return keys.HINTS

    def last_hints(self) -> list[Hint]:
        return [("?", "help"), ("q", "quit")]

    def renew(self, changed: set[str]) -> None:
        """Shows the board as it is now; `changed` names the kernels that may look different."""
        for kernel in changed:
            self._queue_rows.pop(kernel, None)
        if suggested := self.board.suggested:
            self.board.suggested = ""
            self.select(suggested)
        if self.card is None and self.board.cards and (self.board.opened or not self.place.kernel):
            self.select(next(iter(self.board.cards)))
            return
        self._renew_queue()
        if self.place.kernel in changed or self.card is None:
            self._renew_kernel()
        self._bars[1].display = bool(bars.setup_row(self.board, 80).text)
        self.renew_bars()

    def renew_bars(self) -> None:
        for bar in self._bars:
            bar.update()

    def select(self, kernel: str) -> None:
        if kernel != self.place.kernel:
            self.place.kernel, self.place.step = kernel, ""
            self.engine.look_at(kernel)
            self._shown_finding = None
            self.renew({kernel})
            self.plan.go_to(0)

    def go_to_pane(self, pane: str) -> None:
        self.place.pane = pane
        self._arrange()
        self.set_focus(self.views[pane], scroll_visible=False)
        self.renew_bars()

    def go_to_step(self, step: "Step") -> None:
        self.place.step = step
        self.go_to_pane(_PANE_OF_STEP[step])
        starts = (index for index, each in enumerate(self.plan.rows) if each.target == ("plan", 1))
        if step == "plan" and (start := next(starts, None)):
            self.plan.go_to(start)
            self.plan.put_at_top(start - 1)

    def jump(self, target: Jump) -> None:
        self.go_to_pane(self.code.jump(target))
        self.renew_titles()

    def name_pane(self, pane: str, detail: str) -> None:
        self.details[pane] = detail
        self.views[pane].entitle(f"{PANES.index(pane) + 1} {TITLES[pane]}", detail)
        if pane == self.place.pane:
            self._tab_bar.update()

    def renew_titles(self) -> None:
        self.name_pane("python", self.code.python_title)
        if self.views["rust"] is self.code.rust:
            self.name_pane("rust", f"by {self.status.drafted_by}" if self.status and self.status.rust else "")
        self.name_pane("plan", "")
        self.name_pane("output", "")

    def _moved_in(self, source: LineList) -> None:
        if source is self.queue and isinstance(kernel := self.queue.target, str):
            self.select(kernel)
        elif source in (self.code.python, self.code.rust):
            self.code.follow(source is self.code.rust)
            self.renew_titles()

    def _tabs(self, width: int) -> Row:
        pane = self.place.pane
        return bars.tabs_row(list(TITLES.values()), PANES.index(pane), self.details[pane], width)

    def _arrange(self) -> None:
        tabbed, pane = self.tabbed, self.place.pane
        if tabbed != self.has_class("tabbed"):
            self.set_class(tabbed, "tabbed")
        halves = [("python", "rust"), ("plan", "output")] if self.place.zoom else []
        in_view = (pane,) if tabbed else next((half for half in halves if pane in half), PANES)
        shown = {name: name in in_view for name in PANES}
        for name, view in self.views.items():
            view.display = shown[name]
        for view in (self.queue, self.code.python, self.code.rust, self.plan, self.output):
            view.frame(not tabbed)
        self.get_widget_by_id("code").display = shown["python"] or shown["rust"]
        self.get_widget_by_id("work").display = shown["plan"] or shown["output"]
        self.get_widget_by_id("four").display = not tabbed or pane != "queue"
        if shown["queue"]:
            self.call_after_refresh(self._renew_queue)

    def _renew_queue(self) -> None:
        place, cards = self.place, self.board.cards
        listed = queue.matching(cards.values(), place.filter, place.search)
        if self._queue_room != self.queue.room:
            self._queue_rows, self._queue_room = {}, self.queue.room
        for card in listed:
            if card.kernel not in self._queue_rows:
                self._queue_rows[card.kernel] = queue.queue_row(card, self._queue_room)
        rows = [self._queue_rows[card.kernel] for card in listed]
        index = next((index for index, card in enumerate(listed) if card.kernel == place.kernel), None)
        empty = paragraph("No kernel matches; Escape shows all." if cards else "", "dim")
        self.queue.show(rows or empty, None if index == self.queue.cursor else index)
        narrowing = [place.filter] * (place.filter != "all") + [f"/{place.search}"] * bool(place.search)
        self.name_pane("queue", " ".join([f"{len(listed)} of {len(cards)}", *narrowing]) if narrowing else "")

    def _renew_kernel(self) -> None:
        # A copy, since the workspace's threads go on changing the card while it is drawn.
        card = copy.copy(self.card)
        self.status = card.status if card else None
        self.code.show(card)
        self.renew_titles()
        if card is None:
            nothing = "\n\n".join(notice.text for notice in self.board.messages) or "No kernel was found."
            self.output.show(paragraph(nothing, "warn") if self.board.opened else [])
            if self.board.opened and self.place.pane == "queue":
                self.go_to_pane("output")
            return
        self._renew_following(self.plan, plan_rows(card), card.exchange is not None)
        finding = card.status.finding if card.status else None
        self._renew_following(self.output, output_rows(card), finding is None)
        if finding and finding is not self._shown_finding and finding != self._shown_finding:
            jumps = (index for index, each in enumerate(self.output.rows) if isinstance(each.target, Jump))
            self.output.go_to(0)
            self.output.go_to(0 if finding.report.verdict == "passed" else next(jumps, 0))
        self._shown_finding = finding

    @staticmethod
    def _renew_following(view: LineList, rows: list[Row], streaming: bool) -> None:
        """A stream is followed to its end, unless the person has moved up to read."""
        following = streaming and (not view.has_focus or view.cursor >= len(view.rows) - 1)
        cursor = len(rows) - 1 if following else None
        here = view.rows[view.cursor] if view.rows else Row()
        if not following and here.text and here not in rows[view.cursor : view.cursor + 1]:
            # Lines of progress come and go above the one that is being read.
            same = (index for index, each in enumerate(rows) if each == here)
            cursor = min(same, key=lambda index: abs(index - view.cursor), default=None)
        view.show(rows, cursor)
