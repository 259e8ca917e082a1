"""Launches of the kernels that lie beside the interpreter's tests, compiled by cuda.tile."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.base.errors import Place
from workbench.model.facts import KernelRef
from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.runner.numbers.seeded_data import element_positions
from workbench.source.signature import check_launch
from workbench.tileir.dtypes import numpy_dtype
from workbench.tileir.interpreter import Interpreter
from workbench.verify.cpu.seeded_memory import SeededMemory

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


def compiled(loader, launch, arch="sm_90", folder=FOLDER):
    facts = loader.facts(KernelRef(launch.kernel, str(folder)))
    return loader.compile(facts, check_launch(facts, launch), arch)


def line_of(module, comment):
    """The place of the line that ends with this comment."""
    path = FOLDER / f"{module}.py"
    (number,) = [n for n, line in enumerate(path.read_text().split("\n"), 1) if line.endswith(f"# {comment}")]
    return Place(str(path), number)


class Prepared:
    """A launch that is ready to be run on seeded data."""

    def __init__(self, launch, program):
        self.launch, self.program = launch, program
        self.memory, self.interpreter = SeededMemory(launch, 0), Interpreter(program)

    def run(self, *blocks, **options):
        return self.interpreter.run(self.memory.inputs, *blocks, **options)

    def hazards(self):
        return [(hazard.kind, hazard.place) for hazard in self.run().hazards]

    def before(self, name):
        spec = self.launch.args[name]
        bits = self.memory.before(spec.buffer, element_positions(np, spec))
        return bits.view(numpy_dtype(spec.dtype)).reshape(spec.shape)

    def written(self, name, **options):
        return self.run(**options).writes[self.launch.args[name].buffer].values
