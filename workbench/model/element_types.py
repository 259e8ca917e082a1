"""The one table of element types: their names, widths and limits."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class FloatFormat:
    exponent_bits: int
    mantissa_bits: int
    largest: float

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def epsilon(self) -> float:
        return 2.0**-self.mantissa_bits

    @property
    def smallest(self) -> float:
        return 2.0 ** (1 - self.bias - self.mantissa_bits)


@dataclass(frozen=True)
class ElementType:
    """A row of the table. `name` is torch's and cuda.tile's, and `bits` is the room that one takes.

    `reach` says how far out the type is known: in tiles only, in a launcher's arrays, or in launch records.
    """

    name: str
    rust: str
    bits: int
    format: FloatFormat | None = None
    reach: Literal["tiles", "arrays", "records"] = "records"


ELEMENT_TYPES = (
    ElementType("bool", "bool", 8),
    *(ElementType(f"int{bits}", f"i{bits}", bits) for bits in (8, 16, 32, 64)),
    *(ElementType(f"uint{bits}", f"u{bits}", bits) for bits in (8, 16, 32, 64)),
    ElementType("float16", "f16", 16, FloatFormat(5, 10, 65504.0)),
    ElementType("float32", "f32", 32, FloatFormat(8, 23, 3.4028234663852886e38)),
    ElementType("float64", "f64", 64, FloatFormat(11, 52, 1.7976931348623157e308)),
    ElementType("bfloat16", "bf16", 16, FloatFormat(8, 7, 3.3895313892515355e38)),
    ElementType("tfloat32", "tf32", 32, FloatFormat(8, 10, 3.4011621342146535e38), "arrays"),
    ElementType("float8_e4m3fn", "f8e4m3fn", 8, FloatFormat(4, 3, 448.0)),
    ElementType("float8_e5m2", "f8e5m2", 8, FloatFormat(5, 2, 57344.0)),
    ElementType("float8_e8m0fnu", "f8e8m0fnu", 8, FloatFormat(8, 0, 2.0**127)),
    ElementType("float8_e5m3fnu", "f8e5m3fnu", 8, reach="tiles"),
    ElementType("float4_e2m1fn", "f4e2m1fn", 4, reach="tiles"),
    ElementType("float4_e2m1fn_x2", "f4e2m1fnx2", 8, reach="arrays"),
)
BY_RUST_NAME = {each.rust: each for each in ELEMENT_TYPES}
RUST_NAMES = {each.name: each.rust for each in ELEMENT_TYPES if each.reach != "tiles"}
RECORD_TYPES = tuple(each.name for each in ELEMENT_TYPES if each.reach == "records")
FLOATS = {each.name: each.format for each in ELEMENT_TYPES if each.format}
_BYTES = {each.name: -(-each.bits // 8) for each in ELEMENT_TYPES}

# A bare `float` or `int` is missing on purpose: torch and NumPy give them different widths.
_SPELLINGS = {
    **{spelling: name for name in RECORD_TYPES for spelling in (name, RUST_NAMES[name])},
    **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{"bool_": "bool", "half": "float16", "double": "float64", "long": "int64"},
}
_LIBRARIES = ("", "torch", "np", "numpy", "cp", "cupy", "ct", "cuda.tile")


def canonical_dtype(spelling: str) -> str | None:
    library, _, name = spelling.strip().lower().rpartition(".")
    return _SPELLINGS.get(name) if library in _LIBRARIES else None


def item_size(dtype: str) -> int:
    """Bytes in one element."""
    return _BYTES[dtype]


def integer_limits(dtype: str) -> tuple[int, int]:
    """The least and greatest value of a type that is not in FLOATS; a pair of 4-bit floats is its byte."""
    count = 2 if dtype == "bool" else 1 << 8 * item_size(dtype)
    return (-count // 2, count // 2 - 1) if dtype.startswith("int") else (0, count - 1)
