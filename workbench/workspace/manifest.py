"""`tileport.json`: which kernels a workspace has, where they come from, and the folder of each."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from workbench.kernels import samples
from workbench.workspace.files import damaged, digest, dump_versioned, parse_versioned

MANIFEST = "tileport.json"

_LONGEST_FOLDER = 80
_FOLDER = re.compile(r"[a-z][a-z0-9_]*")
_SAMPLES = "samples"

Location = tuple[str, ...]
"""Paths to try in turn, so that the workspace can move with its sources or without them."""


@dataclass(frozen=True)
class Entry:
    """An empty `source` means that the kernel's module is installed."""

    folder: str
    source: Location = ()


@dataclass
class Manifest:
    kernels: dict[str, Entry] = field(default_factory=dict)
    python: Location = ()
    archs: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str, path: Path) -> Self:
        fields = parse_versioned(text, path)
        try:
            kernels = {
                str(item["kernel"]): Entry(item["folder"], tuple(map(str, item["source"])))
                for item in fields["kernels"]
            }
            if not all(_FOLDER.fullmatch(entry.folder) for entry in kernels.values()):
                raise damaged(path)
            return cls(kernels, tuple(map(str, fields["python"])), tuple(map(str, fields["archs"])))
        except (KeyError, TypeError):
            raise damaged(path) from None

    def dump(self) -> str:
        kernels = [
            {"kernel": kernel, "folder": entry.folder, "source": entry.source}
            for kernel, entry in self.kernels.items()
        ]
        return dump_versioned({"python": self.python, "archs": self.archs, "kernels": kernels})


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


def locate(path: str | None, root: Path) -> Location:
    if path is None:
        return ()
    if Path(path).resolve() == samples.FOLDER.resolve():
        return (_SAMPLES,)
    relative = os.path.relpath(path, root)
    return (relative, path) if relative.startswith("..") else (f"./{relative}",)


def resolve(location: Location, root: Path, fits: Callable[[Path], bool] = Path.exists) -> str | None:
    """The first of the paths that `fits`, else the last, which an error can then name."""
    if location == (_SAMPLES,):
        return str(samples.FOLDER.resolve())
    paths = [Path(os.path.normpath(root / path)) for path in location]
    return str(next(filter(fits, paths), paths[-1])) if paths else None
