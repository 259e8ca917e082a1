"""The Rust for each arithmetic and shape operation of the typed tree."""

from collections.abc import Callable
from typing import Protocol

from workbench.translate import dtypes
from workbench.translate.conversions import category, is_float, literal
from workbench.translate.opcodes import (
    BITWISE,
    COMPARISONS,
    DIVISIONS,
    FLOAT_FUNCTIONS,
    OPERATORS,
    PARTS,
    VIEWS,
    Opcode,
)
from workbench.translate.rust import names, text
from workbench.translate.rust.broadcasts import is_whole, is_wider, narrowed
from workbench.translate.rust.text import ATOM, Text, infix
from workbench.translate.symbols import BOOL, F32, I32, ONE, Sym
from workbench.translate.tree import Op, Shape, Type, Var


class Speller(Protocol):
    def spell(self, op: Op) -> Text: ...
    def var(self, var: Var) -> str: ...
    def generic(self, sym: Sym, is_value: bool = False) -> str: ...
    def constant(self, name: str, value: Text, dtype: str) -> str: ...
    def call(self, function: str, *args: object, is_scalar: bool = False) -> Text: ...


Rule = Callable[[Speller, Op], Text]
RULES: dict[Opcode, Rule] = {}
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
_REDUCTIONS = {Opcode.ADD: "sum", Opcode.MUL: "product", Opcode.MAX: "max", Opcode.MIN: "min"}
_ALWAYS_ANNOTATED = {
    *(Opcode.CAT, Opcode.EXTRACT, Opcode.INSERT, Opcode.PACK, Opcode.UNPACK, Opcode.MMA_SCALED),
    *(Opcode.CUMSUM, Opcode.ATOMIC, Opcode.ASSUME, Opcode.BOXED, Opcode.MAPPED_TILE, *VIEWS),
}


def spells(*codes: Opcode) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(codes, rule))
        return rule

    return register


def is_scalar(type: Type) -> bool:
    """The types that have operators as Rust scalars. Any other value of rank 0 is a tile."""
    return type.form == "tile" and not type.shape and type.dtype.value in ("i32", "i64", "f32", "bool")


def as_tile(s: Speller, op: Op) -> Text:
    spelled = s.spell(op)
    return s.call("to_tile", spelled) if spelled.is_scalar else spelled


def as_scalar(s: Speller, op: Op) -> Text:
    spelled = s.spell(op)
    return spelled if spelled.is_scalar else spelled.call("item", is_scalar=True)


def as_stored(s: Speller, op: Op) -> Text:
    """In the form that a variable of its type has."""
    if op.type.form != "tile":
        return s.spell(op)
    return as_scalar(s, op) if is_scalar(op.type) else as_tile(s, op)


def as_argument(s: Speller, op: Op) -> Text:
    """For a method that broadcasts it."""
    return s.spell(narrowed(op))


def sizes(s: Speller, shape: Shape) -> str:
    return ", ".join(map(s.generic, shape))


def shape_of(s: Speller, shape: Shape) -> str:
    return f"shape![{sizes(s, shape)}]"


def _tiles(s: Speller, op: Op) -> list[Text]:
    return [as_tile(s, arg) for arg in op.args]


def _stored(s: Speller, op: Op) -> list[Text]:
    return [as_stored(s, arg) for arg in op.args]


def _switch(name: str, is_on: object) -> str:
    return f"{name}::{'Enabled' if is_on else 'Disabled'}"


def _rounding(op: Op) -> str:
    return f"rounding::{_ROUNDING[op.options.get('rounding') or 'RN']}"


def _ftz(op: Op) -> str:
    return _switch("ftz", op.options.get("ftz"))


def _has_modes(op: Op) -> bool:
    return is_float(op.dtype) and any(op.options.get(mode) for mode in ("rounding", "ftz", "nan"))


@spells(Opcode.VAR)
def _var(s: Speller, op: Op) -> Text:
    name = s.var(op.options["var"].root)
    return Text(f"&{name}" if op.type.form in ("tensor", "view") else name, is_scalar=is_scalar(op.type))


