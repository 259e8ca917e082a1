"""The files that an agent may read: the source code of the project that a kernel or an operator is in."""

import os
import tempfile
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path, PurePath

from workbench.agents.replies import Setback
from workbench.base import processes
from workbench.base.text import without_bom
from workbench.model.facts import KernelFacts, KernelRef

# Data and settings are left out, since those are where arrays' contents and passwords are kept.
SUFFIXES = (".py", ".pyi", ".rs", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".md", ".rst")
_MARKS = (".git", "pyproject.toml", "setup.py")
_LARGEST_FILE = 1 << 20
_SECONDS_TO_LIST = 30.0


class Project:
    """`root` is None for a source that lies in a folder such as the home folder, which is no project."""

    def __init__(self, facts: KernelFacts, workspace: Path) -> None:
        self._source = Path(facts.place.file).resolve()
        self._workspace = workspace.resolve()
        folder = Path(facts.root).resolve() if facts.root else _package_of(facts)
        above = [each for each in (folder, *folder.parents) if not _is_everyones(each)]
        # An installed package is a project of its own, whoever's environment holds it.
        marked = (each for each in above if facts.root and any((each / mark).exists() for mark in _MARKS))
        self._is_loose = bool(facts.root) and not any(
            (each / mark).exists() for each in above for mark in _MARKS
        )
        self.root = next(marked, folder if folder in above else None)

    @cached_property
    def files(self) -> dict[str, Path]:
        """By the name that an agent knows it by. Only the source itself is always among them."""
        root, source = self.root, self._source
        own = {str(source.relative_to(root)) if root and root in source.parents else source.name: source}
        if root is None:
            return own
        suffixes = (".py",) if self._is_loose else SUFFIXES
        names = (name for name in _not_ignored(root, suffixes) if not _is_hidden(name))
        listed = {root / name: name for name in names}
        if root in self._workspace.parents:
            listed = {path: name for path, name in listed.items() if self._workspace not in path.parents}
        # A link counts only if it leads to a file that counts itself.
        reals = {name: _real(path) for path, name in listed.items()}
        found = {name: real for name, real in reals.items() if real in listed and real.is_file()}
        return dict(sorted({**found, **own}.items()))

    def matching(self, pattern: str) -> list[str]:
        """By a glob of the whole name or of its last part, or by a folder."""
        pattern = pattern.removeprefix("./").removeprefix("**/").rstrip("/")
        globs = ["*"] if pattern in ("", ".") else [pattern, f"*/{pattern}", f"{pattern}/*"]
        return [name for name in self.files if any(fnmatch(name, glob) for glob in globs)]

    def read(self, name: str) -> str:
        """What is refused and what is missing get the same answer, which so tells nothing of the disk."""
        path = self.files.get(os.path.normpath(name))
        if path is None and len(ends := [each for each in self.files if each.endswith(f"/{name}")]) == 1:
            path = self.files[ends[0]]
        if path is None or _real(path) != path or not path.is_file():
            raise Setback(
                f"{name} is not among the project's source files. Hidden, ignored and outside files "
                "cannot be read. `list_files` names those that can."
            )
        try:
            with path.open("rb") as file:
                data = file.read(_LARGEST_FILE + 1)
        except OSError as error:
            raise Setback(f"{name} cannot be read: {error.strerror}.") from None
        if len(data) > _LARGEST_FILE:
            raise Setback(f"{name} is larger than {_LARGEST_FILE >> 20} MiB.")
        return without_bom(data.decode(errors="replace")).replace("\r\n", "\n")


def _package_of(facts: KernelFacts) -> Path:
    """The top package's folder. For a module that is in none, the root of the disk, which is no project."""
    file = Path(facts.place.file).resolve()
    top = KernelRef(facts.kernel).module.partition(".")[0]
    return next((folder for folder in file.parents if folder.name == top), Path(file.anchor))


def _is_everyones(folder: Path) -> bool:
    shared = (Path.home().resolve(), Path(tempfile.gettempdir()).resolve())
    return any(folder == each or folder in each.parents for each in shared)


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") for part in PurePath(name).parts)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises for a circle of links


def _not_ignored(root: Path, suffixes: tuple[str, ...]) -> list[str]:
    """Git decides, with an empty repository where the folder is in none, or is an installed package."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def git(*arguments: str) -> processes.Finished:
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        return processes.run(command, cwd=root, env=environment, timeout=_SECONDS_TO_LIST)

    listing = [
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
        *(f"*{each}" for each in suffixes),
    ]
    is_installed = root.parent.name in ("site-packages", "dist-packages")  # git ignores all of a .venv
    if not is_installed and any((folder / ".git").exists() for folder in (root, *root.parents)):
        listed = git(*listing)
    else:
        with tempfile.TemporaryDirectory() as empty:
            git("init", "-q", "--bare", "--template=", empty)
            listed = git(f"--git-dir={empty}", "--work-tree=.", *listing)
    return listed.stdout_text.split("\0")[:-1] if listed.ok else []
