"""Python's functions and methods on sequences, dictionaries, objects and text."""

import itertools
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from workbench.translate.operators import containers, kinds, messages
from workbench.translate.operators.branches import as_flag, branch
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.comparisons import combined, is_there, truth
from workbench.translate.operators.containers import items_of, sequence, slots_of
from workbench.translate.operators.conversions import loaded
from workbench.translate.operators.kinds import BOOL, INT, Type
from workbench.translate.operators.library.registry import HANDLERS, handles
from workbench.translate.operators.tree import Statement, Var, code
from workbench.translate.operators.values import (
    MISSING,
    NOTHING,
    OPEN,
    Dyn,
    Items,
    Known,
    Library,
    Partial,
    Ref,
    Struct,
    Unusable,
    Value,
    is_tensor,
)

_TEXT_METHODS = ("lower", "upper", "strip", "find", "index", "startswith", "endswith", "replace")
_TEXT_FORMS = {"lower": "to_lowercase()", "upper": "to_uppercase()", "strip": "trim().to_string()"}
_EMPTY, _FALSE = Items(()), Known(False)


@handles("builtins.len")
def length(b: Builder, value: Value) -> Value:
    if is_tensor(value := b.given(value, kinds.list_of(INT))):
        return b.result(INT, code("{}.size(0)?", b.tensor(value).code), natural=True)
    if isinstance(value, Ref) and value.kind == "cache":
        return Known(1)
    return (
        Known(len(value.value))
        if isinstance(value, Known) and isinstance(value.value, str)
        else containers.length(b, value)
    )


@handles("builtins.tuple", "torch.Size", "builtins.iter")
def to_tuple(b: Builder, value: Value = _EMPTY, flavour: str = "tuple") -> Value:
    if isinstance(value, Unusable):
        return value
    found = sequence(b, value)
    if isinstance(found, Items):
        return replace(found, flavour=flavour)
    # A list may change later.
    found = found if found.type.is_copy or (found.is_ref and flavour == "tuple") else b.copy_of(found)
    return replace(found, type=replace(found.type, flavour=flavour))


@handles("builtins.list", "list.copy")
def to_list(b: Builder, value: Value = _EMPTY) -> Value:
    return b.new_list(b.usable(to_tuple(b, value, "list")), (b.place, "list"))


@handles("builtins.set", "builtins.frozenset")
def to_set(b: Builder, value: Value = _EMPTY) -> Value:
    """Its order is that of first appearance. The checks tell if Python's own order matters."""
    found = sequence(b, value)
    if isinstance(found, Items) and all(containers.key_of(b, each) is not None for each in found.values):
        return Items(tuple(dict.fromkeys(found.values)), "set")
    found = containers.as_run_time(b, found)
    if not found.type.inner.is_copy or found.type.inner.has("record") or found.type.inner.has("kernel"):
        b.refuse("a set of these values")
    return b.let(replace(kinds.list_of(found.type.inner), flavour="set"), code("{}.distinct()", found.code))


@handles("builtins.sorted")
def in_order(b: Builder, value: Value, *, reverse: Value = _FALSE) -> Value:
    if reverse != _FALSE:
        rising = in_order(b, value)
        return to_list(b, branch(b, truth(b, reverse), lambda: backwards(b, rising), lambda: rising))
    found = value if isinstance(value, Unusable) else sequence(b, value)
    if isinstance(found, Items) and all(isinstance(each, Known) for each in found.values):
        plain: list[Any] = [each.value for each in found.values if isinstance(each, Known)]
        return to_list(b, Items(tuple(map(Known, sorted(plain)))))
    if not b.fits(found, type := kinds.list_of(INT)):
        return Unusable(b.error("the order of these values"))
    made = b.let(type, b.owned_as(found, type))
    assert isinstance(made.code, Var)
    b.emit(Statement("change", b.place, code("{}.sort_unstable()", made.code), alters=[made.code]))
    return made


@handles("builtins.id", "builtins.hash", "builtins.type")
def identity(b: Builder, value: Value) -> Value:
    return Unusable(b.error("what `id`, `hash` or `type` gives"))


