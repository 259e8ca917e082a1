"""The one way to run a child: in its own process group, which ends with its job, its time limit or us."""

import contextlib
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from workbench.base.errors import ToolchainError
from workbench.base.jobs import Job

LineHandler = Callable[[str], None]

_POLL_SECONDS = 0.05
_KEPT_STDERR_BYTES = 8 << 20

# Its input ends when we do, however we die. The kernel's parent-death signal would not do:
# it follows the starting thread, and spares grandchildren such as rustc.
_REAPER = """
import os, signal, sys
groups = set()
for line in sys.stdin:
    (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
for group in groups:
    try:
        os.killpg(group, signal.SIGKILL)
    except OSError:
        pass
"""


class CannotStart(ToolchainError):
    """A program that is missing or cannot be run."""


def _cannot_start(command: Sequence[str | Path], error: OSError) -> CannotStart:
    culprit = f" ({error.filename})" if error.filename and str(error.filename) != str(command[0]) else ""
    cause = f"Cannot start {command[0]}: {error.strerror}{culprit}."
    return CannotStart(cause, "Run `tileport doctor` to see what is missing.")


@dataclass(frozen=True)
class Finished:
    """A child that has ended. A negative `status` is the signal that ended the child."""

    status: int
    stdout: bytes
    stderr: bytes
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out

    @property
    def stdout_text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def stderr_text(self) -> str:
        return self.stderr.decode(errors="replace")

    @property
    def ending(self) -> str:
        """Completes "It ended with ..."."""
        if self.timed_out:
            return "its time limit"
        if self.status >= 0:
            return f"exit status {self.status}"
        names = {number.value: number.name for number in signal.Signals}
        return f"signal {names.get(-self.status, -self.status)}"


