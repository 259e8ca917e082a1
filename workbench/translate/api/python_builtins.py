"""Compile-time evaluation, Python's own builtins, assertions and printing."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from workbench.model.facts import Class, Symbol
from workbench.translate import arithmetic, dtypes, folding, symbols
from workbench.translate.api import objects
from workbench.translate.api.registry import handles, handles_each
from workbench.translate.builder import Builder, OwnWords
from workbench.translate.conversions import cast
from workbench.translate.opcodes import BITWISE, Opcode
from workbench.translate.operands import constant, integer, operand, tile
from workbench.translate.symbols import BOOL, I32
from workbench.translate.tree import NOTHING, Op, Type, Var, read
from workbench.translate.values import ArrayList, Const, RecordValue, Span, Value, const, describe

_ZERO = const(0)
_PLACEHOLDER = re.compile(r"%%|%[-+ #0]*\d*(?:\.\d+)?(?:hh|h|ll|l)?[a-zA-Z]")
MAX_UNROLLED = 1000


def unrolled(b: Builder, rounds: Iterable[Any]) -> tuple[Any, ...]:
    found = tuple(itertools.islice(rounds, MAX_UNROLLED + 1))
    if len(found) > MAX_UNROLLED:
        raise b.refuse(f"a compile-time loop may have at most {MAX_UNROLLED} rounds")
    return found


def iterate(b: Builder, value: Value) -> tuple[Value, ...]:
    if isinstance(value, Span) and value.kind == "range":
        numbers = range(*(integer(b, part, "the length of a compile-time loop") for part in value.parts))
        return unrolled(b, map(const, numbers))
    if isinstance(value, RecordValue) and not value.cls:
        return value.keys
    if isinstance(value, Class) and value.is_enum:
        return tuple(dict.fromkeys(map(objects.from_resolved, value.members.values())))
    if not isinstance(value, tuple):
        raise b.refuse(f"{describe(value)} cannot be gone through at compile time")
    return value


@handles("static_iter", limit="Written out, so the entry serves one number of rounds")
@handles("builtins.tuple", "builtins.list")
def _sequence(b: Builder, iterable: Value = (), /) -> Value:
    return iterate(b, iterable)


@handles(
    "static_eval",
    limit="A loop or another library than `math` makes the entry serve one value of each constant in it",
)
@handles("ensure_constant", "static_exception")
def _itself(b: Builder, value: Value, /) -> Value:
    return value


@handles("static_assert", limit="Checked by the launcher")
def check(b: Builder, condition: Value, message: Value = None, /) -> None:
    holds = constant(b, arithmetic.truth(b, condition), "a static assertion")
    reason = OwnWords(message) if isinstance(message, str) else f"{holds} must hold"
    if b.decide(holds) is False:
        raise b.reject(f"a static assertion fails: {reason}")
    if b.decide(holds) is None:
        b.require(holds, reason)


@handles("builtins.range")
def _range(b: Builder, first: Value, second: Value = None, step: Value = None, /) -> Value:
    start, stop = (_ZERO, first) if second is None else (first, second)
    return Span("range", (start, stop, const(1) if step is None else step))


@handles("builtins.len")
def _len(b: Builder, value: Value, /) -> Value:
    if isinstance(value, ArrayList):
        b.use(value.origin)
        return Op(Opcode.EXTENT, [read(value.var)], Type(I32), {"axis": 0})
    if isinstance(value, RecordValue) and value.cls:
        return objects.call_method(b, value, "__len__")
    return const(len(iterate(b, value)))


@handles("builtins.enumerate")
def _enumerate(b: Builder, iterable: Value, start: Value = _ZERO) -> Value:
    numbered = enumerate(iterate(b, iterable), integer(b, start, "a start"))
    return tuple((const(number), item) for number, item in numbered)


@handles("builtins.zip")
def _zip(b: Builder, *iterables: Value, strict: Value = None) -> Value:
    return tuple(zip(*(iterate(b, each) for each in iterables), strict=False))


@handles("builtins.reversed")
def _reversed(b: Builder, iterable: Value, /) -> Value:
    return iterate(b, iterable)[::-1]


@handles_each({"builtins.min": Opcode.MIN, "builtins.max": Opcode.MAX})
def _extreme(code: Opcode, b: Builder, first: Value, /, *others: Value) -> Value:
    values = (first, *others) if others else iterate(b, first)
    return functools.reduce(lambda x, y: arithmetic.binary(b, code, x, y), values)


@handles_each({"builtins.sum": Opcode.ADD, "builtins.math.prod": Opcode.MUL})
@handles_each({"builtins.all": Opcode.BITAND, "builtins.any": Opcode.BITOR})
def _total(code: Opcode, b: Builder, iterable: Value, /) -> Value:
    values = [arithmetic.truth(b, each) if code in BITWISE else each for each in iterate(b, iterable)]
    empty = const({Opcode.ADD: 0, Opcode.MUL: 1, Opcode.BITAND: True, Opcode.BITOR: False}[code])
    return functools.reduce(lambda x, y: arithmetic.binary(b, code, x, y), values) if values else empty


@handles_each(
    {f"builtins.math.{name}": name for name in (*symbols.FLOAT_FUNCTIONS, "floor", "ceil", "isnan")}
)
@handles_each({"builtins.int.bit_length": "bit_length"})
def _math(name: str, b: Builder, x: Value, /) -> Value:
    return folding.fold(b, name, Const(constant(b, x, f"the argument of {name}")))


@handles_each({"builtins.int": "int", "builtins.float": "float"})
def _number(name: str, b: Builder, x: Value = _ZERO, /) -> Value:
    if isinstance(x, str):
        try:
            return const(int(x) if name == "int" else float(x))
        except ValueError:
            raise b.refuse(f"{x!r} is not a number") from None
    if isinstance(x, Op) and x.code == Opcode.LITERAL and x.dtype != symbols.F32:
        x = const(
            dtypes.held_in(x.options["value"], b.concrete(x.dtype, f"the type of {name}'s argument").value)
        )
        return folding.fold(b, name, x)
    number = x if isinstance(x, Const) else Const(constant(b, x, f"the argument of {name}"))
    if number.sym.kind != name:
        return folding.fold_stored(b, name, number)
    return number if b.is_static else folding.as_stored(number)


@handles("builtins.bool")
def _bool(b: Builder, x: Value = _ZERO, /) -> Value:
    return arithmetic.truth(b, x)


def text(pieces: Sequence[Value]) -> Value:
    """A string if every piece is one; else the pieces, which can only be printed."""
    strings = [piece for piece in pieces if isinstance(piece, str)]
    return "".join(strings) if len(strings) == len(pieces) else Span("text", tuple(pieces))


@handles_each({"builtins.str": "str", "builtins.repr": "repr"})
def as_text(name: str, b: Builder, value: Value, /) -> Value:
    match value:
        case str():
            return value if name == "str" else repr(value)
        case Const(sym) if sym.known:
            return dtypes.python_name(sym.value) if sym.kind == "dtype" else str(sym.value)
        case Symbol("enum", member):
            return ".".join(member.split(".")[-2:])
        case RecordValue(cls) if cls:
            for method in (f"__{name}__", "__repr__"):
                if objects.method_of(value, method):
                    return objects.call_method(b, value, method)
            fields = [text([f"{key}=", as_text("repr", b, item)]) for key, item in value.fields.items()]
            return text([f"{cls.name.rpartition('.')[2]}(", _join(b, ", ", tuple(fields)), ")"])
    return text([value])


@handles("builtins.str.join")
def _join(b: Builder, separator: Value, pieces: Value, /) -> Value:
    return text([part for piece in iterate(b, pieces) for part in (separator, piece)][1:])


@handles("builtins.slice")
def _slice(b: Builder, *parts: Value) -> Value:
    return Span("slice", (None, *parts, None) if len(parts) == 1 else (*parts, None)[:3])


@handles("assume_divisible_by")
def _assume(b: Builder, x: Value, divisor: Value) -> Value:
    if isinstance(x, Const):
        return x
    value = tile(b, x)
    return Op(Opcode.ASSUME, [value], value.type, {"sym": constant(b, divisor, "a divisor")})


@handles("assert_")
def _assert(b: Builder, cond: Value, /, message: Value = None) -> None:
    text = message if isinstance(message, str) else ""
    holds = _for_macro(b, cast(b, operand(b, cond), BOOL), "holds")
    b.emit(Op(Opcode.ASSERT, [holds], NOTHING, {"text": text}))


def _for_macro(b: Builder, value: Op, name: str) -> Op:
    """The tile compiler infers no types inside a macro's arguments."""
    if value.var and not value.var.temporary:
        return value
    b.emit(value, var := Var(name, value.type))
    return read(var)


