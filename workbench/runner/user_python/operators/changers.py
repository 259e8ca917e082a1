"""Finds the code that changes what an operator reads: in its own files, and in the files around them.

Those are never run. A name in them is looked up in the loaded modules, so aliases make no difference.
"""

import functools
import itertools
import os
import re
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from ..origins import is_installed
from ..unknowns import gap_of
from .changes import ANY, ENCLOSING, ITEM, Change, Changes
from .finding import LIBRARIES

_MOST_FILES = 5000
_DEEPEST = 12
_TESTS = re.compile(r"tests?|test_.*|.*_test|conftest")
_MISSING = object()

Scope = dict[str, Any]


@dataclass(frozen=True)
class Read:
    """`links` has each module, class or closure on the way to `value`, with the name that it has there."""

    links: Sequence[tuple[Any, str]]
    value: Any


@dataclass(frozen=True)
class Changer:
    file: str
    change: Change

    def words(self, seen_from: str) -> str:
        name, place = self.change.function, f"{Path(self.file).name}:{self.change.line}"
        return name + f" ({place})" * (self.file != seen_from) if name else place


class Changers:
    """`scopes` are the globals of the operator's functions, and `closures` their cells by file and name.

    Another file is parsed only if it has one of `words`.
    """

    def __init__(
        self, scopes: Sequence[Scope], closures: dict[tuple[str, str], Any], words: set[str]
    ) -> None:
        self._own = {str(scope["__file__"]): scope for scope in scopes if scope.get("__file__")}
        modules = (_attributes(each) for each in list(sys.modules.values()))
        self._loaded = {str(scope.get("__file__")): scope for scope in modules} | self._own
        self._closures = closures
        self._found: dict[Hashable, list[tuple[str, Changer]]] = {}
        self._files = {file: package for own in self._own for file, package in _files_around(own)}
        self._files |= {file: scope.get("__package__") or "" for file, scope in self._own.items()}
        for file, package in self._files.items():
            text = _text_of(file)
            if (file in self._own or any(word in text for word in words)) and (read := _read(text, package)):
                for change in read.changes:
                    self._note(Changer(file, change), read.imports)

    def rebinding(self, read: Read, is_setting: bool) -> Iterator[Changer]:
        for at, (owner, name) in enumerate(read.links, 1):
            parts = (name, ANY, ITEM) if is_setting and at == len(read.links) else (name,)
            for each in owner.__mro__ if isinstance(owner, type) else [owner]:
                yield from self._of(each, parts)

    def altering(self, value: Any, depth: int = 0) -> Iterator[Changer]:
        """The value or anything in it. A method's `self` stands for each instance of its class."""
        if gap_of(value) or depth > _DEEPEST or callable(value) or issubclass(type(value), ModuleType):
            return
        fields = _attributes(value)
        is_container = isinstance(value, dict | list | set | tuple)
        if is_container or fields or hasattr(type(value), "__dataclass_fields__"):
            yield from self._of(value, None)
            for cls in type(value).__mro__ if fields else ():
                yield from self._of(cls, (*fields, ANY))
            parts = value.values() if isinstance(value, dict) else value if is_container else ()
            for part in (*parts, *(fields.values() if depth < 3 else ())):
                yield from self.altering(part, depth + 1)

    def of_variables(self) -> dict[str, Changer]:
        """Those of the environment."""
        return {key: each for each in self._of(os.environ, None) if (key := each.change.key)}

    def _of(self, holder: Any, parts: Sequence[str] | None) -> Iterator[Changer]:
        for part, changer in self._found.get(_identity(holder), ()):
            # What a module does while the operator's own is imported is in the values that were read.
            if (parts is None or part in parts) and (
                changer.change.function or changer.file not in self._imported
            ):
                yield changer

    def _note(self, changer: Changer, imports: dict[str, str]) -> None:
        path, part = [*changer.change.holder], changer.change.part
        holder: Any = self._loaded.get(changer.file, _MISSING)
        if path[:1] == [ENCLOSING]:
            holder = self._closures.get((changer.file, path[1]), _MISSING) if path[1:] else changer.file
            path = path[2:]
        elif path and path[0] in imports:
            path = [*imports[path[0]].split("."), *path[1:]]
            cuts = [at for at in range(1, len(path) + 1) if ".".join(path[:at]) in sys.modules]
            if not cuts or (path[0] in LIBRARIES and path[:2] != ["os", "environ"]):
                return
            # A package's attribute may hide its module of the same name.
            holder, path = sys.modules[".".join(path[: cuts[-1]])], path[cuts[-1] :]
        elif path:
            holder, path = holder.get(path[0], _MISSING) if holder is not _MISSING else holder, path[1:]
        for name in path:
            if (inner := _member(holder, name)) is _MISSING:
                part = name
                break
            holder = inner
        if holder is not _MISSING:
            self._found.setdefault(_identity(holder, changer.file), []).append((part, changer))

    @functools.cached_property
    def _imported(self) -> set[str]:
        """The files that the operator's own lead to by their imports."""
        reached, waiting = set[str](), [*self._own]
        while waiting:
            if (file := waiting.pop()) in self._files and file not in reached:
                reached.add(file)
                read = _read(_text_of(file), self._files[file])
                for name in (self._files[file], *(read.modules if read else ())):
                    starts = itertools.accumulate(name.split("."), "{}.{}".format)
                    waiting += (str(_attributes(sys.modules.get(each)).get("__file__")) for each in starts)
        return reached


def _identity(holder: Any, file: str | None = None) -> Hashable:
    """A module counts as its globals, and a file's name stands for the cells of its closures."""
    if type(holder) is str and file in (None, holder):
        return holder
    return id(_attributes(holder) if issubclass(type(holder), ModuleType) else holder)


def _attributes(value: object) -> Scope:
    """It runs none of the object's code, so it wakes no lazy module."""
    try:
        found: Scope = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found


def _member(holder: Any, name: str) -> Any:
    owners = holder.__mro__ if issubclass(type(holder), type) else [holder]
    return next((_attributes(each)[name] for each in owners if name in _attributes(each)), _MISSING)


def _files_around(file: str) -> Iterator[tuple[str, str]]:
    """With their packages: the file's outermost package and, unless that is installed, all beside it."""
    folder, top = Path(file).parent, None
    while (folder / "__init__.py").is_file() and folder != folder.parent:
        folder, top = folder.parent, folder
    if not is_installed(file):
        return itertools.islice(_files_in(folder, ()), _MOST_FILES)
    return itertools.islice(_files_in(top, (top.name,)), _MOST_FILES) if top else iter(())


def _files_in(folder: Path, package: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Without tests, which change settings only for themselves."""
    try:
        entries = sorted(os.scandir(folder), key=lambda each: (each.is_dir(), each.name))
    except OSError:
        return
    for each in entries:
        if _TESTS.fullmatch(each.name.removesuffix(".py")):
            continue
        if each.name.endswith(".py") and each.is_file():
            yield each.path, ".".join(package)
        elif each.is_dir(follow_symlinks=False) and os.access(f"{each.path}/__init__.py", os.R_OK):
            yield from _files_in(Path(each.path), (*package, each.name))


def _text_of(file: str) -> str:
    try:
        return Path(file).read_text("utf-8-sig", "replace")
    except OSError:
        return ""


@functools.lru_cache(1024)
def _read(source: str, package: str) -> Changes | None:
    try:
        return Changes(source, package)
    except (SyntaxError, ValueError, RecursionError):
        return None
