"""Results kept on disk under the hash of all that they depend on."""

import contextlib
import fcntl
import hashlib
import json
import os
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_WRITES_BETWEEN_TRIMS = 500


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="replace") if isinstance(part, str) else part
        total.update(len(data).to_bytes(8) + data)
    return total.hexdigest()


def write_atomically(path: Path, data: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".part-")
    part = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
        part.chmod(mode)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def write_if_changed(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    """Leaves an equal file untouched, since cargo goes by modification times."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() == data:
            return
    write_atomically(path, data, mode)


@contextlib.contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Keeps two commands from reading and rewriting its files at once, and leaves no file behind."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems lock no folders.
        with contextlib.suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def trim(folder: Path, most_bytes: int) -> None:
    """Removes the files that were used longest ago, until the rest fit."""
    files = []
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > most_bytes:
            path.unlink(missing_ok=True)


class Store:
    def __init__(self, folder: Path, most_bytes: int = 1 << 30) -> None:
        self._folder = folder
        self._most_bytes = most_bytes

    def get(self, key: str) -> bytes | None:
        path = self._folder / key
        try:
            os.utime(path)
            # A crash can leave a renamed file empty.
            return path.read_bytes() or None
        except FileNotFoundError:
            return None

    def put(self, key: str, data: bytes) -> None:
        write_atomically(self._folder / key, data)
        if random.randrange(_WRITES_BETWEEN_TRIMS) == 0:
            trim(self._folder, self._most_bytes)

    def get_json(self, key: str) -> Any:
        try:
            return json.loads(self.get(key) or "null")
        except ValueError:
            return None

    def put_json(self, key: str, value: object) -> None:
        self.put(key, json.dumps(value).encode())
