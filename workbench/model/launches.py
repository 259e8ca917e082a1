"""One launch of a kernel, as the engine holds it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from workbench.base.errors import Place

Number = bool | int | float
Grid = tuple[int, int, int]


@dataclass(frozen=True)
class Fill:
    """An array's contents before the launch; with no field set, signed random values."""

    constant: Number | None = None
    data: tuple[Number, ...] | None = None
    range: tuple[Number, Number] | None = None
    mean: float | None = None
    std: float | None = None


@dataclass(frozen=True)
class ArraySpec:
    """An array argument. Strides and offset count elements; arrays with one `buffer` number share memory."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    buffer: int
    offset: int = 0
    fill: Fill = Fill()


def contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step)
        step *= max(extent, 1)
    return tuple(reversed(strides))


Argument = Number | ArraySpec | tuple[ArraySpec, ...]


@dataclass(frozen=True)
class Launch:
    """One call of a kernel.

    `args` goes by parameter name. A hint that `hints` lacks keeps the decorator's value.
    `guessed` marks a launch that was inferred from the kernel's source. `source` is the kernel's file,
    as the record gives it, for a module that cannot be found by its name alone.
    A `witness` was found by the checks and not given by anybody, so the port need not serve it.
    """

    kernel: str
    grid: Grid
    args: Mapping[str, Argument]
    hints: Mapping[str, int] = field(default_factory=dict)
    origin: Place | None = field(default=None, compare=False)
    guessed: bool = False
    source: str | None = field(default=None, compare=False)
    witness: bool = field(default=False, compare=False)


def map_arrays(launch: Launch, change: Callable[[ArraySpec], ArraySpec]) -> Launch:
    def changed(value: Argument) -> Argument:
        if isinstance(value, ArraySpec):
            return change(value)
        return tuple(map(change, value)) if isinstance(value, tuple) else value

    return replace(launch, args={name: changed(value) for name, value in launch.args.items()})


def without_contents(launch: Launch) -> Launch:
    return map_arrays(launch, lambda spec: replace(spec, fill=Fill()))
