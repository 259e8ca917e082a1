"""Rehearses the functions of cuda.tile that make tiles, change their shapes, reduce and multiply them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.intake.guess.arithmetic import bitcast, bits_of, check_broadcast, check_equal
from workbench.intake.guess.notes import HALVES, Certainty, Notebook, Weight
from workbench.intake.guess.sketches import Shape, Sketch, TypeSketch, as_tuple, blend, knobs_of, literal

_LARGEST_TILE = 1 << 15
_ACCUMULATED = {"int32": ("int8", "uint8"), "float16": ("float16",), "float64": ("float64",)}
_FP8 = ("float8_e4m3fn", "float8_e5m2")


def tile_shape(notes: Notebook, given: Any) -> Shape:
    """Notes that the knobs behind it are tile sizes. A size that is not valid is rounded to one that is."""
    sizes = as_tuple(given)
    shape = []
    for size in sizes:
        notes.tile_sizes |= size.knobs
        notes.use(size.origins, "whole")
        shape.append(1 << (min(max(int(size.number), 1), _LARGEST_TILE) - 1).bit_length())
        if shape[-1] != size.number:
            notes.flaw("A tile's size is no power of two that it can have.", Weight.INVALID, size.knobs)
    if (excess := math.prod(shape) // _LARGEST_TILE) > 1:
        notes.flaw("Its tiles are too large.", Weight.GAPS * excess.bit_length(), knobs_of(sizes))
    return tuple(shape)


def _full(notes: Notebook, shape: Any, fill_value: Sketch, dtype: TypeSketch) -> Sketch:
    sizes = tile_shape(notes, shape)
    is_known = fill_value.lanes is not None and fill_value.shape == ()
    lanes = fill_value.at_rank(len(sizes)) if is_known and "float" not in (dtype.dtype or "float") else None
    made = fill_value.reshaped(sizes, lanes, knobs_of([shape]))
    if "int" in (dtype.dtype or ""):
        notes.use([fill_value.raw] if fill_value.knob else (), "whole")
    else:
        made.origins = frozenset()
    return replace(made, dtype=dtype.dtype, like=dtype.like)


def _arange(notes: Notebook, size: Sketch, dtype: TypeSketch, start: Any = None, step: Any = None) -> Sketch:
    start, step, shape = start or literal(0), step or literal(1), tile_shape(notes, size)
    made = replace(blend([start, step]), dtype=dtype.dtype, like=dtype.like)
    is_known = start.lanes is not None and step.lanes is not None
    lanes = start.at_rank(1) + np.arange(shape[0]) * step.at_rank(1) if is_known else None
    return made.reshaped(shape, lanes, size.knobs)


def _reshape(notes: Notebook, x: Sketch, shape: Any) -> Sketch:
    given = as_tuple(shape)
    sizes = tile_shape(notes, tuple(literal(1) if each.number == -1 else each for each in given))
    knobs = knobs_of([x, given])
    if x.shape is None:
        return x.reshaped(None if any(each.number == -1 for each in given) else sizes, None, knobs)
    rest = max(math.prod(x.shape) // math.prod(sizes), 1)
    sizes = tuple(rest if each.number == -1 else size for each, size in zip(given, sizes, strict=True))
    check_equal(notes, math.prod(x.shape), math.prod(sizes), knobs)
    if x.lanes is None or math.prod(x.shape) != math.prod(sizes):
        return x.reshaped(sizes, None, knobs)
    return x.reshaped(sizes, np.broadcast_to(x.lanes, (len(x.lanes), *x.shape)).reshape(-1, *sizes), knobs)


def _broadcast_to(notes: Notebook, x: Sketch, shape: Any) -> Sketch:
    sizes, knobs = tile_shape(notes, shape), knobs_of([x, shape])
    check_broadcast(notes, x.shape, sizes, knobs)
    fits = x.lanes is not None and blend([x, Sketch(sizes)]).shape == sizes
    return x.reshaped(sizes, x.at_rank(len(sizes)) if fits else None, knobs)


def expanded(x: Sketch, axis: int) -> Sketch:
    if x.shape is None:
        return x
    at = axis % (len(x.shape) + 1)
    lanes = None if x.lanes is None else np.expand_dims(x.lanes, at + 1)
    return x.reshaped((*x.shape[:at], 1, *x.shape[at:]), lanes)


def _permuted(x: Sketch, axes: list[int]) -> Sketch:
    if x.shape is None:
        return x
    lanes = None if x.lanes is None else x.lanes.transpose(0, *(axis % len(axes) + 1 for axis in axes))
    return x.reshaped(tuple(x.shape[axis] for axis in axes), lanes)


def _transpose(_: Notebook, x: Sketch, axis0: Any = None, axis1: Any = None) -> Sketch:
    axes = list(range(len(x.shape or (1, 1))))
    first, second = (axis0.number, axis1.number) if axis0 else (0, 1)
    axes[first], axes[second] = axes[second], axes[first]
    return _permuted(x, axes)


def _extract(notes: Notebook, x: Sketch, index: Any, shape: Any) -> Sketch:
    sizes, knobs = tile_shape(notes, shape), knobs_of([x, index, shape])
    for whole, part, at in zip(x.shape or (), sizes, as_tuple(index), strict=False):
        if (end := part * (1 if at.lanes is None else int(at.lanes.max()) + 1)) > whole:
            notes.flaw("It takes a part from outside a tile.", Weight.INVALID, knobs, end // whole)
    return x.reshaped(sizes, None, knobs)


def _cat(notes: Notebook, tiles: tuple[Sketch, Sketch], axis: Sketch) -> Sketch:
    joined = blend(tiles)
    for first, second in zip(tiles[0].shape or (), tiles[1].shape or (), strict=False):
        check_equal(notes, first, second, joined.knobs)
    sizes = list(joined.shape or ())
    sizes[axis.number] *= 2
    return joined.reshaped(tuple(sizes), None)


def _reduce(_: Notebook, x: Sketch, axis: Any = None, *__: Any, keepdims: Any = None) -> Sketch:
    result = blend([x])
    if x.shape is not None:
        rank = len(x.shape)
        gone = range(rank) if axis is None else [each.number % rank for each in as_tuple(axis)]
        kept = [1 if at in gone else size for at, size in enumerate(x.shape)]
        is_kept = keepdims and keepdims.number
        result.shape = tuple(size for at, size in enumerate(kept) if is_kept or at not in gone)
        if x.lanes is not None and math.prod(x.shape) == 1:
            result.lanes = x.lanes.reshape(-1, *result.shape)
    return result


def _position(notes: Notebook, x: Sketch, axis: Any = None, keepdims: Any = None) -> Sketch:
    return Sketch(_reduce(notes, x, axis, keepdims=keepdims).shape, None, x.knobs, dtype="int32")


def _product(notes: Notebook, x: Sketch, y: Sketch) -> Sketch:
    result = replace(blend([x, y]), origins=frozenset())
    # Tensor cores are what a kernel with a matrix product is written for.
    notes.clue(Certainty.NARROW, (x.raw, y.raw), *([result.dtype] if result.dtype in HALVES else HALVES))
    notes.use((x.raw, y.raw), "multiplied")
    if x.shape and y.shape:
        check_equal(notes, x.shape[-1], y.shape[-2:][0], result.knobs)
        result.shape = (*x.shape[:-1], *y.shape[1:][-1:])
    return result


def _mma(notes: Notebook, x: Sketch, y: Sketch, acc: Sketch) -> Sketch:
    product = _product(notes, x, y)
    notes.ties.append(product.like)
    if product.dtype and product.dtype != "tfloat32":
        notes.clue(Certainty.NEEDED, product.like, *_ACCUMULATED.get(acc.dtype or "", ()), product.dtype)
    elif acc.dtype in _ACCUMULATED:
        notes.clue(Certainty.NEEDED, product.like, *_ACCUMULATED[acc.dtype], *_FP8)
    check_broadcast(notes, product.shape, acc.shape, product.knobs | acc.knobs)
    return Sketch(acc.shape, None, product.knobs | acc.knobs, False, acc.dtype, acc.like)


def _mma_scaled(
    notes: Notebook, x: Sketch, x_scale: Sketch, y: Sketch, y_scale: Sketch, acc: Sketch
) -> Sketch:
    notes.clue(Certainty.NEEDED, x.like | y.like, *_FP8)
    is_fp4 = x.dtype == "float4_e2m1fn"
    notes.clue(Certainty.NEEDED, x_scale.like | y_scale.like, "float8_e8m0fnu", *_FP8[:is_fp4])
    for values, scales, axis in ((x, x_scale, -1), (y, y_scale, -2)):
        if values.shape and scales.shape and not (is_fp4 and values.shape[axis] == 16 * scales.shape[axis]):
            check_equal(notes, values.shape[axis], 32 * scales.shape[axis], values.knobs | scales.knobs)
    return _mma(notes, x, y, acc)


def _pack(_: Notebook, x: Sketch) -> Sketch:
    shape = (math.prod(x.shape) * bits_of(x.dtype) // 8,) if x.shape and not x.like else None
    return Sketch(shape, None, x.knobs, dtype="uint8")


def _unpack(notes: Notebook, x: Sketch, dtype: TypeSketch) -> Sketch:
    notes.clue(Certainty.NEEDED, x.like, "uint8")
    shape = (x.shape[0] * 8 // bits_of(dtype.dtype),) if x.shape and dtype.dtype else None
    return Sketch(shape, None, x.knobs, False, dtype.dtype, dtype.like)


# Each takes the notebook, and those arguments of its namesake that it has a name for.
TILE_FUNCTIONS: dict[str, Callable[..., Sketch]] = {
    "full": _full,
    "zeros": lambda notes, shape, dtype: _full(notes, shape, literal(0), dtype),
    "ones": lambda notes, shape, dtype: _full(notes, shape, literal(1), dtype),
    "arange": _arange,
    "reshape": _reshape,
    "item": lambda notes, x: _reshape(notes, x, ()),
    "broadcast_to": _broadcast_to,
    "expand_dims": lambda _, x, axis: expanded(x, axis.number),
    "permute": lambda _, x, axes: _permuted(x, [axis.number for axis in axes]),
    "transpose": _transpose,
    "extract": _extract,
    "insert": lambda _, x, index, value: blend([x, value]),
    "cat": _cat,
    **dict.fromkeys(("sum", "max", "min", "prod", "reduce"), _reduce),
    **dict.fromkeys(("argmax", "argmin"), _position),
    **dict.fromkeys(("cumsum", "cumprod", "scan"), lambda _, x, *__: blend([x])),
    "matmul": _product,
    "mma": _mma,
    "mma_scaled": _mma_scaled,
    "bitcast": lambda notes, x, dtype: bitcast(notes, x, dtype),
    "pack_to_bytes": _pack,
    "unpack_from_bytes": _unpack,
}
