"""Loads and stores of whole tiles."""

from typing import Any

from workbench.model.facts import Symbol
from workbench.translate.api import access
from workbench.translate.api.arrays import as_array, element, rank_of
from workbench.translate.api.registry import handles
from workbench.translate.api.shapes import as_permutation
from workbench.translate.builder import Builder
from workbench.translate.conversions import broadcast, cast, dtype_of, is_float, reshape, shape_of
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import as_axis, as_shape, as_sizes, constant, items, member, operand, stored
from workbench.translate.symbols import I32, ONE
from workbench.translate.tree import NOTHING, Access, Op, Shape, Type, read
from workbench.translate.values import YES, Array, Span, TiledViewValue, Value, const

UNDETERMINED = Symbol("enum", "PaddingMode.UNDETERMINED")
WEAK = Symbol("enum", "MemoryOrder.WEAK")
NO_SCOPE = Symbol("enum", "MemoryScope.NONE")


def tile_index(b: Builder, index: Value) -> Op:
    parts = [operand(b, part) for part in items(index)]
    if any(shape_of(part) or is_float(dtype_of(part)) for part in parts):
        raise b.refuse("a tile's index must be made of integer scalars")
    return Op(Opcode.INDEX, [cast(b, part, I32) for part in parts], NOTHING)


def _order(b: Builder, order: Value, rank: int) -> tuple[int, ...] | None:
    """None for the array's own order."""
    natural = tuple(range(rank))
    axes = {"C": natural, "F": natural[::-1]}.get(order) if isinstance(order, str) else None
    axes = as_permutation(b, order, rank) if axes is None else axes
    return None if axes == natural else axes


def _full_rank(b: Builder, shape: Shape, rank: int) -> Shape:
    if shape and len(shape) != rank:
        raise b.refuse(f"a tile of rank {len(shape)} does not fit an array of rank {rank}")
    return shape or (ONE,) * rank


def view_of(b: Builder, array: Array, shape: Shape, **options: Any) -> Op:
    """For the raw operations, which the rarer forms of access go through. A sparse view has an `axis`."""
    code = (
        Opcode.SPARSE_VIEW if "axis" in options else Opcode.STRIDED_VIEW if options["steps"] else Opcode.VIEW
    )
    if code == Opcode.VIEW and array.derived:
        if options["axes"]:
            raise b.refuse("cutile cannot make a permuted view of a slice for an ordered access")
        # cutile cannot type a partition of a tensor that the kernel made, but can this equal view.
        code, options["steps"] = Opcode.STRIDED_VIEW, shape
    return b.bind(Op(code, [read(array.var)], Type(element(b, array), shape, "view"), options), "view")


def _perform(b: Builder, op: Op) -> Op:
    if op.type == NOTHING:
        b.emit(op)
        return op
    return b.bind(op, "loaded")


def _raw(
    b: Builder, array: Array, args: list[Op], hints: dict[str, int], order: str = "WEAK", scope: str = "NONE"
) -> Op:
    """`args` are the view, the index and, for a store, the tile."""
    view, is_store = args[0], len(args) == 3
    options = {"access": Access(array.origin, is_store, order), "scope": scope, **hints}
    code, type = (Opcode.RAW_STORE, NOTHING) if is_store else (Opcode.RAW_LOAD, Type(view.dtype, view.shape))
    return _perform(b, Op(code, args, type, options))


def _transfer(
    b: Builder,
    array: Array,
    index: Value,
    shape: Shape,
    value: Op | None,
    hints: dict[str, Value],
    *,
    order: Value = "C",
    padding_mode: Value = UNDETERMINED,
    memory_order: Value = WEAK,
    memory_scope: Value = NO_SCOPE,
    steps: Shape | None = None,
) -> Op:
    """Stores `value`, or loads a tile if there is none."""
    rank = rank_of(b, as_array(b, array, len(items(index))))
    axes, sizes = _order(b, order, rank), _full_rank(b, shape, rank)
    padding, ordering = member(b, padding_mode, "PaddingMode"), member(b, memory_order, "MemoryOrder")
    # The launcher passes an array of rank 0 as one of a single element.
    position, sizes = tile_index(b, index if rank else const(0)), sizes or (ONE,)
    written = [reshape(value, sizes)] if value else []
    if ordering != "WEAK" or steps:
        view = view_of(b, array, sizes, padding=padding, axes=axes, steps=steps)
        scope = member(b, memory_scope, "MemoryScope")
        result = _raw(b, array, [view, position, *written], access.fixed_hints(b, **hints), ordering, scope)
    else:
        args = [read(array.var), position, *written, access.how(b, padding=padding, **hints)]
        options = {"access": Access(array.origin, bool(written)), "axes": axes}
        code, type = (Opcode.STORE, NOTHING) if value else (Opcode.LOAD, Type(element(b, array), sizes))
        result = _perform(b, Op(code, args, type, options))
    return result if value else reshape(result, shape)


@handles("load")
def _load(
    b: Builder,
    array: Value,
    /,
    index: Value,
    shape: Value,
    *,
    order: Value = "C",
    padding_mode: Value = UNDETERMINED,
    check_bounds: Value = YES,
    latency: Value = None,
    allow_tma: Value = None,
    memory_order: Value = WEAK,
    memory_scope: Value = NO_SCOPE,
) -> Value:
    hints = {"check_bounds": check_bounds, "latency": latency, "allow_tma": allow_tma}
    modes: dict[str, Any] = {"order": order, "memory_order": memory_order, "memory_scope": memory_scope}
    source = as_array(b, array, len(items(index)))
    return _transfer(b, source, index, as_shape(b, shape), None, hints, padding_mode=padding_mode, **modes)


