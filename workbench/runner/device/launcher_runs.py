"""Runs the tests of one kernel in a built test program."""

from collections.abc import Mapping
from pathlib import Path

from workbench.base import processes
from workbench.base.jobs import Job
from workbench.runner.device.cases import GpuOutcome
from workbench.runner.device.worker import interrupted
from workbench.runner.rust_answers import read_answers

_SECONDS_FOR_EACH = 150.0


def run_tests(
    program: Path, kernel: int, count: int, environment: Mapping[str, str], job: Job | None = None
) -> list[GpuOutcome]:
    """An outcome for each of the kernel's `count` tests. A fault ends the program, which is started again."""
    outcomes: list[GpuOutcome] = []
    while len(outcomes) < count:
        done = len(outcomes)
        settings = {"TILEPORT_KERNEL": str(kernel), "TILEPORT_REPORT_FROM": str(done)}
        seconds = _SECONDS_FOR_EACH * (count - done)
        finished = processes.run([program], job=job, env={**environment, **settings}, timeout=seconds)
        stage = None
        for answer in read_answers(finished.stdout_text):
            stage = answer.get("stage")
            if "state" in answer:
                outcomes.append(GpuOutcome.from_json(answer))
        if stage is not None or len(outcomes) == done:
            last_words = "".join(finished.stderr_text.strip().splitlines()[-1:])
            reason = f"the test program ended with {finished.ending}. {last_words}".strip()
            outcomes.append(interrupted(stage or "set-up", reason, None))
    return outcomes[:count]
