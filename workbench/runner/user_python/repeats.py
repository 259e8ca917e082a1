"""Knows a repeated launch in a few microseconds, since a program on a GPU makes millions of them."""

import contextlib
import dataclasses
import enum
import weakref
from collections.abc import Callable, Hashable, Sequence
from types import SimpleNamespace
from typing import Any

from . import tile_internals
from .arrays import BUFFER_ALIGNMENT, as_array, is_torch

# A counter among the arguments would otherwise fill the memory.
_MOST_LAYOUTS = 1 << 14
_MOST_PLACEMENTS = 256

# By the sequence of types that it reads.
_READERS: dict[tuple[type, ...], Callable[..., Hashable]] = {}


class SeenLaunches:
    """Launches that need no more attention. Two are alike if their records differ only in contents."""

    def __init__(self) -> None:
        # By kernel, grid and layout: each array's length in bytes, and the placements that were seen.
        self._seen: weakref.WeakKeyDictionary[object, dict[Hashable, tuple[list[int], set[Hashable]]]]
        self._seen = weakref.WeakKeyDictionary()

    def has(self, grid: Any, kernel: Any, args: Any) -> bool:
        addresses: list[int] = []
        try:
            lengths, placements = self._seen[kernel][grid, layout_of(args, [], addresses)]
        except Exception:
            return False
        # An allocator hands out the same addresses again and again, so those are remembered too.
        if (exact := tuple(addresses)) in placements:
            return True
        is_seen = _placement(addresses, lengths) in placements
        if is_seen and len(placements) < _MOST_PLACEMENTS:
            placements.add(exact)
        return is_seen

    def add(self, grid: Any, kernel: Any, args: Any) -> None:
        arrays: list[Any] = []
        addresses: list[int] = []
        # Arguments that cannot be read take the slow way each time.
        with contextlib.suppress(Exception):
            key, layouts = (grid, layout_of(args, arrays, addresses)), self._seen.setdefault(kernel, {})
            if len(layouts) >= _MOST_LAYOUTS:
                layouts.clear()
            lengths = [array.end - array.address for array in map(as_array, arrays) if array]
            layouts.setdefault(key, (lengths, set()))[1].add(_placement(addresses, lengths))


def _placement(addresses: list[int], lengths: list[int]) -> Hashable:
    """Of each array that does not start a buffer: the array that does, and the offset."""
    placement = []
    first = start = end = 0
    for index in sorted(range(len(addresses)), key=addresses.__getitem__):
        address = addresses[index]
        if address >= end:
            first, start, end = index, address - address % BUFFER_ALIGNMENT, address + lengths[index]
            if start == address:
                continue
        else:
            end = max(end, address + lengths[index])
        placement.append((index, first, address - start))
    return frozenset(placement)


def layout_of(values: Sequence[Any], arrays: list[Any], addresses: list[int]) -> Hashable:
    """All that a record says of these arguments, but for where their arrays lie. The lists get those."""
    types = tuple(map(type, values))
    if (read := _READERS.get(types)) is None:
        read = _READERS[types] = _reader(values)
    return read(arrays, addresses, *values)


def _reader(values: Sequence[Any]) -> Callable[..., Hashable]:
    """Straight code for values of these types, which takes half the time of a loop."""
    names = [f"v{index}" for index in range(len(values))]
    parts = [(name, *_expressions(name, value)) for name, value in zip(names, values, strict=True)]
    source = f"""def read(arrays, addresses, {", ".join(names)}):
        arrays += [{", ".join(name for name, _, address in parts if address)}]
        addresses += [{", ".join(address for _, _, address in parts if address)}]
        return read, {", ".join(layout for _, layout, _ in parts)}"""
    scope: dict[str, Any] = {"layout_of": layout_of, "dtype_name": tile_internals.dtype_name}
    exec(source, scope)
    read: Callable[..., Hashable] = scope["read"]
    return read


def _expressions(name: str, value: Any) -> tuple[str, str]:
    """For the layout of the variable `name`, and for its address if it is an array."""
    if isinstance(value, float):
        # As text, NaN equals itself and the zeros differ.
        return f"{name}.hex()", ""
    if value is None or isinstance(value, int | str | enum.Enum):
        return name, ""
    if isinstance(value, tuple | list):
        return f"layout_of({name}, arrays, addresses)", ""
    if isinstance(value, dict | SimpleNamespace):
        items = name if isinstance(value, dict) else f"vars({name})"
        return f"tuple({items}), layout_of([*{items}.values()], arrays, addresses)", ""
    if dataclasses.is_dataclass(type(value)):
        fields = ", ".join(f"{name}.{each.name}" for each in dataclasses.fields(value))
        return f"layout_of([{fields}], arrays, addresses)", ""
    if is_torch(value):
        return f"{name}.dtype, {name}.shape, {name}.stride()", f"{name}.data_ptr()"
    if as_array(value):
        is_cupy = hasattr(getattr(value, "data", None), "ptr")
        address = f"{name}.data.ptr" if is_cupy else f"{name}.__cuda_array_interface__['data'][0]"
        return f"{name}.dtype, {name}.shape, {name}.strides", address
    return f"dtype_name({name})", ""
