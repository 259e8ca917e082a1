"""What a rehearsal knows of a value in a kernel: its shape, its type, its integers and their sources."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.model.element_types import ELEMENT_TYPES
from workbench.model.launches import Number

Shape = tuple[int, ...]
# The first axis counts blocks and the others are the tile's. Any of them may be 1, which is a broadcast.
Lanes = NDArray[Any]
# The axis along which a list holds its arrays.
ITEMS = -1

_WIDTHS = {each.name: ("float" in each.name, each.bits, each.name != "bool") for each in ELEMENT_TYPES}


class Knob(NamedTuple):
    """A number that the guess is free to choose.

    It is a parameter, the grid's count along an axis, an extent that the kernel reads,
    or the size of the integers in an array.
    """

    kind: Literal["number", "blocks", "extent", "contents"]
    name: str = ""
    axis: int = 0


Knobs = frozenset[Knob]
Setting = Mapping[Knob, Number]


@dataclass(slots=True, eq=False)
class Sketch:
    """A tile or a number. `shape` and `lanes` are None where they are not known.

    Its type is the promotion of `dtype` and the types of the arrays in `like`.
    `moves` says that it comes from a block's id or a loop's turn. It is the `knob` itself, if that is set.
    `raw` is the parameter whose values it holds, but for shape and type; `origins` are the parameters
    that would be integers if it were. `ceiling` is a limit that it was clamped to.
    `strides` has each knob that multiplies a part of this sum, with the most that was added to that part.
    """

    shape: Shape | None = ()
    lanes: Lanes | None = None
    knobs: Knobs = frozenset()
    moves: bool = False
    dtype: str | None = None
    like: frozenset[str] = frozenset()
    origins: frozenset[str] = frozenset()
    raw: str | None = None
    knob: Knob | None = None
    ceiling: float | None = None
    strides: tuple[tuple[Knob, int], ...] = ()

    @property
    def number(self) -> Any:
        """Its value, if it has only one."""
        return None if self.lanes is None or self.lanes.size != 1 else self.lanes.item()

    @property
    def is_fractional(self) -> bool:
        return "float" in (self.dtype or "") or (self.lanes is not None and self.lanes.dtype.kind == "f")

    @property
    def is_whole(self) -> bool:
        """Whether it is sure to hold integers, whatever types the parameters get."""
        return "int" in (self.dtype or "") and not self.like and not self.is_fractional

    @property
    def varies(self) -> bool:
        return self.moves or bool(self.shape)

    def at_rank(self, rank: int) -> Lanes:
        assert self.lanes is not None
        missing = rank + 1 - self.lanes.ndim
        return self.lanes[(slice(None), *[None] * missing)] if missing else self.lanes

    def reshaped(self, shape: Shape | None, lanes: Lanes | None, knobs: Knobs = frozenset()) -> "Sketch":
        return replace(self, shape=shape, lanes=lanes, knobs=self.knobs | knobs)


@dataclass(frozen=True)
class TypeSketch:
    """An element type as a value, in the terms of `Sketch`."""

    dtype: str | None = None
    like: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class ArraySketch:
    """An array parameter, or a view of it.

    `windows` has the start and the stop of each axis that was sliced, or picked from a list.
    A tiled view has a `tile` shape, and may have `steps`.
    """

    name: str
    windows: Mapping[int, tuple[Sketch, Sketch | None]] = field(default_factory=dict)
    tile: tuple[Sketch, ...] | None = None
    steps: tuple[Sketch, ...] | None = None


def literal(number: Number, knobs: Knobs = frozenset()) -> Sketch:
    fits = not isinstance(number, int) or abs(number) < 1 << 63
    dtype = "bool" if isinstance(number, bool) else None
    return Sketch((), np.array([number]) if fits else None, knobs, dtype=dtype)


def as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def sketches_in(values: Iterable[Any]) -> list[Sketch]:
    return [
        each
        for value in values
        for each in (sketches_in(value) if isinstance(value, tuple) else [value])
        if isinstance(each, Sketch)
    ]


def knobs_of(values: Iterable[Any]) -> Knobs:
    return frozenset().union(*(each.knobs for each in sketches_in(values)))


def widest(dtypes: Iterable[str | None]) -> str | None:
    return max(filter(None, dtypes), key=lambda name: _WIDTHS.get(name, ()), default=None)


def blend(parts: Sequence[Sketch]) -> Sketch:
    """The result of an element-wise operation on the parts, with no lanes."""
    result = Sketch()
    for part in parts:
        if part.shape is None or result.shape is None:
            result.shape = None
        elif part.shape and part.shape != result.shape:
            axes = itertools.zip_longest(part.shape[::-1], result.shape[::-1], fillvalue=1)
            result.shape = tuple(map(max, axes))[::-1]
        if part.dtype != result.dtype:
            result.dtype = widest((part.dtype, result.dtype))
        result.knobs |= part.knobs
        result.moves |= part.moves
        result.like |= part.like
        result.origins |= part.origins
    return result


def either(test: Sketch, yes: Any, no: Any) -> Any:
    """A variable after a branch. Where the test is not known, it is `yes`, unless `no` is more general."""
    if yes is no or no is None:
        return yes
    if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
        return tuple(either(test, *pair) for pair in zip(yes, no, strict=True))
    if yes is None or (getattr(no, "like", None) and not getattr(yes, "like", None)):
        return no
    if not (isinstance(yes, Sketch) and isinstance(no, Sketch) and yes.shape == no.shape):
        return yes
    result = replace(yes, knobs=knobs_of((test, yes, no)), moves=yes.moves or no.moves, knob=None)
    result.origins |= no.origins
    if not (test.lanes is None or yes.lanes is None or no.lanes is None):
        rank = yes.lanes.ndim - 1
        result.lanes = np.where(test.at_rank(rank), yes.lanes, no.lanes)
    return result
