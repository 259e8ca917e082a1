"""Keeps the cards and the checks of operators in step with those of their kernels."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from workbench.base.errors import TileportError
from workbench.session.board import Board
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace


@dataclass
class Dependence:
    """`show` publishes a port's status, `survey` takes in a new card, and `check_next` queues checks."""

    workspace: Workspace
    board: Board
    show: Callable[[str], KernelStatus]
    survey: Callable[[str], None]
    check_next: Callable[[Sequence[str]], None]
    _listing: threading.Lock = field(default_factory=threading.Lock)

    def after_check(self, status: KernelStatus, waits_for: Sequence[str]) -> None:
        """An operator waits for its kernels, and the end of each one's check has it checked again."""
        if status.kernels:
            with self._listing:
                new = self.board.arrange(
                    self.workspace.register.manifest, {*self.board.cards, *status.kernels}
                )
            for kernel in new:
                self.survey(kernel)
        if waits_for:
            self.check_next(
                [name for name in waits_for if self.show(name).finding is None] or [status.kernel]
            )
        unchecked = self.show_users(status.kernel)
        self.check_next(unchecked if status.finding else ())

    def show_users(self, kernel: str) -> list[str]:
        """Returns those with no verdict. Its store must not be held: they read it under their own."""
        unchecked = []
        for name, card in self.board.cards.items():
            if card.status and kernel in card.status.kernels:
                with contextlib.suppress(TileportError):  # which is the operator's verdict
                    unchecked += [name] if self.show(name).finding is None else []
        return unchecked
