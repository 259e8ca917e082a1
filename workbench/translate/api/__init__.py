"""A handler for each function of cuda.tile. Importing a module registers its handlers."""

from workbench.translate.api import (
    arrays,
    atomics,
    attributes,
    elementwise,
    lanes,
    matmul,
    operators,
    records,
    reductions,
    shapes,
    static,
    tiles,
)
from workbench.translate.api.registry import call

__all__ = [
    "arrays",
    "atomics",
    "attributes",
    "call",
    "elementwise",
    "lanes",
    "matmul",
    "operators",
    "records",
    "reductions",
    "shapes",
    "static",
    "tiles",
]
