"""The worker's replies on disk, each valid while all that it depended on is unchanged."""

import contextlib
import hashlib
import json
import os
import threading
import time
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from workbench.kernels.worker.origins import stamp

Reply = dict[str, Any]

_KEPT_SECONDS = 30 * 24 * 3600
# A file changed more recently than this could change again without a new modification time.
_SETTLED_NANOSECONDS = 2 * 10**9


@cache
def _worker_version() -> list[str]:
    return [stamp(str(file)) for file in sorted(Path(__file__).with_name("worker").glob("*.py"))]


class ReplyCache:
    def __init__(self, python: str) -> None:
        self._folder = platformdirs.user_cache_path("tileport") / "kernels"
        search_path = [
            str(Path(entry).absolute()) for entry in os.getenv("PYTHONPATH", "").split(":") if entry
        ]
        self._context = [python, search_path]
        self._stamps: dict[str, tuple[tuple[int, ...], str]] = {}

    def get(self, request: dict[str, Any]) -> Reply | None:
        try:
            reply: Reply = json.loads(self._path(request).read_bytes())
            return reply if self.is_current(reply["depends"]) else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def put(self, request: dict[str, Any], reply: Reply) -> None:
        path = self._path(request)
        partial = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            partial.write_text(json.dumps(reply))
            partial.replace(path)

    def is_current(self, depends: dict[str, Any]) -> bool:
        return all(self._stamp(file) == known for file, known in depends["files"].items()) and all(
            os.getenv(name) == value for name, value in depends["variables"].items()
        )

    def drop_old_entries(self) -> None:
        with contextlib.suppress(OSError):
            for entry in self._folder.iterdir():
                if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    entry.unlink()

    def _path(self, request: dict[str, Any]) -> Path:
        key = json.dumps([_worker_version(), self._context, request], sort_keys=True)
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.json"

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
