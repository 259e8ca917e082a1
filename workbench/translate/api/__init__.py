"""A handler for each function of cuda.tile. Importing a module registers its handlers."""

from workbench.translate.api import (  # noqa: F401
    arrays,
    atomics,
    attributes,
    elementwise,
    gathers,
    loads_and_stores,
    matmul,
    objects,
    operators,
    python_builtins,
    reductions,
    shapes,
)
from workbench.translate.api.registry import call

__all__ = ["call"]
