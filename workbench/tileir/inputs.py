"""The memory before a launch: where each array lies, and in which buffer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.model.launches import Argument, ArraySpec
from workbench.model.programs import Pointer, Table
from workbench.runner.numbers.seeded_data import span
from workbench.tileir.buffers import Buffer
from workbench.tileir.dtypes import Array, Indices, byte_size, element_of, numpy_dtype
from workbench.tileir.errors import MalformedBytecode

Contents = Callable[[int, Indices], Array]

# Each array has a range of addresses to itself, even where it shares a buffer,
# so a pointer always tells which array it came from.
RANGE_BITS = 40


@dataclass(frozen=True, eq=False)
class Placed:
    """An array in the address space. `origin` is the address of its buffer's first byte."""

    name: str
    spec: ArraySpec
    buffer: Buffer
    origin: int

    @cached_property
    def item_size(self) -> int:
        return byte_size(element_of(self.spec.dtype))

    @property
    def address(self) -> int:
        return self.origin + self.spec.offset * self.item_size

    @cached_property
    def span(self) -> tuple[int, int]:
        """The addresses from the lowest byte to just past the highest."""
        low, high = span(self.spec)
        return self.origin + low * self.item_size, self.origin + high * self.item_size

    @cached_property
    def _axes_with_gaps(self) -> list[tuple[int, int]]:
        """(stride, extent), widest first; empty if the array fills its span or its axes interleave."""
        pairs = zip(self.spec.strides, self.spec.shape, strict=True)
        axes = sorted((abs(stride), extent) for stride, extent in pairs if stride and extent > 1)
        reach, gaps = 1, False
        for stride, extent in axes:
            if stride < reach:
                return []
            gaps |= stride > reach
            reach += (extent - 1) * stride
        return axes[::-1] if gaps else []

    def holds_range(self, lowest: int, end: int) -> bool:
        """Whether every byte from `lowest` to just before `end` is the array's."""
        return self.span[0] <= lowest and end <= self.span[1] and not self._axes_with_gaps

    def holds(self, addresses: Indices, width: int, lowest: int, highest: int) -> Array | None:
        """Which accesses of `width` bytes are within the array; None if all are."""
        if self.holds_range(lowest, highest + width):
            return None
        low, high = self.span
        inside: Array = (addresses >= low) & (addresses <= high - width)
        if self._axes_with_gaps:
            rest = (addresses - low) // self.item_size
            for stride, extent in self._axes_with_gaps:
                steps = rest // stride
                inside &= steps < extent
                rest = rest - steps * stride
            inside &= rest == 0
        return None if inside.all() else inside


class Inputs:
    """The memory before a launch. No run changes this, so both sides of a check can share it, and its cache.

    A buffer has the dtype of its narrowest array, the first of several, as `dtypes` tells.
    """

    def __init__(self, args: Mapping[str, Argument], contents: Contents) -> None:
        self.args = args
        self.arrays: list[Placed] = []
        self._addresses: dict[Pointer | Table, Placed] = {}
        named = [
            (name, label, spec) for name, argument in args.items() for label, spec in _named(name, argument)
        ]
        buffers = {
            number: _buffer(number, [spec for *_, spec in named if spec.buffer == number], contents)
            for number in {spec.buffer for *_, spec in named}
        }
        self.dtypes = {number: buffer.dtype for number, buffer in buffers.items()}
        items: dict[str, list[Placed]] = {name: [] for name in args}
        for name, label, spec in named:
            items[name].append(self._place(label, spec, buffers[spec.buffer]))
        for name, argument in args.items():
            if isinstance(argument, ArraySpec):
                self._addresses[Pointer(name)] = items[name][0]
            elif isinstance(argument, tuple):
                self._addresses[Table(name)] = self._table(name, items[name])

    def address(self, binding: Pointer | Table) -> int:
        key, offset = (
            (Pointer(binding.array), binding.offset) if isinstance(binding, Pointer) else (binding, 0)
        )
        if key not in self._addresses:
            raise MalformedBytecode(f"The launch has no array for {binding}.")
        placed = self._addresses[key]
        return placed.address + offset * placed.item_size

    def buffers_of(self, name: str) -> set[int]:
        return {spec.buffer for _, spec in _named(name, self.args.get(name, 0))}

    def _place(self, label: str, spec: ArraySpec, buffer: Buffer) -> Placed:
        self.arrays.append(Placed(label, spec, buffer, origin_of(len(self.arrays))))
        return self.arrays[-1]

    def _table(self, name: str, items: list[Placed]) -> Placed:
        words = [word for item in items for word in (item.address, *item.spec.shape, *item.spec.strides)]
        spec = ArraySpec("int64", (len(words),), (1,), buffer=-1 - len(self.arrays))
        buffer = Buffer(spec.buffer, spec.dtype, len(words), np.array(words, np.int64).take)
        return self._place(f"the list {name}", spec, buffer)


def origin_of(position: int) -> int:
    """The middle of the range of addresses for the array at `position` in `Inputs.arrays`."""
    return (2 * position + 3) << (RANGE_BITS - 1)


def _named(name: str, argument: Argument) -> list[tuple[str, ArraySpec]]:
    if isinstance(argument, tuple):
        return [(f"{name}[{index}]", spec) for index, spec in enumerate(argument)]
    return [(name, argument)] if isinstance(argument, ArraySpec) else []


def _buffer(number: int, specs: list[ArraySpec], contents: Contents) -> Buffer:
    sizes = [numpy_dtype(spec.dtype).itemsize for spec in specs]
    end = max(span(spec)[1] * size for spec, size in zip(specs, sizes, strict=True))
    narrowest = specs[sizes.index(min(sizes))]
    return Buffer(number, narrowest.dtype, end // min(sizes), lambda elements: contents(number, elements))
