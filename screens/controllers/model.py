"""Requests to the model."""

from screens.controllers.base import Controller
from screens.messages import GoToLatestReply, GoToPane, ShowDiff, TuneByModel
from screens.text.plan_rows import prose
from screens.text.rows import paragraph, row
from screens.views.dialogs import PromptDialog
from workbench.model.plans import PlanStep
from workbench.pipeline.model_requests import Request
from workbench.workspace.status import KernelStatus

_FOR_KERNELS = {"launches": "Suggesting launches", "grid": "The formula of a grid"}


class ModelController(Controller):
    _asked_about: KernelStatus | None = None

    def reprompt(self) -> None:
        if step := self.state.plan_step:
            self._reprompt_step(step)
            return
        has_choices = self.state.step == "plan" and not (self.state.card and self.state.card.is_operator)
        title = f"Re-prompt: change the {'plan' if has_choices else 'Rust'}"
        self._prompt("reprompt", title, "What should change? It comes back as a checked diff.")

    def ask(self) -> None:
        noun = self.state.card.noun if self.state.card else "kernel"
        advice = f"Nothing is changed. Leave it empty to have the {noun} explained."
        self._prompt("ask", "Ask the model", advice)

    def consult(self, request: Request, text: str = "") -> None:
        state = self.state
        if request in _FOR_KERNELS and self.is_for_kernels(_FOR_KERNELS[request]):
            return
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

    def _reprompt_step(self, step: PlanStep) -> None:
        def send(text: str) -> None:
            if text or is_to_do:
                # The settings decide the arguments and the grid. Any other step is about the Rust.
                is_of_settings = step.key in ("arguments", "grid") and any(
                    each.setting for each in step.choices
                )
                self.state.place.step = "plan" if is_of_settings else "generate"
                about = f"Step {step.number} of the plan, {step.title}" + f" ({step.lines})" * bool(
                    step.lines
                )
                self.consult("reprompt", f"{about}: {text or f'Carry it out. {step.what}'}".strip())

        board, is_to_do = self.state.board, step.progress == "to do"
        if not board.has_model:
            self.consult("reprompt")  # the agents say how to set one
        elif self._may_consult():
            advice = "What should change in it?" + " Leave it empty to have it carried out." * is_to_do
            rows = [row(*prose(step.title, "bold")), row(advice), *paragraph(board.destination, "dim")]
            self.show(PromptDialog(f"Re-prompt step {step.number}", rows, "send"), send)

    def _may_consult(self) -> bool:
        card = self.state.card
        if card and card.exchange:
            self.state.board.tell(
                f"The model is still at work on this {card.noun}. M corrects it, and Escape stops it.",
                "warning",
            )
        return bool(self.state.status and card and card.exchange is None)
