"""Tuples, lists, dictionaries and plain objects, whether their contents are known or not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workbench.translate.operators import kinds
from workbench.translate.operators.branches import unwrap
from workbench.translate.operators.builder import CACHES, Builder
from workbench.translate.operators.comparisons import first_match
from workbench.translate.operators.conversions import borrowed, fields_of, loaded
from workbench.translate.operators.decisions import StartAgain
from workbench.translate.operators.kinds import INT, SHAPE, Type
from workbench.translate.operators.tree import Code, Expression, Statement, Var, code, listed
from workbench.translate.operators.values import (
    ITEMS,
    MISSING,
    NOTHING,
    OPEN,
    Dyn,
    Items,
    Known,
    Library,
    Ref,
    Struct,
    Unusable,
    Value,
    is_tensor,
)


@dataclass(frozen=True)
class Slice:
    start: Value = NOTHING
    stop: Value = NOTHING
    step: Value = NOTHING


def sequence(b: Builder, value: Value) -> Items | Dyn:
    value = b.contents(b.given(value, kinds.list_of(INT)))
    if value == NOTHING:
        b.fail("a sequence that is needed here is None")
    if isinstance(value, Library) and value.name in ("range", "zip", "enumerate"):
        made = b.new_list(Items(()), (b.place, value.name))
        b.repeat(value, lambda item: append(b, made, item))
        value = b.contents(made)
    if (fields := slots_of(b, value)) is not None:
        if not is_dictionary(value):
            return Items(tuple(fields.values()))  # of a named tuple
        return Items(tuple(Known(key) if isinstance(key, str) else key for key in fields if key != OPEN))
    if not (isinstance(value, Items) or (isinstance(value, Dyn) and value.type.kind in ("shape", "list"))):
        b.refuse("this value as a sequence", value)
    return value


def items_of(b: Builder, value: Value, use: str) -> tuple[Value, ...]:
    if not isinstance(found := sequence(b, value), Items):
        b.need_constant(f"{use} a sequence whose length is known only at run time")
    return found.values


def tensor_behind(value: Dyn) -> tuple[str, Expression] | None:
    """For the shape or the strides of an array, which of them it is, and the array."""
    is_direct = isinstance(value.code, Code) and value.code.tag in ("size", "stride")
    return (value.code.tag, value.code.args[0]) if isinstance(value.code, Code) and is_direct else None


def length(b: Builder, value: Value) -> Value:
    found = sequence(b, value)
    if isinstance(found, Items):
        return Known(len(found.values))
    behind = tensor_behind(found)
    return Dyn(INT, code("{}.ndim()", behind[1]) if behind else code("{}.length()", found.code), natural=True)


def as_run_time(b: Builder, value: Value) -> Dyn:
    found = sequence(b, value)
    if isinstance(found, Dyn):
        return found
    type = kinds.join_all([kinds.list_of(kinds.NEVER), b.type_of(found)])
    if type is None or type.inner == kinds.NEVER:
        b.need_constant("this use of a sequence whose items have no one type")
    return b.let(type, b.lent_as(replace(found, whole=None), type), is_ref=True)


def item_at(b: Builder, value: Value, index: Value) -> Value:
    found = sequence(b, value)
    if isinstance(found, Items) and isinstance(index, Known) and isinstance(index.value, int):
        is_inside = -len(found.values) <= index.value < len(found.values)
        return found.values[index.value] if is_inside else b.fail("the index is out of range")
    found, position = as_run_time(b, found), b.integer(index)
    if behind := tensor_behind(found):
        return b.result(INT, code(f"{{}}.{behind[0]}({{}})?", behind[1], position), natural=True)
    return loaded(b.result(found.type.inner, code("{}.at({})?", found.code, position), found.natural))


def span(b: Builder, part: Slice) -> Code:
    bounds = [None if each == NOTHING else b.integer(each) for each in (part.start, part.stop)]
    return code("..".join("{}" if each else "" for each in bounds), *filter(None, bounds))


def sliced(b: Builder, value: Value, part: Slice) -> Value:
    found, bounds = sequence(b, value), (part.start, part.stop, part.step)
    if isinstance(found, Items) and all(isinstance(each, Known) for each in bounds):
        return Items(found.values[slice(*(getattr(each, "value", None) for each in bounds))], found.flavour)
    if part == Slice(step=Known(-1)):
        return b.call(Library("builtins.reversed"), [found], {})
    if part.step != NOTHING:
        b.need_constant("a slice with a step of this sequence")
    found = as_run_time(b, found)
    method = "part" if found.type.kind == "shape" else "between"
    return b.result(found.type, code(f"{{}}.{method}({{}})", found.code, span(b, part)), found.natural)


def unpacked(b: Builder, value: Value, count: int) -> Sequence[Value]:
    found = sequence(b, b.call(Library("array.unbind", value), [], {}) if is_tensor(value) else value)
    if isinstance(found, Items):
        return found.values if len(found.values) == count else b.fail(f"expected {count} values to unpack")
    behind, made = tensor_behind(found), [Var(found.type.inner) for _ in range(count)]
    head = (
        code("{}.dims()?", behind[1]) if behind and behind[0] == "size" else code("{}.unpack()?", found.code)
    )
    b.emit(Statement("let", b.place, head, made, f"[{', '.join(['{}'] * count)}]"))
    return [loaded(Dyn(var.type, var, natural=found.natural)) for var in made]


def concatenated(b: Builder, parts: Sequence[Value], flavour: str = "") -> Value:
    found = [sequence(b, part) for part in parts]
    flavour = flavour or (found[0].flavour if isinstance(found[0], Items) else found[0].type.flavour)
    if all(isinstance(part, Items) for part in found):
        return Items(
            tuple(item for part in found if isinstance(part, Items) for item in part.values), flavour
        )
    found = [part for part in found if part != Items((), getattr(part, "flavour", ""))]
    type = kinds.join_all([kinds.list_of(kinds.NEVER), *map(b.type_of, found)])
    if type is None:
        b.need_constant("a sequence whose items have no one type")
    if type.inner != INT or any(isinstance(part, Dyn) and part.type.kind == "list" for part in found):
        lent = [code("{}[..]", b.let(type, b.lent_as(part, type), is_ref=True).code) for part in found]
        return b.let(type, code("{}.concat()", listed("[", [code("&{}", each) for each in lent], "]")))
    whole = b.owned_as(found[0], SHAPE)
    for part in found[1:]:
        whole = code("{}.then({})?", whole, b.integers(part))
    return Dyn(Type("shape", flavour=flavour), whole)


def product(b: Builder, value: Value) -> Value:
    found = sequence(b, value)
    if isinstance(found, Dyn) and found.type.kind == "shape":
        return Dyn(INT, code("{}.product()", found.code), natural=found.natural)
    return Dyn(INT, code("{}.iter().product::<i64>()", b.integers(found)))


def mutable_list(b: Builder, target: Value) -> tuple[Ref, Value]:
    if not (isinstance(target, Ref) and target.kind == "list"):
        b.need_constant("a change of a list that the operator did not make")
    return target, b.contents(target)


def append(b: Builder, target: Value, item: Value) -> None:
    ref, items = mutable_list(b, target)
    if not isinstance(items, Dyn) or items.type.kind == "shape":
        b.slots(ref)[ITEMS] = concatenated(b, [items, Items((item,))], "list")
        return
    if not b.fits(item, items.type.inner):
        b.grow_list(b.sites[ref.number], items, Items((item,), "list"))
    if not isinstance(items.code, Var) or items.is_ref:
        items = b.slots(ref)[ITEMS] = b.copy_of(items)
    assert isinstance(items.code, Var)
    pushed = code("{}.push({})", items.code, b.owned_as(item, items.type.inner))
    b.emit(Statement("change", b.place, pushed, alters=[items.code]))


def set_item(b: Builder, target: Value, index: Value, item: Value) -> None:
    ref, items = mutable_list(b, target)
    if isinstance(items, Items) and isinstance(index, Known) and isinstance(index.value, int):
        item_at(b, items, index)
        values = list(items.values)
        values[index.value] = item
        b.slots(ref)[ITEMS] = Items(tuple(values), "list")
    else:
        changed = code("{}.with({}, {})?", b.owned_as(items, SHAPE), b.integer(index), b.integer(item))
        b.slots(ref)[ITEMS] = b.result(Type("shape", flavour="list"), changed)


def slots_of(b: Builder, value: Value) -> Mapping[Any, Value] | None:
    """Of a dictionary or an object. A key is text, or else a value."""
    if isinstance(value, Ref) and value.kind in ("dict", "object"):
        return {key: each for key, each in b.slots(value).items() if each != MISSING}
    if isinstance(value, Dyn) and value.type.kind == "record":
        return fields_of(value)
    return value.fields if isinstance(value, Struct) else None


def is_dictionary(value: Value) -> bool:
    if isinstance(value, Ref):
        return value.kind in ("dict", "cache")
    flavour = value.type.flavour if isinstance(value, Dyn) else getattr(value, "flavour", "")
    return flavour.startswith("dict")


def key_of(b: Builder, key: Value) -> Any:
    """None if it is known only at run time."""
    if isinstance(key, Items):
        return key if all(key_of(b, part) is not None for part in key.values) else None
    if not isinstance(key, Known):
        return None
    return key.value if isinstance(key.value, str) else Known(key.value)


def entry(b: Builder, fields: Mapping[Any, Value], key: Any, default: Value | None = None) -> Value:
    """It may be absent. One that the operator's `**kwargs` lacks becomes a parameter."""
    if key not in fields and OPEN in fields and isinstance(key, str) and key not in b.decided.parameters:
        type = b.type_of(default or NOTHING) or kinds.NONE
        b.decided.keywords.append(key)
        b.settle(key, Type("undecided", names=(key,)) if type == kinds.NONE else type)
        raise StartAgain
    return fields.get(key, MISSING)


