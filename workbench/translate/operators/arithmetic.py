"""Python's operators on numbers."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from workbench.translate.operators import kinds
from workbench.translate.operators.branches import is_natural
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.conversions import type_of
from workbench.translate.operators.kinds import BOOL, FLOAT, INT, NUMPY_FLOAT
from workbench.translate.operators.tree import Code, binary, code, is_loose
from workbench.translate.operators.values import Dyn, Known, Value

FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "**": operator.pow},
    **{"//": operator.floordiv, "%": operator.mod, "<<": operator.lshift, ">>": operator.rshift},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt},
    ">=": operator.ge,
}
# A factor from which a product of 64 bits is no longer safe to assume.
_LARGE = 1 << 24
_LARGEST_POWER = 1 << 12


def number(b: Builder, value: Value, beside: Value = Known(0)) -> Known | Dyn:  # noqa: B008
    value = b.given(value, FLOAT if type_of(beside) == FLOAT else INT)
    if value == Known(None):
        b.fail("a number that is needed here is None")
    is_wide = isinstance(value, Known) and isinstance(value.value, int)
    if not isinstance(value, Known | Dyn) or not (is_wide or (type_of(value) or kinds.NONE).is_number):
        b.refuse("arithmetic on this value", value)
    return value


def arithmetic(b: Builder, left: Value, symbol: str, right: Value) -> Value:
    left, right = number(b, left, right), number(b, right, left)
    if isinstance(left, Known) and isinstance(right, Known):
        return _folded(b, left, symbol, right)
    types = {type_of(left), type_of(right)}
    if symbol == "/" or FLOAT in types:
        return _on_floats(b, left, symbol, right)
    if types == {BOOL} and symbol in "&|^":
        return Dyn(BOOL, binary(b.scalar(left, BOOL), symbol, b.scalar(right, BOOL)))
    natural = is_natural(left) and is_natural(right) and symbol != "-"
    return b.result(INT, _on_integers(b, left, symbol, right), natural)


def _folded(b: Builder, left: Known, symbol: str, right: Known) -> Known:
    if symbol in ("**", "<<") and isinstance(right.value, int) and right.value > _LARGEST_POWER:
        b.refuse("so large a number")
    try:
        result = Known(FOLDS[symbol](left.value, right.value))
    except (ArithmeticError, TypeError, ValueError) as error:
        b.fail(str(error))
    if isinstance(result.value, complex):
        b.refuse("a complex number")
    type = type_of(result)
    is_spelled = symbol in ("+", "-", "*") and (left.spelling or right.spelling)
    if is_spelled and type and type == type_of(left) == type_of(right) != BOOL:
        return replace(result, spelling=binary(b.give(left, type), symbol, b.give(right, type)))
    return result


def _on_floats(b: Builder, left: Known | Dyn, symbol: str, right: Known | Dyn) -> Value:
    x, y = b.scalar(left, FLOAT), b.scalar(right, FLOAT)
    if any(isinstance(each, Dyn) and each.type.flavour == NUMPY_FLOAT.flavour for each in (left, right)):
        if symbol not in ("+", "-", "*", "/", "**"):
            b.refuse(f"`{symbol}` on floats")
        return Dyn(NUMPY_FLOAT, code("f64::powf({}, {})", x, y) if symbol == "**" else binary(x, symbol, y))
    if symbol == "/":
        is_safe = isinstance(right, Known) and right.value != 0
        quotient = binary(x, "/", y) if is_safe else code("div({}, {})?", x, y)
        if FLOAT in (type_of(left), type_of(right)):
            return b.result(FLOAT, quotient)
        return Dyn(FLOAT, quotient, ratio=(left, right))
    if symbol == "**":
        if right == Known(0.5):
            return b.result(FLOAT, code("sqrt({})?", x))
        return Dyn(FLOAT, code("f64::powf({}, {})", x, y))
    if symbol not in ("+", "-", "*"):
        b.refuse(f"`{symbol}` on floats")
    return Dyn(FLOAT, binary(x, symbol, y))


def _on_integers(b: Builder, left: Known | Dyn, symbol: str, right: Known | Dyn) -> Code:
    x, y = b.integer(left), b.integer(right)
    amount = right.value if isinstance(right, Known) and isinstance(right.value, int) else -1
    if symbol in ("//", "%") and amount > 0:
        if is_natural(left):
            return binary(x, symbol[0], y)
        return code(f"{{}}.{'div' if symbol == '//' else 'rem'}_euclid({{}})", x, y)
    if symbol == ">>" and 0 <= amount < 64:
        return binary(x, symbol, y)
    if function := {"//": "floor_div", "%": "floor_mod", "<<": "shl", ">>": "shr", "**": "pow"}.get(symbol):
        return code(f"{function}({{}}, {{}})?", x, y)
    if symbol == "*" and any(
        isinstance(e, Known) and isinstance(e.value, int) and abs(e.value) >= _LARGE for e in (left, right)
    ):
        return code("mul({}, {})?", x, y)
    if symbol not in FOLDS:
        b.refuse(f"`{symbol}` on numbers")
    return binary(x, symbol, y)


def masked(b: Builder, left: Value, right: Value, mask: Known) -> Value:
    """`left * right & mask`, as hashes write it. The bits that overflow are those that the mask drops."""
    x, y = b.integer(left), b.integer(right)
    product = code("i64::wrapping_mul({}, {})" if is_loose(x) else "{}.wrapping_mul({})", x, y)
    return Dyn(INT, binary(product, "&", b.integer(mask)), natural=True)


def unary(b: Builder, symbol: str, value: Value) -> Value:
    value = number(b, value)
    if isinstance(value, Known):
        assert isinstance(value.value, int | float)
        return Known(~int(value.value) if symbol == "~" else -value.value if symbol == "-" else value.value)
    type = FLOAT if value.type == FLOAT and symbol != "~" else INT
    return Dyn(type, code({"-": "-{}", "~": "!{}", "+": "{}"}[symbol], b.scalar(value, type)))
