"""Matrix products, summed by BLAS at the accumulator's precision or better."""

from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.tileir.dtypes import Array, integers, wrapped
from workbench.tileir.ir import Operation
from workbench.tileir.ops.registry import Function, function
from workbench.tileir.ops.shapes import full
from workbench.tileir.rounding import nearest


@cache
def _keep_blas_to_one_thread() -> None:
    """On products as small as tiles, its other threads only spin and slow the checks that run beside."""
    threadpool_limits(1, user_api="blas")


def _product(operation: Operation) -> Function:
    _keep_blas_to_one_thread()
    left_shape, right_shape = (value.tile.shape for value in operation.operands[:2])
    # One layout means one order of summing, however the operands came about.
    return lambda left, right: np.matmul(
        np.ascontiguousarray(full(left, left_shape)), np.ascontiguousarray(full(right, right_shape))
    )


@function("mmaf")
def float_product(operation: Operation) -> Function:
    product, narrow = _product(operation), nearest(operation.result.tile.element)
    if operation.operands[0].tile.element != "tf32":
        return lambda left, right, total: narrow(product(left, right) + total)

    def shortened(values: Array) -> Array:
        """Tensor cores ignore the low bits, which a load or a bitcast may have left set."""
        return (values.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)

    return lambda left, right, total: product(shortened(left), shortened(right)) + total


@function("mmaf_scaled")
def scaled_product(operation: Operation) -> Function:
    product, narrow = _product(operation), nearest(operation.result.tile.element)
    left_shape, _, _, left_scales, right_scales = (value.tile.shape for value in operation.operands)
    group = left_shape[-1] // left_scales[-1]

    def compute(left: Array, right: Array, total: Array, left_scale: Array, right_scale: Array) -> Array:
        left = left * full(left_scale, left_scales).repeat(group, axis=-1)
        right = right * full(right_scale, right_scales).repeat(group, axis=-2)
        return narrow(product(left, right) + total)

    return compute


@function("mmai")
def integer_product(operation: Operation) -> Function:
    """Float64 holds every sum of 8-bit products exactly. The total wraps around, as on the GPU."""
    product, element = _product(operation), operation.operands[0].tile.element
    left_signed, right_signed = operation.attributes["x_signed"], operation.attributes["y_signed"]

    def compute(left: Array, right: Array, total: Array) -> Array:
        left = integers(left, element, left_signed).astype(np.float64)
        right = integers(right, element, right_signed).astype(np.float64)
        return wrapped(product(left, right).astype(np.int64) + total, "i32")

    return compute
