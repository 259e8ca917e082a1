"""Conversions between element types, by value and by bits."""

import numpy as np

from workbench.tileir.dtypes import BITS, Array, from_bits, held, integers, stored, to_bits, wrapped
from workbench.tileir.ir import Operation
from workbench.tileir.ops.registry import Function, function, unchanged
from workbench.tileir.rounding import nearest, rounded


def _elements(operation: Operation) -> tuple[str, str]:
    return operation.operands[0].tile.element, operation.result.tile.element


@function("exti", "trunci")
def resize(operation: Operation) -> Function:
    source, target = _elements(operation)
    signed = operation.attributes.get("signed", True)
    return lambda values: wrapped(integers(values, source, signed), target)


@function("ftof")
def float_to_float(operation: Operation) -> Function:
    source, target = _elements(operation)
    mode = operation.attributes["rounding"]
    if target == "f64":
        return lambda values: values.astype(np.float64)
    if source != "f64" and target == "f32":
        return unchanged
    if source != "f64" and mode == "nearest":
        return nearest(target)
    return lambda values: rounded(values, target, mode)


@function("itof")
def integer_to_float(operation: Operation) -> Function:
    source, target = _elements(operation)
    signed, mode = operation.attributes["signed"], operation.attributes["rounding"]
    if mode == "nearest" and target in ("f32", "f64"):
        return lambda values: integers(values, source, signed).astype(held(target))
    wide = np.longdouble if source == "i64" else np.float64
    return lambda values: rounded(integers(values, source, signed).astype(wide), target, mode)


@function("ftoi")
def float_to_integer(operation: Operation) -> Function:
    """Tile IR leaves values out of range undefined unless asked to saturate; the GPU saturates anyway.

    To a truth value, the GPU gives false only for zero.
    """
    source, target = _elements(operation)
    if target == "i1":
        return lambda values: values != 0
    signed = operation.attributes["signed"]
    bits = BITS[target] if operation.attributes.get("saturating") else max(BITS[target], 16)
    least, most = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    wide = np.longdouble if bits == 64 else np.float64
    for_nan = (
        1 << bits - 1 if 64 in (bits, BITS[source]) and not operation.attributes.get("saturating") else 0
    )

    def compute(values: Array) -> Array:
        clamped = np.clip(np.trunc(values).astype(wide), wide(least), wide(most))
        whole = clamped.astype(np.int64 if signed else np.uint64).view(np.uint64)
        return wrapped(np.where(values == values, whole, np.uint64(for_nan)), target)

    return compute


@function("bitcast")
def bitcast(operation: Operation) -> Function:
    source, target = _elements(operation)
    return unchanged if source == target else lambda values: from_bits(to_bits(values, source), target)


@function("pack", "unpack")
def repack(operation: Operation) -> Function:
    """Reads a flat tile's bytes as another element type. Of two 4-bit elements the first is the low one."""
    source, target = _elements(operation)
    size = operation.operands[0].tile.size

    def compute(values: Array) -> Array:
        full = np.broadcast_to(values, (len(values), size))
        data: Array = np.ascontiguousarray(to_bits(full, source)).view(np.uint8)
        if BITS[source] == 4:
            data = data[:, 0::2] | data[:, 1::2] << 4
        if BITS[target] == 4:
            return from_bits(np.stack([data & 15, data >> 4], axis=2).reshape(len(data), -1), target)
        return from_bits(data.view(f"u{stored(target).itemsize}"), target)

    return compute
