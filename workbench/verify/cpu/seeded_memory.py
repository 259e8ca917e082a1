"""A launch's seeded data as the interpreter wants it, and what a run left of it."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from workbench.model.launches import ArraySpec, Launch
from workbench.runner.numbers.bit_formats import Array, bits_type
from workbench.runner.numbers.seeded_data import SeededBuffer, buffers, span
from workbench.tileir.dtypes import numpy_dtype
from workbench.tileir.inputs import Inputs
from workbench.tileir.outcome import RunOutcome

Positions = NDArray[np.int64]
# Buffer number to sorted positions in that buffer.
Region = Mapping[int, Positions]


class SeededMemory:
    """A launch's seeded inputs."""

    def __init__(self, launch: Launch, seed: int) -> None:
        self.launch, self.seed = launch, seed
        self.buffers: dict[int, SeededBuffer] = buffers(launch)
        self.inputs = Inputs(launch.args, self._values)
        self.dtypes = self.inputs.dtypes

    def before(self, number: int, positions: Positions) -> Array:
        """The bits at these positions of a buffer before the launch."""
        return self.buffers[number].elements(np, self.seed, self.dtypes[number], positions)

    def after(self, outcome: RunOutcome, number: int, positions: Positions) -> Array:
        """The bits at these sorted positions of a buffer after a run."""
        kind = bits_type(self.dtypes[number])
        writes = outcome.writes.get(number)
        if writes is None or not writes.elements.size:
            return self.before(number, positions)
        if np.array_equal(writes.elements, positions):
            return writes.values.view(kind)
        slots = np.minimum(np.searchsorted(writes.elements, positions), writes.elements.size - 1)
        bits = writes.values.view(kind)[slots]
        kept = writes.elements[slots] != positions
        bits[kept] = self.before(number, positions[kept])
        return bits

    def _values(self, number: int, positions: Positions) -> Array:
        bits = self.before(number, positions.ravel())
        return bits.view(numpy_dtype(self.dtypes[number])).reshape(positions.shape)


def written_region(outcome: RunOutcome) -> dict[int, Positions]:
    return {number: writes.elements for number, writes in outcome.writes.items() if writes.elements.size}


def union(first: Region, second: Region) -> dict[int, Positions]:
    joined = {**first, **second}
    for number in first.keys() & second.keys():
        if not np.array_equal(first[number], second[number]):
            both = np.sort(np.concatenate((first[number], second[number])), kind="stable")
            joined[number] = both[np.concatenate(([True], both[1:] != both[:-1]))]
    return joined


def difference(first: Region, second: Region) -> dict[int, Positions]:
    left = {number: positions[~among(positions, second.get(number))] for number, positions in first.items()}
    return {number: positions for number, positions in left.items() if positions.size}


def among(positions: Positions, others: Positions | None) -> NDArray[np.bool_]:
    """Which of `positions` are in the sorted `others`."""
    if others is None or not others.size:
        return np.zeros(positions.size, dtype=bool)
    if np.array_equal(positions, others):
        return np.ones(positions.size, dtype=bool)
    found: NDArray[np.bool_] = (
        others[np.minimum(np.searchsorted(others, positions), others.size - 1)] == positions
    )
    return found


def element_numbers(spec: ArraySpec, positions: Positions) -> Positions:
    """The row-major number of an element of the array at each of these buffer positions."""
    rest = positions - span(spec)[0]
    numbers = np.zeros_like(positions)
    for axis in sorted(range(len(spec.shape)), key=lambda axis: -abs(spec.strides[axis])):
        extent, stride = spec.shape[axis], spec.strides[axis]
        if extent > 1 and stride:
            index = np.minimum(rest // abs(stride), extent - 1)
            rest = rest - index * abs(stride)
            numbers += (index if stride > 0 else extent - 1 - index) * math.prod(spec.shape[axis + 1 :])
    return numbers


def distinct_elements(spec: ArraySpec) -> int:
    low, high = span(spec)
    count = math.prod(extent for extent, stride in zip(spec.shape, spec.strides, strict=True) if stride)
    return min(count, high - low)
