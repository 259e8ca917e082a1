"""Matrix products."""

from workbench.translate import symbols
from workbench.translate.api.registry import handles
from workbench.translate.builder import Builder
from workbench.translate.conversions import (
    broadcast,
    cast,
    common_dtype,
    common_shape,
    conform,
    is_float,
    literal,
    reshape,
)
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import flag, tile
from workbench.translate.symbols import F32, I32, ONE, Sym, known
from workbench.translate.tree import Op, Shape, Type
from workbench.translate.values import NO, Value


def _fit(b: Builder, value: Op, batch: Shape, matrix: Shape) -> Op:
    """Tile IR has at most one batch axis."""
    spread = broadcast(value, (*batch, *value.shape[-2:]))
    return reshape(spread, (symbols.product(batch), *matrix) if batch else matrix)


def _product(
    b: Builder, code: Opcode, x: Op, y: Op, acc: Op, scales: tuple[Op, ...] = (), fast: bool = False
) -> Op:
    if min(len(x.shape), len(y.shape), len(acc.shape)) < 2:
        raise b.refuse("a matrix product needs tiles of rank 2 or more")
    if is_float(x.dtype):
        same = conform(b, y, Type(x.dtype, y.shape))
        if same is None:
            raise b.refuse(f"a matrix product does not mix {x.dtype} and {y.dtype}")
        y = same
    batch, (rows, columns), depth = acc.shape[:-2], acc.shape[-2:], x.shape[-1]
    args = [
        _fit(b, x, batch, (rows, depth)),
        _fit(b, y, batch, (depth, columns)),
        _fit(b, acc, batch, (rows, columns)),
    ]
    args += [_fit(b, scale, batch, scale.shape[-2:]) for scale in scales]
    return reshape(Op(code, args, args[2].type, {"fast": fast}), acc.shape)


@handles("mma")
def _mma(b: Builder, x: Value, y: Value, /, acc: Value, *, use_fast_acc: Value = NO) -> Value:
    return _product(
        b, Opcode.MMA, tile(b, x), tile(b, y), tile(b, acc), fast=flag(b, use_fast_acc, "use_fast_acc")
    )


@handles("mma_scaled", limit="Needs sm_100 or later, as in Python")
def _mma_scaled(b: Builder, x: Value, x_scale: Value, y: Value, y_scale: Value, /, acc: Value) -> Value:
    return _product(
        b, Opcode.MMA_SCALED, tile(b, x), tile(b, y), tile(b, acc), (tile(b, x_scale), tile(b, y_scale))
    )


def _accumulator(dtype: Sym) -> Sym:
    if dtype.known:
        narrow = {"f16": "f16", "f8e4m3fn": "f16", "f8e5m2": "f16", "f64": "f64"}
        return known(narrow.get(dtype.value, "f32")) if is_float(dtype) else I32
    return symbols.choose(symbols.apply("eq", dtype, known("f16")), known("f16"), F32)


@handles("matmul")
def matmul(b: Builder, x: Value, y: Value, /) -> Value:
    left, right = tile(b, x), tile(b, y)
    if not left.shape or not right.shape:
        raise b.refuse("a matrix product does not take scalars")
    dtype = common_dtype(b, left, right)
    rows, columns = left.shape[-2:-1], right.shape[-1:] if len(right.shape) > 1 else ()
    left = cast(b, left if rows else reshape(left, (ONE, *left.shape)), dtype)
    right = cast(b, right if columns else reshape(right, (*right.shape, ONE)), dtype)
    batch = common_shape(b, left.shape[:-2], right.shape[:-2])
    accumulator = _accumulator(dtype)
    b.findings.names.setdefault(accumulator, "sum")
    zeros = broadcast(literal(0, accumulator), (*batch, left.shape[-2], right.shape[-1]))
    return reshape(cast(b, _product(b, Opcode.MMA, left, right, zeros), dtype), (*batch, *rows, *columns))
