"""The Rust for each operation of the typed tree that works element by element."""

from workbench.translate import dtypes
from workbench.translate.conversions import category, is_float, literal
from workbench.translate.opcodes import (
    BITWISE,
    COMPARISONS,
    DIVISIONS,
    FLOAT_FUNCTIONS,
    OPERATORS,
    Opcode,
)
from workbench.translate.rust import text
from workbench.translate.rust.broadcasts import is_whole, is_wider, narrowed
from workbench.translate.rust.spelling import (
    Speller,
    all_stored,
    all_tiles,
    as_argument,
    as_scalar,
    as_stored,
    as_tile,
    is_scalar,
    spells,
)
from workbench.translate.rust.text import Text, infix
from workbench.translate.symbols import BOOL, F32, I32, I64
from workbench.translate.tree import Op, Type
from workbench.translate.tree_walks import ops_in

_ROUNDING = {
    **{"RN": "NearestEven", "RZ": "Zero", "RM": "NegativeInf", "RP": "PositiveInf", "RA": "NearestAway"},
    **{"APPROX": "Approx", "FULL": "Full"},
}
_F32_METHODS = (Opcode.EXP, Opcode.EXP2, Opcode.LOG, Opcode.LOG2, Opcode.SQRT, Opcode.TANH, Opcode.ABS)
_ROOTS = (Opcode.EXP2, Opcode.SQRT, Opcode.RSQRT)
_METHODS = {
    **{Opcode.ADD: "plus", Opcode.SUB: "minus", Opcode.MUL: "times", Opcode.TRUEDIV: "over"},
    **{Opcode.BITAND: "and", Opcode.BITOR: "or", Opcode.BITXOR: "xor", Opcode.SHL: "shl", Opcode.SHR: "shr"},
    **{Opcode.FLOORDIV: "floor_div", Opcode.MOD: "floor_mod", Opcode.MIN: "min", Opcode.MAX: "max"},
    **{code: code.value for code in COMPARISONS},
}
_ONLY_WITH_SCALARS = (Opcode.BITXOR, Opcode.SHL, Opcode.SHR, Opcode.FLOORDIV, Opcode.MOD)
# What gives the same result with the operands exchanged.
_MIRRORED = {
    **{
        code: code
        for code in (Opcode.ADD, Opcode.MUL, Opcode.MIN, Opcode.MAX, Opcode.EQ, Opcode.NE, *BITWISE)
    },
    **{Opcode.LT: Opcode.GT, Opcode.GT: Opcode.LT, Opcode.LE: Opcode.GE, Opcode.GE: Opcode.LE},
}
_SCALAR_FIRST = ((Opcode.SUB, F32), (Opcode.TRUEDIV, F32), (Opcode.SUB, I32))


def _switch(name: str, is_on: object) -> str:
    return f"{name}::{'Enabled' if is_on else 'Disabled'}"


def _rounding(op: Op) -> str:
    return f"rounding::{_ROUNDING[op.options.get('rounding') or 'RN']}"


def _ftz(op: Op) -> str:
    return _switch("ftz", op.options.get("ftz"))


def _has_modes(op: Op) -> bool:
    return is_float(op.dtype) and any(op.options.get(mode) for mode in ("rounding", "ftz", "nan"))


@spells(*OPERATORS)
def _operator(s: Speller, op: Op) -> Text:
    if op.options.get("rounding") == "FULL":
        return s.call("div_full", *all_tiles(s, op), _ftz(op))
    if _has_modes(op):
        return s.call(f"{op.code.value.removeprefix('true')}f", *all_tiles(s, op), _rounding(op), _ftz(op))
    if not all(map(is_whole, op.args)) and (method := _as_method(s, op)):
        return method
    if _joins_masks(op) and any(map(_broadcasts_mask, ops_in(s.function.body))):
        # One spelling for all the masks of a function.
        return as_tile(s, op.args[0]).call(_METHODS[op.code], as_tile(s, op.args[1]))
    if op.shape or is_scalar(op.type):
        return infix(op.code.value, *all_stored(s, op))
    # A value of rank 0 that has no operators as a Rust scalar.
    left, right = as_tile(s, op.args[0]), s.spell(op.args[1])
    return left.call(_METHODS[op.code], right) if right.is_scalar else infix(op.code.value, left, right)


def _joins_masks(op: Op) -> bool:
    return op.code in (Opcode.BITAND, Opcode.BITOR) and op.dtype == BOOL and bool(op.shape)


def _broadcasts_mask(op: Op) -> bool:
    return _joins_masks(op) and not all(map(is_whole, op.args))


