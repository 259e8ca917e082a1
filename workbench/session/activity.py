"""What is being done to a kernel, gathered from a job's events in bounded memory."""

import contextlib
import threading
from collections import deque
from pathlib import Path
from typing import TextIO

from workbench.base.jobs import CheckChanged, Diagnostic, Event, Output, Progress

KEPT_LINES = 1000
_LONGEST_LINE = 2000


class Activity:
    """The state and output of running work. `label` is empty when idle."""

    def __init__(self, log: Path | None = None) -> None:
        self.log = log
        self.label = ""
        self.checks: dict[str, str] = {}
        self.progress: Progress | None = None
        self.dropped = 0
        self._lines: deque[Output | Diagnostic] = deque(maxlen=KEPT_LINES)
        self._file: TextIO | None = None
        self._lock = threading.Lock()

    @property
    def lines(self) -> list[Output | Diagnostic]:
        with self._lock:
            return list(self._lines)

    def begin(self, label: str) -> None:
        with self._lock:
            self.label, self.checks, self.progress, self.dropped = label, {}, None, 0
            self._lines.clear()

    def end(self) -> None:
        with self._lock:
            self.label, self.checks, self.progress = "", {}, None
            if self._file:
                with contextlib.suppress(OSError):
                    self._file.close()
                self._file = None

    def take(self, event: Event) -> None:
        if isinstance(event, CheckChanged):
            self.checks = {**self.checks, event.check: event.state}
            if event.state == "running":
                self.label, self.progress = event.check, None
        elif isinstance(event, Progress):
            self.progress = event
        elif isinstance(event, Output | Diagnostic):
            self._add(event)

    def _add(self, event: Output | Diagnostic) -> None:
        text = event.text if isinstance(event, Output) else event.detail or event.message
        if isinstance(event, Output) and len(text) > _LONGEST_LINE:
            event = Output(event.channel, text[:_LONGEST_LINE] + " …")
        with self._lock:
            fresh = not self._lines
            self.dropped += len(self._lines) == KEPT_LINES
            self._lines.append(event)
            # The log is a convenience; a full disk is reported by the writes that matter.
            with contextlib.suppress(OSError):
                if self._file is None and self.log:
                    self.log.parent.mkdir(parents=True, exist_ok=True)
                    self._file = self.log.open("w" if fresh else "a", 1, "utf-8", "replace")
                if self._file:
                    self._file.write(f"{event.channel}: {text}\n")