@handles("store")
def _store(
    b: Builder,
    array: Value,
    /,
    index: Value,
    tile: Value,
    *,
    order: Value = "C",
    check_bounds: Value = YES,
    latency: Value = None,
    allow_tma: Value = None,
    memory_order: Value = WEAK,
    memory_scope: Value = NO_SCOPE,
) -> None:
    hints = {"check_bounds": check_bounds, "latency": latency, "allow_tma": allow_tma}
    modes: dict[str, Any] = {"order": order, "memory_order": memory_order, "memory_scope": memory_scope}
    target = as_array(b, array, len(items(index)))
    value = stored(b, tile, element(b, target))
    _transfer(b, target, index, value.shape, value, hints, **modes)


def _count(
    b: Builder, array: Array, axis: Value, shape: Shape, order: Value, steps: Shape | None = None
) -> Op:
    rank = rank_of(b, as_array(b, array, len(shape) or None))
    sizes, along, axes = _full_rank(b, shape, rank), as_axis(b, axis, rank), _order(b, order, rank)
    if steps or axes:
        extent = Op(Opcode.EXTENT, [read(array.var)], Type(I32), {"axis": axes[along] if axes else along})
        length = Op(Opcode.GENERIC, [], Type(I32), {"sym": (steps or sizes)[along]})
        return Op(Opcode.CDIV, [extent, length], Type(I32))
    return Op(Opcode.NUM_TILES, [read(array.var)], Type(I32), {"axis": along, "sizes": sizes})


@handles("num_tiles")
def _num_tiles(b: Builder, array: Value, /, axis: Value, shape: Value, order: Value = "C") -> Value:
    sizes = as_shape(b, shape)
    return _count(b, as_array(b, array, len(sizes) or None), axis, sizes, order)


@handles("Array.tiled_view")
def _tiled_view(
    b: Builder,
    self: Value,
    tile_shape: Value,
    *,
    padding_mode: Value = UNDETERMINED,
    traversal_steps: Value = None,
) -> Value:
    shape = as_shape(b, tile_shape)
    steps = None if traversal_steps is None else as_sizes(b, traversal_steps)
    padding = Symbol("enum", f"PaddingMode.{member(b, padding_mode, 'PaddingMode')}")
    return TiledViewValue(
        as_array(b, self, len(shape) or None), shape, padding, None if steps == shape else steps
    )


@handles("TiledView.num_tiles")
def _view_num_tiles(b: Builder, self: TiledViewValue, axis: Value) -> Value:
    return _count(b, self.array, axis, self.shape, "C", self.steps)


@handles("TiledView.load")
def _view_load(
    b: Builder,
    self: TiledViewValue,
    index: Value,
    *,
    check_bounds: Value = YES,
    latency: Value = None,
    allow_tma: Value = None,
) -> Value:
    hints = {"check_bounds": check_bounds, "latency": latency, "allow_tma": allow_tma}
    return _transfer(
        b, self.array, index, self.shape, None, hints, padding_mode=self.padding, steps=self.steps
    )


@handles("TiledView.store")
def _view_store(
    b: Builder,
    self: TiledViewValue,
    index: Value,
    tile: Value,
    *,
    check_bounds: Value = YES,
    latency: Value = None,
    allow_tma: Value = None,
) -> None:
    hints = {"check_bounds": check_bounds, "latency": latency, "allow_tma": allow_tma}
    value = broadcast(stored(b, tile, element(b, self.array)), self.shape)
    _transfer(b, self.array, index, self.shape, value, hints, steps=self.steps)


@handles("Slice")
def _index_slice(b: Builder, start: Value, length: Value, /) -> Value:
    return Span("ct.Slice", (start, length))


def _sparse(b: Builder, array: Array, indices: Value, padding: str) -> tuple[Op, Op]:
    """The view and the index of an access whose rows, along one axis, are named by a tile."""
    parts = items(indices)
    sparse = [axis for axis, part in enumerate(parts) if isinstance(part, Op) and len(part.shape) == 1]
    if len(sparse) != 1 or sum(isinstance(part, Span) for part in parts) != len(parts) - 1:
        raise b.refuse("the indices must be one tile of rank 1 and a ct.Slice for each other axis")
    starts = [cast(b, operand(b, part.parts[0] if isinstance(part, Span) else part), I32) for part in parts]
    shape = tuple(
        constant(b, part.parts[1], "a slice's length") if isinstance(part, Span) else start.shape[0]
        for part, start in zip(parts, starts, strict=True)
    )
    view = view_of(b, array, shape, padding=padding, axis=sparse[0])
    return view, Op(Opcode.MIXED_INDEX, starts, NOTHING)


@handles("load_advanced_indexing")
def _load_advanced(
    b: Builder,
    array: Value,
    indices: Value,
    /,
    *,
    padding_mode: Value = UNDETERMINED,
    latency: Value = None,
    allow_tma: Value = None,
) -> Value:
    source = as_array(b, array, len(items(indices)))
    view, index = _sparse(b, source, indices, member(b, padding_mode, "PaddingMode"))
    return _raw(b, source, [view, index], access.fixed_hints(b, YES, latency, allow_tma))


@handles("store_advanced_indexing")
def _store_advanced(
    b: Builder,
    array: Value,
    indices: Value,
    tile: Value,
    /,
    *,
    latency: Value = None,
    allow_tma: Value = None,
) -> None:
    target = as_array(b, array, len(items(indices)))
    view, index = _sparse(b, target, indices, "UNDETERMINED")
    value = reshape(stored(b, tile, view.dtype), view.shape)
    _raw(b, target, [view, index, value], access.fixed_hints(b, YES, latency, allow_tma))
