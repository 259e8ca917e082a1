"""What the commands print. Results go to standard output; progress and problems to standard error."""

import re
import sys
import threading
from typing import Self

from rich import progress
from rich.console import Console
from rich.text import Text

from workbench.base.errors import TileportError
from workbench.base.jobs import Event, Output, Progress
from workbench.cli.json_output import write_json

_COLOURS = {
    "passed": "green",
    "approved": "green",
    "exported": "green",
    "tuned": "green",
    "failed": "red",
    "compiler-fault": "red",
    "error": "red",
}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str, style: str = "") -> Text:
    """Text that can be neither markup nor a terminal's escape code."""
    return Text(_CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text), style)


def labelled(label: str, text: str, width: int = 0) -> Text:
    return Text.assemble((label.ljust(width), f"bold {_COLOURS.get(label, 'yellow')}"), " ", plain(text))


def indented(text: str) -> Text:
    return plain("\n".join(f"    {line}" for line in text.split("\n")))


class Terminal:
    """What a command prints, from any thread.

    With `as_json`, standard output gets the one object and nothing else.
    """

    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self._errors = Console(stderr=True, soft_wrap=True)
        # On one screen, results must pass through the console that draws the bars.
        shared = as_json or (sys.stdout.isatty() and sys.stderr.isatty())
        self._results = self._errors if shared else Console(soft_wrap=True)
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=self._errors,
            transient=True,
            redirect_stdout=False,
            disable=not self._errors.is_terminal,
        )
        self._tasks: dict[str, progress.TaskID] = {}
        self._said: dict[str, list[str]] = {"error": [], "warning": [], "progress": []}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def result(self, *lines: Text) -> None:
        self._results.print(*lines, sep="\n")

    def json(self, fields: dict[str, object]) -> None:
        if self._as_json:
            self.__exit__()
            write_json({"problems": self._said["error"], "warnings": self._said["warning"], **fields})

    def note(self, text: str) -> None:
        self._errors.print(plain(text))

    def problem(self, error: TileportError) -> None:
        self._say_once("error", str(error))

    def warning(self, text: str) -> None:
        self._say_once("warning", text)

    def event(self, kernel: str, event: Event) -> None:
        if isinstance(event, Output) and event.channel == "warning":
            self.warning(event.text)
        elif isinstance(event, Progress):
            self._progress(kernel, event)

    def end_progress(self, kernel: str) -> None:
        with self._lock:
            if kernel in self._tasks:
                self._bars.remove_task(self._tasks.pop(kernel))

    def _progress(self, kernel: str, event: Progress) -> None:
        description = plain(f"{kernel}: {event.label}" if kernel else event.label).plain
        with self._lock:
            if event.done >= event.total:
                self.end_progress(kernel)
            elif self._errors.is_terminal:
                self._bars.start()
                if kernel not in self._tasks:
                    self._tasks[kernel] = self._bars.add_task(description)
                task = self._tasks[kernel]
                self._bars.update(task, description=description, completed=event.done, total=event.total)
            elif not kernel and description not in self._said["progress"]:
                self._said["progress"].append(description)
                self.note(f"{description}...")

    def _say_once(self, label: str, text: str) -> None:
        with self._lock:
            if text not in self._said[label]:
                self._said[label].append(text)
                headline, _, rest = text.partition("\n")
                tag = Text(f"{label}: ", f"bold {_COLOURS.get(label, 'yellow')}")
                self._errors.print(
                    Text.assemble(tag, plain(headline)), *[indented(rest)] * bool(rest), sep="\n"
                )
