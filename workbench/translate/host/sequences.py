"""Tuples, lists and shapes in host code, whose length is often not known."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from workbench.translate.symbols import Sym, known

Traced = Sym | tuple["Traced", ...]
# A literal range beyond this is a loop's, and no tuple of sizes or arguments.
_MAX_LENGTH = 64
# The operations that are no arithmetic.
OPAQUE = ("unknown", "attribute", "item", "spread")


def length_of(value: Traced) -> int | None:
    return len(value) if isinstance(value, tuple) and not any(map(_is_spread, value)) else None


def spread(value: Traced) -> tuple[Traced, ...]:
    """`*value`. One item stands for all those of a sequence of unknown length."""
    return value if isinstance(value, tuple) else (Sym("spread", "int", (value,)),)


def unknowns_in(value: Traced) -> set[Sym]:
    if isinstance(value, tuple):
        return set().union(*map(unknowns_in, value))
    return {part for part in value.walk() if part.op == "unknown"}


def terms_in(value: Traced) -> int:
    return len(list(value.walk())) if isinstance(value, Sym) else 0


def _is_spread(value: Traced) -> bool:
    return isinstance(value, Sym) and value.op == "spread"


@dataclass
class Sequences:
    """The unknowns of host code: Syms of op "unknown". Some are sequences, whose items are made on demand."""

    # For the result of code that was not followed: all the unknowns that went into it.
    sources: dict[Sym, set[Sym]] = field(default_factory=dict)
    _makers: dict[Sym, Callable[[int], Traced]] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def unknown(self, *inputs: Traced) -> Sym:
        result = Sym("unknown", "int", name=str(next(self._numbers)))
        if inputs:
            self.sources[result] = self.reach(inputs)
        return result

    def reach(self, value: Traced) -> set[Sym]:
        found = unknowns_in(value)
        return found.union(*(self.sources.get(each, ()) for each in found))

    def made_by(self, maker: Callable[[int], Traced], length: int | None, *inputs: Traced) -> Traced:
        if length is not None and length <= _MAX_LENGTH:
            return tuple(map(maker, range(length)))
        self._makers[sequence := self.unknown(*inputs)] = maker
        return sequence

    def is_made(self, value: Traced) -> bool:
        return isinstance(value, Sym) and value in self._makers

    def item(self, value: Traced, index: int) -> Traced:
        if isinstance(value, Sym):
            if value not in self._makers:
                return Sym("item", "int", (value, known(index)))
            return self._makers[value](index) if index >= 0 else self.unknown(value)
        passed = value[: index + 1] if index >= 0 else value[index:]
        is_found = -len(value) <= index < len(value) and length_of(passed) is not None
        return value[index] if is_found else self.unknown(value)

    def part(self, value: Traced, start: int, stop: int | None) -> Traced:
        """`value[start:stop]`, taking a sequence of unknown length to reach that far."""
        if isinstance(value, tuple) and length_of(value) is not None:
            return value[start:stop]
        is_counted = start < 0 if stop is None else (start < 0) == (stop < 0)
        length = (stop or 0) - start if is_counted else None
        return self.made_by(lambda index: self.item(value, start + index), length, value)

    def zipped(self, sequences: Sequence[Traced]) -> Traced:
        lengths = [length for length in map(length_of, sequences) if length is not None]
        return self.made_by(
            lambda index: tuple(self.item(each, index) for each in sequences),
            min(lengths, default=None),
            *sequences,
        )

    def mapped(self, change: Callable[[Traced], Traced], value: Traced) -> Traced:
        return self.made_by(lambda index: change(self.item(value, index)), length_of(value), value)

    def fitted(self, value: Traced, length: int) -> tuple[Traced, ...] | None:
        """The items of a tuple that must have this length, which settles that of one spread in it."""
        if not isinstance(value, tuple):
            return None
        gaps = [(at, each) for at, each in enumerate(value) if isinstance(each, Sym) and _is_spread(each)]
        if len(gaps) != 1:
            return value if not gaps and len(value) == length else None
        (at, gap), missing = gaps[0], length - len(value) + 1
        inner = (self.item(gap.args[0], index) for index in range(missing))
        return (*value[:at], *inner, *value[at + 1 :]) if missing >= 0 else None
