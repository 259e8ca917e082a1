"""Tells which files were saved. An event only prompts a look, so atomic saves and bursts need no care."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import watchfiles

_POLL_SECONDS = 0.5
_QUIET_MILLISECONDS = 20
_FIRST_LOOK_MILLISECONDS = 1000

Signature = tuple[int, int, int, int]


@dataclass(frozen=True)
class Interest:
    """What to watch: single files, and folders in which every module and launch file counts."""

    files: frozenset[Path] = frozenset()
    source_folders: frozenset[Path] = frozenset()

    @cached_property
    def folders(self) -> frozenset[Path]:
        return self.source_folders | {file.parent for file in self.files}

    def covers(self, path: Path) -> bool:
        return path in self.files or path.parent in self.source_folders


class Watcher:
    """A watcher of files. `on_saved` gets those that changed, came or went, and those newly of interest."""

    def __init__(self, on_saved: Callable[[set[Path], set[Path]], None], *, poll: bool = False) -> None:
        self._on_saved = on_saved
        self._poll = poll
        self._interest = self._scanned = Interest()
        self._signatures: dict[Path, Signature] = {}
        self._restart = threading.Event()
        self._stopped = False

    def extend(self, more: Interest) -> None:
        known = self._interest
        if not (more.files <= known.files and more.source_folders <= known.source_folders):
            self._interest = Interest(known.files | more.files, known.source_folders | more.source_folders)
            self._restart.set()

    def stop(self) -> None:
        self._stopped = True
        self._restart.set()

    def run(self) -> None:
        while True:
            self._restart.clear()
            if self._stopped:
                return
            self._look()
            for _ in self._prompts():
                self._look()

    def _existing_folders(self) -> set[Path]:
        return {folder for folder in self._interest.folders if folder.is_dir()}

    def _prompts(self) -> Iterator[None]:
        folders = self._existing_folders()
        if folders and not self._poll:
            try:
                yield from self._events(folders)
            except FileNotFoundError:
                return
            except (OSError, RuntimeError):
                self._poll = True  # the system has no watches left
            return
        while not self._restart.wait(_POLL_SECONDS):
            yield

    def _events(self, folders: set[Path]) -> Iterator[None]:
        batches = watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            step=_QUIET_MILLISECONDS,
            debounce=15 * _QUIET_MILLISECONDS,
            stop_event=self._restart,
            rust_timeout=_FIRST_LOOK_MILLISECONDS,
            yield_on_timeout=True,
            raise_interrupt=False,
        )
        for number, changes in enumerate(batches):
            # The first look is for what was saved before the watches were in place.
            if changes or number == 0:
                yield
            if any(Path(path) in folders for _, path in changes) or self._existing_folders() != folders:
                return  # a folder that is replaced takes its watch with it

    def _look(self) -> None:
        watched, self._scanned = self._scanned, self._interest
        old, new = self._signatures, dict(self._scan(self._scanned))
        self._signatures = new
        if different := {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}:
            changed = set(filter(watched.covers, different))
            self._on_saved(changed, different - changed)

    def _scan(self, interest: Interest) -> Iterator[tuple[Path, Signature]]:
        paths = set(interest.files)
        for folder in interest.source_folders:
            with contextlib.suppress(OSError):
                paths.update(
                    path for path in folder.iterdir() if path.name.endswith((".py", ".launches.jsonl"))
                )
        for path in paths:
            with contextlib.suppress(OSError):
                found = path.stat()
                yield path, (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