@handles("builtins.str")
def to_text(b: Builder, value: Value) -> Value:
    text = messages.printed(b, value)
    return Unusable(b.error("this value as text")) if text == messages.OMITTED else text


@handles("builtins.range")
def whole_numbers(b: Builder, *bounds: Value) -> Value:
    start, stop, step = (*([Known(0)] if len(bounds) == 1 else []), *bounds, Known(1))[:3]
    return Library("range", Items((start, stop, step)))


@handles("builtins.zip")
def zipped(b: Builder, *values: Value, strict: Value = NOTHING) -> Value:
    return Library("zip", Items((strict, *values)))


@handles("builtins.enumerate")
def enumerated(b: Builder, value: Value, start: Value = Known(0)) -> Value:  # noqa: B008
    return Library("enumerate", Items((start, value)))


@handles("builtins.map")
def mapped(b: Builder, function: Value, values: Value) -> Value:
    made = b.new_list(_EMPTY, (b.place, "map"))
    b.repeat(values, lambda item: containers.append(b, made, b.call(function, [item], {})))
    return made


@handles("builtins.reversed")
def backwards(b: Builder, value: Value) -> Value:
    found = sequence(b, value)
    if isinstance(found, Items):
        return Items(found.values[::-1])
    return b.let(
        kinds.list_of(found.type.inner), code("{}.iter().rev().cloned().collect::<Vec<_>>()", found.code)
    )


@handles("itertools.product")
def combinations(b: Builder, *values: Value) -> Value:
    return Items(
        tuple(map(Items, itertools.product(*(items_of(b, each, "a product of") for each in values))))
    )


@handles("builtins.next")
def first(b: Builder, value: Value, default: Value | None = None) -> Value:
    has_one = default is None or truth(b, sequence(b, value))
    return branch(b, has_one, lambda: containers.item_at(b, value, Known(0)), lambda: default or NOTHING)


def _quantifier(symbol: str) -> Callable[[Builder, Value], Value]:
    def quantified(b: Builder, values: Value) -> Value:
        found = sequence(b, values)
        if isinstance(found, Items):
            return as_flag(combined(symbol, [truth(b, each) for each in found.values]))
        if found.type.inner != BOOL:
            b.need_constant("`all` or `any` of these values")
        return Dyn(BOOL, code("!{}.contains(&false)" if symbol == "&&" else "{}.contains(&true)", found.code))

    return quantified


@handles("list.append")
def append(b: Builder, target: Value, item: Value) -> Value:
    containers.append(b, target, item)
    return NOTHING


@handles("list.extend")
def extend(b: Builder, target: Value, items: Value) -> Value:
    b.repeat(items, lambda item: containers.append(b, target, item))
    return NOTHING


@handles("list.numel")
def element_count(b: Builder, shape: Value) -> Value:
    return containers.product(b, shape)


def fields(b: Builder, value: Value) -> dict[Any, Value]:
    if (found := slots_of(b, b.given(value, kinds.NONE))) is None:
        b.refuse("this value as a dictionary", value)
    return dict(found)


@handles("builtins.dict", "dict.copy", "builtins.vars", "dataclasses.asdict")
def to_dict(b: Builder, value: Value | None = None, /, **more: Value) -> Value:
    return b.new("dict", ({} if value is None else fields(b, value)) | more)


@handles("types.SimpleNamespace")
def namespace(b: Builder, /, **values: Value) -> Value:
    return b.new("object", {key: each for key, each in values.items() if key != OPEN})


@handles("dataclasses.replace")
def replaced(b: Builder, value: Value, /, **changes: Value) -> Value:
    return b.new("object", fields(b, value) | changes)


@handles("dict.get")
def get(b: Builder, container: Value, key: Value, default: Value = NOTHING) -> Value:
    return containers.looked_up(b, container, key, default)


@handles("dict.pop")
def pop(b: Builder, container: Value, key: Value, default: Value | None = None) -> Value:
    value = containers.looked_up(b, container, key, default)
    containers.store(b, container, key, MISSING)
    return value


