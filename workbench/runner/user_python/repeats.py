"""Knows a repeated launch in a few microseconds, since a program on a GPU makes millions of them."""

import contextlib
import dataclasses
import enum
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from . import tile_internals
from .arrays import BUFFER_ALIGNMENT, as_array, is_torch
from .resolving import is_frozen_dataclass

# A counter among the arguments would otherwise fill the memory.
_MOST_LAYOUTS = 1 << 14

# Each array that has been met, with its address.
_Met = list[tuple[int, Any]]
_Reader = Callable[[Any, _Met], object]


class SeenLaunches:
    """Launches that need no more attention. Two are alike if their records differ only in contents."""

    def __init__(self) -> None:
        # By kernel, grid and layout: each array's length in bytes, and the placements that were seen.
        self._seen: weakref.WeakKeyDictionary[object, dict[Hashable, tuple[list[int], set[Hashable]]]]
        self._seen = weakref.WeakKeyDictionary()

    def has(self, grid: Any, kernel: Any, args: Any) -> bool:
        met: _Met = []
        try:
            lengths, placements = self._seen[kernel][grid, layout_of(args, met)]
        except Exception:
            return False
        return _placement(met, lengths) in placements

    def add(self, grid: Any, kernel: Any, args: Any) -> None:
        met: _Met = []
        # Arguments that cannot be read take the slow way each time.
        with contextlib.suppress(Exception):
            key, layouts = (grid, layout_of(args, met)), self._seen.setdefault(kernel, {})
            if len(layouts) >= _MOST_LAYOUTS:
                layouts.clear()
            lengths = [array.end - address for address, value in met if (array := as_array(value))]
            layouts.setdefault(key, (lengths, set()))[1].add(_placement(met, lengths))


def _placement(met: _Met, lengths: list[int]) -> Hashable:
    """Each array's buffer, by the first array in it, and its offset there."""
    addresses = [address for address, _ in met]
    placement: list[object] = [None] * len(met)
    first = start = end = 0
    for index in sorted(range(len(met)), key=addresses.__getitem__):
        address, length = addresses[index], lengths[index]
        if address >= end or not length:
            first, start = index, address - address % BUFFER_ALIGNMENT
        if address + length > end:
            end = address + length
        placement[index] = first, address - start
    return tuple(placement)


def layout_of(values: Iterable[Any], met: _Met) -> Hashable:
    """All that a record says of these arguments, but for where their arrays lie and what they hold."""
    return tuple([each if type(each) is int else _READERS[type(each)](each, met) for each in values])


def _torch_array(value: Any, met: _Met) -> object:
    met.append((value.data_ptr(), value))
    return value.dtype, value.shape, value.stride()


def _cupy_array(value: Any, met: _Met) -> object:
    met.append((value.data.ptr, value))
    return value.dtype, value.shape, value.strides


def _other_array(value: Any, met: _Met) -> object:
    met.append((value.__cuda_array_interface__["data"][0], value))
    return value.dtype, value.shape, value.strides


def _dataclass(value: Any, met: _Met) -> object:
    return type(value), layout_of([getattr(value, each.name) for each in dataclasses.fields(value)], met)


def _reader_for(value: Any) -> _Reader:
    if isinstance(value, float):
        # As text, NaN equals itself and the zeros differ.
        return lambda value, _: float.hex(value)
    if value is None or isinstance(value, int | str | enum.Enum):
        return lambda value, _: (type(value), value)
    if isinstance(value, tuple | list):
        return lambda value, met: (type(value), layout_of(value, met))
    if is_frozen_dataclass(type(value)):
        return _dataclass
    if is_torch(value):
        return _torch_array
    if as_array(value):
        return _cupy_array if hasattr(getattr(value, "data", None), "ptr") else _other_array
    return lambda value, _: (type(value), tile_internals.dtype_name(value))


def _first_of_its_type(value: Any, met: _Met) -> object:
    _READERS[type(value)] = reader = _reader_for(value)
    return reader(value, met)


_READERS: dict[type, _Reader] = defaultdict(lambda: _first_of_its_type)