def or_else(b: Builder, value: Value, default: Value) -> Value:
    if not (isinstance(value, Dyn) and value.type.kind == "maybe"):
        return default if value == MISSING else value
    if default == NOTHING and not value.type.inner.is_optional:
        return replace(value, type=replace(value.type, kind="option"))
    return unwrap(b, value, lambda there: there, lambda: default)


def looked_up(b: Builder, container: Value, key: Value, default: Value | None) -> Value:
    """`container[key]`, or with a `default`, `container.get(key, default)`."""
    if isinstance(container, Ref) and container.kind == "cache":
        return _cached(b, container, key, default)
    fields = slots_of(b, container)
    assert fields is not None
    if (known := key_of(b, key)) is None:
        choices = [(Known(k) if isinstance(k, str) else k, each) for k, each in fields.items() if k != OPEN]
        if isinstance(key, Unusable) or any(
            getattr(b.type_of(each), "kind", "") == "maybe" for _, each in choices
        ):
            b.need_constant("a key that is known only at run time")
        return first_match(b, key, choices, default)
    found = entry(b, fields, known, default)
    if default is not None:
        return or_else(b, found, default)
    return b.fail("the key is not in the dictionary") if found == MISSING else b.present(found)


def paired_with(b: Builder, pairs: Dyn, key: Value) -> Value:
    """In a dictionary whose keys are known only at run time, which is a list of pairs."""
    keys, values = pairs.type.inner.parts
    if not keys.is_copy or keys.has("record") or not b.fits(key := b.given(key), keys):
        b.refuse("a dictionary with such keys")
    return loaded(b.result(values, code("value_at({}, {})?", borrowed(pairs), b.owned_as(key, keys))))


