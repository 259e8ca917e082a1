"""Works out which kernels a saved file bears on, and has just those done again."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.errors import TileportError
from workbench.jobs import Job
from workbench.kernels.launch_files import scan_launches
from workbench.workspace.board import Card
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import EDITABLE_LABELS

if TYPE_CHECKING:
    from workbench.workspace.live import Live


class Saves:
    def __init__(self, live: "Live", job: Job) -> None:
        self._live, self._job = live, job

    def on_saved(self, changed: set[Path], new: set[Path]) -> None:
        saved = changed | new
        folders = {path.parent for path in saved if path.suffix == ".py"}
        own = self._live.workspace.root / "launches"
        outside = [path for path in changed if path.suffix in (".json", ".jsonl") and path.parent != own]
        jobs: list[tuple[str, Callable[[], object]]] = [
            ("", partial(self._take_launches, p)) for p in outside
        ]
        for kernel in self._live.from_focus():
            store, status = self._live.workspace.store(kernel), self._live.board.cards[kernel].status
            if any(store.layout.path(part) in saved for part in EDITABLE_LABELS):
                jobs.append((kernel, partial(self._notice_edits, kernel)))
            if (
                folders
                and status
                and (status.facts is None or folders & source_folders(self._live.board.cards[kernel]))
            ):
                jobs.append((kernel, partial(self._reanalyse, status, bool(changed))))
        for kernel, job in jobs:
            with self._live.board.reporting(kernel):
                job()

    def _notice_edits(self, kernel: str) -> None:
        try:
            self._live.workspace.store(kernel).notice_edits()
        except TileportError:
            self._live.check(kernel)  # which makes the fault the verdict, in place of one about older text

    def _reanalyse(self, before: KernelStatus, edited: bool) -> None:
        if before.facts is None and not edited:
            return
        with contextlib.suppress(TileportError):
            if self._live.workspace.analyse(before.kernel, self._job) == before.facts:
                return
        self._live.check(before.kernel)

    def _take_launches(self, path: Path) -> None:
        launches, errors = scan_launches(path) if path.exists() else ([], [])
        for error in errors:
            self._live.board.tell(str(error), "error")
        for kernel in {launch.kernel for launch in launches} & self._live.board.cards.keys():
            self._live.workspace.add_launches(
                kernel, [launch for launch in launches if launch.kernel == kernel]
            )
            self._live.refresh(kernel)


def source_folders(card: Card) -> frozenset[Path]:
    return frozenset(Path(file).parent for file in card.sources)
