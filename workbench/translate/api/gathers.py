"""Gathers and scatters, which address each element on its own."""

from dataclasses import dataclass

from workbench.translate import arithmetic, dtypes
from workbench.translate.api import access
from workbench.translate.api.arrays import as_array, element, measures, offset_in
from workbench.translate.api.registry import handles
from workbench.translate.builder import Builder
from workbench.translate.conversions import (
    broadcast,
    cast,
    common_shape,
    convert,
    dtype_of,
    in_kernel,
    is_float,
    literal,
    shape_of,
)
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import flag, items, operand, stored
from workbench.translate.symbols import BOOL, I32, I64, all_of
from workbench.translate.tree import NOTHING, Access, Op, Type, read
from workbench.translate.values import NO, YES, Array, RawMemory, Value, const
from workbench.translate.variants import Restart

_ZERO = const(0)


@dataclass(frozen=True)
class Lanes:
    """The addresses of a gather, scatter or atomic. The constant `is_masked` says if any can be off."""

    array: Array
    op: Op
    is_masked: Value

    def spread(self, b: Builder, value: Value) -> Op:
        return convert(b, stored(b, value, self.op.dtype), self.op.dtype, self.op.shape)


def _addresses(
    b: Builder, code: Opcode, array: Array, indices: tuple[Value, ...], mask: Value, checked: Value
) -> Lanes:
    parts = [operand(b, index) for index in indices]
    if any(is_float(dtype_of(part)) for part in parts):
        raise b.refuse("indices must be integers")
    shape = common_shape(b, *map(shape_of, parts))
    # The support module widens i32 and i64; an unsigned 32-bit index does not fit the former.
    widths = [
        I32 if dtypes.bits(dtype_of(part).value) < 32 or dtype_of(part) == I32 else I64 for part in parts
    ]
    spread = [broadcast(cast(b, part, width), shape) for part, width in zip(parts, widths, strict=True)]
    if array.derived and not shape:
        spread = [Op(Opcode.BOXED, [each], Type(each.dtype, (), "boxed")) for each in spread]
    op = Op(code, [read(array.var), *spread], Type(element(b, array), shape, "lanes"))
    if mask is None:
        return Lanes(array, op, checked)
    kept = convert(b, operand(b, mask), BOOL, shape)
    is_checked = in_kernel(access.setting(b, checked, "check_bounds"))
    return Lanes(array, Op(Opcode.MASKED, [op, kept, is_checked], op.type), YES)


def _widened(b: Builder, array: Array, count: int) -> int | None:
    """The larger of two ranks with which the arms of an `if` index the array. See `columns.py`."""
    name, variant = array.origin, b.variant
    paths = b.findings.indexed.setdefault(name, {})
    paths.setdefault(count, []).append(all_of(b.path))
    if name in variant.widened:
        if variant.widened[name] - count not in (0, 1):
            variant.keep_rank(name)
        return variant.widened[name]
    may_widen = variant.not_widened is not None and name not in variant.not_widened
    if may_widen and 0 < min(paths) == max(paths) - 1:
        variant.widened[name] = max(paths)
        raise Restart
    return None


def at_indices(b: Builder, array: Value, indices: Value, mask: Value, check_bounds: Value) -> Lanes:
    if isinstance(array, Array) and not array.derived and (rank := _widened(b, array, len(items(indices)))):
        return _addresses(b, Opcode.AT, array, (*items(indices), _ZERO)[:rank], mask, check_bounds)
    source = as_array(b, array, len(items(indices)))
    if not items(indices):
        only = _addresses(b, Opcode.AT_OFFSETS, source, (_ZERO,), mask, NO)
        next(op for op in only.op.walk() if op.code == Opcode.AT_OFFSETS).options["is_only_element"] = True
        return only
    if source.derived:
        return _in_slice(b, source, items(indices), mask, check_bounds)
    return _addresses(b, Opcode.AT, source, items(indices), mask, check_bounds)


