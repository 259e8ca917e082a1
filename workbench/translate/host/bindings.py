"""Rewrites the host's expressions in terms of a kernel's parameters."""

import math
from collections.abc import Iterator

from workbench.translate import symbols
from workbench.translate.host.conditions import JUNCTIONS, opposite
from workbench.translate.host.expressions import SM_COUNT, Expressions, applied
from workbench.translate.host.sequences import OPAQUE, Traced
from workbench.translate.symbols import Sym, known


class Bindings:
    """The host's values that are known to be a parameter, or a measure of one."""

    def __init__(self, host: Expressions) -> None:
        self._host = host
        self._equal: dict[Traced, Sym] = {}

    def bind(self, value: Traced, meaning: Sym) -> None:
        if isinstance(value, Sym) and not value.known:
            self._equal.setdefault(value, meaning)
            if value.kind == meaning.kind == "bool":
                self._equal.setdefault(opposite(value), opposite(meaning))

    def bind_array(self, value: Traced, name: str, rank: int) -> list[tuple[Traced, Sym]]:
        """Gives each size that the host computed or took from another array, and what it must equal."""
        ties: list[tuple[Traced, Sym]] = []
        for size, measure in self._measures(value, name, rank):
            # An array that was made with a row for each multiprocessor decides, so the two cannot disagree.
            if isinstance(size, Sym) and size.op in (*OPAQUE, SM_COUNT.op) and size not in self._equal:
                self._equal[size] = measure
            elif measure.op == "extent_of" or (measure.op == "size_of" and not ties):
                ties.append((size, measure))
        return ties

    def _measures(self, value: Traced, name: str, rank: int) -> Iterator[tuple[Traced, Sym]]:
        for attribute, op in (("shape", "extent_of"), ("strides", "stride_of")):
            whole = self._host.attribute(value, attribute)
            measures = [Sym(op, "int", (known(axis),), name) for axis in range(rank)]
            if isinstance(whole, tuple):
                yield from zip(self._host.fitted(whole, rank) or [()] * rank, measures, strict=True)
            else:
                yield from ((self._host.item(whole, axis), measures[axis]) for axis in range(-rank, rank))
                self.bind(whole, Sym("tuple", "int", tuple(measures)))
                self.bind(self._host.item(self._host.attribute(whole, "shape"), 0), known(rank))
        yield self._host.attribute(value, "size"), Sym("size_of", "int", name=name)
        yield self._host.attribute(value, "ndim"), known(rank)
        yield self._host.attribute(value, "dtype"), symbols.dtype_of(name)

    def resolve(self, value: Traced) -> Sym | None:
        """None if the value rests on anything that is not bound, or that a launcher cannot compute."""
        sym = self._resolve(value)
        return None if sym is None or sym.op == "tuple" else sym

    def _resolve(self, value: Traced) -> Sym | None:
        if value in self._equal:
            return self._equal[value]
        if not isinstance(value, Sym) or value.op in OPAQUE:
            return None
        if value.known or value == SM_COUNT:
            limit = 2**31 if value.kind == "int" else math.inf
            return value if not value.known or value.kind == "dtype" or abs(value.value) < limit else None
        args = [arg for arg in map(self._resolve, value.args) if arg]
        if value.op == "if" and (test := self.resolve(value.args[0])) and test.known:
            return self._resolve(value.args[1 if test.value else 2])
        if len(args) < len(value.args):
            return None
        if any(arg.op == "tuple" or arg.kind == "dtype" for arg in args):
            return _compared(value.op, args)
        if value.op == "if":
            return symbols.choose(symbols.truth(args[0]), *args[1:])
        if value.op in JUNCTIONS:
            return JUNCTIONS[value.op](list(map(symbols.truth, args)))
        if value.op in ("eq", "ne") and args[0].kind == "bool" and args[1] == symbols.ZERO:
            return args[0] if value.op == "ne" else opposite(args[0])
        try:
            return _compared(value.op, args) or applied(value.op, *args)
        except (ArithmeticError, TypeError, ValueError):
            return None


def equal(first: Sym, second: Sym) -> Sym:
    if first.op == "tuple":
        is_as_long = known(len(first.args) == len(second.args))
        return symbols.all_of([is_as_long, *map(equal, first.args, second.args)])
    return symbols.TRUE if first == second else symbols.apply("eq", first, second)


def _compared(op: str, args: list[Sym]) -> Sym | None:
    """Shapes and element types can only be compared, each with its like."""
    if op not in ("eq", "ne") or len({(arg.op == "tuple", arg.kind == "dtype") for arg in args}) > 1:
        return None
    return equal(*args) if op == "eq" else opposite(equal(*args))
