"""The workbench's main screen: its keys, moving about, and the views that it opens."""

from dataclasses import replace
from typing import ClassVar

from textual.binding import BindingType

from screens import keys
from screens.colours import DARK, LIGHT
from screens.content import queue
from screens.content.output import Jump
from screens.content.signs import STEP_NAMES
from screens.dialogs import Choice, Prompt, View
from screens.panes import PANES, TITLES
from screens.reviewing import Reviewing
from screens.rows import Row, heading, paragraph, row
from screens.widgets.line_list import LineList

_WHILE_EDITING = ("save", "cancel", "cycle", "pane", "zoom", "help", "other_source", "error_map", "problems")
_STYLES = {"information": "", "warning": "warn", "error": "bad"}


class WorkbenchScreen(Reviewing):
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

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
        elif (self.place.search or self.place.filter != "all") and not (card and card.exchange):
            self._narrow("all", "")
        elif card and live and live.cancel(card.kernel):
            self.board.tell("Stopped.")

    def action_check(self) -> None:
        from workbench.workspace.live import IN_FULL

        if self.card and self.engine.live:
            self.engine.live.check(self.place.kernel, IN_FULL)
            self.go_to_pane("output")

    def action_bench(self) -> None:
        from workbench.workspace.live import TIMED

        if self.card and self.engine.live:
            self.engine.live.check(self.place.kernel, TIMED)
            self.go_to_pane("output")

    def action_choose_gpu(self) -> None:
        from workbench.workspace.judging import usable_gpus

        def chosen(index: object) -> None:
            if isinstance(index, int):
                workspace = self.engine.workspace
                device, gpu = ("cpu", None) if index < 0 else ("auto", index)
                workspace.options = replace(workspace.options, device=device, gpu=gpu)  # type: ignore[arg-type]
                self.board.tell(f"Checks from now on use {'no GPU' if gpu is None else f'GPU {gpu}'}.")

        def offer(found: list[str] | str) -> None:
            if isinstance(found, str):
                self.board.tell(f"No GPU can be used: {found}.", "warning")
            elif self.is_active:
                rows = [row(f"GPU {index}  {name}", target=index) for index, name in enumerate(found)]
                options = self.engine.workspace.options
                now = -1 if options.device == "cpu" else options.gpu or 0
                self.app.push_screen(
                    Choice("Check on", [*rows, row("The CPU alone", target=-1)], now), chosen
                )

        if self.engine.live:
            self.engine.aside(usable_gpus, offer)

    def action_ir(self) -> None:
        from screens.ir_view import IrView

        if self.status:
            self.app.push_screen(IrView(self.engine, self.status), self._follow)

    def action_error_map(self) -> None:
        from screens.content.evidence import error_map_rows

        def content(width: int) -> list[Row]:
            return error_map_rows(self.status.report) if self.status else []

        self.app.push_screen(View("Error map", content), self._follow)

    def action_timings(self) -> None:
        from screens.content.evidence import timing_rows

        cards = sorted(self.board.cards.values(), key=lambda card: card is not self.card)
        statuses = [card.status for card in cards if card.status]
        self.app.push_screen(
            View("Device time: shorter is faster", lambda width: timing_rows(statuses, width))
        )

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
