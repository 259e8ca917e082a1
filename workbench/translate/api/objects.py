"""The user's dataclasses and enums, and dictionaries."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from workbench.model.facts import BoundMethod, Class, Instance, Member, Resolved, Symbol, TypedNumber
from workbench.translate import dtypes
from workbench.translate.api.registry import handles
from workbench.translate.builder import Builder
from workbench.translate.conversions import dtype_of, literal
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import flag
from workbench.translate.symbols import known
from workbench.translate.tree import Op, Type
from workbench.translate.values import (
    BoundFunction,
    Const,
    Method,
    RecordValue,
    Value,
    const,
    describe,
    fresh,
)

_NOT_IMPLEMENTED = Symbol("builtin", "NotImplemented")


def from_resolved(value: Resolved, name: str = "") -> Value:
    """A number that has a `name` in its module keeps it."""
    match value:
        case tuple():
            return tuple(map(from_resolved, value))
        case Instance(cls, keys, values):
            return RecordValue(cls, tuple(map(from_resolved, keys)), tuple(map(from_resolved, values)))
        case BoundMethod(receiver, function):
            return BoundFunction(from_resolved(function), (from_resolved(receiver),))
        case TypedNumber(dtype, number):
            return literal(number, known(dtypes.FROM_PYTHON[dtype]))
        case Symbol("dtype"):
            return const(dtypes.FROM_PYTHON[value.name])
        case bool() | int() | float():
            plain = const(value)
            if name.isidentifier() and abs(value) < (3e38 if isinstance(value, float) else 2**31 - 1):
                return Const(
                    plain.sym, Op(Opcode.NAMED, [], Type(dtype_of(plain)), {"name": name, "value": value})
                )
            return plain
    return value


def method_of(record: RecordValue, name: str) -> BoundFunction | None:
    member = record.cls.members.get(name) if record.cls else None
    return (
        BoundFunction(member, (record,)) if isinstance(member, Symbol) and member.kind == "function" else None
    )


def call_method(b: Builder, value: Value, name: str, *args: Value) -> Value:
    if not isinstance(value, RecordValue) or not (method := method_of(value, name)):
        raise b.refuse(f"{describe(value)} has no `{name}`")
    return b.inline(b, method, args, {})


def operate(b: Builder, name: str, left: Value, right: Value) -> Value:
    for receiver, method, other in ((left, f"__{name}__", right), (right, f"__r{name}__", left)):
        if isinstance(receiver, RecordValue) and method_of(receiver, method):
            result = call_method(b, fresh(receiver), method, fresh(other))
            if result != _NOT_IMPLEMENTED:
                return result
    raise b.refuse(f"neither {describe(left)} nor {describe(right)} has a `__{name}__` for the other")


def attribute(b: Builder, value: RecordValue | Class, name: str) -> Value:
    cls = value if isinstance(value, Class) else value.cls
    if cls is None and name == "get":
        return Method(value, "builtins.dict.get")
    if cls and isinstance(value, RecordValue):
        if name in value.keys:
            return value.fields[name]
        if name in cls.properties:
            return b.inline(b, from_resolved(cls.properties[name]), [value], {})
        if method := method_of(value, name):
            return method
    if cls is None or name not in cls.members:
        raise b.refuse(f"{describe(value)} has no attribute `{name}` in a kernel")
    member = cls.members[name]
    if isinstance(member, BoundMethod) and member.receiver is None:
        member = BoundMethod(cls, member.function)
    return from_resolved(member)


def item(b: Builder, record: RecordValue, key: Value) -> Value:
    if record.cls:
        return call_method(b, record, "__getitem__", key)
    if (position := _position(b, record.keys, key)) is None:
        raise b.reject(f"the dictionary has no key {describe(key)}")
    return record.values[position]


@handles("builtins.dict.get")
def _get(b: Builder, record: RecordValue, key: Value, default: Value = None, /) -> Value:
    position = _position(b, record.keys, key)
    return default if position is None else record.values[position]


def _position(b: Builder, keys: Sequence[Value], wanted: Value) -> int | None:
    """A key that depends on the launch gives an entry for each one that it can be."""
    equals = Symbol("builtin", "operator.eq")
    matches = (flag(b, b.inline(b, equals, [fresh(wanted), key], {}), "a key") for key in keys)
    return next((position for position, is_match in enumerate(matches) if is_match), None)


def bind(
    b: Builder,
    callee: str,
    parameters: list[inspect.Parameter],
    args: Sequence[Value],
    keywords: Mapping[str, Value],
) -> dict[str, Any]:
    try:
        bound = inspect.Signature(parameters).bind(*args, **keywords)
    except TypeError as error:
        raise b.refuse(f"this call does not fit {callee}: {error}") from None
    bound.apply_defaults()
    return bound.arguments


def construct(b: Builder, cls: Class, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if cls.is_enum:
        return _member(b, cls, args)
    kinds = inspect.Parameter
    parameters = [
        kinds(
            name,
            kinds.KEYWORD_ONLY if name in cls.keyword_only else kinds.POSITIONAL_OR_KEYWORD,
            default=from_resolved(cls.defaults[name]) if name in cls.defaults else kinds.empty,
        )
        for name in sorted(cls.fields, key=lambda name: name in cls.keyword_only)
    ]
    bound = bind(b, cls.name, parameters, args, keywords)
    record = RecordValue.of(cls, {name: bound[name] for name in cls.fields})
    if method_of(record, "__post_init__"):
        call_method(b, fresh(record), "__post_init__")
    return record


def _member(b: Builder, enum: Class, args: Sequence[Value]) -> Value:
    members = list(enum.members.values())
    values = [from_resolved(each.value if isinstance(each, Member) else each) for each in members]
    if len(args) != 1 or (position := _position(b, values, args[0])) is None:
        raise b.reject(f"{enum.name} has no such member")
    return from_resolved(members[position])


@handles("builtins.dataclasses.replace")
def _replace(b: Builder, record: Value, /, **changes: Value) -> Value:
    if not isinstance(record, RecordValue) or not record.cls:
        raise b.refuse(f"expected a dataclass, not {describe(record)}")
    return construct(b, record.cls, [], record.fields | changes)
