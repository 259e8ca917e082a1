"""What a run of the interpreter found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from workbench.base.errors import Place
from workbench.model.launches import Grid
from workbench.tileir.dtypes import Array, Indices
from workbench.tileir.ir import Operation

HazardKind = Literal["outside", "write-race", "read-race", "promise", "assert", "division", "unordered"]


@dataclass(frozen=True)
class Hazard:
    """Behaviour that Tile IR leaves undefined. `other` is the second access of a race."""

    kind: HazardKind
    message: str
    place: Place | None
    other: Place | None
    block: int

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class HazardLog:
    """The first hazard of each kind at each place, in a run over `grid`."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.hazards: dict[tuple[HazardKind, Place | None], Hazard] = {}

    def name(self, block: int) -> str:
        width, height, _ = self.grid
        return f"({block % width}, {block // width % height}, {block // (width * height)})"

    def report(
        self, kind: HazardKind, operation: Operation, block: int, deed: str, other: Place | None = None
    ) -> None:
        """`deed` completes the sentence "Block (0, 0, 0) ..."."""
        hazard = Hazard(kind, f"Block {self.name(block)} {deed}.", operation.place, other, block)
        self.hazards.setdefault((kind, operation.place), hazard)


@dataclass(frozen=True, eq=False)
class Writes:
    """The elements of one buffer that were written, in rising order, each with its last writer."""

    elements: Indices
    values: Array
    blocks: Indices
    atomic: Array
    events: Indices = field(repr=False)
    event_places: Sequence[Place | None] = field(repr=False)

    def place(self, element: int) -> Place | None:
        """The line that wrote the element last."""
        position = int(np.searchsorted(self.elements, element))
        if position == self.elements.size or self.elements[position] != element:
            return None
        return self.event_places[int(self.events[position])]


@dataclass(frozen=True, eq=False)
class RunOutcome:
    """What a run left behind.

    `undetermined` has the loads that gave undetermined padding, and `work` counts the elements computed.
    `discarded` has the divisions by zero on whose results nothing depends.
    `strays` has the accesses of a tile that lay wholly outside its view.
    """

    writes: Mapping[int, Writes]
    hazards: tuple[Hazard, ...]
    reached: frozenset[Place]
    undetermined: frozenset[Place]
    work: int
    discarded: tuple[Hazard, ...] = ()
    strays: frozenset[Place | None] = frozenset()


@dataclass(frozen=True, eq=False)
class Traced:
    """One value of one block. For a memory access, `value` is the tile that is loaded or stored,
    and `elements` the buffer's number with the element of each lane, or -1 where that is masked.
    `operands` has the positions in the trace of the values that this one was made from."""

    operation: str
    place: Place | None
    dtype: str
    value: Array
    elements: tuple[int, Indices] | None = None
    operands: tuple[int, ...] = ()
