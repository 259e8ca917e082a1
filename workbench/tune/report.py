"""What tuning came to for one kernel or operator, for people and for `--json`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import geometric_mean

from workbench.model.calls import Search
from workbench.runner.device.cases import Device, Interval
from workbench.runner.tuning.candidates import Candidate, Winner


@dataclass(frozen=True)
class Tuned:
    """The result of tuning. `winner` is set only if the Rust with its `diff` has passed the checks.

    `confirmed` says that this Rust, built anew, gave the very code that was timed or was timed itself.
    `not_proved` says why it is only tested, if it is.
    """

    device: Device
    tried: int = 0
    message: str = ""
    winner: Winner | None = None
    diff: str = ""
    confirmed: bool = False
    offered: bool = False
    not_proved: str = ""

    def speedups(self, untuned: float | None) -> tuple[float | None, float | None]:
        """Of the Rust and of the Python with the same settings, both against the untuned Python."""
        if not self.winner:
            return untuned, untuned and 1.0
        python = self.winner.python_gain
        return self.winner.timing.speedup.median, python.median if python else None

    def to_json(self, untuned: float | None) -> dict[str, object]:
        rust, python = (speedup and round(speedup, 4) for speedup in self.speedups(untuned))
        won = self.winner
        figures = won and {
            "settings": won.candidate.to_json(),
            "rust_ms": asdict(won.timing.rust_ms),
            "speedup": asdict(won.timing.speedup),
            "gain": asdict(won.gain),
            "python_gain": won.python_gain and asdict(won.python_gain),
            "confirmed": self.confirmed,
            "offered": self.offered,
            "not_proved": self.not_proved,
            "diff": self.diff,
        }
        where = {"device": self.device.name, "arch": self.device.arch, "tried": self.tried}
        return {
            **where,
            "message": self.message,
            "speedup": rust,
            "python_speedup": python,
            "winner": figures,
        }

    def describe(self) -> list[str]:
        note = f" ({self.message})" if self.message else ""
        if not (won := self.winner):
            return [f"no gain among {self.tried} candidates{note}"]
        python = f"{_ratio(won.python_gain)} times" if won.python_gain else "could not be timed"
        return [
            f"{_ratio(won.gain)} times as fast on {self.device.arch}, best of {self.tried} candidates{note}",
            f"with {describe_settings(won.candidate)}",
            f"against the untuned Python: Rust {_ratio(won.timing.speedup)} times, "
            f"Python with the same settings {python}",
            *[f"the tuned port is tested, not proved: {self.not_proved}"] * bool(self.not_proved),
        ]


@dataclass(frozen=True)
class TunedTable:
    """The winners of an operator's own searches. With a `diff`, the Rust that has them is offered."""

    device: Device
    searches: tuple[Search, ...]
    message: str = ""
    diff: str = ""

    @property
    def offered(self) -> bool:
        return bool(self.diff)

    def to_json(self) -> dict[str, object]:
        where = {"device": self.device.name, "arch": self.device.arch}
        found = {"searches": [*map(asdict, self.searches)], "message": self.message}
        return {**where, **found, "offered": self.offered, "diff": self.diff}

    def describe(self) -> list[str]:
        count, note = len(self.searches), f" ({self.message})" * bool(self.message)
        known = ", and the table has the winners already" * bool(count and not (self.diff or self.message))
        return [f"the Python made {count} search{'es' * (count != 1)} on {self.device.arch}{known}{note}"]


def describe_settings(candidate: Candidate) -> str:
    settings = candidate.to_json()
    named = {"grid": candidate.tiling.grid, **settings["sizes"], **settings["hints"]}
    return ", ".join(f"{name} {value}" for name, value in named.items())


def describe_means(speedups: Sequence[tuple[float | None, float | None]]) -> str | None:
    both = [(rust, python) for rust, python in speedups if rust and python]
    if len(both) < 2:
        return None
    rust, python = map(geometric_mean, zip(*both, strict=True))
    return (
        f"Tuned, over {len(both)} kernels: geometric mean {rust:.3f} of the untuned Python's speed; "
        f"Python with the same settings {python:.3f}"
    )


def _ratio(interval: Interval) -> str:
    return f"{interval.median:.3f} [{interval.low:.3f}, {interval.high:.3f}]"
