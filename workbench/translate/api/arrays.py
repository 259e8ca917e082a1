"""An array's type and extents, and the arrays that a kernel derives from it."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from workbench.translate import arithmetic
from workbench.translate.api.registry import handles
from workbench.translate.builder import Builder
from workbench.translate.operands import as_axis, cast, operand, tile
from workbench.translate.symbols import I32, I64, Sym, all_of, holds, known
from workbench.translate.tree import Op, Type, Var, read
from workbench.translate.values import Array, ArrayList, Const, RawMemory, Value, describe
from workbench.translate.variants import Split

MAX_RANK = 6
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
    b.use(array.origin)
    return b.variant.rank(array.origin, implied)


def element(b: Builder, array: Array | ArrayList) -> Sym:
    b.use(array.origin)
    return b.variant.dtype(array.origin)


def tensor_type(dtype: Sym, rank: int) -> Type:
    return Type(dtype, (_UNKNOWN_EXTENT,) * rank, "tensor")


def measures(b: Builder, array: Array, name: str) -> tuple[Value, ...]:
    """The array's `extent` or `stride` along each axis, in the type that Python gives it."""
    array = array.whole if array.whole and name == "stride" else array
    parameter = next(each for each in b.facts.parameters if each.name == array.origin)
    static = parameter.static_shape_dims if name == "extent" else parameter.static_stride_dims
    rank = rank_of(b, array)

    def measure(axis: int) -> Value:
        if not array.derived and (axis in static or axis - rank in static):
            return Const(Sym(f"{name}_of", "int", (known(axis),), array.origin))
        return cast(
            b, Op(name, [read(array.var)], Type(I32), {"axis": axis}), I64 if parameter.int64 else I32
        )

    return tuple(map(measure, range(rank)))


def _derived(
    b: Builder, origin: Array | ArrayList, name: str, args: list[Op], axis: int | None = None
) -> Array:
    type = tensor_type(element(b, origin), rank_of(b, origin))
    var = Var("part", type, temporary=True)
    b.emit(Op(name, [read(origin.var), *args], type, {"axis": axis}), var)
    return Array(origin.origin, var, derived=True)


@handles("Array.slice", limit="Not of a list's item")
def _slice(b: Builder, self: Value, axis: Value, start: Value, stop: Value) -> Value:
    array = as_array(b, self)
    if array.derived and not array.whole:
        raise b.refuse("cutile cannot work out the type of a slice of a list's item")
    along = as_axis(b, axis, rank_of(b, array))
    first, whole = tile(b, start), array.whole or array
    b.emit(first, held := Var("start", first.type, temporary=True))
    starts = (*array.starts, (along, held))
    extents = list(measures(b, array, "extent"))
    extents[along] = arithmetic.binary(b, "sub", stop, read(held))
    offset = offset_in(b, whole, [(each, read(var)) for each, var in starts]) if array.whole else read(held)
    args = [cast(b, offset, I64), *(cast(b, operand(b, extent), I32) for extent in extents)]
    part = _derived(b, whole, "slice", args, None if array.whole else along)
    return replace(part, whole=whole, starts=starts)


def offset_in(b: Builder, array: Array, indices: Sequence[tuple[int, Op]]) -> Op:
    """In elements, after going along each of these axes by its index."""
    strides = measures(b, array, "stride")
    terms = [
        arithmetic.binary(b, "mul", cast(b, index, I64), tile(b, strides[axis]).copy())
        for axis, index in indices
    ]
    return tile(b, functools.reduce(lambda left, right: arithmetic.binary(b, "add", left, right), terms))


def list_item(b: Builder, arrays: ArrayList, index: Value) -> Array:
    if not 1 <= rank_of(b, arrays) <= 4:
        raise b.refuse("the arrays of a list must have a rank from 1 to 4")
    aligned = Op("generic", [], Type(known("bool")), {"sym": Sym("aligned", "bool", name=arrays.origin)})
    return _derived(b, arrays, "list_item", [cast(b, operand(b, index), I32), aligned])


@handles("Array.get_raw_memory")
def _raw_memory(b: Builder, self: Value) -> Value:
    return RawMemory(as_array(b, self))
