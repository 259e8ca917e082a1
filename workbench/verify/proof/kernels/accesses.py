"""Reads a view, a load, a store or an atomic operation of one side."""

import math
from typing import Any

import numpy as np

from workbench.tileir import ir
from workbench.tileir.dtypes import BITS, held, is_float
from workbench.verify.proof.kernels.elementwise import number_of
from workbench.verify.proof.kernels.memory import SymbolicAccess, View
from workbench.verify.proof.kernels.side import ProofSide
from workbench.verify.proof.kernels.tiles import Lane, SymbolicTile, any_lane
from workbench.verify.proof.symbolic.terms import Formula, integer_range

_PADDINGS = {"zero": 0.0, "neg_zero": -0.0, "nan": math.nan, "pos_inf": math.inf, "neg_inf": -math.inf}


def view_of(side: ProofSide, operation: ir.Operation) -> View:
    kind = operation.result.type
    assert isinstance(kind, ir.TensorView)
    if operation.operand("base").tile.pointee != kind.element:
        raise side.unproved("the proof does not follow a view of another element type", operation)
    given = (side.number(operation, value) for value in operation.operands[1:])
    numbers = tuple(next(given) if n is None else side.terms.of(n) for n in kind.shape + kind.strides)
    return View(
        side.values[operation.operand("base")], numbers[: len(kind.shape)], numbers[len(kind.shape) :]
    )


def access_of(side: ProofSide, operation: ir.Operation) -> SymbolicAccess:
    given: dict[str, Any] = {
        role: side.values.get(group[0]) for role, group in operation.groups.items() if group
    }
    if "view" in given:
        offsets, mask = _through_view(side, operation, given["view"])
        kind = operation.operand("view").view
        element, padding = kind.tensor.element, None
        if kind.padding and (is_float(element) or kind.padding == "zero"):
            fill = number_of(side.terms, np.array([_PADDINGS[kind.padding]]).astype(held(element)), element)
            padding = side.uniform(element, offsets.shape, fill)
    else:
        offsets, padding = given["pointers"], given.get("padding")
        mask = given.get("mask") or side.uniform("i1", offsets.shape, side.terms.true)
        element = operation.operand("pointers").tile.pointee
    if offsets.array is None:
        raise side.unproved("an array is used that the launcher does not pass on as it is", operation)
    operands: dict[str, SymbolicTile] = {role: given[role] for role in ("value", "expected") if role in given}
    version = side.version if offsets.array.name in side.written else ""
    return SymbolicAccess(
        operation, side.guard, offsets.array, element, offsets, mask, operands, padding, version
    )


def _through_view(side: ProofSide, operation: ir.Operation, view: View) -> tuple[SymbolicTile, SymbolicTile]:
    kind, terms, arithmetic = operation.operand("view").view, side.terms, side.arithmetic(operation)
    index: list[SymbolicTile] = [side.values[value] for value in operation.groups["index"]]

    def positions(lane: Lane) -> list[Formula]:
        return [
            arithmetic.read(tile.at((i,) if tile.shape else ()), tile.element) * (1 if tile.shape else step)
            + (0 if tile.shape else i)
            for tile, step, i in zip(index, kind.steps, lane, strict=True)
        ]

    def inside(lane: Lane) -> list[Formula]:
        return [
            at.within(0, view.shape[axis] - 1) for at, axis in zip(positions(lane), kind.axes, strict=True)
        ]

    def offset(lane: Lane) -> Formula:
        steps = (at * view.strides[axis] for at, axis in zip(positions(lane), kind.axes, strict=True))
        return sum(steps, view.base.at(()))

    lane = any_lane(terms, kind.tile_shape)
    starts = positions(tuple(i if tile.shape else terms.of(0) for i, tile in zip(lane, index, strict=True)))
    fit = (at.within(*integer_range(BITS[tile.element])) for at, tile in zip(starts, index, strict=True))
    side.promise(terms.all(fit), operation, "a tile's coordinates do not overflow")
    side.promise(
        terms.all(n >= 0 for n in view.shape + view.strides), operation, "a view has no negative size"
    )
    # The GPU does not check a tile of one element.
    unchecked = math.prod(kind.tile_shape) == 1 and kind.sparse_axis is None
    flags = [unchecked or bool(flag) for flag in operation.attributes.get("inbounds") or [0] * len(index)]
    promised = (test for test, flag in zip(inside(lane), flags, strict=True) if flag)
    side.promise(terms.all(promised), operation, "an unchecked tile is inside its array")

    def mask(lane: Lane) -> Formula:
        return terms.all(test for test, flag in zip(inside(lane), flags, strict=True) if not flag)

    return SymbolicTile(terms, "ptr", kind.tile_shape, offset, view.base.array), SymbolicTile(
        terms, "i1", kind.tile_shape, mask
    )
