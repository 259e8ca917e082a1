"""What the worker learns about a kernel by importing it: sources, with every outside name resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from workbench.base.errors import Place


@dataclass(frozen=True)
class KernelRef:
    """All that it takes to load a kernel again.

    `kernel` is `module:name`; `root` is the absolute folder that holds the module; None if installed.
    """

    kernel: str
    root: str | None = None

    @property
    def module(self) -> str:
        return self.kernel.rpartition(":")[0]

    @property
    def name(self) -> str:
        return self.kernel.rpartition(":")[2]


@dataclass(frozen=True)
class Symbol:
    """A non-literal object that a kernel refers to.

    `name` is, by kind: `api`, a name in `cuda.tile.__all__` ("load"); `dtype`, cuda.tile's name for it
    ("float32", "bool_"), which torch and NumPy dtypes also get; `enum`, "PaddingMode.ZERO" for cuda.tile's
    own and "module.Class.MEMBER" for others; `builtin`, "range", "math.sqrt" or "operator.add";
    `function`, a key of `KernelFacts.functions`; `parameter`, one of `KernelFacts.parameters`;
    `opaque`, a description for error messages.
    """

    kind: Literal["api", "dtype", "enum", "builtin", "function", "parameter", "opaque"]
    name: str


@dataclass(frozen=True)
class Member(Symbol):
    """A member of one of the user's enums."""

    value: "Resolved"


@dataclass(frozen=True)
class TypedNumber:
    """A NumPy scalar, which keeps its type in a kernel. `dtype` is cuda.tile's name for that."""

    dtype: str
    value: bool | int | float


@dataclass(frozen=True)
class Class:
    """A frozen dataclass, or an enum, which has no `fields`. `properties` maps a name to its getter."""

    name: str
    is_enum: bool = False
    fields: tuple[str, ...] = ()
    keyword_only: tuple[str, ...] = ()
    defaults: Mapping[str, "Resolved"] = field(default_factory=dict, compare=False)
    members: Mapping[str, "Resolved"] = field(default_factory=dict, compare=False)
    properties: Mapping[str, "Resolved"] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Instance:
    """A dataclass's instance or, with no `cls`, a dictionary."""

    cls: Class | None
    keys: tuple["Resolved", ...]
    values: tuple["Resolved", ...]


@dataclass(frozen=True)
class BoundMethod:
    receiver: "Resolved"
    function: "Resolved"


Resolved = (
    (Symbol | TypedNumber | Class | Instance | BoundMethod)
    | (bool | int | float | str | None)
    | tuple["Resolved", ...]
)


@dataclass(frozen=True)
class PythonFunction:
    """A kernel or a helper that it can reach.

    `source` is the file's own lines from `first_line` on, decorators and indentation included.
    `names` resolves each global, closure variable and builtin that the body uses. A dotted path is followed
    through modules, classes and plain objects: "ct.load", "ct.PaddingMode.ZERO", "math.inf", "config.size".
    """

    name: str
    module: str
    file: str
    first_line: int
    source: str
    names: Mapping[str, Resolved]
    defaults: Mapping[str, Resolved] = field(default_factory=dict)


@dataclass(frozen=True)
class Parameter:
    """A kernel's parameter, with what `IndexedWithInt64`, `ScalarInt64` and `ArrayAnnotation` say of it."""

    name: str
    constant: bool = False
    int64: bool = False
    static_shape_dims: tuple[int, ...] = ()
    static_stride_dims: tuple[int, ...] = ()


@dataclass(frozen=True)
class KernelFacts:
    """All that is known of a Python kernel. `kernel` is `module:name`, and `entry` its key in `functions`.

    `hints` maps a target ("default", "sm_90") to the decorator's hints that are set for it.
    `missing_hints` could not be computed here, so each launch must carry them.
    `files` maps each file that defines one of the functions to its whole text.
    `structure` has the Python parameters that `kernel` gives a template for; `parameters` has their parts.
    `fingerprint` is a hash of the code and the values that the kernel uses. It may miss a change inside
    an object that is not plain data; `reads_unknown_objects` says that there is one.
    """

    kernel: str
    entry: str
    parameters: tuple[Parameter, ...]
    functions: Mapping[str, PythonFunction]
    hints: Mapping[str, Mapping[str, int]]
    files: Mapping[str, str]
    root: str | None = None
    structure: Mapping[str, Resolved] = field(default_factory=dict)
    fingerprint: str = ""
    reads_unknown_objects: bool = False
    missing_hints: tuple[str, ...] = ()

    @property
    def place(self) -> Place:
        function = self.functions[self.entry]
        return Place(function.file, function.first_line)
