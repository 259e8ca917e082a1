"""The workspace's own git repository. It has no work tree, index or hooks, and reads nobody's settings."""

import hashlib
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, cast

from workbench.base.errors import Place, ToolchainError
from workbench.workspace.files import StorageError, decode, encode
from workbench.workspace.lock import user_name

AuthorKind = Literal["rules", "model", "person"]

_BRANCH = "refs/heads/main"
_REWOUND_TO = "Rewound-to: "


@dataclass(frozen=True)
class Author:
    kind: AuthorKind
    name: str


RULES = Author("rules", "rules")


def person() -> Author:
    return Author("person", user_name())


@dataclass(frozen=True)
class Commit:
    id: str
    author: Author
    time: int
    subject: str
    body: str
    rewound_to: str | None


def git(*arguments: str, stdin: BinaryIO | None = None, cwd: Path | None = None) -> tuple[int, str, str]:
    """Status, output and error output of a git command that the user's git variables cannot steer."""
    try:
        from git import Git  # slow to import, and not needed for the first paint
    except ImportError as error:
        raise ToolchainError("Cannot start git.", "Install git and put it on PATH.") from error
    # GitPython adds to our environment, and has no way to take a variable out of it.
    unset = [f"--unset={name}" for name in os.environ if name.startswith("GIT_")]
    isolation = ["GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"]
    execute: Any = Git(cwd).execute  # its overloads leave out this mix of options
    status, output, errors = execute(
        ["env", *unset, *isolation, "git", "-c", "core.hooksPath=/dev/null", *arguments],
        istream=stdin,
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
        strip_newline_in_stdout=False,
        start_new_session=True,
    )
    return status, decode(output), errors


class History:
    """A workspace's commits. It takes texts, not files, so a save meanwhile cannot get into a commit."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.RLock()
        self._blobs: dict[str, str] | None = None
        self._has_commits = False

    def differs(self, path: str, text: str | None) -> bool:
        with self._lock:
            return self._head().get(path) != _blob_id(text)

    def commit(
        self, files: Mapping[str, str | None], message: str, author: Author, rewound_to: str | None = None
    ) -> None:
        """None removes a file. Nothing is committed if nothing differs."""
        with self._lock:
            changed = {path: text for path, text in files.items() if self.differs(path, text)}
            if not changed:
                return
            if rewound_to:
                message += f"\n\n{_REWOUND_TO}{rewound_to}"
            head = self._head()
            self._blobs = None
            stream = _commit_stream(changed, message, author, has_parent=self._has_commits)
            self._feed(stream, "fast-import", "--quiet", "--done")
            self._has_commits = True
            blobs = {**head, **{path: _blob_id(text) for path, text in changed.items()}}
            self._blobs = {path: blob for path, blob in blobs.items() if blob}

    def log(self, paths: Sequence[str]) -> list[Commit]:
        """The commits that changed anything under `paths`, newest first."""
        with self._lock:
            self._head()
            if not self._has_commits:
                return []
        text = self._git("log", "-z", "--format=%H%n%an%n%ae%n%at%n%B", _BRANCH, "--", *paths)
        return [_parse_commit(entry) for entry in text.split("\0") if entry]

    def read(self, commit: str, paths: Sequence[str]) -> dict[str, str | None]:
        blobs = self._tree(commit, paths)
        request = "".join(f"{blob}\n" for blob in blobs.values()).encode()
        rest = encode(self._feed(request, "cat-file", "--batch=%(objectsize)"))
        texts: dict[str, str | None] = dict.fromkeys(paths)
        for path in blobs:
            size, _, rest = rest.partition(b"\n")
            texts[path], rest = decode(rest[: int(size)]), rest[int(size) + 1 :]
        return texts

    def _head(self) -> dict[str, str]:
        if self._blobs is None:
            self._prepare()
            self._has_commits = bool(self._git("for-each-ref", _BRANCH).strip())
            self._blobs = self._tree(_BRANCH) if self._has_commits else {}
        return self._blobs

    def _prepare(self) -> None:
        # We hold the workspace, so a lock in here is left from a git that was killed.
        for lock in (*self._folder.glob("*.lock"), *self._folder.glob("refs/heads/*.lock")):
            lock.unlink(missing_ok=True)
        if (self._folder / "HEAD").exists():
            # Archives and outer repositories drop empty folders, without which git disowns this one.
            for needed in ("objects/pack", "refs/heads"):
                (self._folder / needed).mkdir(parents=True, exist_ok=True)
            return
        fresh = self._folder.with_name(f"{self._folder.name}.partial")
        shutil.rmtree(fresh, ignore_errors=True)
        self._check(git("init", "--quiet", "--bare", "--template=", "--initial-branch=main", str(fresh)))
        fresh.rename(self._folder)

    def _tree(self, commit: str, paths: Sequence[str] = ()) -> dict[str, str]:
        listing = self._git("ls-tree", "-r", "-z", commit, "--", *paths)
        entries = (entry.split("\t", 1) for entry in listing.split("\0") if entry)
        return {path: details.split()[2] for details, path in entries}

    def _feed(self, stream: bytes, *arguments: str) -> str:
        try:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                file.write(stream)
                file.seek(0)
                return self._git(*arguments, stdin=file)
        except OSError as error:
            return self._check((1, "", str(error.strerror)))

    def _git(self, *arguments: str, stdin: BinaryIO | None = None) -> str:
        return self._check(git(f"--git-dir={self._folder}", *arguments, stdin=stdin, cwd=self._folder))

    def _check(self, result: tuple[int, str, str]) -> str:
        status, output, errors = result
        if status:
            raise StorageError(
                f"The history cannot be used: {errors.strip()}",
                "Check the free space. If this folder is damaged, move it away to start a new history.",
                Place(str(self._folder)),
            )
        return output


class GuestHistory(History):
    """A guest commits nothing. The workbench records what it finds written, as it does a person's saves."""

    def differs(self, path: str, text: str | None) -> bool:
        return False


def _blob_id(text: str | None) -> str | None:
    if text is None:
        return None
    data = encode(text)
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()


def _commit_stream(files: Mapping[str, str | None], message: str, author: Author, has_parent: bool) -> bytes:
    def data(text: str) -> bytes:
        return b"data %d\n%s\n" % (len(encode(text)), encode(text))

    name = re.sub(r"[<>\n\0]", " ", author.name)
    stream = encode(f"commit {_BRANCH}\ncommitter {name} <{author.kind}@tileport> {int(time.time())} +0000\n")
    stream += data(message.replace("\0", "") + "\n")
    stream += encode(f"from {_BRANCH}^0\n") if has_parent else b""
    for path, text in files.items():
        stream += encode(f"D {path}\n") if text is None else encode(f"M 100644 inline {path}\n") + data(text)
    return stream + b"done\n"


def _parse_commit(entry: str) -> Commit:
    commit, name, address, seconds, subject, *body = entry.rstrip("\n").split("\n")
    rewound_to = None
    if body and re.fullmatch(_REWOUND_TO + "[0-9a-f]{40}", body[-1]):
        rewound_to = body.pop().removeprefix(_REWOUND_TO)
    author = Author(cast(AuthorKind, address.partition("@")[0]), name)
    return Commit(commit, author, int(seconds), subject, "\n".join(body).strip(), rewound_to)
