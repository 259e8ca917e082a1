"""An array with other extents, strides or another offset."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import numpy as np

from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.search.changes import Change, like, with_arguments, with_arrays

MOST_LISTED = 1 << 15
_MOST_FAR_ROWS = 2048

# From an array and its number among those of the launch, so that no two come out alike.
Layout = Callable[[ArraySpec, int], ArraySpec]


def laid_out(layout: Layout, names: Collection[str], following: bool = True) -> Change:
    """All of these arrays or, if that is not sound, one of them. Scalars may be `following` them."""

    def readings(launch: Launch) -> Iterator[Launch]:
        first = {spec.buffer: number for number, spec in enumerate(named_arrays(launch).values())}
        for chosen in (names, *([name] for name in names if len(names) > 1)):
            new = {name: layout(spec, first[spec.buffer]) for name, spec in _among(launch, chosen).items()}
            changed = with_arrays(launch, new.get)
            yield changed
            if following and (followed := with_following_scalars(launch, changed)) != changed:
                yield followed

    return Change(readings)


def with_following_scalars(before: Launch, after: Launch) -> Launch:
    """An integer that equalled a stride or an array's size follows it, unless it may as well be an extent."""
    pairs = list(zip(named_arrays(before).values(), named_arrays(after).values(), strict=True))
    extents = {extent for old, _ in pairs for extent in old.shape}
    follows = {
        was: now
        for old, new in reversed(pairs)
        for was, now in zip(
            (*old.strides, math.prod(old.shape)), (*new.strides, math.prod(new.shape)), strict=True
        )
        if was != now
    }
    values = {
        name: follows[value]
        for name, value in before.args.items()
        if type(value) is int and value in follows and after.args[name] == value
        if "stride" in name.lower() or not (value in extents or value == 1 or is_tile_size(name, value))
    }
    return with_arguments(after, values)


def is_tile_size(name: str, value: int) -> bool:
    return value > 0 and value & (value - 1) == 0 and any(word in name.upper() for word in ("TILE", "BLOCK"))


def reshaped(spec: ArraySpec, shape: tuple[int, ...]) -> ArraySpec:
    """Its axes keep their order in memory, and gaps between them stay."""
    if shape == spec.shape:
        return spec
    strides, old_reach, reach = list(spec.strides), 1, 1
    for axis in (axis for axis in _inner_first(spec) if spec.strides[axis]):
        stride = spec.strides[axis]
        strides[axis] = reach if stride == old_reach else stride if reach == 1 else like(stride, reach + 1)
        old_reach, reach = stride * spec.shape[axis], strides[axis] * max(shape[axis], 1)
    return replace(spec, shape=shape, strides=tuple(strides), fill=_refitted(spec, shape))


def dense(spec: ArraySpec, _: int) -> ArraySpec:
    return _packed(replace(spec, offset=0), list(range(len(spec.shape)))[::-1])


def transposed(spec: ArraySpec, _: int) -> ArraySpec:
    outer_first = reversed(_inner_first(spec))
    return _packed(spec, sorted(outer_first, key=lambda axis: spec.shape[axis] == 1))


def strided(spec: ArraySpec, number: int) -> ArraySpec:
    return _packed(replace(spec, offset=2 * number + 1), _inner_first(spec), step=number + 2)


def padded(spec: ArraySpec, number: int) -> ArraySpec:
    return _packed(replace(spec, offset=16 * (number + 1)), _inner_first(spec), gap=16 * (number + 1))


def longer(spec: ArraySpec, _: int) -> ArraySpec:
    """It goes on beyond what is read, so that each number can change by itself."""
    return reshaped(spec, tuple(like(extent, 2 * extent + 1) if extent > 1 else 1 for extent in spec.shape))


def spread(spec: ArraySpec, _: int) -> ArraySpec:
    """With so much room after each row that an index beyond its axis meets no other."""
    return _packed(spec, _inner_first(spec), gap=16 * max(spec.shape, default=0))


def far_apart(spec: ArraySpec, number: int) -> ArraySpec:
    """Its last rows lie beyond 2^31 elements. The interpreter's memory is sparse."""
    axes = [
        axis
        for axis, extent in enumerate(spec.shape)
        if 2 < extent <= _MOST_FAR_ROWS and spec.strides[axis] > 1
    ]
    if not axes or spec.fill.data is not None:
        return spec
    far = max(axes, key=spec.strides.__getitem__)
    stride = like(spec.strides[far], (2**31 + 2**28) // (spec.shape[far] - 1) + 16 * number)
    return replace(
        spec, strides=tuple(stride if axis == far else old for axis, old in enumerate(spec.strides))
    )


def _among(launch: Launch, names: Collection[str]) -> dict[str, ArraySpec]:
    arrays = named_arrays(launch)
    places = [replace(spec, fill=Fill()) for name, spec in arrays.items() if name.partition("[")[0] in names]
    return {name: spec for name, spec in arrays.items() if replace(spec, fill=Fill()) in places}


def _packed(spec: ArraySpec, inner_first: list[int], step: int = 1, gap: int = 0) -> ArraySpec:
    strides = list(spec.strides)
    for axis in inner_first:
        strides[axis] = step
        step = step * max(spec.shape[axis], 1) + gap
    return replace(spec, strides=tuple(strides))


def _inner_first(spec: ArraySpec) -> list[int]:
    return sorted(range(len(spec.shape)), key=lambda axis: (spec.strides[axis], spec.shape[axis] > 1, -axis))


def _refitted(spec: ArraySpec, shape: tuple[int, ...]) -> Fill:
    """Listed values are cut or repeated, so indices keep their range."""
    if not (data := spec.fill.data):
        return replace(spec.fill, data=None)
    if math.prod(shape) > max(MOST_LISTED, len(data)):
        finite = [value for value in data if math.isfinite(value)] or [0]
        return Fill(range=(min(finite), max(finite)))
    kept = np.ix_(*(np.arange(new) % old for new, old in zip(shape, spec.shape, strict=True)))
    return Fill(data=tuple(np.array(data, object).reshape(spec.shape)[kept].flat))
