"""Element-by-element operations, with Python's promotion, broadcasting and constant folding."""

from typing import Any

from workbench.kernels.facts import Class, Symbol
from workbench.translate import dtypes, symbols
from workbench.translate.builder import Builder
from workbench.translate.operands import (
    Operand,
    cast,
    category,
    common_dtype,
    common_shape,
    convert,
    dtype_of,
    in_kernel,
    is_float,
    operand,
    shape_of,
    typed_constant,
)
from workbench.translate.symbols import BOOL, COMPARISONS, F32, I32, Sym, known
from workbench.translate.tree import Op, Type
from workbench.translate.values import YES, Const, Record, Value

BITWISE = ("bitand", "bitor", "bitxor")
# The tile compiler folds these on integer constants, so the kernel can spell them out as Python does.
_FOLDED_IN_KERNEL = (
    *COMPARISONS,
    "add",
    "sub",
    "mul",
    "floordiv",
    "mod",
    "cdiv",
    "min",
    "max",
    "neg",
    "bitand",
)


def fold(b: Builder, name: str, *args: Const) -> Const:
    try:
        sym = symbols.apply(name, *(arg.sym for arg in args))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise b.refuse(f"this constant cannot be computed: {error}") from None
    if sym.op in ("shl", "shr", "pow") and sym.kind == "int" and not _stays_plain(b, sym):
        return Const(b.concrete(sym, "a constant that is not a 32-bit integer"))
    if sym.kind == "int" and not sym.known and _outgrows_32_bits(b, sym):
        return Const(b.concrete(sym, "a constant beyond 32 bits"))
    if sym.known or name not in _FOLDED_IN_KERNEL or any(dtype_of(arg) != I32 for arg in args):
        return Const(sym)
    result = Const(sym)
    return Const(sym, Op(name, [in_kernel(arg) for arg in args], Type(dtype_of(result)), {"constant": True}))


def _stays_plain(b: Builder, sym: Sym) -> bool:
    """Whether a shift or a power is an `i32` in every launch. If so, the launcher holds others to that."""
    base, count = (symbols.apply("float", arg) for arg in sym.args)
    size = symbols.apply("pow", base if sym.op == "pow" else known(2.0), count)
    size = symbols.apply("mul", base, size) if sym.op == "shl" and sym.args[0] != symbols.ONE else size
    fits = symbols.apply("lt", symbols.apply("abs", size), known(2.0**31))
    plain = symbols.all_of([symbols.apply("ge", sym.args[1], symbols.ZERO), fits])
    reaching = [each for each in b.variant.launches if symbols.holds(symbols.all_of(b.path), each)]
    if not all(symbols.holds(plain, each) for each in reaching):
        return False
    b.require(plain, f"{sym} must be a 32-bit integer")
    return True


def _outgrows_32_bits(b: Builder, sym: Sym) -> bool:
    """Python's constants have any size, but const generics and the launcher's integers are `i32`."""
    if any(arg.known and dtype_of(Const(arg)) not in (BOOL, I32) for arg in sym.args):
        return True
    if sym.op not in ("add", "sub", "mul"):
        return False
    too_large = symbols.apply("ge", symbols.apply("abs", symbols.apply("float", sym)), known(2.0**31))
    if not any(symbols.holds(symbols.all_of([*b.path, too_large]), each) for each in b.variant.launches):
        return False
    # The launcher can tell a product that fits, so those launches keep their general entry.
    return bool(b.concrete(too_large, "whether a constant fits 32 bits").value)


def binary(b: Builder, name: str, left: Value, right: Value, **options: Any) -> Operand:
    """`options` are `rounding`, `ftz` and `nan`."""
    x, y = operand(b, left), operand(b, right)
    if isinstance(x, Const) and isinstance(y, Const):
        if name in COMPARISONS and not (x.sym.known and y.sym.known):
            return fold(b, name, x, y)
        # `static_eval` computes in doubles, but its parameters have been stored.
        return fold(
            b,
            name,
            *(each if b.is_static and each.sym.op != "param" else _as_stored(each) for each in (x, y)),
        )
    shape = common_shape(b, shape_of(x), shape_of(y))
    if name == "pow" and is_float(dtype_of(x)) and _is_small_integer(y):
        base = convert(b, x, dtype_of(x), shape)
        return Op("powi", [base, convert(b, y, I32, shape)], base.type)
    dtype = common_dtype(b, x, y)
    if name in ("truediv", "pow", "atan2") and not is_float(dtype):
        dtype = F32
    if name in (*BITWISE, "shl", "shr", "cdiv") and is_float(dtype):
        raise b.refuse(f"{symbols.INFIX.get(name, name)} needs integers, not {dtype}")
    if dtype == BOOL and name not in (*BITWISE, *COMPARISONS):
        dtype = I32
    if options.get("ftz") or options.get("rounding") in ("APPROX", "FULL"):
        _only_f32(b, dtype)
    result = _elementwise(b, name, [convert(b, x, dtype, shape), convert(b, y, dtype, shape)], options)
    doubtful = [each.loose_when for each in (x, y) if isinstance(each, Op)]
    result.loose_when = doubtful[0] if all(doubtful) else None
    return result


