"""The screen's way to the workspace: all work happens on other threads, and every failure is shown."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from screens.text.syntax import grammar
from workbench.session.board import Board
from workbench.workspace.directory import Directory
from workbench.workspace.options import Intake, RunOptions

if TYPE_CHECKING:
    from workbench.session.interactive import InteractiveSession
    from workbench.workspace.workspace import Workspace

Result = TypeVar("Result")
Then = Callable[[Result], Any]


class Engine:
    """The screen's handle on the workspace. `live` is None until the workspace's code is loaded."""

    def __init__(self, directory: Directory, intake: Intake, options: RunOptions, poll: bool = False) -> None:
        self.directory = directory
        directory.admit_guests()
        self.board = Board()
        self.board.arrange(directory.manifest, directory.manifest.units)
        self.live: InteractiveSession | None = None
        self.focus = ""
        self.to_screen: Callable[..., object] = lambda *call: None
        self._intake, self._options, self._poll = intake, options, poll
        self._acts = ThreadPoolExecutor(1, "acts")
        self._pending = 0
        self._closed = False
        self._lock = threading.Lock()

    @property
    def workspace(self) -> "Workspace":
        assert self.live is not None
        return self.live.workspace

    @property
    def idle(self) -> bool:
        return not self._pending and self.live is not None and self.live.idle

    def start(self, pinned: str) -> None:
        self._count(1)
        threading.Thread(target=self._open, args=(pinned,), name="open", daemon=True).start()

    def look_at(self, kernel: str) -> None:
        self.focus = kernel
        if self.live:
            self.live.focus(kernel)

    def do(self, act: Callable[[], Result], then: Then[Result] | None = None, kernel: str = "") -> None:
        """Short acts run in order, and quitting waits for them. `kernel` is looked at again afterwards."""
        if not self._closed:
            self._count(1)
            self._acts.submit(self._carry_out, act, then, kernel)

    def aside(self, work: Callable[[], Result], then: Then[Result]) -> None:
        """For work that may be long, and that nothing needs to wait for."""
        self._count(1)
        threading.Thread(target=self._carry_out, args=(work, then, ""), daemon=True).start()

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        self._acts.shutdown()
        if self.live:
            self.live.close()
            self.live.workspace.close()
        else:
            self.directory.close()

    def _open(self, pinned: str) -> None:
        with self.board.reporting():
            # The first paint does not wait for these.
            from workbench.pipeline.checks import warm_up
            from workbench.session.interactive import InteractiveSession
            from workbench.workspace.workspace import Workspace

            grammar("python"), grammar("rust"), grammar("toml")
            live = InteractiveSession(Workspace(self.directory, self._options), self.board, poll=self._poll)
            with self._lock:
                if self._closed:
                    return
                self.live = live
            live.focus(self.focus)
            live.open(self._intake, pinned)
        self.board.opened = True
        self.board.touch()
        self._count(-1)
        if self.live:
            with self.board.reporting():
                warm_up()

    def _carry_out(self, act: Callable[[], Result], then: Then[Result] | None, kernel: str) -> None:
        try:
            results = []
            with self.board.reporting(kernel):
                results.append(act())
            if kernel and self.live and not self._closed:
                with self.board.reporting(kernel):
                    self.live.refresh(kernel)
            if then and results:
                self.to_screen(then, results[0])
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._lock:
            self._pending += change
