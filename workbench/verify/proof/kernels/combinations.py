"""Reductions, scans and matrix products, whose results are unknown but equal for equal operands."""

from workbench.tileir import ir
from workbench.verify.proof.kernels.elementwise import modes_of
from workbench.verify.proof.kernels.side import Combination, ProofSide, Value
from workbench.verify.proof.kernels.tiles import SymbolicTile, long_axes, unknown
from workbench.verify.proof.symbolic.terms import Formula


def combined(side: ProofSide, operation: ir.Operation) -> list[Value]:
    operands: list[SymbolicTile] = [side.values[value] for value in operation.operands]
    modes, shapes = modes_of(operation), [value.tile.shape for value in operation.results]
    order: list[int] = []
    if any(tile.element == "ptr" for tile in operands):
        raise side.unproved("the proof does not follow pointers through it", operation)
    if operation.regions:
        # The axis comes first and unit axes go, since neither bears on the result.
        axis, shape = modes.pop("axis"), operands[0].shape
        order = [axis, *(other for other in range(len(shape)) if other != axis)]
        rest = long_axes(shape[:axis] + shape[axis + 1 :])
        operands = [tile.permuted(order).reshaped((shape[axis], *rest)) for tile in operands]
        shapes = [operands[0].shape if operation.name == "scan" else rest for _ in shapes]
        modes["body"] = _body(side, operation)
    elements = [value.tile.element for value in operation.operands + operation.results]
    kind = operation.name, *modes.items(), *elements, *(tile.shape for tile in operands), *shapes
    name = side.combine(Combination(operation, kind, operands))
    results: list[Value] = []
    for value, shape in zip(operation.results, shapes, strict=True):
        tile, wanted = (
            unknown(side.terms, (name, len(results)), value.tile.element, shape),
            value.tile.shape,
        )
        if operation.name == "scan":
            tile = tile.reshaped(tuple(wanted[axis] for axis in order))
            tile = tile.permuted([order.index(axis) for axis in range(len(order))])
        results.append(tile.reshaped(wanted))
    return results


def _body(side: ProofSide, operation: ir.Operation) -> tuple[Formula, ...]:
    (region,) = operation.regions
    if any(
        inner.regions
        or inner.name in (*ir.ACCESSES, "assume", "assert")
        or inner.attributes.get("overflow", "none") != "none"
        for inner in region.operations
    ):
        raise side.unproved("the proof does not follow such a function of two elements", operation)
    for position, value in enumerate(region.arguments):
        side.values[value] = unknown(
            side.terms, ("operand", position, value.tile.element), value.tile.element, ()
        )
    (end,) = side.region(region)
    return tuple(value.at(()) for value in end.values if isinstance(value, SymbolicTile))
