"""Reductions and scans."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from workbench.translate import arithmetic, dtypes, symbols
from workbench.translate.api.elementwise import float_modes
from workbench.translate.api.registry import handles, handles_each
from workbench.translate.api.shapes import concatenate, extracted, permuted
from workbench.translate.builder import MAX_RANK, Builder
from workbench.translate.conversions import broadcast, cast, common_shape, convert, is_float, reshape
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import as_axis, flag, items, operand, tile
from workbench.translate.symbols import BOOL, I32, ONE, known
from workbench.translate.tree import Op, Shape, Type
from workbench.translate.values import NO, Value, const

# Combines the earlier elements of each tile with the later ones.
Combine = Callable[[Sequence[Op], Sequence[Op]], Sequence[Op]]
_IN_STEPS = "written out in log2(n) steps, so the entry serves one length of that axis"
_FIRST_AXIS = const(0)


def _arithmetic_tile(b: Builder, x: Value) -> Op:
    value = tile(b, x)
    return cast(b, value, I32) if value.dtype == BOOL else value


def _without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def _result_shape(b: Builder, shape: Shape, axes: Sequence[int], keepdims: Value) -> Shape:
    keeps = flag(b, keepdims, "keepdims")
    return tuple(
        ONE if axis in axes else size for axis, size in enumerate(shape) if keeps or axis not in axes
    )


def _along(b: Builder, code: Opcode, value: Op, axis: int, modes: dict[str, Any]) -> Op:
    shape = _without(value.shape, axis)
    # cutile has no identity for these.
    if value.dtype.value in ("i16", "u16", "i8", "u8"):
        wide = cast(b, value, known(f"{value.dtype.value[0]}32"))
        return cast(b, _along(b, code, wide, axis, {}), value.dtype)
    if not modes or not is_float(value.dtype):
        return Op(Opcode.REDUCE, [value], Type(value.dtype, shape), {"kind": code, "axis": axis})
    if set(modes) != {"nan"}:
        return _reduce_in_steps(b, [value], axis, _operator(b, code, modes))[0]
    shared = b.share(value)
    any_nan = _along(
        b, Opcode.MAX, cast(b, tile(b, arithmetic.unary(b, Opcode.ISNAN, shared())), I32), axis, {}
    )
    return arithmetic.select(b, any_nan, const(math.nan), _along(b, code, shared(), axis, {}))


def _operator(b: Builder, code: Opcode, modes: dict[str, Any]) -> Combine:
    return lambda left, right: [tile(b, arithmetic.binary(b, code, left[0], right[0], **modes))]


def _reduced(b: Builder, code: Opcode, x: Value, axis: Value, keepdims: Value, modes: dict[str, Any]) -> Op:
    value = _arithmetic_tile(b, x)
    rank = len(value.shape)
    axes = range(rank) if axis is None else sorted({as_axis(b, each, rank) for each in items(axis)})
    shape = _result_shape(b, value.shape, axes, keepdims)
    for removed, each in enumerate(axes):
        value = _along(b, code, value, each - removed, modes)
    return reshape(value, shape)


@handles_each(
    {"sum": Opcode.ADD, "prod": Opcode.MUL}, limit=f"With a rounding or flush mode it is {_IN_STEPS}"
)
def _accumulate(
    code: Opcode,
    b: Builder,
    x: Value,
    /,
    axis: Value = None,
    *,
    keepdims: Value = NO,
    rounding_mode: Value = None,
    flush_to_zero: Value = NO,
) -> Value:
    return _reduced(b, code, x, axis, keepdims, float_modes(b, rounding_mode, flush_to_zero))


@handles_each({"max": Opcode.MAX, "min": Opcode.MIN}, limit=f"With `flush_to_zero` it is {_IN_STEPS}")
def _extreme(
    code: Opcode,
    b: Builder,
    x: Value,
    /,
    axis: Value = None,
    *,
    keepdims: Value = NO,
    flush_to_zero: Value = NO,
    propagate_nan: Value = NO,
) -> Value:
    return _reduced(b, code, x, axis, keepdims, float_modes(b, None, flush_to_zero, propagate_nan))


@handles_each({"argmax": Opcode.MAX, "argmin": Opcode.MIN}, limit="Two reductions in place of one")
def _position(
    code: Opcode,
    b: Builder,
    x: Value,
    /,
    axis: Value = None,
    *,
    keepdims: Value = NO,
    propagate_nan: Value = NO,
) -> Value:
    b.differs(f"cutile reduces one tile at a time, so arg{code} finds the value and then its first index")
    value = _arithmetic_tile(b, x)
    rank = len(value.shape)
    along = 0 if axis is None else as_axis(b, axis, rank)
    shape = _result_shape(b, value.shape, range(rank) if axis is None else [along], keepdims)
    if axis is None:
        value = reshape(value, (symbols.product(value.shape),))
    values, length = b.share(value, "values"), value.shape[along]
    kept = tuple(ONE if index == along else size for index, size in enumerate(value.shape))
    line = tuple(length if index == along else ONE for index in range(len(value.shape)))
    modes = float_modes(b, nan=propagate_nan)
    best = b.bind(reshape(_along(b, code, values(), along, modes), kept), "best")
    found = arithmetic.binary(b, Opcode.EQ, values(), best)
    if modes and is_float(value.dtype):
        found = arithmetic.binary(b, Opcode.BITOR, found, arithmetic.unary(b, Opcode.ISNAN, values()))
    indices = reshape(Op(Opcode.IOTA, [], Type(I32, (length,))), line)
    beyond = const(2**31 - 1)
    first = b.share(_along(b, Opcode.MIN, arithmetic.select(b, found, indices, beyond), along, {}), "first")
    # Nothing is found among values that are all NaN, where Python gives the first.
    return reshape(
        arithmetic.select(b, arithmetic.binary(b, Opcode.EQ, first(), beyond), const(0), first()), shape
    )


@handles_each(
    {"cumsum": Opcode.ADD, "cumprod": Opcode.MUL}, limit=f"A product, or a sum with a mode, is {_IN_STEPS}"
)
def _cumulative(
    code: Opcode,
    b: Builder,
    x: Value,
    /,
    axis: Value = _FIRST_AXIS,
    *,
    reverse: Value = NO,
    rounding_mode: Value = None,
    flush_to_zero: Value = NO,
) -> Value:
    value = _arithmetic_tile(b, x)
    along, backwards = as_axis(b, axis, len(value.shape)), flag(b, reverse, "reverse")
    modes = float_modes(b, rounding_mode, flush_to_zero)
    if code == Opcode.ADD and not modes and value.dtype.value not in dtypes.RESTRICTED_FLOATS:
        # cutile scans along axis 0 whatever it is told, so the axes are swapped there and back.
        swap = [{0: along, along: 0}.get(each, each) for each in range(len(value.shape))]
        turned = permuted(value, swap)
        return permuted(
            Op(Opcode.CUMSUM, [turned], turned.type, {"reverse": backwards, "is_turned": along != 0}), swap
        )
    return _scan_in_steps(b, [value], along, _operator(b, code, modes), backwards)[0]


def _custom(b: Builder, x: Value, func: Value) -> tuple[list[Op], Combine]:
    """The function has no branches or loops, so it works on whole tiles as it does on single elements."""
    values = [tile(b, each) for each in items(x)]
    shape = common_shape(b, *(value.shape for value in values))

    def combine(left: Sequence[Op], right: Sequence[Op]) -> Sequence[Op]:
        results = items(b.inline(b, func, [*left, *right], {}))
        if len(results) != len(left):
            raise b.refuse(f"the function must return {len(left)} values")
        pairs = zip(results, left, strict=True)
        return [convert(b, operand(b, result), like.dtype, like.shape) for result, like in pairs]

    return [broadcast(value, shape) for value in values], combine


def _laid_out_afresh(b: Builder, value: Op) -> Op:
    """The same elements, as products of one factor each.

    The assembler follows a small tile's layout from a loop down every path through the steps, which takes it
    time exponential in their number. It stops at a reduction.
    """
    if value.dtype == BOOL or value.dtype.value in dtypes.RESTRICTED_FLOATS:
        return value
    factors = (*value.shape, ONE) if len(value.shape) < MAX_RANK else (symbols.product(value.shape), ONE)
    return reshape(_along(b, Opcode.MUL, reshape(value, factors), len(factors) - 1, {}), value.shape)


@handles("reduce", limit=_IN_STEPS.capitalize())
def _reduce(
    b: Builder, x: Value, /, axis: Value, func: Value, identity: Value, *, keepdims: Value = NO
) -> Value:
    values, combine = _custom(b, x, func)
    along = as_axis(b, axis, len(values[0].shape))
    shape = _result_shape(b, values[0].shape, [along], keepdims)
    values = [_laid_out_afresh(b, value) for value in values]
    results = tuple(reshape(result, shape) for result in _reduce_in_steps(b, values, along, combine))
    return results if isinstance(x, tuple) else results[0]


@handles("scan", limit=_IN_STEPS.capitalize())
def _scan(
    b: Builder, x: Value, /, axis: Value, func: Value, identity: Value, *, reverse: Value = NO
) -> Value:
    values, combine = _custom(b, x, func)
    along = as_axis(b, axis, len(values[0].shape))
    results = tuple(_scan_in_steps(b, values, along, combine, flag(b, reverse, "reverse")))
    return results if isinstance(x, tuple) else results[0]


def _fixed_length(b: Builder, shape: Shape, axis: int) -> int:
    b.differs(
        "cutile's `reduce` and `scan` take no identity and one tile, so this one is written out in steps"
    )
    return int(b.concrete(shape[axis], "the length of this reduction or scan").value)


def _halves(b: Builder, values: Sequence[Op], shape: Shape) -> tuple[list[Op], list[Op]]:
    """Splits each tile, seen in `shape`, along that shape's second axis of length 2."""
    half = (shape[0], ONE, *shape[2:])
    pairs = [b.bind(reshape(value, shape), "pairs") for value in values]

    def side(which: int) -> list[Op]:
        index = tuple(const(which if axis == 1 else 0) for axis in range(len(shape)))
        return [extracted(b, pair.copy(), index, half) for pair in pairs]

    return side(0), side(1)


