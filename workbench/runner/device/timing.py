"""Device time of both sides, interleaved in one run.

Before each launch its outputs are restored and the L2 cache is overwritten. That also keeps the device
busy while the host enqueues the launch, so the two events around it hold none of the host's overhead.
"""

import functools
import random
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cupy

from workbench.base import processes
from workbench.runner.device.cases import DeviceTiming, Interval
from workbench.runner.device.comparing import BoundKernel, DeviceTrial
from workbench.runner.numbers.seeded_data import buffers

_FLUSH_BYTES = 512 << 20
_PRODUCT_SIZE = 8192


@dataclass(frozen=True)
class Rounds:
    """Limits on the rounds of a timing. Each launch runs once in a round, while the budget lasts."""

    warm_up: int
    fewest: int
    most: int
    budget_ms: float


FULL = Rounds(warm_up=3, fewest=10, most=200, budget_ms=400.0)
_YARDSTICK = Rounds(warm_up=3, fewest=10, most=50, budget_ms=100.0)


class Bench:
    """One memory for all that is timed on a launch, since where an array lies changes the time."""

    def __init__(self, trial: DeviceTrial) -> None:
        case, self._initial = trial.case, trial.initial
        self.memory = trial.fresh_memory()
        self._written = [
            number
            for number, buffer in buffers(case.launch).items()
            if case.written is None or not case.written.isdisjoint(buffer.arrays)
        ]

    def once(self, launch: Callable[[], None]) -> float:
        return _measure([launch], self._restore, 1)[0][0][0]

    def interleave(self, launches: Sequence[Callable[[], None]], rounds: Rounds) -> list[list[float]]:
        return _interleave(launches, self._restore, rounds)

    def _restore(self) -> None:
        for number in self._written:
            target = self.memory[number]
            target.data.copy_from_device_async(self._initial[number].data, target.nbytes)


def time_case(trial: DeviceTrial) -> DeviceTiming:
    bench, sides = Bench(trial), map(trial.entrant, ("original", "port"))
    launches = [BoundKernel(side.program, side.cubin, trial.case.launch, bench.memory) for side in sides]
    python, rust = bench.interleave(launches, FULL)
    return DeviceTiming.of(python, rust, trial.case.size)


def conditions(multiplies: bool) -> dict[str, float | None]:
    """The fields of `Device` that put a time in context."""
    yardstick = {"cublas_tflops": _cublas_tflops()} if multiplies else {}
    return {"copy_gb_s": _copy_gb_s(), "other_processes": _other_processes(), **yardstick}


def _median_ms(launch: Callable[[], None]) -> float:
    return Interval.of(_interleave([launch], lambda: None, _YARDSTICK)[0]).median


@functools.cache
def _copy_gb_s() -> float:
    """Counts bytes read and bytes written."""
    source, target = cupy.zeros(_FLUSH_BYTES, "uint8"), cupy.empty(_FLUSH_BYTES, "uint8")
    return (
        2
        * _FLUSH_BYTES
        / _median_ms(lambda: target.data.copy_from_device_async(source.data, _FLUSH_BYTES))
        / 1e6
    )


@functools.cache
def _cublas_tflops() -> float | None:
    """A float16 product with float32 sums; None without cuBLAS. Zeros would run faster than real data."""
    shape = (_PRODUCT_SIZE, _PRODUCT_SIZE)
    try:
        left = cupy.sin(cupy.arange(_PRODUCT_SIZE**2, dtype="float64")).astype("float16").reshape(shape)
        right, product = left[::-1].copy(), cupy.empty(shape, "float16")
        return 2 * _PRODUCT_SIZE**3 / _median_ms(lambda: cupy.dot(left, right, out=product)) / 1e9
    except (ImportError, MemoryError, OSError, RuntimeError):
        return None


@functools.cache
def _other_processes() -> int | None:
    """None where nvidia-smi cannot tell, as in most containers."""
    if shutil.which("nvidia-smi") is None:
        return None
    query = ["-i", cupy.cuda.Device().pci_bus_id, "--query-compute-apps=pid", "--format=csv,noheader"]
    finished = processes.run(["nvidia-smi", *query], timeout=10)
    count = len(finished.stdout.split()) if finished.ok else 0
    return count - 1 if count else None


def _interleave(
    launches: Sequence[Callable[[], None]], restore: Callable[[], None], rounds: Rounds
) -> list[list[float]]:
    _, round_ms = _measure(launches, restore, rounds.warm_up)
    return _measure(
        launches, restore, min(max(int(rounds.budget_ms / round_ms), rounds.fewest), rounds.most)
    )[0]


def _measure(
    launches: Sequence[Callable[[], None]], restore: Callable[[], None], rounds: int
) -> tuple[list[list[float]], float]:
    """The times of each launch, and that of a whole round."""
    flush = cupy.empty(_FLUSH_BYTES, "uint8")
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
