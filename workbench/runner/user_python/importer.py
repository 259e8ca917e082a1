"""Imports the user's modules, keeps those of different folders apart, and notes their files."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Hashable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from .effects import HOST_LIBRARIES
from .excuses import left_over, missing_module
from .execution import Pass
from .origins import AROUND, is_installed, is_library, stamp
from .refusal import Refusal
from .statements import source_file
from .unknowns import Undetermined, watching

_TILEPORT_PACKAGES = ("workbench", "screens", "prompts", "sample_kernels")
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_LEVELS_AROUND = 3
_T = TypeVar("_T")


class _Folder:
    """The modules that were loaded with one folder on the search path."""

    def __init__(self, root: str | None, is_free: Callable[[str], bool]) -> None:
        self.root = root
        self.first = [root] if root else []
        self.last = _project_folders(Path(root)) if root else []
        self.set_aside: dict[str, ModuleType] = {}
        self.loaded: dict[str, ModuleType] = {}
        self.current_pass = Pass(set(), is_free)
        # The packages that kernels were asked of, which count as the user's wherever they lie.
        self.packages = {AROUND}

    def holds(self, file: str) -> bool:
        path = Path(file)
        inside = [path.relative_to(top) for top in self.first + self.last if path.is_relative_to(top)]
        return any(not is_installed(str(part)) for part in inside) and not _is_interpreter_file(file)

    def owns(self, name: str, file: str) -> bool:
        package = name.partition(".")[0]
        if not file or _is_interpreter_file(file) or (package in HOST_LIBRARIES and not self.holds(file)):
            return False
        return package in self.packages or not is_library(file) or self.holds(file)


class Importer:
    def __init__(self) -> None:
        self._base_path, self._environment, self._directory = list(sys.path), dict(os.environ), Path.cwd()
        self._before = set(sys.modules)
        self._folders: dict[tuple[str | None, Hashable], _Folder] = {}
        self._current = _Folder(None, self._is_free)
        self._stamps: dict[str, str] = {}
        self._is_user_importing = False
        self._install_hooks()

    @property
    def serves_several_folders(self) -> bool:
        return len(self._folders) > 1

    def ask(
        self, root: str | None, name: str, question: Callable[[ModuleType, Any], _T], variant: Hashable = None
    ) -> _T:
        """The answer about a module and its ModuleRun, once all has run that the question depends on.

        Each `variant` of a folder has modules of its own.
        """
        self._enter(root, variant)
        self._current.packages.add(name.partition(".")[0])
        wanted = self._current.current_pass.wanted
        while True:
            count, refusal = len(wanted), None
            with watching() as met:
                try:
                    module = self._load(root, name)
                    if run := self._current.current_pass.runs.get(id(module)):
                        run.ask_for_kernels()
                    if len(wanted) == count:
                        answer = question(module, run)
                except Undetermined as stop:
                    met.append(stop.gap)
                    refusal = stop.gap.failure or left_over(stop.gap)
                except Refusal as error:
                    refusal = error
            wanted.update(*(gap.pending for gap in met))
            if len(wanted) > count or (refusal and self._adopt_failing_packages()):
                self._start_again()
            elif refusal:
                raise refusal
            else:
                return answer

    def _adopt_failing_packages(self) -> bool:
        """An installed package that does not import whole may still have what the kernel needs of it."""
        folder = self._current
        packages = {name.partition(".")[0] for name in folder.current_pass.failed_imports}
        new = set(
            filter(importlib.util.find_spec, packages - folder.packages - HOST_LIBRARIES - sys.modules.keys())
        )
        folder.packages |= new
        return bool(new)

    def _load(self, root: str | None, name: str) -> ModuleType:
        if name not in self._current.loaded:
            sys.argv, self._is_user_importing = [name], True
            try:
                self._current.loaded[name] = self._import(root, name)
            except Exception as error:
                raise _import_refusal(error, name) from None
            finally:
                self._is_user_importing = False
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
        module.__package__ = _package_around(file.parent)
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

    def _enter(self, root: str | None, variant: Hashable) -> None:
        importlib.invalidate_caches()
        if (root, variant) not in self._folders:
            made = self._folders[root, variant] = _Folder(root, self._is_free)
            made.current_pass.wanted |= self._folders.get((root, None), made).current_pass.wanted
        folder = self._folders[root, variant]
        if folder is not self._current:
            self._current.set_aside = self._remove_modules()
            sys.modules.update(folder.set_aside)
            self._current = folder
            self._reset_search_path()

    def _start_again(self) -> None:
        folder = self._current
        self._remove_modules()
        folder.loaded, folder.current_pass = {}, Pass(folder.current_pass.wanted, self._is_free)
        self._reset_search_path()
        os.environ.clear()
        os.environ.update(self._environment)
        os.chdir(self._directory)

    def _remove_modules(self) -> dict[str, ModuleType]:
        """Takes the user's modules out of `sys.modules`."""
        folder = self._current
        return {
            name: sys.modules.pop(name)
            for name, module in list(sys.modules.items())
            if id(module) in folder.current_pass.runs
            or (name not in self._before and folder.owns(name, _file_of(module)))
        }

    def _reset_search_path(self) -> None:
        standard = [
            entry for entry in self._base_path if is_library(entry + os.sep) and not is_installed(entry)
        ]
        others = [entry for entry in self._base_path if entry not in standard]
        sys.path[:] = standard + self._current.first + others + self._current.last

    def _is_free(self, name: str) -> bool:
        package = name.partition(".")[0]
        if name in sys.modules or package in sys.stdlib_module_names or name.startswith("cuda.tile"):
            return True
        if package in sys.modules:
            return self._current.owns(package, _file_of(sys.modules[package]))
        spec = importlib.util.find_spec(package)
        file = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
        return self._current.owns(package, file or "")

    def _note(self, file: str) -> None:
        if file not in self._stamps:
            self._stamps[file] = stamp(file)

    def _install_hooks(self) -> None:
        run_whole = SourceFileLoader.exec_module

        def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
            file = str(loader.path)
            was_user_importing = self._is_user_importing
            if not is_library(file):
                self._note(file)
            if not (was_user_importing and self._current.owns(loader.name, file)):
                # What a library imports must be whole, wherever it lies.
                self._is_user_importing = False
                try:
                    return run_whole(loader, module)
                finally:
                    self._is_user_importing = was_user_importing
            # From source: a .pyc misses an edit of the same size within the same second.
            self._note(file)
            return self._current.current_pass.run(module, source_file(file, loader.get_data(file)))

        SourceFileLoader.exec_module = exec_module  # type: ignore[assignment,method-assign]
        sys.meta_path.insert(0, self)
        sys.meta_path.append(_FolderAbove(lambda: self._current.root))


