"""Runs cases in child processes, and keeps their answers by content.

A child keeps the caller's threads responsive, can be stopped at any moment, and gives its memory back.
"""

import contextlib
import os
import pickle
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_cache_path

from workbench.base.content_store import Store, digest
from workbench.base.jobs import Job
from workbench.base.workers import Worker, WorkerEnded, module_command
from workbench.verify.cpu_cases import Case, CpuAnswer, FlowAnswer, FlowCase
from workbench.verify.proof.questions import ProofAnswer, ProofCase
from workbench.verify.proof.results import NotProved

_Answer = TypeVar("_Answer", CpuAnswer, FlowAnswer, ProofAnswer)

_PACKAGE = Path(__file__).parents[2]
_SECONDS = 600.0
# The solver counts steps. This is only for one that hangs.
_SECONDS_FOR_A_PROOF = 180.0
_KEPT_BYTES = 200 << 20
_IDLE_WORKERS = 4

# Each with the thread that it last ran the interpreter for, whose programs and runs it still has.
_idle: dict[Worker, int | None] = {}
_lock = threading.Lock()


def run_case(case: Case, job: Job) -> CpuAnswer:
    try:
        return _answer(replace(case, launch=replace(case.launch, origin=None)), CpuAnswer, job)
    except WorkerEnded as error:
        return CpuAnswer("unchecked", f"the interpreter {error}", repeatable=False)


def run_flow(case: FlowCase, job: Job) -> FlowAnswer:
    try:
        return _answer(replace(case, launch=replace(case.launch, origin=None)), FlowAnswer, job)
    except WorkerEnded as error:
        job.say("cpu", f"the comparison of data flow {error}")
        return FlowAnswer("unknown", repeatable=False)


def run_proof(case: ProofCase, job: Job) -> ProofAnswer:
    try:
        return _answer(case, ProofAnswer, job)
    except WorkerEnded as error:
        return ProofAnswer(NotProved(f"the prover {error}"), repeatable=False)


def warm_up() -> None:
    """Lets a worker import its libraries while cargo runs."""
    with _lock:
        if not _idle:
            _idle[_start()] = None


@cache
def engine_hash() -> str:
    """Changes with the code that decides a finding."""
    parts = ("model", "runner/numbers", "tileir", "verify")
    files = sorted(file for part in parts for file in (_PACKAGE / part).rglob("*.py"))
    files += [
        _PACKAGE / name for name in ("base/rust_syntax.py", "source/signature.py", "toolchain/calls.py")
    ]
    return digest(*(file.read_bytes() for file in files))


def _answer(case: Case | FlowCase | ProofCase, kind: type[_Answer], job: Job) -> _Answer:
    job.raise_if_cancelled()
    store = Store(user_cache_path("tileport") / "findings", _KEPT_BYTES)
    key = digest(engine_hash(), repr(case))
    # A damaged entry can fail in any way, and is simply made again.
    with contextlib.suppress(Exception):
        if isinstance(kept := pickle.loads(store.get(key) or b""), kind):
            return kept
    answer: _Answer = _ask(case, job)
    if answer.repeatable:
        with contextlib.suppress(OSError):
            store.put(key, pickle.dumps(answer))
    return answer


def _ask(case: Case | FlowCase | ProofCase, job: Job) -> Any:
    asker = threading.get_ident() if isinstance(case, Case) else None
    with _lock:
        by_fit = sorted(_idle, key=lambda each: (_idle[each] == asker, _idle[each] is None))
        worker = by_fit[-1] if by_fit else _start()
        served = _idle.pop(worker, None)
    if not worker.running:
        worker.stop()
        worker = _start()
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(worker.stop)
        worker.tell(case)
        answer = worker.hear(
            job=job, timeout=_SECONDS_FOR_A_PROOF if isinstance(case, ProofCase) else _SECONDS
        )
        with _lock:
            if len(_idle) < _IDLE_WORKERS:
                _idle[worker] = asker or served
                on_failure.pop_all()
    return answer


def _start() -> Worker:
    # Kernels are checked side by side, so each keeps to one core.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return Worker(module_command("workbench.verify.cpu.worker"), env=environment)
