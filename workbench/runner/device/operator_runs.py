"""Holds operators' real Rust against their real Python on a GPU, in children under the user's Python."""

import contextlib
import functools
import hashlib
import json
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from workbench.base.jobs import Job
from workbench.base.workers import Worker, WorkerEnded
from workbench.model.calls import Call, arrays_of
from workbench.model.launches import ArraySpec, Launch
from workbench.runner.device.cases import DeviceTiming, GpuOutcome, search_from_json
from workbench.runner.device.worker import interrupted
from workbench.runner.library import Library, Site, installed
from workbench.runner.numbers import seeded_data
from workbench.runner.numbers.bit_formats import bits_type
from workbench.runner.numbers.bounds import bound_for, compare_array
from workbench.runner.user_python.ported.library import BLANKS
from workbench.runner.wheels import assembler_environment

MOST_BYTES = 256 << 20
# Both sides compile their kernels at the first call.
_SECONDS = 300.0
_MOST_CHILDREN = 12
_TOO_LARGE = GpuOutcome("skipped", f"its arrays take over {MOST_BYTES >> 20} MB")


@dataclass(frozen=True)
class OperatorCase:
    """One call, also as its `record`. `code` is a hash of both sides, with their kernels.

    `computes` says that its glue or its own kernels have arithmetic, which may round otherwise.
    `searches` asks for the winners of the Python's own searches, in place of a comparison.
    """

    call: Call
    record: Mapping[str, Any]
    root: str | None
    code: str
    computes: bool = False
    seed: int = 0
    widen: float = 1.0
    timed: bool = False
    searches: bool = False

    @functools.cached_property
    def key(self) -> str:
        facts = (seeded_data.VERSION, self.record, self.code, self.computes, self.seed, float(self.widen))
        return hashlib.sha256(json.dumps((*facts, *["searches"] * self.searches)).encode()).hexdigest()[:32]

    @property
    def buffers(self) -> dict[int, seeded_data.SeededBuffer]:
        arrays = {str(at): each for at, each in enumerate(arrays_of(self.call))}
        return seeded_data.buffers(Launch("", (1, 1, 1), arrays))

    @property
    def size(self) -> int:
        return sum(each.size for each in self.buffers.values())


