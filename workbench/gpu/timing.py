"""Device time of both sides, interleaved in one run.

Before each launch its outputs are restored and the L2 cache is overwritten. That also keeps the device
busy while the host enqueues the launch, so the two events around it hold none of the host's overhead.
"""

import functools
import random
import shutil
from collections.abc import Callable, Sequence

import cupy

from workbench import processes
from workbench.gpu.cases import Interval, Timing
from workbench.gpu.running import Trial
from workbench.verify.data import buffers

_FLUSH_BYTES = 512 << 20
_WARM_UP_ROUNDS = 3
_BUDGET_MS = 400.0
_FEWEST_ROUNDS, _MOST_ROUNDS = 10, 200


def time_case(trial: Trial) -> Timing:
    case = trial.case
    # One memory for both, since where an array lies changes the time.
    memory = trial.fresh_memory()
    written = [
        number
        for number, buffer in buffers(case.launch).items()
        if case.written is None or not case.written.isdisjoint(buffer.arrays)
    ]

    def restore() -> None:
        for number in written:
            memory[number].data.copy_from_device_async(trial.initial[number].data, memory[number].nbytes)

    python, rust = _interleave([trial.bind(side, memory) for side in ("original", "port")], restore)
    return Timing(
        Interval.of(python), Interval.of(rust), Interval.of_ratio(python, rust), len(rust), case.size
    )


@functools.cache
def conditions() -> dict[str, float | None]:
    """The fields of `Device` that put a time in context."""
    return {"copy_gb_s": _copy_gb_s(), "other_processes": _other_processes()}


def _copy_gb_s() -> float:
    """Counts bytes read and bytes written."""
    source, target = cupy.zeros(_FLUSH_BYTES, "uint8"), cupy.empty(_FLUSH_BYTES, "uint8")
    (times,) = _interleave(
        [lambda: target.data.copy_from_device_async(source.data, _FLUSH_BYTES)], lambda: None
    )
    return 2 * _FLUSH_BYTES / Interval.of(times).median / 1e6


def _other_processes() -> int | None:
    """None where nvidia-smi cannot tell, as in most containers."""
    if shutil.which("nvidia-smi") is None:
        return None
    query = ["-i", cupy.cuda.Device().pci_bus_id, "--query-compute-apps=pid", "--format=csv,noheader"]
    finished = processes.run(["nvidia-smi", *query], timeout=10)
    count = len(finished.stdout.split()) if finished.ok else 0
    return count - 1 if count else None


def _interleave(launches: Sequence[Callable[[], None]], restore: Callable[[], None]) -> list[list[float]]:
    flush = cupy.empty(_FLUSH_BYTES, "uint8")

    def measure(rounds: int) -> tuple[list[list[float]], float]:
        # Both the place in the queue and the event itself shift a time, by up to a microsecond.
        # In a fixed order, even an alternating one, that reads as a difference between equal kernels.
        sides = range(len(launches))
        order = [side for _ in range(rounds) for side in random.sample(sides, len(sides))]
        marks = [(cupy.cuda.Event(), cupy.cuda.Event()) for _ in order]
        for side, (before, after) in zip(order, marks, strict=True):
            restore()
            flush.data.memset_async(0, _FLUSH_BYTES)
            before.record()
            launches[side]()
            after.record()
        marks[-1][1].synchronize()
        times: list[list[float]] = [[] for _ in sides]
        for side, pair in zip(order, marks, strict=True):
            times[side].append(max(cupy.cuda.get_elapsed_time(*pair), 1e-6))
        return times, max(cupy.cuda.get_elapsed_time(marks[0][0], marks[-1][1]) / rounds, 1e-3)

    _, round_ms = measure(_WARM_UP_ROUNDS)
    return measure(min(max(int(_BUDGET_MS / round_ms), _FEWEST_ROUNDS), _MOST_ROUNDS))[0]
