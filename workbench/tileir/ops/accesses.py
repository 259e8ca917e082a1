"""Loads and stores, through tiles of pointers and through views."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from workbench.tileir.dtypes import Array, held, is_float, wrapped
from workbench.tileir.ir import LOADS, Operation
from workbench.tileir.lanes import MemoryAccess
from workbench.tileir.ops.control import NO_WRITES
from workbench.tileir.ops.registry import OperationBuilder, step
from workbench.tileir.ops.views import Addressing
from workbench.tileir.state import BlockFrame, Step

_PADDINGS = {"zero": 0.0, "neg_zero": -0.0, "nan": np.nan, "pos_inf": np.inf, "neg_inf": -np.inf}
_INTEGER_POISON = np.array([0x5A5A5A5A5A5A5A5B])

_Locate = Callable[[BlockFrame], tuple[Array, Array | None]]


def _through_pointers(operation: Operation) -> _Locate:
    pointers, mask = operation.operand("pointers"), operation.optional("mask")

    def locate(frame: BlockFrame) -> tuple[Array, Array | None]:
        wanted = frame.values[mask.slot] if mask else None
        return frame.values[pointers.slot], None if wanted is None or wanted.all() else wanted

    return locate


def _through_view(operation: Operation) -> _Locate:
    view = operation.operand("view")
    addressing = Addressing(view.view)
    # Tile IR leaves a tile wholly outside its view undefined. The GPU pads or drops it like any other,
    # and real kernels count on that; only for a tile of one element does it leave the check out.
    unchecked = math.prod(view.view.tile_shape) == 1 and view.view.sparse_axis is None
    promised = [axis for axis, flag in enumerate(operation.attributes.get("inbounds", ())) if flag]

    def locate(frame: BlockFrame) -> tuple[Array, Array | None]:
        index = [frame.values[value.slot] for value in operation.groups["index"]]
        addresses, masks = addressing.locate(frame.values[view.slot], index)
        for axis in promised:
            if (inside := masks[axis]) is not None:
                deed = f"breaks the promise that the tile is within its array along axis {axis}"
                frame.run.report("promise", operation, frame.first_block(~inside), deed)
        partial = [mask for mask in masks if mask is not None]
        if not partial:
            return addresses, None
        mask = reduce(np.logical_and, partial)
        if not all(each.reshape(len(each), -1).any(axis=1).all() for each in partial):
            frame.run.strays.add(operation.place)
        if unchecked:
            verb = "reads" if operation.name in LOADS else "writes"
            deed = f"{verb} a tile of one element outside its array, which the GPU neither pads nor drops"
            frame.run.report("outside", operation, frame.first_block(~mask), deed)
        return addresses, mask

    return locate


def accessor(operation: Operation) -> Callable[[BlockFrame], MemoryAccess]:
    if view := operation.optional("view"):
        element, shape, locate = view.view.tensor.element, view.view.tile_shape, _through_view(operation)
    else:
        tile = operation.operand("pointers").tile
        element, shape, locate = tile.pointee, tile.shape, _through_pointers(operation)
    before = operation.optional("token")

    def access(frame: BlockFrame) -> MemoryAccess:
        addresses, mask = locate(frame)
        token = frame.values[before.slot] if before else None
        return MemoryAccess(
            operation,
            frame.blocks,
            frame.run,
            element,
            frame.spread(addresses, shape),
            None if mask is None else frame.spread(mask, shape),
            NO_WRITES if token is None else token,
        )

    return access


def undetermined(frame: BlockFrame, access: MemoryAccess, tile: Array) -> Array:
    """Marks the masked lanes, which hold zero, as undetermined."""
    if access.mask is None or not frame.run.poisons(access.operation):
        return tile
    poison = np.nan if is_float(access.element) else wrapped(_INTEGER_POISON, access.element)
    return np.where(access.mask, tile, np.asarray(poison, tile.dtype))


@step("load_ptr_tko", "load_view_tko")
def load(operation: Operation, builder: OperationBuilder) -> Step:
    prepare, (result, after) = accessor(operation), operation.results
    padding, view = operation.optional("padding"), operation.optional("view")
    mode = view.view.padding if view else None
    fixed = np.array(_PADDINGS[mode]).astype(held(result.tile.element)) if mode else None

    def run(frame: BlockFrame) -> None:
        access = prepare(frame)
        tile = frame.run.memory.load(access)
        if access.mask is not None and mode != "zero":
            fill = frame.values[padding.slot] if padding else fixed
            tile = undetermined(frame, access, tile) if fill is None else np.where(access.mask, tile, fill)
        frame.values[result.slot] = tile
        frame.values[after.slot] = frame.run.memory.token_after_load(access)

    return _with_short_cut(operation, run) if view and operation.attributes["order"] == "weak" else run


def _with_short_cut(operation: Operation, otherwise: Step) -> Step:
    view, before, (result, after) = operation.operand("view"), operation.optional("token"), operation.results
    addressing = Addressing(view.view)

    def run(frame: BlockFrame) -> None:
        values = frame.values
        boxes = addressing.boxes(values[view.slot], [values[each.slot] for each in operation.groups["index"]])
        tile = frame.run.memory.load_boxes(boxes) if boxes else None
        if tile is None:
            otherwise(frame)
        else:
            values[result.slot] = tile
            values[after.slot] = values[before.slot] if before else NO_WRITES

    return run


@step("store_ptr_tko", "store_view_tko")
def store(operation: Operation, builder: OperationBuilder) -> Step:
    prepare, value = accessor(operation), operation.operand("value")

    def run(frame: BlockFrame) -> None:
        frame.values[operation.result.slot] = frame.run.memory.store(prepare(frame), frame.values[value.slot])

    return run
