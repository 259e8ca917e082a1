"""Python's implicit conversions between numbers and tiles, made explicit in the typed tree."""

import math
from itertools import product, zip_longest

from workbench.translate import dtypes, symbols
from workbench.translate.builder import Builder
from workbench.translate.conditions import with_values
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import BOOL, F32, I32, I64, ONE, Sym, known, possible
from workbench.translate.tree import Op, Shape, Type
from workbench.translate.values import Const, Known
from workbench.translate.variants import LocalSplit, Restart, Split

Operand = Const | Op
_DEFAULT_DTYPES = {"bool": BOOL, "int": I32, "float": F32}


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


def in_kernel(value: Operand) -> Op:
    """A constant gets its default type, and the kernel's own spelling."""
    if isinstance(value, Op):
        return value
    if value.spelled:
        op = value.spelled.copy()
        if op.var and value.sym.kind in ("int", "bool"):
            op.options["known"] = Known(value.sym)
        return op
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
        if value.spelled and dtype == known("f64"):
            return cast(b, in_kernel(value), dtype)
        # Not a conversion: the assembler folds that only after it has packed 16-bit arithmetic in pairs.
        return _named_like(value.spelled, literal(dtypes.through_f32(sym.value, possible(dtype)), dtype))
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


def _named_like(spelled: Op | None, constant: Op) -> Op:
    """A float literal keeps the name or the formula that the Python has for it."""
    var = spelled and spelled.var
    name = spelled and (var.name if var and not var.temporary else spelled.options.get("name"))
    value = constant.options.get("value")
    if name and isinstance(value, float) and math.isfinite(value):
        return Op(Opcode.NAMED, [], constant.type, {"name": name, "value": value})
    if spelled and "formula" in spelled.options and value is not None:
        constant.options["formula"] = spelled.options["formula"]
    return constant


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
        # A size that is 1 in this arm gives way to the others.
        if distinct[1:]:
            distinct = [size for size in distinct if with_values(size, b.given) != ONE] or distinct[:1]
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
            if depends not in b.variant.apart:
                b.variant.apart.add(depends)
                raise Restart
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
        if b.variant.chosen.get(own.name) == b.variant.chosen.get(other.name):
            b.variant.tie(own, other)
    result = symbols.apply(
        "promote", *sorted((left, right), key=lambda each: (each.op != "promote", str(each)))
    )
    # Which products Python fuses depends on which types are equal, and a formula over a choice hides that.
    for choice in (left, right) if b.variant.joined and result.op == "promote" else ():
        if choice.op == "if" and b.decide(choice.args[0]) is None:
            _take_for_the_last_case(b, choice.args[0])
            raise LocalSplit(choice.args[0], f"line {b.place.line}: the result's type depends on it")
    return result


def _take_for_the_last_case(b: Builder, condition: Sym) -> None:
    """After `if mode == A` and `elif mode == B`, an `else` stands for the `C` that is tested elsewhere.

    Any other value would need a second copy of the line, so the launcher refuses it. Raises Restart if so.
    """
    if condition.op != "eq" or condition.args[0].op != "param" or not condition.args[1].known:
        return
    mode, path = condition.args[0], tuple(each for each in b.path if each.args[:1] == condition.args[:1])
    others = [each.args[1] for each in path if each.op == "ne" and each.args[1].known]
    is_named = symbols.any_of([*map(symbols.negate, path), condition])
    is_new = others[1:] and mode.kind == "int" and (path, condition) not in b.variant.certain
    if is_new and all(symbols.holds(is_named, each) for each in b.variant.launches):
        b.variant.certain[path, condition] = (
            f"{mode} must be {', '.join(map(str, others))} or {condition.args[1]}"
        )
        raise Restart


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