def _as_method(s: Speller, op: Op) -> Text | None:
    """An operation of two tiles, with the one that has the result's shape as the receiver."""
    code, (left, right) = op.code, op.args
    if is_wider(right, left) and code in _MIRRORED:
        code, left, right = _MIRRORED[code], right, left
    elif is_wider(right, left) and not narrowed(left).shape and (code, op.dtype) in _SCALAR_FIRST:
        return as_scalar(s, narrowed(left)).call(_METHODS[code], as_tile(s, right))
    if code in _ONLY_WITH_SCALARS:
        scalar = narrowed(right)
        return None if scalar.shape else as_tile(s, left).call(_METHODS[code], as_scalar(s, scalar))
    if op.code in OPERATORS and is_whole(right):
        return None
    method = "differs_from" if code == Opcode.NE and is_float(left.dtype) else _METHODS[code]
    return as_tile(s, left).call(method, as_argument(s, right))


@spells(*DIVISIONS)
def _division(s: Speller, op: Op) -> Text:
    function = {Opcode.FLOORDIV: "floor_div", Opcode.MOD: "floor_mod", Opcode.CDIV: "ceil_div"}[op.code]
    if op.options.get("constant"):
        return s.call(f"const_{function}", *(each.unsuffixed() for each in all_stored(s, op)), is_scalar=True)
    if is_float(op.dtype):
        return s.call("float_mod", *all_tiles(s, op))
    if op.dtype.value in dtypes.UNSIGNED and op.code != Opcode.CDIV:
        return infix("truediv" if op.code == Opcode.FLOORDIV else "rem", *all_stored(s, op))
    if is_scalar(op.type):
        return s.call(function, *all_stored(s, op), is_scalar=True)
    if op.code == Opcode.CDIV:
        return s.call("divi", *all_tiles(s, op), "rounding::PositiveInf")
    return _as_method(s, op) or s.call(f"{function}_tile", *all_tiles(s, op))


@spells(Opcode.MIN, Opcode.MAX)
def _extreme(s: Speller, op: Op) -> Text:
    if _has_modes(op):
        return s.call(f"{op.code}f", *all_tiles(s, op), _switch("nan", op.options.get("nan")), _ftz(op))
    method = None if is_scalar(op.type) else _as_method(s, op)
    return method or s.call(op.code.value, *all_stored(s, op), is_scalar=True)


@spells(*COMPARISONS)
def _comparison(s: Speller, op: Op) -> Text:
    if not is_scalar(op.args[0].type) and (method := _as_method(s, op)):
        return method
    left, right = all_stored(s, op)
    if op.code == Opcode.NE and op.args[0].dtype == F32:
        return left.call("differs_from", right, is_scalar=True)
    return infix(op.code.value, left, right)


@spells(Opcode.FMA)
def _fma(s: Speller, op: Op) -> Text:
    if _has_modes(op):
        return s.call("fma", *all_tiles(s, op), _rounding(op), _ftz(op))
    a, b, c = op.args
    if c.code == Opcode.NEG:
        return _method(s, "mul_sub", op, *_widest_first(a, b), c.args[0])
    if a.code == Opcode.NEG:
        first, second = _widest_first(a.args[0], b)
        if op.shape and narrowed(c).type == Type(F32) and is_whole(second):
            return as_scalar(s, narrowed(c)).call("minus_product", as_tile(s, first), as_tile(s, second))
        factors = as_stored(s, first), _argument(s, op, second)
        return as_stored(s, c).call("minus_product", *factors, is_scalar=is_scalar(op.type))
    return _method(s, "mul_add", op, *_widest_first(a, b), c)


def _widest_first(a: Op, b: Op) -> tuple[Op, Op]:
    return (b, a) if is_wider(b, a) else (a, b)


def _argument(s: Speller, op: Op, arg: Op) -> Text:
    return as_argument(s, arg) if op.shape or op.dtype != F32 else as_stored(s, arg)


def _method(s: Speller, name: str, op: Op, receiver: Op, *args: Op) -> Text:
    arguments = (_argument(s, op, arg) for arg in args)
    return as_stored(s, receiver).call(name, *arguments, is_scalar=is_scalar(op.type))


@spells(Opcode.PRODUCT)
def _product(s: Speller, op: Op) -> Text:
    return _method(s, "times_unrounded", op, *_widest_first(*op.args))


@spells(Opcode.SUMMAND, Opcode.VALUE_OF, Opcode.FUSED_SUM)
def _on_summands(s: Speller, op: Op) -> Text:
    name = op.options.get("method") or ("value" if op.code == Opcode.VALUE_OF else "into_summand")
    return _method(s, name, op, *op.args)


