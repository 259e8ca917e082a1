"""Float arithmetic. The basic operations round once, exactly; approximate modes give the precise result."""

from collections.abc import Callable

import numpy as np

from workbench.tileir.dtypes import Array, integers
from workbench.tileir.ir import Operation
from workbench.tileir.ops.registry import Function, function
from workbench.tileir.rounding import exact_product, exact_sum, flushed, nearest, rounded

_Exact = Callable[..., tuple[Array, Array]]


def _exact_quotient(left: Array, right: Array) -> tuple[Array, Array]:
    quotient = left / right
    product, lost = exact_product(quotient, right)
    return quotient, ((left - product) - lost) * np.sign(right)


def _exact_root(values: Array) -> tuple[Array, Array]:
    root = np.sqrt(values)
    product, lost = exact_product(root, root)
    return root, (values - product) - lost


def _exact_fma(left: Array, right: Array, addend: Array) -> tuple[Array, Array]:
    product, product_lost = exact_product(left, right)
    total, sum_lost = exact_sum(product, addend)
    lost, least = exact_sum(sum_lost, product_lost)
    corrected, remainder = exact_sum(total, lost)
    return np.where(np.isfinite(lost) & (lost != 0), corrected, total), remainder + least


_BASIC: dict[str, tuple[Function, _Exact]] = {
    "addf": (np.add, exact_sum),
    "subf": (np.subtract, lambda left, right: exact_sum(left, -right)),
    "mulf": (np.multiply, exact_product),
    "divf": (np.divide, _exact_quotient),
    "sqrt": (np.sqrt, _exact_root),
}


def _approximate_quotient(left: Array, right: Array) -> Array:
    """The GPU multiplies by the reciprocal, which is zero where it would be subnormal."""
    quotient: Array = left / np.where(np.abs(right) > 2.0**126, right * np.inf, right)
    return quotient


_LIBRARY: dict[str, Function] = {
    **{name: getattr(np, name) for name in ("cos", "cosh", "exp", "exp2", "log", "log2", "sin", "sinh")},
    **{"tan": np.tan, "tanh": np.tanh, "atan2": np.arctan2, "pow": np.power, "remf": np.fmod},
    "rsqrt": lambda values: 1 / np.sqrt(values),
}
_EXACT: dict[str, Function] = {"absf": np.abs, "negf": np.negative, "ceil": np.ceil, "floor": np.floor}
COMPARISONS: dict[str, Function] = {
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less},
    **{"le": np.less_equal, "gt": np.greater, "ge": np.greater_equal},
}
_OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


def _flushing(operation: Operation, compute: Function) -> Function:
    if not operation.attributes.get("ftz") or operation.result.tile.element != "f32":
        return compute
    return lambda *operands: flushed(compute(*map(flushed, operands)))


def _to_nearest(operation: Operation, compute: Function) -> Function:
    element = operation.result.tile.element
    if element in ("f32", "f64"):
        return _flushing(operation, compute)
    narrow = nearest(element)
    return lambda *operands: narrow(compute(*operands))


def _exactly(operation: Operation, exact: _Exact) -> Function:
    element, mode = operation.result.tile.element, operation.attributes["rounding"]
    wide = np.longdouble if element == "f64" else np.float64
    # A sum that cancels is -0 only when rounding down; negating its terms and itself gives that.
    signs = (
        {"addf": (-1, -1), "subf": (-1, -1), "fma": (-1, 1, -1)}.get(operation.name)
        if mode == "down"
        else None
    )

    def compute(*operands: Array) -> Array:
        widened = [operand.astype(wide) for operand in operands]
        if signs:
            result, remainder = exact(*(sign * value for sign, value in zip(signs, widened, strict=True)))
            return -rounded(result, element, "up", remainder)
        result, remainder = exact(*widened)
        return rounded(result, element, mode, remainder)

    return compute


@function(*_BASIC)
def basic(operation: Operation) -> Function:
    plain, exact = _BASIC[operation.name]
    if (operation.name, operation.attributes["rounding"]) == ("divf", "approx"):
        plain = _approximate_quotient
    if operation.attributes["rounding"] in ("nearest", "approx", "full"):
        return _to_nearest(operation, plain)
    return _flushing(operation, _exactly(operation, exact))


@function("fma")
def fused_multiply_add(operation: Operation) -> Function:
    element = operation.result.tile.element
    slow = _exactly(operation, _exact_fma)
    if operation.attributes["rounding"] != "nearest" or element == "f64":
        return _flushing(operation, slow)
    narrow = nearest(element)

    def compute(left: Array, right: Array, addend: Array) -> Array:
        # The product is exact in float64. Rounding the sum twice can go wrong only at a tie.
        total = np.multiply(left, right, dtype=np.float64) + addend
        single = total.astype(np.float32)
        if element == "f32":
            doubtful = total.view(np.int64) & 0x1FFFFFFF == 0x10000000
        else:
            doubtful = (single.view(np.int32) & 0xFFF == 0) & (single != total)
        result = narrow(single)
        if doubtful.any():
            operands = (np.broadcast_to(operand, total.shape)[doubtful] for operand in (left, right, addend))
            result[doubtful] = slow(*operands)
        return result

    return _flushing(operation, compute)


@function(*_LIBRARY)
def library(operation: Operation) -> Function:
    return _to_nearest(operation, _LIBRARY[operation.name])


@function(*_EXACT)
def needs_no_rounding(operation: Operation) -> Function:
    return _EXACT[operation.name]


@function("fpowi")
def integer_power(operation: Operation) -> Function:
    exponent_type = operation.operand("y").tile.element

    def compute(base: Array, exponent: Array) -> Array:
        whole = integers(exponent, exponent_type, signed=exponent_type != "i1")
        return np.asarray(np.power(base, whole, dtype=np.float64), base.dtype)

    return _to_nearest(operation, compute)


def extreme_ufunc(operation: Operation) -> np.ufunc:
    if operation.attributes["propagate_nan"]:
        return np.maximum if operation.name == "maxf" else np.minimum
    return np.fmax if operation.name == "maxf" else np.fmin


@function("maxf", "minf")
def extreme(operation: Operation) -> Function:
    pick = extreme_ufunc(operation)
    # The GPU counts -0 as less than +0, where NumPy gives either.
    join = np.bitwise_and if operation.name == "maxf" else np.bitwise_or

    def compute(left: Array, right: Array) -> Array:
        bits = f"i{left.itemsize}"
        result: Array = pick(left, right)
        ties = left == right
        return (
            np.where(ties, join(left.view(bits), right.view(bits)).view(left.dtype), result)
            if ties.any()
            else result
        )

    return _flushing(operation, compute)


@function("cmpf")
def compare(operation: Operation) -> Function:
    predicate, ordered = operation.attributes["predicate"], operation.attributes["ordered"]
    if ordered != (predicate == "ne"):
        return COMPARISONS[predicate]
    if predicate in _OPPOSITES:
        opposite = COMPARISONS[_OPPOSITES[predicate]]
        return lambda left, right: ~opposite(left, right)
    if ordered:
        return lambda left, right: (left < right) | (left > right)
    return lambda left, right: ~((left < right) | (left > right))
