"""An array's type and extents, and the arrays that a kernel derives from it."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from workbench.translate import arithmetic
from workbench.translate.api.registry import handles
from workbench.translate.builder import MAX_RANK, Builder
from workbench.translate.conversions import cast
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import as_axis, operand, read_as, tile
from workbench.translate.symbols import I32, I64, Sym, all_of, holds, known
from workbench.translate.tree import Op, Type, Var, read
from workbench.translate.typed_constants import known_of
from workbench.translate.values import Array, ArrayList, Const, RawMemory, Value, describe
from workbench.translate.variants import Split

_UNKNOWN_EXTENT = known(-1)


def as_array(b: Builder, value: Value, rank: int | None = None) -> Array:
    """`rank` is what this use implies, which settles the rank of an array that no launch uses."""
    if not isinstance(value, Array):
        raise b.refuse(f"expected an array, not {describe(value)}")
    actual = rank_of(b, value, rank)
    if rank is not None and rank != actual:
        if b.path and not any(holds(all_of(b.path), launch) for launch in b.variant.launches):
            raise Split(b.path[-1], f"line {b.place.line}: `{value.origin}` has another rank in this arm")
        raise b.refuse(f"`{value.origin}` has rank {actual}, but is given {rank} indices")
    if actual > MAX_RANK:
        raise b.refuse(f"`{value.origin}` has rank {actual}; cutile's tensors have at most {MAX_RANK}")
    return value


def rank_of(b: Builder, array: Array | ArrayList, implied: int | None = None) -> int:
    if array.origin in b.variant.widened:
        b.variant.keep_rank(array.origin)
    b.use(array.origin)
    return b.variant.rank(array.origin, implied)


def element(b: Builder, array: Array | ArrayList) -> Sym:
    b.use(array.origin)
    return b.variant.dtype(array.origin)


def measures(b: Builder, array: Array, code: Opcode) -> tuple[Value, ...]:
    """The array's `extent` or `stride` along each axis, in the type that Python gives it."""
    array = array.whole if array.whole and code == Opcode.STRIDE else array
    parameter = next(each for each in b.facts.parameters if each.name == array.origin)
    static = parameter.static_shape_dims if code == Opcode.EXTENT else parameter.static_stride_dims
    rank = rank_of(b, array)

    def measure(axis: int) -> Value:
        is_whole = all(along not in (axis, None) for along, _ in array.starts)
        if is_whole and (axis in static or axis - rank in static) and not (array.whole or array).item_of:
            return Const(Sym(f"{code}_of", "int", (known(axis),), array.origin))
        op = Op(code, [read(array.var)], Type(I32), {"axis": axis})
        if code == Opcode.EXTENT and array.extents and array.extents[axis]:
            op.options["known"] = array.extents[axis]
        if array.item_of and code == Opcode.STRIDE:
            arrays, index = array.item_of
            args = [read(arrays.var), read(index), _aligned(arrays)]
            op = Op(Opcode.LIST_STRIDE, args, op.type, {"axis": axis, "rank": rank})
        return cast(b, op, I64 if parameter.int64 else I32)

    return tuple(map(measure, range(rank)))


def _derived(
    b: Builder, origin: Array | ArrayList, code: Opcode, args: list[Op], axis: int | None = None
) -> Array:
    type = Type(element(b, origin), (_UNKNOWN_EXTENT,) * rank_of(b, origin), "tensor")
    var = b.temporary(Op(code, [read(origin.var), *args], type, {"axis": axis}), "part")
    return Array(origin.origin, var, derived=True)


@handles("Array.slice")
def _slice(b: Builder, self: Value, axis: Value, start: Value, stop: Value) -> Value:
    array = as_array(b, self)
    along, offset = as_axis(b, axis, rank_of(b, array)), tile(b, start)
    first = b.temporary(offset, "start")
    extents = list(measures(b, array, Opcode.EXTENT))
    extents[along] = arithmetic.binary(b, Opcode.SUB, stop, read_as(first, offset))
    return _part(b, array.whole or array, (*array.starts, (along, first)), extents)


def window(b: Builder, whole: Array, offset: Op, extents: Sequence[Value]) -> Array:
    """The slice that starts `offset` elements into the array."""
    return _part(b, whole, ((None, b.temporary(offset, "offset")),), extents)


def _part(
    b: Builder, whole: Array, starts: tuple[tuple[int | None, Var], ...], extents: Sequence[Value]
) -> Array:
    axis = starts[0][0] if len(starts) == 1 and not whole.item_of else None
    offset = (
        read(starts[0][1]) if axis is not None else offset_in(b, whole, [(n, read(v)) for n, v in starts])
    )
    args = [cast(b, offset, I64), *(cast(b, operand(b, extent), I32) for extent in extents)]
    if whole.item_of:
        arrays, index = whole.item_of
        part = _derived(b, arrays, Opcode.LIST_ITEM, [read(index), _aligned(arrays), *args])
    else:
        part = _derived(b, whole, Opcode.SLICE, args, axis)
    return replace(part, whole=whole, starts=starts, extents=tuple(map(known_of, args[1:])))


def offset_in(b: Builder, array: Array, indices: Sequence[tuple[int | None, Op]]) -> Op:
    """In elements, after going along each of these axes by its index."""
    strides = measures(b, array, Opcode.STRIDE)
    terms = [
        index
        if axis is None
        else arithmetic.binary(b, Opcode.MUL, cast(b, index, I64), tile(b, strides[axis]).copy())
        for axis, index in indices
    ]
    return tile(b, functools.reduce(lambda left, right: arithmetic.binary(b, Opcode.ADD, left, right), terms))


def list_item(b: Builder, arrays: ArrayList, index: Value) -> Array:
    if not 1 <= rank_of(b, arrays) <= 4:
        raise b.refuse("the arrays of a list must have a rank from 1 to 4")
    held = b.temporary(cast(b, operand(b, index), I32), "item")
    return replace(
        _derived(b, arrays, Opcode.LIST_ITEM, [read(held), _aligned(arrays)]), item_of=(arrays, held)
    )


def _aligned(arrays: ArrayList) -> Op:
    return Op(Opcode.GENERIC, [], Type(known("bool")), {"sym": Sym("aligned", "bool", name=arrays.origin)})


@handles("Array.get_raw_memory")
def _raw_memory(b: Builder, self: Value) -> Value:
    return RawMemory(as_array(b, self))
