"""Element-by-element operations, with Python's promotion and broadcasting."""

from functools import reduce
from typing import Any

from workbench.model.facts import Class, Symbol
from workbench.translate import dtypes, symbols
from workbench.translate.builder import Builder
from workbench.translate.conversions import (
    Operand,
    cast,
    category,
    common_dtype,
    common_shape,
    convert,
    dtype_of,
    in_kernel,
    is_float,
    require_range,
    shape_of,
)
from workbench.translate.folding import OVERFLOWING, fold, fold_stored, require_defined
from workbench.translate.opcodes import BITWISE, COMPARISONS, FLOAT_FUNCTIONS, OPPOSITE, Opcode
from workbench.translate.operands import constant, operand
from workbench.translate.symbols import BOOL, F32, I32, Sym, known
from workbench.translate.tree import Op, Shape, Type
from workbench.translate.typed_constants import known_of, typed_constant
from workbench.translate.values import YES, Const, RecordValue, Value


def binary(
    b: Builder, code: Opcode, left: Value, right: Value, wraps: bool = False, **options: Any
) -> Operand:
    """`options` are `rounding`, `ftz` and `nan`."""
    x, y = operand(b, left), operand(b, right)
    if isinstance(x, Const) and isinstance(y, Const):
        return fold_stored(b, code.value, x, y)
    shape = common_shape(b, shape_of(x), shape_of(y))
    if code == Opcode.POW and is_float(dtype_of(x)) and _is_small_integer(y):
        base = convert(b, x, dtype_of(x), shape)
        return Op(Opcode.POWI, [base, convert(b, y, I32, shape)], base.type)
    dtype = common_dtype(b, x, y)
    if code == Opcode.POW and category(dtype) == dtypes.INTEGER:
        return _typed_power(b, x, y, dtype, shape)
    if code in (Opcode.TRUEDIV, Opcode.POW, Opcode.ATAN2) and not is_float(dtype):
        dtype = F32
    if code in (*BITWISE, Opcode.SHL, Opcode.SHR, Opcode.CDIV) and is_float(dtype):
        raise b.refuse(f"{symbols.INFIX.get(code.value, code)} needs integers, not {dtype}")
    if dtype == BOOL and code not in (*BITWISE, *COMPARISONS):
        dtype = I32
    if options.get("ftz") or options.get("rounding") in ("APPROX", "FULL"):
        _only_f32(b, dtype)
    args = [_joined(b, each, dtype, shape) for each in (x, y)]
    if not shape and (folded := _fold_typed(b, Op(code, args, Type(dtype)), wraps)):
        return folded
    result = _elementwise(b, code, args, options)
    doubtful = [each.loose_when for each in (x, y) if isinstance(each, Op)]
    result.loose_when = doubtful[0] if all(doubtful) else None
    return result


def _joined(b: Builder, value: Operand, dtype: Sym, shape: Shape) -> Op:
    """In the type of the other operand, which Python demands that a constant fits."""
    if isinstance(value, Const) and value.sym.kind == "int":
        require_range(b, value.sym, dtype)
    return convert(b, value, dtype, shape)


def _typed_power(b: Builder, x: Operand, y: Operand, dtype: Sym, shape: Shape) -> Op:
    power = fold(b, "pow", *(Const(constant(b, each, "a power of integers")) for each in (x, y)))
    if power.sym.kind != "int":
        raise b.refuse("a typed integer has no negative power", "Convert it to a float.")
    return _joined(b, power, dtype, shape)


def _fold_typed(b: Builder, op: Op, wraps: bool) -> Op | None:
    """Python folds typed constants too. None where the kernel's own arithmetic gives the same."""
    args = [sym for arg in op.args if (sym := typed_constant(arg))]
    if len(args) < len(op.args):
        return None
    if op.code == Opcode.FLOORDIV and op.dtype == F32:
        return in_kernel(fold(b, op.code.value, *map(Const, args)))
    if not all(arg.known for arg in args):
        sym = symbols.apply(op.code.value, *args)
        require_defined(b, sym)
        if op.dtype == I32 and sym.op in OVERFLOWING and not wraps:
            b.require(symbols.apply("fits", sym), f"{sym} must be a 32-bit integer")
    return None


def _is_small_integer(value: Operand) -> bool:
    dtype = dtype_of(value)
    return dtype.known and dtype.value in ("bool", "i8", "u8", "i16", "u16", "i32")


def _only_f32(b: Builder, dtype: Sym) -> None:
    if not b.path:
        b.variant.tie(dtype, F32)


