"""What the checks found out about one port, and how the verdict follows from it."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

from workbench.base.errors import Place
from workbench.base.jobs import Diagnostic
from workbench.model.launches import Launch
from workbench.model.traces import TraceDifference

Verdict = Literal["failed", "compiler-fault", "unsupported", "passed", "original-fails", "unchecked"]
CheckState = Literal["passed", "failed", "skipped"]
Evidence = Literal["proved", "tested"]
IrVerdict = Literal["same", "differs", "unknown"]

PRECEDENCE: tuple[Verdict, ...] = (
    "failed",
    "compiler-fault",
    "unsupported",
    "passed",
    "original-fails",
    "unchecked",
)
CHECKS = ("cargo", "lower", "assemble", "cpu", "gpu", "launcher")
# Stands in a mismatch for the value of an element that one side left as it was.
NOT_WRITTEN = "not written"


def leading_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=PRECEDENCE.index, default="unchecked")


@dataclass(frozen=True)
class Parting:
    """The first place at which the two programs stop agreeing; `note` says how."""

    python_place: Place | None
    rust_line: int | None
    note: str


@dataclass(frozen=True)
class Mismatch:
    """An array that the port left different from the original.

    Values are text, so that NaN and 64-bit integers survive storage. `picture` has a string for each row.
    """

    launch: str
    device: str
    array: str
    shape: tuple[int, ...]
    wrong: int
    compared: int
    worst: tuple[int, ...]
    expected: str
    actual: str
    allowed: str
    picture: tuple[str, ...] = ()
    parting: Parting | None = None


@dataclass(frozen=True)
class LaunchReport:
    """The verdict on one launch.

    `index` counts the given launches from 0; for a derived launch it names the one that it came from.
    `derivation` says what was changed, and `share` how much of the output the CPU compared.
    """

    index: int
    verdict: Verdict
    message: str = ""
    sampled: bool = False
    share: float = 0.0
    bit_equal: bool = False
    derivation: str = ""
    mismatch: Mismatch | None = None


@dataclass(frozen=True)
class IrDifference:
    """A difference of the two programs in `value`, `memory`, `control`, `grid`, `hint` or `token`."""

    message: str
    python_place: Place | None = None
    rust_line: int | None = None
    kind: str = "value"


@dataclass(frozen=True)
class ProofReport:
    """How far a pass reaches. `scope` has the types, constants and strides that were proved, or else tested.

    `obstacle` is what ended the proof, such as the first operations that differ. `drawn` is what a test drew.
    """

    is_proved: bool = False
    scope: str = ""
    obstacle: IrDifference | None = None
    drawn: str = "launches"


@dataclass(frozen=True)
class Timing:
    """Median device times of launch `index`, in milliseconds, with their 95% intervals.

    `bytes` is the size of its buffers, and `host_us` the host's cost of a launch through the Rust launcher.
    `flops` counts the original's matrix products, and is 0 if it has none or they could not be counted.
    An operator's times are `on_host`: how long call `index` takes to return, while the GPU works.
    """

    index: int
    python_ms: float
    rust_ms: float
    python_interval: tuple[float, float] | None = None
    rust_interval: tuple[float, float] | None = None
    speedup_interval: tuple[float, float] | None = None
    bytes: int = 0
    copy_gb_s: float | None = None
    other_processes: int | None = None
    host_us: float | None = None
    flops: int = 0
    cublas_tflops: float | None = None
    on_host: bool = False

    @property
    def inconclusive(self) -> bool:
        """The noise is larger than the difference."""
        return self.speedup_interval is not None and self.speedup_interval[0] <= 1 <= self.speedup_interval[1]


@dataclass(frozen=True)
class Conditions:
    """The tools, device and data with which a verdict was reached."""

    tools: Mapping[str, str]
    device: str
    seed: int
    widen: float = 1.0


@dataclass(frozen=True)
class Report:
    """The verdict on a port, with its evidence. A `quick` one left out the large or derived launches.

    `witness` is the record of a launch on which the port gives other results or has a hazard.
    In an operator's report, calls stand for launches, and `difference` is where the two traces part.
    """

    kernel: str
    verdict: Verdict
    message: str = ""
    warnings: tuple[str, ...] = ()
    safe: bool = False
    checks: Mapping[str, CheckState] = field(default_factory=lambda: dict.fromkeys(CHECKS, "skipped"))
    launches: tuple[LaunchReport, ...] = ()
    derived: tuple[LaunchReport, ...] = ()
    not_ported: tuple[Place, ...] = ()
    not_run: tuple[Place, ...] = ()
    ir: IrVerdict = "unknown"
    ir_differences: tuple[IrDifference, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    timing: Timing | None = None
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    quick: bool = False
    conditions: Conditions | None = None
    witness: Mapping[str, object] | None = None
    proof: ProofReport = ProofReport()
    difference: TraceDifference | None = None

    @property
    def derived_passed(self) -> int:
        return sum(each.verdict == "passed" for each in self.derived)

    @property
    def evidence(self) -> Evidence | None:
        return None if self.verdict != "passed" else "proved" if self.proof.is_proved else "tested"

    @property
    def claim(self) -> str:
        """What a pass stands for, in words. Empty for any other verdict, and until the search has run."""
        if not (self.evidence and self.proof.scope):
            return ""
        tested = f"on drawn {self.proof.drawn}"
        how = "equal for all extents, scalars and data" if self.proof.is_proved else tested
        return f"{self.evidence} {how}, with {self.proof.scope}"

    @property
    def speedup(self) -> float | None:
        return self.timing.python_ms / self.timing.rust_ms if self.timing and self.timing.rust_ms else None

    @property
    def is_first_look(self) -> bool:
        """A pass that no derived launch has tested yet."""
        return self.quick and self.verdict == "passed" and not self.derived

    @property
    def mismatch(self) -> Mismatch | None:
        """The one to show: that of the launch which the message is about, else the first."""
        found = [launch for launch in (*self.launches, *self.derived) if launch.mismatch]
        told = [each for each in found if self.message.endswith(each.message) and each.message]
        return (told or found)[0].mismatch if found else None

    def to_contract(self, rust: str | None, drafted_by: str, tokens: int = 0) -> dict[str, object]:
        """This kernel's object in the output of `--json`; the workspace knows the three arguments."""
        return {
            "kernel": self.kernel,
            "verdict": self.verdict,
            "message": self.message,
            "warnings": list(self.warnings),
            "rust": rust,
            "safe": self.safe,
            "drafted_by": drafted_by,
            "checks": {check: self.checks[check] for check in CHECKS},
            "launches": [_launch_json(launch) for launch in self.launches],
            "derived": [{**_launch_json(each), "derivation": each.derivation} for each in self.derived],
            "evidence": self.evidence,
            "scope": self.proof.scope if self.evidence else "",
            "not_proved": self.proof.obstacle.message if self.evidence and self.proof.obstacle else "",
            "witness": self.witness,
            "not_ported": sorted({place.line for place in self.not_ported}),
            "not_run": sorted({place.line for place in self.not_run}),
            "ir": self.ir,
            "speedup": None if self.speedup is None else round(self.speedup, 4),
            "timing": self.timing and {**asdict(self.timing), "inconclusive": self.timing.inconclusive},
            "seconds": round(self.seconds, 2),
            "tokens": tokens,
        }


@dataclass(frozen=True)
class MadeLaunch:
    """A launch by an operator, in the given call of the index `call`, or in a drawn one if that is None."""

    launch: Launch
    call: int | None = None


@dataclass(frozen=True)
class OperatorReport(Report):
    """`made` has the Rust's distinct launches in the given calls, the glue's too. They are not stored."""

    made: tuple[MadeLaunch, ...] = ()


def _launch_json(launch: LaunchReport) -> dict[str, object]:
    return {
        "index": launch.index,
        "verdict": launch.verdict,
        "sampled": launch.sampled,
        "share": launch.share,
        "bit_equal": launch.bit_equal,
        "message": launch.message,
    }
