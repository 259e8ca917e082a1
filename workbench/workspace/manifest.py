"""`tileport.json`: which kernels and operators a workspace has, where they come from, and their names."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from workbench.workspace.files import damaged, digest, dump_versioned, parse_versioned
from workbench.workspace.locations import LocalPaths, Location

_LONGEST_FOLDER = 80
_FOLDER = re.compile(r"[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class ManifestEntry:
    """One kernel or operator of the manifest. An empty `source` means that its module is installed.

    `kernels` are an operator's, with any that a person has removed since.
    `incidental` marks a kernel that is here only for operators which nobody asked for.
    """

    folder: str
    source: Location = field(default_factory=Location)
    kernels: tuple[str, ...] = ()
    incidental: bool = False


@dataclass
class Manifest:
    kernels: dict[str, ManifestEntry] = field(default_factory=dict)
    python: Location = field(default_factory=Location)
    archs: tuple[str, ...] = ()
    operators: dict[str, ManifestEntry] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, path: Path, local: LocalPaths | None) -> Self:
        """With no `local` paths, the whole ones that version 0.1 kept in the manifest are taken."""

        def entries(items: list[dict[str, Any]], key: str) -> dict[str, ManifestEntry]:
            if not all(_FOLDER.fullmatch(item["folder"]) for item in items):
                raise damaged(path)
            return {
                str(item[key]): ManifestEntry(
                    item["folder"],
                    _location(item["source"], local.sources.get(item[key], "") if local else None),
                    tuple(map(str, item.get("kernels", ()))),
                    bool(item.get("incidental")),
                )
                for item in items
            }

        fields = parse_versioned(text, path)
        try:
            return cls(
                entries(fields["kernels"], "kernel"),
                _location(fields["python"], local.python if local else None),
                tuple(map(str, fields["archs"])),
                entries(fields.get("operators", []), "operator"),
            )
        except (KeyError, TypeError):
            raise damaged(path) from None

    def dump(self) -> str:
        def items(entries: dict[str, ManifestEntry], key: str) -> list[dict[str, object]]:
            return [
                {key: name, "folder": entry.folder, "source": _shared(entry.source)}
                | ({"kernels": entry.kernels} if entry.kernels else {})
                | ({"incidental": True} if entry.incidental else {})
                for name, entry in entries.items()
            ]

        fields = {
            "python": _shared(self.python),
            "archs": self.archs,
            "kernels": items(self.kernels, "kernel"),
        }
        operators = {"operators": items(self.operators, "operator")} if self.operators else {}
        return dump_versioned(fields | operators)

    @property
    def units(self) -> dict[str, ManifestEntry]:
        return self.kernels | self.operators

    @property
    def local_paths(self) -> LocalPaths:
        sources = {name: entry.source.local for name, entry in self.units.items() if entry.source.local}
        return LocalPaths(self.python.local, sources)

    def outline(self) -> dict[str, str]:
        """All units in the order of review, each with the operator that it stands under, if any."""
        own = {
            operator: [kernel for kernel in entry.kernels if kernel in self.kernels]
            for operator, entry in self.operators.items()
        }
        listed: dict[str, str] = {}
        for kernel in self.kernels:
            for operator in (name for name, kernels in own.items() if kernel in kernels[:1]):
                listed[operator] = ""
                listed |= {each: operator for each in own[operator] if each not in listed}
            if not any(kernel in kernels for kernels in own.values()):
                listed[kernel] = ""
        return listed | {operator: "" for operator in own if operator not in listed}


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
