"""A program as a graph of pure terms, in which memory is a value too.

Axes of length 1 are left out, and a term has only the axes along which it can vary. How those lie in a tile
is a property of each use, so broadcasts, transposes and most reshapes leave no trace in the graph.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from workbench.base.errors import Place
from workbench.tileir.dtypes import Array

_MOST_TERMS = 200_000


class Undecidable(Exception):
    """The programs are beyond what the comparison can follow."""


@dataclass(frozen=True)
class Label:
    """What a term computes. `element` is the result's element type, or "memory" or "view"."""

    name: str
    element: str
    details: tuple[Hashable, ...] = ()


@dataclass(eq=False)
class Term:
    """A pure operation on other terms.

    The first `commuting` operands may come in any order. Only a loop's variable has a `following`: it is its
    operand in the loop's first round, and after that what `following` was in the round before.
    """

    label: Label
    operands: tuple["TermUse", ...]
    number: int
    place: Place | None
    commuting: int = 0
    constant: Array | None = None
    following: "TermUse | None" = None


@dataclass(frozen=True)
class TermUse:
    """A term as a tile, computed at `place`. The term's axis k runs along the tile's axis `axes[k]`."""

    term: Term
    axes: tuple[int, ...] = ()
    place: Place | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return self.term.label.name

    @property
    def element(self) -> str:
        return self.term.label.element

    def parts(self) -> list["TermUse"]:
        """The operands of an elementwise term, as they lie in this tile."""
        return [part.moved(self.axes) for part in self.term.operands]

    def moved(self, targets: Sequence[int]) -> "TermUse":
        return TermUse(self.term, tuple(targets[axis] for axis in self.axes), self.place)

    def is_number(self, number: int) -> bool:
        return self.term.constant is not None and bool(self.term.constant[0] == number)


def long_axes(shape: Sequence[int]) -> list[int]:
    return [axis for axis, extent in enumerate(shape) if extent > 1]


def squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(extent for extent in shape if extent > 1)


class Graph:
    """The terms of a program. Equal terms are made once. `place` is given to whatever is made next."""

    def __init__(self) -> None:
        self.place: Place | None = None
        self._terms: dict[tuple[Label, tuple[TermUse, ...]], Term] = {}
        self._count = 0

    def fresh(self, label: Label, operands: Sequence[TermUse], commuting: int = 0) -> Term:
        self._count += 1
        if self._count > _MOST_TERMS:
            raise Undecidable("the kernel is too large")
        return Term(label, tuple(operands), self._count, self.place, commuting)

    def make(
        self, label: Label, operands: Sequence[TermUse] = (), rank: int = 0, commuting: int = 0
    ) -> TermUse:
        """A term that varies along all `rank` axes of its tile."""
        loose = sorted(operands[:commuting], key=lambda use: (use.term.number, use.axes))
        key = label, (*loose, *operands[commuting:])
        if key not in self._terms:
            self._terms[key] = self.fresh(label, operands, commuting)
        return TermUse(self._terms[key], tuple(range(rank)), self.place)

    def elementwise(self, label: Label, operands: Sequence[TermUse], commuting: int = 0) -> TermUse:
        axes = sorted({axis for operand in operands for axis in operand.axes})
        own = [axes.index(axis) if axis in axes else -1 for axis in range(max(axes, default=-1) + 1)]
        return self.make(label, [use.moved(own) for use in operands], len(axes), commuting).moved(axes)

    def constant(self, value: Array, element: str) -> TermUse:
        use = self.make(Label("constant", element, (value.tobytes(),)))
        use.term.constant = value.reshape(1)
        return use


def reachable(roots: Iterable[TermUse]) -> list[Term]:
    """Each term comes after its operands."""
    found: set[Term] = set()
    pending = [root.term for root in roots]
    while pending:
        term = pending.pop()
        if term not in found:
            found.add(term)
            pending += [use.term for use in (*term.operands, term.following) if use]
    return sorted(found, key=lambda term: term.number)
