"""Arithmetic on constants, as cuda.tile folds it.

A float constant has two values there: the double that made it, and that double rounded to f32, which is what
is stored. Operators, `int`, `float`, `bool` and `static_eval` read the stored one; `not` and functions of one
argument such as `ct.floor` read the double, which is what a `Const` holds. Integers have up to 64 bits.
Where Python fails, or a value does not fit the Rust that computes it, the launcher refuses.
"""

from workbench.translate import symbols
from workbench.translate.builder import Builder
from workbench.translate.conversions import dtype_of, in_kernel
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import COMPARISONS, I32, ONE, ZERO, Sym, apply, known
from workbench.translate.tree import Function, Op, Type
from workbench.translate.tree_walks import ops_under
from workbench.translate.values import Const, Value, map_parts

OVERFLOWING = ("add", "sub", "mul", "neg")
_DIVISIONS = ("truediv", "floordiv", "mod", "cdiv")
_PARTIAL = {*symbols.FLOAT_FUNCTIONS, "rsqrt", "pow"} - {"tanh"}
# The tile compiler folds these on integer constants, so the kernel can spell them out as Python does.
_FOLDED_IN_KERNEL = (*COMPARISONS, *OVERFLOWING, "floordiv", "mod", "cdiv", "min", "max", "bitand")


def as_stored(value: Const) -> Const:
    return Const(apply("as_f32", value.sym), value.spelled) if value.sym.kind == "float" else value


def all_as_stored(value: Value) -> Value:
    if isinstance(value, Const):
        return as_stored(value)
    return map_parts(value, lambda _, part: all_as_stored(part))


def fold_stored(b: Builder, name: str, *args: Const) -> Const:
    """Inside `static_eval`, which is plain Python, only the kernel's variables have been stored."""
    return fold(b, name, *(args if b.is_static else map(as_stored, args)))


def fold(b: Builder, name: str, *args: Const) -> Const:
    try:
        sym = _value(b, name, [arg.sym for arg in args])
    except (ArithmeticError, TypeError, ValueError) as error:
        raise b.refuse(f"this constant cannot be computed: {error}") from None
    if sym.known and sym.kind == "int" and not (b.is_static or -(2**63) <= sym.value < 2**64):
        raise b.refuse("this constant needs more than 64 bits")
    if (
        sym.op in ("eq", "ne")
        and (mode := args[1].spelled)
        and mode.code == Opcode.NAMED
        and mode.dtype == I32
    ):
        b.findings.modes.setdefault(sym.args, mode.options["name"])
    if sym.known or name not in _FOLDED_IN_KERNEL or any(dtype_of(arg) != I32 for arg in args):
        return Const(sym)
    type, options = Type(dtype_of(Const(sym))), {"constant": (sym, symbols.all_of(b.path))}
    return Const(sym, Op(Opcode(name), [in_kernel(arg) for arg in args], type, options))


def _value(b: Builder, name: str, args: list[Sym]) -> Sym:
    sym = apply(name, *args)
    if sym.known:
        return sym
    if name in ("min", "max") and args[0].kind != args[1].kind:
        is_second = apply("lt" if name == "min" else "gt", args[1], args[0])
        return args[1 if b.concrete(is_second, f"the type of {sym}").value else 0]
    if name == "pow" and sym.kind == "int" and _is_negative_power(b, sym):
        return _value(b, name, [apply("float", args[0]), args[1]])
    if sym.kind == "int" and not _stays_in_32_bits(b, sym):
        return b.concrete(sym, "a constant that is not a 32-bit integer")
    require_defined(b, sym)
    if sym.kind == "int" and sym.op in OVERFLOWING:
        b.findings.may_overflow[sym, symbols.all_of(b.path)] = None
    return sym


def require_defined(b: Builder, sym: Sym) -> None:
    if sym.op in _DIVISIONS:
        divisor = sym.args[1]
        if sym.kind == "float":
            b.require(_is_not_zero(b, divisor), f"{divisor} must not be zero")
        elif not divisor.known or divisor.value in (0, -1):
            b.require(apply("can_divide", *sym.args), f"{sym} must be a 32-bit integer")
            b.findings.may_overflow[sym, symbols.all_of(b.path)] = None
    elif sym.op in _PARTIAL and sym.kind == "float":
        b.require(apply("is_defined", sym, *sym.args), f"Python cannot compute {sym}")


