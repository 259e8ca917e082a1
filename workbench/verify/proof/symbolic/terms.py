"""Terms over unbounded integers, truth values and opaque floats. Equal terms are one object.

Integers are kept as polynomials, each with bounds, so that most questions need no solver.
"""

import math
import operator
import struct
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from workbench.verify.proof.results import NoProof

Sort = Literal["Int", "Bool", "Float"]
Bounds = tuple[int, int]
Polynomial = dict[tuple["Formula", ...], int]

# Sorts operands before their users, and the same way in every process.
by_age = operator.attrgetter("number")

_MOST_STEPS = 400_000
_MOST_FACTORS = 12
_MOST_BITS = 2048


@dataclass(eq=False, slots=True, repr=False)
class Formula:
    """A node. `data` has a constant's value, a name, or a sum's constant and coefficients.

    `le` and `eq` compare their operand with 0. `div` and `mod` round down, and are 0 unless the divisor
    is positive. `symbols` has a bit for each variable and unknown function below the node.
    """

    terms: "Terms"
    number: int
    op: str
    sort: Sort
    args: tuple["Formula", ...]
    data: Any
    low: int
    high: int
    symbols: int

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value of its own")

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def value(self) -> Any:
        return struct.unpack("d", self.data)[0] if self.sort == "Float" else self.data

    @property
    def conjuncts(self) -> tuple["Formula", ...]:
        return self.args if self.op == "and" else () if self is self.terms.true else (self,)

    def polynomial(self) -> Polynomial:
        if self.op != "sum":
            return {(): self.data} if self.is_constant else {_factors(self): 1}
        return dict(zip(((), *map(_factors, self.args)), self.data, strict=True))

    def __add__(self, other: "Formula | int") -> "Formula":
        total = self.polynomial()
        for factors, coefficient in self.terms.of(other).polynomial().items():
            total[factors] = total.get(factors, 0) + coefficient
        return self.terms.sum(total)

    def __mul__(self, other: "Formula | int") -> "Formula":
        left, right = self.polynomial(), self.terms.of(other).polynomial()
        self.terms.spend(len(left) * len(right))
        total: Polynomial = {}
        for first, a in left.items():
            for second, b in right.items():
                factors = tuple(sorted(first + second, key=by_age))
                total[factors] = total.get(factors, 0) + a * b
        return self.terms.sum(total)

    def __neg__(self) -> "Formula":
        return self.terms.sum({factors: -n for factors, n in self.polynomial().items()})

    def __sub__(self, other: "Formula | int") -> "Formula":
        return self + -other

    def __floordiv__(self, other: "Formula | int") -> "Formula":
        whole, rest = self._over(divisor := self.terms.of(other))
        return whole if rest.low >= 0 and rest.high < divisor.low else whole + rest._divided("div", divisor)

    def __mod__(self, other: "Formula | int") -> "Formula":
        _, rest = self._over(divisor := self.terms.of(other))
        return rest if rest.low >= 0 and rest.high < divisor.low else rest._divided("mod", divisor)

    def _over(self, divisor: "Formula") -> tuple["Formula", "Formula"]:
        """A quotient and what is left, as far as the coefficients show them."""
        if not divisor.is_constant or divisor.low < 1:
            return self.terms.of(0), self
        parts, n = self.polynomial(), divisor.low
        whole = {factors: c // n for factors, c in parts.items() if c % n == 0 or not factors}
        rest = {factors: c - whole.get(factors, 0) * n for factors, c in parts.items()}
        return self.terms.sum(whole), self.terms.sum(rest)

    def by_factor(self, factor: "Formula") -> tuple["Formula", "Formula"]:
        """What multiplies the factor, and the addends that lack it."""
        parts = self.polynomial()
        shares = {f[: f.index(factor)] + f[f.index(factor) + 1 :]: n for f, n in parts.items() if factor in f}
        return self.terms.sum(shares), self.terms.sum({f: n for f, n in parts.items() if factor not in f})

    def _divided(self, op: str, divisor: "Formula") -> "Formula":
        return self.terms.node(op, "Int", (self, divisor))

    def __le__(self, other: "Formula | int") -> "Formula":
        rest = self - other
        if rest.high <= 0 or rest.low > 0:
            return self.terms.of(rest.high <= 0)
        return self.terms.node("le", "Bool", (rest,))

    def __lt__(self, other: "Formula | int") -> "Formula":
        return self + 1 <= other

    def __ge__(self, other: "Formula | int") -> "Formula":
        return self.terms.of(other) <= self

    def __gt__(self, other: "Formula | int") -> "Formula":
        return self.terms.of(other) < self

    def within(self, low: "Formula | int", high: "Formula | int") -> "Formula":
        return (self >= low) & (self <= high)

    def equals(self, other: "Formula | int") -> "Formula":
        terms, other = self.terms, self.terms.of(other)
        if self is other:
            return terms.true
        if self.sort == "Bool":
            return self.implies(other) & other.implies(self)
        if self.sort == "Float":
            return terms.node("same", "Bool", tuple(sorted((self, other), key=by_age)))
        rest = self - other
        if rest.low > 0 or rest.high < 0 or rest.is_constant:
            return terms.of(rest.low == rest.high == 0)
        return terms.node("eq", "Bool", (-rest if rest.op == "sum" and rest.data[1] < 0 else rest,))

    def __invert__(self) -> "Formula":
        if self.op == "le":
            return self.args[0] > 0
        if self.is_constant:
            return self.terms.of(not self.data)
        return self.args[0] if self.op == "not" else self.terms.node("not", "Bool", (self,))

    def __and__(self, other: "Formula") -> "Formula":
        return self.terms.all((self, other))

    def __or__(self, other: "Formula") -> "Formula":
        return ~(~self & ~other)

    def implies(self, other: "Formula") -> "Formula":
        known = set(self.conjuncts)
        return ~(self & ~self.terms.all(part for part in other.conjuncts if part not in known))

    def choose(self, yes: "Formula | int", no: "Formula | int") -> "Formula":
        yes, no = self.terms.of(yes), self.terms.of(no)
        if self.is_constant or yes is no:
            return yes if self.data else no
        if yes.sort == "Bool":
            return (self & yes) | (~self & no)
        if self.op == "not":
            return self.args[0].choose(no, yes)
        return self.terms.node("if", yes.sort, (self, yes, no))

    def at_most(self, other: "Formula | int") -> "Formula":
        return self._extreme(self.terms.of(other), "min")

    def at_least(self, other: "Formula | int") -> "Formula":
        return self._extreme(self.terms.of(other), "max")

    def _extreme(self, other: "Formula", which: str) -> "Formula":
        a, b = sorted((self, other), key=by_age)
        yes, no = (a, b) if which == "min" else (b, a)
        if (b <= a) is self.terms.true:
            return no
        if (a <= b) is self.terms.true:
            return yes
        return self.terms.node("if", "Int", (a <= b, yes, no), which)

    def wrapped(self, low: int, high: int) -> "Formula":
        """The number in this range that has the same low bits."""
        return self if low <= self.low and self.high <= high else (self - low) % (high - low + 1) + low


def _factors(term: Formula) -> tuple[Formula, ...]:
    return term.args if term.op == "product" else (term,)


def integer_range(bits: int, signed: bool = True) -> Bounds:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


def bounds_from(op: str, data: Any, parts: Sequence[Bounds]) -> Bounds:
    """Those of a sum, product, choice, quotient or remainder, given those of its operands."""
    if op == "sum":
        scaled = [sorted((n * low, n * high)) for n, (low, high) in zip(data[1:], parts, strict=True)]
        return data[0] + sum(low for low, _ in scaled), data[0] + sum(high for _, high in scaled)
    if op == "product":
        ends = [1]
        for part in parts:
            ends = [end * other for end in (min(ends), max(ends)) for other in part]
        return min(ends), max(ends)
    (a, b), (c, d) = parts[-2:]
    if op == "if":
        return (max if data == "max" else min)(a, c), (min if data == "min" else max)(b, d)
    if op == "mod":
        return 0, max(min(b, d - 1) if a >= 0 else d - 1, 0)
    ends = [end // max(divisor, 1) for end in (a, b) for divisor in (c, d)] + [0] * (c < 1)
    return min(ends), max(ends)


class Terms:
    """The terms of one proof, which may take only so many steps to build."""

    def __init__(self, most_steps: int = _MOST_STEPS) -> None:
        self._known: dict[Hashable, Formula] = {}
        self._bits: dict[Hashable, int] = {}
        self._steps_left, self._names = most_steps, 0
        # The symbols of a loop's round or of data. A fact about one of them matters only where it occurs.
        self.local = 0
        self.functions: dict[Hashable, Callable[..., Any]] = {}
        self.true, self.false = self.of(True), self.of(False)

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise NoProof("the kernel is too large for a proof")

    def new_name(self, hint: str) -> str:
        self._names += 1
        return f"{hint} #{self._names}"

    def node(
        self, op: str, sort: Sort, args: tuple[Formula, ...], data: Any = None, bounds: Bounds | None = None
    ) -> Formula:
        key = op, sort, args, data, bounds
        if (term := self._known.get(key)) is None:
            self.spend(1)
            if sort == "Int" and not bounds:
                bounds = bounds_from(op, data, [(arg.low, arg.high) for arg in args])
            symbols = self._bits.setdefault(data, 1 << len(self._bits)) if op in ("variable", "call") else 0
            if symbols and (op == "call" or "#" in data):
                self.local |= symbols
            for arg in args:
                symbols |= arg.symbols
            low, high = bounds or (0, 0)
            term = self._known[key] = Formula(
                self, len(self._known), op, sort, args, data, low, high, symbols
            )
        return term

    def of(self, value: Formula | float) -> Formula:
        if isinstance(value, Formula):
            return value
        if isinstance(value, bool):
            return self.node("constant", "Bool", (), value)
        if isinstance(value, int):
            return self.node("constant", "Int", (), value, (value, value))
        return self.node("constant", "Float", (), struct.pack("d", value))

    def variable(self, name: str, sort: Sort = "Int", bounds: Bounds | None = None) -> Formula:
        return self.node("variable", sort, (), name, bounds)

    def call(
        self, name: Hashable, sort: Sort, args: Iterable[Formula], bounds: Bounds | None = None
    ) -> Formula:
        """A function of which nothing is known but its bounds."""
        return self.node("call", sort, tuple(args), name, bounds)

    def computed(
        self,
        name: str,
        how: Callable[..., Any],
        sort: Sort,
        args: Sequence[Formula],
        bounds: Bounds | None = None,
    ) -> Formula:
        """A function that is opaque to the solver, but can be worked out for constants."""
        if all(arg.is_constant for arg in args):
            return self.of(how(*(arg.value for arg in args)))
        self.functions[name] = how
        return self.call(name, sort, args, bounds)

    def sum(self, parts: Mapping[tuple[Formula, ...], int]) -> Formula:
        self.spend(len(parts) // 8)
        if any(len(factors) > _MOST_FACTORS or n.bit_length() > _MOST_BITS for factors, n in parts.items()):
            raise NoProof("the kernel's integer arithmetic is too involved for a proof")
        items = [
            (factors[0] if len(factors) == 1 else self.node("product", "Int", factors), n)
            for factors, n in parts.items()
            if factors and n
        ]
        constant = parts.get((), 0)
        if not items:
            return self.of(constant)
        if len(items) == 1 and items[0][1] == 1 and not constant:
            return items[0][0]
        addends, coefficients = zip(*sorted(items, key=lambda item: item[0].number), strict=True)
        return self.node("sum", "Int", addends, (constant, *coefficients))

    def product(self, factors: Iterable[Formula]) -> Formula:
        return math.prod(factors, start=self.of(1))

    def all(self, conditions: Iterable[Formula]) -> Formula:
        parts = {part for condition in conditions for part in condition.conjuncts}
        if self.false in parts or any(part.op == "not" and part.args[0] in parts for part in parts):
            return self.false
        ordered = tuple(sorted(parts, key=by_age))
        return self.node("and", "Bool", ordered) if len(parts) > 1 else ordered[0] if parts else self.true

    def any(self, conditions: Iterable[Formula]) -> Formula:
        return ~self.all(~condition for condition in conditions)
