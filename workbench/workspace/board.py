"""The state that a live workspace's threads write and a screen reads."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from workbench.workspace.activity import Activity

if TYPE_CHECKING:
    from workbench.workspace.status import KernelStatus

Severity = Literal["information", "warning", "error"]


@dataclass(frozen=True)
class Notice:
    text: str
    severity: Severity = "information"
    kernel: str = ""


@dataclass
class Exchange:
    """A request to a model that is under way, and the reply so far."""

    request: str
    reply: str = ""
    note: str = ""


@dataclass
class Card:
    """`status` is None until the kernel has been looked at. `queued` means that a check is due."""

    kernel: str
    activity: Activity = field(default_factory=Activity)
    status: "KernelStatus | None" = None
    queued: bool = False
    exchange: Exchange | None = None


class Board:
    """`setup` is the work that is for no one kernel, and `problems` is what went wrong in it.

    `wake` is called once for any number of changes, until `take_changes` collects them.
    """

    def __init__(self, kernels: list[str]) -> None:
        self.cards = {kernel: Card(kernel) for kernel in kernels}
        self.setup = Activity()
        self.problems: list[str] = []
        self.toolchain_problem = ""
        self.destination = ""
        self.opened = False
        self.wake: Callable[[], object] = lambda: None
        self._changed: set[str] = set()
        self._notices: deque[Notice] = deque(maxlen=20)
        self._lock = threading.Lock()

    def touch(self, kernel: str = "") -> None:
        with self._lock:
            first = not self._changed
            self._changed.add(kernel)
        if first:
            self.wake()

    def tell(self, text: str, severity: Severity = "information", kernel: str = "") -> None:
        with self._lock:
            self._notices.append(Notice(text, severity, kernel))
        self.touch()

    def take_changes(self) -> tuple[set[str], list[Notice]]:
        """The kernels that changed, with "" for the rest, and the new notices."""
        with self._lock:
            changed, notices = self._changed, list(self._notices)
            self._changed = set()
            self._notices.clear()
        return changed, notices
