"""Python's operators on any two values: numbers, tiles, tuples, strings and dataclasses."""

import operator

from workbench.translate import arithmetic, symbols
from workbench.translate.api import matmul, objects, python_builtins
from workbench.translate.api.registry import handles, handles_each
from workbench.translate.builder import Builder
from workbench.translate.conversions import Operand, in_kernel
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import integer
from workbench.translate.symbols import BOOL, COMPARISONS
from workbench.translate.tree import Op, Type
from workbench.translate.values import (
    NO,
    YES,
    Const,
    RecordValue,
    Span,
    Value,
    const,
    describe,
    fresh,
    is_number,
)

# Under the name of the function in `operator`.
BINARY = {
    **{name: name for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")},
    **{"and_": "bitand", "or_": "bitor", "xor": "bitxor", "lshift": "shl", "rshift": "shr"},
}
_METHODS = {name: function.rstrip("_") for function, name in BINARY.items()}


@handles_each({f"builtins.operator.{function}": name for function, name in BINARY.items()})
def binary(name: str, b: Builder, left: Value, right: Value, /) -> Value:
    if isinstance(left, RecordValue) or isinstance(right, RecordValue):
        return objects.operate(b, _METHODS[name], left, right)
    if name == "matmul":
        return matmul.matmul(b, left, right)
    if name == "add" and isinstance(left, tuple) and isinstance(right, tuple):
        return left + right
    if name == "add" and all(isinstance(each, str | Span) for each in (left, right)):
        return python_builtins.text([left, right])
    if name == "mul" and (isinstance(left, tuple) or isinstance(right, tuple)):
        repeated, count = (left, right) if isinstance(left, tuple) else (right, left)
        return fresh(python_builtins.iterate(b, repeated) * integer(b, count, "a tuple's length"))
    return arithmetic.binary(b, Opcode(name), left, right)


@handles_each({f"builtins.operator.{name}": name for name in COMPARISONS})
def compare(name: str, b: Builder, left: Value, right: Value, /) -> Value:
    if is_number(left) and is_number(right):
        return arithmetic.binary(b, Opcode(name), left, right)
    if isinstance(left, RecordValue) and (method := objects.method_of(left, f"__{name}__")):
        return b.inline(b, method, [right], {})
    if name == "ne":
        return arithmetic.logical_not(b, compare("eq", b, left, right))
    if (
        isinstance(left, RecordValue)
        and isinstance(right, RecordValue)
        and (left.cls, left.keys) == (right.cls, right.keys)
    ):
        left, right = left.values, right.values
    if isinstance(left, tuple) and isinstance(right, tuple) and len(left) == len(right):
        return _compare_items(b, name, left, right)
    if isinstance(left, str) and isinstance(right, str):
        return const(getattr(operator, name)(left, right))
    if name != "eq" or any(isinstance(each, Span) and each.kind == "text" for each in (left, right)):
        raise b.refuse(f"{describe(left)} and {describe(right)} cannot be compared with {COMPARISONS[name]}")
    if isinstance(left, Const) and isinstance(right, Const) and left.sym.kind == right.sym.kind:
        return Const(symbols.apply("eq", *sorted((left.sym, right.sym), key=lambda sym: sym.known)))
    return const(left == right)


def _compare_items(b: Builder, name: str, left: tuple[Value, ...], right: tuple[Value, ...]) -> Value:
    result: Value = const(name in ("eq", "le", "ge"))
    for x, y in reversed(list(zip(left, right, strict=True))):
        result = join(b, Opcode.AND, compare("eq", b, fresh(x), fresh(y)), result)
        if name != "eq":
            result = join(b, Opcode.OR, compare(f"{name[0]}t", b, x, y), result)
    return result


def contains(b: Builder, container: Value, wanted: Value) -> Value:
    found: Value = NO
    for item in python_builtins.iterate(b, container):
        found = join(b, Opcode.OR, found, compare("eq", b, fresh(wanted), item))
    return found


def join(b: Builder, code: Opcode, left: Value, right: Value) -> Operand:
    """`and` or `or`, of two values that have both been computed."""
    terms = [arithmetic.truth(b, left), arithmetic.truth(b, right)]
    neutral = YES if code == Opcode.AND else NO
    if neutral in terms:
        return terms[1] if terms[0] == neutral else terms[0]
    spelled = Op(code, list(map(in_kernel, terms)), Type(BOOL))
    syms = [term.sym for term in terms if isinstance(term, Const)]
    if len(syms) < len(terms):
        spelled.options["constants"] = tuple(term.sym if isinstance(term, Const) else None for term in terms)
        return spelled
    sym = symbols.all_of(syms) if code == Opcode.AND else symbols.any_of(syms)
    is_spelled = any(isinstance(term, Const) and (term.spelled or term.sym.op == "param") for term in terms)
    return Const(sym, spelled if is_spelled and not sym.known else None)


@handles_each({"builtins.operator.is_": "eq", "builtins.operator.is_not": "ne"})
def identical(name: str, b: Builder, left: Value, right: Value, /) -> Value:
    if left is None or right is None:
        return const((left is right) == (name == "eq"))
    return compare(name, b, left, right)


@handles_each({f"builtins.operator.{name}": name for name in ("neg", "pos", "invert", "not_")})
def unary(name: str, b: Builder, x: Value, /) -> Value:
    if name == "not_":
        return arithmetic.logical_not(b, x)
    if name != "pos":
        return arithmetic.unary(b, Opcode(name), x)
    is_converted = isinstance(x, Const) and x.sym.kind in ("bool", "float")
    return arithmetic.binary(b, Opcode.MUL, x, const(1)) if is_converted else x


@handles("builtins.operator.setitem")
def set_item(b: Builder, value: Value, index: Value, item: Value, /) -> None:
    objects.call_method(b, value, "__setitem__", index, item)
