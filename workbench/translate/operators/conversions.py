"""Turns values into Rust expressions of a wanted type. Mutable objects must have been frozen first."""

from dataclasses import replace

from workbench.model.calls import DtypeValue
from workbench.translate.operators import kinds
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.spelling import TypeSpeller, constant, field_names
from workbench.translate.operators.tree import (
    Code,
    Expression,
    Var,
    code,
    is_loose,
    listed,
    literal,
    tuple_of,
    walk,
)
from workbench.translate.operators.values import MISSING, NOTHING, Absent, Dyn, Items, Known, Struct, Value

_OF_CONSTANTS: dict[type, Type] = {
    bool: kinds.BOOL,
    int: kinds.INT,
    float: kinds.FLOAT,
    str: kinds.LITERAL,
    DtypeValue: kinds.DTYPE,
    type(None): kinds.NONE,
}


class Misfit(Exception):
    """A value that the type cannot hold."""


def type_of(value: Value) -> Type | None:
    """None for what exists only while translating."""
    if isinstance(value, Known):
        is_too_wide = isinstance(value.value, int) and not -(2**63) <= value.value < 2**63
        return None if is_too_wide else _OF_CONSTANTS[type(value.value)]
    if isinstance(value, Dyn | Absent):
        return value.type if isinstance(value, Dyn) else kinds.ABSENT
    if not isinstance(value, Items | Struct):
        return None
    if isinstance(value, Items) and value.whole:
        return value.whole.type
    found = [type_of(part) for part in (value.values if isinstance(value, Items) else value.fields.values())]
    parts = tuple(kinds.stored(part) for part in found if part)
    if len(parts) < len(found):
        return None
    if isinstance(value, Struct):
        is_named = all(isinstance(key, str) and not key.startswith("$") for key in value.fields)
        return Type("record", parts, tuple(value.fields), value.flavour) if is_named else None
    is_list = value.flavour == "list" or (len(parts) > 1 and all(part.kind == "record" for part in parts))
    if is_list and (item := kinds.join_all(parts)):
        return kinds.list_of(item)
    return Type("tuple", parts, flavour=value.flavour)


def borrowed(value: Dyn) -> Expression:
    type = value.type
    if value.is_ref or type.is_copy:
        return value.code
    if type.kind == "string":
        return code("{}.as_str()", value.code)
    if not type.is_optional:
        return code("&{}", value.code)
    if type.inner.is_optional:
        return code("{}.as_ref().map(Option::as_ref)", value.code)
    return code("{}.as_deref()" if type.inner.kind in ("string", "list") else "{}.as_ref()", value.code)


def owned(value: Dyn) -> Expression:
    """Whether a variable is moved or cloned is settled when it is printed."""
    type = value.type
    if type.is_copy:
        return value.code
    if not value.is_ref:
        return (
            code("{}", value.code, tag="own")
            if isinstance(value.code, Var)
            else code("{}.clone()", value.code)
        )
    if type.is_optional:
        is_plain = not type.inner.is_optional and type.inner.kind not in ("list", "string")
        item = owned(Dyn(type.inner, literal("value"), is_ref=True))
        return code("{}.cloned()", value.code) if is_plain else code("{}.map(|value| {})", value.code, item)
    return code({"list": "{}.to_vec()", "string": "{}.to_string()"}.get(type.kind, "{}.clone()"), value.code)


def loaded(value: Dyn) -> Value:
    """What an aggregate or a call gives, in the form that the translator computes with."""
    type = value.type
    if type.kind in ("none", "absent"):
        return NOTHING if type.kind == "none" else MISSING
    if type.kind in ("tuple", "array"):
        form = "{{}}[{}]" if type.kind == "array" else "{{}}.{}"
        parts = (loaded(Dyn(part, code(form.format(at), value.code))) for at, part in enumerate(type.parts))
        return Items(tuple(parts), type.flavour or "tuple", value)
    if type.kind == "string" or (type.is_optional and type.inner.kind == "string"):
        return Dyn(replace(type, parts=(kinds.STR,)) if type.parts else kinds.STR, borrowed(value))
    return value


def fields_of(record: Dyn) -> dict[str, Value]:
    type = record.type
    places = (code(f"{{}}.{name}", record.code) for name in field_names(type))
    return {
        name: loaded(Dyn(part, at)) for name, part, at in zip(type.names, type.parts, places, strict=True)
    }


