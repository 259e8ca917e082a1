"""The state that a live workspace's threads write and a screen reads."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from workbench.base.errors import TileportError
from workbench.base.jobs import Cancelled, TurnTaken
from workbench.base.steering import Steering
from workbench.model.plans import PlanStep
from workbench.session.activity import Activity
from workbench.workspace.manifest import Manifest

if TYPE_CHECKING:
    from workbench.workspace.status import KernelStatus

Severity = Literal["information", "warning", "error"]

_KEPT_MESSAGES = 200


@dataclass(frozen=True)
class Notice:
    text: str
    severity: Severity = "information"
    kernel: str = ""


@dataclass
class Exchange:
    """An agent's task that is under way: its turns, and the reply that is being written."""

    request: str
    steering: Steering = field(default_factory=Steering)
    turns: list[TurnTaken] = field(default_factory=list)
    reply: str = ""
    note: str = ""


@dataclass
class Card:
    """What the screen knows of one kernel or operator. `under` is the operator that a kernel is listed under.

    `status` is None until the kernel has been looked at. `queued` means that a check is due.
    `sources` has the text of each source file, even of one that does not load.
    `stopped` is a task of the model's that can go on. `visit` is an outside agent's, whose name it has.
    `steering` is for a model that a check asks by itself.
    """

    kernel: str
    activity: Activity = field(default_factory=Activity)
    status: "KernelStatus | None" = None
    sources: Mapping[str, str] = field(default_factory=dict)
    plan: Sequence[PlanStep] = ()
    queued: bool = False
    exchange: Exchange | None = None
    stopped: Exchange | None = None
    visit: Exchange | None = None
    steering: Steering = field(default_factory=Steering)
    is_operator: bool = False
    under: str = ""

    @property
    def noun(self) -> str:
        return "operator" if self.is_operator else "kernel"


class Board:
    """All that the screen shows: a card for each kernel and operator, and the messages.

    `setup` is the work that is for no one kernel, and `messages` has the last warnings and errors.
    `suggested` is a kernel that the command line named, for the screen to turn to.
    `wake` is called once for any number of changes, until `take_changes` collects them.
    """

    def __init__(self, kernels: Sequence[str] = ()) -> None:
        self.cards = {kernel: Card(kernel) for kernel in kernels}
        self.setup = Activity()
        self.messages: tuple[Notice, ...] = ()
        self.unread = 0
        self.toolchain_problem = ""
        self.destination = ""
        self.has_model = False
        self.is_stepwise = False
        self.suggested = ""
        self.opened = False
        self.wake: Callable[[], object] = lambda: None
        self._changed: set[str] = set()
        self._notices: deque[Notice] = deque(maxlen=3)
        self._lock = threading.Lock()

    def arrange(self, manifest: Manifest, names: Collection[str]) -> list[str]:
        """Lists these and no others, each operator above its kernels. Returns those that are new."""
        old, cards = self.cards, {}
        for name, under in manifest.outline().items():
            if name in names:
                card = cards[name] = old.get(name) or Card(name, is_operator=name in manifest.operators)
                card.under = under if under in names else ""
        self.cards = cards
        return [name for name in cards if name not in old]

    def touch(self, kernel: str = "") -> None:
        with self._lock:
            first = not self._changed
            self._changed.add(kernel)
        if first:
            self.wake()

    def tell(self, text: str, severity: Severity = "information", kernel: str = "") -> None:
        notice = Notice(text, severity, kernel)
        with self._lock:
            if notice not in self._notices:
                self._notices.append(notice)
            if severity != "information" and notice not in self.messages[-1:]:
                self.messages = (*self.messages[-_KEPT_MESSAGES:], notice)
                self.unread += severity == "error" and not kernel
        self.touch()

    @contextlib.contextmanager
    def reporting(self, kernel: str = "") -> Iterator[None]:
        """Shows whatever goes wrong inside, and goes on."""
        try:
            yield
        except Cancelled:
            pass
        except TileportError as error:
            self.tell(str(error), "error", kernel)
        except Exception as error:
            self.tell(f"tileport itself failed: {type(error).__name__}: {error}", "error", kernel)

    def take_changes(self) -> tuple[set[str], list[Notice]]:
        """The kernels that changed, with "" for the rest, and the new notices."""
        with self._lock:
            changed, notices = self._changed, list(self._notices)
            self._changed = set()
            self._notices.clear()
        return changed, notices
