"""One side of one launch, compiled and bound: all that the interpreter or a GPU needs to run it."""

from dataclasses import dataclass

from workbench.model.launches import Grid, Number

DEFAULT_OPT_LEVEL = 3


@dataclass(frozen=True)
class Pointer:
    """The address of the first element of the launch's array `array`, plus `offset` elements."""

    array: str
    offset: int = 0


@dataclass(frozen=True)
class Table:
    """The address of an int64 table for the list `arrays`: per item a row of pointer, shape, strides."""

    arrays: str


@dataclass(frozen=True)
class Scalar:
    """A number that an entry is given. `dtype` is named as in launch records ("int32", "float32", "bool")."""

    dtype: str
    value: Number


Binding = Pointer | Table | Scalar


@dataclass(frozen=True)
class Program:
    """Tile IR that is ready to launch.

    `arguments` has one binding for each parameter of the entry `symbol`, in order.
    `opt_level` is for the assembler, since bytecode has no place for it.
    """

    bytecode: bytes
    symbol: str
    grid: Grid
    arguments: tuple[Binding, ...]
    opt_level: int = DEFAULT_OPT_LEVEL
