"""What a run of the interpreter found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from workbench.base.errors import Place
from workbench.tileir.dtypes import Array, Indices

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
    """

    writes: Mapping[int, Writes]
    hazards: tuple[Hazard, ...]
    reached: frozenset[Place]
    undetermined: frozenset[Place]
    work: int
    discarded: tuple[Hazard, ...] = ()


@dataclass(frozen=True, eq=False)
class Traced:
    """One value of one block. For a memory access, `value` is the tile that is loaded or stored,
    and `elements` the buffer's number with the element of each lane, or -1 where that is masked.
    `operands` has the positions in the trace of the values that this one was made from."""

    operation: str
    place: Place | None
    places: tuple[Place, ...]
    dtype: str
    value: Array
    elements: tuple[int, Indices] | None = None
    operands: tuple[int, ...] = ()