class _FolderAbove:
    """The last finder: a folder that the file lies in is a package, with or without `__init__.py`."""

    def __init__(self, root: Callable[[], str | None]) -> None:
        self._root = root

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        root = Path(self._root() or "/")
        above = [str(folder.parent) for folder in (root, *root.parents) if folder.name == name]
        return PathFinder.find_spec(name, above[:1])


def _package_around(folder: Path) -> str:
    """A package for the relative imports of a file whose folder has no `__init__.py`."""
    names: list[str] = []
    while len(names) < _LEVELS_AROUND and folder.name and "." not in folder.name:
        names, folder = [folder.name, *names], folder.parent
    spec = ModuleSpec(AROUND, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules.setdefault(AROUND, importlib.util.module_from_spec(spec))
    return ".".join([AROUND, *names])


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


def _import_refusal(error: Exception, module: str) -> Refusal:
    """The statements of the user's modules fail one by one, so this is about finding or reading one."""
    if isinstance(error, SyntaxError) and error.filename:
        cause = f"Python cannot read this file: {error.msg}."
        return Refusal(cause, "Correct the syntax error.", error.filename, error.lineno or 0)
    if isinstance(error, ModuleNotFoundError):
        reason, advice = missing_module(error.name or module)
        advice = f"Check the name, or give its file as a source. {advice}"
        return Refusal(f"Cannot import {module}: {reason}.", advice, kind="missing", root=reason)
    cause = f"Importing {module} raises {type(error).__name__}: {str(error).strip()[:500]}"
    return Refusal(cause, "Give the .py file that defines the kernel.")