@spells(Opcode.LITERAL)
def _literal(s: Speller, op: Op) -> Text:
    return text.literal(
        op.options["value"], op.dtype.value or "", None if op.dtype.known else s.generic(op.dtype)
    )


@spells(Opcode.NAMED)
def _named(s: Speller, op: Op) -> Text:
    if is_float(op.dtype) and op.dtype != F32:
        name = s.constant(op.options["name"], text.number(op.options["value"], "f64"), "f64")
        return s.call(f"literal::<{s.generic(op.dtype)}>", name, is_scalar=True)
    value = text.number(op.options["value"], op.dtype.value)
    return Text(s.constant(op.options["name"], value, op.dtype.value), is_scalar=True)


@spells(Opcode.GENERIC)
def _generic(s: Speller, op: Op) -> Text:
    sym: Sym = op.options["sym"]
    if sym.known:
        return text.literal(sym.value, op.dtype.value)
    name = s.generic(sym, is_value=True)
    return s.call("from_bits", name, is_scalar=True) if sym.kind == "float" else Text(name, ATOM, True)


@spells(Opcode.BID, Opcode.NUM_BLOCKS)
def _grid(s: Speller, op: Op) -> Text:
    return s.call(
        "program_id" if op.code == Opcode.BID else "num_programs", op.options["axis"], is_scalar=True
    )


@spells(*OPERATORS)
def _operator(s: Speller, op: Op) -> Text:
    if op.options.get("rounding") == "FULL":
        return s.call("div_full", *_tiles(s, op), _ftz(op))
    if _has_modes(op):
        return s.call(f"{op.code.value.removeprefix('true')}f", *_tiles(s, op), _rounding(op), _ftz(op))
    if not all(map(is_whole, op.args)) and (method := _as_method(s, op)):
        return method
    if op.shape or is_scalar(op.type):
        return infix(op.code.value, *_stored(s, op))
    # A value of rank 0 that has no operators as a Rust scalar.
    left, right = as_tile(s, op.args[0]), s.spell(op.args[1])
    return left.call(_METHODS[op.code], right) if right.is_scalar else infix(op.code.value, left, right)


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
        return s.call(f"const_{function}", *(each.unsuffixed() for each in _stored(s, op)), is_scalar=True)
    if is_float(op.dtype):
        return s.call("float_mod", *_tiles(s, op))
    if op.dtype.value in dtypes.UNSIGNED and op.code != Opcode.CDIV:
        return infix("truediv" if op.code == Opcode.FLOORDIV else "rem", *_stored(s, op))
    if is_scalar(op.type):
        return s.call(function, *_stored(s, op), is_scalar=True)
    if op.code == Opcode.CDIV:
        return s.call("divi", *_tiles(s, op), "rounding::PositiveInf")
    return _as_method(s, op) or s.call(f"{function}_tile", *_tiles(s, op))


@spells(Opcode.MIN, Opcode.MAX)
def _extreme(s: Speller, op: Op) -> Text:
    if _has_modes(op):
        return s.call(f"{op.code}f", *_tiles(s, op), _switch("nan", op.options.get("nan")), _ftz(op))
    method = None if is_scalar(op.type) else _as_method(s, op)
    return method or s.call(op.code.value, *_stored(s, op), is_scalar=True)


@spells(*COMPARISONS)
def _comparison(s: Speller, op: Op) -> Text:
    if not is_scalar(op.args[0].type) and (method := _as_method(s, op)):
        return method
    left, right = _stored(s, op)
    if op.code == Opcode.NE and op.args[0].dtype == F32:
        return left.call("differs_from", right, is_scalar=True)
    return infix(op.code.value, left, right)


@spells(Opcode.FMA)
def _fma(s: Speller, op: Op) -> Text:
    if _has_modes(op):
        return s.call("fma", *_tiles(s, op), _rounding(op), _ftz(op))
    a, b, c = op.args
    if is_scalar(op.type):
        return as_scalar(s, a).call("mul_add", as_scalar(s, b), as_scalar(s, c), is_scalar=True)
    a, b = (b, a) if is_wider(b, a) else (a, b)
    return as_tile(s, a).call("mul_add", as_argument(s, b), as_argument(s, c))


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
        return s.call("neg", *_stored(s, op), is_scalar=is_scalar(op.type))
    if is_scalar(op.type):
        return infix("sub", text.number(0, op.dtype.value), *_stored(s, op))
    return s.call("negi", *_tiles(s, op), "overflow::None")