def _is_not_zero(b: Builder, divisor: Sym) -> Sym:
    """`1.0 - p` is zero only if `p` is 1.0, which the way here may have ruled out."""
    difference = divisor.args[0] if divisor.op == "as_f32" else divisor
    value, number = (
        sorted(difference.args, key=lambda arg: arg.known) if difference.op == "sub" else (ONE, ONE)
    )
    if value.op != "as_f32" or number.value != 1:
        return symbols.truth(_widened(divisor))
    verdicts = {"lt": True, "gt": True, "le": False, "ge": False}
    if any(b.decide(apply(op, value, number)) is verdict for op, verdict in verdicts.items()):
        return symbols.TRUE
    return apply("ne", value, number)


def _widened(sym: Sym) -> Sym:
    return apply("float", sym) if sym.kind == "int" and sym.op in OVERFLOWING else sym


def _is_below(sym: Sym, limit: float) -> Sym:
    return apply("lt", apply("abs", apply("float", sym)), known(limit))


def _is_negative_power(b: Builder, sym: Sym) -> bool:
    """Python makes that a float."""
    is_negative = apply("lt", sym.args[1], ZERO)
    if is_negative.known:
        return bool(is_negative.value)
    is_seen = any(symbols.holds(symbols.all_of([*b.path, is_negative]), each) for each in b.variant.launches)
    return is_seen and b.concrete(is_negative, f"the type of {sym}").value


def _stays_in_32_bits(b: Builder, sym: Sym) -> bool:
    """Const generics and the launcher's integers are `i32`."""
    if any(arg.kind == "int" and dtype_of(Const(arg)) != I32 for arg in sym.args):
        return False
    reason = f"{sym} must be a 32-bit integer"
    if sym.op in ("shl", "shr", "pow"):
        base, count = (apply("float", arg) for arg in sym.args)
        size = apply("pow", base if sym.op == "pow" else known(2.0), count)
        fits = [_is_below(size, 2.0**31)]
        if sym.op == "shl" and sym.args[0] != ONE:
            fits.append(_is_below(apply("mul", base, size), 2.0**31))
        return b.keeps(symbols.all_of([apply("ge", sym.args[1], ZERO), *fits]), reason)
    if sym.op in ("int", "floor", "ceil") and sym.args[0].kind == "float":
        return b.keeps(_is_below(sym.args[0], 2.0**31 - 1), reason)
    if sym.op not in (*OVERFLOWING, "abs"):
        return True
    too_large = apply("ge", apply("abs", apply("float", sym)), known(2.0**31))
    if not any(symbols.holds(symbols.all_of([*b.path, too_large]), each) for each in b.variant.launches):
        return True
    # The launcher can tell a product that fits, so those launches keep their general entry.
    return not b.concrete(too_large, "whether a constant fits 32 bits").value


def require_no_overflow(b: Builder, function: Function) -> None:
    """Of the finished kernel, which has no `i32` for a product that only becomes a float or an `i64`."""
    narrow = {op.options.get("constant") for op in ops_under(function.body)}
    # The launcher fails by itself on an overflow inside what it checks.
    inner = {
        (part, reached)
        for sym, reached in b.findings.may_overflow
        if (sym, reached) in narrow or sym.op in _DIVISIONS
        for part in _terms(sym)
    }
    for sym, reached in b.findings.may_overflow:
        if sym.op in _DIVISIONS or (sym, reached) in inner:
            continue
        with b.into([], reached):
            if (sym, reached) in narrow and not _is_natural_mode(b, sym):
                b.require(apply("fits", sym), f"{sym} must be a 32-bit integer")
            elif _largest(sym) >= 2**63:
                b.require(_is_below(sym, 2.0**63), f"{sym} must be a 64-bit integer")


def _is_natural_mode(b: Builder, sym: Sym) -> bool:
    """`4 - stage` fits unless `stage` is negative, which a set of bits is not. The launcher says so."""
    if sym.op != "sub" or not (sym.args[0].known and sym.args[0].value >= 0) or sym.args[1].op != "param":
        return False
    bits = sym.args[1]
    tests = (part for condition in b.path for part in condition.walk() if part.op == "bitand")
    is_natural = apply("ge", bits, ZERO)
    if any(bits in each.args for each in tests) and all(
        symbols.holds(is_natural, x) for x in b.variant.launches
    ):
        b.findings.requirements.setdefault(is_natural, f"{bits} must not be negative")
    return is_natural in b.findings.requirements


def _terms(sym: Sym) -> list[Sym]:
    return [part for arg in sym.args if arg.op in OVERFLOWING for part in (arg, *_terms(arg))]


def _largest(sym: Sym) -> int:
    if sym.op not in OVERFLOWING:
        return abs(int(sym.value)) if sym.known else 2**31
    sizes = list(map(_largest, sym.args))
    return sizes[0] * sizes[1] if sym.op == "mul" else sum(sizes)
