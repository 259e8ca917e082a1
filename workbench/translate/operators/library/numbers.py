"""Python's functions on numbers."""

import functools
import math
from collections.abc import Callable
from typing import Any

from workbench.translate.operators import containers
from workbench.translate.operators.arithmetic import arithmetic, number
from workbench.translate.operators.branches import as_flag, is_natural
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.comparisons import truth
from workbench.translate.operators.conversions import type_of
from workbench.translate.operators.kinds import BOOL, FLOAT, INT, NUMPY_FLOAT
from workbench.translate.operators.library.registry import HANDLERS, handles
from workbench.translate.operators.tree import Effect, code
from workbench.translate.operators.values import Dyn, Items, Known, Library, Value, is_tensor

_FLOAT_TESTS = {"isnan": "is_nan", "isinf": "is_infinite", "isfinite": "is_finite"}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "truediv": "/", "mod": "%"}


def _folded(b: Builder, function: Callable[..., Any], *args: Known) -> Known:
    try:
        return Known(function(*(each.value for each in args)))
    except (ArithmeticError, TypeError, ValueError) as error:
        b.fail(str(error))


def read(b: Builder, tensor: Dyn, holds: str = "") -> Dyn:
    """The array's only element, as what it `holds` if that is known, and else as a float."""
    holds = holds or tensor.type.flavour or "float"
    [type] = [each for each in map(type_of, map(Known, (True, 0, 0.0))) if each and each.kind == holds]
    return b.result(type, code(f"{{}}.item_{holds}({{}})?", tensor.code, b.gpu, effect=Effect.WRITES))


@handles("builtins.int", "math.trunc", "operator.index")
def to_int(b: Builder, value: Value) -> Value:
    value = b.given(value, INT)
    value = read(b, b.tensor(value)) if is_tensor(value) else value
    if isinstance(value, Known):
        return value if type_of(value) == INT else _folded(b, int, value)
    value = number(b, value)
    assert isinstance(value, Dyn)
    if value.ratio and all(map(is_natural, value.ratio)):
        return arithmetic(b, value.ratio[0], "//", value.ratio[1])
    if value.type == FLOAT:
        return b.result(INT, code("to_int({})?", value.code))
    return Dyn(INT, b.integer(value), natural=value.natural)


@handles("builtins.float")
def to_float(b: Builder, value: Value) -> Value:
    value = b.given(value, FLOAT)
    if isinstance(value, Known):
        return value if type_of(value) == FLOAT else _folded(b, float, value)
    return read(b, b.tensor(value), "float") if is_tensor(value) else Dyn(FLOAT, b.scalar(value, FLOAT))


@handles("builtins.bool")
def to_bool(b: Builder, value: Value) -> Value:
    return as_flag(truth(b, value))


