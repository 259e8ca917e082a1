"""Test data: a function of the seed, the buffer's number and an element's position in the buffer.

Any part of a buffer can be made without the rest. Only 32-bit integer hashing and single, correctly
rounded float operations are used, so NumPy, CuPy and Rust give the same bits.
`xp` is `numpy` or `cupy`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.model.element_types import FLOATS, integer_limits, item_size
from workbench.model.launches import ArraySpec, Fill, Launch, Number
from workbench.runner.numbers.bit_formats import Array, bits_type, encode

VERSION = 1
# Bytes that belong to no array. In every signed float type they read as NaN.
GAP_BYTE = 0xFF
_WORD = 0xFFFFFFFF
_GOLDEN = 0x9E3779B9
# The sum of four 16-bit uniform numbers stands in for a normal one.
_SUM_MEAN = 131070
_SUM_DEVIATION = 65536 / math.sqrt(3)


def named_arrays(launch: Launch) -> dict[str, ArraySpec]:
    """Every array of the launch; item 2 of the list `xs` is called `xs[2]`."""
    arrays: dict[str, ArraySpec] = {}
    for name, value in launch.args.items():
        if isinstance(value, ArraySpec):
            arrays[name] = value
        elif isinstance(value, tuple):
            arrays.update({f"{name}[{index}]": item for index, item in enumerate(value)})
    return arrays


def span(spec: ArraySpec) -> tuple[int, int]:
    """The buffer positions from the array's lowest element to just past its highest."""
    if 0 in spec.shape:
        return spec.offset, spec.offset
    reaches = [(extent - 1) * stride for extent, stride in zip(spec.shape, spec.strides, strict=True)]
    lowest = spec.offset + sum(reach for reach in reaches if reach < 0)
    return lowest, lowest + sum(map(abs, reaches)) + 1


def element_positions(xp: Any, spec: ArraySpec, start: int = 0, stop: int | None = None) -> Array:
    """The buffer positions of the array's elements `start` to `stop`, counted in row-major order."""
    rest = xp.arange(start, math.prod(spec.shape) if stop is None else stop, dtype="int64")
    positions = xp.full(rest.shape, spec.offset, dtype="int64")
    for extent, stride in zip(spec.shape[::-1], spec.strides[::-1], strict=True):
        positions += rest % max(extent, 1) * stride
        rest = rest // max(extent, 1)
    return positions


def covers(xp: Any, spec: ArraySpec, positions: Array) -> Array:
    """Which buffer positions hold an element of the array. One whose axes interleave covers its span."""
    low, high = span(spec)
    inside = (positions >= low) & (positions < high)
    if not _has_gaps(spec):
        return inside
    rest = positions - low
    for stride, extent in reversed(_axes(spec)):
        inside &= rest // stride < extent
        rest = rest % stride
    return inside & (rest == 0)


def _axes(spec: ArraySpec) -> list[tuple[int, int]]:
    pairs = zip(spec.strides, spec.shape, strict=True)
    return sorted((abs(stride), extent) for stride, extent in pairs if stride and extent > 1)


def _has_gaps(spec: ArraySpec) -> bool:
    reach, gaps = 1, False
    for stride, extent in _axes(spec):
        if stride < reach:
            return False
        gaps |= stride > reach
        reach += (extent - 1) * stride
    return gaps


