"""Scalars as the bits that our Rust programs take and give."""

import math
import struct

from workbench.model.launches import Number

_PACKING = {"bool": "?", "i8": "b", "i16": "h", "i32": "i", "i64": "q", "u8": "B", "u16": "H", "u32": "I"}
_PACKING |= {"u64": "Q", "f16": "e", "bf16": "f", "f32": "f", "f64": "d"}
SCALAR_TYPES = frozenset(_PACKING)


def scalar_bits(rust_type: str, value: Number) -> int | None:
    """None if the type cannot hold the value. Floats are rounded, as they are for a Python kernel."""
    code = _PACKING[rust_type]
    if code not in "efd" and (isinstance(value, float) or (code == "?" and value not in (0, 1))):
        return None
    try:
        bits = int.from_bytes(struct.pack(f"<{code}", value), "little")
    except OverflowError:
        return scalar_bits(rust_type, math.inf if value > 0 else -math.inf)
    except struct.error:
        return None
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 if rust_type == "bf16" else bits


def scalar_value(rust_type: str, bits: int) -> Number:
    bits = bits << 16 if rust_type == "bf16" else bits
    value: Number = struct.unpack_from(f"<{_PACKING[rust_type]}", bits.to_bytes(8, "little"))[0]
    return value
