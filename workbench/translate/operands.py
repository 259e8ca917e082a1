"""Reading values as numbers and tiles, and Python's implicit conversions between them."""

import math
from itertools import product, zip_longest

from workbench.model.facts import Symbol
from workbench.translate import dtypes, symbols
from workbench.translate.builder import Builder
from workbench.translate.opcodes import CONSTANTS, Opcode
from workbench.translate.symbols import BOOL, F32, I32, I64, ONE, Sym, known, possible
from workbench.translate.tree import Op, Shape, Type, Var, read
from workbench.translate.values import Const, Value, describe
from workbench.translate.variants import Split

Operand = Const | Op
_EXACT = (Opcode.CAST, Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.TRUEDIV, Opcode.NEG)
_DEFAULT_DTYPES = {"bool": BOOL, "int": I32, "float": F32}


def operand(b: Builder, value: Value) -> Operand:
    if isinstance(value, Op) or (isinstance(value, Const) and value.sym.kind != "dtype"):
        return value
    raise b.refuse(f"expected a number or a tile, not {describe(value)}")


def tile(b: Builder, value: Value) -> Op:
    """A constant gets Python's default type."""
    value = operand(b, value)
    return value if isinstance(value, Op) else cast(b, value, dtype_of(value))


def typed_constant(op: Op) -> Sym | None:
    """The value of a typed scalar that Python knows at compile time, such as `ct.int32(4)`."""
    if op.shape or not op.dtype.known or (is_float(op.dtype) and op.dtype != F32):
        return None
    if op.code == Opcode.VAR:
        return op.options.get("known")
    if op.code in CONSTANTS:
        own = op.options.get("sym") or known(op.options["value"])
        return symbols.apply("as_f32", own) if op.dtype == F32 else own
    args = [sym for arg in op.args if (sym := typed_constant(arg))]
    if len(args) < len(op.args) or (op.code != Opcode.CAST and op.code.value not in symbols.FUNCTIONS):
        return None
    try:
        result = args[0] if op.code == Opcode.CAST else symbols.apply(op.code.value, *args)
    except (ArithmeticError, TypeError, ValueError):
        return None
    if op.dtype == F32:
        # The kernel's other functions need not round as Python's do.
        is_exact = op.code in _EXACT and not any(op.options.values())
        return symbols.apply("as_f32", symbols.apply("float", result)) if is_exact else None
    if result.kind == "float":
        return None
    # A value that may have wrapped around is left to the kernel.
    if result.kind == "bool" or op.dtype == BOOL:
        return result if result.kind == "bool" and op.dtype == BOOL and op.code != Opcode.INVERT else None
    fits = (
        0 <= result.value < 2 ** (dtypes.bits(op.dtype.value) - 1) if result.known else op.dtype in (I32, I64)
    )
    return result if fits else None


def read_as(var: Var, like: Op) -> Op:
    """A read of the variable that `like` was put into, with what is known about that."""
    op = read(var)
    op.loose_when = like.loose_when
    if sym := typed_constant(like):
        op.options["known"] = sym
    return op


def constant(b: Builder, value: Value, purpose: str) -> Sym:
    if isinstance(value, Op) and (sym := typed_constant(value)):
        return sym
    if not isinstance(value, Const):
        raise b.refuse(f"{purpose} must be a constant, not {describe(value)}")
    return value.sym


def integer(b: Builder, value: Value, purpose: str) -> int:
    return int(b.concrete(constant(b, value, purpose), purpose).value)


def flag(b: Builder, value: Value, purpose: str) -> bool:
    return bool(b.concrete(symbols.truth(constant(b, value, purpose)), purpose).value)


def member(b: Builder, value: Value, enum: str) -> str:
    """The name of one of cuda.tile's enum members, such as "ZERO"."""
    if isinstance(value, Symbol) and value.kind == "enum" and value.name.startswith(f"{enum}."):
        return value.name.removeprefix(f"{enum}.")
    raise b.refuse(f"expected a {enum}, not {describe(value)}")


def as_dtype(b: Builder, value: Value) -> Sym:
    if isinstance(value, Const) and value.sym.kind == "dtype":
        # Conversions to integers depend on the pair of types, so they cannot be generic.
        is_float = all(dtypes.category(name) == dtypes.FLOAT for name in possible(value.sym))
        return value.sym if is_float else b.concrete(value.sym, "an integer element type")
    raise b.refuse(f"expected a dtype, not {describe(value)}")


