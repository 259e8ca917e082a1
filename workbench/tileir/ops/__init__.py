"""The operations, one module for each family. Importing this package registers them all."""

from workbench.tileir.ops import (
    accesses,
    atomics,
    control,
    conversions,
    floats,
    integers,
    matmul,
    promises,
    reductions,
    scratch,
    shapes,
    views,
)

__all__ = [
    "accesses",
    "atomics",
    "control",
    "conversions",
    "floats",
    "integers",
    "matmul",
    "promises",
    "reductions",
    "scratch",
    "shapes",
    "views",
]
