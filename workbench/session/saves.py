"""Works out which kernels and operators a saved file bears on, and has just those done again."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from workbench.base.errors import TileportError
from workbench.base.jobs import Job
from workbench.session.board import Board, Card
from workbench.source.launch_files import scan_records
from workbench.workspace.launch_lists import Example, owner_of
from workbench.workspace.layout import EDITABLE
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace


class Saves:
    """The reaction to saved files: `check` is for a kernel to check again, `refresh` for one to look at."""

    def __init__(
        self,
        workspace: Workspace,
        board: Board,
        job: Job,
        check: Callable[[str], None],
        refresh: Callable[[str], None],
    ) -> None:
        self._workspace, self._board, self._job = workspace, board, job
        self._check, self._refresh = check, refresh

    def on_saved(self, changed: set[Path], new: set[Path], kernels: list[str]) -> None:
        """`kernels` are all of them, the most urgent first."""
        saved = changed | new
        folders = {path.parent for path in saved if path.suffix == ".py"}
        own = [self._workspace.root / folder for folder in ("launches", "calls")]
        outside = [path for path in changed if path.suffix in (".json", ".jsonl") and path.parent not in own]
        jobs: list[tuple[str, Callable[[], object]]] = [
            ("", partial(self._take_launches, p)) for p in outside
        ]
        for kernel in kernels:
            store, status = self._workspace.store(kernel), self._board.cards[kernel].status
            if any(store.layout.path(part) in saved for part in EDITABLE):
                jobs.append((kernel, partial(self._notice_edits, kernel)))
            if (
                folders
                and status
                and (status.facts is None or folders & source_folders(self._board.cards[kernel]))
            ):
                jobs.append((kernel, partial(self._reanalyse, status, bool(changed))))
        for kernel, job in jobs:
            with self._board.reporting(kernel):
                job()

    def _notice_edits(self, kernel: str) -> None:
        try:
            self._workspace.store(kernel).notice_edits()
        except TileportError:
            self._check(kernel)  # which makes the fault the verdict, in place of one about older text

    def _reanalyse(self, before: KernelStatus, edited: bool) -> None:
        if before.facts is None and not edited:
            return
        with contextlib.suppress(TileportError):
            if self._workspace.analyse(before.kernel, self._job) == before.facts:
                return
        self._check(before.kernel)

    def _take_launches(self, path: Path) -> None:
        launches, calls, errors = scan_records(path) if path.exists() else ([], [], [])
        examples: list[Example] = [*launches, *calls]
        for error in errors:
            self._board.tell(str(error), "error")
        for name in set(map(owner_of, examples)) & self._board.cards.keys():
            self._workspace.add_examples(name, [each for each in examples if owner_of(each) == name])
            self._refresh(name)


def source_folders(card: Card) -> frozenset[Path]:
    return frozenset(Path(file).parent for file in card.sources)