@handles("cuda.tile.cdiv")
def ceil_div(b: Builder, top: Value, bottom: Value) -> Value:
    top, bottom = number(b, top), number(b, bottom)
    if isinstance(top, Known) and isinstance(bottom, Known):
        return _folded(b, lambda x, y: -(-x // y), top, bottom)
    quotient = code("ceil_div({}, {})?", b.integer(top), b.integer(bottom))
    return b.result(INT, quotient, is_natural(top) and is_natural(bottom))


def _rounding(name: str) -> Callable[[Builder, Value], Value]:
    def rounded(b: Builder, value: Value) -> Value:
        value = number(b, value, Known(0.0))
        if isinstance(value, Known):
            return _folded(b, getattr(math, name, round), value)
        if value.ratio and name != "round":
            top, bottom = value.ratio
            return ceil_div(b, top, bottom) if name == "ceil" else arithmetic(b, top, "//", bottom)
        method = "round_ties_even" if name == "round" else name
        return b.result(INT, code(f"to_int(f64::{method}({{}}))?", b.scalar(value, FLOAT)))

    return rounded


def _of_floats(name: str, template: str) -> Callable[[Builder, Value], Value]:
    def applied(b: Builder, value: Value) -> Value:
        value = number(b, value, Known(0.0))
        if isinstance(value, Known):
            return _folded(b, getattr(math, name), value)
        return b.result(FLOAT, code(template, b.scalar(value, FLOAT)))

    return applied


def _of_numpy(name: str) -> Callable[[Builder, Value], Value]:
    def applied(b: Builder, value: Value) -> Value:
        if is_tensor(value := b.given(value, FLOAT)):
            return b.call(Library(f"array.{name}", value), [], {})
        return Dyn(NUMPY_FLOAT, code(f"f64::{'ln' if name == 'log' else name}({{}})", b.scalar(value, FLOAT)))

    return applied


def _test_of_floats(name: str) -> Callable[[Builder, Value], Value]:
    return lambda b, value: Dyn(BOOL, code(f"f64::{name}({{}})", b.scalar(value, FLOAT)))


def _extreme(name: str) -> Callable[..., Value]:
    def of_two(b: Builder, left: Value, right: Value) -> Value:
        left, right = number(b, left, right), number(b, right, left)
        if isinstance(left, Known) and isinstance(right, Known):
            return _folded(b, max if name == "max" else min, left, right)
        if FLOAT in (type_of(left), type_of(right)):
            return Dyn(
                FLOAT, code(f"float_{name}({{}}, {{}})", b.scalar(left, FLOAT), b.scalar(right, FLOAT))
            )
        natural = (any if name == "max" else all)(map(is_natural, (left, right)))
        return Dyn(INT, code(f"{name}({{}}, {{}})", b.integer(left), b.integer(right)), natural=natural)

    def extreme(b: Builder, found: Items | Dyn) -> Value:
        if isinstance(found, Dyn):
            if found.type.inner != INT:
                b.need_constant(f"`{name}` of these values")
            return b.result(INT, code(f"{{}}.iter().copied().{name}().given()?", found.code))
        if not found.values:
            b.fail(f"{name}() of an empty sequence")
        return functools.reduce(functools.partial(of_two, b), found.values)

    return extreme


HANDLERS.update(
    {"math.ceil": _rounding("ceil"), "math.floor": _rounding("floor"), "builtins.round": _rounding("round")}
    | {f"math.{name}": _of_floats(name, f"{name}({{}})?") for name in ("sqrt", "log", "log2")}
    | {f"math.{name}": _of_floats(name, f"f64::{name}({{}})") for name in ("exp", "tanh")}
    | {f"math.{name}": _test_of_floats(method) for name, method in _FLOAT_TESTS.items()}
    | {f"numpy.{name}": _of_numpy(name) for name in ("sqrt", "log", "log2", "exp", "ceil", "floor")}
    | {f"numbers.{name}": _extreme(name) for name in ("min", "max")}
    | {
        f"operator.{name}": lambda b, x, y, symbol=symbol: arithmetic(b, x, symbol, y)
        for name, symbol in _OPERATORS.items()
    }
)


@handles("builtins.pow")
def power(b: Builder, base: Value, exponent: Value) -> Value:
    return arithmetic(b, base, "**", exponent)


@handles("math.gcd")
def common_divisor(b: Builder, left: Value, right: Value) -> Value:
    left, right = number(b, left), number(b, right)
    if isinstance(left, Known) and isinstance(right, Known):
        return _folded(b, math.gcd, left, right)
    return Dyn(INT, code("gcd({}, {})", b.integer(left), b.integer(right)), natural=True)


@handles("math.pow")
def float_power(b: Builder, base: Value, exponent: Value) -> Value:
    return arithmetic(b, to_float(b, base), "**", to_float(b, exponent))


@handles("builtins.divmod")
def divided(b: Builder, top: Value, bottom: Value) -> Value:
    return Items((arithmetic(b, top, "//", bottom), arithmetic(b, top, "%", bottom)))


@handles("builtins.abs")
def absolute(b: Builder, value: Value) -> Value:
    if is_tensor(value):
        return b.call(Library("array.abs"), [value], {})
    value = number(b, value)
    if isinstance(value, Known):
        return _folded(b, abs, value)
    type = FLOAT if value.type == FLOAT else INT
    return Dyn(type, code(f"{b.types.owned(type)}::abs({{}})", b.scalar(value, type)), natural=type == INT)


@handles("int.bit_length")
def bit_length(b: Builder, value: Value) -> Value:
    if isinstance(value, Known):
        return _folded(b, int.bit_length, value)
    return Dyn(INT, code("bit_length({})", b.integer(value)), natural=True)


@handles("math.prod", "array.prod")
def product(b: Builder, values: Value) -> Value:
    return reduced(b, Library("operator.mul"), values, Known(1))


@handles("builtins.sum")
def total(b: Builder, values: Value, start: Value = Known(0)) -> Value:  # noqa: B008
    return reduced(b, Library("operator.add"), values, start)


@handles("functools.reduce")
def reduced(b: Builder, function: Value, values: Value, start: Value | None = None) -> Value:
    found = containers.sequence(b, values)
    if isinstance(found, Dyn) and function == Library("operator.mul") and start == Known(1):
        return containers.product(b, found)
    if start is None:
        start, found = (
            containers.item_at(b, found, Known(0)),
            containers.sequence(b, containers.sliced(b, found, containers.Slice(Known(1)))),
        )
    box = b.new("object", {"total": start})

    def turn(item: Value) -> None:
        b.slots(box)["total"] = b.call(function, [b.slots(box)["total"], item], {})

    b.repeat(found, turn)
    return b.slots(box)["total"]
