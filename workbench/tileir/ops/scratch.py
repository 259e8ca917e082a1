"""Memory that belongs to the kernel itself: its globals, and what a block allocates."""

import math

import numpy as np

from workbench.model.launches import ArraySpec
from workbench.tileir.dtypes import byte_size, dtype_of, from_constant, stored
from workbench.tileir.errors import MalformedBytecode
from workbench.tileir.ir import Operation
from workbench.tileir.ops.registry import OperationBuilder, step
from workbench.tileir.state import BlockFrame, Step


@step("get_global")
def get_global(operation: Operation, builder: OperationBuilder) -> Step:
    name = operation.attributes["name"]
    if name not in builder.entry.globals:
        raise MalformedBytecode(f"The Tile IR has no global {name!r}.")
    tile, data = builder.entry.globals[name].type, builder.entry.globals[name].data
    first = np.broadcast_to(from_constant(data, tile)[0], tile.shape).reshape(-1).astype(stored(tile.element))
    spec = ArraySpec(dtype_of(tile.element), first.shape, (1,), buffer=0)

    def run(frame: BlockFrame) -> None:
        address = frame.run.memory.own(name, f"the global {name}", spec, first.take)
        frame.values[operation.result.slot] = np.array([address], np.int64)

    return run


@step("alloca")
def allocate(operation: Operation, builder: OperationBuilder) -> Step:
    """Each block has a row of one array, with a gap after it that an overrun falls into."""
    element, count = operation.result.tile.pointee, operation.attributes["count"]
    row = 2 * count + -2 * count % max(operation.attributes["alignment"], 1)

    def run(frame: BlockFrame) -> None:
        spec = ArraySpec(dtype_of(element), (math.prod(frame.run.grid), count), (row, 1), buffer=0)
        address = frame.run.memory.own(operation, "the allocated memory", spec, np.zeros_like)
        frame.values[operation.result.slot] = address + frame.blocks * (row * byte_size(element))

    return run