def _reduce_in_steps(b: Builder, values: Sequence[Op], axis: int, combine: Combine) -> list[Op]:
    shape = values[0].shape
    length = _fixed_length(b, shape, axis)
    while length > 1:
        length //= 2
        groups = symbols.product([*shape[:axis], known(length)])
        values = combine(*_halves(b, values, (groups, known(2), symbols.product(shape[axis + 1 :]))))
    return [reshape(value, _without(shape, axis)) for value in values]


def _scan_in_steps(
    b: Builder, values: Sequence[Op], axis: int, combine: Combine, backwards: bool
) -> list[Op]:
    """Each step doubles the scanned runs: one run's total is combined with each element of the next."""
    shape = values[0].shape
    length, inner, run = _fixed_length(b, shape, axis), symbols.product(shape[axis + 1 :]), 1
    while run < length:
        groups = symbols.product([*shape[:axis], known(length // run // 2)])
        halves = _halves(b, values, (groups, known(2), known(run), inner))
        done, later = halves[::-1] if backwards else halves
        done = [b.bind(each, "scanned") for each in done]
        end = (const(0), const(0), const(0 if backwards else run - 1), const(0))
        totals = [
            broadcast(extracted(b, each.copy(), end, (groups, ONE, ONE, inner)), each.shape) for each in done
        ]
        pairs = zip(done, combine(totals, later), strict=True)
        values = [concatenate(b, *(pair[::-1] if backwards else pair), axis=1) for pair in pairs]
        run *= 2
    return [reshape(value, shape) for value in values]
