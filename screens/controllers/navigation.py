"""Moving among kernels, steps and panes, and how the screen looks."""

from dataclasses import dataclass

from screens.controllers.base import Controller
from screens.messages import (
    GoToCode,
    GoToLatestReply,
    GoToPane,
    GoToPlanStep,
    GoToStep,
    LeaveEditor,
    SelectKernel,
)
from screens.panes.layout import PaneLayout
from screens.state import PANES
from screens.text.colours import DARK, LIGHT
from screens.text.labels import STEP_NAMES
from screens.views.help import help_view

_PANE_OF_STEP = dict(zip(STEP_NAMES, ("python", "plan", "rust", "output", "output"), strict=True))


@dataclass
class NavigationController(Controller):
    panes: PaneLayout

    def pane(self, name: str) -> None:
        if not self.panes.named(name).disabled:
            self.panes.go_to(name)

    def next_pane(self, direction: int) -> None:
        names = [name for name in PANES if not self.panes.named(name).disabled]
        self.panes.go_to(names[(names.index(self.state.place.pane) + direction) % len(names)])

    def next_step(self, direction: int) -> None:
        if step := self.state.plan_step:
            if 1 <= (number := step.number + direction) <= len(self.state.plan):
                self.post(GoToPlanStep(self.state.plan[number - 1].key))
            else:
                self.post(GoToStep("generate" if number else "plan"))
            return
        index = STEP_NAMES.index(self.state.step) + direction
        self.post(GoToStep(STEP_NAMES[max(0, min(index, len(STEP_NAMES) - 1))]))

    def next_kernel(self, direction: int) -> None:
        kernels, listed, now = list(self.state.board.cards), self.state.listed(), self.state.place.kernel
        start = kernels.index(now) if now in kernels else 0
        around = (kernels[(start + direction * step) % len(kernels)] for step in range(1, len(kernels)))
        self._select(next((kernel for kernel in around if kernel in listed), now))

    def next_source(self) -> None:
        self.panes.code.next_file()
        self.panes.go_to("python")

    def zoom(self) -> None:
        self.state.place.zoom = (self.state.place.zoom + 1) % 3
        self.panes.go_to(self.state.place.pane)

    def switch_theme(self) -> None:
        self.state.place.dark = not self.state.place.dark
        self.screen.app.theme = (DARK if self.state.place.dark else LIGHT).name

    def help(self) -> None:
        self.show(help_view(self.state.pane_name))

    def quit(self) -> None:
        self.screen.app.exit()

    def cancel(self) -> None:
        card, place, live = self.state.card, self.state.place, self.engine.live
        model_rests = not (card and card.exchange)
        if place.edit:
            self.post(LeaveEditor())
        elif model_rests and self.state.plan_step and place.pane != "plan":
            self.panes.go_to("plan")
        elif model_rests and self.panes.notices.rows:
            self.panes.notices.clear()
        elif model_rests and (place.search or place.filter != "all"):
            place.filter, place.search = "all", ""
            self.panes.renew()
        elif card and live and live.cancel(card.kernel):
            is_checked = card.status and card.status.finding
            self.state.board.tell("Stopped." if is_checked else "Stopped; c checks it.")

    def follow_board(self) -> None:
        """Turns to the kernel that the command line named, or to the first if ours is gone."""
        board = self.state.board
        if suggested := board.suggested:
            board.suggested = ""
            self._select(suggested)
        if self.state.card is None and board.cards and (board.opened or not self.state.place.kernel):
            self._select(next(iter(board.cards)))

    def on_select_kernel(self, message: SelectKernel) -> None:
        self._select(message.kernel)

    def on_go_to_pane(self, message: GoToPane) -> None:
        self.panes.go_to(message.pane)

    def on_go_to_step(self, message: GoToStep) -> None:
        self.state.place.step = message.step or self.state.step
        self._leave_plan_step()
        self.panes.go_to(_PANE_OF_STEP[self.state.step])
        if self.state.step == "plan":
            self.panes.plan.go_to(0)

    def on_go_to_plan_step(self, message: GoToPlanStep) -> None:
        self.panes.go_to_plan_step(message.key)

    def on_go_to_code(self, message: GoToCode) -> None:
        self.panes.go_to(self.panes.code.jump(message.target))

    def on_go_to_latest_reply(self, message: GoToLatestReply) -> None:
        self._leave_plan_step()
        self.panes.plan.go_to(len(self.panes.plan.rows))

    def _leave_plan_step(self) -> None:
        if self.state.plan_key:
            self.panes.go_to_plan_step("")
            self.panes.plan.go_to(0)

    def _select(self, kernel: str) -> None:
        if kernel != self.state.place.kernel:
            self.state.place.kernel, self.state.place.step, self.state.plan_key = kernel, "", ""
            self.engine.look_at(kernel)
            self.panes.output.shown_finding = None
            self.panes.renew({kernel})
            self.panes.plan.go_to(0)
