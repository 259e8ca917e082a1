"""What the tuner may change, and what it found."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.model.launches import Grid, Launch
from workbench.model.programs import Program
from workbench.runner.device.cases import DeviceTiming, GpuCase, Interval
from workbench.runner.tuning.stencil import Hints, Stencil

# A smaller gain is not worth a change to the Rust.
WORTHWHILE = 1.02


@dataclass(frozen=True)
class Tiling:
    """A grid in Python's terms, and the arguments that differ from those of the launch."""

    grid: Grid
    sizes: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Candidate:
    tiling: Tiling
    hints: Hints

    def with_hints(self, **changes: Any) -> "Candidate":
        return Candidate(self.tiling, dataclasses.replace(self.hints, **changes))

    def to_json(self) -> dict[str, Any]:
        hints = {name: value for name, value in vars(self.hints).items() if value is not None}
        return {"grid": list(self.tiling.grid), "sizes": dict(self.tiling.sizes), "hints": hints}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Candidate":
        """These values end up in Rust, so anything but a whole number or a flag is a ValueError."""
        x, y, z = record["grid"]
        values = (x, y, z, *record["sizes"].values(), *record["hints"].values())
        if not all(isinstance(value, int) for value in values):
            raise ValueError("a setting is no whole number")
        return cls(Tiling((x, y, z), tuple(record["sizes"].items())), Hints(**record["hints"]))


@dataclass(frozen=True)
class TunedSide:
    """A program whose bytecode comes from `stencil`."""

    program: Program
    stencil: Stencil


@dataclass(frozen=True)
class Space:
    """All that can be tried for one launch. `ports` begins with the launch's own tiling.

    `varied` is the launch with random values in place of its constant inputs, which could hide a wrong size.
    `cubins` were assembled ahead, and go by the digest of their bytecode.
    """

    kernel: str
    case: GpuCase
    varied: Launch
    ports: Mapping[Tiling, TunedSide]
    originals: Mapping[Tiling, TunedSide]
    cubins: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def start(self) -> Candidate:
        tiling, side = next(iter(self.ports.items()))
        return Candidate(tiling, side.stencil.entry_hints)


@dataclass(frozen=True)
class Winner:
    """The best candidate, timed afresh. `timing` sets the tuned Rust against the untuned Python.

    `gain` is the Rust's time before over its time after, and `python_gain` the same for the Python kernel
    with these settings. `key` is that of the case which has the winner for its port.
    """

    candidate: Candidate
    key: str
    bit_equal: bool
    timing: DeviceTiming
    gain: Interval
    python_gain: Interval | None


@dataclass(frozen=True)
class Searched:
    """The outcome of a search. `message` says why there is no winner, or what cut the search short."""

    tried: int
    winner: Winner | None = None
    message: str = ""

    def to_json(self) -> dict[str, Any]:
        won = self.winner and {
            **dataclasses.asdict(self.winner),
            "candidate": self.winner.candidate.to_json(),
        }
        return {"tried": self.tried, "winner": won, "message": self.message}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Searched":
        """Raises KeyError, TypeError, AttributeError or ValueError for a record that is not one."""
        winner = None
        if won := record["winner"]:
            winner = Winner(
                Candidate.from_json(won["candidate"]),
                str(won["key"]),
                bool(won["bit_equal"]),
                DeviceTiming.from_json(won["timing"]),
                Interval.from_json(won["gain"]),
                Interval.from_json(won["python_gain"]) if won["python_gain"] else None,
            )
        return cls(int(record["tried"]), winner, str(record["message"]))
