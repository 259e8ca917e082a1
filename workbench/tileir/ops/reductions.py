"""Reductions and scans. Their body runs on whole arrays of pairs, as if each pair were a block."""

from collections.abc import Callable

import numpy as np

from workbench.tileir.dtypes import Array, unsigned
from workbench.tileir.errors import UnknownOperation
from workbench.tileir.ir import ACCESSES, Operation
from workbench.tileir.ops.floats import extreme_ufunc
from workbench.tileir.ops.registry import OperationBuilder, step
from workbench.tileir.ops.shapes import full
from workbench.tileir.state import BlockFrame, Step

_Combine = Callable[[BlockFrame, list[Array], list[Array]], list[Array]]
_INTEGER_UFUNCS: dict[str, np.ufunc] = {
    **{"addi": np.add, "muli": np.multiply, "maxi": np.maximum, "mini": np.minimum},
    **{"andi": np.bitwise_and, "ori": np.bitwise_or, "xori": np.bitwise_xor},
}


def _ufunc(operation: Operation) -> np.ufunc | None:
    """NumPy's own loop for the body, if there is one that rounds and wraps as the body does."""
    region = operation.regions[0]
    if len(region.operations) != 2 or len(region.arguments) != 2:
        return None
    inner, end = region.operations
    if set(inner.operands) != set(region.arguments) or end.operands != inner.results:
        return None
    attributes, element = inner.attributes, inner.result.tile.element
    if attributes.get("ftz") or attributes.get("overflow", "none") != "none":
        return None
    if inner.name in ("maxf", "minf"):
        return extreme_ufunc(inner)
    if inner.name in ("addf", "mulf") and element in ("f32", "f64") and attributes["rounding"] == "nearest":
        return np.add if inner.name == "addf" else np.multiply
    if element in ("i1", "i4") or not attributes.get("signed", True):
        return None
    return _INTEGER_UFUNCS.get(inner.name)


def _combiner(operation: Operation, builder: OperationBuilder) -> _Combine:
    region = operation.regions[0]
    if any(inner.regions or inner.name in ACCESSES for inner in region.operations):
        raise UnknownOperation(f"The CPU check cannot run branches or loads within `{operation.name}`.")
    body = builder.body(region, {})
    captures = [value.slot for value in region.captures]

    def combine(frame: BlockFrame, earlier: list[Array], later: list[Array]) -> list[Array]:
        shape = later[0].shape
        owners = np.arange(shape[0]).repeat(later[0].size // shape[0])
        pairs = frame.only(owners, captures)
        for position, (left, right) in enumerate(zip(earlier, later, strict=True)):
            pairs.values[region.arguments[2 * position].slot] = left.reshape(-1)
            pairs.values[region.arguments[2 * position + 1].slot] = right.reshape(-1)
        return [np.broadcast_to(value, len(owners)).reshape(shape) for value in body(pairs)[0].values]

    return combine


def _rows(frame: BlockFrame, operation: Operation) -> list[Array]:
    """The operands, with the axis to combine along last."""
    shape, axis = operation.operands[0].tile.shape, operation.attributes["axis"] + 1
    return [np.moveaxis(frame.spread(frame.values[v.slot], shape), axis, -1) for v in operation.operands]


def _reduced(ufunc: np.ufunc, tile: Array, axis: int) -> Array:
    """The GPU never combines the identity, and counts -0 as less than +0."""
    if tile.dtype.kind == "f" and ufunc is np.add:
        return np.asarray(np.add.reduce(tile, axis, initial=-0.0))
    result: Array = ufunc.reduce(tile, axis, tile.dtype)
    if tile.dtype.kind == "f" and ufunc is not np.multiply and not result.all():
        zero = tile.dtype.type(-0.0 if ufunc in (np.fmin, np.minimum) else 0.0)
        present = (unsigned(tile) == unsigned(np.asarray(zero))).any(axis)
        result = np.where((result == 0) & present, zero, result)
    return result


@step("reduce")
def reduce(operation: Operation, builder: OperationBuilder) -> Step:
    ufunc, combine = _ufunc(operation), _combiner(operation, builder)
    source, axis = operation.operands[0], operation.attributes["axis"] + 1

    def by_ufunc(frame: BlockFrame) -> None:
        assert ufunc
        # One layout means one order of summing, however the operand came about.
        tile = np.ascontiguousarray(full(frame.values[source.slot], source.tile.shape))
        frame.values[operation.result.slot] = _reduced(ufunc, tile, axis)

    def by_halves(frame: BlockFrame) -> None:
        rows = _rows(frame, operation)
        while rows[0].shape[-1] > 1:
            rows = combine(frame, [row[..., 0::2] for row in rows], [row[..., 1::2] for row in rows])
        for result, row in zip(operation.results, rows, strict=True):
            frame.values[result.slot] = row[..., 0]

    return by_ufunc if ufunc else by_halves


@step("scan")
def scan(operation: Operation, builder: OperationBuilder) -> Step:
    ufunc, combine = _ufunc(operation), _combiner(operation, builder)
    direction = -1 if operation.attributes["reverse"] else 1

    def run(frame: BlockFrame) -> None:
        rows = [row[..., ::direction].copy() for row in _rows(frame, operation)]
        if ufunc and (rows[0].dtype.kind != "f" or ufunc not in (np.add, np.multiply)):
            rows = [ufunc.accumulate(rows[0], -1, rows[0].dtype)]
        else:
            # Doubling the distance keeps rounding errors as small as a parallel scan's.
            for power in range((rows[0].shape[-1] - 1).bit_length()):
                distance = 1 << power
                sums = combine(frame, [r[..., :-distance] for r in rows], [r[..., distance:] for r in rows])
                for row, total in zip(rows, [total.copy() for total in sums], strict=True):
                    row[..., distance:] = total
        for result, row in zip(operation.results, rows, strict=True):
            frame.values[result.slot] = np.moveaxis(
                row[..., ::direction], -1, operation.attributes["axis"] + 1
            )

    return run
