"""`tileport.json`: which kernels a workspace has, where they come from, and the folder of each."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from workbench.workspace.files import damaged, digest, dump_versioned, parse_versioned
from workbench.workspace.locations import LocalPaths, Location

MANIFEST = "tileport.json"

_LONGEST_FOLDER = 80
_FOLDER = re.compile(r"[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class ManifestEntry:
    """One kernel of the manifest. An empty `source` means that its module is installed."""

    folder: str
    source: Location = field(default_factory=Location)


@dataclass
class Manifest:
    kernels: dict[str, ManifestEntry] = field(default_factory=dict)
    python: Location = field(default_factory=Location)
    archs: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str, path: Path, local: LocalPaths | None) -> Self:
        """With no `local` paths, the whole ones that version 0.1 kept in the manifest are taken."""
        fields = parse_versioned(text, path)
        try:
            kernels = {
                str(item["kernel"]): ManifestEntry(
                    item["folder"],
                    _location(item["source"], local.sources.get(item["kernel"], "") if local else None),
                )
                for item in fields["kernels"]
            }
            if not all(_FOLDER.fullmatch(entry.folder) for entry in kernels.values()):
                raise damaged(path)
            return cls(
                kernels,
                _location(fields["python"], local.python if local else None),
                tuple(map(str, fields["archs"])),
            )
        except (KeyError, TypeError):
            raise damaged(path) from None

    def dump(self) -> str:
        kernels = [
            {"kernel": kernel, "folder": entry.folder, "source": _shared(entry.source)}
            for kernel, entry in self.kernels.items()
        ]
        return dump_versioned({"python": _shared(self.python), "archs": self.archs, "kernels": kernels})

    @property
    def local_paths(self) -> LocalPaths:
        sources = {kernel: entry.source.local for kernel, entry in self.kernels.items() if entry.source.local}
        return LocalPaths(self.python.local, sources)


def _location(paths: list[str], local: str | None) -> Location:
    shared, whole, *_ = *map(str, paths), "", ""
    return Location(shared, whole if local is None else local)


def _shared(location: Location) -> list[str]:
    return [location.shared] if location.shared else []


def folder_name(kernel: str, is_taken: Callable[[str], bool]) -> str:
    """A name that suits a folder and a crate. The first kernel to want one keeps it."""
    plain = re.sub(r"[^a-z0-9]+", "_", kernel.lower()).strip("_")
    name = plain[-_LONGEST_FOLDER:].lstrip("_")
    if not name[:1].isalpha():
        name = f"kernel_{name}".rstrip("_")
    mark = kernel
    unique = name
    while is_taken(unique):
        mark = digest(mark)
        unique = f"{name}_{mark[:6]}"
    return unique
