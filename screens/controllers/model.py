"""Requests to the model."""

from screens.controllers.base import Controller
from screens.messages import GoToLatestReply, GoToPane, ShowDiff, TuneByModel
from screens.text.rows import paragraph, row
from screens.views.dialogs import PromptDialog
from workbench.pipeline.model_requests import Request
from workbench.workspace.status import KernelStatus


class ModelController(Controller):
    _asked_about: KernelStatus | None = None

    def reprompt(self) -> None:
        title = f"Re-prompt: change the {'plan' if self.state.step == 'plan' else 'Rust'}"
        self._prompt("reprompt", title, "What should change? It comes back as a checked diff.")

    def ask(self) -> None:
        advice = "Nothing is changed. Leave it empty to have the kernel explained."
        self._prompt("ask", "Ask the model", advice)

    def consult(self, request: Request, text: str = "") -> None:
        state = self.state
        if self.engine.live and self._may_consult():
            self.engine.live.exchanges.consult(state.place.kernel, request, text, state.step)
            if state.board.has_model:
                self._asked_about, state.place.step = state.status, state.step
                self.post(GoToPane("plan"), GoToLatestReply())

    def on_tune_by_model(self, message: TuneByModel) -> None:
        self.consult("tune")

    def after_redraw(self) -> None:
        """Shows the reply once it is complete, and the proposal if it brought one."""
        card, status, asked = self.state.card, self.state.status, self._asked_about
        if not (card and asked) or card.kernel != asked.kernel:
            self._asked_about = None
        elif card.exchange is None and status and status is card.status:
            self._asked_about = None
            self.post(GoToLatestReply())
            is_new = status.snapshot.proposal not in (None, asked.snapshot.proposal)
            if is_new and self.screen.is_active and not self.state.place.edit:
                self.post(ShowDiff())

    def _prompt(self, request: Request, title: str, advice: str) -> None:
        def send(text: str) -> None:
            if text or request == "ask":
                self.consult(request if text else "explain", text)

        board, status = self.state.board, self.state.status
        if not board.has_model:
            self.consult(request)  # the agents say how to set one
        elif self._may_consult():
            rows = [row(advice), *paragraph(board.destination, "dim")]
            if request == "reprompt" and status and status.snapshot.proposal:
                rows += paragraph("! A new proposal replaces the one that waits; u brings that back.", "warn")
            self.show(PromptDialog(title, rows, "send"), send)

    def _may_consult(self) -> bool:
        card = self.state.card
        if card and card.exchange:
            self.state.board.tell("The model is still at work on this kernel; Escape stops it.", "warning")
        return bool(self.state.status and card and card.exchange is None)
