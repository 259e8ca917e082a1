"""When two results agree: equal bits, or within a bound that follows from the type and the data's scale.

`xp` is `numpy` or `cupy`.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from workbench.model.element_types import FLOATS, item_size
from workbench.model.launches import ArraySpec, Launch
from workbench.model.reports import Mismatch
from workbench.runner.numbers.bit_formats import Array, bits_type, decode
from workbench.runner.numbers.seeded_data import buffers, covers, element_positions, span

# Units in the last place. Narrow types are the rounded end of a wider computation, so they get few.
_UNITS = {"float64": 256, "float32": 128, "tfloat32": 2, "float16": 2, "bfloat16": 2}
_ORDER_DEPENDENT_FACTOR = 8
# Below one half, so that zeros miss the largest element however far a bound is widened.
_LOOSEST = 0.3
_CHUNK = 1 << 21
_SCALE_SAMPLE = 1 << 16
_PICTURE_ROWS, _PICTURE_COLUMNS = 8, 48
LEGEND = "# all wrong, x some wrong, . right, blank not compared"


@dataclass(frozen=True)
class Bound:
    """A tolerance. An element may differ from the expected `e` by `relative * |e| + absolute`."""

    relative: float = 0.0
    absolute: float = 0.0


@dataclass(frozen=True)
class Comparison:
    """The outcome of comparing two results. `mismatch` is None when the results agree."""

    bit_equal: bool
    mismatch: Mismatch | None = None


def bound_for(
    xp: Any, dtype: str, expected: Array, widen: float = 1.0, order_dependent: bool = False
) -> Bound:
    """The bound for an array of which `expected` holds the bits.

    The data's scale is the lower quartile of its non-zero magnitudes, which a mask value such as -1e9
    cannot inflate. Sums of atomics cancel in any order, so they are measured against their largest.
    """
    if dtype not in FLOATS:
        return Bound()
    relative = _UNITS.get(dtype, 1) * FLOATS[dtype].epsilon * widen
    relative = min(relative * (_ORDER_DEPENDENT_FACTOR if order_dependent else 1), _LOOSEST)
    sizes = xp.abs(decode(xp, dtype, expected[:: expected.size // _SCALE_SAMPLE | 1].copy()))
    sizes = xp.sort(sizes[xp.isfinite(sizes) & (sizes > 0)])
    if not sizes.size:
        return Bound(relative)
    largest = float(sizes[-1])
    scale = largest if order_dependent else float(sizes[sizes.size // 4])
    return Bound(relative, max(relative * scale, min(FLOATS[dtype].smallest, _LOOSEST * largest)))


def excess(xp: Any, dtype: str, expected: Array, actual: Array, bound: Bound) -> Array:
    """For each pair of bits, the error over the allowed error: above 1 is wrong."""
    wanted, got = decode(xp, dtype, expected), decode(xp, dtype, actual)
    if dtype not in FLOATS:
        if dtype == "bool":
            wanted, got = wanted != 0, got != 0
        return xp.where(wanted == got, 0.0, 2 + xp.abs(wanted.astype("float64") - got.astype("float64")))
    finite = xp.isfinite(wanted) & xp.isfinite(got)
    same = (wanted == got) | (xp.isnan(wanted) & xp.isnan(got))
    wanted, got = xp.where(finite, wanted, 0.0), xp.where(finite, got, 0.0)
    error = xp.abs(wanted / 2 - got / 2)
    allowed = (bound.relative * xp.abs(wanted) + bound.absolute) / 2
    ratio = error / xp.maximum(xp.maximum(allowed, error * 1e-30), 5e-324)
    return xp.where(same, 0.0, xp.where(finite, ratio, math.inf))


def compare_array(
    xp: Any,
    name: str,
    spec: ArraySpec,
    expected: Array,
    actual: Array,
    bound: Bound,
    elements: Array | None = None,
) -> Comparison:
    """Compares flat bits: the whole array in row-major order, or those of its `elements`."""
    if bool(xp.array_equal(expected, actual)):
        return Comparison(bit_equal=True)
    picture = _Picture(xp, spec.shape)
    wrong, worst, worst_ratio = 0, 0, 1.0
    for start in range(0, expected.size, _CHUNK):
        piece = slice(start, start + _CHUNK)
        ratio = excess(xp, spec.dtype, expected[piece], actual[piece], bound)
        wrong += int((ratio > 1).sum())
        picture.add(xp.arange(start, start + ratio.size) if elements is None else elements[piece], ratio > 1)
        if float(ratio.max()) > worst_ratio:
            worst, worst_ratio = start + int(ratio.argmax()), float(ratio.max())
    if not wrong:
        return Comparison(bit_equal=False)
    wanted, got = (decode(xp, spec.dtype, bits[worst : worst + 1]).tolist()[0] for bits in (expected, actual))
    allowed = bound.relative * abs(wanted) + bound.absolute if math.isfinite(wanted) else 0
    mismatch = Mismatch(
        launch="",
        device="",
        array=name,
        shape=spec.shape,
        wrong=wrong,
        compared=int(expected.size),
        worst=_coordinates(worst if elements is None else int(elements[worst]), spec.shape),
        expected=number_text(wanted),
        actual=number_text(got),
        allowed=f"{allowed:.2g}",
        picture=picture.rows(),
    )
    return Comparison(bit_equal=False, mismatch=mismatch)


def compare_buffers(
    xp: Any,
    launch: Launch,
    expected: Mapping[int, Array],
    actual: Mapping[int, Array],
    widen: float = 1.0,
    order_dependent: Collection[str] = (),
    written: Collection[str] | None = None,
) -> Comparison:
    """Compares the bytes of every buffer after the original (`expected`) and after the port.

    Arrays that share no buffer with one in `written` are inputs and must be equal to the bit,
    as must the bytes between an array's elements.
    """
    bit_equal = True
    for number, buffer in buffers(launch).items():
        if bool(xp.array_equal(expected[number], actual[number])):
            continue
        bit_equal = False
        is_output = written is None or any(name in written for name in buffer.arrays)
        atomic = any(name in order_dependent for name in buffer.arrays)
        for name, spec in buffer.arrays.items():
            wanted, got = (array_bits(xp, spec, side[number]) for side in (expected, actual))
            bound = bound_for(xp, spec.dtype, wanted, widen, atomic) if is_output else Bound()
            if (found := compare_array(xp, name, spec, wanted, got, bound)).mismatch:
                return found
        for stray in _stray_bytes(xp, buffer.arrays.values(), expected[number], actual[number]):
            wanted, got = (str(int(side[number][stray])) for side in (expected, actual))
            where = f"the bytes around {' and '.join(buffer.arrays)}"
            return Comparison(
                False, Mismatch("", "", where, (buffer.size,), 1, 1, (stray,), wanted, got, "0")
            )
    return Comparison(bit_equal)


def array_bits(xp: Any, spec: ArraySpec, memory: Array) -> Array:
    """The array's elements in row-major order, from the bytes of its buffer."""
    words = memory.view(bits_type(spec.dtype))
    count = math.prod(spec.shape)
    axes = [axis for axis, extent in enumerate(spec.shape) if extent > 1]
    if all(spec.strides[axis] == math.prod(spec.shape[axis + 1 :]) for axis in axes):
        return words[slice(*span(spec))]
    starts = range(0, count, _CHUNK)
    pieces = [words[element_positions(xp, spec, start, min(start + _CHUNK, count))] for start in starts]
    return xp.concatenate(pieces) if pieces else words[:0]


