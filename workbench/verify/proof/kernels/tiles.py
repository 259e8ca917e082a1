"""A tile as a function from a lane to a term, and the operations that only move lanes about."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

from workbench.tileir.dtypes import BITS, is_float
from workbench.verify.proof.launcher.arguments import SymbolicArray
from workbench.verify.proof.symbolic.terms import Bounds, Formula, Sort, Terms, integer_range

Lane = tuple[Formula, ...]
Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class SymbolicTile:
    """An integer's term is right up to a multiple of 2^bits. A pointer's counts the elements of `array`.

    The terms are right only where the guard under which the tile was made holds.
    """

    terms: Terms
    element: str
    shape: Shape
    compute: Callable[[Lane], Formula]
    array: SymbolicArray | None = None
    _known: dict[Lane, Formula] = field(default_factory=dict, init=False)

    def at(self, lane: Lane) -> Formula:
        if (term := self._known.get(lane)) is None:
            self.terms.spend(1)
            term = self._known[lane] = self.compute(lane)
        return term

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def anywhere(self) -> Formula:
        """At a lane that stands for all."""
        return self.at(any_lane(self.terms, self.shape))

    def moved(self, shape: Shape, source: Callable[[Lane], Sequence[Formula]]) -> "SymbolicTile":
        return replace(self, shape=shape, compute=lambda lane: self.at(tuple(source(lane))))

    def broadcast(self, shape: Shape) -> "SymbolicTile":
        zero = self.terms.of(0)
        return self.moved(
            shape, lambda lane: [zero if n == 1 else i for i, n in zip(lane, self.shape, strict=True)]
        )

    def reshaped(self, shape: Shape) -> "SymbolicTile":
        def source(lane: Lane) -> list[Formula]:
            flat = flat_index(self.terms, lane, shape)
            return [flat // math.prod(self.shape[axis + 1 :]) % n for axis, n in enumerate(self.shape)]

        def squeezed(lane: Lane) -> list[Formula]:
            long = (i for i, n in zip(lane, shape, strict=True) if n > 1)
            return [next(long) if n > 1 else self.terms.of(0) for n in self.shape]

        if shape == self.shape:
            return self
        return self.moved(shape, squeezed if long_axes(shape) == long_axes(self.shape) else source)

    def permuted(self, axes: Sequence[int]) -> "SymbolicTile":
        shape = tuple(self.shape[axis] for axis in axes)
        return self.moved(shape, lambda lane: [lane[axes.index(axis)] for axis in range(len(axes))])

    def joined(self, other: "SymbolicTile", axis: int, shape: Shape) -> "SymbolicTile":
        def compute(lane: Lane) -> Formula:
            first, second = lane[axis] % self.shape[axis], (lane[axis] - self.shape[axis]) % other.shape[axis]
            left, right = ((*lane[:axis], i, *lane[axis + 1 :]) for i in (first, second))
            return (lane[axis] < self.shape[axis]).choose(self.at(left), other.at(right))

        return replace(self, shape=shape, compute=compute)

    def piece(self, index: Sequence[Formula], shape: Shape) -> "SymbolicTile":
        starts = [i % (whole // n) * n for i, whole, n in zip(index, self.shape, shape, strict=True)]
        return self.moved(shape, lambda lane: [start + i for start, i in zip(starts, lane, strict=True)])

    def with_piece(self, index: Sequence[Formula], piece: "SymbolicTile") -> "SymbolicTile":
        def compute(lane: Lane) -> Formula:
            axes = list(zip(lane, index, piece.shape, strict=True))
            inside = self.terms.all((i // n).equals(number) for i, number, n in axes)
            return inside.choose(piece.at(tuple(i % n for i, _, n in axes)), self.at(lane))

        return replace(self, compute=compute)


def long_axes(shape: Shape) -> Shape:
    return tuple(n for n in shape if n > 1)


def any_lane(terms: Terms, shape: Shape) -> Lane:
    """The same variables for every tile, so that equal tiles give equal terms."""
    return tuple(
        terms.variable(f"lane {shape[:axis].count(n)} of {n}", "Int", (0, n - 1)) if n > 1 else terms.of(0)
        for axis, n in enumerate(shape)
    )


def flat_index(terms: Terms, lane: Lane, shape: Shape) -> Formula:
    return sum((i * math.prod(shape[axis + 1 :]) for axis, i in enumerate(lane)), terms.of(0))


def kind_of(element: str) -> tuple[Sort, Bounds | None]:
    if element == "i1" or is_float(element):
        return "Bool" if element == "i1" else "Float", None
    return "Int", integer_range(BITS[element])


def unknown(
    terms: Terms, name: Hashable, element: str, shape: Shape, array: SymbolicArray | None = None
) -> SymbolicTile:
    """Any tile, and the same one for the same name."""
    sort, bounds = kind_of(element)
    return SymbolicTile(terms, element, shape, lambda lane: terms.call(name, sort, lane, bounds), array)


def are_equal(first: SymbolicTile, second: SymbolicTile) -> Formula:
    """In any lane, in the order of their elements."""
    a, b = first.anywhere, second.reshaped(first.shape).anywhere
    if first.element != second.element or first.array is not second.array:
        return first.terms.false
    return ((a - b) % (1 << BITS[first.element])).equals(0) if a.sort == "Int" else a.equals(b)
