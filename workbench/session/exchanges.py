"""The requests to a model that are under way in a live workspace, and their replies as they stream."""

import threading
from collections.abc import Callable
from functools import partial

from workbench.base.jobs import CheckChanged, Diagnostic, Event, Job, Output, ReplyChunk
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

    def consult(self, kernel: str, request: model_requests.Request, text: str, step: Step) -> None:
        with self._lock:
            self._board.cards[kernel].exchange = exchange = Exchange(text)
            self._scheduler.now(kernel, partial(self._consult, kernel, request, step, exchange))
        self._board.touch(kernel)

    def end_unprompted(self, kernel: str) -> None:
        """Ends the exchange that a check began, and leaves one that a person did."""
        with self._lock:
            if not self._scheduler.has(kernel):
                self._board.cards[kernel].exchange = None

    def _consult(
        self,
        kernel: str,
        request: model_requests.Request,
        step: Step,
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
            job = Job(on_event, stop)
            result = model_requests.consult(self._workspace, kernel, request, exchange.request, step, job)
            self._refresh(kernel)
            if result.problem:
                board.tell(result.problem, "warning", kernel)
            elif count := len(result.launches):
                board.tell(f"Added {count} launch{'es' * (count > 1)}; u takes that back.", kernel=kernel)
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
        card.exchange = card.exchange or Exchange("")
        card.exchange.reply += event.text
        card.exchange.note = "the model is writing"
    elif isinstance(event, Output) and event.channel == "model":
        card.exchange = card.exchange or Exchange("")
        card.exchange.note = event.text
        card.exchange.reply += "\n\n" if card.exchange.reply else ""
    card.activity.take(event)
    board.touch(card.kernel)