def merge(b: Builder, into: dict[Any, Value], more: dict[Any, Value]) -> dict[Any, Value]:
    return into | {
        key: containers.or_else(b, each, into[key]) if key in into else each for key, each in more.items()
    }


@handles("dict.update")
def update(b: Builder, container: Value, more: Value = Struct({}), /, **keywords: Value) -> Value:  # noqa: B008
    for key, value in merge(b, fields(b, container), fields(b, more) | keywords).items():
        containers.store(b, container, Known(key) if isinstance(key, str) else key, value)
    return NOTHING


@handles("dict.items")
def pairs(b: Builder, container: Value) -> Value:
    """An entry that may be absent stays so, through a comprehension that makes a dictionary again."""
    found = fields(b, container).items()
    return Items(tuple(Items((Known(key) if isinstance(key, str) else key, each)) for key, each in found))


@handles("dict.keys")
def keys(b: Builder, container: Value) -> Value:
    return sequence(b, container)


@handles("dict.values")
def values_in(b: Builder, container: Value) -> Value:
    return Items(tuple(each for key, each in fields(b, container).items() if key != OPEN))


@handles("dict.move_to_end")
def reorder(b: Builder, cache: Value, key: Value) -> Value:
    return NOTHING


def _attribute(b: Builder, value: Value, name: Value) -> Value:
    if not isinstance(name, Known):
        b.need_constant("an attribute whose name is known only at run time")
    return MISSING if value == NOTHING else fields(b, value).get(name.value, MISSING)


@handles("builtins.getattr")
def attribute(b: Builder, value: Value, name: Value, default: Value | None = None) -> Value:
    found = _attribute(b, value, name)
    if default is not None:
        return containers.or_else(b, found, default)
    return b.fail("there is no such attribute") if found == MISSING else b.present(found)


@handles("builtins.hasattr")
def has_attribute(b: Builder, value: Value, name: Value) -> Value:
    return as_flag(is_there(_attribute(b, value, name)))


@handles("torch.nn.modules.utils._pair")
def pair(b: Builder, value: Value) -> Value:
    return Items((value, value)) if b.fits(value, INT) else to_tuple(b, value)


@handles("functools.partial")
def partial(b: Builder, function: Value, /, *args: Value, **keywords: Value) -> Value:
    return Partial(function, args, keywords)


@handles("os.getenv", "os.environ.get")
def environment(b: Builder, name: Value, default: Value = NOTHING) -> Value:
    if not (isinstance(name, Known) and isinstance(name.value, str)):
        b.need_constant("an environment variable whose name is known only at run time")
    if changer := b.facts.state.get(f"${name.value}"):
        b.refuse(f"{name.value}, which `{changer}` sets while the program runs; make it a parameter")
    state = "as it is set now" if name.value in os.environ else "as unset, which it is now"
    b.notes[f"The Rust does not read {name.value}. It takes that {state}."] = None
    return Known(os.environ[name.value]) if name.value in os.environ else default


def _text_method(name: str) -> Callable[..., Value]:
    def on_constants(b: Builder, *args: Value) -> Value:
        plain = [getattr(each, "value", each) for each in args]
        if all(isinstance(each, Known) for each in args):
            try:
                return Known(getattr(str, name)(*plain))
            except (TypeError, ValueError) as error:
                b.fail(str(error))
        if name in _TEXT_FORMS and len(args) == 1:
            changed = code(f"{{}}.{_TEXT_FORMS[name]}", b.scalar(args[0], kinds.STR))
            return loaded(b.let(Type("string"), changed))
        if name not in ("find", "startswith", "endswith") or len(args) != 2:
            b.need_constant(f"`.{name}` on text that is known only at run time")
        text, part = (b.scalar(each, kinds.STR) for each in args)
        if name == "find":
            return Dyn(INT, code("{}.find({}).map_or(-1, |at| at as i64)", text, part))
        return Dyn(BOOL, code(f"{{}}.{name[:-4]}_with({{}})", text, part))

    return on_constants


HANDLERS.update(
    {"builtins.all": _quantifier("&&"), "builtins.any": _quantifier("||")}
    | {f"text.{name}": _text_method(name) for name in _TEXT_METHODS}
)
