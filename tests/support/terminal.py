"""The installed `tileport` in a real pseudo-terminal."""

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

COMMAND = Path(sys.executable).with_name("tileport")

_PATIENCE = 180
_ESCAPES = re.compile(r"\x1b\[[0-9;?<>=$]*[a-zA-Z]")
_OWN_THE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    """With `controlling` false the program gets no SIGHUP from a hang-up, as under setsid."""

    def __init__(self, *arguments, size=(200, 50), controlling=True, environment=None):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        wrapper = [sys.executable, "-IS", "-c", _OWN_THE_TERMINAL] if controlling else []
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [*wrapper, COMMAND, *map(str, arguments)],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=inherited | {"TERM": "xterm-256color"} | (environment or {}),
            start_new_session=not controlling,
        )
        os.close(slave)
        self.raw = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        try:
            self.process.wait(_PATIENCE)
        finally:
            self.process.kill()

    @property
    def text(self):
        """What was drawn since the last key."""
        return _ESCAPES.sub("", self.raw.decode(errors="replace"))

    def press(self, keys):
        self.forget()
        os.write(self._master, keys.encode())

    def forget(self):
        while self._read(0):
            pass
        self.raw = b""

    def wait_until(self, holds, seconds=_PATIENCE, what="it"):
        """Goes on reading, since a program whose terminal is full stands still."""
        deadline, ended = time.monotonic() + seconds, False
        while not (found := holds()):
            assert not ended, f"the program ended before {what} came:\n{self.text[-3000:]}"
            assert time.monotonic() < deadline, f"{what} never came:\n{self.text[-3000:]}"
            ended = self.process.poll() is not None
            self._read(0.05)
            while self._read(0):
                pass
        return found

    def wait_for(self, pattern, seconds=_PATIENCE):
        return self.wait_until(lambda: re.search(pattern, self.text), seconds, repr(pattern))

    def wait_for_exit(self):
        self.wait_until(lambda: self.process.poll() is not None, what="the end")
        return self.process.returncode

    def watch(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._read(left)

    def wait_for_children(self):
        """The family, once it is more than the process."""
        return self.wait_until(lambda: len(family := self.family()) > 1 and family, what="a child")

    def family(self):
        """The process and all its descendants."""
        found = [self.process.pid]
        parents = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        for member in found:
            found += [child for child, parent in parents.items() if parent == member]
        return found

    def hang_up(self):
        if self._master >= 0:
            os.close(self._master)
            self._master = -1

    def _read(self, seconds):
        with contextlib.suppress(OSError):
            if select.select([self._master], [], [], seconds)[0]:
                chunk = os.read(self._master, 1 << 16)
                self.raw += chunk
                return bool(chunk)
        return False
