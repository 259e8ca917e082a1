"""What the worker last said of each kernel, kept so that the screen has something to show at once.

An import can read anything, so no verdict, approval or export rests on this.
"""

import contextlib
import json
import os
import time
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from workbench.base.content_store import Store, digest
from workbench.runner import user_python
from workbench.runner.user_python.origins import stamp

Reply = dict[str, Any]

_MOST_BYTES = 64 << 20
# A file changed more recently than this could change again without a new modification time.
_SETTLED_NANOSECONDS = 2 * 10**9


@cache
def _worker_version() -> list[str]:
    return [stamp(str(file)) for file in sorted(Path(user_python.__file__).parent.rglob("*.py"))]


class ReplyCache:
    def __init__(self, python: str) -> None:
        self._store = Store(platformdirs.user_cache_path("tileport") / "kernels", _MOST_BYTES)
        self._python = python
        self._stamps: dict[str, tuple[tuple[int, ...], str]] = {}

    def get(self, request: dict[str, Any]) -> Reply | None:
        with contextlib.suppress(OSError):
            reply: Reply | None = self._store.get_json(self._key(request))
            return reply if reply and self.are_unchanged(reply["sources"]) else None
        return None

    def put(self, request: dict[str, Any], reply: Reply) -> None:
        with contextlib.suppress(OSError):
            self._store.put_json(self._key(request), reply)

    def are_unchanged(self, sources: dict[str, str]) -> bool:
        return all(self._stamp(file) == known for file, known in sources.items())

    def _key(self, request: dict[str, Any]) -> str:
        return digest(json.dumps([_worker_version(), self._python, os.getenv("PYTHONPATH"), request]))

    def _stamp(self, file: str) -> str:
        try:
            status = Path(file).stat()
        except OSError:
            return stamp(file)
        identity = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        known = self._stamps.get(file)
        if known and known[0] == identity:
            return known[1]
        current = stamp(file)
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS:
            self._stamps[file] = identity, current
        return current
