"""The one way to have a child do our work: messages go to and fro, one on a line.

Our own modules exchange pickles. A `plain` link carries JSON objects only, so that nothing which the
child says is run here.
"""

import base64
import json
import os
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench.base.jobs import Job
from workbench.base.processes import Child, Finished, LineHandler

# The child gets this very tileport, from its folder or its bundle, and nothing else from there comes first.
_START = "import sys; sys.path.insert(0, sys.argv.pop(1)); import workbench; sys.path.append(sys.path.pop(0))"
_ROOT = Path(__file__).parents[2]


def module_command(module: str, *arguments: str) -> list[str]:
    """Runs `main` of one of our modules. -P keeps the user's folder off the path."""
    return [
        sys.executable,
        "-P",
        "-c",
        f"{_START}; from {module} import main; main()",
        str(_ROOT),
        *arguments,
    ]


@dataclass
class WorkerEnded(Exception):
    """A child's death, or its time limit, in place of an answer."""

    finished: Finished

    def __str__(self) -> str:
        last_words = self.finished.stderr_text.strip().rpartition("\n")[2]
        return f"ended with {self.finished.ending}" + (f": {last_words}" if last_words else "")


class Worker(Child):
    """Our end of the link to a child."""

    def __init__(
        self, command: Sequence[str | Path], *, env: Mapping[str, str] | None = None, plain: bool = False
    ) -> None:
        super().__init__(command, env=env)
        self._plain = plain

    def tell(self, message: object) -> None:
        self.send(_encode(message, self._plain))

    def hear(
        self, *, job: Job | None = None, timeout: float | None = None, on_stderr: LineHandler | None = None
    ) -> Any:
        """The next message. Raises WorkerEnded; a cancelled job leaves the child running."""
        try:
            if timeout is not None and timeout <= 0:
                raise TimeoutError
            line = self.read_line(job=job, timeout=timeout, on_stderr=on_stderr)
        except TimeoutError:
            raise WorkerEnded(replace(self.stop(), timed_out=True)) from None
        if line is None or (self._plain and not line.startswith(b'{"')):
            raise WorkerEnded(self.stop())
        return _decode(line, self._plain)


class Parent:
    """The child's end of the link. Iterating gives each request, until the parent is gone."""

    def __init__(self, *, plain: bool = False) -> None:
        # Whatever prints or reads from here on gets other descriptors, and cannot touch the link.
        self._requests, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._plain = plain

    def __iter__(self) -> Iterator[Any]:
        return (_decode(line, self._plain) for line in self._requests)

    def tell(self, message: object) -> None:
        self._answers.write(_encode(message, self._plain))
        self._answers.flush()


def _encode(message: object, plain: bool) -> bytes:
    line = json.dumps(message, default=str).encode() if plain else base64.b64encode(pickle.dumps(message))
    return line + b"\n"


def _decode(line: bytes, plain: bool) -> Any:
    return json.loads(line) if plain else pickle.loads(base64.b64decode(line))
