"""Turns the addresses of a tile access into elements of buffers, and finds those outside their array."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.tileir.dtypes import Array, Indices
from workbench.tileir.inputs import RANGE_BITS, Placed
from workbench.tileir.ir import LOADS, Operation
from workbench.tileir.outcome import HazardLog


@dataclass(frozen=True, eq=False)
class MemoryAccess:
    """A load, store or atomic of some blocks. `addresses` and `mask` have all of `shape`.

    A token is an integer for each block, with a bit for every write that it is ordered after.
    """

    operation: Operation
    blocks: Indices
    log: HazardLog
    element: str
    addresses: Indices
    mask: Array | None
    token: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.addresses.shape


class Boxes(NamedTuple):
    """Tiles of one shape and layout at the addresses `starts`, all between `lowest` and `end`."""

    element: str
    starts: Indices
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    lowest: int
    end: int


@dataclass(frozen=True, eq=False)
class ArrayLanes:
    """The lanes of an access that reach one array: all of them, or the flattened ones in `chosen`."""

    access: MemoryAccess
    array: Placed
    addresses: Indices
    chosen: Array | None

    def of(self, values: Array) -> Array:
        flat = np.broadcast_to(values, self.access.shape).reshape(-1)
        return flat if self.chosen is None else flat[self.chosen]

    def of_blocks(self, values: Array) -> Array:
        """Gives each lane the value of its block; with one value for all, just that."""
        if len(values) == 1:
            return values
        return self.of(values.reshape(-1, *[1] * (len(self.access.shape) - 1)))

    @cached_property
    def elements(self) -> Indices:
        elements: Indices = self.addresses - self.array.origin
        elements >>= self.array.buffer.item_size.bit_length() - 1
        return elements

    def block(self, lane: int) -> int:
        blocks = self.of_blocks(self.access.blocks)
        return int(blocks[lane if len(blocks) > 1 else 0])

    def describe(self, lane: int) -> str:
        """Names the element of a lane, by its index where it has one."""
        array = self.array
        offset = rest = (int(self.addresses[lane]) - array.address) // array.item_size
        shape, strides = array.spec.shape, array.spec.strides
        index = [0] * len(shape)
        for axis in sorted(range(len(shape)), key=lambda axis: -strides[axis]):
            if strides[axis] > 0 and shape[axis] > 1:
                index[axis], rest = divmod(rest, strides[axis])
        if rest or not index:
            return f"the element at offset {offset} of {array.name}"
        return f"{array.name}{index}"


def resolve(access: MemoryAccess, arrays: list[Placed], width: int) -> list[ArrayLanes]:
    """The unmasked lanes that are within an array, by array. The others are reported."""
    addresses = access.addresses.reshape(-1)
    chosen = None
    if access.mask is not None:
        chosen = np.flatnonzero(access.mask)
        addresses = addresses.take(chosen)
    if not addresses.size:
        return []
    lowest, highest = int(addresses.min()), int(addresses.max())
    if lowest >> RANGE_BITS == highest >> RANGE_BITS:
        return _within(access, arrays, width, addresses, chosen, lowest, highest)
    ranges = np.clip(addresses >> RANGE_BITS, 0, len(arrays) + 1)
    found = []
    for number in np.unique(ranges):
        part = np.flatnonzero(ranges == number)
        own, lanes = addresses[part], part if chosen is None else chosen[part]
        found += _within(access, arrays, width, own, lanes, int(own.min()), int(own.max()))
    return found


def _within(
    access: MemoryAccess,
    arrays: list[Placed],
    width: int,
    addresses: Indices,
    chosen: Array | None,
    lowest: int,
    highest: int,
) -> list[ArrayLanes]:
    operation = access.operation
    verb = "reads" if operation.name in LOADS else "writes"
    position = (lowest >> RANGE_BITS) - 1
    if not 0 <= position < len(arrays):
        lane = 0 if chosen is None else int(chosen[0])
        block = int(access.blocks[lane * access.shape[0] // access.addresses.size])
        access.log.report("outside", operation, block, f"{verb} an address that is in no array")
        return []
    array = arrays[position]
    lanes = ArrayLanes(access, array, addresses, chosen)
    inside = array.holds(addresses, width, lowest, highest)
    if inside is None:
        return [lanes]
    lane = int(inside.argmin())
    deed = f"{verb} {lanes.describe(lane)}, which is outside that array of shape {list(array.spec.shape)}"
    access.log.report("outside", operation, lanes.block(lane), deed)
    kept = np.flatnonzero(inside)
    return (
        [ArrayLanes(access, array, addresses[kept], kept if chosen is None else chosen[kept])]
        if kept.size
        else []
    )
