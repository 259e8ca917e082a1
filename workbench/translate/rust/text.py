"""A piece of a Rust expression, and how pieces join."""

import math
import re
from dataclasses import dataclass

import numpy as np

from workbench.translate import dtypes
from workbench.translate.symbols import COMPARISONS

ATOM, UNARY = 100, 90
OPERATORS = {
    **{"mul": ("*", 80), "truediv": ("/", 80), "rem": ("%", 80), "add": ("+", 70), "sub": ("-", 70)},
    **{"shl": ("<<", 60), "shr": (">>", 60), "bitand": ("&", 54), "bitxor": ("^", 52), "bitor": ("|", 50)},
    **{name: (symbol, 40) for name, symbol in COMPARISONS.items()},
    **{"and": ("&&", 30), "or": ("||", 20)},
}


@dataclass(frozen=True)
class Text:
    """A Rust expression. `is_scalar` tells a scalar from a tile of rank 0. `bare` is a literal unsuffixed."""

    text: str
    precedence: int = ATOM
    is_scalar: bool = False
    bare: str | None = None

    def __str__(self) -> str:
        return self.text

    def within(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"

    def method(self, call: str, is_scalar: bool = False) -> "Text":
        return Text(f"{self.within(ATOM)}.{call}", is_scalar=is_scalar)

    def call(self, method: str, *args: object, is_scalar: bool = False) -> "Text":
        return self.method(f"{method}({', '.join(map(str, args))})", is_scalar)

    def unsuffixed(self) -> "Text":
        return self if self.bare is None else Text(self.bare, self.precedence, self.is_scalar, self.bare)


def infix(name: str, left: Text, right: Text) -> Text:
    symbol, precedence = OPERATORS[name]
    if left.bare is None or right.bare is None:
        left, right = left.unsuffixed(), right.unsuffixed()

    def side(text: Text, needed: int) -> str:
        # Few readers know where the bit operators rank.
        is_obscure = text.precedence != precedence and any(
            50 <= each <= 60 for each in (precedence, text.precedence)
        )
        return text.within(UNARY if is_obscure and precedence >= 40 else needed)

    text = f"{side(left, precedence + (precedence == 40))} {symbol} {side(right, precedence + 1)}"
    return Text(text, precedence, left.is_scalar)


def number(value: bool | int | float, dtype: str) -> Text:
    """A finite literal of a type that Rust has literals for."""
    if dtype == "bool":
        return Text("true" if value else "false", is_scalar=True)
    digits = re.sub(r"e\+?(-?)0*", r"e\1", str(np.float32(value)) if dtype == "f32" else repr(value))
    if dtype == "f32" and "." in digits and float(digits) != value and 2**24 < abs(value) < 2**53:
        # A whole number, such as 2147483647.0, which the compilers round as Python's does.
        digits = f"{value:.1f}" if value % 1 == 0 else digits
    is_negative = math.copysign(1, value) < 0
    return Text(digits + dtype, UNARY if is_negative else ATOM, True, digits)


def literal(value: bool | int | float, dtype: str, generic: str | None = None) -> Text:
    """A scalar of any element type, in a kernel. `generic` names the type when `dtype` does not."""
    name = generic or dtype
    if isinstance(value, float):
        if not math.isfinite(value) or (dtype == "f32" and abs(value) > 3.4028235677973366e38):
            function = "not_a_number" if math.isnan(value) else "infinity" if value > 0 else "neg_infinity"
            return Text(f"{function}::<{name}>()", is_scalar=True)
        if dtype == "f32":
            return number(value, dtype)
        return Text(f"literal::<{name}>({number(value, 'f64').bare})", is_scalar=True)
    signed = value if dtype == "bool" or generic else dtypes.wrap(value, dtype)
    if dtype == "bool" or (dtype in ("i32", "i64") and abs(signed) < 2**31):
        return number(signed, dtype)
    return Text(f"int_literal::<{name}>({signed})", is_scalar=True)
