"""The Rust for each arithmetic and shape operation of the typed tree."""

from collections.abc import Callable
from typing import Protocol

from workbench.translate import dtypes
from workbench.translate.operands import broadcast, category, is_float, literal
from workbench.translate.rust import names, text
from workbench.translate.rust.text import ATOM, Text, infix
from workbench.translate.symbols import BOOL, COMPARISONS, F32, I32, Sym
from workbench.translate.tree import Op, Shape, Type, Var


class Speller(Protocol):
    def spell(self, op: Op) -> Text: ...
    def var(self, var: Var) -> str: ...
    def generic(self, sym: Sym, is_value: bool = False) -> str: ...
    def constant(self, name: str, value: Text, dtype: str) -> str: ...
    def call(self, function: str, *args: object, is_scalar: bool = False) -> Text: ...


Rule = Callable[[Speller, Op], Text]
RULES: dict[str, Rule] = {}
_ROUNDING = {
    **{"RN": "NearestEven", "RZ": "Zero", "RM": "NegativeInf", "RP": "PositiveInf", "RA": "NearestAway"},
    **{"APPROX": "Approx", "FULL": "Full"},
}
_F32_METHODS = {
    "exp": "exp",
    "exp2": "exp2",
    "log": "ln",
    "log2": "log2",
    "sqrt": "sqrt",
    "tanh": "tanh",
    "abs": "abs",
}
_REDUCTIONS = {"add": "sum_along", "mul": "product_along", "max": "max_along", "min": "min_along"}


def spells(*op_names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_names, rule))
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
    return spelled if spelled.is_scalar else s.call("to_scalar", spelled, is_scalar=True)


def as_stored(s: Speller, op: Op) -> Text:
    """In the form that a variable of its type has."""
    if op.type.form != "tile":
        return s.spell(op)
    return as_scalar(s, op) if is_scalar(op.type) else as_tile(s, op)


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


@spells("var")
def _var(s: Speller, op: Op) -> Text:
    name = s.var(op.options["var"].root)
    return Text(f"&{name}" if op.type.form in ("tensor", "view") else name, is_scalar=is_scalar(op.type))


@spells("literal")
def _literal(s: Speller, op: Op) -> Text:
    return text.literal(
        op.options["value"], op.dtype.value or "", None if op.dtype.known else s.generic(op.dtype)
    )


@spells("named")
def _named(s: Speller, op: Op) -> Text:
    value = text.number(op.options["value"], op.dtype.value)
    return Text(s.constant(op.options["name"], value, op.dtype.value), is_scalar=True)


@spells("generic")
def _generic(s: Speller, op: Op) -> Text:
    sym: Sym = op.options["sym"]
    if sym.known:
        return text.literal(sym.value, op.dtype.value)
    name = s.generic(sym, is_value=True)
    return s.call("from_bits", name, is_scalar=True) if sym.kind == "float" else Text(name, ATOM, True)


@spells("bid", "num_blocks")
def _grid(s: Speller, op: Op) -> Text:
    return s.call("program_id" if op.name == "bid" else "num_programs", op.options["axis"], is_scalar=True)


@spells("add", "sub", "mul", "truediv", "bitand", "bitor", "bitxor", "shl", "shr", "and", "or")
def _operator(s: Speller, op: Op) -> Text:
    if op.options.get("rounding") == "FULL":
        return s.call("div_full", *_tiles(s, op), _ftz(op))
    if _has_modes(op):
        return s.call(f"{op.name.removeprefix('true')}f", *_tiles(s, op), _rounding(op), _ftz(op))
    return infix(op.name, *_stored(s, op))


@spells("floordiv", "mod", "cdiv")
def _division(s: Speller, op: Op) -> Text:
    function = {"floordiv": "floor_div", "mod": "floor_mod", "cdiv": "ceil_div"}[op.name]
    if op.options.get("constant"):
        return s.call(f"const_{function}", *(each.unsuffixed() for each in _stored(s, op)), is_scalar=True)
    if is_float(op.dtype):
        return s.call("float_mod", *_tiles(s, op))
    if op.dtype.value in dtypes.UNSIGNED and op.name != "cdiv":
        return infix("truediv" if op.name == "floordiv" else "rem", *_stored(s, op))
    if is_scalar(op.type):
        return s.call(function, *_stored(s, op), is_scalar=True)
    if op.name == "cdiv":
        return s.call("divi", *_tiles(s, op), "rounding::PositiveInf")
    return s.call(f"{function}_tile", *_tiles(s, op))


