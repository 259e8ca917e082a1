"""A lock between threads and processes, for which a job can stop waiting."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from workbench.base.jobs import Job

_QUIET_SECONDS = 5


@contextlib.contextmanager
def holding(path: Path, job: Job, channel: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path)
    quiet_until: float | None = time.monotonic() + _QUIET_SECONDS
    while not lock.is_locked:
        job.raise_if_cancelled()
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(timeout=0.1, poll_interval=0.01)
        if quiet_until and time.monotonic() > quiet_until:
            job.say(channel, "Waiting for another job to end.")
            quiet_until = None
    try:
        yield
    finally:
        lock.release()