def items(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


def as_sizes(b: Builder, value: Value) -> Shape:
    sizes = tuple(constant(b, size, "a tile's shape") for size in items(value))
    if any(size.kind != "int" for size in sizes):
        raise b.refuse("a tile's shape must be made of integers")
    return sizes


def as_shape(b: Builder, value: Value) -> Shape:
    shape = as_sizes(b, value)
    for size in shape:
        if not size.known and not b.path:
            b.require(
                symbols.apply("is_power_of_2", size), f"{size} is a tile's size, so it must be a power of two"
            )
    return shape


def as_axis(b: Builder, value: Value, rank: int) -> int:
    axis = integer(b, value, "an axis")
    if not -rank <= axis < rank:
        raise b.refuse(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def dtype_of(value: Operand) -> Sym:
    if isinstance(value, Op):
        return value.dtype
    return known(dtypes.of_number(value.sym.value)) if value.sym.known else _DEFAULT_DTYPES[value.sym.kind]


def shape_of(value: Operand) -> Shape:
    return value.shape if isinstance(value, Op) else ()


def category(dtype: Sym) -> int:
    return dtypes.category(dtype.value) if dtype.known else dtypes.FLOAT


def is_float(dtype: Sym) -> bool:
    return category(dtype) == dtypes.FLOAT


def literal(value: bool | int | float, dtype: Sym) -> Op:
    if possible(dtype) & set(dtypes.RESTRICTED_FLOATS):
        # cutile encodes a literal of these types wrongly.
        return Op(Opcode.CAST, [literal(value, F32)], Type(dtype))
    if category(dtype) == dtypes.INTEGER:
        lowest, highest = dtypes.limits(dtype.value)
        value = (int(value) - lowest) % (highest - lowest + 1) + lowest
    return Op(Opcode.LITERAL, [], Type(dtype), {"value": (bool, int, float)[category(dtype)](value)})


def in_kernel(value: Const) -> Op:
    """The constant in its default type, as the kernel spells it."""
    if value.spelled:
        return value.spelled.copy()
    if value.sym.known:
        return literal(value.sym.value, dtype_of(value))
    sym = value.sym.args[0] if value.sym.op == "as_f32" else value.sym
    return Op(Opcode.GENERIC, [], Type(dtype_of(value)), {"sym": sym})


def require_range(b: Builder, sym: Sym, dtype: Sym) -> None:
    """Refuses the launches in which a constant, less its fraction, is no value of an integer type."""
    if sym.known or category(dtype) != dtypes.INTEGER:
        return
    lowest, highest = dtypes.limits(dtype.value)
    if sym.kind == "float":
        bounds = [
            symbols.apply("gt", sym, known(lowest - 1.0)),
            symbols.apply("lt", sym, known(highest + 1.0)),
        ]
    else:
        bounds = [symbols.apply("ge", sym, known(lowest))] * (lowest > -(2**31))
        bounds += [symbols.apply("le", sym, known(highest))] * (highest < 2**31 - 1)
    b.require(symbols.all_of(bounds), f"{sym} must be a value of {dtype}")


def cast(b: Builder, value: Operand, dtype: Sym, rounding: str | None = None) -> Op:
    if isinstance(value, Const):
        return _cast_constant(b, value, dtype)
    if value.dtype == dtype:
        return value
    if dtype == BOOL and not is_float(value.dtype):
        value = cast(b, value, I32) if value.dtype.value in ("i16", "u16") else value
        return Op(
            Opcode.NE, [value, broadcast(literal(0, value.dtype), value.shape)], Type(BOOL, value.shape)
        )
    return Op(Opcode.CAST, [value], Type(dtype, value.shape), {"rounding": rounding})


def _cast_constant(b: Builder, value: Const, dtype: Sym) -> Op:
    sym = value.sym
    if dtype == dtype_of(value):
        return in_kernel(value)
    if sym.known:
        if not is_float(dtype) and not math.isfinite(sym.value):
            raise b.refuse(f"{sym} is not a value of {dtype}")
        if sym.kind != "float":
            return literal(sym.value, dtype)
        if value.spelled and is_float(dtype):
            return cast(b, in_kernel(value), dtype)
        return literal(dtypes.through_f32(sym.value, possible(dtype)), dtype)
    if sym.kind == "float":
        require_range(b, symbols.apply("as_f32", sym), dtype)
    if sym.kind == "int" and any(part.op in ("mul", "shl", "pow") for part in sym.walk()):
        # Python's constants do not overflow, so the product must not be formed in 32 bits.
        if dtype == known("f64"):
            return cast(b, cast(b, value, I64), dtype)
        if is_float(dtype):
            return cast(b, in_kernel(Const(symbols.apply("float", sym))), dtype)
        if dtype == I64 and sym.op in ("add", "sub", "mul", "shl"):
            return Op(Opcode(sym.op), [cast(b, Const(arg), dtype) for arg in sym.args], Type(dtype))
    return cast(b, in_kernel(value), dtype)


def reshape(value: Op, shape: Shape) -> Op:
    if value.shape == shape:
        return value
    if value.code == Opcode.RESHAPE:
        return reshape(value.args[0], shape)
    if value.code == Opcode.BROADCAST and not value.args[0].shape:
        return broadcast(value.args[0], shape)
    return Op(Opcode.RESHAPE if value.shape else Opcode.BROADCAST, [value], Type(value.dtype, shape))


def broadcast(value: Op, shape: Shape) -> Op:
    if value.code == Opcode.BROADCAST:
        value = value.args[0]
    if value.shape and len(value.shape) < len(shape):
        value = reshape(value, (ONE,) * (len(shape) - len(value.shape)) + value.shape)
    return value if value.shape == shape else Op(Opcode.BROADCAST, [value], Type(value.dtype, shape))


def convert(b: Builder, value: Operand, dtype: Sym, shape: Shape) -> Op:
    if len(shape_of(value)) > len(shape):
        raise b.refuse(f"a tile of rank {len(shape_of(value))} does not broadcast to rank {len(shape)}")
    return broadcast(cast(b, value, dtype), shape)


def common_shape(b: Builder, *shapes: Shape) -> Shape:
    result: list[Sym] = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=ONE):
        distinct = sorted(set(sizes) - {ONE}, key=str) or [ONE]
        numbers = [size for size in distinct if size.known]
        if len(numbers) > 1:
            raise b.refuse(f"sizes {numbers[0]} and {numbers[1]} do not broadcast")
        # Two sizes that broadcast are equal, or one of them is 1.
        widest = numbers[0] if numbers else distinct[0]
        for size in [] if numbers else distinct[1:]:
            widest = symbols.apply("max", *sorted((widest, size), key=lambda each: each.op != "max"))
        result.append(widest)
    return tuple(reversed(result))


def common_dtype(b: Builder, left: Operand, right: Operand) -> Sym:
    loose = isinstance(left, Const), isinstance(right, Const)
    result = _promote(b, dtype_of(left), dtype_of(right), loose)
    for value, as_loose in ((left, (True, loose[1])), (right, (loose[0], True))):
        depends = isinstance(value, Op) and value.loose_when
        if depends and _promote(b, dtype_of(left), dtype_of(right), as_loose) != result:
            raise Split(
                depends, "a value is an untyped constant in only one arm, which changes a result's type"
            )
    if result is None:
        raise b.refuse(f"{dtype_of(left)} and {dtype_of(right)} do not mix without a cast")
    return result


def _promote(b: Builder, left: Sym, right: Sym, loose: tuple[bool, bool]) -> Sym | None:
    if left == right:
        return left
    if category(left) != category(right):
        return max(left, right, key=category)
    if loose[0] != loose[1]:
        return right if loose[0] else left
    if left.known and right.known:
        name = dtypes.promote(left.value, right.value)
        return known(name) if name else None
    if left.known or right.known:
        fixed, generic = (left, right) if left.known else (right, left)
        return generic if fixed.value in ("f16", "bf16") else fixed
    # Of `promote(a, b)` and `promote(a, c)`, it is `b` and `c` that meet.
    leaves = [{part for part in each.walk() if part.op == "dtype_of"} for each in (left, right)]
    unshared = [sorted(each - set.intersection(*leaves), key=str) for each in leaves]
    for own, other in product(*unshared):
        b.variant.tie(own, other)
    return symbols.apply(
        "promote", *sorted((left, right), key=lambda each: (each.op != "promote", str(each)))
    )


def conform(b: Builder, value: Operand, wanted: Type) -> Op | None:
    """Where Python demands equal types, which Rust may not see to be equal. None if they cannot be."""
    dtype, shape = dtype_of(value), shape_of(value)
    if len(shape) != len(wanted.shape) or not possible(dtype) & possible(wanted.dtype):
        return None
    if any(a != c and a.known and c.known for a, c in zip(shape, wanted.shape, strict=True)):
        return None
    if dtype != wanted.dtype and (not b.path or not (dtype.known or wanted.dtype.known)):
        b.variant.tie(dtype, wanted.dtype)
    return reshape(cast(b, value, wanted.dtype), wanted.shape)


def stored(b: Builder, value: Value, dtype: Sym) -> Op:
    """A value on its way into an array, which Python converts only where nothing is lost."""
    value = operand(b, value)
    is_always_typed = isinstance(value, Op) and not value.loose_when and not b.path
    own = dtype_of(value)
    if is_always_typed and own != dtype and (own == F32 or not own.known):
        b.variant.tie(own, dtype)
    return cast(b, value, dtype)
