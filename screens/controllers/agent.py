"""Steering an agent that is at work, tileport's own or an outside one."""

from screens.controllers.base import Controller
from screens.messages import GoToLatestReply, GoToPane
from screens.text.rows import Row, heading, paragraph, row
from screens.views.dialogs import FullView, PromptDialog
from workbench.session.board import Exchange
from workbench.workspace.journal import SENT_MARK, Journal


class AgentController(Controller):
    def message(self) -> None:
        if (exchange := self._at_work()) is None:
            self.state.board.tell("No agent is at work here. r asks the model for a change.")
            return

        def send(text: str) -> None:
            if exchange is self._at_work():
                exchange.steering.say(text)
                self.post(GoToPane("plan"), GoToLatestReply())
                self.state.board.touch(self.state.place.kernel)
            else:
                self.state.board.tell(f"The agent has finished, and did not get this: {text}", "warning")

        question = exchange.steering.question
        rows = (
            paragraph(question)
            if question
            else [row("It gets this before its next call, which is then not run.")]
        )
        self.show(
            PromptDialog(
                "Answer the agent" if question else "Correct the agent", rows, "send", required=True
            ),
            send,
        )

    def go_on(self) -> None:
        card, exchange = self.state.card, self._at_work()
        if exchange and exchange.steering.next_call:
            exchange.steering.go()
        elif card and card.stopped and not card.exchange and self.engine.live:
            self.engine.live.exchanges.resume(card.kernel)
            self.post(GoToPane("plan"), GoToLatestReply())
        elif exchange is None:
            self.state.board.tell("No call waits here, and no task was stopped.")

    def switch_pace(self) -> None:
        board = self.state.board
        board.is_stepwise = not board.is_stepwise
        board.tell(
            "An agent now waits for . before each call."
            if board.is_stepwise
            else "An agent now runs on by itself."
        )

    def sent(self) -> None:
        def show(text: str) -> None:
            rows = _sent_rows(text)
            if not rows:
                self.state.board.tell("Nothing of this port has been sent to an agent from this workspace.")
            elif self.screen.is_active:
                self.show(FullView("What was sent for the last task", lambda _: rows))

        if status := self.state.status:
            journals = [Journal(status.snapshot.layout, outside=outside) for outside in (False, True)]
            self.engine.do(lambda: "".join(each.sent() for each in journals), show)

    def _at_work(self) -> Exchange | None:
        card = self.state.card
        return (card.exchange or card.visit) if card else None


def _sent_rows(text: str) -> list[Row]:
    return [heading(line) if line.startswith(SENT_MARK) else row(line) for line in text.splitlines()]
