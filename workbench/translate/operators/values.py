"""What a Python expression stands for while an operator is translated."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench.base.errors import Place, Unsupported
from workbench.model.calls import DtypeValue
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.tree import Expression


@dataclass(frozen=True, eq=False)
class Known:
    """A constant. `spelling` keeps the name that the Python gave it.

    With an `assumption`, such as a parameter's type, it is a constant only in the Rust.
    """

    value: bool | int | float | str | DtypeValue | None
    spelling: Expression | None = None
    assumption: str = ""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))


@dataclass(frozen=True)
class Dyn:
    """A value of run time. `is_ref` says that `code` gives its borrowed form, `natural` that it is >= 0."""

    type: Type
    code: Expression
    is_ref: bool = False
    natural: bool = field(default=False, compare=False)
    # What a variable was set to, if that is a test for None.
    meaning: Expression | None = field(default=None, compare=False)
    # The two integers of a true division, which `math.ceil` and its kin take back.
    ratio: "tuple[Value, Value] | None" = field(default=None, compare=False)


@dataclass(frozen=True)
class Items:
    """A sequence of known length. `whole` is the same as one Rust value, if there is one."""

    values: tuple["Value", ...]
    flavour: str = "tuple"
    whole: Dyn | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Struct:
    """A dictionary or an object as it is at one moment."""

    fields: Mapping[Any, "Value"]
    flavour: str = ""


@dataclass(frozen=True)
class Ref:
    """A mutable object, whose slots are on the heap. A list has the one slot `ITEMS`.

    A `cache` is an empty dictionary of a module.
    """

    number: int
    kind: Literal["list", "dict", "object", "cache", "frame"]


@dataclass(frozen=True)
class Closure:
    """A function of the user's. `key` names the top-level function whose outside names it sees."""

    node: ast.FunctionDef | ast.Lambda
    key: str
    parent: "Frame | None" = None
    defaults: Mapping[str, "Value"] = field(default_factory=dict, compare=False)
    # What its caller calls it, which an import may have changed.
    alias: str = field(default="", compare=False)


@dataclass(frozen=True)
class Frame:
    """The variables of one call."""

    ref: Ref
    closure: Closure
    nonlocals: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Library:
    """A module, function or class of Python or of an array library. With a `receiver` it is a method."""

    name: str
    receiver: "Value | None" = None


@dataclass(frozen=True)
class Partial:
    function: "Value"
    args: tuple["Value", ...]
    keywords: Mapping[str, "Value"]


@dataclass(frozen=True)
class Apply:
    """An autograd function's `apply`."""

    forward: Closure
    has_context: bool


@dataclass(frozen=True)
class PlainClass:
    """A dataclass or a named tuple."""

    fields: tuple[str, ...]
    defaults: Mapping[str, "Value"]


@dataclass(frozen=True)
class Either:
    """One of two functions, or of two kernels' arguments, chosen at run time."""

    condition: Dyn
    yes: "Value"
    no: "Value"


@dataclass(frozen=True)
class Ambient:
    """The current GPU, its stream or its properties."""

    kind: Literal["device", "stream", "properties"]


@dataclass(frozen=True)
class Message:
    """Text with values in it, as the arguments of Rust's `format!`."""

    template: str
    args: tuple[Expression, ...]


@dataclass(frozen=True)
class Unusable:
    """A value that Rust cannot have. That matters only if something needs it.

    It could be used if the branch `fork` were forked, or the loop or helper `site` written out.
    """

    error: Unsupported = field(compare=False)
    fork: Place | None = field(default=None, compare=False)
    site: object = field(default=None, compare=False)


@dataclass(frozen=True)
class Absent:
    """Of a name that is not bound, or a key that is missing."""


Value = (
    (Known | Dyn | Items | Struct | Ref)
    | (Closure | Library | Partial | Apply | PlainClass | Either)
    | (Ambient | Message | Unusable | Absent)
)

NOTHING, MISSING = Known(None), Absent()
ITEMS = "$items"
# Marks the dictionary of the operator's own `**kwargs`, whose keys become parameters when they are asked for.
OPEN = "$open"


def is_tensor(value: Value) -> bool:
    return isinstance(value, Dyn) and value.type.kind == "tensor"
