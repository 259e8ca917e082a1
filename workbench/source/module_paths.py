"""From what the user names (a file, a folder or a module) to modules, without importing anything."""

import ast
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.base.errors import BadInput, Place
from workbench.base.python_syntax import parse_module
from workbench.runner.user_python.origins import is_installed

MAX_SOURCE_BYTES = 16 << 20

_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "dist-packages", "target", "build"}
_KERNEL_DECORATOR = re.compile(rb"^[ \t]*@(\w+\.)*kernel\b", re.MULTILINE)
_LAUNCH = re.compile(rb"\b(ct|tile)\.launch\(")
_DRIVER_FILE = re.compile(r"conftest|(test|bench|benchmark)(_.*)?|.*_test")


@dataclass(frozen=True)
class PythonModule:
    """A module, and the folder `root` to import it from. An installed one has no `root` or `file`."""

    name: str
    root: str | None = None
    file: Path | None = None


def module_of_file(file: Path) -> PythonModule:
    file = Path(os.path.abspath(file))  # noqa: PTH100 - `..` goes, but links keep the names that the user sees
    parts = [] if file.name == "__init__.py" else [file.stem]
    root = file.parent
    while (root / "__init__.py").is_file() and "." not in root.name and root.name:
        parts.insert(0, root.name)
        root = root.parent
    return PythonModule(".".join(parts), str(root), file)


def module_known_as(name: str, file: Path) -> PythonModule:
    """Of a module that a process had under `name`. `__main__`, or a test runner's name, is not kept."""
    path, parts = file.with_suffix("") if file.stem != "__init__" else file.parent, tuple(name.split("."))
    if path.parts[-len(parts) :] != parts:
        return module_of_file(file)
    return (
        PythonModule(name)
        if is_installed(str(file))
        else PythonModule(name, str(path.parents[len(parts) - 1]), file)
    )


def module_by_name(name: str, folders: Sequence[Path]) -> PythonModule:
    """Looks in the folders and their `src`; a module that is in none of them is taken as installed."""
    for folder in folders:
        for root in (folder.absolute(), folder.absolute() / "src"):
            stem = root.joinpath(*name.split("."))
            for file in (stem / "__init__.py", Path(f"{stem}.py"), root / f"{name}.py"):
                if os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises for a name that is too long
                    return PythonModule(name, os.path.normpath(root), Path(os.path.normpath(file)))
    return PythonModule(name)


def parse_source(file: Path) -> ast.Module:
    place = Place(str(file))
    try:
        if file.stat().st_size > MAX_SOURCE_BYTES:
            cause = f"The file is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB."
            raise BadInput(cause, "Move the kernels to a file of their own.", place)
        with warnings.catch_warnings(action="ignore"):
            return parse_module(file.read_bytes(), str(file))
    except OSError as error:
        raise BadInput(f"Cannot read the file: {error.strerror}.", "Check the path.", place) from None
    except SyntaxError as error:
        cause = f"Python cannot read this file: {error.msg}."
        advice = "Correct the syntax error."
        if re.search("codec|encoding|null bytes", error.msg):
            advice = "Save it as UTF-8, or name its encoding in a `# coding:` line."
        raise BadInput(cause, advice, Place(str(file), max(error.lineno or 0, 0))) from None
    except (ValueError, RecursionError, MemoryError) as error:
        cause = f"Python cannot read this file: {error or 'it nests too deeply'}."
        raise BadInput(cause, "Check that it is Python source, saved as UTF-8.", place) from None


def files_with_kernels(folder: Path) -> Iterator[Path]:
    return filter(_uses_kernel, _python_files(folder))


def files_that_launch(folder: Path) -> Iterator[Path]:
    """Those that seem to call `ct.launch`, other than tests and benchmarks."""
    files = (file for file in _python_files(folder) if not _DRIVER_FILE.fullmatch(file.stem))
    return (file for file in files if _LAUNCH.search(_bytes_of(file)))


def _python_files(folder: Path) -> Iterator[Path]:
    """Leaves out hidden folders, environments and build output."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if _is_searched(Path(parent, name)))
        for name in sorted(files):
            if name.endswith(".py") and not name.startswith("."):
                yield Path(parent, name)


def _is_searched(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _SKIPPED_FOLDERS:
        return False
    return not any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _bytes_of(file: Path) -> bytes:
    try:
        return file.read_bytes() if file.is_file() and file.stat().st_size <= MAX_SOURCE_BYTES else b""
    except OSError:
        return b""


def _uses_kernel(file: Path) -> bool:
    text = _bytes_of(file)
    if b"kernel" not in text:
        return False
    try:
        tree = parse_source(file)
    except BadInput:
        # A broken file is worth a message only if it seems to hold a kernel.
        return bool(_KERNEL_DECORATOR.search(text))
    spellings = _kernel_spellings(tree)
    nodes = list(ast.walk(tree))
    used = [node.func for node in nodes if isinstance(node, ast.Call)]
    used += [d for node in nodes if isinstance(node, ast.FunctionDef) for d in node.decorator_list]
    return any(ast.unparse(node) in spellings for node in used if isinstance(node, ast.Name | ast.Attribute))


def _kernel_spellings(tree: ast.Module) -> set[str]:
    """How the file can write `cuda.tile.kernel`. `ct` counts even if it comes through another module."""
    spellings = {"cuda.tile.kernel", "ct.kernel"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                if prefix + alias.name == "cuda.tile":
                    spellings.add(f"{alias.asname or alias.name}.kernel")
                elif prefix + alias.name in ("cuda.tile.kernel", "cuda.tile.*"):
                    spellings.add(alias.asname or "kernel")
    return spellings
