"""What a Python expression can evaluate to during translation."""

import ast
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from workbench.errors import Unsupported
from workbench.kernels.facts import Symbol
from workbench.translate.symbols import Plain, Sym, known
from workbench.translate.tree import Op, Shape, Var

if TYPE_CHECKING:
    from workbench.translate.evaluate.frames import Frame


@dataclass(frozen=True)
class Const:
    """A compile-time number or dtype. A number takes the type of what it is combined with.

    `spelled` computes it inside the kernel, under the source's names; without it, the launcher does.
    """

    sym: Sym
    spelled: Op | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Array:
    """`var` holds the kernel's parameter `origin` or, when `derived`, a slice or an item of it."""

    origin: str
    var: Var
    derived: bool = False
    # For a slice: the array whose strides it has, and each axis and start on the way from that one.
    whole: "Array | None" = None
    starts: tuple[tuple[int, Var], ...] = ()


@dataclass(frozen=True)
class ArrayList:
    origin: str
    var: Var


@dataclass(frozen=True)
class TiledView:
    array: Array
    shape: Shape
    padding: Symbol
    steps: Shape | None


@dataclass(frozen=True)
class RawMemory:
    array: Array


@dataclass(frozen=True)
class Method:
    """`name` is the key of its handler, such as "Tile.astype"."""

    receiver: "Value"
    name: str


@dataclass(frozen=True)
class Closure:
    node: ast.Lambda | ast.FunctionDef
    frame: "Frame"


@dataclass(frozen=True)
class Span:
    """A `range`, a `slice`, or a `ct.Slice` (which has a start and a length)."""

    kind: str
    parts: tuple["Value", ...]


@dataclass(frozen=True)
class Unusable:
    """A variable that is a fault only if it is read."""

    error: Unsupported


Value = (
    Const
    | Op
    | Array
    | ArrayList
    | TiledView
    | RawMemory
    | Method
    | Closure
    | Span
    | Unusable
    | Symbol
    | str
    | None
    | tuple["Value", ...]
)


def const(value: Plain) -> Const:
    return Const(known(value))


YES, NO = const(True), const(False)


def describe(value: Value) -> str:
    match value:
        case Const(sym):
            return f"the constant {sym}"
        case Op():
            return "a tile" if value.shape else "a run-time scalar"
        case Symbol():
            return value.name
        case tuple():
            return f"a tuple of {len(value)}"
        case str() | None:
            return repr(value)
    return f"a value of type {type(value).__name__}"
