"""What a Python expression can evaluate to during translation."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard

from workbench.base.errors import Unsupported
from workbench.model.facts import Class, Symbol
from workbench.translate.symbols import TRUE, Plain, Sym, known
from workbench.translate.tree import Op, Shape, Var


@dataclass(frozen=True)
class Const:
    """A compile-time number or dtype. A number takes the type of what it is combined with.

    `spelled` computes it inside the kernel, under the source's names; without it, the launcher does.
    """

    sym: Sym
    spelled: Op | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Known:
    """A scalar's value, for the launches that meet `provided`. For the others it is a run-time value."""

    sym: Sym
    provided: Sym = TRUE


@dataclass(frozen=True)
class Array:
    """An array. `var` holds the kernel's parameter `origin` or, when `derived`, a slice or item of it."""

    origin: str
    var: Var
    derived: bool = False
    # For a slice: the array whose strides it has, and each axis and start on the way from that one.
    whole: "Array | None" = None
    # A start with no axis counts elements.
    starts: tuple[tuple[int | None, Var], ...] = ()
    # For a slice: each extent that is a constant.
    extents: tuple[Known | None, ...] = ()
    # For an item of a list: the list, and the variable that holds the index.
    item_of: "tuple[ArrayList, Var] | None" = None


@dataclass(frozen=True)
class ArrayList:
    origin: str
    var: Var


@dataclass(frozen=True)
class Picked:
    """An array that left a run-time branch or a loop. cutile cannot carry one, so each use makes it anew.

    `source` is the position among the kernel's parameters of the one of `sources` that it is. `item` is the
    index into a list, and `window` a slice's offset and extents.
    """

    sources: tuple[Array | ArrayList, ...]
    source: "Value"
    item: "Value"
    window: "Value"


@dataclass(frozen=True)
class TiledViewValue:
    array: Array
    shape: Shape
    padding: Symbol
    steps: Shape | None


@dataclass(frozen=True)
class RawMemory:
    array: Array


@dataclass(frozen=True)
class Method:
    """A method with its receiver. `name` is the key of its handler, such as "Tile.astype"."""

    receiver: "Value"
    name: str


@dataclass(frozen=True)
class Closure:
    """A nested function. `maker` is the evaluator's frame of the call that made it.

    It reads the variables of `frame`, the innermost call around it that has not returned. `held` has its
    defaults, and the variables that it took from the calls that have.
    """

    node: ast.Lambda | ast.FunctionDef
    maker: Any = field(compare=False)
    frame: Any
    held: "RecordValue"


@dataclass(frozen=True)
class RecordValue:
    """A dataclass's instance or, with no `cls`, a dictionary."""

    cls: Class | None
    keys: tuple["Value", ...]
    values: tuple["Value", ...]

    @classmethod
    def of(cls, kind: Class | None, fields: Mapping[str, "Value"]) -> "RecordValue":
        return cls(kind, tuple(fields), tuple(fields.values()))

    @property
    def fields(self) -> dict[str, "Value"]:
        return {key: value for key, value in zip(self.keys, self.values, strict=True) if isinstance(key, str)}


@dataclass(frozen=True)
class BoundFunction:
    """A function with its first arguments: a method, or a context manager that is not yet entered."""

    function: "Value"
    args: tuple["Value", ...]
    keywords: RecordValue = RecordValue(None, (), ())


@dataclass(frozen=True)
class Span:
    """A `range`, a `slice`, or a `ct.Slice` (which has a start and a length)."""

    kind: str
    parts: tuple["Value", ...]


@dataclass(frozen=True)
class Either:
    """A variable that has no one Rust type after an `if` on constants. A line that reads it is split."""

    condition: Sym
    yes: "Value"
    no: "Value"
    reason: str = field(compare=False)


@dataclass(frozen=True)
class Unusable:
    """A variable that is a fault only if it is read."""

    error: Unsupported


Value = (
    Const
    | Op
    | Array
    | ArrayList
    | TiledViewValue
    | RawMemory
    | Method
    | Closure
    | Picked
    | RecordValue
    | BoundFunction
    | Class
    | Span
    | Either
    | Unusable
    | Symbol
    | str
    | None
    | tuple["Value", ...]
)


def const(value: Plain) -> Const:
    return Const(known(value))


YES, NO = const(True), const(False)


def is_number(value: Value) -> TypeGuard[Const | Op]:
    """A constant or a tile, and no dtype."""
    return isinstance(value, Op) or (isinstance(value, Const) and value.sym.kind != "dtype")


_PARTS: dict[type, tuple[str, ...]] = {
    TiledViewValue: ("array",),
    RawMemory: ("array",),
    Method: ("receiver",),
    Closure: ("held",),
    Span: ("parts",),
    Either: ("yes", "no"),
    BoundFunction: ("args", "keywords"),
    Picked: ("source", "item", "window"),
}


def parts_of(value: Value) -> dict[str, Value]:
    """The values that this one holds, each under what it adds to a variable's name."""
    if isinstance(value, tuple):
        return {f".{index}": item for index, item in enumerate(value)}
    if isinstance(value, RecordValue):
        pairs = enumerate(zip(value.keys, value.values, strict=True))
        return {f".{key if isinstance(key, str) else index}": item for index, (key, item) in pairs}
    fields = _PARTS.get(type(value), ())
    return {f".{name}" if len(fields) > 1 else "": getattr(value, name) for name in fields}


def map_parts(value: Value, change: Callable[[str, Value], Value]) -> Value:
    """A value that holds no others comes back as it is."""
    parts = tuple(change(suffix, part) for suffix, part in parts_of(value).items())
    if isinstance(value, tuple):
        return parts
    if isinstance(value, RecordValue):
        return replace(value, values=parts)
    holder: Any = value
    return replace(holder, **dict(zip(_PARTS[type(value)], parts, strict=True))) if parts else value


def are_alike(first: Value, second: Value) -> bool:
    """Whether both hold other values, and differ only in those."""
    hollow = [map_parts(each, lambda *_: None) for each in (first, second)]
    return bool(parts_of(first)) and hollow[0] == hollow[1]


def fresh(value: Value) -> Value:
    """Passes rewrite expressions in place, so no two uses may share one."""
    return value.copy() if isinstance(value, Op) else map_parts(value, lambda _, part: fresh(part))


def describe(value: Value) -> str:
    match value:
        case Const(sym):
            return f"the constant {sym}"
        case Op():
            return "a tile" if value.shape else "a run-time scalar"
        case Symbol() | Class():
            return value.name
        case RecordValue(cls):
            return f"an instance of {cls.name}" if cls else "a dictionary"
        case tuple():
            return f"a tuple of {len(value)}"
        case str() | None:
            return repr(value)
    return f"a value of type {type(value).__name__.removesuffix('Value')}"
