"""Rust's numbers, truth values and texts on the host. Integers wrap, as in a release build."""

import functools
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.verify.proof.symbolic.terms import Formula, Terms, integer_range

INTEGERS = {
    **{f"{sign}{bits}": integer_range(bits, sign == "i") for sign in "iu" for bits in (8, 16, 32, 64)},
    **{"isize": integer_range(64), "usize": integer_range(64, signed=False)},
}
FLOATS: dict[str, Any] = {"f32": np.float32, "f64": np.float64}
# The types of literals that nothing has given one yet.
_SOME_INTEGER, _SOME_FLOAT = "{integer}", "{float}"
_LITERAL = re.compile(r"(0x[0-9a-fA-F]+|0b[01]+|\d+)([iu]\w+)?|([\d.eE+-]+)(f32|f64)?")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RING = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


class Unread(Exception):
    """The expression at hand is outside the subset."""


@dataclass(frozen=True, eq=False)
class RustNumber:
    """A value of a primitive type, or a text."""

    term: Formula
    type: str

    @property
    def is_float(self) -> bool:
        return self.term.sort == "Float"

    def typed(self, wanted: str) -> "RustNumber":
        """Where the type is known from the context."""
        if self.type == _SOME_FLOAT and wanted in FLOATS:
            return RustNumber(rounded(self.term, wanted), wanted)
        if self.type == _SOME_INTEGER and wanted in INTEGERS:
            if not INTEGERS[wanted][0] <= self.term.low <= self.term.high <= INTEGERS[wanted][1]:
                raise Unread
            return RustNumber(self.term, wanted)
        return self

    def settled(self) -> "RustNumber":
        return self.typed("i32").typed("f64")


def literal(terms: Terms, text: str) -> RustNumber:
    if not (match := _LITERAL.fullmatch(text.replace("_", ""))):
        raise Unread
    if match[1]:
        value = int(match[1]) if match[1].isdigit() else int(match[1], 0)
        return RustNumber(terms.of(value), _SOME_INTEGER).typed(match[2] or "")
    return RustNumber(terms.of(float(match[3])), _SOME_FLOAT).typed(match[4] or "")


def _in_floats(kind: str, compute: Callable[..., Any], *values: float) -> Any:
    with np.errstate(all="ignore"):
        return compute(*map(FLOATS[kind], values)).item()


def rounded(term: Formula, kind: str) -> Formula:
    """A float stands for its value, so only making it narrower changes it."""
    if (term.sort == "Float" and kind == "f64") or (term.op == "call" and term.data == f"as {kind}"):
        return term
    return term.terms.computed(
        f"as {kind}", functools.partial(_in_floats, kind, np.positive), "Float", [term]
    )


def _saturated(least: int, most: int, value: float) -> int:
    return 0 if np.isnan(value) else int(min(max(value, least), most))


def cast(number: RustNumber, kind: str) -> RustNumber:
    term = number.term.choose(1, 0) if number.type == "bool" else number.term
    if kind in INTEGERS and not number.is_float:
        return RustNumber(term.wrapped(*INTEGERS[kind]), kind)
    if kind in INTEGERS and number.type in FLOATS:
        how = functools.partial(_saturated, *INTEGERS[kind])
        return RustNumber(term.terms.computed(f"as {kind}", how, "Int", [term], INTEGERS[kind]), kind)
    if kind not in FLOATS or (
        number.type == _SOME_FLOAT and rounded(term, "f32") is not term and kind == "f64"
    ):
        raise Unread
    return RustNumber(term if number.type == "f32" else rounded(term, kind), kind)


def unary(sign: str, number: RustNumber) -> RustNumber:
    term, kind = number.term, number.type
    if kind == "bool":
        return RustNumber(~term, kind)
    if number.is_float:
        return RustNumber(term.terms.computed("negated", operator.neg, "Float", [term]), kind)
    if sign != "-":
        raise Unread
    return RustNumber(-term if kind == _SOME_INTEGER else (-term).wrapped(*INTEGERS[kind]), kind)


def floor_quotient(a: Formula, b: Formula) -> Formula:
    return (b >= 0).choose(a // b, -a // -b)


def truncated_quotient(a: Formula, b: Formula) -> Formula:
    return (a >= 0).equals(b >= 0).choose(floor_quotient(a, b), -floor_quotient(-a, b))


def binary(sign: str, left: RustNumber, right: RustNumber) -> RustNumber:
    if sign not in ("<<", ">>"):
        left, right = left.typed(right.type), right.typed(left.type)
    a, b, kind = left.term, right.term, left.type
    if left.is_float:
        return _on_floats(sign, a, b, kind)
    if sign in ("==", "!="):
        return RustNumber(a.equals(b) if sign == "==" else ~a.equals(b), "bool")
    if kind == "bool" and sign in _BITWISE:
        return RustNumber(~a.equals(b) if sign == "^" else _BITWISE[sign](a, b), kind)
    if kind not in INTEGERS and kind != _SOME_INTEGER:
        raise Unread
    if sign in _ORDERS:
        return RustNumber(_ORDERS[sign](a, b), "bool")
    exact = _on_integers(sign, a, b, INTEGERS.get(kind, INTEGERS["i32"]))
    if kind in INTEGERS:
        return RustNumber(exact.wrapped(*INTEGERS[kind]), kind)
    # The type may be inferred from a later use, so the result must not depend on it.
    if not 0 <= exact.low <= exact.high <= INTEGERS["i32"][1]:
        raise Unread
    return RustNumber(exact, kind)


def _on_integers(sign: str, a: Formula, b: Formula, limits: tuple[int, int]) -> Formula:
    if sign in _RING:
        result: Formula = _RING[sign](a, b)
        return result
    if sign in ("/", "%"):
        return truncated_quotient(a, b) if sign == "/" else a - truncated_quotient(a, b) * b
    if sign in ("<<", ">>") and b.is_constant and 0 <= b.low < limits[1].bit_length():
        return a * (1 << b.low) if sign == "<<" else a // (1 << b.low)
    if sign == "&" and b.is_constant and b.low > 0 and b.low.bit_count() == 1:
        return a // b % 2 * b
    if sign in _BITWISE:
        return a.terms.computed(f"{sign} within {limits}", _BITWISE[sign], "Int", [a, b], limits)
    raise Unread


def _on_floats(sign: str, a: Formula, b: Formula, kind: str) -> RustNumber:
    tests, arithmetic = _ORDERS | {"==": operator.eq, "!=": operator.ne}, _RING | {"/": operator.truediv}
    if kind not in FLOATS or sign not in tests | arithmetic:
        raise Unread
    how = functools.partial(_in_floats, kind, (tests | arithmetic)[sign])
    term = a.terms.computed(f"{sign} in {kind}", how, "Bool" if sign in tests else "Float", [a, b])
    return RustNumber(term, "bool" if sign in tests else kind)
