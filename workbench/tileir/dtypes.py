"""Element types, and how the interpreter holds them.

Integers have no sign of their own and are held as signed ones; pointers are int64 byte addresses.
Every float narrower than 32 bits is held as a float32 that the narrow type can represent.
"""

import re
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from workbench.model.element_types import ELEMENT_TYPES, RECORD_TYPES, RUST_NAMES
from workbench.tileir.errors import MalformedBytecode, UnknownOperation
from workbench.tileir.ir import Tile

Array = NDArray[Any]
Indices = NDArray[np.int64]

BITS = {each.rust: each.bits for each in ELEMENT_TYPES} | {"i1": 1, "i4": 4, "ptr": 64, "tf32": 19}
_ELEMENT_OF = {name: re.sub("^u", "i", RUST_NAMES[name]) for name in RECORD_TYPES} | {"bool": "i1"}
_NUMPY_NAMES = {element: name.removeprefix("u") for name, element in _ELEMENT_OF.items()}
_NUMPY_NAMES |= {"i4": "int8", "ptr": "int64", "tf32": "float32", "f4e2m1fn": "float4_e2m1fn"}
_STORED = {element: np.dtype(getattr(ml_dtypes, name, name)) for element, name in _NUMPY_NAMES.items()}
_TF32_SPARE_BITS = 13


def element_of(dtype: str) -> str:
    """The element type for a dtype of the launch records."""
    if dtype not in _ELEMENT_OF:
        raise UnknownOperation(f"The CPU check does not know the dtype {dtype!r}.")
    return _ELEMENT_OF[dtype]


def dtype_of(element: str) -> str:
    for dtype, its_element in _ELEMENT_OF.items():
        if its_element == element:
            return dtype
    raise UnknownOperation(f"The CPU check cannot keep an array of {element} elements.")


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype(dtype) if dtype.startswith("uint") else stored(element_of(dtype))


def is_float(element: str) -> bool:
    return "f" in element


def stored(element: str) -> np.dtype[Any]:
    """The dtype whose bytes are those in the device's memory."""
    if element not in _STORED:
        raise UnknownOperation(f"The CPU check does not know the element type {element}.")
    return _STORED[element]


def held(element: str) -> np.dtype[Any]:
    kind = stored(element)
    return np.dtype(np.float32) if is_float(element) and kind.itemsize < 4 else kind


def byte_size(element: str) -> int:
    if BITS.get(element) == 4:
        raise UnknownOperation(f"The CPU check cannot address memory by {element} elements.")
    return stored(element).itemsize


def unsigned(values: Array) -> Array:
    """The same bits, without a sign."""
    return values.view(f"u{values.itemsize}")


def integers(values: Array, element: str, signed: bool) -> Array:
    """Integers of `element` in a dtype that gives them the numeric value that `signed` asks for."""
    if element == "i1":
        return -values.astype(np.int8) if signed else values.astype(np.uint8)
    if signed:
        return values
    return unsigned(values) & np.uint8(15) if element == "i4" else unsigned(values)


def wrapped(values: Array, element: str) -> Array:
    """The low bits of any integers, held as `element`."""
    if element == "i1":
        return values if values.dtype == np.bool_ else (values & 1).astype(np.bool_)
    values = values.astype(held(element), copy=False)
    return (values << 4) >> 4 if element == "i4" else values


def to_bits(values: Array, element: str) -> Array:
    if not is_float(element):
        return integers(values, element, signed=False)
    return unsigned(values.astype(stored(element), copy=False))


def from_bits(bits: Array, element: str) -> Array:
    if not is_float(element):
        return wrapped(bits, element)
    kind = stored(element)
    return bits.astype(f"u{kind.itemsize}", copy=False).view(kind).astype(held(element), copy=False)


def from_constant(data: bytes, tile: Tile) -> Array:
    """A constant's elements, with the block axis in front; a repeated element appears once."""
    width = (BITS[tile.element] + 7) // 8
    if tile.element == "i1" and data not in (b"\x00", b"\xff") and len(data) == (tile.size + 7) // 8:
        data = np.unpackbits(np.frombuffer(data, np.uint8), count=tile.size, bitorder="little").tobytes()
    if len(data) not in (width, width * tile.size):
        if tile.element != "tf32" or len(data) != 4:
            raise MalformedBytecode(f"A constant of type {tile} has {len(data)} bytes.")
        data = data[:width]
    padded = np.zeros((len(data) // width, 8), np.uint8)
    padded[:, :width] = np.frombuffer(data, np.uint8).reshape(-1, width)
    bits = padded.view("<u8") << np.uint64(_TF32_SPARE_BITS if tile.element == "tf32" else 0)
    shape = tile.shape if bits.size > 1 else (1,) * len(tile.shape)
    return from_bits(bits, tile.element).reshape(1, *shape)
