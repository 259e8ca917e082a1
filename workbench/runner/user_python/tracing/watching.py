"""Follows the user's code as it runs: its lines and jumps, their count, and the modules that it enters."""

import contextlib
import dis
import functools
import sys
from collections.abc import Callable, Collection, Iterator
from types import CodeType, FrameType
from typing import Any, NoReturn

from ..origins import is_library

MOST_STEPS = 200_000

_MONITORING: Any = getattr(sys, "monitoring", None)
_TOOL = 3


class Stop(BaseException):
    """The early end of a run. `kind` is that of a `Failure`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Watch:
    """What has run since `reset`. `stopped` holds even if the user's code has caught the Stop."""

    def __init__(self) -> None:
        self._folders: tuple[str, ...] = ()
        self._is_users: dict[str, bool] = {}
        self._is_on = False
        self._on_entry: Callable[[dict[str, Any]], None] = lambda scope: None
        self.reset()

    def reset(self) -> None:
        self.arcs: set[tuple[str, int, int]] = set()
        self.turns: set[tuple[str, int, int, int]] = set()
        self.stopped: Stop | None = None
        self._last_lines: dict[int, int] = {}
        self._steps = 0

    def stop(self, stop: Stop) -> NoReturn:
        self.stopped = self.stopped or stop
        raise stop

    def adopt(self, places: Collection[str]) -> None:
        """Files and folders that count as the user's, though they may be installed."""
        if new := [place for place in places if not place.startswith(self._folders) and is_library(place)]:
            self._folders, self._is_users = (*self._folders, *new), {}
            if _MONITORING:
                _MONITORING.restart_events()

    def is_users(self, file: str) -> bool:
        if file not in self._is_users:
            is_other = is_library(file) or file.startswith("<")
            self._is_users[file] = file.startswith(self._folders) or not is_other
        return self._is_users[file]

    def place(self, frame: FrameType | None) -> dict[str, Any]:
        """The innermost line of the user's."""
        while frame and not self.is_users(frame.f_code.co_filename):
            frame = frame.f_back
        return (
            {"file": frame.f_code.co_filename, "line": frame.f_lineno} if frame else {"file": "", "line": 0}
        )

    @contextlib.contextmanager
    def following(self, on_entry: Callable[[dict[str, Any]], None]) -> Iterator[None]:
        """`on_entry` gets the globals of each of the user's functions, before it runs."""
        self._is_on, self._on_entry = True, on_entry
        # From Python 3.12 on, a trace function slows down all code.
        if _MONITORING:
            self._monitor()
        else:
            sys.settrace(self._on_call)
        try:
            yield
        finally:
            self._is_on = False
            sys.settrace(None)

    def _entered(self, frame: FrameType) -> None:
        if self._is_on:
            self._on_entry(frame.f_globals)
        self._last_lines[id(frame.f_code)] = 0

    def _line(self, code: CodeType, line: int) -> None:
        self.arcs.add((code.co_filename, self._last_lines.get(id(code), 0), line))
        self._last_lines[id(code)] = line
        self._step()

    def _turn(self, code: CodeType, source: int, target: int) -> None:
        self.turns.add((code.co_filename, self._last_lines.get(id(code), 0), source, target))
        self._step()

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MOST_STEPS and self._is_on:
            self.stop(Stop("limit", f"It takes over {MOST_STEPS} steps of Python."))

    @functools.cache  # noqa: B019
    def _monitor(self) -> None:
        events = _MONITORING.events

        def on_start(code: CodeType, offset: int) -> object:
            if not self.is_users(code.co_filename):
                return _MONITORING.DISABLE
            _MONITORING.set_local_events(_TOOL, code, events.LINE | events.BRANCH)
            self._entered(sys._getframe(1))
            return None

        _MONITORING.use_tool_id(_TOOL, "tileport")
        for event, callback in {
            events.PY_START: on_start,
            events.LINE: self._line,
            events.BRANCH: self._turn,
        }.items():
            _MONITORING.register_callback(_TOOL, event, callback)
        _MONITORING.set_events(_TOOL, events.PY_START)

    def _on_call(self, frame: FrameType, event: str, arg: object) -> Any:
        code = frame.f_code
        if not self.is_users(code.co_filename):
            return None
        self._entered(frame)
        frame.f_trace_opcodes, jumps, last = True, _conditional_jumps(code), -1

        def on_step(frame: FrameType, event: str, arg: object) -> Any:
            nonlocal last
            if event == "opcode":
                if last in jumps:
                    self._turn(code, last, frame.f_lasti)
                last = frame.f_lasti
            elif event == "line":
                self._line(code, frame.f_lineno)
            return on_step

        return on_step


@functools.lru_cache(4096)
def _conditional_jumps(code: CodeType) -> set[int]:
    """A long one is reported at its prefix."""
    steps = list(dis.get_instructions(code))
    jumps = {step.offset for step in steps if "_IF_" in step.opname}
    return jumps | {
        step.offset for step in steps if step.opname == "EXTENDED_ARG" and step.offset + 2 in jumps
    }


WATCH = Watch()