@spells(Opcode.INVERT)
def _inversion(s: Speller, op: Op) -> Text:
    if is_scalar(op.type) and op.dtype == BOOL:
        return infix("eq", as_scalar(s, op.args[0]), text.number(False, "bool"))
    if op.dtype == BOOL:
        return as_tile(s, op.args[0]).call("not")
    return s.call("invert", *_tiles(s, op))


@spells(*FLOAT_FUNCTIONS, Opcode.FLOOR, Opcode.CEIL, Opcode.ABS, Opcode.ISNAN)
@spells(Opcode.POW, Opcode.POWI, Opcode.ATAN2, Opcode.PACK, Opcode.UNPACK)
def _function(s: Speller, op: Op) -> Text:
    if op.type == Type(F32) and op.code in _F32_METHODS and not _has_modes(op):
        return as_scalar(s, op.args[0]).method(
            "ln()" if op.code == Opcode.LOG else f"{op.code}()", is_scalar=True
        )
    if op.code in _ROOTS and not _has_modes(op):
        return s.call(f"{op.code}f", *_stored(s, op), is_scalar=is_scalar(op.type))
    if op.options.get("safe"):
        return s.call("int_pow" if op.code == Opcode.POWI else f"{op.code}_approx", *_tiles(s, op))
    if op.code in (Opcode.EXP, Opcode.TANH) and _has_modes(op):
        return s.call(f"{op.code}_with_rounding", *_tiles(s, op), _rounding(op))
    modes = {Opcode.EXP2: [_ftz(op)], Opcode.RSQRT: [_ftz(op)], Opcode.SQRT: [_rounding(op), _ftz(op)]}
    named = {
        Opcode.ABS: "absf" if is_float(op.dtype) else "absi",
        Opcode.ISNAN: "is_nan",
        Opcode.POWI: "fpowi",
    }
    return s.call(named.get(op.code, op.code.value), *_tiles(s, op), *modes.get(op.code, []))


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
    if spelled.is_scalar and not growth:
        spelled = s.call("to_tile", spelled)
    return spelled.method(f"{method}::<{target}>()", spelled.is_scalar)


@spells(Opcode.BITCAST)
def _bitcast(s: Speller, op: Op) -> Text:
    return as_tile(s, op.args[0]).method(f"reinterpret::<{s.generic(op.dtype)}>()")


@spells(Opcode.BROADCAST)
def _broadcast(s: Speller, op: Op) -> Text:
    source = op.args[0]
    if source.code == Opcode.REDUCE and not source.shape and set(op.shape) == {ONE}:
        return s.spell(Op(Opcode.RESHAPE, [source], op.type))
    if source.shape:
        return s.spell(source).call("broadcast", shape_of(s, op.shape))
    return s.call("splat", as_scalar(s, source), shape_of(s, op.shape))


@spells(Opcode.RESHAPE, Opcode.REDUCE)
def _reshape_or_reduce(s: Speller, op: Op) -> Text:
    """A reduction takes the shape of its result, so it needs no reshape after it."""
    inner = op.args[0] if op.code == Opcode.RESHAPE else op
    if inner.code != Opcode.REDUCE:
        return _reshape(s, op)
    kind = _REDUCTIONS[inner.options["kind"]]
    if is_scalar(op.type) and len(inner.args[0].shape) == 1 and kind != "product":
        return s.call(f"{kind}_all", *_tiles(s, inner), is_scalar=True)
    return s.call(f"{kind}_along", *_tiles(s, inner), inner.options["axis"], shape_of(s, op.shape))


def _reshape(s: Speller, op: Op) -> Text:
    tile, before = as_tile(s, op.args[0]), op.args[0].shape
    if is_scalar(op.type):
        return tile.call("item", is_scalar=True)
    if len(before) == 1 and op.shape in ((ONE, *before), (*before, ONE)):
        return tile.call("as_row" if op.shape[0] == ONE else "as_column")
    return tile.call("reshape", shape_of(s, op.shape))


