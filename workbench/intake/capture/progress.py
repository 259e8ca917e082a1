"""How far the interpreters of a capture have come. Each writes a file, and the command reads them all."""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

# Whole lines, and ever fewer, since the terminal is the program's.
_FIRST_PAUSE, _LONGEST_PAUSE = 3.0, 30.0
_FILE_BYTES = 512


class ProgressFile:
    """One interpreter's count of launches, and what it is doing now."""

    def __init__(self, folder: Path) -> None:
        self._descriptor = os.open(folder / f"{os.getpid()}.progress", os.O_WRONLY | os.O_CREAT)
        self._count = 0

    def running(self, kernel: str, share: float) -> None:
        self._write(f"{kernel[:60]} is at {share:.0%}")

    def finished(self, ran: bool) -> None:
        self._count += ran
        self._write("")

    def _write(self, doing: str) -> None:
        os.pwrite(self._descriptor, json.dumps([self._count, doing]).encode().ljust(_FILE_BYTES), 0)


def read_progress(folder: Path) -> tuple[int, list[str]]:
    """The launches carried out so far, and those under way."""
    states = []
    for file in sorted(folder.glob("*.progress")):
        # It may be half written.
        with contextlib.suppress(ValueError):
            states.append(json.loads(file.read_bytes()))
    return sum(count for count, _ in states), [doing for _, doing in states if doing]


@contextlib.contextmanager
def showing_progress(folder: Path, say: Callable[[str], None]) -> Iterator[None]:
    stop = threading.Event()

    def watch() -> None:
        last: tuple[int, list[str]] = 0, []
        pause = _FIRST_PAUSE
        while not stop.wait(pause):
            if (now := read_progress(folder)) != last:
                pause = min(1.5 * pause, _LONGEST_PAUSE)
                count, under_way = last = now
                say(
                    "; ".join(
                        [f"tileport has run {count} launch{'es' * (count != 1)} on the CPU", *under_way]
                    )
                    + "."
                )

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
