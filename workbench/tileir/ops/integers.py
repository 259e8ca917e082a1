"""Integer and pointer arithmetic. Results wrap around. The compiler watches for division by zero."""

import numpy as np

from workbench.tileir.dtypes import BITS, Array, byte_size, integers, wrapped
from workbench.tileir.errors import UnknownOperation
from workbench.tileir.ir import Operation
from workbench.tileir.ops.floats import COMPARISONS
from workbench.tileir.ops.registry import Function, function

_BITWISE: dict[str, Function] = {"andi": np.bitwise_and, "ori": np.bitwise_or, "xori": np.bitwise_xor}
ARITHMETIC: dict[str, Function] = {
    **{"addi": np.add, "subi": np.subtract, "muli": np.multiply, "negi": np.negative, "absi": np.abs},
    **{"maxi": np.maximum, "mini": np.minimum, "shli": np.left_shift, "shri": np.right_shift},
}


def _truncating_quotient(left: Array, right: Array) -> Array:
    quotient: Array = left // right
    if left.min() >= 0 and right.min() >= 0:
        return quotient
    quotient += (quotient * right != left) & ((left < 0) != (right < 0)) & (right != 0)
    return quotient


def _ceiling_quotient(left: Array, right: Array) -> Array:
    quotient: Array = left // right
    quotient += (quotient * right != left) & (right != 0)
    return quotient


_DIVISIONS: dict[str, Function] = {
    "zero": _truncating_quotient,
    "down": np.floor_divide,
    "up": _ceiling_quotient,
}


def _on_numbers(operation: Operation, compute: Function) -> Function:
    element, signed = operation.result.tile.element, operation.attributes.get("signed", True)
    if signed and BITS[element] >= 8:
        return compute
    return lambda *operands: wrapped(compute(*(integers(x, element, signed) for x in operands)), element)


@function(*_BITWISE)
def bitwise(operation: Operation) -> Function:
    return _BITWISE[operation.name]


@function(*ARITHMETIC)
def arithmetic(operation: Operation) -> Function:
    return _on_numbers(operation, ARITHMETIC[operation.name])


@function("divi")
def divide(operation: Operation) -> Function:
    mode = operation.attributes["rounding"]
    if mode not in _DIVISIONS:
        raise UnknownOperation(f"The CPU check cannot divide integers in the rounding mode `{mode}`.")
    return _on_numbers(operation, _DIVISIONS[mode])


@function("remi")
def remainder(operation: Operation) -> Function:
    return _on_numbers(operation, lambda left, right: left - _truncating_quotient(left, right) * right)


@function("mulhii")
def multiply_high(operation: Operation) -> Function:
    element = operation.result.tile.element
    wide = object if element == "i64" else np.uint64

    def compute(left: Array, right: Array) -> Array:
        left, right = (integers(x, element, signed=False).astype(wide) for x in (left, right))
        return wrapped((left * right >> BITS[element]).astype(np.uint64), element)

    return compute


@function("cmpi")
def compare(operation: Operation) -> Function:
    element, signed = operation.operands[0].tile.element, operation.attributes["signed"]
    test = COMPARISONS[operation.attributes["predicate"]]
    return lambda left, right: test(integers(left, element, signed), integers(right, element, signed))


@function("offset")
def offset(operation: Operation) -> Function:
    size = byte_size(operation.result.tile.pointee)
    element = operation.operand("y").tile.element
    return lambda pointers, steps: (
        pointers + np.multiply(integers(steps, element, True), size, dtype=np.int64)
    )
