"""What a rehearsal finds out: how the parameters are used, and what is wrong with their values."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

from workbench.base.errors import Place
from workbench.intake.guess.sketches import Knob, Knobs, Lanes, Sketch
from workbench.model.launches import Number

FLOATING = ("float32", "float16", "bfloat16", "float64")
HALVES = ("float16", "bfloat16")
WHOLE = ("int32", "int64", "int16", "uint8", "int8", "uint16", "uint32", "uint64")

_MAX_STEPS, _MAX_ELEMENTS, _ELEMENTS_IN_A_STEP = 200_000, 1 << 22, 2000

# What a kernel does with a parameter's values, where that bears on what they should be.
Usage = Literal[
    "whole",
    "flag",
    "index",
    "target",
    "bound",
    "bits",
    "counter",
    "positive",
    "divisor",
    "offsets",
    "lock",
    "multiplied",
    "narrowed",
    "copied",
    "given integers",
    "given floats",
]


class TooMuch(Exception):
    """The end of a rehearsal that would take too much time or memory."""


class Weight(IntEnum):
    """How bad a flaw is. The search takes on several lesser ones to be rid of one."""

    INVALID = 1000
    UNDEFINED = 300
    IDLE = 60
    ONE_TURN = 30
    UNLIKE_HOST = 20
    ONE_STRIDE = 15
    GAPS = 12
    DISAGREES = 7
    UNTESTED = 4
    COINCIDES = 1


class Certainty(IntEnum):
    """How far a clue to an element type is trusted."""

    NEEDED = 7
    HOST = 6
    DESCRIBED = 5
    SHOWN = 4
    NAMED = 3
    # That a kernel is meant for 16-bit inputs, which it seldom needs.
    NARROW = 2
    USUAL = 1


@dataclass(frozen=True)
class Flaw:
    """Something wrong with a setting, and the knobs that bear on it.

    `wants` is the cure, if one is known. `factor` says by how much two sizes differ,
    and `hints` are numbers that may be worth a try.
    """

    text: str
    place: Place | None
    weight: float
    knobs: Knobs
    wants: tuple[tuple[Knob, Number], ...] = ()
    factor: int = 1
    hints: tuple[int, ...] = ()

    @property
    def key(self) -> tuple[str, Place | None]:
        return self.text, self.place


@dataclass(frozen=True, eq=False)
class Positions:
    """Where an access goes along one axis. `grain` is the size of its tile there."""

    lanes: Lanes | None
    grain: int
    index: Sketch


@dataclass(frozen=True, eq=False)
class Touch:
    """One access to an array, by the `valid` lanes of all blocks. It is `sure` if no data decides on it."""

    array: str
    axes: dict[int, Positions]
    valid: Lanes
    effect: Literal["read", "write", "atomic"]
    outside: Literal["checked", "partly", "undefined"]
    sure: bool
    place: Place


@dataclass
class Notebook:
    """The notes of one rehearsal. `place` is the line that it has come to."""

    place: Place
    touches: list[Touch] = field(default_factory=list)
    flaws: dict[tuple[str, Place | None], Flaw] = field(default_factory=dict)
    ranks: dict[str, int] = field(default_factory=dict)
    # Those whose rank is no more than a least one.
    open_ranks: set[str] = field(default_factory=set)
    lists: set[str] = field(default_factory=set)
    # By array and axis, the end of the last slice.
    sliced: dict[tuple[str, int], int] = field(default_factory=dict)
    usages: defaultdict[str, set[Usage]] = field(default_factory=lambda: defaultdict(set))
    clues: list[tuple[Certainty, str, tuple[str, ...]]] = field(default_factory=list)
    ties: list[frozenset[str]] = field(default_factory=list)
    compares_types: bool = False
    turned: dict[Knob, Number] = field(default_factory=dict)
    tile_sizes: set[Knob] = field(default_factory=set)
    # The knobs on which it depends whether some code runs.
    gates: set[Knob] = field(default_factory=set)
    # For a size, the tile size that it is cut into.
    units: dict[Knob, int] = field(default_factory=dict)
    # The sizes whose last, partial tile is seen to count.
    rounded_up: set[Knob] = field(default_factory=set)
    # For a limit or a stride, the value that fits the indices.
    fits: dict[Knob, int] = field(default_factory=dict)
    # For a limit, the size of the tile of indices that is held below it.
    limits: dict[Knob, int] = field(default_factory=dict)
    # For a mode, the values that it is compared with.
    modes: defaultdict[Knob, list[int]] = field(default_factory=lambda: defaultdict(list))
    # The lines in the order in which they were first reached.
    lines: dict[Place, None] = field(default_factory=dict)
    # What the rehearsal has cost, and the number of elements that the kernel accesses.
    steps: int = 0
    traffic: int = 0

    def spend(self, elements: int) -> None:
        """Counts a step that works on so many elements."""
        self.steps += 1 + elements // _ELEMENTS_IN_A_STEP
        if self.steps > _MAX_STEPS or elements > _MAX_ELEMENTS:
            raise TooMuch

    def flaw(
        self, text: str, weight: float, knobs: Knobs, factor: int = 1, hints: Iterable[int] = ()
    ) -> None:
        self.add(Flaw(text, self.place, weight, knobs, (), factor, tuple(hints)))

    def add(self, flaw: Flaw) -> None:
        self.flaws.setdefault(flaw.key, flaw)

    def clue(self, certainty: Certainty, arrays: Iterable[str | None], *dtypes: str) -> None:
        """The arrays have one of these types, of which the first is the likeliest."""
        self.clues += [(certainty, array, dtypes) for array in arrays if array]

    def use(self, parameters: Iterable[str | None], *usages: Usage) -> None:
        for name in filter(None, parameters):
            self.usages[name].update(usages)

    def use_as_integer(self, value: Sketch, *usages: Usage) -> None:
        self.use(value.origins, "whole", *usages)
        self.clue(Certainty.NEEDED, value.like, *WHOLE)

    def fit(self, knob: Knob, least: int) -> None:
        self.fits[knob] = max(self.fits.get(knob, 1), least)
