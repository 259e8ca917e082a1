"""Bounds on the lanes of integer and pointer tiles, at a cost that does not grow with the tile.

A tile of several elements is held as its least and greatest value for each block, in float64,
which is exact for all addresses. One that nothing is known about has the bounds of its type.
"""

from collections.abc import Callable

import numpy as np

from workbench.tileir.dtypes import BITS, Array, byte_size, from_constant, is_float
from workbench.tileir.ir import Operation, Tile, Value
from workbench.tileir.ops.registry import Function

Bounds = tuple[Array, Array]
_EXACT_UP_TO = 2.0**53
_KEEPING = frozenset(
    {"assume", "broadcast", "reshape", "permute", "trunci", "int_to_ptr", "ptr_to_int", "ptr_to_ptr"}
)
_MODELLED = _KEEPING | {
    *("constant", "iota", "addi", "subi", "muli", "offset", "exti", "select", "cat"),
    *("maxi", "mini", "divi", "remi", "andi", "shli", "shri"),
}


def is_wide(value: Value) -> bool:
    return isinstance(value.type, Tile) and value.type.size > 1


def bounds_of(value: Value, held: Array) -> Bounds:
    if is_wide(value):
        return held[:, 0], held[:, 1]
    exact = held.reshape(len(held)).astype(np.float64)
    return exact, exact


def bounded_operands(operation: Operation) -> tuple[Value, ...]:
    """The operands that the bounds of the operation's wide result depend on."""
    element = operation.results[0].tile.element
    if operation.name not in _MODELLED or is_float(element) or element == "i1":
        return ()
    if operation.name == "select":
        return operation.operands[1:]
    return operation.operands if operation.operands[:1] and _is_number(operation.operands[0]) else ()


def _is_number(value: Value) -> bool:
    return value.tile.element != "i1"


def bounding(operation: Operation) -> Function:
    """From the `bounded_operands` to the bounds of the result."""
    tile, operands = operation.results[0].tile, bounded_operands(operation)
    limit = 2.0 ** (BITS[tile.element] - 1)
    modelled = bool(operands) or (operation.name in ("constant", "iota") and not is_float(tile.element))
    rule = _rule(operation) if modelled else None

    def compute(*held: Array) -> Array:
        if rule is None:
            return np.array([[-limit, limit - 1]])
        low, high = np.broadcast_arrays(*rule(*map(bounds_of, operands, held)))
        trusted = min(limit, _EXACT_UP_TO)
        known = (low >= -trusted) & (high < trusted)
        return np.stack([np.where(known, low, -limit), np.where(known, high, limit - 1)], axis=1)

    return compute


def product(left: Bounds, right: Bounds) -> Bounds:
    corners = np.broadcast_arrays(*(a * b for a in left for b in right))
    return np.min(corners, axis=0), np.max(corners, axis=0)


def _if(valid: Array, low: Array, high: Array) -> Bounds:
    return np.where(valid, low, -np.inf), np.where(valid, high, np.inf)


def _rule(operation: Operation) -> Callable[..., Bounds]:
    tile, name = operation.result.tile, operation.name
    if name in _KEEPING:
        return lambda x: x
    if name == "constant":
        values = from_constant(operation.attributes["data"], tile).astype(np.float64)
        return lambda: (values.min().reshape(1), values.max().reshape(1))
    if name == "iota":
        return lambda: (np.zeros(1), np.full(1, tile.size - 1.0))
    if name == "offset":
        size = byte_size(tile.pointee)
        return lambda x, y: (x[0] + y[0] * size, x[1] + y[1] * size)
    rule = _RULES[name]
    if operation.attributes.get("signed", True):
        return rule

    def where_signs_agree(*operands: Bounds) -> Bounds:
        least = np.min(np.broadcast_arrays(*(low for low, _ in operands)), axis=0)
        return _if(least >= 0, *rule(*operands))

    return where_signs_agree


def _quotient(x: Bounds, y: Bounds) -> Bounds:
    corners = np.broadcast_arrays(*(a / b for a in x for b in y))
    return _if(y[0] > 0, np.floor(np.min(corners, axis=0)), np.ceil(np.max(corners, axis=0)))


def _either(x: Bounds, y: Bounds) -> Bounds:
    return np.minimum(x[0], y[0]), np.maximum(x[1], y[1])


def _masked(x: Bounds, y: Bounds) -> Bounds:
    high = np.minimum(np.where(x[0] >= 0, x[1], np.inf), np.where(y[0] >= 0, y[1], np.inf))
    return np.zeros(1), high


_RULES: dict[str, Callable[..., Bounds]] = {
    "exti": lambda x: x,
    "addi": lambda x, y: (x[0] + y[0], x[1] + y[1]),
    "subi": lambda x, y: (x[0] - y[1], x[1] - y[0]),
    "muli": product,
    "maxi": lambda x, y: (np.maximum(x[0], y[0]), np.maximum(x[1], y[1])),
    "mini": lambda x, y: (np.minimum(x[0], y[0]), np.minimum(x[1], y[1])),
    "divi": _quotient,
    "remi": lambda x, y: _if(y[0] > 0, np.where(x[0] >= 0, 0, 1 - y[1]), np.where(x[1] > 0, y[1] - 1, 0)),
    "andi": _masked,
    "shli": lambda x, y: _if(y[0] >= 0, *product(x, (2 ** y[0], 2 ** y[1]))),
    "shri": lambda x, y: _if(y[0] >= 0, *_quotient(x, (2 ** y[0], 2 ** y[1]))),
    "select": _either,
    "cat": _either,
}
