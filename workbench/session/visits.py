"""Serves an outside agent inside an open workbench, where the engineer watches and steers it."""

import contextlib
import socket
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from workbench.base.errors import TileportError
from workbench.base.jobs import Cancelled, CheckChanged, Event, Job, TurnTaken
from workbench.base.steering import Steering
from workbench.session import agent_link
from workbench.session.board import Board, Card, Exchange
from workbench.session.exchanges import about_a_candidate
from workbench.workspace.journal import Journal
from workbench.workspace.workspace import Workspace

_STOPPED = "The engineer has stopped this call. Ask what they want before you go on."


class Visits:
    """`refresh` gets a kernel whose files a call may have changed."""

    def __init__(self, workspace: Workspace, board: Board, refresh: Callable[[str], None]) -> None:
        self._workspace, self._board, self._refresh = workspace, board, refresh
        self._listener: socket.socket | None = None
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._running: dict[threading.Thread, tuple[str, threading.Event]] = {}

    def open(self) -> None:
        try:
            self._listener = agent_link.listen(self._workspace.root)
        except OSError as error:
            self._board.tell(f"`tileport mcp` cannot reach this workbench: {error.strerror}.", "warning")
        else:
            threading.Thread(target=self._accept, args=[self._listener], name="visits", daemon=True).start()

    def close(self) -> list[threading.Thread]:
        """Stops every call, and returns the threads to wait for."""
        if listener := self._listener:
            self._listener = None
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        running = dict(self._running)
        for _, stop in running.values():
            stop.set()
        return list(running)

    def cancel(self, kernel: str) -> bool:
        stops = [stop for unit, stop in list(self._running.values()) if unit == kernel]
        for stop in stops:
            stop.set()
        return bool(stops)

    def recall(self, kernel: str) -> None:
        """Shows a working copy that an agent has left."""
        card, task = self._board.cards[kernel], self._journal(kernel).unfinished()
        if task and task.state.rust and not card.visit:
            self._begin(card, task.by)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):  # it was closed
            while True:
                threading.Thread(target=self._answer, args=[listener.accept()[0]], daemon=True).start()

    def _answer(self, link: socket.socket) -> None:
        stop, thread = threading.Event(), threading.current_thread()

        def watch_for_hang_up() -> None:
            with contextlib.suppress(OSError, Cancelled):
                agent_link.receive(link, Job(stop=stop).raise_if_cancelled)
            stop.set()

        with link, contextlib.suppress(OSError, ValueError, KeyError):
            if agent_link.is_our_user(link):
                request = agent_link.receive(link, lambda: None)
                self._running[thread] = request["unit"], stop
                watcher = threading.Thread(target=watch_for_hang_up, daemon=True)
                watcher.start()
                try:
                    agent_link.send(link, self._serve(request, stop))
                finally:
                    stop.set()
                    watcher.join()
                    del self._running[thread]

    def _serve(self, request: dict[str, Any], stop: threading.Event) -> dict[str, Any]:
        from workbench.pipeline.outside_agents import OutsideCall, Propose, serve  # slow to import

        board, card, text = self._board, self._board.cards.get(request["unit"]), _STOPPED
        has_proposed = False
        with self._turns[request["unit"]]:
            try:
                call, job = OutsideCall(**request), Job(stop=stop)
                if card:
                    visit = card.visit or self._begin(card, call.author.name)
                    visit.request, visit.note = call.author.name, "at work"
                    job = Job(partial(self._show, card, visit), stop, visit.steering)
                result = serve(self._workspace, call, job)
                has_proposed = call.tool == Propose.name and not result.is_error
                return asdict(result)
            except Cancelled:
                pass
            except TileportError as error:
                text = str(error)
            except Exception as error:
                text = f"tileport itself failed: {type(error).__name__}: {error}"
                board.tell(text, "error")
            finally:
                if card:
                    self._end_call(card, has_proposed)
        return {"text": text, "is_error": True}

    def _begin(self, card: Card, agent: str) -> Exchange:
        board, task = self._board, self._journal(card.kernel).unfinished()
        steering = Steering(lambda: board.is_stepwise, partial(board.touch, card.kernel))
        turns = [TurnTaken(each.speaker, each.text) for each in task.state.turns] if task else []
        card.visit = Exchange(agent, steering, turns)
        board.tell(f"{agent} has work in hand here. The Plan pane shows it.", kernel=card.kernel)
        return card.visit

    def _end_call(self, card: Card, has_proposed: bool) -> None:
        with self._board.reporting(card.kernel):
            if (visit := card.visit) and has_proposed:
                visit.turns, visit.note = [], ""
                card.visit = visit if visit.steering.has_words else None
                self._board.tell(f"{visit.request} proposes a change; d reviews it.", kernel=card.kernel)
            elif visit:
                visit.note = ""
            self._refresh(card.kernel)
        self._board.touch(card.kernel)

    def _show(self, card: Card, visit: Exchange, event: Event) -> None:
        if isinstance(event, TurnTaken):
            visit.turns.append(event)
        elif isinstance(event, CheckChanged):
            visit.note = f"checking: {event.check}" if event.state == "running" else visit.note
        else:
            card.activity.take(about_a_candidate(event))
        self._board.touch(card.kernel)

    def _journal(self, kernel: str) -> Journal:
        return Journal(self._workspace.store(kernel).layout, outside=True)