@spells(Opcode.FUSED_IF)
def _fused_if(s: Speller, op: Op) -> Text:
    return s.spell(op.args[0]).call("fused_if", as_scalar(s, op.args[1]))


@spells(Opcode.SELECT)
def _select(s: Speller, op: Op) -> Text:
    """The result gets its shape from the first of `yes`, `no` and `mask` that is not spelled as a scalar."""
    mask, yes, no = op.args
    if op.dtype != F32 or narrowed(yes).shape:
        return as_tile(s, narrowed(mask)).call("choose", as_tile(s, yes), as_argument(s, no))
    if narrowed(no).shape:
        return as_tile(s, narrowed(mask)).call("choose", as_scalar(s, narrowed(yes)), as_tile(s, no))
    return as_tile(s, mask).call("choose", as_scalar(s, narrowed(yes)), as_scalar(s, narrowed(no)))


@spells(Opcode.NEG)
def _negation(s: Speller, op: Op) -> Text:
    if op.args[0].code == Opcode.LITERAL and op.dtype == F32:
        return s.spell(literal(-op.args[0].options["value"], F32))
    if is_float(op.dtype):
        return s.call("neg", *all_stored(s, op), is_scalar=is_scalar(op.type))
    if is_scalar(op.type):
        return infix("sub", text.number(0, op.dtype.value), *all_stored(s, op))
    return s.call("negi", *all_tiles(s, op), "overflow::None")


@spells(Opcode.INVERT)
def _inversion(s: Speller, op: Op) -> Text:
    if is_scalar(op.type) and op.dtype == BOOL:
        return infix("eq", as_scalar(s, op.args[0]), text.number(False, "bool"))
    if op.dtype == BOOL:
        return as_tile(s, op.args[0]).call("not")
    return s.call("invert", *all_tiles(s, op))


@spells(*FLOAT_FUNCTIONS, Opcode.FLOOR, Opcode.CEIL, Opcode.ABS, Opcode.ISNAN)
@spells(Opcode.POW, Opcode.POWI, Opcode.ATAN2, Opcode.PACK, Opcode.UNPACK)
def _function(s: Speller, op: Op) -> Text:
    if op.type == Type(F32) and op.code in _F32_METHODS and not _has_modes(op):
        return as_scalar(s, op.args[0]).method(
            "ln()" if op.code == Opcode.LOG else f"{op.code}()", is_scalar=True
        )
    if op.code in _ROOTS and not _has_modes(op):
        return s.call(f"{op.code}f", *all_stored(s, op), is_scalar=is_scalar(op.type))
    if op.options.get("safe"):
        return s.call("int_pow" if op.code == Opcode.POWI else f"{op.code}_approx", *all_tiles(s, op))
    if op.code in (Opcode.EXP, Opcode.TANH) and _has_modes(op):
        return s.call(f"{op.code}_with_rounding", *all_tiles(s, op), _rounding(op))
    modes = {Opcode.EXP2: [_ftz(op)], Opcode.RSQRT: [_ftz(op)], Opcode.SQRT: [_rounding(op), _ftz(op)]}
    named = {
        Opcode.ABS: "absf" if is_float(op.dtype) else "absi",
        Opcode.ISNAN: "is_nan",
        Opcode.POWI: "fpowi",
    }
    return s.call(named.get(op.code, op.code.value), *all_tiles(s, op), *modes.get(op.code, []))


@spells(Opcode.CAST)
def _cast(s: Speller, op: Op) -> Text:
    source, target = op.args[0], s.generic(op.dtype)
    if op.options.get("rounding"):
        return s.call("ftof", as_tile(s, source), _rounding(op))
    if source.code == Opcode.RESHAPE and is_scalar(op.type) and not is_scalar(source.type):
        tile = source.args[0]
        return as_scalar(s, Op(Opcode.CAST, [tile], Type(op.dtype, tile.shape), op.options))
    spelled = as_stored(s, source)
    if is_float(source.dtype) or is_float(op.dtype):
        return spelled.method(f"cast::<{target}>()", spelled.is_scalar)
    is_flag = category(source.dtype) == dtypes.BOOLEAN
    growth = 1 if is_flag else dtypes.bits(target) - dtypes.bits(source.dtype.value)
    method = "extend" if growth > 0 else "truncate" if growth else "reinterpret"
    if spelled.is_scalar and not (growth > 0 or (growth and source.dtype == I64)):
        spelled = s.call("to_tile", spelled)
    return spelled.method(f"{method}::<{target}>()", spelled.is_scalar)


@spells(Opcode.BITCAST)
def _bitcast(s: Speller, op: Op) -> Text:
    return as_tile(s, op.args[0]).method(f"reinterpret::<{s.generic(op.dtype)}>()")
