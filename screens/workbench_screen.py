"""The workbench's main screen: its keys, moving about, and the views that it opens."""

from typing import ClassVar

from textual.binding import BindingType

from screens import keys
from screens.colours import DARK, LIGHT
from screens.content import queue
from screens.content.output import Jump
from screens.content.signs import STEP_NAMES
from screens.dialogs import Choice, Prompt, View
from screens.measuring import Measuring
from screens.panes import PANES, TITLES
from screens.rows import Row, heading, paragraph, row
from screens.widgets.line_list import LineList

_WHILE_EDITING = ("save", "cancel", "cycle", "pane", "zoom", "help", "other_source", "error_map", "problems")
_STYLES = {"information": "", "warning": "warn", "error": "bad"}


class WorkbenchScreen(Measuring):
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS
    _sought = ""

    def on_mount(self) -> None:
        for view in (self.queue, self.code.python, self.code.rust, self.plan, self.output):
            view.when_chosen = self._chosen_in

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action in _WHILE_EDITING if self.place.edit else action != "save"

    def action_pane(self, index: int) -> None:
        if not self.views[PANES[index]].disabled:
            self.go_to_pane(PANES[index])

    def action_cycle(self, direction: int) -> None:
        panes = [pane for pane in PANES if not self.views[pane].disabled]
        self.go_to_pane(panes[(panes.index(self.place.pane) + direction) % len(panes)])

    def action_step(self, direction: int) -> None:
        self.go_to_step(STEP_NAMES[max(0, min(STEP_NAMES.index(self.step) + direction, len(STEP_NAMES) - 1))])

    def action_kernel(self, direction: int) -> None:
        kernels = list(self.board.cards)
        listed = {each.target for each in self.queue.rows}
        start = kernels.index(self.place.kernel) if self.card else 0
        around = (kernels[(start + direction * step) % len(kernels)] for step in range(1, len(kernels)))
        self.select(next((kernel for kernel in around if kernel in listed), self.place.kernel))

    def action_other_source(self) -> None:
        self.code.next_file()
        self.renew_titles()
        self.go_to_pane("python")

    def action_zoom(self) -> None:
        self.place.zoom = (self.place.zoom + 1) % 3
        self.go_to_pane(self.place.pane)

    def action_switch_theme(self) -> None:
        self.place.dark = not self.place.dark
        self.app.theme = (DARK if self.place.dark else LIGHT).name

    def action_search(self) -> None:
        self.go_to_pane("queue")
        prompt = Prompt(
            "Search the kernels", [], "keep", self.place.search, lambda text: self._narrow(search=text)
        )
        prompt.add_class("low")
        self.app.push_screen(prompt, lambda text: self._narrow(search=text or ""))

    def action_find(self) -> None:
        def find(text: str | None) -> None:
            self._sought = text or self._sought
            if text:
                self.action_find_again()

        title = f"Find in the {TITLES[self.place.pane]} pane; then ; finds the next"
        prompt = Prompt(title, [], "find", self._sought, keeps_spaces=True)
        prompt.add_class("low")
        self.app.push_screen(prompt, find)

    def action_find_again(self) -> None:
        view = self.views[self.place.pane]
        if not self._sought:
            self.action_find()
        elif isinstance(view, LineList) and not view.find(self._sought):
            self.board.tell(f"This pane has no `{self._sought}`.")

    def action_filter(self) -> None:
        cards = self.board.cards.values()
        rows = [
            row(f"{name:<18}", (str(len(queue.matching(cards, name, self.place.search))), "dim"), target=name)
            for name in queue.FILTERS
        ]
        choice = Choice("Show which kernels?", rows, self.place.filter)
        self.app.push_screen(choice, lambda name: self._narrow(filter_name=str(name)) if name else None)

    def action_cancel(self) -> None:
        card, live = self.card, self.engine.live
        if self.place.edit:
            self.leave_editor()
        elif self.query("Toast") and not (card and card.exchange):
            self.app.clear_notifications()
        elif (self.place.search or self.place.filter != "all") and not (card and card.exchange):
            self._narrow("all", "")
        elif card and live and live.cancel(card.kernel):
            self.board.tell("Stopped." if card.status and card.status.finding else "Stopped; c checks it.")

    def action_check(self) -> None:
        from workbench.workspace.live import AFRESH

        if self.card and self.engine.live:
            self.engine.live.check(self.place.kernel, AFRESH)
            self.go_to_pane("output")

    def action_ir(self) -> None:
        from screens.ir_view import IrView

        if self.status:
            self.app.push_screen(IrView(self.engine, self.status), self._follow)

    def action_error_map(self) -> None:
        from screens.content.evidence import error_map_rows

        def content(width: int) -> list[Row]:
            return error_map_rows(self.status.report) if self.status else []

        self.app.push_screen(View("Error map", content), self._follow)

    def action_problems(self) -> None:
        rows = (
            [*paragraph(self.board.toolchain_problem, "bad"), Row()] if self.board.toolchain_problem else []
        )
        for notice in reversed(self.board.messages):
            rows += [
                heading(notice.kernel or notice.severity),
                *paragraph(notice.text, _STYLES[notice.severity]),
                Row(),
            ]
        self.board.unread = 0
        self.app.push_screen(View("Problems, newest first", lambda width: rows or [row(("None.", "dim"))]))

    def action_help(self) -> None:
        pane = self.place.pane
        self.app.push_screen(View("Help", lambda width: keys.help_rows(TITLES[pane], pane)))

    def _chosen_in(self, source: LineList) -> None:
        target = source.target
        if source in (self.code.python, self.code.rust):
            self.code.follow(source is self.code.rust)
            self.go_to_pane("python" if source is self.code.rust else "rust")
        elif isinstance(target, Jump):
            self.jump(target)
        elif self.place.edit:
            return
        elif source is self.queue and isinstance(target, str):
            self.select(target)
            self.go_to_step(self.step)
        elif target == "proposal":
            self.action_diff()
        elif isinstance(target, tuple):
            self.action_edit(*target)
        elif target in STEP_NAMES:
            self.go_to_step(STEP_NAMES[STEP_NAMES.index(target)])

    def _follow(self, target: object) -> None:
        if isinstance(target, Jump):
            self.jump(target)

    def _narrow(self, filter_name: str | None = None, search: str | None = None) -> None:
        place = self.place
        place.filter, place.search = filter_name or place.filter, place.search if search is None else search
        listed = [
            card.kernel for card in queue.matching(self.board.cards.values(), place.filter, place.search)
        ]
        if listed and place.kernel not in listed:
            self.select(listed[0])
        self.renew({""})