@spells("min", "max")
def _extreme(s: Speller, op: Op) -> Text:
    if _has_modes(op):
        return s.call(f"{op.name}f", *_tiles(s, op), _switch("nan", op.options.get("nan")), _ftz(op))
    return s.call(
        op.name if is_scalar(op.type) else f"{op.name}_tile", *_stored(s, op), is_scalar=is_scalar(op.type)
    )


@spells(*COMPARISONS)
def _comparison(s: Speller, op: Op) -> Text:
    if op.name == "ne" and is_float(op.args[0].dtype):
        return s.call("differs", *_tiles(s, op))
    if is_scalar(op.args[0].type):
        return infix(op.name, *_stored(s, op))
    return s.call(f"{op.name}_tile", *_tiles(s, op))


@spells("fma")
def _fma(s: Speller, op: Op) -> Text:
    if _has_modes(op):
        return s.call("fma", *_tiles(s, op), _rounding(op), _ftz(op))
    return s.call("mul_add", *_stored(s, op), is_scalar=is_scalar(op.type))


@spells("neg")
def _negation(s: Speller, op: Op) -> Text:
    if is_float(op.dtype):
        return s.call("neg", *_stored(s, op), is_scalar=is_scalar(op.type))
    if is_scalar(op.type):
        return infix("sub", text.number(0, op.dtype.value), *_stored(s, op))
    return s.call("negi", *_tiles(s, op), "overflow::None")


@spells("invert")
def _inversion(s: Speller, op: Op) -> Text:
    if is_scalar(op.type) and op.dtype == BOOL:
        return infix("eq", as_scalar(s, op.args[0]), text.number(False, "bool"))
    if op.dtype == BOOL:
        return infix("bitxor", as_tile(s, op.args[0]), s.spell(broadcast(literal(True, BOOL), op.shape)))
    return s.call("invert", *_tiles(s, op))


@spells(
    "exp",
    "exp2",
    "log",
    "log2",
    "sqrt",
    "rsqrt",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "floor",
    "ceil",
)
@spells("abs", "isnan", "pow", "powi", "atan2", "select", "pack", "unpack")
def _function(s: Speller, op: Op) -> Text:
    if op.type == Type(F32) and op.name in _F32_METHODS and not _has_modes(op):
        return as_scalar(s, op.args[0]).method(f"{_F32_METHODS[op.name]}()", is_scalar=True)
    if op.options.get("safe"):
        return s.call("int_pow" if op.name == "powi" else f"{op.name}_approx", *_tiles(s, op))
    if op.name in ("exp", "tanh") and _has_modes(op):
        return s.call(f"{op.name}_with_rounding", *_tiles(s, op), _rounding(op))
    modes = {"exp2": [_ftz(op)], "rsqrt": [_ftz(op)], "sqrt": [_rounding(op), _ftz(op)]}.get(op.name, [])
    function = {"abs": "absf" if is_float(op.dtype) else "absi", "isnan": "is_nan", "powi": "fpowi"}
    return s.call(function.get(op.name, op.name), *_tiles(s, op), *modes)


@spells("cast")
def _cast(s: Speller, op: Op) -> Text:
    source, target = op.args[0], s.generic(op.dtype)
    if op.options.get("rounding"):
        return s.call("ftof", as_tile(s, source), _rounding(op))
    if is_float(source.dtype) or is_float(op.dtype):
        spelled = as_stored(s, source)
        return spelled.method(f"cast::<{target}>()", spelled.is_scalar)
    growth = (
        1
        if category(source.dtype) == dtypes.BOOLEAN
        else dtypes.bits(target) - dtypes.bits(source.dtype.value)
    )
    method = "extend" if growth > 0 else "truncate" if growth else "reinterpret"
    return as_tile(s, source).method(f"{method}::<{target}>()")


@spells("bitcast")
def _bitcast(s: Speller, op: Op) -> Text:
    return as_tile(s, op.args[0]).method(f"reinterpret::<{s.generic(op.dtype)}>()")


