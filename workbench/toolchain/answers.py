"""Talks to the lowerer and the probe: JSON lines in, marked JSON lines out."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.base import processes
from workbench.base.jobs import Job
from workbench.base.time_limits import run_limited
from workbench.runner.rust_answers import read_answers
from workbench.toolchain.results import RUST_FILE, Problem

_MESSAGE_LENGTH = 600


def as_line(request: object) -> bytes:
    return json.dumps(request, ensure_ascii=False).encode(errors="replace") + b"\n"


def ask(program: Path, request: object, job: Job, seconds: float) -> tuple[list[Any], processes.Finished]:
    """Runs with an empty environment, so that the answers depend on the request alone."""
    finished = run_limited([program], seconds, job, program.parent, {}, as_line(request))
    return read_answers(finished.stdout_text), finished


def problem_in(answer: Mapping[str, Any], default_line: int | None) -> Problem | None:
    if "unsupported" in answer:
        return Problem("unsupported", answer["unsupported"], default_line)
    if "failed" not in answer:
        return None
    text, file = answer["failed"].strip(), answer.get("file")
    # The tile compiler may follow a message with pages of syntax tree.
    message = text if len(text) <= _MESSAGE_LENGTH else f"{text[:_MESSAGE_LENGTH]}..."
    detail = answer.get("detail", "" if message == text else text)[:20_000]
    if file in (RUST_FILE, f"port/{RUST_FILE}"):
        return Problem("failed", message, answer["line"], detail)
    where = f" (at {'/'.join(Path(file).parts[-3:])}:{answer['line']})" if file else ""
    return Problem("failed", message + where, default_line, detail)
