"""Rehearses what a kernel does with its arrays: their measures and views, loads, stores and atomics."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from workbench.intake.guess.arithmetic import apply, check_broadcast, highest, use_as_condition
from workbench.intake.guess.contents import integers_at, steers
from workbench.intake.guess.notes import WHOLE, Certainty, Notebook, Positions, Touch, Weight
from workbench.intake.guess.sketches import (
    ITEMS,
    ArraySketch,
    Knob,
    Lanes,
    Shape,
    Sketch,
    as_tuple,
    blend,
    literal,
)
from workbench.intake.guess.tiles import expanded, tile_shape
from workbench.model.launches import Number

_HELD_BY = {"float16": ("float32", "float64"), "bfloat16": ("float32", "float64"), "float32": ("float64",)}
_MAX_LATENCY = 10


@dataclass
class ArrayRehearsal:
    """The arrays in a rehearsal, for the blocks that are `active`.

    `turn` gives a knob's value. `earlier` has the ranks and usages that a reading of all the code found,
    and `shapes` the extents that the last rehearsal led to. It is not `sure` where data decides on a branch.
    """

    notes: Notebook
    earlier: Notebook
    turn: Callable[[Knob], Number]
    shapes: Mapping[str, Mapping[int, int]]
    active: Lanes = field(default_factory=lambda: np.ones(1, bool))
    sure: bool = True

    def apply(self, op: str, *operands: Sketch) -> Sketch:
        return apply(self.notes, self.active, op, *operands)

    def array(self, value: Any) -> ArraySketch:
        """A parameter shows itself to be an array by being used as one."""
        array = value if isinstance(value, ArraySketch) else ArraySketch(value.knob.name)
        self.reaches(array, 0)
        return array

    def reaches(self, array: ArraySketch, rank: int) -> None:
        if array.name not in self.notes.ranks or array.name in self.notes.open_ranks:
            self.notes.open_ranks.add(array.name)
            self.notes.ranks[array.name] = max(self.notes.ranks.get(array.name, 1), rank)

    def has_rank(self, array: ArraySketch, rank: int) -> None:
        self.notes.open_ranks.discard(array.name)
        self.notes.ranks[array.name] = rank

    def rank(self, array: ArraySketch) -> int:
        is_open = array.name in self.notes.open_ranks
        return max(self.notes.ranks[array.name], self.earlier.ranks.get(array.name, 1) if is_open else 0)

    def extent(self, array: ArraySketch, axis: int) -> Sketch:
        start, stop = array.windows.get(axis, (None, None))
        if start and stop:
            return self.apply("sub", stop, start)
        knob = Knob("extent", array.name, axis)
        return replace(literal(self.turn(knob), frozenset([knob])), dtype="int32", knob=knob)

    def measure(self, array: ArraySketch, name: str, axis: int) -> Sketch:
        """An item of `shape` or `strides`."""
        self.reaches(array, max(axis + 1, -axis))
        axis %= self.rank(array)
        if name == "shape":
            return self.extent(array, axis)
        inner = [self.extent(ArraySketch(array.name), at) for at in range(axis + 1, self.rank(array))]
        return functools.reduce(functools.partial(self.apply, "mul"), inner or [literal(1)])

    def item(self, array: ArraySketch, index: Sketch) -> ArraySketch:
        self.notes.lists.add(array.name)
        return replace(array, windows={ITEMS: (index, None)})

    def slice(self, array: ArraySketch, axis: Sketch, start: Sketch, stop: Sketch) -> ArraySketch:
        self.reaches(array, axis.number + 1)
        at = axis.number % self.rank(array)
        for bound in (start, stop):
            self.notes.use_as_integer(bound, "bound")
        self.notes.use(start.origins, "offsets")
        if at in array.windows:
            start, stop = (self.apply("add", array.windows[at][0], each) for each in (start, stop))
        if stop.lanes is not None:
            end = max(self.notes.sliced.get((array.name, at), 0), highest(stop, self.active))
            self.notes.sliced[array.name, at] = end
        return replace(array, windows={**array.windows, at: (start, stop)})

    def tiled_view(self, array: ArraySketch, tile_shape: Any, traversal_steps: Any = None) -> ArraySketch:
        return replace(array, tile=as_tuple(tile_shape), steps=traversal_steps and as_tuple(traversal_steps))

    def num_tiles(self, array: ArraySketch, axis: Sketch, shape: Any = None, order: Any = None) -> Sketch:
        sizes = array.steps or array.tile or as_tuple(shape)
        tile_shape(self.notes, array.tile or sizes)
        self.has_rank(array, len(sizes))
        return self.apply(
            "cdiv", self.extent(array, _axes(order, len(sizes))[axis.number]), sizes[axis.number]
        )

    def load(
        self, array: ArraySketch, index: Any, shape: Any = None, order: Any = None, latency: Any = None
    ) -> Sketch:
        sizes = array.tile or as_tuple(shape)
        tile = Sketch(tile_shape(self.notes, sizes), knobs=blend(sizes).knobs)
        return self._loaded(self._tile(array, index, tile, order, latency, "read"), tile)

    def store(
        self, array: ArraySketch, index: Any, tile: Sketch, order: Any = None, latency: Any = None
    ) -> None:
        self._stored(array, tile)
        shaped = Sketch(tile_shape(self.notes, array.tile)) if array.tile else tile
        self._tile(array, index, shaped, order, latency, "write")

    def gather(
        self,
        array: ArraySketch,
        indices: Any,
        mask: Any = None,
        check_bounds: Any = None,
        padding_value: Any = None,
    ) -> Sketch:
        if padding_value and padding_value.is_fractional:
            self.notes.use([array.name], "given floats")
        return self._loaded(self._lanes(array, indices, mask, check_bounds, "read"), blend(as_tuple(indices)))

    def scatter(
        self, array: ArraySketch, indices: Any, value: Sketch, mask: Any = None, check_bounds: Any = None
    ) -> None:
        self._stored(array, value)
        where = blend(as_tuple(indices))
        check_broadcast(self.notes, value.shape, where.shape, value.knobs | where.knobs)
        self._lanes(array, indices, mask, check_bounds, "write")

    def atomic(
        self,
        name: str,
        array: ArraySketch,
        indices: Any,
        update: Sketch,
        *_: Any,
        check_bounds: Any = None,
        mask: Any = None,
    ) -> Sketch:
        """Integers that are changed so are locks or counters, which start at zero."""
        is_literal = not (update.dtype or update.like or update.is_fractional)
        if is_literal or update.is_whole or name.endswith(("and", "or")):
            self.notes.clue(Certainty.SHOWN, [array.name], *WHOLE[:2], *WHOLE[-2:])
            self.notes.use([array.name], "counter")
            self.notes.use([array.name] if name == "atomic_cas" else (), "lock")
        self._stored(array, update)
        self.notes.clue(Certainty.NAMED, [array.name], "float32")
        if array.tile:
            self._tile(array, indices, Sketch(tile_shape(self.notes, array.tile)), None, None, "atomic")
        else:
            self._lanes(array, indices, mask, check_bounds, "atomic")
        name_only = frozenset([array.name])
        return Sketch(blend(as_tuple(indices)).shape, like=name_only, origins=name_only)

    def unravelled(self, array: ArraySketch, offset: Sketch) -> tuple[Sketch, ...]:
        """The indices of an offset in an array's raw memory."""
        indices = []
        for axis in range(self.rank(array) - 1, 0, -1):
            extent = replace(self.extent(array, axis), knob=None)
            indices.append(self.apply("mod", offset, extent))
            offset = self.apply("floordiv", offset, extent)
        return offset, *indices[::-1]

    def _tile(
        self, array: ArraySketch, index: Any, tile: Sketch, order: Any, latency: Any, effect: Any
    ) -> Touch:
        if latency and not 1 <= latency.number <= _MAX_LATENCY:
            self.notes.flaw("A latency is out of range.", Weight.INVALID, latency.knobs, hints=[3])
        indices = as_tuple(index)
        rank = len(indices)
        sizes: Shape = tile.shape if tile.shape and len(tile.shape) == rank else (1,) * rank
        axes = {}
        for at, (axis, each) in enumerate(zip(_axes(order, rank), indices, strict=True)):
            lanes = None
            if each.lanes is not None:
                within = np.arange(sizes[at]).reshape(-1, *[1] * (rank - 1 - at))
                step = array.steps[at].number if array.steps else sizes[at]
                lanes = each.lanes.reshape(-1, *[1] * rank) * step + within
            sized_by = tile.knobs & self.notes.tile_sizes if sizes[at] > 1 else frozenset()
            axes[axis] = Positions(lanes, sizes[at], each.reshaped((), None, sized_by))
        return self._touch(array, axes, self.active.reshape(-1, *[1] * rank), effect, "partly")

    def _lanes(self, array: ArraySketch, indices: Any, mask: Any, check_bounds: Any, effect: Any) -> Touch:
        where = blend([*as_tuple(indices), *filter(None, [mask])])
        rank = len(where.shape or ())
        axes = {}
        for axis, each in enumerate(as_tuple(indices)):
            check_broadcast(self.notes, each.shape, where.shape, where.knobs)
            lanes = None if each.lanes is None or where.shape is None else each.at_rank(rank)
            grain = math.prod(each.shape or ()) if lanes is None else lanes[0].size
            axes[axis] = Positions(lanes, grain, each.reshaped((), None, mask.knobs if mask else frozenset()))
        valid = self.active.reshape(-1, *[1] * rank)
        for flag in filter(None, (mask, check_bounds)):
            use_as_condition(self.notes, flag)
        if mask and mask.lanes is not None and where.shape is not None:
            valid = valid & mask.at_rank(rank).astype(bool)
        is_checked = not check_bounds or check_bounds.number
        return self._touch(array, axes, valid, effect, "checked" if is_checked else "undefined")

    def _touch(
        self,
        array: ArraySketch,
        axes: dict[int, Positions],
        valid: Lanes,
        effect: Literal["read", "write", "atomic"],
        outside: Literal["checked", "partly", "undefined"],
    ) -> Touch:
        self.has_rank(array, len(axes))
        shapes = [valid.shape, *(each.lanes.shape for each in axes.values() if each.lanes is not None)]
        self.notes.spend(elements := math.prod(np.broadcast_shapes(*shapes)))
        self.notes.traffic += elements
        for each in axes.values():
            self.notes.use_as_integer(each.index, "index")
            self.notes.use(each.index.origins if effect == "write" else (), "target")
        for axis, (start, stop) in array.windows.items():
            inner = axes.get(axis, Positions(np.zeros([1] * valid.ndim, int), 1, Sketch()))
            lanes = None
            if not (inner.lanes is None or start.lanes is None):
                lanes = inner.lanes + start.at_rank(valid.ndim - 1)
                if stop and stop.lanes is not None:
                    valid = valid & (lanes < stop.at_rank(valid.ndim - 1))
            axes[axis] = Positions(lanes, inner.grain, blend([inner.index, start]))
        touch = Touch(array.name, axes, valid, effect, outside, self.sure, self.notes.place)
        self.notes.touches.append(touch)
        return touch

    def _loaded(self, touch: Touch, tile: Sketch) -> Sketch:
        name = frozenset([touch.array])
        loaded = Sketch(
            tile.shape, None, tile.knobs & self.notes.tile_sizes, False, None, name, name, touch.array
        )
        usages, extents = self.earlier.usages[touch.array], self.shapes.get(touch.array)
        if steers(usages):
            knob = Knob("contents", touch.array)
            scale, where = int(self.turn(knob)), blend([each.index for each in touch.axes.values()])
            loaded.knobs, loaded.moves = loaded.knobs | where.knobs | {knob}, where.moves
            flat: Lanes | None = np.zeros([1] * touch.valid.ndim, int)
            for axis, each in sorted(touch.axes.items()):
                extent = extents.get(axis, 1) if extents else 1
                flat = None if flat is None or each.lanes is None else flat * extent + each.lanes
            if flat is not None and tile.shape is not None:
                size = math.prod(extents.values()) if extents else 1
                lanes = integers_at(flat, size, usages, scale)
                loaded.lanes = lanes if tile.shape else lanes.reshape(-1)
                loaded.knob = knob if size == 1 and loaded.number == scale else None
        return loaded

    def _stored(self, array: ArraySketch, value: Sketch) -> None:
        """An array may be wider than what is stored in it, but seldom is."""
        name, notes = [array.name], self.notes
        dtype = "float32" if value.dtype == "tfloat32" else value.dtype
        notes.use([value.raw] if value.shape else (), "copied")
        if dtype and ("float" in dtype or not value.like):
            wider = _HELD_BY.get(dtype, ()) if "float" in dtype else (*WHOLE, "float32", *_HELD_BY["float16"])
            notes.clue(Certainty.NEEDED, name, dtype, *wider)
            notes.clue(Certainty.SHOWN, name, dtype)
        elif value.like:
            notes.ties.append(value.like | {array.name})
        elif value.is_fractional:
            notes.use(name, "given floats")

    def advanced(self, indices: tuple[Sketch, ...]) -> tuple[Sketch, ...]:
        """Each of the vectors of an advanced index, laid along its own axis."""
        laid = list(indices)
        for axis in range(len(indices)):
            for _ in indices[axis + 1 :]:
                laid[axis] = expanded(laid[axis], -1)
        return tuple(laid)


def _axes(order: Any, rank: int) -> list[int]:
    if isinstance(order, tuple):
        return [each.number % rank for each in order]
    return list(range(rank))[:: -1 if order == "F" else 1]