def number_text(value: float) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def _stray_bytes(xp: Any, specs: Collection[ArraySpec], expected: Array, actual: Array) -> Iterator[int]:
    for start in range(0, expected.size, 8 * _CHUNK):
        piece = slice(start, start + 8 * _CHUNK)
        changed = xp.flatnonzero(expected[piece] != actual[piece]) + start
        for spec in specs:
            changed = changed[~covers(xp, spec, changed // item_size(spec.dtype))]
        if changed.size:
            yield int(changed[0])


def _coordinates(element: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(element // math.prod(shape[axis + 1 :]) % extent for axis, extent in enumerate(shape))


class _Picture:
    """The array shrunk to a few characters: its last axis across, all others down."""

    def __init__(self, xp: Any, shape: tuple[int, ...]) -> None:
        self._xp = xp
        self._width = shape[-1] if shape else 1
        self._height = math.prod(shape[:-1])
        self._rows, self._columns = min(self._height, _PICTURE_ROWS), min(self._width, _PICTURE_COLUMNS)
        self._compared = xp.zeros(self._rows * self._columns, dtype="int64")
        self._wrong = self._compared.copy()

    def add(self, elements: Array, wrong: Array) -> None:
        row = elements // self._width * self._rows // self._height
        cells = row * self._columns + elements % self._width * self._columns // self._width
        self._compared += self._xp.bincount(cells, minlength=self._compared.size)
        if bool(wrong.any()):
            self._wrong += self._xp.bincount(cells[wrong], minlength=self._compared.size)

    def rows(self) -> tuple[str, ...]:
        counts = zip(self._compared.tolist(), self._wrong.tolist(), strict=True)
        marks = "".join(
            " " if not seen else "." if not bad else "#" if bad == seen else "x" for seen, bad in counts
        )
        return tuple(marks[start : start + self._columns] for start in range(0, len(marks), self._columns))
