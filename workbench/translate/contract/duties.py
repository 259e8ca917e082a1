"""The things that the caller of an unsafe launcher can be asked to see to.

A duty `is_needed` if a launch that breaks it may race or stray. Others are only one way to be sure.
"""

from dataclasses import dataclass, field
from typing import Literal

from workbench.translate.ownership.polynomials import Atom, Poly
from workbench.translate.symbols import Sym


@dataclass(frozen=True)
class Variable:
    """An index that no formula gives: the arrays that it comes from, and whether it is just their value."""

    sources: tuple[str, ...]
    is_loaded: bool


@dataclass(frozen=True)
class Positive:
    value: Sym
    is_needed: bool = True
    or_zero: bool = False


@dataclass(frozen=True)
class OneBlock:
    """The grid is 1 along this axis."""

    axis: int


@dataclass(frozen=True)
class Room:
    """`slack` is not negative, which keeps the blocks apart in the array. Without one, it bounds an index."""

    array: str
    slack: Poly
    is_needed: bool = True


@dataclass(frozen=True)
class Distinct:
    """The values of `source`, which is `padding` past its end, pick different places along the axis."""

    array: str
    axis: int
    source: str
    padding: int


@dataclass(frozen=True)
class NoRace:
    """The rule itself, where nothing is known that would secure it."""

    array: str
    sources: tuple[str, ...]
    is_read: bool
    has_atomics: bool


@dataclass(frozen=True)
class Extent:
    """The array is at least `least` long along the axis. For a list, the axis is None."""

    array: str
    axis: int | None
    least: Poly
    is_needed: bool = True


@dataclass(frozen=True)
class InRange:
    """The index, which counts tiles of `size`, stays inside. Unless `is_whole`, a tile may stick out."""

    array: str
    axis: int | None
    index: Variable
    size: Poly
    is_whole: bool


@dataclass(frozen=True)
class Inside:
    """Each of these parts of the array lies inside it. A "start" is a tile's first element."""

    array: str
    part: Literal["start", "tile", "offset", "slice"]


@dataclass(frozen=True)
class Fits:
    """`bound` fits an `i32`. It lies above or below a value that an index into the array comes from."""

    array: str
    bound: Poly
    is_above: bool


@dataclass(frozen=True)
class NoOverflow:
    """The rule itself, for an index into the array that has no known bound."""

    array: str


@dataclass(frozen=True)
class Promise:
    """A rule about the whole kernel. The "general" one stands in where the indices could not be followed."""

    kind: Literal["general", "assume", "insert"]


Duty = (
    Positive | OneBlock | Room | Distinct | NoRace | Extent | InRange | Inside | Fits | NoOverflow | Promise
)


@dataclass(frozen=True)
class Pattern:
    """An element's index along each axis that depends on the block. `ends` bound its lanes and counters.

    If it `is_narrower`, a mask or a test leaves out more.
    """

    axes: tuple[Poly | None, ...]
    ends: tuple[tuple[Atom, Poly], ...]
    is_narrower: bool


@dataclass(frozen=True)
class Contract:
    """Each duty has the condition on constants under which it applies. Together they are sufficient.

    `patterns` says what a block writes in the arrays in which the duties keep the blocks apart.
    """

    duties: dict[Duty, Sym]
    patterns: dict[str, list[Pattern]] = field(default_factory=dict)
    ranks: dict[str, int] = field(default_factory=dict)
    # Lists that must be as long as another, or the Python is undefined. The launcher checks these itself.
    lists: list[tuple[str, str]] = field(default_factory=list)
    # The arrays that only atomics reach, and whether every access drops each element outside its array.
    atomic: frozenset[str] = frozenset()
    is_masked: bool = False
    # The duties that the launcher has taken over.
    checked: dict[Duty, Sym] = field(default_factory=dict)
