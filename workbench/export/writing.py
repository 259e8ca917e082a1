"""Puts a crate's files on disk without overwriting any that has changed since it was last exported."""

import json
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from workbench.errors import BadInput, Place
from workbench.toolchain.store import digest, write_atomically, write_if_changed

RECORD = ".tileport-export.json"
VERSION = 1


@dataclass
class Written:
    """Paths in the crate. `kept` are those that someone changed, and that differ from the new export."""

    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)

    @property
    def removed_ports(self) -> list[str]:
        """The folder of each kernel that the crate no longer has."""
        return [name.removesuffix("/REPORT.md") for name in self.removed if name.endswith("/REPORT.md")]


def read_record(folder: Path) -> dict[str, str]:
    """The hash that each file had when it was exported. Refuses a folder that holds something else."""
    path = folder / RECORD
    if not path.exists():
        if folder.exists() and (not folder.is_dir() or any(each.name != ".git" for each in folder.iterdir())):
            raise BadInput(
                "This is neither empty nor an exported crate.", "Give -o a new folder.", Place(str(folder))
            )
        return {}
    try:
        record = json.loads(path.read_bytes())
        if record["version"] > VERSION:
            raise BadInput("A newer tileport exported this crate.", "Upgrade tileport.", Place(str(path)))
        hashes: dict[str, str] = dict(record["files"])
        if any(name.startswith("/") or ".." in PurePosixPath(name).parts for name in hashes):
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        advice = "Restore it, or export to a new folder."
        raise BadInput("The record of the last export is damaged.", advice, Place(str(path))) from error
    return hashes


def write_files(folder: Path, files: dict[str, bytes]) -> Written:
    hashes, result = read_record(folder), Written()
    try:
        for name in sorted(files.keys() | hashes.keys()):
            path, new = folder / name, files.get(name)
            old = path.read_bytes() if path.exists() else None
            if old is not None and old != new and digest(old) != hashes.get(name):
                # Someone's change stands. It needs a word only if the export has moved on too.
                if new is None or digest(new) != hashes.get(name):
                    result.kept.append(name)
            elif new is None:
                path.unlink(missing_ok=True)
                _remove_empty_parents(path, folder)
                del hashes[name]
                result.removed.append(name)
            else:
                if old != new:
                    write_atomically(path, new)
                    result.written.append(name)
                hashes[name] = digest(new)
    finally:
        write_if_changed(folder / RECORD, json.dumps({"version": VERSION, "files": hashes}, indent=1) + "\n")
    return result


def _remove_empty_parents(path: Path, folder: Path) -> None:
    for parent in path.parents:
        if parent == folder or not parent.is_dir() or any(parent.iterdir()):
            return
        parent.rmdir()
