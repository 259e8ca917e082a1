"""One call of an operator to and from its JSON value. Nothing that a record says is ignored."""

import itertools
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from workbench.base.errors import BadInput, Place
from workbench.model.calls import (
    Ambient,
    Call,
    CallArray,
    CallValue,
    DtypeValue,
    Fields,
    Foreign,
    Items,
    Library,
    Search,
    arrays_of,
    map_call_arrays,
)
from workbench.model.element_types import RECORD_TYPES, canonical_dtype
from workbench.model.launches import Number
from workbench.source.launch_records import (
    MAX_LIST_ITEMS,
    NEWEST_VERSION,
    OWN_BUFFER,
    Axes,
    ByParameter,
    Count,
    Keys,
    Positive,
    QualifiedName,
    Text,
    argument_from_json,
    argument_to_json,
    array_from_json,
    read_keys,
    refuse_later_version,
    such_that,
    wrong,
)

MAX_DEPTH = 6

_EXAMPLE = '{"operator": "module:name", "args": {"x": {"dtype": "float32", "shape": [1024]}, "eps": 1e-6}}'
_ARRAY_KEYS = {"dtype", "shape", "strides", "buffer", "offset", "fill", "requires_grad"}
_VALUES = (
    'a number, text, true, false, null, a list, an array with "dtype" and "shape", or an object with one of '
    'the keys "float", "element_type", "tuple", "size", "dict", "object" (with "fields"), "gpu" or "foreign"'
)


class _CallKeys(Keys):
    example: ClassVar[str] = _EXAMPLE

    operator: QualifiedName = Field(description='a module and a name, such as "ops.softmax:softmax"')
    args: ByParameter
    version: Positive = Field(NEWEST_VERSION, description="a whole number from 1 up")
    library: Library = Field("torch", description='"torch" or "cupy"')
    gradients: list[Any] = Field([], description="a list, with an array or null for each output")
    searches: list[Any] = Field([], description="a list of objects")
    guessed: bool = Field(False, description="true or false")
    source: Text | None = Field(None, description="the path of the operator's file")


class _SearchKeys(Keys):
    example: ClassVar[str] = '{"kernel": "m:k", "arch": "sm_90", "shape": [8, 64], "choice": 0, "count": 2}'

    kernel: QualifiedName = Field(description='a module and a name, such as "ops.softmax:softmax_kernel"')
    arch: str = Field(pattern=r"^sm_\d{2,3}$", description='an architecture, such as "sm_90"')
    shape: Axes
    choice: Count
    count: Positive = Field(description="a whole number from 1 up")


class _ObjectKeys(Keys):
    example: ClassVar[str] = '{"object": "module:Class", "fields": {"eps": 1e-6}}'

    object: QualifiedName = Field(description='a module and a class, such as "model:Config"')
    fields: Annotated[dict[str, Any], such_that(lambda fields: all(map(str.isidentifier, fields)))] = Field(
        description="an object with a value under each attribute's name"
    )


def is_call(value: object) -> bool:
    return isinstance(value, dict) and "kernel" not in value and ("operator" in value or "grid" not in value)


def call_from_json(value: object, place: Place | None = None) -> Call:
    try:
        return _number_buffers(_call(value, place))
    except BadInput as error:
        raise BadInput(error.cause, error.next_step or "Correct the record.", place) from None


def call_to_json(call: Call) -> dict[str, Any]:
    record: dict[str, Any] = {"version": NEWEST_VERSION, "operator": call.operator}
    if call.source:
        record["source"] = call.source
    if call.guessed:
        record["guessed"] = True
    record |= {"library": call.library, "args": {name: value_to_json(v) for name, v in call.args.items()}}
    if call.gradients:
        record["gradients"] = [value_to_json(each) for each in call.gradients]
    if call.searches:
        record["searches"] = [vars(each) | {"shape": list(each.shape)} for each in call.searches]
    return record


def value_to_json(value: CallValue) -> Any:
    match value:
        case CallArray():
            array: Any = argument_to_json(value)
            return {key: part for key, part in array.items() if part is not False}
        case Items(kind, values):
            items = [value_to_json(each) for each in values]
            return items if kind == "list" else {kind: items}
        case Fields(cls, values):
            fields = {name: value_to_json(each) for name, each in values.items()}
            return {"object": cls, "fields": fields} if cls else {"dict": fields}
        case DtypeValue(name):
            return {"element_type": name}
        case Ambient(kind):
            return {"gpu": kind}
        case Foreign(description):
            return {"foreign": description}
    return argument_to_json(value) if isinstance(value, float) else value


