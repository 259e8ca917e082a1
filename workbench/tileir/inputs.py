"""The memory before a launch: where each array lies, and its contents, made when first read."""

import mmap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from workbench.kernels.records import Argument, ArraySpec
from workbench.tileir.dtypes import Array, Indices, byte_size, element_of, held, numpy_dtype, stored
from workbench.tileir.errors import MalformedBytecode
from workbench.tileir.program import Pointer, Table

Contents = Callable[[int, Indices], Array]

# Each array has a range of addresses to itself, even where it shares a buffer,
# so a pointer always tells which array it came from.
RANGE_BITS = 40
PAGE_BITS = 8
_FILLED_AT_ONCE = 1 << 16
_CACHED_ELEMENTS = 1 << 26
_EAGER_BYTES = 1 << 24


def sparse_zeros(size: int, dtype: Any) -> Array:
    """Zeros that take memory only where they are touched."""
    byte_count = size * np.dtype(dtype).itemsize
    if byte_count <= _EAGER_BYTES:
        return np.zeros(size, dtype)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | getattr(mmap, "MAP_NORESERVE", 0x4000)
    return np.frombuffer(mmap.mmap(-1, byte_count, flags=flags), dtype)


def page_elements(pages: Indices, size: int) -> Indices:
    elements = ((pages[:, None] << PAGE_BITS) + np.arange(1 << PAGE_BITS)).ravel()
    return elements[: np.searchsorted(elements, size)]


class Buffer:
    """A buffer's first contents, held as the interpreter holds `element`."""

    def __init__(self, number: int, dtype: str, size: int, make: Callable[[Indices], Array]) -> None:
        self.number = number
        self.dtype = dtype
        self.element = element_of(dtype)
        self.item_size = byte_size(self.element)
        self.size = size
        self._make = make
        self._forget()

    def _forget(self) -> None:
        self._values = sparse_zeros(self.size, held(self.element))
        self._filled = np.zeros(-(-self.size >> PAGE_BITS), np.bool_)
        self._filled_pages = 0

    def read(self, elements: Indices) -> Array:
        if self._filled_pages < self._filled.size:
            if self._filled_pages << PAGE_BITS > _CACHED_ELEMENTS:
                self._forget()
            pages = np.arange(self._filled.size) if self.size <= _FILLED_AT_ONCE else elements >> PAGE_BITS
            present = self._filled.take(pages)
            if not present.all():
                self._fill(pages[~present])
        return self._values.take(elements)

    def _fill(self, pages: Indices) -> None:
        pages = np.unique(pages[np.append(True, pages[1:] != pages[:-1])])
        step = _FILLED_AT_ONCE >> PAGE_BITS
        for start in range(0, pages.size, step):
            elements = page_elements(pages[start : start + step], self.size)
            values = np.asarray(self._make(elements), numpy_dtype(self.dtype))
            self._values[elements] = values.view(stored(self.element))
        self._filled[pages] = True
        self._filled_pages += pages.size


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
        low, high = _span(self.spec)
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

    def holds(self, addresses: Indices, width: int, lowest: int, highest: int) -> Array | None:
        """Which accesses of `width` bytes are within the array; None if all are."""
        low, high = self.span
        if low <= lowest and highest + width <= high and not self._axes_with_gaps:
            return None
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
    """No run changes this, so both sides of a check can share it, and its cache.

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


def _span(spec: ArraySpec) -> tuple[int, int]:
    if 0 in spec.shape:
        return spec.offset, spec.offset
    reaches = [(extent - 1) * stride for extent, stride in zip(spec.shape, spec.strides, strict=True)]
    return spec.offset + sum(min(r, 0) for r in reaches), spec.offset + sum(max(r, 0) for r in reaches) + 1


def _buffer(number: int, specs: list[ArraySpec], contents: Contents) -> Buffer:
    sizes = [numpy_dtype(spec.dtype).itemsize for spec in specs]
    end = max(_span(spec)[1] * size for spec, size in zip(specs, sizes, strict=True))
    narrowest = specs[sizes.index(min(sizes))]
    return Buffer(number, narrowest.dtype, end // min(sizes), lambda elements: contents(number, elements))
