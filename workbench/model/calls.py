"""One call of an operator, as the engine holds it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from workbench.base.errors import Place
from workbench.model.launches import ArraySpec

Library = Literal["torch", "cupy"]


@dataclass(frozen=True)
class CallArray(ArraySpec):
    requires_grad: bool = False


@dataclass(frozen=True)
class DtypeValue:
    """An element type as an argument, by torch's name."""

    name: str


@dataclass(frozen=True)
class Items:
    """A sequence. A `size` is torch's `Size`."""

    kind: Literal["tuple", "list", "size"]
    values: tuple["CallValue", ...]


@dataclass(frozen=True)
class Fields:
    """A dictionary with text for keys if `cls` is empty. Else an object of plain data of `module:Class`."""

    cls: str
    values: Mapping[str, "CallValue"]


@dataclass(frozen=True)
class Ambient:
    """An argument for which the Rust has its `Device`."""

    kind: Literal["stream", "device"]


@dataclass(frozen=True)
class Foreign:
    """An argument that a record cannot hold, such as a function. An operator can only leave it unused."""

    description: str


CallValue = (bool | int | float | str | None) | CallArray | DtypeValue | Items | Fields | Ambient | Foreign


@dataclass(frozen=True)
class Search:
    """What a tuning search on a real GPU found. `shape` is that of the kernel's first array."""

    kernel: str
    arch: str
    shape: tuple[int, ...]
    choice: int
    count: int


@dataclass(frozen=True)
class Call:
    """One call of `module:function`, or of `module:Class.forward` or `module:Class.backward`.

    `args` has those that were given, by name, and the keys of `**kwargs` beside them. For a backward pass
    they are the forward's, and `gradients` has the backward's own.
    `guessed`, `source` and `witness` are as in a launch.
    """

    operator: str
    args: Mapping[str, CallValue]
    library: Library = "torch"
    gradients: tuple[CallValue, ...] = ()
    searches: tuple[Search, ...] = ()
    guessed: bool = False
    origin: Place | None = field(default=None, compare=False)
    source: str | None = field(default=None, compare=False)
    witness: bool = field(default=False, compare=False)


def arrays_of(call: Call) -> Iterator[CallArray]:
    def under(value: CallValue) -> Iterator[CallArray]:
        if isinstance(value, CallArray):
            yield value
        elif isinstance(value, Items | Fields):
            for part in value.values if isinstance(value, Items) else value.values.values():
                yield from under(part)

    for value in (*call.args.values(), *call.gradients):
        yield from under(value)


def map_call_arrays(call: Call, change: Callable[[CallArray], CallArray]) -> Call:
    def changed(value: CallValue) -> CallValue:
        if isinstance(value, Items):
            return replace(value, values=tuple(map(changed, value.values)))
        if isinstance(value, Fields):
            return replace(value, values={name: changed(part) for name, part in value.values.items()})
        return change(value) if isinstance(value, CallArray) else value

    args = {name: changed(value) for name, value in call.args.items()}
    return replace(call, args=args, gradients=tuple(map(changed, call.gradients)))