def _as_stored(value: Const) -> Const:
    """Python keeps a float constant as an f32, and folds from that."""
    return Const(symbols.apply("as_f32", value.sym)) if value.sym.kind == "float" else value


def _is_small_integer(value: Operand) -> bool:
    dtype = dtype_of(value)
    return dtype.known and dtype.value in ("bool", "i8", "u8", "i16", "u16", "i32")


def _only_f32(b: Builder, dtype: Sym) -> None:
    if not b.path:
        b.variant.tie(dtype, F32)


def _elementwise(b: Builder, name: str, args: list[Op], options: dict[str, Any]) -> Op:
    dtype, shape = args[0].dtype, args[0].shape
    if dtype in (known("i16"), known("u16")):
        b.differs("cutile's operators refuse 16-bit integers, so they are widened for the operation")
        wide = _elementwise(b, name, [cast(b, arg, known(f"{dtype.value[0]}32")) for arg in args], options)
        return wide if name in COMPARISONS else cast(b, wide, dtype)
    if dtype == BOOL and name in COMPARISONS and shape:
        # The tile compiler takes a comparison inside another for a scalar.
        if name not in ("eq", "ne"):
            return _elementwise(b, name, [cast(b, arg, I32) for arg in args], options)
        differ = Op("bitxor", args, args[0].type)
        return differ if name == "ne" else inverted(differ)
    if name == "floordiv" and is_float(dtype):
        return Op("floor", [Op("truediv", args, args[0].type)], args[0].type)
    return Op(name, args, Type(BOOL if name in COMPARISONS else dtype, shape), options)


def unary(b: Builder, name: str, value: Value, **options: Any) -> Operand:
    x = operand(b, value)
    if isinstance(x, Const):
        return fold(b, "not" if name == "invert" and x.sym.kind == "bool" else name, x)
    if name in (*symbols.FLOAT_FUNCTIONS, "rsqrt") and not is_float(x.dtype):
        x = cast(b, x, F32)
    elif name == "neg" and x.dtype == BOOL:
        x = cast(b, x, I32)
    elif name == "abs" and x.dtype == BOOL:
        return x
    if name in ("floor", "ceil", "isnan", "invert") and is_float(x.dtype) == (name == "invert"):
        raise b.refuse(f"{name} does not take {x.dtype}")
    if options.get("ftz") or options.get("rounding") == "APPROX":
        _only_f32(b, x.dtype)
    return Op(name, [x], Type(BOOL if name == "isnan" else x.dtype, x.shape), options, x.loose_when)


def truth(b: Builder, value: Value) -> Operand:
    """Python's `bool(value)`."""
    if value is None or isinstance(value, str | tuple):
        return Const(known(bool(value)))
    if isinstance(value, Record) and not value.cls:
        return Const(known(bool(value.keys)))
    if isinstance(value, Symbol | Class | Record) or (isinstance(value, Const) and value.sym.kind == "dtype"):
        return YES
    if isinstance(value, Op) and (sym := typed_constant(value)) and sym.known:
        return Const(known(bool(sym.value)))
    x = operand(b, value)
    if isinstance(x, Const):
        zero = known(0.0) if x.sym.kind == "float" else symbols.ZERO
        return x if x.sym.kind == "bool" else fold(b, "ne", x, Const(zero))
    return cast(b, x, BOOL)


def logical_not(b: Builder, value: Value) -> Operand:
    x = truth(b, value)
    if isinstance(x, Op):
        return inverted(x)
    sym = symbols.negate(x.sym)
    return Const(sym, None if sym.known or not (x.spelled or x.sym.op == "param") else inverted(in_kernel(x)))


def inverted(condition: Op) -> Op:
    if condition.name == "invert":
        return condition.args[0]
    if condition.name in COMPARISONS and category(condition.args[0].dtype) != dtypes.FLOAT:
        return Op(symbols.OPPOSITE[condition.name], condition.args, condition.type, condition.options)
    return Op("invert", [condition], condition.type)


def select(b: Builder, condition: Value, yes: Value, no: Value) -> Op:
    test, x, y = operand(b, condition), operand(b, yes), operand(b, no)
    dtype = common_dtype(b, x, y)
    shape = common_shape(b, *map(shape_of, (test, x, y)))
    args = [convert(b, test, BOOL, shape), convert(b, x, dtype, shape), convert(b, y, dtype, shape)]
    return Op("select", args, Type(dtype, shape))
