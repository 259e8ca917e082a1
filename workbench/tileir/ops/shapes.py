"""Operations that make tiles or move their elements about."""

import numpy as np

from workbench.tileir.dtypes import Array, from_constant, wrapped
from workbench.tileir.ir import Operation, Tile
from workbench.tileir.ops.registry import Function, Promise, function, promise, unchanged


def full(values: Array, shape: tuple[int, ...]) -> Array:
    """Carries out the broadcasts within a tile."""
    return values if values.shape[1:] == shape else np.broadcast_to(values, (len(values), *shape))


@function("constant")
def constant(operation: Operation) -> Function:
    return lambda: from_constant(operation.attributes["data"], operation.result.tile)


@function("iota")
def iota(operation: Operation) -> Function:
    tile = operation.result.tile
    return lambda: wrapped(np.arange(tile.size), tile.element).reshape(1, *tile.shape)


@function("assume", "broadcast", "int_to_ptr", "ptr_to_int", "ptr_to_ptr")
@function("make_partition_view", "make_strided_view", "make_gather_scatter_view")
def held_alike(operation: Operation) -> Function:
    """The interpreter holds each of these results just as it holds the operand."""
    return unchanged


@function("select")
def select(operation: Operation) -> Function:
    return np.where


@function("reshape")
def reshape(operation: Operation) -> Function:
    before, after = operation.operands[0].tile.shape, operation.result.tile.shape
    long_axes = [axis for axis, extent in enumerate(before, 1) if extent > 1]
    if before == after:
        return unchanged
    if [before[axis - 1] for axis in long_axes] == [extent for extent in after if extent > 1]:
        sources = [long_axes.pop(0) if extent > 1 else 0 for extent in after]
        return lambda values: values.reshape(len(values), *[values.shape[a] if a else 1 for a in sources])

    def compute(values: Array) -> Array:
        if values.size == len(values):
            return values.reshape(-1, *[1] * len(after))
        return full(values, before).reshape(-1, *after)

    return compute


@function("permute")
def permute(operation: Operation) -> Function:
    axes = (0, *(axis + 1 for axis in operation.attributes["axes"]))
    return lambda values: values.transpose(axes)


@function("cat")
def concatenate(operation: Operation) -> Function:
    shapes = [value.tile.shape for value in operation.operands]
    axis = operation.attributes["axis"] + 1

    def compute(*parts: Array) -> Array:
        blocks = max(map(len, parts))
        pairs = zip(parts, shapes, strict=True)
        return np.concatenate([np.broadcast_to(part, (blocks, *shape)) for part, shape in pairs], axis)

    return compute


def _whole_and_piece(operation: Operation) -> tuple[Tile, Tile]:
    source, result = operation.operands[0].tile, operation.result.tile
    return (source, result) if operation.name == "extract" else (result, source)


def _counts(operation: Operation) -> list[int]:
    whole, piece = _whole_and_piece(operation)
    return [outer // inner for outer, inner in zip(whole.shape, piece.shape, strict=True)]


def _pieces(operation: Operation, tile: Array, index: tuple[Array, ...]) -> tuple[Array, tuple[Array, ...]]:
    """The tile with axes (block, piece numbers..., piece...), and where each block's piece is in it."""
    counts, piece = _counts(operation), _whole_and_piece(operation)[1].shape
    split = tile.reshape(len(tile), *[n for pair in zip(counts, piece, strict=True) for n in pair])
    pieces = split.transpose(0, *range(1, split.ndim, 2), *range(2, split.ndim, 2))
    return pieces, (np.arange(len(tile)), *(i % count for i, count in zip(index, counts, strict=True)))


@function("extract")
def extract(operation: Operation) -> Function:
    shape = operation.operands[0].tile.shape

    def compute(tile: Array, *index: Array) -> Array:
        pieces, position = _pieces(operation, full(tile, shape), index)
        return pieces[position]

    return compute


@function("insert")
def insert(operation: Operation) -> Function:
    shape = operation.result.tile.shape

    def compute(piece: Array, tile: Array, *index: Array) -> Array:
        result = np.broadcast_to(tile, (max(map(len, (piece, tile, *index))), *shape)).copy()
        pieces, position = _pieces(operation, result, index)
        pieces[position] = piece
        return result

    return compute


@promise("extract", "insert")
def piece_exists(operation: Operation) -> Promise:
    counts = _counts(operation)

    def broken(*operands: Array) -> Array:
        outside = np.zeros(1, np.bool_)
        for index, count in zip(operands[len(operands) - len(counts) :], counts, strict=True):
            outside = outside | (index < 0) | (index >= count)
        return outside

    return broken, f"`{operation.name}` names a piece within its tile"
