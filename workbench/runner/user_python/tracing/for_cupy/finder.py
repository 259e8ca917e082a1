"""Gives an import of CuPy the stand-in's modules, with the tracer's arrays in `cupy` itself."""

import importlib
import importlib.abc
from importlib.machinery import ModuleSpec
from types import ModuleType

from ..recording import outside


class CupyFinder(importlib.abc.Loader):
    """It imports NumPy only when it is asked, since a user of torch may have none."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in ("cupy", "cupy.random"):
            return ModuleSpec(name, self, is_package=True)
        if name.partition(".")[0] not in ("cupy", "cupyx"):
            return None
        from ...without_gpu.for_cupy.modules import find_spec

        return find_spec(name)

    def exec_module(self, module: ModuleType) -> None:
        from ...without_gpu.for_cupy.random import RANDOM
        from .functions import fill_module

        if module.__name__ == "cupy":
            fill_module(module)
        else:
            vars(module).update(dict.fromkeys(RANDOM, lambda *args, **keywords: outside("random numbers")))