@dataclass(frozen=True)
class SeededBuffer:
    """Memory that one or more arrays share. Where they overlap, the later in `arrays` gives the contents."""

    number: int
    arrays: Mapping[str, ArraySpec]

    @property
    def size(self) -> int:
        """In bytes, rounded up to a multiple of 8."""
        end = max(span(spec)[1] * item_size(spec.dtype) for spec in self.arrays.values())
        return -(-end // 8) * 8

    def contents(self, xp: Any, seed: int, start: int = 0, stop: int | None = None) -> Array:
        """Bytes `start` to `stop` (multiples of 8) before the launch; beyond the arrays, gap bytes."""
        stop = self.size if stop is None else stop
        memory = xp.full(stop - start, GAP_BYTE, dtype="uint8")
        for spec in self.arrays.values():
            _paint(xp, memory.view(bits_type(spec.dtype)), start // item_size(spec.dtype), spec, seed)
        return memory

    def elements(self, xp: Any, seed: int, dtype: str, positions: Array) -> Array:
        """The bits of `contents` at these positions, with the buffer read as elements of `dtype`."""
        size, specs = item_size(dtype), self.arrays.values()
        if not positions.size:
            return xp.zeros(0, dtype=bits_type(dtype))
        if all(spec.dtype == dtype and spec.fill.data is None for spec in specs):
            # Position by position, since they may lie gigabytes apart.
            bits = xp.full(positions.size * size, GAP_BYTE, dtype="uint8").view(bits_type(dtype))
            for spec in specs:
                bits = xp.where(covers(xp, spec, positions), bits_at(xp, spec, seed, positions), bits)
            return bits
        start, stop = int(positions.min()) * size // 8 * 8, (int(positions.max()) * size // 8 + 1) * 8
        return self.contents(xp, seed, start, stop).view(bits_type(dtype))[positions - start // size]


def buffers(launch: Launch) -> dict[int, SeededBuffer]:
    """The launch's buffers by number. Listed data is laid over other fills, and small arrays over large."""

    def layer(item: tuple[str, ArraySpec]) -> tuple[bool, int, str]:
        name, spec = item
        return spec.fill.data is not None, -math.prod(spec.shape), name

    grouped: dict[int, dict[str, ArraySpec]] = {}
    for name, spec in sorted(named_arrays(launch).items(), key=layer):
        grouped.setdefault(spec.buffer, {})[name] = spec
    return {number: SeededBuffer(number, grouped[number]) for number in sorted(grouped)}


def _paint(xp: Any, window: Array, first: int, spec: ArraySpec, seed: int) -> None:
    """Writes the array's part of `window`, whose element 0 has the buffer position `first`."""
    low, high = span(spec)
    low, high = max(low, first), min(high, first + window.size)
    if low >= high:
        return
    if spec.fill.data is not None:
        # Of several elements at one position the last counts; a GPU's scatter would pick any.
        listed = dict(zip(element_positions(xp, spec).tolist(), spec.fill.data, strict=True))
        listed = {position - first: value for position, value in listed.items() if low <= position < high}
        window[xp.asarray(list(listed), dtype="int64")] = literal_bits(xp, spec.dtype, list(listed.values()))
        return
    # NumPy is quickest on pieces that fit the cache, a GPU on few large ones.
    step = 1 << 15 if xp.__name__ == "numpy" else 1 << 24
    gaps = _has_gaps(spec)
    if spec.fill.constant is not None and not gaps:
        window[low - first : high - first] = literal_bits(xp, spec.dtype, [spec.fill.constant])
        return
    for begin in range(low, high, step):
        positions = xp.arange(begin, min(begin + step, high), dtype="int64")
        piece = window[begin - first :][: positions.size]
        bits = bits_at(xp, spec, seed, positions)
        piece[...] = xp.where(covers(xp, spec, positions), bits, piece) if gaps else bits


def literal_bits(xp: Any, dtype: str, values: Sequence[Number]) -> Array:
    if dtype in FLOATS:
        return encode(xp, dtype, xp.asarray([float(value) for value in values], dtype="float64"))
    mask = (1 << 8 * item_size(dtype)) - 1
    whole = [int(bool(value)) if dtype == "bool" else int(value) & mask for value in values]
    return xp.asarray(whole, dtype=bits_type(dtype))


def bits_at(xp: Any, spec: ArraySpec, seed: int, positions: Array) -> Array:
    """What a constant or random fill puts at these buffer positions."""
    fill, dtype = spec.fill, spec.dtype
    if fill.constant is not None:
        return xp.broadcast_to(literal_bits(xp, dtype, [fill.constant])[0], positions.shape)
    key = (seed * 0x632BE5AB + spec.buffer * 0x7F4A7C15 + VERSION) & _WORD
    first = _mix(xp, positions.astype("uint32") * xp.uint32(_GOLDEN) + xp.uint32(key))
    first = _mix(xp, first ^ xp.uint32(key))
    if dtype in FLOATS:
        return encode(xp, dtype, _floats(xp, fill, first, "float64" if dtype == "float64" else "float32"))
    least, most = integer_limits(dtype)
    if fill.mean is not None or fill.std is not None:
        values = xp.clip(xp.rint(_floats(xp, fill, first, "float64")), max(least, -(2**53)), min(most, 2**53))
        return values.astype("int64").astype(bits_type(dtype))
    low, high = fill.range or (-100, 100)
    low, high = max(math.ceil(low), least), min(math.floor(high), most)
    wide = first.astype("uint64") << xp.uint64(32) | _second(xp, first).astype("uint64")
    if (count := max(high - low + 1, 1)) < 1 << 64:
        wide %= xp.uint64(count)
    return (wide + xp.uint64(low % (1 << 64))).astype(bits_type(dtype))


def _floats(xp: Any, fill: Fill, first: Array, precision: str) -> Array:
    number = xp.dtype(precision).type
    if fill.range is not None and fill.mean is None and fill.std is None:
        steps = (first >> xp.uint32(8)).view("int32") - xp.int32(1 << 23)
        low, high = fill.range
        scale, centre = (high / 2 - low / 2) / (1 << 23), low / 2 + high / 2
    else:
        second, half, sixteen = _second(xp, first), xp.uint32(0xFFFF), xp.uint32(16)
        total = (first & half) + (first >> sixteen) + (second & half) + (second >> sixteen)
        steps = total.view("int32") - xp.int32(_SUM_MEAN)
        scale, centre = (1.0 if fill.std is None else fill.std) / _SUM_DEVIATION, fill.mean or 0.0
    values = steps.astype(precision)
    values *= number(scale)
    values += number(centre)
    return values if fill.range is None else xp.clip(values, number(fill.range[0]), number(fill.range[1]))


def _second(xp: Any, first: Array) -> Array:
    return _mix(xp, first + xp.uint32(_GOLDEN))


def _mix(xp: Any, words: Array) -> Array:
    """MurmurHash3's 32-bit finaliser, in place."""
    words ^= words >> xp.uint32(16)
    words *= xp.uint32(0x85EBCA6B)
    words ^= words >> xp.uint32(13)
    words *= xp.uint32(0xC2B2AE35)
    words ^= words >> xp.uint32(16)
    return words
