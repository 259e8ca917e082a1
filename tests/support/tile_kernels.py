"""Launches of the kernels that lie beside the interpreter's tests, compiled by cuda.tile."""

import math
from dataclasses import replace
from pathlib import Path

from workbench.kernels.facts import KernelRef
from workbench.kernels.records import ArraySpec, Fill, Launch
from workbench.kernels.signature import check_launch

FOLDER = Path(__file__).parents[1] / "tileir"


def array(dtype, *shape, strides=None, buffer=None, offset=0, **fill):
    strides = strides or tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return ArraySpec(dtype, shape, strides, buffer, offset, Fill(**fill))


def launch(kernel, grid, **args):
    """Arrays without a buffer number get their own, from 0 on."""
    numbers = iter(range(100))

    def placed(value):
        if isinstance(value, tuple):
            return tuple(map(placed, value))
        return replace(value, buffer=next(numbers)) if getattr(value, "buffer", 0) is None else value

    grid = (*grid, 1, 1)[:3] if isinstance(grid, tuple) else (grid, 1, 1)
    return Launch(kernel, grid, {name: placed(value) for name, value in args.items()})


def compiled(loader, launch, folder=FOLDER):
    facts = loader.facts(KernelRef(launch.kernel, str(folder)))
    return loader.compile(facts, check_launch(facts, launch))
