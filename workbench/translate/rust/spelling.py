"""How an operation of the typed tree becomes Rust, and the rules for values and statements."""

from collections.abc import Callable
from typing import Protocol

from workbench.translate.conversions import is_float
from workbench.translate.opcodes import (
    PARTS,
    VIEWS,
    Opcode,
)
from workbench.translate.rust import names, text
from workbench.translate.rust.broadcasts import narrowed
from workbench.translate.rust.text import ATOM, Text
from workbench.translate.symbols import F32, I32, Sym
from workbench.translate.tree import Function, Op, Shape, Type, Var
from workbench.translate.tree_walks import is_plain_addition


class Speller(Protocol):
    function: Function

    def spell(self, op: Op) -> Text: ...
    def var(self, var: Var) -> str: ...
    def generic(self, sym: Sym, is_value: bool = False) -> str: ...
    def constant(self, name: str, value: Text, dtype: str) -> str: ...
    def call(self, function: str, *args: object, is_scalar: bool = False) -> Text: ...


Rule = Callable[[Speller, Op], Text]
RULES: dict[Opcode, Rule] = {}
_SHARED_CONSTANTS = {"1.442695f32": "LOG2_E", "0.6931472f32": "LN_2"}
_ALWAYS_ANNOTATED = {
    *(Opcode.CAT, Opcode.EXTRACT, Opcode.INSERT, Opcode.PACK, Opcode.UNPACK, Opcode.MMA_SCALED),
    *(Opcode.CUMSUM, Opcode.ASSUME, Opcode.BOXED, Opcode.MAPPED_TILE, *VIEWS),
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


def all_tiles(s: Speller, op: Op) -> list[Text]:
    return [as_tile(s, arg) for arg in op.args]


def all_stored(s: Speller, op: Op) -> list[Text]:
    return [as_stored(s, arg) for arg in op.args]


@spells(Opcode.VAR)
def _var(s: Speller, op: Op) -> Text:
    name = s.var(op.options["var"].root)
    return Text(f"&{name}" if op.type.form in ("tensor", "view") else name, is_scalar=is_scalar(op.type))


@spells(Opcode.LITERAL)
def _literal(s: Speller, op: Op) -> Text:
    digits = op.options.get("digits")
    if digits and op.dtype == I32 and int(digits, 16) == op.options["value"]:
        return Text(f"{digits}_i32", is_scalar=True, bare=digits)
    return text.literal(
        op.options["value"], op.dtype.value or "", None if op.dtype.known else s.generic(op.dtype)
    )


@spells(Opcode.NAMED)
def _named(s: Speller, op: Op) -> Text:
    if is_float(op.dtype) and op.dtype != F32:
        name = s.constant(op.options["name"], text.number(op.options["value"], "f64"), "f64")
        return s.call(f"literal::<{s.generic(op.dtype)}>", name, is_scalar=True)
    value = text.number(op.options["value"], op.dtype.value)
    if shared := _SHARED_CONSTANTS.get(value.text):
        value = Text(shared, is_scalar=True)
        if op.options["name"].upper().replace("_", "") == shared.replace("_", ""):
            return value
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


@spells(Opcode.LOOP_END)
def _loop_end(s: Speller, op: Op) -> Text:
    if (count := op.args[0]).code == Opcode.CDIV and count.options.get("constant"):
        return s.call("chunks_in", *(each.unsuffixed() for each in all_stored(s, count)), is_scalar=True)
    return s.call("loop_end", as_scalar(s, op.args[0]).unsuffixed(), is_scalar=True)


@spells(Opcode.ASSUME)
def _assume(s: Speller, op: Op) -> Text:
    if op.options.get("safe"):
        return s.call(f"multiple_of::<{s.generic(op.options['sym'])}>", *all_stored(s, op), is_scalar=True)
    function = f"assume_div_by::<_, {s.generic(op.options['sym'])}>"
    return s.call(function, *all_stored(s, op), is_scalar=is_scalar(op.type))


@spells(Opcode.ASSERT)
def _assert(s: Speller, op: Op) -> Text:
    return s.call("cuda_tile_assert!", *all_stored(s, op), names.string(op.options["text"]))


@spells(Opcode.PRINT)
def _print(s: Speller, op: Op) -> Text:
    return s.call("cuda_tile_print!", names.string(op.options["text"]), *all_stored(s, op))


def needs_annotation(op: Op) -> bool:
    """Whether one of the two compilers can work out this operation's type only from a `let`."""
    if any(arg.var and arg.type.form in ("tensor", "view") for arg in op.args):
        return op.code not in PARTS
    match op.code:
        case Opcode.IOTA:
            return op.dtype != I32
        case Opcode.PERMUTE:
            return len(op.shape) != 2
        case Opcode.ATOMIC:
            return not is_plain_addition(op)
        case Opcode.JOIN:
            return bool(op.options.get("awaited"))
        case Opcode.CAST:
            return bool(op.options.get("rounding"))
        case Opcode.MMA:
            return len(op.shape) != 2 or not is_float(op.dtype) or bool(op.options["fast"])
    return op.code in _ALWAYS_ANNOTATED
