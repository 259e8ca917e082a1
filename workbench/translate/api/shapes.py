"""Making tiles, and rearranging their elements."""

from collections.abc import Sequence

from workbench.translate import arithmetic, symbols
from workbench.translate.api.registry import handles, handles_each
from workbench.translate.builder import Builder
from workbench.translate.conversions import broadcast, cast, conform, convert, is_float, reshape
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import as_axis, as_dtype, as_shape, integer, items, operand, tile
from workbench.translate.symbols import I32, ONE, ZERO, known
from workbench.translate.tree import Op, Shape, Type
from workbench.translate.values import Const, Value, const

_ZERO, _ONE = Const(ZERO), Const(ONE)


@handles_each({"bid": Opcode.BID, "num_blocks": Opcode.NUM_BLOCKS})
def _grid(code: Opcode, b: Builder, axis: Value) -> Value:
    number = integer(b, axis, "a grid axis")
    if number not in (0, 1, 2):
        raise b.refuse(f"the grid has no axis {number}")
    return Op(code, [], Type(I32), {"axis": number})


@handles("full")
def full(b: Builder, shape: Value, fill_value: Value, dtype: Value) -> Value:
    return convert(b, operand(b, fill_value), as_dtype(b, dtype), as_shape(b, shape))


@handles_each({"zeros": 0, "ones": 1})
def _filled(value: int, b: Builder, shape: Value, dtype: Value) -> Value:
    return full(b, shape, const(value), dtype)


@handles("arange")
def _arange(b: Builder, size: Value, /, *, dtype: Value, start: Value = _ZERO, step: Value = _ONE) -> Value:
    target = as_dtype(b, dtype)
    indices = Op(Opcode.IOTA, [], Type(I32 if is_float(target) else target, as_shape(b, size)))
    result: Value = cast(b, indices, target)
    if step != _ONE:
        result = arithmetic.binary(b, Opcode.MUL, result, cast(b, operand(b, step), target))
    if start != _ZERO:
        result = arithmetic.binary(b, Opcode.ADD, result, cast(b, operand(b, start), target))
    return result


@handles("astile")
def _astile(b: Builder, value: Value, /, *, dtype: Value) -> Value:
    if not isinstance(value, tuple):
        return cast(b, operand(b, value), as_dtype(b, dtype))
    if len(value) == 1:
        inner = tile(b, _astile(b, value[0], dtype=dtype))
        return reshape(inner, (ONE, *inner.shape))
    if not value or len(value) % 2:
        raise b.refuse("the length of a tuple that becomes a tile must be a power of two")
    halves = value[: len(value) // 2], value[len(value) // 2 :]
    return concatenate(b, *(tile(b, _astile(b, half, dtype=dtype)) for half in halves), axis=0)


@handles("reshape", "Tile.reshape")
def _reshape(b: Builder, x: Value, /, shape: Value) -> Value:
    value, sizes = tile(b, x), as_shape(b, shape)
    rest = symbols.product([size for size in sizes if size != known(-1)])
    missing = symbols.quotient(symbols.product(value.shape), rest)
    return reshape(value, tuple(missing if size == known(-1) else size for size in sizes))


@handles("Tile.item")
def _item(b: Builder, x: Value) -> Value:
    return reshape(tile(b, x), ())


@handles("expand_dims")
def _expand_dims(b: Builder, x: Value, /, axis: Value) -> Value:
    value = tile(b, x)
    position = as_axis(b, axis, len(value.shape) + 1)
    return reshape(value, (*value.shape[:position], ONE, *value.shape[position:]))


@handles("broadcast_to")
def _broadcast_to(b: Builder, x: Value, /, shape: Value) -> Value:
    value = tile(b, x)
    return convert(b, value, value.dtype, as_shape(b, shape))


def permuted(value: Op, axes: Sequence[int]) -> Op:
    if list(axes) == sorted(axes):
        return value
    shape = tuple(value.shape[axis] for axis in axes)
    return Op(Opcode.PERMUTE, [value], Type(value.dtype, shape), {"axes": tuple(axes)})


@handles("permute", "Tile.permute")
def _permute(b: Builder, x: Value, /, axes: Value) -> Value:
    value = tile(b, x)
    return permuted(value, as_permutation(b, axes, len(value.shape)))


def as_permutation(b: Builder, axes: Value, rank: int) -> tuple[int, ...]:
    order = tuple(as_axis(b, axis, rank) for axis in items(axes))
    if sorted(order) != list(range(rank)):
        raise b.refuse(f"{order} does not name each of {rank} axes once")
    return order


@handles("transpose", "Tile.transpose")
def _transpose(b: Builder, x: Value, /, axis0: Value = None, axis1: Value = None) -> Value:
    value = tile(b, x)
    axes = list(range(len(value.shape)))
    pair = (_ZERO, _ONE) if axis0 is None and axis1 is None and len(axes) == 2 else (axis0, axis1)
    first, second = (as_axis(b, axis, len(axes)) for axis in pair)
    axes[first], axes[second] = second, first
    return permuted(value, axes)


@handles("cat")
def _cat(b: Builder, tiles: Value, /, axis: Value) -> Value:
    parts = [tile(b, part) for part in items(tiles)]
    if len(parts) not in (1, 2):
        raise b.refuse("ct.cat joins two tiles")
    return parts[0] if len(parts) == 1 else concatenate(b, *parts, axis=as_axis(b, axis, len(parts[0].shape)))


def concatenate(b: Builder, first: Op, second: Op, *, axis: int) -> Op:
    # Both lengths and their sum are powers of two, so the lengths are equal.
    fitted = conform(b, second, first.type)
    if fitted is None:
        raise b.refuse("the two tiles must have one type")
    shape = list(first.shape)
    shape[axis] = symbols.product([known(2), shape[axis]])
    return Op(Opcode.CAT, [first, fitted], Type(first.dtype, tuple(shape)), {"axis": axis})


def _part_index(b: Builder, whole: Op, index: Value) -> list[Op]:
    if len(items(index)) != len(whole.shape):
        raise b.refuse(f"a tile of rank {len(whole.shape)} needs as many indices")
    return [cast(b, operand(b, each), I32) for each in items(index)]


def extracted(b: Builder, whole: Op, index: Value, shape: Shape) -> Op:
    return Op(Opcode.EXTRACT, [whole, *_part_index(b, whole, index)], Type(whole.dtype, shape))


@handles("extract", "Tile.extract")
def _extract(b: Builder, x: Value, /, index: Value, shape: Value) -> Value:
    whole, sizes = tile(b, x), as_shape(b, shape)
    return reshape(extracted(b, whole, index, sizes or (ONE,) * len(whole.shape)), sizes)


@handles("insert", "Tile.insert")
def _insert(b: Builder, x: Value, /, index: Value, value: Value) -> Value:
    whole = tile(b, x)
    part = cast(b, operand(b, value), whole.dtype)
    part = part if part.shape else broadcast(part, (ONE,) * len(whole.shape))
    return Op(Opcode.INSERT, [part, whole, *_part_index(b, whole, index)], whole.type)
