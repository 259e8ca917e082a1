"""A buffer's first contents, made a page at a time when they are first read."""

import mmap
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from workbench.tileir.dtypes import Array, Indices, byte_size, element_of, held, numpy_dtype, stored

PAGE_BITS = 8
_PAGE = 1 << PAGE_BITS
_FILLED_AT_ONCE = 1 << 15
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
    elements = ((pages[:, None] << PAGE_BITS) + np.arange(_PAGE)).ravel()
    return elements[: np.searchsorted(elements, size)]


@cache
def _all_halves() -> Array:
    """Looking a float16 up is several times quicker than NumPy's conversion."""
    with np.errstate(all="ignore"):
        return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


class Buffer:
    """The first contents of one buffer. Values are held as the interpreter holds `element`."""

    def __init__(self, number: int, dtype: str, size: int, make: Callable[[Indices], Array]) -> None:
        self.number = number
        self.dtype = dtype
        self.element = element_of(dtype)
        self.item_size = byte_size(self.element)
        self.size = size
        self.page_count = -(-size >> PAGE_BITS)
        self._make = make
        self._forget()

    def read(self, elements: Indices) -> Array:
        if self._filled_count < self.page_count:
            self._provide(elements)
        return self._values.take(elements)

    def read_boxes(self, starts: Indices, shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
        """For each start, the elements of that shape and those strides, none of them negative."""
        if self._filled_count < self.page_count:
            self._provide((starts[:, None] + _page_marks(shape, strides)).reshape(-1))
        reach = sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
        byte_strides = [stride * self._values.itemsize for stride in (1, *strides)]
        boxes: Array = np.ndarray(
            (self.size - reach, *shape), self._values.dtype, self._values, 0, byte_strides
        )
        return boxes[starts]

    def _forget(self) -> None:
        self._values = sparse_zeros(self.page_count << PAGE_BITS, held(self.element))
        self._filled = np.zeros(self.page_count, np.bool_)
        self._filled_count = 0

    def _provide(self, elements: Indices) -> None:
        if self._filled_count << PAGE_BITS > _CACHED_ELEMENTS:
            self._forget()
        pages = np.arange(self.page_count) if self.size <= _FILLED_AT_ONCE else elements >> PAGE_BITS
        present = self._filled.take(pages)
        if present.all():
            return
        pages = _without_repeats(np.sort(_without_repeats(pages[~present])))
        step = _FILLED_AT_ONCE >> PAGE_BITS
        for start in range(0, pages.size, step):
            self._fill(pages[start : start + step])

    def _fill(self, pages: Indices) -> None:
        made = np.asarray(self._make(page_elements(pages, self.size)), numpy_dtype(self.dtype))
        values = (
            _all_halves().take(made.view(np.uint16))
            if self.element == "f16"
            else made.view(stored(self.element))
        )
        if short := -values.size % _PAGE:
            values = np.concatenate([values, np.zeros(short, values.dtype)])
        self._values.reshape(-1, _PAGE)[pages] = values.reshape(-1, _PAGE)
        self._filled[pages] = True
        self._filled_count += pages.size


@lru_cache(maxsize=64)
def _page_marks(shape: tuple[int, ...], strides: tuple[int, ...]) -> Indices:
    """Some offsets within a box, which meet every page that it meets, wherever it starts."""
    marks = np.zeros(1, np.int64)
    axes = sorted(
        (stride, extent) for extent, stride in zip(shape, strides, strict=True) if extent > 1 and stride
    )
    for position, (stride, extent) in enumerate(axes):
        gap = 1 if position else max(_PAGE // stride, 1)
        steps = np.minimum(np.arange(0, extent + gap - 1, gap), extent - 1)
        marks = (steps[:, None] * stride + marks).reshape(-1)
    return marks


def _without_repeats(values: Indices) -> Indices:
    kept: Indices = values[np.append(True, values[1:] != values[:-1])]
    return kept
