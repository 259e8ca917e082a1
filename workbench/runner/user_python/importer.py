"""Imports the user's modules, keeps those of different folders apart, and notes their files."""

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from .origins import is_installed, is_library, stamp
from .refusal import Refusal
from .scripts import missing_host_libraries, without_launches

_TILEPORT_PACKAGES = ("workbench", "screens", "prompts", "sample_kernels")
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


class _Folder:
    """The modules that were loaded with one folder on the search path."""

    def __init__(self, root: str | None) -> None:
        self.first = [root] if root else []
        self.last = _project_folders(Path(root)) if root else []
        self.set_aside: dict[str, ModuleType] = {}
        self.loaded: dict[str, ModuleType] = {}

    def holds(self, file: str) -> bool:
        path = Path(file)
        inside = [path.relative_to(top) for top in self.first + self.last if path.is_relative_to(top)]
        return any(not is_installed(str(part)) for part in inside) and not _is_interpreter_file(file)


class Importer:
    def __init__(self) -> None:
        self.left_out: dict[str, list[str]] = {}
        self._base_path = list(sys.path)
        self._folders: dict[str | None, _Folder] = {}
        self._current = _Folder(None)
        self._target: str | None = None
        self._stamps: dict[str, str] = {}
        self._install_hooks()

    @property
    def serves_several_folders(self) -> bool:
        return len(self._folders) > 1

    def load(self, root: str | None, name: str) -> ModuleType:
        self._enter(root)
        if name not in self._current.loaded:
            self._target, sys.argv = name, [name]
            try:
                self._current.loaded[name] = self._import(root, name)
            except BaseException as error:
                raise _import_refusal(error, name) from None
            finally:
                self._target = None
        return self._current.loaded[name]

    def sources(self, more: Sequence[str]) -> dict[str, str]:
        """The stamp that each of the user's modules had when it was loaded, and each of `more`."""
        for file in more:
            self._note(file)
        return self._stamps

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """The user's `prompts` or `screens` goes before ours, even if it has no `__init__.py`."""
        if name in _TILEPORT_PACKAGES:
            spec = PathFinder.find_spec(name, self._current.first + self._current.last)
            if spec and spec.loader is None:
                spec.submodule_search_locations = list(spec.submodule_search_locations or ())
            return spec
        return None

    def _import(self, root: str | None, name: str) -> ModuleType:
        file = Path(root or "", f"{name}.py")
        if not root or not file.is_file() or _file_of(sys.modules.get(name)) == str(file):
            return importlib.import_module(name)
        # By path, since a loose file may be called `copy.py` or `my.kernels.py`.
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        name_is_free = name not in sys.modules and name not in sys.stdlib_module_names
        if name_is_free:
            sys.modules[name] = module
        try:
            spec.loader.exec_module(module)
        except BaseException:
            if name_is_free:
                sys.modules.pop(name, None)
            raise
        return module

    def _enter(self, root: str | None) -> None:
        importlib.invalidate_caches()
        folder = self._folders.setdefault(root, _Folder(root))
        if folder is self._current:
            return
        for name, module in list(sys.modules.items()):
            if self._current.holds(_file_of(module)):
                self._current.set_aside[name] = module
        for name in self._current.set_aside:
            del sys.modules[name]
        sys.modules.update(folder.set_aside)
        folder.set_aside = {}
        standard = [
            entry for entry in self._base_path if is_library(entry + os.sep) and not is_installed(entry)
        ]
        others = [entry for entry in self._base_path if entry not in standard]
        sys.path[:] = standard + folder.first + others + folder.last
        self._current = folder

    def _note(self, file: str) -> None:
        if file not in self._stamps:
            self._stamps[file] = stamp(file)

    def _install_hooks(self) -> None:
        cached_code = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            file = str(loader.path)
            if is_library(file) and not self._current.holds(file):
                return cached_code(loader, name)
            # From source: a .pyc misses an edit of the same size within the same second.
            self._note(file)
            source = loader.get_data(file)
            missing = self.left_out[file] = missing_host_libraries(source) if name == self._target else []
            return without_launches(source, file, missing)

        SourceFileLoader.get_code = get_code  # type: ignore[assignment,method-assign]
        sys.meta_path.insert(0, self)


def _is_interpreter_file(file: str) -> bool:
    return is_library(file) and not is_installed(file)


def _project_folders(root: Path) -> list[str]:
    """Where a project's scripts and tests expect to import its packages from."""
    for folder in (root, *root.parents):
        if any((folder / mark).exists() for mark in _PROJECT_MARKS):
            return [str(folder), str(folder / "src")]
    return []


def _file_of(module: object) -> str:
    """A namespace package gives its first folder. Lazy modules are not woken."""
    attributes = object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}
    folders = attributes.get("__path__")
    try:
        file = attributes.get("__file__") or next(iter(folders or ()), "")
    except (KeyError, TypeError, AttributeError):
        return ""
    return file if isinstance(file, str) else ""


def _import_refusal(error: BaseException, module: str) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, SyntaxError) and error.filename:
        cause = f"Python cannot read this file: {error.msg}."
        return Refusal(cause, "Correct the syntax error.", error.filename, error.lineno or 0)
    worker = Path(__file__).parent
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != worker and "importlib" not in frame.filename
    ]
    frames = [frame for frame in frames if not is_library(frame.filename)] or frames[:1]
    file, line = (frames[-1].filename, frames[-1].lineno or 0) if frames else ("", 0)
    if isinstance(error, ModuleNotFoundError):
        cause = f"Cannot import {module}: {sys.executable} has no module `{error.name}`."
        advice = "Name the interpreter that has it with --python, or install it."
        return Refusal(
            cause, advice if file else f"Check the name, or give its file as a source. {advice}", file, line
        )
    guard = 'Put the work that it does at import under `if __name__ == "__main__":`.'
    if isinstance(error, SystemExit):
        return Refusal(f"Importing {module} calls exit({error.code!r}).", guard, file, line)
    cause = f"Importing {module} raises {type(error).__name__}: {str(error).strip()[:500]}"
    return Refusal(cause, f"Make the module import cleanly. {guard}", file, line)
