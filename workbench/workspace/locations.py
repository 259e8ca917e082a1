"""Where a workspace's sources and interpreter are.

A path within the project is relative, and goes into the manifest. Each whole path goes into a file that git
ignores: it serves for what lies outside the project, and for a workspace that was moved without its sources.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from workbench.source import samples
from workbench.toolchain import glue

# The folders that come with tileport, by their names in a manifest.
_SHIPPED = {"samples": samples.FOLDER, "glue": glue.FOLDER}


@dataclass(frozen=True)
class Location:
    """One folder or file, as the manifest names it and as this machine does. Either may be empty."""

    shared: str = ""
    local: str = ""


@dataclass(frozen=True)
class LocalPaths:
    """The file of whole paths: the interpreter's, and that of each kernel's source folder."""

    python: str = ""
    sources: Mapping[str, str] = field(default_factory=dict)


def locate(path: str | None, root: Path) -> Location:
    if path is None:
        return Location()
    for name, folder in _SHIPPED.items():
        if Path(path).resolve() == folder.resolve():
            return Location(name)
    relative = os.path.relpath(path, root)
    if not relative.startswith(".."):
        return Location(f"./{relative}")
    return Location(relative if _is_in_project(Path(path), root) else "", path)


def resolve(location: Location, root: Path, fits: Callable[[Path], bool] = Path.exists) -> str | None:
    """The first of its paths that `fits`, else the first, which an error can then name."""
    if location.shared in _SHIPPED:
        return str(_SHIPPED[location.shared].resolve())
    paths = [Path(os.path.normpath(root / location.shared))] if location.shared else []
    if location.local and not (location.shared and _is_another_copy(location, root)):
        paths.append(Path(location.local))
    return str(next(filter(fits, paths), paths[0])) if paths else None


def _is_in_project(path: Path, root: Path) -> bool:
    if repository := next((each for each in (root, *root.parents) if (each / ".git").exists()), None):
        return path.is_relative_to(repository)
    return not Path.home().is_relative_to(common := os.path.commonpath([path, root])) and common != "/"


def _is_another_copy(location: Location, root: Path) -> bool:
    """Whether the project around the workspace was copied with it, and the whole path leads to the first."""
    steps = Path(location.shared).parts
    ups = steps.count("..")
    ours = Path(os.path.normpath(root.joinpath(*steps[:ups])))
    theirs = Path(os.path.normpath(Path(location.local, *[".."] * (len(steps) - ups))))
    inside = root.relative_to(ours)
    if ours == theirs or not (theirs / inside).exists():
        return False
    return any((theirs / each.name).exists() for each in ours.iterdir() if each.name not in inside.parts[:1])
