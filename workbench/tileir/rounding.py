"""Rounds exact results to a float type, as the GPU does."""

from collections.abc import Callable
from functools import cache

import ml_dtypes
import numpy as np

from workbench.tileir.dtypes import Array, held, stored
from workbench.tileir.errors import UnknownOperation

_SMALLEST_NORMAL = np.float32(2.0**-126)
# These have no conversion that overflows: it gives the largest finite value instead.
_SATURATING = frozenset({"f8e4m3fn", "f8e5m2", "f8e8m0fnu", "f4e2m1fn"})


@cache
def _format(element: str) -> tuple[int, int, float]:
    """The bits after the point, the least normal exponent, and the largest value."""
    if element == "tf32":
        return 10, -126, (2 - 2.0**-10) * 2.0**127
    info = ml_dtypes.finfo(stored(element))  # type: ignore[no-untyped-call]
    return int(info.nmant), int(info.minexp), float(info.max)


def flushed(values: Array) -> Array:
    """Subnormal float32 values become zeros of the same sign."""
    return values * (np.abs(values) >= _SMALLEST_NORMAL)


def _to_half(values: Array) -> Array:
    """Adding and taking away a large power of two rounds, much faster than NumPy's own float16 does."""
    powers = (values.view(np.uint32) & np.uint32(0x7F800000)).view(np.float32)
    if not powers.size or powers.max() >= 2.0**15:
        return values.astype(np.float16).astype(np.float32)
    np.maximum(powers, np.float32(2.0**-14), out=powers)
    powers *= np.float32(1.5 * 2**13)
    result: Array = values + powers
    result -= powers
    return np.copysign(result, values, out=result)


def _to_tf32(values: Array) -> Array:
    bits: Array = values.view(np.uint32)
    kept = (bits + (np.uint32(0xFFF) + (bits >> np.uint32(13) & np.uint32(1)))) & np.uint32(0xFFFFE000)
    return np.where(values == values, kept.view(np.float32), values)


def nearest(element: str) -> Callable[[Array], Array]:
    """Rounds values that are held as `element` is, with ties to even."""
    if element in ("f32", "f64"):
        return lambda values: values
    if element == "f16":
        return _to_half
    if element == "tf32":
        return _to_tf32
    if element == "bf16":
        return lambda values: values.astype(ml_dtypes.bfloat16).astype(np.float32)
    return lambda values: rounded(values, element, "nearest")


def rounded(values: Array, element: str, mode: str, remainder: Array | None = None) -> Array:
    """Rounds in any mode. The sign of `remainder` says on which side of `values` the exact result lies."""
    digits, least_exponent, largest = _format(element)
    wide: Array = values.astype(np.longdouble if element == "f64" or values.itemsize > 8 else np.float64)
    if remainder is not None:
        # The next wide number on that side rounds as the exact result does, unless `values` is odd itself.
        towards = np.where(remainder > 0, np.inf, -np.inf).astype(wide.dtype)
        moved = np.nextafter(wide, towards)
        even = np.fmod(wide / np.spacing(wide), 2) == 0
        wide = np.where(((remainder > 0) | (remainder < 0)) & even & np.isfinite(wide), moved, wide)
    exponent = np.maximum(np.frexp(wide)[1] - 1, least_exponent) - digits
    scaled = np.ldexp(wide, -exponent)
    result = np.ldexp(_whole(scaled, mode), exponent)
    if element in _SATURATING:
        result = np.clip(result, -largest, largest)
    else:
        clamps = {"zero": True, "down": wide > 0, "up": wide < 0}.get(mode, False) & np.isfinite(wide)
        result = np.where(
            np.abs(result) > largest, np.copysign(np.where(clamps, largest, np.inf), wide), result
        )
    if element == "f8e8m0fnu":
        result = np.maximum(np.abs(result), 2.0**least_exponent)
    return np.asarray(result, held(element))


def _whole(values: Array, mode: str) -> Array:
    if mode == "away":
        whole = np.trunc(values)
        return np.where(np.abs(values - whole) >= 0.5, whole + np.sign(values), whole)
    functions = {"nearest": np.rint, "zero": np.trunc, "truncate": np.trunc, "down": np.floor, "up": np.ceil}
    if mode not in functions:
        raise UnknownOperation(f"The CPU check cannot round in the mode `{mode}` here.")
    result: Array = functions[mode](values)
    return result


def exact_sum(left: Array, right: Array) -> tuple[Array, Array]:
    """The rounded sum and what rounding took from it."""
    total = left + right
    part = total - left
    return total, (left - (total - part)) + (right - part)


def exact_product(left: Array, right: Array) -> tuple[Array, Array]:
    """The rounded product and what rounding took from it, by splitting each factor in two."""
    splitter = left.dtype.type(2) ** (np.finfo(left.dtype).nmant // 2 + 1) + 1

    def halves(values: Array) -> tuple[Array, Array]:
        spread = values * splitter
        high = spread - (spread - values)
        return high, values - high

    (a, b), (c, d) = halves(left), halves(right)
    product = left * right
    return product, ((a * c - product) + a * d + b * c) + b * d