def is_cached(b: Builder, cache: Ref, key: Value) -> bool:
    """Each call starts with empty caches, so the Rust works out again what the Python looks up."""
    return b.heap[CACHES].get((cache.number, "key")) == b.freeze(key)


def _cached(b: Builder, cache: Ref, key: Value, default: Value | None) -> Value:
    if default is not None and not is_cached(b, cache, key):
        return default
    value = b.heap[CACHES].get((cache.number, "value"), MISSING)
    if value == MISSING and (writers := b.cache_writers.get(cache.number, set()) - b.decided.expanded):
        b.expand(*writers)
    return (
        b.present(value)
        if value != MISSING
        else b.refuse("a value that an earlier call left in a dictionary")
    )


def store(b: Builder, container: Value, key: Value, value: Value) -> None:
    """`container[key] = value`, or the same for an attribute."""
    if isinstance(container, Ref) and container.kind == "cache":
        if (type := b.type_of(value)) and type.has("tensor"):
            b.refuse("an array that is kept from one call to the next")
        b.heap[CACHES] |= {(container.number, "key"): b.freeze(key), (container.number, "value"): value}
        b.cache_writers.setdefault(container.number, set()).update(b.general)
    elif not (isinstance(container, Ref) and container.kind in ("dict", "object")):
        b.usable(container)
        b.need_constant("a change of an object that the operator did not make")
    elif (known := key_of(b, key)) is None:
        b.need_constant("a key that is known only at run time")
    else:
        b.slots(container)[known] = value


def iterated(b: Builder, value: Dyn) -> tuple[Expression, Var]:
    """The head and the variable of a `for` over a run-time sequence."""
    inner = value.type.inner
    head = code("{}.iter().copied()" if inner.is_copy else "{}.iter()", value.code)
    is_lent = not inner.is_copy and not inner.is_optional and inner.kind not in ("list", "string")
    if not (is_lent or inner.is_copy):
        head = code("{}.cloned()", head)
    return head, Var(inner, is_ref=is_lent)
