"""What an elementwise operation makes of one lane. Integers are followed, and floats are opaque."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.tileir import ir
from workbench.tileir.dtypes import BITS, held, is_float, wrapped
from workbench.tileir.ops.registry import FUNCTIONS
from workbench.verify.proof.kernels.tiles import kind_of
from workbench.verify.proof.symbolic.solver import Commuting, Solver
from workbench.verify.proof.symbolic.terms import Bounds, Formula, Terms, by_age, integer_range

_COMMUTING = frozenset({"addf", "mulf", "fma", "maxf", "minf", "mulhii", "andi", "ori", "xori"})
# Folding an approximate function would claim to know the GPU's last bit.
_EXACT = frozenset(
    {"addf", "subf", "mulf", "divf", "sqrt", "fma", "negf", "absf", "maxf", "minf", "floor", "ceil", "cmpf"}
    | {"ftof", "itof", "bitcast", "andi", "ori", "xori", "mulhii"}
)
_MIRRORED = {"gt": "lt", "ge": "le"}
_DEFAULTS = {"exp": {"rounding": "full"}, "tanh": {"rounding": "full"}}


def modes_of(operation: ir.Operation) -> dict[str, Any]:
    """The attributes that bear on a result. A flag that is off counts as one that is missing."""
    attributes = {**_DEFAULTS.get(operation.name, {}), **operation.attributes}
    ignored = ("hints", "inbounds", "overflow")
    return {
        name: value
        for name, value in sorted(attributes.items())
        if name not in ignored and value is not False
    }


def number_of(terms: Terms, array: Any, element: str) -> Formula:
    return terms.of({"Bool": bool, "Int": int, "Float": float}[kind_of(element)[0]](array.reshape(-1)[0]))


@dataclass(frozen=True)
class Arithmetic:
    """Integer arithmetic under a guard. A result wraps only where it is read as a number.

    `takes_to_fit` may make it a fact that a term is within some bounds.
    """

    solver: Solver
    guard: Formula
    takes_to_fit: Callable[[Formula, Bounds, Formula], bool]

    def knows(self, claim: Formula) -> bool:
        return self.solver.glance(claim, self.guard)

    def choose(self, test: Formula, yes: Callable[[], Formula], no: Callable[[], Formula]) -> Formula:
        return yes() if self.knows(test) else no() if self.knows(~test) else test.choose(yes(), no())

    def _fits(self, term: Formula, bounds: Bounds) -> bool:
        fits = term.within(*bounds)
        if fits.is_constant:
            return bool(fits.data)
        return self.takes_to_fit(term, bounds, self.guard) or self.knows(fits)

    def read(self, term: Formula, element: str, signed: bool = True) -> Formula:
        if term.sort == "Bool":
            return term.choose(-1 if signed else 1, 0)
        bits = BITS[element]
        if not signed and self.knows(term.within(*integer_range(bits, signed=False))):
            return term
        if not self._fits(term, integer_range(bits)):
            return term.wrapped(*integer_range(bits, signed))
        return term if signed else self.choose(term >= 0, lambda: term, lambda: term + (1 << bits))

    def is_less(self, a: Formula, b: Formula, element: str, signed: bool) -> Formula:
        if not signed and a.sort == "Int" and self.knows(b.within(0, integer_range(BITS[element])[1])):
            return self.read(a, element).within(0, b - 1)
        return self.read(a, element, signed) < self.read(b, element, signed)

    def divided(self, name: str, a: Formula, b: Formula, rounding: str, bits: int) -> Formula:
        def by_positive(x: Formula, y: Formula) -> Formula:
            whole, rest = x.by_factor(y)
            if not y.is_constant and rounding != "up" and self.knows(rest.within(0, y - 1) & (whole >= 0)):
                return rest if name == "remi" else whole
            if name == "remi":
                return self.choose(x >= 0, lambda: x % y, lambda: -(-x % y))
            if rounding == "zero":
                return self.choose(x >= 0, lambda: x // y, lambda: -(-x // y))
            return x // y if rounding == "down" else (x + y - 1) // y

        def otherwise() -> Formula:
            undefined = a.terms.call((name, rounding, bits, "by zero"), "Int", [a], integer_range(bits))
            return (b < 0).choose(by_positive(a if name == "remi" else -a, -b), undefined)

        return self.choose(b > 0, lambda: by_positive(a, b), otherwise)

    def apply(self, operation: ir.Operation, args: Sequence[Formula]) -> Formula:
        if operation.name == "select":
            return (
                self.choose(args[0], lambda: args[1], lambda: args[2])
                if args[1].sort == "Int"
                else args[0].choose(*args[1:])
            )
        result = self._on_integers(operation, args)
        result = self._opaque(operation, args) if result is None else result
        return (
            (result % 2).equals(1)
            if result.sort == "Int" and operation.result.tile.element == "i1"
            else result
        )

    def _on_integers(self, operation: ir.Operation, args: Sequence[Formula]) -> Formula | None:
        name, element, modes = operation.name, operation.operands[-1].tile.element, operation.attributes
        signed, a, b = modes.get("signed", True), args[0], args[-1]
        if name == "bitcast" and element == operation.result.tile.element:
            return a
        if a.sort == "Bool" and name in ("andi", "ori", "xori"):
            return a & b if name == "andi" else a | b if name == "ori" else ~a.equals(b)
        if name == "offset":
            return a + (b if element == "i64" else self.read(b, element))
        if name == "exti":
            return self.read(a, element, signed)
        if name == "cmpi":
            predicate = modes["predicate"]
            if predicate in ("eq", "ne"):
                test = (
                    a.equals(b) if a.sort == "Bool" else self.read(a, element).equals(self.read(b, element))
                )
            else:
                test = self.is_less(*((a, b) if predicate in ("lt", "ge") else (b, a)), element, signed)
            return test if predicate in ("eq", "lt", "gt") else ~test
        if name in ("mini", "maxi", "divi", "remi", "absi"):
            x, y = self.read(a, element, signed), self.read(b, element, signed)
            if name in ("divi", "remi"):
                rounding = modes.get("rounding", "zero")
                return (
                    self.divided(name, x, y, rounding, BITS[element])
                    if rounding in ("zero", "down", "up")
                    else None
                )
            y = -x if name == "absi" else y
            if (
                ordered := (x, y) if self.knows(x <= y) else (y, x) if self.knows(y <= x) else None
            ) is not None:
                return ordered[name != "mini"]
            return x.at_most(y) if name == "mini" else x.at_least(y)
        return self._on_bits(name, a, b, element, signed) if a.sort == "Int" else None

    def _on_bits(self, name: str, a: Formula, b: Formula, element: str, signed: bool) -> Formula | None:
        if name in ("addi", "subi", "muli"):
            return a + b if name == "addi" else a - b if name == "subi" else a * b
        if name in ("negi", "trunci"):
            return -a if name == "negi" else a
        a, b = (b, a) if name in _COMMUTING and a.is_constant else (a, b)
        if not b.is_constant:
            return None
        n = b.wrapped(*integer_range(BITS[element])).low
        if name in ("shli", "shri") and 0 <= n < BITS[element]:
            return a * (1 << n) if name == "shli" else self.read(a, element, signed) // (1 << n)
        if name == "andi" and n >= 0 and n & (n + 1) == 0:
            return a % (n + 1)
        return -a - 1 if (name, n) == ("xori", -1) else None

    def _opaque(self, operation: ir.Operation, args: Sequence[Formula]) -> Formula:
        terms, name, element = self.guard.terms, operation.name, operation.result.tile.element
        elements = [value.tile.element for value in operation.operands]
        args = [
            self.read(arg, kind) if arg.sort == "Int" else arg
            for arg, kind in zip(args, elements, strict=True)
        ]
        modes = modes_of(operation)
        if (
            name in _EXACT
            and modes.get("rounding") not in ("approx", "full")
            and all(a.is_constant for a in args)
        ):
            arrays = [
                np.array([arg.value]).astype(held(kind))
                if is_float(kind)
                else wrapped(np.array([arg.value]), kind)
                for arg, kind in zip(args, elements, strict=True)
            ]
            with np.errstate(all="ignore"):
                return number_of(terms, FUNCTIONS[name](operation)(*arrays), element)
        if name == "ftof" and elements == [element]:
            return args[0]
        if modes.get("predicate") in _MIRRORED:
            args, modes["predicate"] = args[::-1], _MIRRORED[modes["predicate"]]
        label = f"{name} {elements} {element} {modes}"
        sort, bounds = kind_of(element)
        if name in _COMMUTING or modes.get("predicate") in ("eq", "ne"):
            return terms.call(Commuting(label), sort, [*sorted(args[:2], key=by_age), *args[2:]], bounds)
        return terms.call(label, sort, args, bounds)
