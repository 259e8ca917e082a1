"""A workspace's folder, held: its lock and its manifest. Light enough to open before the first paint."""

import contextlib
import shutil
from dataclasses import asdict
from pathlib import Path

from workbench.base.errors import BadInput, Place
from workbench.workspace.files import dump_versioned, how_to_restore, parse_versioned, read_text, write_text
from workbench.workspace.layout import EDITED_FOLDERS, HISTORY, LOCAL_PATHS, MANIFEST, PRIVATE
from workbench.workspace.locations import LocalPaths
from workbench.workspace.lock import Held, Lock
from workbench.workspace.manifest import Manifest

_OURS = (*EDITED_FOLDERS, "Cargo.toml", "Cargo.lock", ".cargo", "rustfmt.toml", "tileport")
_NOT_FOR_OUTER_GIT = "/*\n!/.gitignore\n!/kernels/\n"
_OPERATORS_TOO = "!/operators/\n"


class Directory:
    """A `guest` opens it beside the workbench too, and then leaves the manifest and the history to that."""

    def __init__(self, root: Path, *, create: bool = False, guest: bool = False) -> None:
        self.root = root.expanduser().resolve()
        self.private = self.root / PRIVATE
        self._made_root = not self.root.exists()
        self._is_new = self._read_manifest() is None
        if self._is_new:
            self._check_can_create(create)
        self._lock: Lock | None = None
        try:
            self._lock = Lock(self.private / "lock", self.root)
        except Held as held:
            if not (guest and held.admits_guests):
                raise
        try:
            self.manifest = self._read_manifest() or Manifest()
            if not self._is_new and not (self.root / LOCAL_PATHS).exists():
                self._write_local_paths(self.manifest)
            if not (self.private / ".gitignore").exists():
                write_text(self.private / ".gitignore", _NOT_FOR_OUTER_GIT)
        except BaseException:
            self._release()
            raise

    @property
    def is_guest(self) -> bool:
        return self._lock is None

    def admit_guests(self) -> None:
        if self._lock:
            self._lock.admit_guests()

    def close(self) -> None:
        if self._is_new and not (self.root / MANIFEST).exists() and not (self.root / HISTORY).exists():
            # Nothing was added, so a mistyped command leaves nothing behind.
            shutil.rmtree(self.private, ignore_errors=True)
            if self._made_root:
                with contextlib.suppress(OSError):
                    self.root.rmdir()
        self._release()

    def save(self, manifest: Manifest) -> None:
        if self.is_guest:
            raise BadInput("This would change a workspace that the workbench has open.", "Quit that first.")
        self._write_local_paths(manifest)
        ignored = read_text(self.private / ".gitignore") or _NOT_FOR_OUTER_GIT
        if manifest.operators and _OPERATORS_TOO.strip() not in ignored:
            write_text(self.private / ".gitignore", f"{ignored.rstrip()}\n{_OPERATORS_TOO}")
        write_text(self.root / MANIFEST, manifest.dump())
        self.manifest = manifest

    def _release(self) -> None:
        if self._lock:
            self._lock.release()

    def _read_manifest(self) -> Manifest | None:
        text = read_text(self.root / MANIFEST)
        return None if text is None else Manifest.parse(text, self.root / MANIFEST, self._read_local_paths())

    def _read_local_paths(self) -> LocalPaths | None:
        path = self.root / LOCAL_PATHS
        if (text := read_text(path)) is None:
            # A clone has no history, and the whole paths in its manifest are another checkout's.
            return None if (self.root / HISTORY).exists() else LocalPaths()
        try:
            fields = parse_versioned(text, path)
            return LocalPaths(str(fields["python"]), dict(fields["sources"]))
        except (BadInput, KeyError, TypeError, ValueError):
            raise BadInput(
                "This file is damaged.", "Delete it, and port your sources again.", Place(str(path))
            ) from None

    def _write_local_paths(self, manifest: Manifest) -> None:
        write_text(self.root / LOCAL_PATHS, dump_versioned(asdict(manifest.local_paths)))

    def _check_can_create(self, create: bool) -> None:
        place = Place(str(self.root))
        in_the_way = [name for name in _OURS if (self.root / name).exists()]
        if in_the_way and (self.root / HISTORY).is_dir():
            manifest = self.root / MANIFEST
            raise BadInput("This file is missing.", how_to_restore(manifest), Place(str(manifest)))
        if not create:
            raise BadInput(
                "There is no workspace here.", "Make one with `tileport port SOURCE --out DIR`.", place
            )
        if self.root.exists() and not self.root.is_dir():
            raise BadInput(
                "This is a file, and a workspace is a folder.", "Choose another with --out.", place
            )
        if in_the_way:
            raise BadInput(
                f"This folder is not a workspace, and one would write over its {in_the_way[0]}.",
                "Choose a new folder with --out.",
                place,
            )
