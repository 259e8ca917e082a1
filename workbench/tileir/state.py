"""The state of a run, and of the blocks that it is executing together.

Every value has the block axis in front, of length 1 when all the frame's blocks agree on it.
Any other axis may have length 1 too, which stands for a broadcast that nothing has needed to carry out.
"""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from workbench.base.errors import Place
from workbench.base.jobs import Job
from workbench.model.launches import Grid
from workbench.tileir.dtypes import Array, Indices
from workbench.tileir.errors import OutOfTime, OutOfWork
from workbench.tileir.ir import Operation
from workbench.tileir.memory import Memory
from workbench.tileir.outcome import HazardLog


@dataclass(frozen=True)
class Limits:
    """How long a run may take. `work` is counted as in `RunOutcome`, the same on every machine."""

    seconds: float = 60
    work: int | None = None


class RunState(HazardLog):
    """All that the blocks of one run share."""

    memory: Memory
    # By slot, the values that every frame starts with: parameters and folded constants.
    fixed: list[Any]

    def __init__(
        self, grid: Grid, limits: Limits, job: Job | None, poison: bool | Collection[Place] = False
    ) -> None:
        super().__init__(grid)
        self.work = 0
        self.reached: set[frozenset[Place]] = set()
        self.undetermined: set[Place] = set()
        self.strays: set[Place | None] = set()
        # By line, what a division by zero gives in place of zero.
        self.quotients: dict[Place | None, int] = {}
        self._poison = poison
        self._limits = limits
        self._job = job or Job()
        self._deadline = time.monotonic() + limits.seconds

    def check_limits(self, place: Place | None) -> None:
        self._job.raise_if_cancelled()
        advice = "If the kernel should end, look at this loop's condition, or check a smaller launch."
        if self._limits.work is not None and self.work > self._limits.work:
            raise OutOfWork(f"The kernel had not ended after {self._limits.work:,} steps.", advice, place)
        if time.monotonic() > self._deadline:
            raise OutOfTime(f"The kernel had not ended after {self._limits.seconds:.3g} s.", advice, place)

    def poisons(self, operation: Operation) -> bool:
        """Notes that the operation gives undetermined elements, and says whether to poison them."""
        place = operation.place or Place("unknown")
        self.undetermined.add(place)
        return self._poison if isinstance(self._poison, bool) else place in self._poison


@dataclass(eq=False, slots=True)
class BlockFrame:
    """The blocks that run together, and their values. `blocks` rises; `values` goes by slot."""

    run: RunState
    blocks: Indices
    values: list[Any]

    def only(self, chosen: Array, slots: Iterable[int] | None = None) -> "BlockFrame":
        """A frame for the chosen blocks, with all values or just those in `slots`."""
        if slots is None:
            return BlockFrame(self.run, self.blocks[chosen], select(self.values, chosen))
        values = list(self.run.fixed)
        for slot in slots:
            value = self.values[slot]
            values[slot] = value if value is None or len(value) == 1 else value[chosen]
        return BlockFrame(self.run, self.blocks[chosen], values)

    def spread(self, value: Array, shape: tuple[int, ...]) -> Array:
        """The value with every axis at its full length."""
        full = (len(self.blocks), *shape)
        return value if value.shape == full else np.broadcast_to(value, full)

    def first_block(self, lanes: Array) -> int:
        """The first block in which some lane is true."""
        return int(self.blocks[lanes.reshape(len(lanes), -1).any(axis=1).argmax()])


class Exit(NamedTuple):
    """Blocks that left a region by one terminator, and the values that they passed on."""

    kind: str
    blocks: Indices
    values: list[Any]


# A step that some blocks leave gives the frame of the others, if any, and the exits.
Escape = tuple[BlockFrame | None, list[Exit]]
Step = Callable[[BlockFrame], Escape | None]
Body = Callable[[BlockFrame], list[Exit]]


def select(values: Sequence[Any], chosen: Array) -> list[Any]:
    return [value if value is None or len(value) == 1 else value[chosen] for value in values]


def merge(exits: Sequence[Exit]) -> Exit:
    if len(exits) == 1:
        return exits[0]
    blocks = np.concatenate([part.blocks for part in exits])
    order = blocks.argsort()
    merged = []
    for choices in zip(*(part.values for part in exits), strict=True):
        first = choices[0]
        if first is None or (len(first) == 1 and all(choice is first for choice in choices)):
            merged.append(first)
            continue
        shape = np.broadcast_shapes(*(choice.shape[1:] for choice in choices))
        pieces = zip(exits, choices, strict=True)
        merged.append(np.concatenate([np.broadcast_to(c, (len(p.blocks), *shape)) for p, c in pieces])[order])
    return Exit(exits[0].kind, blocks[order], merged)
