"""Limits a tool by the processor time that it uses, so that a busy machine cannot make it fail."""

import dataclasses
import math
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from workbench.base import processes
from workbench.base.jobs import Job

# A tool that waits for ever uses no processor time, so the clock limits it too.
CLOCK_FACTOR = 10


def run_limited(
    command: Sequence[str | Path],
    seconds: float,
    job: Job,
    cwd: Path,
    environment: Mapping[str, str],
    input: bytes | None = None,
) -> processes.Finished:
    script = f'ulimit -c 0; ulimit -S -t {math.ceil(seconds)} 2> /dev/null; exec "$@"'
    limited = ["/bin/sh", "-c", script, "sh", *command]
    timeout = seconds * CLOCK_FACTOR
    finished = processes.run(limited, job=job, timeout=timeout, cwd=cwd, env=environment, input=input)
    if finished.status in (126, 127) and finished.stderr.startswith(b"sh:"):
        advice = "Its folder must allow programs to run. `tileport doctor` shows what else is missing."
        raise processes.CannotStart(f"Cannot start {command[0]}: {finished.stderr_text.strip()}", advice)
    return dataclasses.replace(finished, timed_out=finished.timed_out or finished.status == -signal.SIGXCPU)
