"""Attributes, subscripts and operators, each sent to the kind of value that it is applied to."""

from collections.abc import Sequence

from workbench.translate.operators import comparisons, containers, kinds, messages
from workbench.translate.operators.arithmetic import arithmetic, unary
from workbench.translate.operators.branches import Condition, as_flag, opposite
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.containers import Slice, is_dictionary, slots_of
from workbench.translate.operators.library import (
    array_parts,
    collections,
    elementwise,
    launching,
    sequences,
    supplied,
    type_tests,  # noqa: F401 (for its handlers)
)
from workbench.translate.operators.library.registry import HANDLERS
from workbench.translate.operators.outside import library
from workbench.translate.operators.values import (
    MISSING,
    NOTHING,
    Ambient,
    Dyn,
    Items,
    Known,
    Library,
    Message,
    Ref,
    Unusable,
    Value,
    is_tensor,
)

# The slot that marks an autograd function's context.
CONTEXT = "$context"

_OF_ARRAYS = ("shape", "dtype", "ndim", "device", "requires_grad", "is_cuda", "T", "data")
_METHOD_HOMES = {"int": "int", "bool": "int", "kernel": "kernel", "str": "text", "literal": "text"}
_METHOD_HOMES |= dict.fromkeys(("shape", "list", "tuple", "array"), "list")


def attribute(b: Builder, value: Value, name: str) -> Value:
    value = b.given(value, kinds.TENSOR if name in _OF_ARRAYS or f"array.{name}" in HANDLERS else kinds.NONE)
    if value == NOTHING:
        b.fail(f"None has no attribute {name}")
    if isinstance(value, Unusable):
        return value
    if isinstance(value, Library) and value.receiver is None:
        return library(f"{value.name}.{name}")
    if isinstance(value, Library) and value.receiver and value.name in array_parts.LIMITS:
        return array_parts.limit(b, value.name, value.receiver, name)
    if isinstance(value, Ambient):
        return launching.ambient_attribute(b, value, name)
    if isinstance(value, Dyn) and is_tensor(value):
        return array_parts.array_attribute(b, value, name)
    fields = slots_of(b, value)
    if is_dictionary(value):
        return Library(f"dict.{name}", value)
    if fields is not None:
        if name not in fields and f"context.{name}" in HANDLERS and CONTEXT in fields:
            return Library(f"context.{name}", value)
        return b.present(fields[name]) if name in fields else b.refuse(f"`.{name}`, which this object lacks")
    kind = "list" if isinstance(b.contents(value), Items) else getattr(b.type_of(value), "kind", "")
    if kind == "dtype":
        return array_parts.dtype_attribute(b, value, name)
    if kind == "kernel" and name == "_pyfunc":
        return value
    return Library(f"{_METHOD_HOMES.get(kind, kind)}.{name}", value)


def subscript(b: Builder, value: Value, indices: Sequence[Value | Slice], is_tuple: bool) -> Value:
    is_by_name = isinstance(indices[0], Known) and isinstance(indices[0].value, str)
    is_for_array = is_tuple or isinstance(indices[0], Slice)
    value = b.given(
        value, kinds.NONE if is_by_name else kinds.TENSOR if is_for_array else kinds.list_of(kinds.INT)
    )
    if isinstance(value, Dyn) and is_tensor(value):
        arrays = arrays_among(b, indices)
        return supplied.picked(b, value, arrays) if arrays else array_parts.indexed(b, value, indices)
    if isinstance(indices[0], Slice) and not is_tuple:
        return containers.sliced(b, value, indices[0])
    key = key_in(b, indices, is_tuple)
    if isinstance(value, Library) and value.name == "pairs" and isinstance(value.receiver, Dyn):
        return containers.paired_with(b, value.receiver, key)
    if isinstance(value, Ambient) and isinstance(key, Known):
        return launching.ambient_attribute(b, value, str(key.value))
    if is_dictionary(value) or (is_by_name and slots_of(b, value) is not None):
        return containers.looked_up(b, value, key, None)
    return containers.item_at(b, value, key)


