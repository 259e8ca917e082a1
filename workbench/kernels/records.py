"""One launch of a kernel, as the engine holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.errors import Place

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
    """Strides and offset count elements; arrays with one `buffer` number share memory."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    buffer: int
    offset: int = 0
    fill: Fill = Fill()


Argument = Number | ArraySpec | tuple[ArraySpec, ...]


@dataclass(frozen=True)
class Launch:
    """`args` goes by parameter name. Empty `hints` leave the decorator's in force."""

    kernel: str
    grid: Grid
    args: Mapping[str, Argument]
    hints: Mapping[str, int] = field(default_factory=dict)
    origin: Place | None = field(default=None, compare=False)