class _Reaper:
    """A small process that kills the groups still listed with it once we are gone."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ensure_running(self) -> None:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _REAPER],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                )

    def tell(self, line: str) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError):
            if self._process and self._process.stdin:
                self._process.stdin.write(f"{line}\n".encode())


_reaper = _Reaper()


class _PipeOutput:
    """What one pipe has given so far."""

    def __init__(self, pipe: IO[bytes] | None, limit: int | None = None) -> None:
        assert pipe is not None
        self.pipe = pipe
        self.data = bytearray()
        self.on_line: LineHandler | None = None
        self._limit = limit
        self._open_line = bytearray()

    def take(self, chunk: bytes) -> None:
        self.data += chunk
        if self._limit and len(self.data) > self._limit:
            del self.data[: -self._limit]
        if self.on_line:
            self._open_line += chunk
            if b"\n" in chunk:
                *lines, self._open_line = self._open_line.split(b"\n")
                for line in lines:
                    self.on_line(line.decode(errors="replace").removesuffix("\r"))

    def flush(self) -> None:
        if self._open_line:
            self.take(b"\n")
            del self.data[-1:]


class Child:
    """A running child. Any thread may `send`, and one does the rest. `stop` it or leave its `with` block."""

    def __init__(
        self, command: Sequence[str | Path], *, cwd: Path | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        _reaper.ensure_running()
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, 0, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=env, start_new_session=True
            )
        except OSError as error:
            raise _cannot_start(command, error) from error
        self.pid = self._process.pid
        _reaper.tell(f"+{self.pid}")
        assert self._process.stdin is not None
        self._stdin = self._process.stdin
        self._unsent = bytearray()
        self._sending = threading.RLock()
        self._stdout = _PipeOutput(self._process.stdout)
        self._stderr = _PipeOutput(self._process.stderr, _KEPT_STDERR_BYTES)
        self._selector = selectors.PollSelector()
        os.set_blocking(self._stdin.fileno(), False)
        for output in (self._stdout, self._stderr):
            self._selector.register(output.pipe, selectors.EVENT_READ, output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        # Leaving the child unreaped keeps its number from being reused before the group is killed.
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return self._process.returncode is None and os.waitid(os.P_PID, self.pid, flags) is None

    def send(self, data: bytes) -> None:
        """What the pipe cannot take now is written while the child is waited for."""
        with self._sending:
            if data and not self._stdin.closed:
                if not self._unsent:
                    self._selector.register(self._stdin, selectors.EVENT_WRITE)
                self._unsent += data
                self._write_some()

    def read_line(
        self, *, job: Job | None = None, timeout: float | None = None, on_stderr: LineHandler | None = None
    ) -> bytes | None:
        """The next line of standard output, or None once the child has ended. Raises TimeoutError."""
        self._stderr.on_line = on_stderr
        data = self._stdout.data
        self._pump_until(lambda: b"\n" in data, job, timeout)
        end = data.find(b"\n")
        if end < 0:
            return None
        line = bytes(data[:end])
        del data[: end + 1]
        return line

    def wait(
        self,
        *,
        job: Job | None = None,
        timeout: float | None = None,
        on_stdout: LineHandler | None = None,
        on_stderr: LineHandler | None = None,
    ) -> Finished:
        """Ends the child's input, and lets it run to its end or its time limit."""
        self._stdout.on_line, self._stderr.on_line = on_stdout, on_stderr

        def end_input_when_sent() -> bool:
            if not self._unsent:
                self._stdin.close()
            return False

        timed_out = False
        try:
            self._pump_until(end_input_when_sent, job, timeout)
        except TimeoutError:
            timed_out = True
        self._stdout.flush()
        self._stderr.flush()
        ended = self.stop()
        return Finished(ended.status, ended.stdout, ended.stderr, timed_out)

    def stop(self) -> Finished:
        """Kills what is left of the group. The result holds the output not yet read as lines."""
        if self._process.returncode is None:
            self._kill_group()
            _reaper.tell(f"-{self.pid}")
            self._process.wait()
            with self._sending:
                self._selector.close()
                for pipe in (self._stdin, self._stdout.pipe, self._stderr.pipe):
                    pipe.close()
        return Finished(self._process.returncode, bytes(self._stdout.data), bytes(self._stderr.data))

    def _kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def _pump_until(self, done: Callable[[], bool], job: Job | None, timeout: float | None) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        while not done():
            if job:
                job.raise_if_cancelled()
            # A grandchild may hold the pipes open, so their end is no sign of the child's.
            ended = not self.running
            if ended:
                self._kill_group()
            patience = _POLL_SECONDS if self._selector.get_map() else 0.001
            if not self._pump(0 if ended else patience) and ended:
                return
            if deadline is not None and time.monotonic() > deadline and not done():
                raise TimeoutError

    def _pump(self, seconds: float) -> bool:
        ready = self._selector.select(seconds)
        for key, _ in ready:
            if key.data is None:
                self._write_some()
            elif chunk := os.read(key.fd, 1 << 16):
                key.data.take(chunk)
            else:
                self._selector.unregister(key.fileobj)
        return bool(ready)

    def _write_some(self) -> None:
        with self._sending, contextlib.suppress(BlockingIOError, KeyError):
            try:
                del self._unsent[: os.write(self._stdin.fileno(), self._unsent)]
            except BrokenPipeError:
                self._unsent.clear()
            # Another thread may have sent the rest since the pipe was found ready.
            if not self._unsent:
                self._selector.unregister(self._stdin)


def run(
    command: Sequence[str | Path],
    *,
    job: Job | None = None,
    timeout: float | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    input: bytes | None = None,
    on_stdout: LineHandler | None = None,
    on_stderr: LineHandler | None = None,
) -> Finished:
    """Runs a command to its end. A bad status or a time-out is a result; a cancelled job raises."""
    if job:
        job.raise_if_cancelled()
    with Child(command, cwd=cwd, env=env) as child:
        child.send(input or b"")
        return child.wait(job=job, timeout=timeout, on_stdout=on_stdout, on_stderr=on_stderr)


def run_attached(command: Sequence[str | Path], *, env: Mapping[str, str] | None = None) -> int:
    """Runs the user's own command on our terminal, and returns its status as a shell would.

    It stays in our group, so the terminal's Ctrl+C reaches it; we wait for it to act on that.
    """
    try:
        process = subprocess.Popen(command, env=env)
    except OSError as error:
        raise _cannot_start(command, error) from error
    before = {signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    for number in (signal.SIGTERM, signal.SIGHUP):
        before[number] = signal.signal(number, lambda received, _: process.send_signal(received))
    try:
        status = process.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return 128 - status if status < 0 else status