@spells(Opcode.CUMSUM)
def _cumsum(s: Speller, op: Op) -> Text:
    direction = "reverse::Reverse" if op.options["reverse"] else "reverse::Forward"
    zero = s.spell(literal(0, op.dtype))
    return s.call("scan_sum", *_tiles(s, op), "0i32", direction, zero)


@spells(Opcode.IOTA)
def _iota(s: Speller, op: Op) -> Text:
    if op.dtype == I32:
        return s.call(f"arange::<{sizes(s, op.shape)}>")
    return s.call("iota", shape_of(s, op.shape))


@spells(Opcode.PERMUTE)
def _permute(s: Speller, op: Op) -> Text:
    if len(op.shape) == 2:
        return s.spell(op.args[0]).method("transpose()")
    return s.call("permute", *_tiles(s, op), f"const_array!{list(op.options['axes'])}")


@spells(Opcode.CAT)
def _cat(s: Speller, op: Op) -> Text:
    return s.call("cat", *_tiles(s, op), f"{op.options['axis']}i32")


@spells(Opcode.EXTRACT, Opcode.INSERT)
def _part(s: Speller, op: Op) -> Text:
    args, count = _tiles(s, op), 1 if op.code == Opcode.EXTRACT else 2
    return s.call(op.code.value, *args[:count], f"[{', '.join(map(str, args[count:]))}]")


@spells(Opcode.MMA, Opcode.MMA_SCALED)
def _mma(s: Speller, op: Op) -> Text:
    args = _tiles(s, op)
    if not is_float(op.dtype):
        signs = [
            "signedness::" + ("Signed" if arg.dtype.value == "i8" else "Unsigned") for arg in op.args[:2]
        ]
        if signs[0] != signs[1]:
            args[1] = args[1].method(f"reinterpret::<{op.args[0].dtype}>()")
        return s.call("mmai", *args, *signs)
    if op.options["fast"]:
        return s.call("mmaf_with_fast_acc", *args, "fast_acc::Enabled")
    return s.call(
        "mmaf_scaled" if op.code == Opcode.MMA_SCALED else "mma" if len(op.shape) == 2 else "mmaf", *args
    )


@spells(Opcode.LOOP_END)
def _loop_end(s: Speller, op: Op) -> Text:
    return s.call("loop_end", as_scalar(s, op.args[0]).unsuffixed(), is_scalar=True)


@spells(Opcode.ASSUME)
def _assume(s: Speller, op: Op) -> Text:
    if op.options.get("safe"):
        return s.call(f"multiple_of::<{s.generic(op.options['sym'])}>", *_stored(s, op), is_scalar=True)
    function = f"assume_div_by::<_, {s.generic(op.options['sym'])}>"
    return s.call(function, *_stored(s, op), is_scalar=is_scalar(op.type))


@spells(Opcode.ASSERT)
def _assert(s: Speller, op: Op) -> Text:
    return s.call("cuda_tile_assert!", *_stored(s, op), names.string(op.options["text"]))


@spells(Opcode.PRINT)
def _print(s: Speller, op: Op) -> Text:
    return s.call("cuda_tile_print!", names.string(op.options["text"]), *_stored(s, op))


def needs_annotation(op: Op) -> bool:
    """Whether one of the two compilers can work out this operation's type only from a `let`."""
    if any(arg.var and arg.type.form in ("tensor", "view") for arg in op.args):
        return op.code not in PARTS
    match op.code:
        case Opcode.IOTA:
            return op.dtype != I32
        case Opcode.PERMUTE:
            return len(op.shape) != 2
        case Opcode.JOIN:
            return bool(op.options.get("awaited"))
        case Opcode.CAST:
            return bool(op.options.get("rounding"))
        case Opcode.MMA:
            return len(op.shape) != 2 or not is_float(op.dtype) or bool(op.options["fast"])
    return op.code in _ALWAYS_ANNOTATED
