"""Element types, under their Rust names, and cuTile Python's rules for mixing them."""

from collections.abc import Collection

import ml_dtypes
import numpy as np

from workbench.model.element_types import BY_RUST_NAME, ELEMENT_TYPES, integer_limits

COMMON_FLOATS = ("f16", "bf16", "f32")
SIGNED = ("i8", "i16", "i32", "i64")
UNSIGNED = ("u8", "u16", "u32", "u64")
# These convert and feed a matrix product, but have no arithmetic.
RESTRICTED_FLOATS = ("tf32", "f8e4m3fn", "f8e5m2", "f8e8m0fnu", "f8e5m3fnu", "f4e2m1fn")

FROM_RECORD = {"bool_": "bool"} | {each.name: each.rust for each in ELEMENT_TYPES}
FROM_PYTHON = {name: rust for name, rust in FROM_RECORD.items() if name not in ("bool", "float4_e2m1fn_x2")}

BOOLEAN, INTEGER, FLOAT = range(3)


def python_name(dtype: str) -> str:
    return next(name for name, rust in FROM_RECORD.items() if rust == dtype)


def category(dtype: str) -> int:
    return BOOLEAN if dtype == "bool" else INTEGER if dtype in SIGNED + UNSIGNED else FLOAT


def bits(dtype: str) -> int:
    return BY_RUST_NAME[dtype].bits


def of_number(value: bool | int | float) -> str:
    """The type that Python gives a constant when nothing else decides."""
    if isinstance(value, bool | float):
        return "bool" if isinstance(value, bool) else "f32"
    return "i32" if -(2**31) <= value < 2**31 else "i64" if value < 2**63 else "u64"


def promote(left: str, right: str) -> str | None:
    """Of two different types of one category. None where Python asks for an explicit cast."""
    if left in RESTRICTED_FLOATS or right in RESTRICTED_FLOATS:
        return None
    if bits(left) == bits(right) or (left in SIGNED) != (right in SIGNED):
        return None
    return max(left, right, key=bits)


def limits(dtype: str) -> tuple[int, int]:
    """The lowest and the highest value of an integer type."""
    return integer_limits(BY_RUST_NAME[dtype].name)


def wrap(value: int, dtype: str) -> int:
    """The signed integer with the same low bits."""
    half = 1 << (bits(dtype) - 1)
    return (value + half) % (2 * half) - half


def to_f32(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def held_in(value: bool | int | float, dtype: str) -> bool | int | float:
    """What is left of a literal in `dtype`, which is not f32."""
    narrow = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}.get(dtype)
    with np.errstate(over="ignore"):
        return float(np.float64(value).astype(narrow)) if narrow else value


def through_f32(value: float, targets: Collection[str]) -> float:
    """Python rounds a constant to f32 first. It keeps its digits here if that changes nothing."""
    with np.errstate(over="ignore"):
        digits = float(str(np.float32(value))) if value == to_f32(value) else value
        is_same = set(targets) <= set(COMMON_FLOATS) and all(
            np.float64(digits).astype(narrow) == np.float32(value).astype(narrow)
            for narrow in (np.float16, ml_dtypes.bfloat16)
        )
    return digits if is_same else to_f32(value)
