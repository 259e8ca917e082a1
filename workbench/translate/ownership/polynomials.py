"""Indices as polynomials in values of the launch (`Sym`) and values inside a block (`Atom`)."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from workbench.translate import symbols
from workbench.translate.symbols import Sym, known

_SERIALS = itertools.count(1)


@dataclass(frozen=True)
class Atom:
    """A value inside a block, named by `kind` and `key`, with inclusive bounds in older atoms."""

    kind: str
    key: tuple[Hashable, ...]
    lows: tuple["Poly", ...] = field(default=(), compare=False)
    highs: tuple["Poly", ...] = field(default=(), compare=False)
    age: int = field(default_factory=lambda: next(_SERIALS), compare=False)

    @property
    def length(self) -> int:
        return 1 + sum(part.length for part in self.key if isinstance(part, Atom | Poly))


Unknown = Sym | Atom
# Each unknown with its power.
Term = frozenset[tuple[Unknown, int]]


@dataclass(frozen=True)
class Poly:
    terms: frozenset[tuple[Term, int]] = frozenset()

    @staticmethod
    def of(value: int | Unknown) -> "Poly":
        if isinstance(value, int):
            return _sum([(frozenset(), value)])
        return _sum([(frozenset([(value, 1)]), 1)]) if isinstance(value, Atom) else _from_sym(value)

    def __add__(self, other: "Poly | int") -> "Poly":
        return _sum([*self.terms, *_poly(other).terms])

    def __sub__(self, other: "Poly | int") -> "Poly":
        return self + _poly(other) * -1

    def __mul__(self, other: "Poly | int") -> "Poly":
        return _sum(
            (frozenset((Counter(dict(left)) + Counter(dict(right))).items()), a * b)
            for left, a in self.terms
            for right, b in _poly(other).terms
        )

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def parts(self) -> list["Poly"]:
        return [Poly(frozenset([term])) for term in self.terms]

    @property
    def atoms(self) -> set[Atom]:
        return {each for term, _ in self.terms for each, _ in term if isinstance(each, Atom)}

    @property
    def syms(self) -> set[Sym]:
        return {each for term, _ in self.terms for each, _ in term if isinstance(each, Sym)}

    @property
    def on_host(self) -> bool:
        return not self.atoms

    @property
    def number(self) -> int | None:
        return None if any(term for term, _ in self.terms) else sum(factor for _, factor in self.terms)

    @property
    def sign(self) -> int:
        """1 or -1 if all terms have that sign, and otherwise 0."""
        signs = {1 if factor > 0 else -1 for _, factor in self.terms}
        return signs.pop() if len(signs) == 1 else 0

    @functools.cached_property
    def length(self) -> int:
        """How many symbols it has when it is written out."""
        return sum(
            power * (each.length if isinstance(each, Atom) else len(list(each.walk())))
            for term, _ in self.terms
            for each, power in term
        )

    def is_made_of(self, parameters: Collection[str]) -> bool:
        leaves = (part for sym in self.syms for part in sym.walk() if part.op in symbols.LEAF_TEXT)
        return all(leaf.op == "param" and leaf.name in parameters for leaf in leaves)

    def without(self, atoms: Iterable[Atom]) -> "Poly":
        """With these set to zero."""
        dropped = set(atoms)
        return _sum((term, factor) for term, factor in self.terms if not dropped & dict(term).keys())

    def coefficient(self, atom: Atom) -> "Poly | None":
        """What multiplies `atom`; None unless the launcher knows it."""
        factor = divide(self - self.without([atom]), Poly.of(atom))
        return factor if factor is not None and factor.on_host else None

    def renamed(self, rename: Callable[[Atom], Atom]) -> "Poly":
        return _sum(
            (frozenset((rename(x) if isinstance(x, Atom) else x, power) for x, power in term), factor)
            for term, factor in self.terms
        )

    @functools.cached_property
    def sym(self) -> Sym:
        """Only for a value of the launch. Equal polynomials give equal results."""
        signed = []
        for term, factor in self.terms:
            unknowns = [each for each, power in term if isinstance(each, Sym) for _ in range(power)]
            signed.append((factor < 0, not term, symbols.product([known(abs(factor)), *unknowns])))
        total = None
        for is_negative, _, part in sorted(signed, key=lambda each: (each[:2], str(each[2]))):
            if total is None:
                total = symbols.apply("neg", part) if is_negative else part
            else:
                total = symbols.apply("sub" if is_negative else "add", total, part)
        return total or symbols.ZERO


def _poly(value: Poly | int) -> Poly:
    return Poly.of(value) if isinstance(value, int) else value


def _sum(terms: Iterable[tuple[Term, int]]) -> Poly:
    total: Counter[Term] = Counter()
    for term, factor in terms:
        total[term] += factor
    return Poly(frozenset((term, factor) for term, factor in total.items() if factor))


def _from_sym(sym: Sym) -> Poly:
    if sym.known:
        return Poly.of(int(sym.value))
    if sym.op not in symbols.LEAF_TEXT and all(arg.kind == "int" for arg in sym.args):
        args = [_from_sym(arg) for arg in sym.args]
        match sym.op, args:
            case "add", [left, right]:
                return left + right
            case "sub", [left, right]:
                return left - right
            case "mul", [left, right]:
                return left * right
            case "neg", [only]:
                return only * -1
            case "floordiv" | "cdiv", [left, right] if right.number and (exact := divide(left, right)):
                return exact
        sym = Sym(sym.op, sym.kind, tuple(arg.sym for arg in args))
    return _sum([(frozenset([(sym, 1)]), 1)])


ZERO, ONE = Poly.of(0), Poly.of(1)


def on_host(op: str, *args: Poly) -> Poly:
    """An operation of `symbols` on values of the launch."""
    return Poly.of(symbols.apply(op, *(arg.sym for arg in args)))


def _quotients(poly: Poly, divisor: Term, by: int) -> Iterator[tuple[Term, int]]:
    needed = Counter(dict(divisor))
    for term, factor in poly.terms:
        if factor % by == 0 and needed <= (powers := Counter(dict(term))):
            yield frozenset((powers - needed).items()), factor // by


def multiples(poly: Poly, divisor: Poly) -> Poly:
    """The quotient of the part of `poly` that is seen to be a multiple of `divisor`."""
    candidates = [dict(_quotients(poly, term, factor)) for term, factor in divisor.terms]
    return _sum(set.intersection(*(set(each.items()) for each in candidates))) if candidates else ZERO


def divide(poly: Poly, divisor: Poly) -> Poly | None:
    """The quotient, if nothing remains."""
    quotient = multiples(poly, divisor)
    return quotient if quotient * divisor == poly else None
