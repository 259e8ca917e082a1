"""Element types as bits. NumPy and CuPy lack the small floats, so those are coded with integers.

`xp` is `numpy` or `cupy`.
"""

import math
from typing import Any

from workbench.model.element_types import FLOATS, item_size

Array = Any


def bits_type(dtype: str) -> str:
    return f"uint{8 * item_size(dtype)}"


def encode(xp: Any, dtype: str, values: Array) -> Array:
    """The bits of `values` in a float type, rounded to nearest even through float32. 8-bit types saturate."""
    if dtype == "float64":
        return values.astype("float64").view("uint64")
    single = values.astype("float32", copy=False)
    if dtype == "float16":
        return single.astype("float16").view("uint16")
    bits = single.view("uint32")
    if dtype == "float32":
        return bits
    if dtype == "bfloat16":
        return _drop_bits(xp, bits, 16).astype("uint16")
    if dtype == "tfloat32":
        return _drop_bits(xp, bits, 13) << xp.uint32(13)
    if dtype == "float8_e8m0fnu":
        return (bits >> xp.uint32(23)).astype("uint8")
    return _encode_float8(xp, dtype, single)


def decode(xp: Any, dtype: str, bits: Array) -> Array:
    """The numbers that `bits` stand for: float64 for the float types, else the type's own integers."""
    if dtype not in FLOATS:
        return bits.view(dtype) if dtype.startswith("int") else bits
    if dtype == "bfloat16":
        return (bits.astype("uint32") << xp.uint32(16)).view("float32").astype("float64")
    if item_size(dtype) == 1:
        return xp.asarray([_float8_value(dtype, byte) for byte in range(256)])[bits]
    return bits.view("float32" if dtype == "tfloat32" else dtype).astype("float64")


def _drop_bits(xp: Any, bits: Array, count: int) -> Array:
    odd = (bits >> xp.uint32(count)) & xp.uint32(1)
    return (bits + xp.uint32((1 << count - 1) - 1) + odd) >> xp.uint32(count)


def _encode_float8(xp: Any, dtype: str, values: Array) -> Array:
    form = FLOATS[dtype]
    size = xp.where(xp.isnan(values), xp.float32(0), xp.minimum(xp.abs(values), xp.float32(form.largest)))
    rebias = xp.uint32(127 - form.bias << form.mantissa_bits)
    normal = _drop_bits(xp, size.view("uint32"), 23 - form.mantissa_bits) - rebias
    subnormal = xp.rint(size * xp.float32(1 / form.smallest)).astype("uint32")
    bits = xp.where(size < xp.float32(2.0 ** (1 - form.bias)), subnormal, normal)
    if dtype == "float8_e5m2":
        bits = xp.where(xp.isinf(values), xp.uint32(0x7C), bits)
    bits = xp.where(xp.isnan(values), xp.uint32(0x7F), bits)
    return (bits | (values.view("uint32") >> xp.uint32(24)) & xp.uint32(0x80)).astype("uint8")


def _float8_value(dtype: str, byte: int) -> float:
    if dtype == "float8_e8m0fnu":
        return math.nan if byte == 255 else 2.0 ** (byte - 127)
    form = FLOATS[dtype]
    exponent, mantissa = divmod(byte & 0x7F, 1 << form.mantissa_bits)
    steps = mantissa + (1 << form.mantissa_bits) << exponent - 1 if exponent else mantissa
    size = steps * form.smallest
    if size > form.largest:
        size = math.inf if mantissa == 0 else math.nan
    return -size if byte & 0x80 else size
