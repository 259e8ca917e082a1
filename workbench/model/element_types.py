"""Element types of launch records, under torch's names."""

ITEM_BYTES = {
    "bool": 1,
    "int8": 1,
    "int16": 2,
    "int32": 4,
    "int64": 8,
    "uint8": 1,
    "uint16": 2,
    "uint32": 4,
    "uint64": 8,
    "float8_e4m3fn": 1,
    "float8_e5m2": 1,
    "float8_e8m0fnu": 1,
    "float16": 2,
    "bfloat16": 2,
    "float32": 4,
    "float64": 8,
}

# A bare `float` or `int` is missing on purpose: torch and NumPy give them different widths.
_SPELLINGS = {
    **{name: name for name in ITEM_BYTES},
    **{f"{short}{bits}": f"float{bits}" for short in ("f", "fp") for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "bool_": "bool",
    "bf16": "bfloat16",
    "half": "float16",
    "double": "float64",
    "long": "int64",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0fnu": "float8_e8m0fnu",
}
_LIBRARIES = ("", "torch", "np", "numpy", "cp", "cupy", "ct", "cuda.tile")


def canonical_dtype(spelling: str) -> str | None:
    library, _, name = spelling.strip().lower().rpartition(".")
    return _SPELLINGS.get(name) if library in _LIBRARIES else None


def integer_limits(dtype: str) -> tuple[int, int] | None:
    """The least and greatest value; None for a floating-point type."""
    bits = 8 * ITEM_BYTES[dtype]
    if dtype == "bool":
        return 0, 1
    if dtype.startswith("uint"):
        return 0, 2**bits - 1
    if dtype.startswith("int"):
        return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    return None