def _in_slice(b: Builder, part: Array, indices: tuple[Value, ...], mask: Value, checked: Value) -> Lanes:
    b.differs("cutile cannot read the strides of a slice or a list's item, so its offsets are written out")
    shared = [b.share(cast(b, operand(b, index), I64), "index") for index in indices]
    if flag(b, checked, "check_bounds"):
        for index, extent in zip(shared, measures(b, part, Opcode.EXTENT), strict=True):
            limits = (
                arithmetic.binary(b, Opcode.GE, index(), _ZERO),
                arithmetic.binary(b, Opcode.LT, index(), extent),
            )
            inside = arithmetic.binary(b, Opcode.BITAND, *limits)
            mask = inside if mask is None else arithmetic.binary(b, Opcode.BITAND, mask, inside)
    offset = offset_in(b, part, [(axis, index()) for axis, index in enumerate(shared)])
    return _addresses(b, Opcode.AT_OFFSETS, part, (offset,), mask, NO)


def at_offsets(b: Builder, memory: RawMemory, offset: Value, mask: Value) -> Lanes:
    return _addresses(b, Opcode.AT_OFFSETS, memory.array, (offset,), mask, NO)


def _read(b: Builder, lanes: Lanes, padding_value: Value, latency: Value) -> Value:
    dtype, shape = lanes.op.dtype, lanes.op.shape
    padding = cast(b, operand(b, _ZERO if padding_value is None else padding_value), dtype)
    if padding.code == Opcode.BROADCAST and not padding.args[0].shape:
        padding = padding.args[0]
    addresses = b.share(lanes.op, "lanes") if padding.shape else lambda: lanes.op
    how = access.how(b, check_bounds=lanes.is_masked, latency=latency)
    args = [addresses(), literal(0, dtype) if padding.shape else padding, how]
    options = {"access": Access(lanes.array.origin, False)}
    loaded = b.bind(Op(Opcode.GATHER, args, Type(dtype, shape), options), "loaded")
    if not padding.shape or lanes.is_masked == NO:
        return loaded
    b.differs("cutile pads a gather with one scalar, so a tile of padding is selected afterwards")
    return arithmetic.select(b, Op(Opcode.MASK_OF, [addresses()], Type(BOOL, shape)), loaded, padding)


def _write(b: Builder, lanes: Lanes, value: Value, latency: Value) -> None:
    args = [lanes.op, lanes.spread(b, value), access.how(b, check_bounds=lanes.is_masked, latency=latency)]
    b.emit(Op(Opcode.SCATTER, args, NOTHING, {"access": Access(lanes.array.origin, True)}))


@handles("gather")
def _gather(
    b: Builder,
    array: Value,
    indices: Value,
    /,
    *,
    mask: Value = None,
    padding_value: Value = _ZERO,
    check_bounds: Value = YES,
    latency: Value = None,
) -> Value:
    return _read(b, at_indices(b, array, indices, mask, check_bounds), padding_value, latency)


@handles("scatter")
def _scatter(
    b: Builder,
    array: Value,
    indices: Value,
    value: Value,
    /,
    *,
    mask: Value = None,
    check_bounds: Value = YES,
    latency: Value = None,
) -> None:
    _write(b, at_indices(b, array, indices, mask, check_bounds), value, latency)


@handles("RawArrayMemory.load_offset")
def _load_offset(
    b: Builder,
    self: RawMemory,
    offset: Value,
    /,
    *,
    mask: Value = None,
    padding_value: Value = _ZERO,
    latency: Value = None,
) -> Value:
    return _read(b, at_offsets(b, self, offset, mask), padding_value, latency)


@handles("RawArrayMemory.store_offset")
def _store_offset(
    b: Builder, self: RawMemory, offset: Value, value: Value, /, *, mask: Value = None, latency: Value = None
) -> None:
    _write(b, at_offsets(b, self, offset, mask), value, latency)
