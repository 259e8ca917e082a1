"""Puts a crate's files on disk without overwriting any that has changed since it was last exported.

The record names each new version before it is written, so an export that is cut short can be repeated.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from workbench.base.content_store import digest
from workbench.base.errors import BadInput, Place
from workbench.base.files import locked_folder, write_atomically
from workbench.export.cubins import TABLE

RECORD = ".tileport-export.json"
VERSION = 1
KEPT = "It was changed after the last export, so it stays as it is. Delete it to get the new version."
REMOVED = "The last export had this port, and this one does not."

# Every file passes through this one, so a kill leaves nothing that the next export does not clear.
_PART = ".tileport-export.part"
_SOURCE = re.compile(r"// Generated from (src/[\w/]+\.rs) ")


@dataclass
class Written:
    """What an export did, by path. `kept` are changed files that hold back a new version."""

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
        if folder.exists() and (
            not folder.is_dir() or any(each.name not in (".git", _PART) for each in folder.iterdir())
        ):
            raise BadInput(
                "This is neither empty nor an exported crate.", "Give -o a new folder.", Place(str(folder))
            )
        return {}
    try:
        record = json.loads(path.read_bytes())
        if record["version"] > VERSION:
            raise BadInput("A newer tileport exported this crate.", "Upgrade tileport.", Place(str(path)))
        hashes: dict[str, str] = dict(record["files"])
        pending: dict[str, str] = dict(record.get("pending", {}))
        if any(name.startswith("/") or ".." in PurePosixPath(name).parts for name in hashes | pending):
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        advice = "Restore it, or export to a new folder."
        raise BadInput("The record of the last export is damaged.", advice, Place(str(path))) from error
    return hashes | {name: new for name, new in pending.items() if _hash_of(folder / name) in (new, None)}


def exported_kernels(folder: Path) -> set[str]:
    """The folders under `kernels/` that earlier exports wrote, and that are still there."""
    reports = [PurePosixPath(name) for name in read_record(folder) if name.endswith("/REPORT.md")]
    return {report.parent.name for report in reports if (folder / report.parent).is_dir()}


def exported_archs(folder: Path) -> set[str]:
    """Those that the last export had cubins for."""
    return {found[1] for name in read_record(folder) if (found := re.search(r"/(sm_\d+)-\w+\.cubin$", name))}


def edited_rust(folder: Path) -> list[str]:
    """What someone has changed or added beside the runtime."""
    hashes = read_record(folder)
    paths = {
        path.relative_to(folder).as_posix(): path for path in folder.glob("src/**/*.rs") if path.is_file()
    }
    return [
        path.read_text(errors="replace")
        for name, path in paths.items()
        if not name.startswith("src/runtime") and _hash_of(path) != hashes.get(name)
    ]


def write_files(folder: Path, files: dict[str, bytes]) -> Written:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked_folder(folder):
            return _write_files(folder, files)
    except OSError as error:
        place = Place(str(error.filename2 or error.filename or folder))
        advice = "Put that right, and export again."
        raise BadInput(f"Cannot write the crate: {error.strerror}.", advice, place) from error


def _write_files(folder: Path, files: dict[str, bytes]) -> Written:
    hashes, result = read_record(folder), Written()
    wanted = {name: digest(data) for name, data in files.items()}
    for name in sorted(wanted.keys() | hashes.keys()):
        old, new = _hash_of(folder / name), wanted.get(name)
        if old not in (None, new, hashes.get(name)):
            # Someone's change stands. It needs a word only if the export has moved on too.
            if new != hashes.get(name):
                result.kept.append(name)
        elif new is None:
            result.removed.append(name)
        elif old == new:
            hashes[name] = new
        else:
            result.written.append(name)

    # A port's Rust, its cubins and its report belong together, so a change to one holds back the others.
    for table in (name for name in hashes if name.endswith(f"/{TABLE}") and (folder / name).exists()):
        source = _SOURCE.match((folder / table).read_text(errors="replace"))
        together = (table, source[1] if source else table)
        changed = {
            name
            for name in together
            if _hash_of(folder / name) not in (None, hashes.get(name), wanted.get(name))
        }
        if not changed:
            continue
        port = (table.removesuffix(TABLE), *together)
        held = {name for name in (*result.written, *result.removed) if name.startswith(port)}
        for names in (result.written, result.removed):
            names[:] = [name for name in names if name not in held]
        # The table also changes with the device functions that the edit itself brings in.
        if any(wanted.get(name) != hashes.get(name) for name in held - {table}):
            result.kept = sorted({*result.kept, *changed})
    pending = {name: wanted[name] for name in result.written}
    _write_record(folder, files=hashes, pending=pending)
    for name in result.removed:
        (folder / name).unlink(missing_ok=True)
        _remove_empty_parents(folder / name, folder)
        del hashes[name]
    for name in result.written:
        write_atomically(folder / name, files[name], part=folder / _PART)
    _write_record(folder, files=hashes | pending, pending={})
    return result


def _hash_of(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.exists() else None


def _write_record(folder: Path, **parts: dict[str, str]) -> None:
    text = json.dumps({"version": VERSION, **parts}, indent=1, sort_keys=True)
    write_atomically(folder / RECORD, f"{text}\n".encode(), part=folder / _PART)


def _remove_empty_parents(path: Path, folder: Path) -> None:
    for parent in path.parents:
        if parent == folder or parent.is_symlink() or (parent.is_dir() and any(parent.iterdir())):
            return
        if parent.is_dir():
            parent.rmdir()
