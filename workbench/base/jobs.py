"""A running piece of work: it reports events and can be cancelled from another thread."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from workbench.base.errors import Place
from workbench.base.steering import Steering


@dataclass(frozen=True)
class Output:
    """A line of plain text from a tool, such as `cargo`, `lower` or `cpu`."""

    channel: str
    text: str


@dataclass(frozen=True)
class Progress:
    label: str
    done: int
    total: int


@dataclass(frozen=True)
class CheckChanged:
    check: str
    state: Literal["running", "passed", "failed", "skipped"]


@dataclass(frozen=True)
class Diagnostic:
    """A finding with the lines that it is about; `detail` is the tool's full plain text."""

    channel: str
    severity: Literal["error", "warning"]
    message: str
    rust_line: int | None = None
    python_place: Place | None = None
    detail: str = ""


@dataclass(frozen=True)
class ReplyChunk:
    """The next piece of a model's streamed reply."""

    text: str


Speaker = Literal["engineer", "model", "tileport", "call", "result"]


@dataclass(frozen=True)
class TurnTaken:
    """A whole message of an agent's task, such as a tool's call or the start of its result."""

    speaker: Speaker
    text: str


Event = Output | Progress | CheckChanged | Diagnostic | ReplyChunk | TurnTaken


class Cancelled(Exception):
    """The end of a job whose result is no longer wanted."""


class Job:
    def __init__(
        self,
        on_event: Callable[[Event], None] | None = None,
        stop: threading.Event | None = None,
        steering: Steering | None = None,
    ) -> None:
        """Jobs that share `stop` are cancelled together."""
        self._on_event = on_event
        self.stop = stop or threading.Event()
        self.steering = steering or Steering()

    def emit(self, event: Event) -> None:
        if self._on_event:
            self._on_event(event)

    def say(self, channel: str, text: str) -> None:
        self.emit(Output(channel, text))

    def cancel(self) -> None:
        self.stop.set()

    def raise_if_cancelled(self) -> None:
        if self.stop.is_set():
            raise Cancelled
