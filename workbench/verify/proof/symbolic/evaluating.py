"""Walks over terms: their values and their bounds on one launch."""

import math
from collections.abc import Container, Iterable, Mapping
from typing import Any

from workbench.verify.proof.symbolic.terms import Bounds, Formula, bounds_from, by_age

Values = Mapping[str, Any]


def below(roots: Iterable[Formula], known: Container[Formula] = ()) -> list[Formula]:
    """The terms and all that they are made of, operands first, without going into known ones."""
    seen: set[Formula] = set()
    pending = list(roots)
    while pending:
        term = pending.pop()
        if term not in seen and term not in known:
            seen.add(term)
            pending += term.args
    return sorted(seen, key=by_age)


class Valuation:
    """The values of terms, given those of their variables."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self._known: dict[Formula, Any] = {}

    def __call__(self, root: Formula) -> Any:
        for term in below([root], self._known):
            self._known[term] = self._value(term, [self._known[arg] for arg in term.args])
        return self._known[root]

    def _value(self, term: Formula, args: list[Any]) -> Any:
        match term.op:
            case "constant":
                return term.value
            case "variable":
                return self.values[term.data]
            case "call":
                return term.terms.functions[term.data](*args)
            case "sum":
                return sum(n * arg for n, arg in zip(term.data, [1, *args], strict=True))
            case "product":
                return math.prod(args)
            case "div" | "mod":
                return divmod(args[0], args[1])[term.op == "mod"] if args[1] > 0 else 0
            case "if":
                return args[1] if args[0] else args[2]
            case "le":
                return args[0] <= 0
            case "eq":
                return args[0] == 0
            case "same":
                return repr(args[0]) == repr(args[1])
            case "not":
                return not args[0]
            case _:
                return all(args)


class TermBounds:
    """The bounds of integer terms, given narrower ones for some variables."""

    def __init__(self) -> None:
        self.known: dict[Formula, Bounds] = {}

    def __call__(self, root: Formula) -> Bounds:
        for term in below([root], self.known):
            if term.sort != "Int" or term.op in ("constant", "variable", "call"):
                self.known[term] = term.low, term.high
            else:
                self.known[term] = bounds_from(term.op, term.data, [self.known[arg] for arg in term.args])
        return self.known[root]
