"""Proposes launches with other sizes than the recorded ones."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from workbench.model.element_types import FLOATS
from workbench.model.facts import KernelFacts
from workbench.model.launches import ArraySpec, Fill, Launch, map_arrays
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.array_contents import varied
from workbench.verify.derived.arguments import (
    Derivation,
    has_unchecked_access,
    in_own_buffers,
    with_arguments,
)

_MOST_EXTENTS = 3
_MOST_READINGS = 4
_LARGEST_GROWN = 1 << 18


def ragged_sizes(facts: KernelFacts, base: Launch) -> Iterator[Derivation]:
    for extent in _extents(base):
        if extent > 4 and extent % 2 == 0:
            yield from _resizing(facts, base, extent, extent - 3, f"ragged {extent - 3} for {extent}")


def larger_sizes(facts: KernelFacts, base: Launch) -> Iterator[Derivation]:
    """Three times as large, or past the largest tile if that is more, so that loops go round again."""
    for extent in _extents(base):
        sizes = dict.fromkeys((extent + max([2 * extent, *_tile_sizes(base)]), 3 * extent))
        proposals = (
            each
            for new in sizes
            for each in _resizing(facts, base, extent, new, f"larger {new} for {extent}")
        )
        yield from itertools.islice(proposals, 1)


def one_past_a_tile(facts: KernelFacts, base: Launch) -> Iterator[Derivation]:
    """A last tile of one element, which a count of tiles that rounds up wrongly leaves out."""
    size = max(_tile_sizes(base), default=0) + 1
    for extent in _extents(base)[:1] if size > 2 else ():
        if extent != size:
            yield from _resizing(facts, base, extent, size, f"size {size} for {extent}")


def smaller_size(facts: KernelFacts, base: Launch) -> Iterator[Derivation]:
    """The largest extent becomes the smallest, which shows one extent taken for another."""
    extents = sorted(_extents(base))
    if len(extents) > 1 and (small := min(extents[0] - 1, 3)) > 1:
        yield from _resizing(facts, base, extents[-1], small, f"smaller {small} for {extents[-1]}")


def unshared_inputs(base: Launch, inputs: Collection[str]) -> Iterator[Derivation]:
    """A table that a whole batch shares hides the index that would choose within it."""
    arrays = {
        name: spec for name, spec in base.args.items() if isinstance(spec, ArraySpec) and spec.shape[1:]
    }
    batch = next((spec.shape[0] for spec in arrays.values() if spec.shape[0] > 1), 0)
    grown = {
        name: _resize(spec, 1, batch)
        for name, spec in arrays.items()
        if name in inputs and batch and spec.shape[0] == 1 and 1 not in spec.shape[1:]
        if _can_resize(spec, [], 1, batch)
    }
    if grown:
        launch = varied(with_arguments(base, in_own_buffers(base, grown)), grown)
        yield Derivation(f"{batch} for the first extent of {', '.join(grown)}", (launch,))


def shorter_inputs(base: Launch, names: Sequence[str]) -> Derivation:
    """Each of these arrays ends earlier than the one before, in memory of its own. Nothing else changes.

    Padded lanes then reach the output, where equal extents would have had a store or a mask drop them.
    """
    specs = {name: spec for name in names if isinstance(spec := base.args[name], ArraySpec)}
    cut = {name: _cut_short(spec, 3 + 2 * place) for place, (name, spec) in enumerate(specs.items())}
    ends = ", ".join(f"{name}{list(spec.shape)}" for name, spec in cut.items())
    return Derivation(f"the shorter {ends}", (with_arguments(base, in_own_buffers(base, cut)),))


def scant_indices(base: Launch, inputs: Collection[str]) -> Iterator[Derivation]:
    """Arrays of indices often have slack that nothing reads, and a count may be an array of one element.

    One block keeps the indices that padding stands for from meeting those of another block.
    """
    arrays = ((name, spec) for name, spec in base.args.items() if isinstance(spec, ArraySpec))
    for name, spec in arrays:
        is_vector = spec.dtype not in FLOATS and len(spec.shape) == 1
        if name in inputs and is_vector and spec.shape[0] not in (0, 2):
            shape = (2 if spec.shape[0] > 2 else 0,)
            cut = in_own_buffers(base, {name: replace(spec, shape=shape, fill=_refitted(spec, shape))})
            launch = replace(with_arguments(base, cut), grid=(1, 1, 1))
            yield Derivation(f"one block and the shorter {name}{list(shape)}", (launch,))


def can_be_shorter(base: Launch, inputs: Collection[str]) -> list[str]:
    arrays = ((name, spec) for name, spec in base.args.items() if isinstance(spec, ArraySpec))
    return [name for name, spec in arrays if name in inputs and max(spec.shape, default=0) > 2]


def filled_placeholders(base: Launch, used: Collection[str]) -> Iterator[Launch]:
    """Host code passes one element for an array that a flag leaves unused. Each extent is tried instead."""
    arrays = ((name, spec) for name, spec in base.args.items() if isinstance(spec, ArraySpec))
    stand_ins = {name: spec for name, spec in arrays if name in used and spec.shape == (1,)}
    for extent in sorted(_extents(base)) if stand_ins else ():
        grown = {
            name: replace(spec, shape=(extent,), strides=(1,), fill=_refitted(spec, (extent,)))
            for name, spec in stand_ins.items()
        }
        yield varied(with_arguments(base, in_own_buffers(base, grown)), stand_ins)


def _cut_short(spec: ArraySpec, by: int) -> ArraySpec:
    """Along its last axis that has room, and with its strides as they are."""
    last = max(axis for axis, extent in enumerate(spec.shape) if extent > 2)
    shape = tuple(max(extent - by, 2) if axis == last else extent for axis, extent in enumerate(spec.shape))
    return replace(spec, shape=shape, fill=_refitted(spec, shape))


def _extents(launch: Launch) -> list[int]:
    """Those of the last axes first."""
    arrays = named_arrays(launch).values()
    by_place = [spec.shape[-axis] for axis in range(1, 7) for spec in arrays if len(spec.shape) >= axis]
    return [extent for extent in dict.fromkeys(by_place) if extent > 1][:_MOST_EXTENTS]


def _resizing(facts: KernelFacts, base: Launch, old: int, new: int, change: str) -> Iterator[Derivation]:
    """Every extent `old` becomes `new`, with the scalars and the grid that appear to follow it."""
    if readings := tuple(itertools.islice(_resized(facts, base, old, new), _MOST_READINGS)):
        yield Derivation(f"the {change}", readings, keeps_outputs=True)


def _resized(facts: KernelFacts, base: Launch, old: int, new: int) -> Iterator[Launch]:
    arrays = list(named_arrays(base).values())
    if not all(_can_resize(spec, arrays, old, new) for spec in arrays):
        return
    resized = map_arrays(base, lambda spec: _resize(spec, old, new))
    if has_unchecked_access(facts):
        resized = map_arrays(resized, lambda spec: _still_inside(spec, old, new))
    integers = {name: value for name, value in base.args.items() if type(value) is int}
    # A scalar that equals a stride or an array's size follows it, as one that equals the extent does.
    follows = {old: new}
    for before, after in zip(arrays, named_arrays(resized).values(), strict=True):
        for was, now in zip(
            (*before.strides, math.prod(before.shape)), (*after.strides, math.prod(after.shape)), strict=True
        ):
            follows.setdefault(was, now)
    moved = {name: follows[value] for name, value in integers.items() if follows.get(value, value) != value}
    # A constant that equals the extent may be that extent, or a tile size that must stay.
    doubtful = [each.name for each in facts.parameters if each.constant and each.name in moved]
    doubtful.sort(key=lambda name: not any(word in name.upper() for word in ("TILE", "BLOCK")))
    for kept in (
        names for count in range(len(doubtful) + 1) for names in itertools.combinations(doubtful, count)
    ):
        values = {name: value for name, value in moved.items() if name not in kept}
        if any(_is_tile_size(name, integers[name]) for name in values):
            continue
        tiles = [value for name, value in integers.items() if name not in values and value > 1]
        launch = with_arguments(resized, values)
        yield from (replace(launch, grid=grid) for grid in _grids(base, old, new, tiles))


def _tile_sizes(launch: Launch) -> list[int]:
    return [value for name, value in launch.args.items() if type(value) is int and _is_tile_size(name, value)]


def _is_tile_size(name: str, value: int) -> bool:
    return value & (value - 1) == 0 and any(word in name.upper() for word in ("TILE", "BLOCK"))


def _grids(base: Launch, old: int, new: int, tiles: Sequence[int]) -> list[tuple[int, int, int]]:
    """The grid as it is, and with one axis that counts the extent's elements or tiles brought up to date."""
    grids = []
    for axis, blocks in enumerate(base.grid):
        counts = [-(-new // tile) for tile in (1, *tiles) if -(-old // tile) == blocks]
        counts += [blocks * new // old] if blocks * new % old == 0 and blocks > 1 else []
        # One axis may count the tiles of two equal extents.
        squared = [count * count for count in counts[-1:] if blocks == 1 and axis == 0]
        for count in (*counts[:1], *squared):
            x, y, z = (count if index == axis else extent for index, extent in enumerate(base.grid))
            grids.append((x, y, z))
    follows = any(blocks > 1 for blocks in base.grid) and old in base.grid
    return list(dict.fromkeys([*grids, base.grid] if follows else [base.grid, *grids]))


def _can_resize(spec: ArraySpec, arrays: Sequence[ArraySpec], old: int, new: int) -> bool:
    if old not in spec.shape:
        return True
    alone = all(other == spec for other in arrays if other.buffer == spec.buffer)
    grown = math.prod(new if extent == old else extent for extent in spec.shape)
    return new < old or (alone and _is_dense(spec) and grown <= _LARGEST_GROWN)


def _resize(spec: ArraySpec, old: int, new: int) -> ArraySpec:
    if old not in spec.shape:
        return spec
    shape = tuple(new if extent == old else extent for extent in spec.shape)
    strides = spec.strides
    if _is_dense(spec):
        order = _axes_by_stride(spec)
        strides = tuple(
            math.prod(shape[inner] for inner in order[: order.index(axis)]) for axis in range(len(shape))
        )
    return replace(spec, shape=shape, strides=strides, fill=_refitted(spec, shape))


def _still_inside(spec: ArraySpec, old: int, new: int) -> ArraySpec:
    """Listed integers may index the shrinking axis unchecked; no hazard shows a step into the next row."""
    data = spec.fill.data
    if spec.dtype in FLOATS or not data or not new <= max(data) < old:
        return spec
    return replace(spec, fill=replace(spec.fill, data=tuple(min(value, value % new) for value in data)))


def _refitted(spec: ArraySpec, shape: tuple[int, ...]) -> Fill:
    """Listed values are cut or repeated, so indices keep their range."""
    if (data := spec.fill.data) is None:
        return spec.fill
    steps = [math.prod(spec.shape[axis + 1 :]) for axis in range(len(shape))]
    indices = itertools.product(*(range(extent) for extent in shape))
    numbers = (
        sum(at % extent * step for at, extent, step in zip(each, spec.shape, steps, strict=True))
        for each in indices
    )
    return replace(spec.fill, data=tuple(data[number] for number in numbers))


def _axes_by_stride(spec: ArraySpec) -> list[int]:
    return sorted(range(len(spec.shape)), key=lambda axis: (spec.strides[axis], spec.shape[axis] > 1, -axis))


def _is_dense(spec: ArraySpec) -> bool:
    reach = 1
    for axis in _axes_by_stride(spec):
        if spec.shape[axis] > 1 and spec.strides[axis] != reach:
            return False
        reach *= spec.shape[axis]
    return True
