"""The way to the interpreter: a child under tileport's own Python, at the other end of two pipes and a file.

`intake/capture/interpreting.py` answers. Each process starts its own, at its first launch.
"""

import atexit
import ctypes
import json
import os
import subprocess
import tempfile
import threading
from typing import Any

from .. import journal
from .device import SETTINGS


class InterpreterEnded(Exception):
    """The child's death in place of an answer."""


class InterpreterLink:
    """One process's link. Hold `lock` from the first `put` of a launch to its last `take`."""

    _child: "subprocess.Popen[bytes] | None"

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self._stop)

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        child = self._running()
        assert child.stdin and child.stdout
        line = b""
        try:
            child.stdin.write(json.dumps(request).encode() + b"\n")
            child.stdin.flush()
            line = child.stdout.readline()
        except BrokenPipeError:
            pass
        finally:
            # Also after Ctrl+C or a test's time limit, when the answer would meet the next request.
            if not line:
                self._stop()
        if not line:
            raise InterpreterEnded(f"tileport's interpreter ended with status {child.returncode}")
        answer: dict[str, Any] = json.loads(line)
        return answer

    def put(self, position: int, address: int, end: int) -> None:
        """Copies the program's memory into the file that the child works on."""
        self._running()
        self._memory.seek(position)
        self._memory.write(_memory_at(address, end))
        self._memory.flush()

    def take(self, position: int, address: int, end: int) -> None:
        target = memoryview(_memory_at(address, end)).cast("B")
        while target:
            count = os.preadv(self._memory.fileno(), [target], position)
            target, position = target[count:], position + count

    def _running(self) -> "subprocess.Popen[bytes]":
        if self._child is None:
            self._memory = tempfile.TemporaryFile(dir=journal.FOLDER)  # noqa: SIM115
            self._child = subprocess.Popen(
                [*SETTINGS["interpreter"], str(self._memory.fileno())],
                env=SETTINGS["environment"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[self._memory.fileno()],
                start_new_session=True,
            )
        return self._child

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            child.communicate()
            self._memory.close()

    def _forget(self) -> None:
        self._child = None
        self.lock = threading.RLock()


def _memory_at(address: int, end: int) -> "ctypes.Array[ctypes.c_char]":
    return (ctypes.c_char * (end - address)).from_address(address)
