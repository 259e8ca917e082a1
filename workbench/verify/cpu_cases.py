"""What is asked of the process that runs the interpreter, and what it answers."""

from dataclasses import dataclass, field

from workbench.base.errors import Place
from workbench.model.launches import Grid, Launch
from workbench.model.programs import Program
from workbench.model.reports import IrDifference, IrVerdict, Mismatch, Verdict


@dataclass(frozen=True)
class Budget:
    """Limits in the interpreter's units of work, so that a busy machine reaches the same verdict.

    A launch of up to `whole` runs whole. Of a larger one about `sample` runs; no block may exceed `block`.
    """

    whole: int = 200_000_000
    sample: int = 80_000_000
    block: int = 8_000_000_000


@dataclass(frozen=True)
class Aim:
    """What a sample must include: these blocks, and those that write an array's element at an offset.

    The `likely` blocks are left out where a block takes long.
    """

    blocks: tuple[Grid, ...] = ()
    element: tuple[str, int] | None = None
    likely: tuple[Grid, ...] = ()


@dataclass(frozen=True)
class Case:
    """One launch to run on both sides; with no `port`, on the original alone.

    A `derived` case has inputs that nobody vouched for, so the original's own rounding noise is allowed.
    """

    launch: Launch
    original: Program
    port: Program | None
    seed: int = 0
    widen: float = 1.0
    derived: bool = False
    budget: Budget = Budget()
    aim: Aim = Aim()


@dataclass(frozen=True)
class Profile:
    """What the original does on a launch. The sets hold names of arrays.

    `complete` arrays are written in every element (of a sample: the first and the last), and `partial` ones
    only in some. `tainted` ones take in undetermined padding, from the loads in `padding`.
    `strays` has the accesses of a tile wholly outside its array.
    `lively` is set if some result is a finite number other than zero.
    """

    read: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    order_dependent: frozenset[str] = frozenset()
    complete: frozenset[str] = frozenset()
    partial: frozenset[str] = frozenset()
    tainted: frozenset[str] = frozenset()
    padding: tuple[Place, ...] = ()
    strays: frozenset[Place | None] = frozenset()
    lines: frozenset[Place] = frozenset()
    reached: frozenset[Place] = frozenset()
    work: int = 0
    lively: bool = False


@dataclass(frozen=True)
class CpuAnswer:
    """What the CPU found on one launch. It is cached unless a clock or a crash made it not `repeatable`."""

    verdict: Verdict
    message: str = ""
    python_place: Place | None = None
    rust_line: int | None = None
    sampled: bool = False
    share: float = 0.0
    bit_equal: bool = False
    mismatch: Mismatch | None = None
    profile: Profile = field(default_factory=Profile)
    # With a mismatch, the Rust lines that have operations. `python_place` is then the original's store.
    port_lines: frozenset[int] = frozenset()
    repeatable: bool = True


@dataclass(frozen=True)
class FlowCase:
    """Two programs whose data flow is to be compared."""

    launch: Launch
    original: Program
    port: Program


@dataclass(frozen=True)
class FlowAnswer:
    result: IrVerdict
    differences: tuple[IrDifference, ...] = ()
    repeatable: bool = True