@spells("broadcast")
def _broadcast(s: Speller, op: Op) -> Text:
    source = op.args[0]
    if source.shape:
        return s.call("broadcast", s.spell(source), shape_of(s, op.shape))
    return s.call("splat", as_scalar(s, source), shape_of(s, op.shape))


@spells("reshape")
def _reshape(s: Speller, op: Op) -> Text:
    if op.args[0].name == "reduce":
        return _reduced_to(s, op.args[0], op.shape)
    return s.call("reshape", *_tiles(s, op), shape_of(s, op.shape))


@spells("reduce")
def _reduction(s: Speller, op: Op) -> Text:
    return _reduced_to(s, op, op.shape)


def _reduced_to(s: Speller, op: Op, shape: Shape) -> Text:
    return s.call(_REDUCTIONS[op.options["kind"]], *_tiles(s, op), op.options["axis"], shape_of(s, shape))


@spells("cumsum")
def _cumsum(s: Speller, op: Op) -> Text:
    direction = "reverse::Reverse" if op.options["reverse"] else "reverse::Forward"
    zero = s.spell(literal(0, op.dtype))
    return s.call("scan_sum", *_tiles(s, op), f"{op.options['axis']}i32", direction, zero)


@spells("iota")
def _iota(s: Speller, op: Op) -> Text:
    return (
        s.call(f"arange::<{sizes(s, op.shape)}>")
        if op.dtype == I32
        else s.call("iota", shape_of(s, op.shape))
    )


@spells("permute")
def _permute(s: Speller, op: Op) -> Text:
    if len(op.shape) == 2:
        return s.spell(op.args[0]).method("transpose()")
    return s.call("permute", *_tiles(s, op), f"const_array!{list(op.options['axes'])}")


@spells("cat")
def _cat(s: Speller, op: Op) -> Text:
    return s.call("cat", *_tiles(s, op), f"{op.options['axis']}i32")


@spells("extract", "insert")
def _part(s: Speller, op: Op) -> Text:
    args, count = _tiles(s, op), 1 if op.name == "extract" else 2
    return s.call(op.name, *args[:count], f"[{', '.join(map(str, args[count:]))}]")


@spells("mma", "mma_scaled")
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
        "mmaf_scaled" if op.name == "mma_scaled" else "mma" if len(op.shape) == 2 else "mmaf", *args
    )


@spells("loop_end")
def _loop_end(s: Speller, op: Op) -> Text:
    return s.call("loop_end", as_scalar(s, op.args[0]).unsuffixed(), is_scalar=True)


@spells("assume")
def _assume(s: Speller, op: Op) -> Text:
    if op.options.get("safe"):
        return s.call(f"multiple_of::<{s.generic(op.options['sym'])}>", *_stored(s, op), is_scalar=True)
    function = f"assume_div_by::<_, {s.generic(op.options['sym'])}>"
    return s.call(function, *_stored(s, op), is_scalar=is_scalar(op.type))


@spells("assert")
def _assert(s: Speller, op: Op) -> Text:
    return s.call("cuda_tile_assert!", *_stored(s, op), names.string(op.options["text"]))


@spells("print")
def _print(s: Speller, op: Op) -> Text:
    return s.call("cuda_tile_print!", names.string(op.options["text"]), *_stored(s, op))


def needs_annotation(op: Op) -> bool:
    """Whether one of the two compilers can work out this operation's type only from a `let`."""
    if any(arg.var and arg.type.form in ("tensor", "view") for arg in op.args):
        return op.name not in ("slice", "list_item")
    match op.name:
        case "iota":
            return op.dtype != I32
        case "permute":
            return len(op.shape) != 2
        case "join":
            return bool(op.options.get("awaited"))
        case "cast":
            return bool(op.options.get("rounding"))
        case "mma":
            return len(op.shape) != 2 or not is_float(op.dtype) or bool(op.options["fast"])
    views = ("view", "strided_view", "sparse_view")
    return op.name in (
        "cat",
        "extract",
        "insert",
        "pack",
        "unpack",
        "mma_scaled",
        "cumsum",
        "atomic",
        "assume",
        "boxed",
        "mapped_tile",
        *views,
    )