def arrays_among(b: Builder, indices: Sequence[Value | Slice]) -> list[Value]:
    """Of an index that has nothing else."""
    arrays = [each for each in indices if not isinstance(each, Slice) and _holds_array(b, each)]
    return arrays if len(arrays) == len(indices) else []


def key_in(b: Builder, indices: Sequence[Value | Slice], is_tuple: bool) -> Value:
    keys = tuple(each for each in indices if not isinstance(each, Slice))
    if len(keys) < len(indices):
        b.refuse("a slice of this value")
    return Items(keys) if is_tuple else keys[0]


def set_subscript(
    b: Builder, target: Value, indices: Sequence[Value | Slice], is_tuple: bool, value: Value
) -> None:
    target = b.given(target, kinds.TENSOR)
    if isinstance(target, Dyn) and is_tensor(target) and (arrays := arrays_among(b, indices)):
        supplied.put(b, target, arrays, value)
    elif isinstance(target, Dyn) and is_tensor(target):
        elementwise.assign(b, array_parts.indexed(b, target, indices), value)
    elif isinstance(target, Ref) and target.kind == "list":
        containers.set_item(b, target, key_in(b, indices, is_tuple), value)
    else:
        containers.store(b, target, key_in(b, indices, is_tuple), value)


def _holds_array(b: Builder, value: Value) -> bool:
    type = b.type_of(value) or kinds.NONE
    return (type.inner if type.is_optional else type).kind == "tensor"


def _is_sequence(b: Builder, value: Value) -> bool:
    found = b.contents(value)
    return isinstance(found, Items) or (isinstance(found, Dyn) and found.type.kind in ("shape", "list"))


def binary_operator(b: Builder, left: Value, symbol: str, right: Value) -> Value:
    if _holds_array(b, left) or _holds_array(b, right):
        return elementwise.on_arrays(b, left, symbol, right)
    if symbol == "+" and (_is_sequence(b, left) or _is_sequence(b, right)):
        joined = containers.concatenated(b, [left, right])
        return collections.to_list(b, joined) if getattr(left, "kind", "") == "list" else joined
    if symbol == "*" and _is_sequence(b, left):
        copies = sequences.repeated(b, left, right)
        return collections.to_list(b, copies) if getattr(left, "kind", "") == "list" else copies
    if symbol == "|" and is_dictionary(left):
        return b.new("dict", collections.merge(b, collections.fields(b, left), collections.fields(b, right)))
    if isinstance(left, Message) or (isinstance(left, Known) and isinstance(left.value, str)):
        return messages.joined([left, messages.printed(b, right)]) if symbol == "+" else messages.OMITTED
    return arithmetic(b, left, symbol, right)


def unary_operator(b: Builder, symbol: str, value: Value) -> Value:
    if _holds_array(b, value):
        return value if symbol == "+" else elementwise.unary(b, "neg" if symbol == "-" else "not", value)
    return unary(b, symbol, value)


def comparison(b: Builder, left: Value, symbol: str, right: Value) -> Value:
    if symbol in ("is", "is not", "in", "not in"):
        held = comparisons.identical(b, left, right) if symbol[:2] == "is" else _contains(b, right, left)
        return as_flag(opposite(held) if "not" in symbol else held)
    if (_holds_array(b, left) or _holds_array(b, right)) and NOTHING not in (left, right):
        return elementwise.on_arrays(b, left, symbol, right)
    if symbol in ("==", "!="):
        held = comparisons.equal(b, left, right)
        return as_flag(held if symbol == "==" else opposite(held))
    return as_flag(comparisons.ordered(b, left, symbol, right))


def _contains(b: Builder, container: Value, key: Value) -> Condition:
    container = b.given(container, kinds.NONE)
    if isinstance(container, Ref) and container.kind == "cache":
        return containers.is_cached(b, container, key)
    if (fields := slots_of(b, container)) is None:
        return comparisons.contains(b, container, key)
    if (known := containers.key_of(b, key)) is not None:
        found = containers.entry(b, fields, known)
        return found != MISSING and comparisons.is_there(found)
    return comparisons.among(b, key, containers.items_of(b, container, "`in` on"))
