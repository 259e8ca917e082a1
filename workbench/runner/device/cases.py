"""What a GPU is asked, and what it answers."""

import dataclasses
import functools
import hashlib
import math
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, Literal, get_args

from workbench.model.calls import Search
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.model.reports import Mismatch
from workbench.runner.numbers import seeded_data

State = Literal["passed", "failed", "original-fails", "skipped"]

_RESAMPLES = 400


@dataclass(frozen=True)
class GpuCase:
    """Both sides of one launch. `written` names the arrays that the original writes; None if not known.

    `timed` asks for times as well, and `launcher` for a run through the real Rust launcher.
    `multiplies` says that the original has a matrix product.
    """

    launch: Launch
    original: Program
    port: Program
    original_cubin: bytes
    port_cubin: bytes
    arch: str
    written: frozenset[str] | None = None
    order_dependent: frozenset[str] = frozenset()
    seed: int = 0
    widen: float = 1.0
    timed: bool = False
    launcher: bool = False
    multiplies: bool = False

    @functools.cached_property
    def key(self) -> str:
        """A hash of all that the comparison depends on."""
        facts = (
            seeded_data.VERSION,
            [(name, _plain(value)) for name, value in self.launch.args.items()],
            [(side.symbol, tuple(side.grid), _plain(side.arguments)) for side in (self.original, self.port)],
            [hashlib.sha256(cubin).hexdigest() for cubin in (self.original_cubin, self.port_cubin)],
            None if self.written is None else sorted(self.written),
            sorted(self.order_dependent),
            self.seed,
            float(self.widen),
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    @property
    def size(self) -> int:
        """Of its buffers, in bytes."""
        return sum(buffer.size for buffer in seeded_data.buffers(self.launch).values())

    def without_bytecode(self) -> "GpuCase":
        """It has the same key, and is all that CuPy needs."""
        original, port = (dataclasses.replace(side, bytecode=b"") for side in (self.original, self.port))
        return dataclasses.replace(self, original=original, port=port)


def _plain(value: Any) -> Any:
    """Without the names of classes and fields, which are free to change."""
    if dataclasses.is_dataclass(value):
        return [_plain(getattr(value, field.name)) for field in dataclasses.fields(value)]
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value


@dataclass(frozen=True)
class GpuWork:
    kernel: str
    rust: str
    cases: tuple[GpuCase, ...]


@dataclass(frozen=True)
class Entrant:
    program: Program
    cubin: bytes


@dataclass(frozen=True)
class Heat:
    """Programs to be timed together on the launch of `case`.

    Those that beat the first are compared with the original, from the fastest down, until one agrees.
    In a `final` all are timed in full, and all are compared.
    """

    case: GpuCase
    entrants: tuple[Entrant, ...]
    final: bool = False


@dataclass(frozen=True)
class Lap:
    """An entrant's times in milliseconds; none if it did not run. `agrees` is None if it was not compared."""

    times: tuple[float, ...] = ()
    agrees: bool | None = None
    bit_equal: bool = False


@dataclass(frozen=True)
class Interval:
    """A median, and its 95% confidence interval."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Interval":
        """From ranks alone, since times are not normally distributed."""
        ordered, count = sorted(samples), len(samples)
        outside = max(0, math.floor(count / 2 - 0.98 * math.sqrt(count)) - 1)
        return cls(median(ordered), ordered[outside], ordered[-1 - outside])

    @classmethod
    def of_ratio(cls, above: Sequence[float], below: Sequence[float]) -> "Interval":
        """Of the two medians. It resamples whole pairs, so a drift that both share does not widen it."""
        pairs, chooser = list(zip(above, below, strict=True)), random.Random(0)

        def ratio(chosen: Sequence[tuple[float, float]]) -> float:
            return median(first for first, _ in chosen) / median(second for _, second in chosen)

        ratios = sorted(ratio(chooser.choices(pairs, k=len(pairs))) for _ in range(_RESAMPLES))
        outside = _RESAMPLES // 40
        return cls(ratio(pairs), ratios[outside], ratios[-1 - outside])

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Interval":
        ends = [float(record[end]) for end in ("median", "low", "high")]
        if not all(0 < end < math.inf for end in ends):
            raise ValueError("a time or a ratio is not a positive number")
        return cls(*ends)


@dataclass(frozen=True)
class DeviceTiming:
    """Both sides' times. `speedup` is Python's over Rust's, and `bytes` counts each buffer once."""

    python_ms: Interval
    rust_ms: Interval
    speedup: Interval
    samples: int
    bytes: int

    @classmethod
    def of(cls, python: Sequence[float], rust: Sequence[float], size: int) -> "DeviceTiming":
        return cls(Interval.of(python), Interval.of(rust), Interval.of_ratio(python, rust), len(rust), size)

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "DeviceTiming":
        python, rust, speedup = (
            Interval.from_json(record[name]) for name in ("python_ms", "rust_ms", "speedup")
        )
        return cls(python, rust, speedup, int(record["samples"]), int(record["bytes"]))


@dataclass(frozen=True)
class GpuOutcome:
    """How one case ended on a GPU. `host_us` is the host's cost of one launch through the Rust launcher.

    `searches` has the winners of an operator's own searches, if those were asked for.
    """

    state: State
    message: str = ""
    bit_equal: bool = False
    mismatch: Mismatch | None = None
    timing: DeviceTiming | None = None
    host_us: float | None = None
    searches: tuple[Search, ...] | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in dataclasses.asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "GpuOutcome":
        """Raises KeyError, TypeError or ValueError for a record that is not one."""
        if record["state"] not in get_args(State):
            raise ValueError(f"no such state: {record['state']!r}")
        mismatch = None
        if found := record.get("mismatch"):
            fields = {
                name: tuple(value) if isinstance(value, list) else value for name, value in found.items()
            }
            mismatch = Mismatch(**fields)  # type: ignore[arg-type]
        timing = DeviceTiming.from_json(record["timing"]) if record.get("timing") else None
        host_us = float(record["host_us"]) if record.get("host_us") else None
        message, bit_equal = str(record.get("message", "")), bool(record.get("bit_equal"))
        searches = tuple(map(search_from_json, record["searches"])) if "searches" in record else None
        return cls(record["state"], message, bit_equal, mismatch, timing, host_us, searches)


def search_from_json(record: Mapping[str, Any]) -> Search:
    shape, choice, count = tuple(map(int, record["shape"])), int(record["choice"]), int(record["count"])
    if not (0 <= choice < count and re.fullmatch(r"sm_\d+", record["arch"])):
        raise ValueError("no search has this winner")
    return Search(str(record["kernel"]), record["arch"], shape, choice, count)


@dataclass(frozen=True)
class Device:
    """A GPU. The last three fields are known once something was timed: yardsticks, and who else was there."""

    name: str
    arch: str
    sm_count: int
    driver: str
    copy_gb_s: float | None = None
    other_processes: int | None = None
    cublas_tflops: float | None = None