def run_operators(
    work: Sequence[Sequence[OperatorCase]],
    library: Library,
    site: Site,
    python: str,
    environment: Mapping[str, str],
    job: Job,
) -> Iterator[tuple[int, list[GpuOutcome]]]:
    """Each operator's position with its outcomes as they come, and then again each that was timed.

    Most of a comparison is compiling, so several run at once. Nothing else runs while one is timed,
    or searches. The cases of one position either all search, or none does.
    """
    count = max(1, min(_MOST_CHILDREN, len(work), len(os.sched_getaffinity(0)) * 3 // 4))
    with installed(library, site) as there, contextlib.ExitStack() as stack:
        environment = {**assembler_environment(site.assembler, environment), **there.variables}
        command = [python, str(site.worker / "boot.py"), "ported.trials"]
        idle, stop = SimpleQueue[_Child](), Job()
        for _ in range(count):
            idle.put(stack.enter_context(contextlib.closing(_Child(command, environment))))

        def compare(cases: Sequence[OperatorCase]) -> tuple[_Child, list[GpuOutcome]]:
            child = idle.get()
            try:
                return child, [child.compare(case, job) for case in cases if not stop.stop.is_set()]
            finally:
                idle.put(child)

        pool = stack.enter_context(ThreadPoolExecutor(count))
        stack.callback(stop.cancel)
        searching = {at: cases for at, cases in enumerate(work) if any(each.searches for each in cases)}
        positions = {pool.submit(compare, cases): at for at, cases in enumerate(work) if at not in searching}
        for done in as_completed(positions):
            yield positions[done], done.result()[1]
        for done, at in positions.items():
            child, outcomes = done.result()
            pairs = [*zip(work[at], outcomes, strict=True)]
            if timed := next((case for case, each in pairs if case.timed and each.state == "passed"), None):
                yield at, [child.time(case, each, job) if case is timed else each for case, each in pairs]
        child = idle.get()
        for at, cases in searching.items():
            yield at, [child.search(case, job) for case in cases]


class _Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._start: Callable[[], Worker] = lambda: Worker(command, env=environment, plain=True)
        self._worker: Worker | None = None

    def close(self) -> None:
        if self._worker:
            self._worker.stop()
            self._worker = None

    def compare(self, case: OperatorCase, job: Job) -> GpuOutcome:
        if case.size > MOST_BYTES:
            return _TOO_LARGE
        with tempfile.TemporaryDirectory(prefix="tileport-") as folder:
            said = self._ask(case, Path(folder), "compare", job)
            if "fault" in said:
                return interrupted(said["stage"], said["fault"], None)
            if reason := said["outcome"].get("skipped"):
                return GpuOutcome("skipped", reason)
            if reason := said["outcome"].get("unlike"):
                return GpuOutcome("failed", reason)
            return _judged(case, said["outcome"]["differing"], Path(folder))

    def time(self, case: OperatorCase, so_far: GpuOutcome, job: Job) -> GpuOutcome:
        with tempfile.TemporaryDirectory(prefix="tileport-") as folder:
            said = self._ask(case, Path(folder), "time", job)
        if reason := said.get("fault") or said["outcome"].get("skipped"):
            return interrupted("timing", reason, so_far)
        python, rust = ([1e3 * each for each in said["outcome"][side]] for side in ("python", "rust"))
        return replace(so_far, timing=DeviceTiming.of(python, rust, case.size))

    def search(self, case: OperatorCase, job: Job) -> GpuOutcome:
        if case.size > MOST_BYTES:
            return _TOO_LARGE
        with tempfile.TemporaryDirectory(prefix="tileport-") as folder:
            said = self._ask(case, Path(folder), "search", job)
        if reason := said.get("fault") or said["outcome"].get("skipped"):
            return GpuOutcome("skipped", reason)
        found = said["outcome"]["searches"]
        named = (each | {"kernel": "{module}:{name}".format(**each["kernel"])} for each in found)
        return GpuOutcome("passed", searches=tuple(map(search_from_json, named)))

    def _ask(self, case: OperatorCase, folder: Path, task: str, job: Job) -> dict[str, Any]:
        """The last value of each field in the child's replies, which end with `outcome` or `fault`."""
        import numpy as np  # a bundle says what the host lacks before it needs this

        for number, buffer in case.buffers.items():
            buffer.contents(np, case.seed).tofile(folder / f"{number}.in")
        worker = self._worker = self._worker or self._start()
        worker.tell({"call": case.record, "root": case.root, "folder": str(folder), "task": task})
        said: dict[str, Any] = {"stage": "set-up"}
        while "outcome" not in said and "fault" not in said:
            try:
                said |= worker.hear(job=job, timeout=_SECONDS)
            except WorkerEnded as ended:
                said["fault"] = f"its process {ended}"
        if "fault" in said:
            self.close()
        return said


def _judged(case: OperatorCase, differing: Sequence[Any], folder: Path) -> GpuOutcome:
    import numpy as np

    is_bit_equal, fickle = True, ""
    for at, (name, dtype, shape) in enumerate(differing):
        python, again, rust = (
            np.fromfile(folder / f"{at}.{side}", bits_type(dtype)) for side in ("python", "again", "rust")
        )
        # What the Python leaves as it was allocated, the Rust may leave as an earlier array had it.
        first, second = (np.frombuffer(bytes([byte]) * python.itemsize, python.dtype) for byte in BLANKS)
        is_unwritten = (python == first) & (again == second)
        again, rust = (np.where(is_unwritten, python, each) for each in (again, rust))
        spec = ArraySpec(dtype, tuple(shape), tuple(math.prod(shape[n + 1 :]) for n in range(len(shape))), 0)
        is_loose = case.computes or not np.array_equal(python, again)
        bound = bound_for(np, dtype, python, case.widen, order_dependent=is_loose)
        with np.errstate(all="ignore"):
            found = compare_array(np, name, spec, python, rust, bound)
            if found.mismatch and not compare_array(np, name, spec, python, again, bound).mismatch:
                return GpuOutcome("failed", mismatch=found.mismatch)
        is_bit_equal, fickle = is_bit_equal and found.bit_equal, fickle or (name if found.mismatch else "")
    if fickle:
        return GpuOutcome("original-fails", f"in {fickle}, the Python differs from itself in a second run")
    return GpuOutcome("passed", bit_equal=is_bit_equal)
