"""Our end of the worker: one child for many requests, replaced when it dies or its sources change."""

import json
import os
import re
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, Place, TileportError
from workbench.base.jobs import Cancelled, Job
from workbench.base.processes import Finished
from workbench.base.workers import WorkerEnded
from workbench.runner.user_python.origins import is_library, stamp
from workbench.source.children import UnfitPython, UserChild
from workbench.source.problems import MissingValue, OriginalFails
from workbench.source.reply_cache import Reply, ReplyCache

_LIMIT_VARIABLE = "TILEPORT_IMPORT_SECONDS"
_DEFAULT_SECONDS = 60.0
# The worker ends itself at the limit, and says where it was. This is for when it cannot.
_GRACE_SECONDS = 10.0
_KEPT_REPLIES = 1024
_TIMED_OUT = "Timeout ("
_FRAME = re.compile(r'File "(.+)", line (\d+) in ')


_ERRORS: dict[str, type[TileportError]] = {
    "input": BadInput,
    "missing": MissingValue,
    "python": UnfitPython,
    "original": OriginalFails,
}


def error_of(refusal: dict[str, Any]) -> TileportError:
    place = Place(refusal["file"], refusal["line"]) if refusal["file"] else None
    error = _ERRORS[refusal["kind"]](refusal["cause"], refusal["next_step"], place)
    vars(error).update(refusal["details"])
    return error


class WorkerClient:
    def __init__(self, python: str) -> None:
        self._python = python
        self._cache = ReplyCache(python)
        self._lock = threading.Lock()
        self._child = UserChild(python)
        self._sources: dict[str, str] = {}
        self._replies: dict[str, Reply] = {}
        self._unread = 0
        self._stuck: dict[tuple[str | None, str], tuple[BadInput, str, float]] = {}

    def ask(self, request: dict[str, Any], job: Job) -> dict[str, Any]:
        """What the running worker has said is not asked again, unless a module of the user's has changed."""
        reply = self._replies.get(json.dumps(request))
        if not (reply and self._cache.are_unchanged(self._sources)):
            reply = self._ask_in_turn(request, job)
        if refusal := reply.get("refusal"):
            raise error_of(refusal)
        answer: dict[str, Any] = reply["answer"]
        return answer

    def recall(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """What an earlier worker answered, which may no longer be true."""
        return (self._cache.get(request) or {}).get("answer")

    def close(self) -> None:
        """The next request starts a new worker."""
        with self._lock:
            self._stop()

    def _ask_in_turn(self, request: dict[str, Any], job: Job) -> Reply:
        while not self._lock.acquire(timeout=0.05):
            job.raise_if_cancelled()
        try:
            job.raise_if_cancelled()
            self._raise_if_known_stuck(request)
            if not self._cache.are_unchanged(self._sources):
                self._stop()
            reply = self._exchange(request, job)
            if reply.get("shared") and reply["refusal"]["kind"] in ("input", "missing"):
                # Modules from another folder may be to blame, for one by registering the same operator.
                self._stop()
                reply = self._exchange(request, job)
            sources = self._sources
            if "answer" in reply or reply["refusal"]["kind"] == "original":
                self._replies = dict([*self._replies.items()][-_KEPT_REPLIES:]) | {json.dumps(request): reply}
        finally:
            self._lock.release()
        if request["action"].startswith("describe") and "answer" in reply:
            self._cache.put(request, {**reply, "sources": sources})
        return reply

    def _exchange(self, request: dict[str, Any], job: Job) -> Reply:
        seconds = import_seconds()
        if not (child := self._child.running):
            self._stop()
            child = self._child.start()
        said: deque[str] = deque(maxlen=1000)
        child.tell({**request, "seconds": seconds})
        try:
            self._unread += 1
            while self._unread:
                reply: Reply = child.hear(job=job, timeout=seconds + _GRACE_SECONDS, on_stderr=said.append)
                self._unread -= 1
        except WorkerEnded as ended:
            self._stop()
            raise self._explain_death(request, ended.finished, said, seconds) from None
        except Cancelled:
            # An import may never end. A compilation does, and a new worker would take seconds to load.
            if request["action"] != "compile" or not self._sources:
                self._stop()
            raise
        except BaseException:
            self._stop()
            raise
        self._sources = reply.pop("sources")
        return reply

    def _stop(self) -> None:
        self._child.stop()
        self._sources, self._replies, self._unread = {}, {}, 0

    def _explain_death(
        self, request: dict[str, Any], ended: Finished, said: deque[str], limit: float
    ) -> BadInput:
        module = request["module"]
        frames = [Place(_unescape(m[1]), int(m[2])) for line in said if (m := _FRAME.search(line))]
        loose = Path(request["root"] or "", *module.split(".")).with_suffix(".py")
        fallback = Place(str(loose)) if request["root"] and loose.is_file() else None
        place = next((frame for frame in frames if not is_library(frame.file)), fallback)
        advice = "A kernel depends on this line: give it the value in another way."
        if not ended.timed_out and not any(line.startswith(_TIMED_OUT) for line in said):
            last_words = "" if frames or not said else f" Its last words: {said[-1].strip()}"
            cause = f"{self._python} ended with {ended.ending} while it loaded {module}.{last_words}"
            return BadInput(
                cause, advice if frames else "Check that this interpreter can import cuda.tile.", place
            )
        cause = f"Loading {module} did not finish within {limit:g} s."
        error = BadInput(cause, f"{advice} If it is only slow, raise {_LIMIT_VARIABLE}.", place)
        if place and request["action"] != "compile":
            self._stuck[request["root"], module] = error, stamp(place.file), time.monotonic() + limit
        return error

    def _raise_if_known_stuck(self, request: dict[str, Any]) -> None:
        """Spares the module's other kernels the same wait."""
        if known := self._stuck.get((request["root"], request["module"])):
            error, file_stamp, until = known
            if error.place and stamp(error.place.file) == file_stamp and time.monotonic() < until:
                raise error


def _unescape(path: str) -> str:
    """Python's fault handler writes paths in ASCII."""
    return path.encode().decode("unicode_escape", errors="replace")


def import_seconds() -> float:
    text = os.getenv(_LIMIT_VARIABLE, str(_DEFAULT_SECONDS))
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text) or float(text) == 0:
        raise BadInput(f"{_LIMIT_VARIABLE} is `{text}`.", "Set it to a number of seconds, such as 300.")
    return float(text)