class Converter:
    def __init__(self) -> None:
        self.types = TypeSpeller()

    def _is_same(self, a: Type, b: Type) -> bool:
        return (
            a.kind == b.kind and self.types.owned(a) == self.types.owned(b) and a.parts[:1] != (kinds.NEVER,)
        )

    def lend(self, value: Value, type: Type) -> Expression:
        """In the form that a function's parameter has."""
        value = value.whole or value if isinstance(value, Items) else value
        if isinstance(value, Dyn) and self._is_same(value.type, type):
            return borrowed(value)
        if type.is_copy:
            return self.give(value, type)
        if type.is_optional and value in (NOTHING, MISSING):
            return self.give(value, type)
        if type.is_optional and not (isinstance(value, Dyn) and value.type.kind == type.kind):
            return code("Some({})", self.lend(value, type.inner))
        if type.kind == "list" and (items := _items_of(value)) is not None:
            return listed("&[", [self.give(item, type.inner) for item in items], "]")
        if type.kind == "list" and isinstance(value, Dyn) and value.type.kind == "shape":
            return code("&{}", value.code)
        return borrowed(Dyn(type, self.give(value, type)))

    def give(self, value: Value, type: Type) -> Expression:
        """As a value that its receiver owns. Raises Misfit."""
        whole = value.whole or value if isinstance(value, Items) else value
        if isinstance(whole, Dyn) and (self._is_same(whole.type, type) or whole.type.kind == "undecided"):
            return owned(whole)
        if type.is_optional:
            return self._optional(value, type)
        if type.kind in ("none", "absent"):
            return constant(None)
        if type.kind == "record":
            return self._record(value, type)
        if type.kind in ("tuple", "array", "shape", "list"):
            return self._sequence(value, type)
        return self._scalar(value, type)

    def _optional(self, value: Value, type: Type) -> Expression:
        if value == (NOTHING if type.kind == "option" else MISSING):
            return literal("None", loose=True)
        if not (isinstance(value, Dyn) and value.type.kind == type.kind):
            inner = self.give(value, type.inner)
            return replace(code("Some({})", inner), loose=is_loose(inner))
        item = Dyn(value.type.inner, literal("value"), is_ref=not value.type.inner.is_copy)
        return code("{}.map(|value| {})", borrowed(value), _infallible(self.give(loaded(item), type.inner)))

    def _record(self, value: Value, type: Type) -> Expression:
        is_record = isinstance(value, Dyn) and value.type.kind == "record"
        given = fields_of(value) if isinstance(value, Dyn) and is_record else getattr(value, "fields", None)
        if given is None:
            raise Misfit
        parts = [
            self.give(given.get(name, MISSING), p) for name, p in zip(type.names, type.parts, strict=True)
        ]
        body = ", ".join(f"{name}: {{}}" for name in field_names(type))
        return code(f"{self.types.owned(type)} {{ {body} }}", *parts, tag="struct")

    def _sequence(self, value: Value, type: Type) -> Expression:
        items = _items_of(value)
        if items is None and isinstance(value, Dyn) and value.type.kind in ("shape", "list"):
            if type.kind == "shape" and value.type.inner == kinds.INT:
                return code("Shape::of({})?", borrowed(value))
            if type.kind == "list" and value.type.inner == type.inner:
                return code("{}.to_vec()", value.code)
            if type.kind == "list":
                inner = value.type.inner
                item = Dyn(inner, literal("item"), is_ref=not inner.is_copy)
                mapped = _infallible(self.give(loaded(item), type.inner))
                each = f"|{'&' * inner.is_copy}item| {{}}"
                return code(f"{{}}.iter().map({each}).collect::<Vec<_>>()", value.code, mapped)
        if items is None or (type.kind in ("tuple", "array") and len(items) != len(type.parts)):
            raise Misfit
        if type.kind == "tuple":
            return tuple_of([self.give(item, part) for item, part in zip(items, type.parts, strict=True)])
        parts = [self.give(item, type.inner) for item in items]
        if type.kind == "shape":
            return code("Shape::of({})?", listed("[", parts, "]"))
        return listed("vec![" if type.kind == "list" else "[", parts, "]")

    def _scalar(self, value: Value, type: Type) -> Expression:
        own = type_of(value)
        if own is None or not isinstance(value, Known | Dyn) or not kinds.join(own, type):
            raise Misfit
        if isinstance(value, Known) and type.is_number and own != type:
            assert isinstance(value.value, int | float)
            return constant(float(value.value) if type == kinds.FLOAT else int(value.value))
        text = value.code if isinstance(value, Dyn) else value.spelling or constant(value.value)
        if type.kind == "string":
            return code("{}.to_string()", text)
        if own == type or not type.is_number:
            return text
        return (
            code("{} as f64", text)
            if own == kinds.INT
            else code(f"{self.types.owned(type)}::from({{}})", text)
        )


def _items_of(value: Value) -> tuple[Value, ...] | None:
    value = loaded(value) if isinstance(value, Dyn) else value
    return value.values if isinstance(value, Items) else None


def _infallible(body: Expression) -> Expression:
    """A closure cannot pass on an `Err`."""
    if any(isinstance(each, Code) and each.fails for each in walk(body)):
        raise Misfit
    return body
