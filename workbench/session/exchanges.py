"""The requests to a model that are under way in a live workspace, and their replies as they stream."""

import threading
from collections.abc import Callable
from functools import partial

from workbench.base.jobs import CheckChanged, Diagnostic, Event, Job, Output, ReplyChunk, TurnTaken
from workbench.base.steering import Steering
from workbench.pipeline import model_requests
from workbench.session.board import Board, Card, Exchange
from workbench.session.scheduler import Scheduler
from workbench.workspace.records import Step
from workbench.workspace.workspace import Workspace


class Exchanges:
    """The requests to models that run in the background. `refresh` gets a kernel whose reply is kept."""

    def __init__(
        self, workspace: Workspace, board: Board, scheduler: Scheduler, refresh: Callable[[str], None]
    ) -> None:
        self._workspace, self._board, self._scheduler, self._refresh = workspace, board, scheduler, refresh
        self._lock = threading.Lock()

    def consult(
        self, kernel: str, request: model_requests.Request, text: str, step: Step, resume: bool = False
    ) -> None:
        board = self._board
        with self._lock:
            steering = Steering(lambda: board.is_stepwise, partial(board.touch, kernel))
            board.cards[kernel].exchange = exchange = Exchange(text, steering)
            self._scheduler.now(kernel, partial(self._consult, kernel, request, step, resume, exchange))
        board.touch(kernel)

    def resume(self, kernel: str) -> None:
        if stopped := model_requests.stopped_request(self._workspace, kernel):
            request, task = stopped
            self.consult(kernel, request, task.text, task.step, resume=True)

    def recall(self, kernel: str) -> None:
        """Shows a task that was stopped or killed."""
        card, stopped = self._board.cards[kernel], model_requests.stopped_request(self._workspace, kernel)
        turns = [TurnTaken(each.speaker, each.text) for each in stopped[1].state.turns] if stopped else []
        card.stopped = Exchange(stopped[1].text, turns=turns) if stopped else None

    def end_unprompted(self, kernel: str) -> None:
        """Ends the exchange that a check began, and leaves one that a person did."""
        with self._lock:
            if self._board.cards[kernel].exchange and not self._scheduler.has(kernel):
                with self._board.reporting(kernel):
                    self.recall(kernel)
                self._board.cards[kernel].exchange = None

    def _consult(
        self,
        kernel: str,
        request: model_requests.Request,
        step: Step,
        resume: bool,
        exchange: Exchange,
        stop: threading.Event,
    ) -> None:
        board, card = self._board, self._board.cards[kernel]

        def on_event(event: Event) -> None:
            if not isinstance(event, CheckChanged):
                show_event(board, card, about_a_candidate(event))
            elif event.state == "running":
                exchange.note = f"checking: {event.check}"
                board.touch(kernel)

        with board.reporting(kernel):
            job = Job(on_event, stop, exchange.steering)
            result = model_requests.consult(
                self._workspace, kernel, request, exchange.request, step, job, resume
            )
            self._refresh(kernel)
            if result.problem:
                board.tell(result.problem, "warning", kernel)
            elif count := len(result.launches):
                board.tell(f"Added {count} launch{'es' * (count > 1)}; u takes that back.", kernel=kernel)
        with board.reporting(kernel):
            self.recall(kernel)
            if card.stopped:
                self._refresh(kernel)  # for what was spent
        if words := exchange.steering.take_words():
            board.tell(f"The model has stopped, and did not get this: {words}", "warning", kernel)
        card.exchange = None if card.exchange is exchange else card.exchange
        board.touch(kernel)


def about_a_candidate(event: Event) -> Event:
    """The lines of a candidate are not those on screen, so its findings must not link to them."""
    if isinstance(event, Diagnostic):
        return Output(event.channel, f"in a candidate: {event.message}")
    return event


def show_event(board: Board, card: Card, event: Event) -> None:
    """A check may ask a model by itself, so the exchange begins here if there is none."""
    if isinstance(event, ReplyChunk):
        card.exchange = card.exchange or Exchange("", card.steering)
        card.exchange.reply += event.text
        card.exchange.note = "the model is writing"
    elif isinstance(event, TurnTaken):
        exchange = card.exchange = card.exchange or Exchange("", card.steering)
        exchange.turns += [event] * bool(event.text)
        exchange.reply, exchange.note = "", "running the call" if event.speaker == "call" else ""
    elif isinstance(event, Output) and event.channel == "model":
        card.exchange = card.exchange or Exchange("", card.steering)
        card.exchange.note = event.text
        card.exchange.reply += "\n\n" if card.exchange.reply else ""
    card.activity.take(event)
    board.touch(card.kernel)
