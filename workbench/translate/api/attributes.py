"""`value.name` and `value[index]`."""

from workbench.model.facts import Class, Member, Symbol
from workbench.translate import dtypes
from workbench.translate.api import arrays, objects
from workbench.translate.api.registry import HANDLERS, REFUSED, handles
from workbench.translate.builder import Builder
from workbench.translate.conversions import dtype_of, reshape, shape_of
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import integer, items, tile
from workbench.translate.symbols import ONE
from workbench.translate.tree import Op
from workbench.translate.values import (
    Array,
    ArrayList,
    Const,
    Method,
    RawMemory,
    RecordValue,
    Span,
    TiledViewValue,
    Value,
    const,
    describe,
)

PROPERTIES = {
    "Array": ("dtype", "ndim", "shape", "strides"),
    "Tile": ("dtype", "ndim", "shape"),
    "TiledView": ("dtype", "tile_shape", "traversal_steps"),
    "RawArrayMemory": ("dtype",),
}
ENUMS = ("MemoryOrder", "MemoryScope", "PaddingMode", "RoundingMode")
_OWNERS = {
    Array: "Array",
    Op: "Tile",
    Const: "Tile",
    TiledViewValue: "TiledView",
    RawMemory: "RawArrayMemory",
}
_WHOLE_AXIS = Span("slice", (None, None, None))
_ELLIPSIS = Symbol("builtin", "Ellipsis")


@handles("builtins.getattr")
def _get_attribute(b: Builder, value: Value, name: Value, /) -> Value:
    if not isinstance(name, str):
        raise b.refuse(f"an attribute's name must be a string, not {describe(name)}")
    return attribute(b, value, name)


def attribute(b: Builder, value: Value, name: str) -> Value:
    match value, name:
        case Const(sym), "bitwidth" if sym.kind == "dtype":
            return const(dtypes.bits(b.concrete(sym, "the width of an element").value))
        case Const(sym), "bit_length" if sym.kind == "int":
            return Method(value, "builtins.int.bit_length")
        case Const(sym), "name" if sym.kind == "dtype":
            return dtypes.python_name(b.concrete(sym, "the name of an element type").value)
        case (RecordValue() | Class()) as holder, _:
            return objects.attribute(b, holder, name)
        case Symbol("enum", member), "name":
            return member.rpartition(".")[2]
        case Member() as chosen, "value":
            return objects.from_resolved(chosen.value)
        case ((str() | Span("text")), "join"):
            return Method(value, "builtins.str.join")
        case Symbol("api", enum), _ if enum in ENUMS:
            return Symbol("enum", f"{enum}.{name}")
        case (Array() as array) | TiledViewValue(array) | RawMemory(array), "dtype":
            return Const(arrays.element(b, array))
        case Array() as array, "ndim":
            return const(arrays.rank_of(b, array))
        case Array() as array, "shape" | "strides":
            return arrays.measures(b, array, Opcode.EXTENT if name == "shape" else Opcode.STRIDE)
        case TiledViewValue() as view, "tile_shape" | "traversal_steps":
            return tuple(map(Const, (name == "traversal_steps" and view.steps) or view.shape))
        case (Op() | Const()) as number, "dtype":
            return Const(dtype_of(number))
        case (Op() | Const()) as number, "shape" | "ndim":
            return tuple(map(Const, shape_of(number))) if name == "shape" else const(len(shape_of(number)))
    if (method := f"{_OWNERS.get(type(value))}.{name}") in HANDLERS:
        return Method(value, method)
    if method in REFUSED:
        raise b.refuse(f"`{method}` cannot be ported: {REFUSED[method]}")
    raise b.refuse(f"{describe(value)} has no attribute `{name}` in a kernel")


@handles("builtins.operator.getitem")
def subscript(b: Builder, value: Value, index: Value, /) -> Value:
    if isinstance(value, RecordValue):
        return objects.item(b, value, index)
    if isinstance(value, ArrayList):
        return arrays.list_item(b, value, index)
    if isinstance(value, tuple) and isinstance(index, Span):
        return value[
            slice(*(None if part is None else integer(b, part, "a tuple's slice") for part in index.parts))
        ]
    if isinstance(value, tuple):
        position = integer(b, index, "an index into a tuple")
        if not -len(value) <= position < len(value):
            raise b.refuse(f"{describe(value)} has no item {position}")
        return value[position]
    return _with_new_axes(b, tile(b, value), list(items(index)))


def _with_new_axes(b: Builder, value: Op, index: list[Value]) -> Op:
    unnamed = len(value.shape) - index.count(_WHOLE_AXIS)
    if unnamed < 0 or any(part not in (None, _WHOLE_AXIS, _ELLIPSIS) for part in index):
        raise b.refuse("a tile takes only `:`, `...` and None as indices", "Use ct.extract to take a part.")
    position = index.index(_ELLIPSIS) if _ELLIPSIS in index else len(index)
    index[position : position + 1] = [_WHOLE_AXIS] * unnamed
    sizes = iter(value.shape)
    return reshape(value, tuple(ONE if part is None else next(sizes) for part in index))
