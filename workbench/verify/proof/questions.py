"""What is asked of the prover in a worker process, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workbench.model.facts import Parameter
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.toolchain.results import Plan
from workbench.verify.proof.results import NONE_FREE, FreeConstants, NotProved, Packing


@dataclass(frozen=True)
class InstanceCase:
    """The two programs of a launch, which are to be proved equal."""

    rust: str
    parameters: tuple[Parameter, ...]
    launch: Launch
    arch: str
    original: Program
    port: Program
    free: FreeConstants = NONE_FREE
    wants_examples: bool = True


@dataclass(frozen=True)
class GapCase:
    """Launches with their architectures. Up to `most` more are wanted, for what these leave uncovered."""

    rust: str
    parameters: tuple[Parameter, ...]
    proved: tuple[tuple[Launch, str], ...]
    excused: tuple[tuple[Launch, str], ...]
    most: int
    packs: Packing = ""


@dataclass(frozen=True)
class PlanCase:
    """Plans of the real launcher, which the proof's model of it must make too."""

    rust: str
    arch: str
    plans: tuple[tuple[Launch, Plan], ...]


@dataclass(frozen=True)
class ConstantsCase:
    """A launch like this one is wanted, with the first of each integer's wishes that the launcher admits."""

    rust: str
    parameters: tuple[Parameter, ...]
    launch: Launch
    arch: str
    wishes: Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class SizesCase:
    """Sizes are wanted that make the original of this launch do much. Those in each of `ties` stay equal."""

    rust: str
    parameters: tuple[Parameter, ...]
    launch: Launch
    arch: str
    original: Program
    ties: tuple[tuple[str, ...], ...]
    seed: int


ProofCase = InstanceCase | GapCase | PlanCase | ConstantsCase | SizesCase


@dataclass(frozen=True)
class ProofAnswer:
    """What stands in the way of a proof: an `obstacle`, or `gaps` that more instances can close.

    `fitted` is the launch that was wanted, if one was found.
    """

    obstacle: NotProved | None = None
    gaps: tuple[tuple[Launch, str], ...] = ()
    fitted: Launch | None = None
    repeatable: bool = True