def _show(b: Builder, pieces: list[Value]) -> None:
    b.differs("cutile prints each value in its default format, in no order with memory operations")
    text, values = "", []
    while pieces:
        piece = pieces.pop(0)
        if isinstance(piece, Span) and piece.kind == "text":
            pieces[:0] = piece.parts
        elif isinstance(piece, RecordValue) and piece.cls:
            pieces.insert(0, as_text("str", b, piece))
        elif isinstance(piece, tuple):
            pieces[:0] = ["(", *[part for item in piece for part in (", ", item)][1:], ")"]
        elif isinstance(piece, Op) or (
            isinstance(piece, Const) and not piece.sym.known and piece.sym.kind != "dtype"
        ):
            text += "{}"
            values.append(_for_macro(b, tile(b, piece), "shown"))
        else:
            plain = str(piece.sym) if isinstance(piece, Const) else piece
            shown = plain if isinstance(plain, str) else describe(plain)
            text += shown.replace("%", "%%").replace("{}", "{ }")
    b.emit(Op(Opcode.PRINT, values, NOTHING, {"text": text}))


@handles("print", "builtins.print", limit="Default formats only")
def _print(b: Builder, *args: Value, sep: Value = " ", end: Value = "\n") -> None:
    _show(b, [*[part for arg in args for part in (sep, arg)][1:], end])


@handles("printf", limit="Default formats only")
def _printf(b: Builder, format: Value, *args: Value) -> None:
    marks = _PLACEHOLDER.findall(format) if isinstance(format, str) else []
    if not isinstance(format, str) or len(args) != sum(mark != "%%" for mark in marks):
        raise b.refuse("ct.printf needs a constant format with one placeholder for each value")
    values = iter(args)
    fills = ["%" if mark == "%%" else next(values) for mark in marks]
    _show(b, [part for pair in zip(_PLACEHOLDER.split(format), [*fills, ""], strict=True) for part in pair])