def value_from_json(value: Any, name: str, depth: int = 0) -> CallValue:
    """An array with no `buffer` gets OWN_BUFFER."""
    if depth > MAX_DEPTH:
        raise BadInput(f"`{name}` nests deeper than the limit of {MAX_DEPTH} levels.", "Check its brackets.")
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list):
        return _items("list", value, name, depth)
    if not isinstance(value, dict) or value.keys() == {"float"}:
        number = argument_from_json(value, name)
        assert isinstance(number, Number)
        return number
    if not _ARRAY_KEYS.isdisjoint(value):
        return _array(value, name)
    if "object" in value:
        keys = read_keys(_ObjectKeys, value, name)
        return _fields(keys.object, keys.fields, name, depth)
    match [*value.items()]:
        case [("tuple" | "size" as kind, list(items))]:
            return _items(kind, items, name, depth)
        case [("dict", dict(fields))]:
            return _fields("", fields, name, depth)
        case [("element_type", str(spelling))]:
            if dtype := canonical_dtype(spelling):
                return DtypeValue(dtype)
            raise wrong(f"`{name}.element_type`", spelling, f"one of: {', '.join(RECORD_TYPES)}")
        case [("gpu", "stream" | "device" as kind)]:
            return Ambient(kind)
        case [("foreign", str(description))]:
            return Foreign(description)
    raise wrong(f"`{name}`", value, _VALUES)


def _call(value: object, place: Place | None) -> Call:
    refuse_later_version(value)
    if isinstance(value, dict) and value.keys() <= {"version", "args", "source", "guessed"}:
        raise BadInput("The record lacks `kernel` or `operator`.", f"A call looks like {_EXAMPLE}")
    record = read_keys(_CallKeys, value)
    if record.gradients and not record.operator.endswith(".backward"):
        raise BadInput(
            "Only a backward pass has `gradients`.", "Name it `module:Class.backward`, or remove them."
        )
    gradients = [value_from_json(each, f"gradients[{at}]") for at, each in enumerate(record.gradients)]
    for at, gradient in enumerate(gradients):
        if not isinstance(gradient, CallArray | None):
            raise wrong(f"`gradients[{at}]`", record.gradients[at], "an array or null")
    args = {name: value_from_json(each, name) for name, each in record.args.items()}
    searches = tuple(_search(each, f"searches[{at}]") for at, each in enumerate(record.searches))
    return Call(
        record.operator,
        args,
        record.library,
        tuple(gradients),
        searches,
        record.guessed,
        place,
        record.source,
    )


def _search(value: object, name: str) -> Search:
    search = read_keys(_SearchKeys, value, name)
    if search.choice >= search.count:
        raise wrong(
            f"`{name}.choice`", search.choice, f"from 0 to {search.count - 1}, as `count` is {search.count}"
        )
    return Search(search.kernel, search.arch, tuple(search.shape), search.choice, search.count)


def _array(value: dict[str, Any], name: str) -> CallArray:
    if value.keys() == {"dtype"}:
        raise BadInput(
            f"`{name}` lacks `shape`.", 'Give it one. A type alone is {"element_type": "float16"}.'
        )
    layout = dict(value)
    requires_grad = layout.pop("requires_grad", False)
    array = array_from_json(layout, name)
    if not isinstance(requires_grad, bool) or (requires_grad and "float" not in array.dtype):
        raise wrong(f"`{name}.requires_grad`", requires_grad, "false, or for an array of floats true")
    return CallArray(**vars(array), requires_grad=requires_grad)


def _items(kind: Literal["tuple", "list", "size"], values: list[Any], name: str, depth: int) -> Items:
    if len(values) > MAX_LIST_ITEMS:
        raise BadInput(f"`{name}` has {len(values)} items.", f"It may have at most {MAX_LIST_ITEMS}.")
    items = tuple(value_from_json(each, f"{name}[{at}]", depth + 1) for at, each in enumerate(values))
    if kind == "size" and not all(type(each) is int for each in items):
        raise wrong(f"`{name}.size`", values, "a list of whole numbers")
    return Items(kind, items)


def _fields(cls: str, values: dict[str, Any], name: str, depth: int) -> Fields:
    return Fields(
        cls, {key: value_from_json(each, f"{name}.{key[:60]}", depth + 1) for key, each in values.items()}
    )


def _number_buffers(call: Call) -> Call:
    """Gives each array without a buffer number one that no other has."""
    taken = {array.buffer for array in arrays_of(call)}
    free = (number for number in itertools.count() if number not in taken)
    return map_call_arrays(
        call, lambda array: replace(array, buffer=next(free)) if array.buffer == OWN_BUFFER else array
    )
