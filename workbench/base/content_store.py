"""Results kept on disk under the hash of all that they depend on."""

import contextlib
import hashlib
import json
import os
import random
from pathlib import Path
from typing import Any

from workbench.base.files import write_atomically

_WRITES_BETWEEN_TRIMS = 500


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="replace") if isinstance(part, str) else part
        total.update(len(data).to_bytes(8) + data)
    return total.hexdigest()


def trim(folder: Path, most_bytes: int) -> None:
    """Removes the files that were used longest ago, until the rest fit."""
    files = []
    for entry in list(os.scandir(folder)):
        with contextlib.suppress(FileNotFoundError):
            status = entry.stat()
            files.append((status.st_mtime, status.st_size, entry.name))
    total = 0
    for _, size, name in sorted(files, reverse=True):
        total += size
        if total > most_bytes:
            (folder / name).unlink(missing_ok=True)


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
