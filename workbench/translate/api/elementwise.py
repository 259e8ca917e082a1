"""Arithmetic, comparisons and conversions."""

from typing import Any

from workbench.translate import arithmetic, dtypes, symbols
from workbench.translate.api import objects
from workbench.translate.api.registry import handles, handles_each
from workbench.translate.builder import Builder
from workbench.translate.conversions import cast, dtype_of, reshape
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import as_dtype, flag, member, operand, tile
from workbench.translate.symbols import Sym, known
from workbench.translate.tree import Op, Type
from workbench.translate.values import NO, Const, RecordValue, Value, fresh


def _by_name(*codes: Opcode, prefix: str = "") -> dict[str, Opcode]:
    return {f"{prefix}{code}": code for code in codes}


_BINARY = {
    **_by_name(Opcode.FLOORDIV, Opcode.CDIV, Opcode.MOD, Opcode.POW, Opcode.ATAN2),
    **{"bitwise_and": Opcode.BITAND, "bitwise_or": Opcode.BITOR, "bitwise_xor": Opcode.BITXOR},
    **{"bitwise_lshift": Opcode.SHL, "bitwise_rshift": Opcode.SHR, "builtins.pow": Opcode.POW},
    **{"equal": Opcode.EQ, "not_equal": Opcode.NE, "less": Opcode.LT, "less_equal": Opcode.LE},
    **{"greater": Opcode.GT, "greater_equal": Opcode.GE},
}
_UNARY = {
    **_by_name(Opcode.LOG, Opcode.LOG2, Opcode.SIN, Opcode.COS, Opcode.TAN, Opcode.SINH, Opcode.COSH),
    **_by_name(Opcode.FLOOR, Opcode.CEIL, Opcode.ABS, Opcode.ISNAN),
    **{"negative": Opcode.NEG, "bitwise_not": Opcode.INVERT, "builtins.abs": Opcode.ABS},
}


def float_modes(b: Builder, rounding_mode: Value = None, ftz: Value = NO, nan: Value = NO) -> dict[str, Any]:
    """Only the modes that differ from Python's defaults."""
    rounding = None if rounding_mode is None else member(b, rounding_mode, "RoundingMode")
    modes = {
        "rounding": None if rounding == "RN" else rounding,
        "ftz": flag(b, ftz, "flush_to_zero"),
        "nan": flag(b, nan, "propagate_nan"),
    }
    return {name: mode for name, mode in modes.items() if mode}


@handles_each(_BINARY)
def _binary(code: Opcode, b: Builder, x: Value, y: Value, /) -> Value:
    return arithmetic.binary(b, code, x, y)


@handles_each(_by_name(Opcode.ADD, Opcode.SUB, Opcode.MUL, prefix="wrapping_"))
def _wrapping(code: Opcode, b: Builder, x: Value, y: Value, /) -> Value:
    return arithmetic.binary(b, code, x, y, wraps=True)


@handles_each(_by_name(Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.TRUEDIV))
def _rounded(
    code: Opcode, b: Builder, x: Value, y: Value, /, *, rounding_mode: Value = None, flush_to_zero: Value = NO
) -> Value:
    return arithmetic.binary(b, code, x, y, **float_modes(b, rounding_mode, flush_to_zero))


@handles_each({"minimum": Opcode.MIN, "maximum": Opcode.MAX})
def _extreme(
    code: Opcode, b: Builder, x: Value, y: Value, /, *, flush_to_zero: Value = NO, propagate_nan: Value = NO
) -> Value:
    return arithmetic.binary(b, code, x, y, **float_modes(b, None, flush_to_zero, propagate_nan))


@handles("divmod", "builtins.divmod")
def _divmod(b: Builder, x: Value, y: Value, /) -> Value:
    if isinstance(x, RecordValue) or isinstance(y, RecordValue):
        return objects.operate(b, "divmod", x, y)
    x, y = (b.share(each)() if isinstance(each, Op) else each for each in (x, y))
    return arithmetic.binary(b, Opcode.FLOORDIV, fresh(x), fresh(y)), arithmetic.binary(b, Opcode.MOD, x, y)


@handles_each(_UNARY)
def _unary(code: Opcode, b: Builder, x: Value, /) -> Value:
    return arithmetic.unary(b, code, x)


@handles_each(_by_name(Opcode.EXP, Opcode.TANH))
def _approximable(code: Opcode, b: Builder, x: Value, /, *, rounding_mode: Value = None) -> Value:
    modes = float_modes(b, rounding_mode)
    return arithmetic.unary(b, code, x, **({} if modes.get("rounding") == "FULL" else modes))


@handles_each(_by_name(Opcode.EXP2, Opcode.RSQRT))
def _flushable(code: Opcode, b: Builder, x: Value, /, *, flush_to_zero: Value = NO) -> Value:
    return arithmetic.unary(b, code, x, **float_modes(b, None, flush_to_zero))


@handles("sqrt")
def _sqrt(b: Builder, x: Value, /, *, rounding_mode: Value = None, flush_to_zero: Value = NO) -> Value:
    return arithmetic.unary(b, Opcode.SQRT, x, **float_modes(b, rounding_mode, flush_to_zero))


@handles("where")
def _where(b: Builder, cond: Value, x: Value, y: Value, /) -> Value:
    return arithmetic.select(b, cond, x, y)


@handles("astype", "Tile.astype")
def _astype(b: Builder, x: Value, /, dtype: Value, *, rounding_mode: Value = None) -> Value:
    value, target = operand(b, x), as_dtype(b, dtype)
    if isinstance(value, Const) and dtype_of(value) == target:
        # Python hands the constant back, still free to take another type.
        return value
    if isinstance(value, Const) and rounding_mode is not None:
        value = tile(b, value)
    return cast(b, value, target, float_modes(b, rounding_mode).get("rounding"))


def _width(b: Builder, dtype: Sym) -> int:
    return dtypes.bits(b.concrete(dtype, "the width of an element").value)


def _same_bits(b: Builder, value: Op, dtype: Sym) -> Op:
    return value if value.dtype == dtype else Op(Opcode.BITCAST, [value], Type(dtype, value.shape))


@handles("bitcast")
def _bitcast(b: Builder, x: Value, /, dtype: Value) -> Value:
    return _same_bits(b, tile(b, x), as_dtype(b, dtype))


@handles("pack_to_bytes")
def _pack(b: Builder, x: Value, /) -> Value:
    value = tile(b, x)
    count, width = symbols.product(value.shape), _width(b, value.dtype)
    flat = reshape(value, (count,))
    if width == 8:
        return _same_bits(b, flat, known("u8"))
    return Op(Opcode.PACK, [flat], Type(known("u8"), (_scaled(count, width, 8),)))


@handles("unpack_from_bytes")
def _unpack(b: Builder, x: Value, /, dtype: Value) -> Value:
    value, target = tile(b, x), as_dtype(b, dtype)
    width = _width(b, target)
    if width == 8:
        return _same_bits(b, value, target)
    return Op(Opcode.UNPACK, [value], Type(target, (_scaled(symbols.product(value.shape), 8, width),)))


def _scaled(count: Sym, old_width: int, new_width: int) -> Sym:
    if old_width > new_width:
        return symbols.product([known(old_width // new_width), count])
    return symbols.quotient(count, known(new_width // old_width))
