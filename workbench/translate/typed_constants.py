"""Typed scalars whose value Python knows at compile time, such as `ct.int32(4)` or a slice's extent."""

from workbench.translate import dtypes, symbols
from workbench.translate.conversions import Operand, in_kernel, is_float
from workbench.translate.opcodes import CONSTANTS, LOGICAL, Opcode
from workbench.translate.symbols import BOOL, F32, I32, I64, TRUE, Sym, all_of, any_of, apply, known, negate
from workbench.translate.tree import Op
from workbench.translate.values import Closure, Const, Either, Known, RecordValue, Value, map_parts


def typed_constant(op: Op) -> Sym | None:
    """The value, if it is a constant in every launch."""
    found = known_of(op)
    return found.sym if found and found.provided == TRUE else None


def known_of(value: Operand) -> Known | None:
    if isinstance(value, Const):
        return Known(apply("as_f32", value.sym) if value.sym.kind == "float" else value.sym)
    if value.type.form != "tile" or value.shape or not value.dtype.known:
        return None
    if value.code in (Opcode.VAR, Opcode.EXTENT):
        return value.options.get("known")
    args = [each for arg in value.args if (each := known_of(arg))]
    try:
        result = _result(value, [arg.sym for arg in args]) if len(args) == len(value.args) else None
        held = result and _held_in(result, value)
    except (ArithmeticError, TypeError, ValueError):
        return None
    return Known(held, all_of([arg.provided for arg in args])) if held else None


def after_branch(condition: Sym | None, yes: Known | None, no: Known | None) -> Known | None:
    """A run-time branch, which has no `condition`, keeps a constant only if both arms give the same."""
    if condition is None:
        if not yes or not no:
            return None
        is_same = TRUE if yes.sym == no.sym else apply("eq", yes.sym, no.sym)
        provided = all_of([yes.provided, no.provided, is_same])
        return None if provided == symbols.FALSE else Known(yes.sym, provided)
    if yes and no:
        sides = [any_of([negate(condition), yes.provided]), any_of([condition, no.provided])]
        return Known(symbols.choose(condition, yes.sym, no.sym), all_of(sides))
    only = yes or no
    return only and Known(only.sym, all_of([condition if yes else negate(condition), only.provided]))


def _result(op: Op, args: list[Sym]) -> Sym | None:
    if op.code in CONSTANTS:
        return op.options.get("sym") or known(op.options["value"])
    if op.code == Opcode.CAST:
        return None if op.options.get("rounding") else args[0]
    if op.code in LOGICAL:
        return all_of(args) if op.code == Opcode.AND else any_of(args)
    if op.code == Opcode.INVERT and op.dtype == BOOL:
        return negate(args[0])
    has_modes = is_float(op.dtype) and any(op.options.values())
    return apply(op.code.value, *args) if op.code.value in symbols.FUNCTIONS and not has_modes else None


def _held_in(sym: Sym, op: Op) -> Sym | None:
    """What is left of the value in the operation's type. None where the launcher cannot compute that."""
    dtype = op.dtype
    if dtype == BOOL:
        return symbols.truth(sym)
    if is_float(dtype):
        sym = apply("float", sym)
        if dtype.value in ("f16", "bf16") and sym.known:
            return known(dtypes.held_in(sym.value, dtype.value))
        return apply("as_f32", sym) if dtype == F32 else sym if dtype.value == "f64" else None
    lowest, highest = dtypes.limits(dtype.value)
    if sym.known:
        return apply("int", sym) if lowest <= sym.value <= highest else None
    if dtype in (I32, I64):
        return apply("int", sym)
    if dtypes.bits(dtype.value) >= 32 or sym.kind == "float":
        return None
    span = known(highest - lowest + 1)
    if not lowest:
        return apply("mod", apply("int", sym), span)
    return apply("sub", apply("mod", apply("add", sym, known(-lowest)), span), known(-lowest))


def typed(value: Value) -> Value:
    """With a type of its own for each constant number, which then no longer takes that of another operand."""
    if isinstance(value, Const) and value.sym.kind in ("int", "float"):
        return in_kernel(value)
    return with_typed_parts(value)


def with_typed_parts(value: Value) -> Value:
    """A tuple or the like as a branch or a loop gives it back: Python fixes the types of its constants."""
    if isinstance(value, Either):
        return map_parts(value, lambda _, side: with_typed_parts(side))
    is_aggregate = isinstance(value, tuple | RecordValue | Closure)
    return map_parts(value, lambda _, part: typed(part)) if is_aggregate else value