def _elementwise(b: Builder, code: Opcode, args: list[Op], options: dict[str, Any]) -> Op:
    dtype, shape = args[0].dtype, args[0].shape
    if dtype in (known("i16"), known("u16")):
        b.differs("cutile's operators refuse 16-bit integers, so they are widened for the operation")
        wide = _elementwise(b, code, [cast(b, arg, known(f"{dtype.value[0]}32")) for arg in args], options)
        return wide if code in COMPARISONS else cast(b, wide, dtype)
    if dtype == BOOL and code in COMPARISONS and shape:
        # The tile compiler takes a comparison inside another for a scalar.
        if code not in (Opcode.EQ, Opcode.NE):
            return _elementwise(b, code, [cast(b, arg, I32) for arg in args], options)
        differ = Op(Opcode.BITXOR, args, args[0].type)
        return differ if code == Opcode.NE else inverted(differ)
    if code == Opcode.FLOORDIV and is_float(dtype):
        return Op(Opcode.FLOOR, [Op(Opcode.TRUEDIV, args, args[0].type)], args[0].type)
    return Op(code, args, Type(BOOL if code in COMPARISONS else dtype, shape), options)


def unary(b: Builder, code: Opcode, value: Value, **options: Any) -> Operand:
    x = operand(b, value)
    if isinstance(x, Const):
        return _unary_constant(b, code, x)
    if code in FLOAT_FUNCTIONS and not is_float(x.dtype):
        x = cast(b, x, F32)
    elif code == Opcode.NEG and x.dtype == BOOL:
        x = cast(b, x, I32)
    elif code == Opcode.ABS and x.dtype == BOOL:
        return x
    if code in (Opcode.FLOOR, Opcode.CEIL, Opcode.ISNAN, Opcode.INVERT) and is_float(x.dtype) == (
        code == Opcode.INVERT
    ):
        raise b.refuse(f"{code} does not take {x.dtype}")
    if options.get("ftz") or options.get("rounding") == "APPROX":
        _only_f32(b, x.dtype)
    return Op(code, [x], Type(BOOL if code == Opcode.ISNAN else x.dtype, x.shape), options, x.loose_when)


def _unary_constant(b: Builder, code: Opcode, x: Const) -> Const:
    if code == Opcode.EXP2:
        return fold(b, "pow", Const(known(2)), x)
    if code == Opcode.INVERT and x.sym.kind == "bool" and not b.is_static:
        return fold(b, "not", x)
    return fold_stored(b, code.value, x) if code == Opcode.NEG else fold(b, code.value, x)


def truth(b: Builder, value: Value) -> Operand:
    """Python's `bool(value)`."""
    if value is None or isinstance(value, str | tuple):
        return Const(known(bool(value)))
    if isinstance(value, RecordValue) and not value.cls:
        return Const(known(bool(value.keys)))
    if isinstance(value, Symbol | Class | RecordValue) or (
        isinstance(value, Const) and value.sym.kind == "dtype"
    ):
        return YES
    if isinstance(value, Op) and (found := known_of(value)) and b.decide(found.provided):
        return Const(symbols.truth(found.sym))
    x = operand(b, value)
    if isinstance(x, Const):
        zero = known(0.0) if x.sym.kind == "float" else symbols.ZERO
        return x if x.sym.kind == "bool" else fold_stored(b, "ne", x, Const(zero))
    return cast(b, x, BOOL)


def logical_not(b: Builder, value: Value) -> Operand:
    if isinstance(value, Const) and value.sym.kind == "float":
        return fold(b, "eq", value, Const(known(0.0)))
    x = truth(b, value)
    if isinstance(x, Op):
        return inverted(x)
    sym = symbols.negate(x.sym)
    return Const(sym, None if sym.known or not (x.spelled or x.sym.op == "param") else inverted(in_kernel(x)))


def inverted(condition: Op) -> Op:
    if condition.code == Opcode.INVERT:
        return condition.args[0]
    if condition.code in COMPARISONS and category(condition.args[0].dtype) != dtypes.FLOAT:
        return Op(OPPOSITE[condition.code], condition.args, condition.type, condition.options)
    return Op(Opcode.INVERT, [condition], condition.type)


def spelled(condition: Sym) -> Op:
    """Over the kernel's own generics where the tile compiler can fold it, else as a generic of its own."""
    if condition.op == "not":
        return inverted(spelled(condition.args[0]))
    if condition.op in ("and", "or"):
        code = Opcode(condition.op)
        return reduce(lambda left, right: Op(code, [left, right], Type(BOOL)), map(spelled, condition.args))
    if condition.op in symbols.COMPARISONS and all(
        arg.kind == "int" and arg.op in ("param", "value") for arg in condition.args
    ):
        return Op(Opcode(condition.op), [in_kernel(Const(arg)) for arg in condition.args], Type(BOOL))
    return in_kernel(Const(condition))


def select(b: Builder, condition: Value, yes: Value, no: Value) -> Op:
    test, x, y = operand(b, condition), operand(b, yes), operand(b, no)
    dtype = common_dtype(b, x, y)
    shape = common_shape(b, *map(shape_of, (test, x, y)))
    args = [convert(b, test, BOOL, shape), _joined(b, x, dtype, shape), _joined(b, y, dtype, shape)]
    return Op(Opcode.SELECT, args, Type(dtype, shape))
