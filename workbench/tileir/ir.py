"""Tile IR as a tree of operations."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from workbench.base.errors import Place
from workbench.tileir.errors import MalformedBytecode


@dataclass(frozen=True)
class Tile:
    """The type of a tile. `element` is "i32", "bf16" and so on, or "ptr" with a `pointee`."""

    element: str
    shape: tuple[int, ...] = ()
    pointee: str = ""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        element = f"ptr<{self.pointee}>" if self.pointee else self.element
        return "x".join([*map(str, self.shape), element])


@dataclass(frozen=True)
class Token:
    pass


@dataclass(frozen=True)
class TensorView:
    """The type of a view of an array. None stands for an extent or stride that an operand gives."""

    element: str
    shape: tuple[int | None, ...]
    strides: tuple[int | None, ...]


@dataclass(frozen=True)
class TiledView:
    """A partition, strided or gather-scatter view.

    Tile axis k runs along tensor axis `axes[k]`, and index n on it starts at element `n * steps[k]`.
    On `sparse_axis` the index is instead a tile with one position for each element.
    """

    tensor: TensorView
    tile_shape: tuple[int, ...]
    axes: tuple[int, ...]
    steps: tuple[int, ...]
    padding: Literal["zero", "neg_zero", "nan", "pos_inf", "neg_inf"] | None
    sparse_axis: int | None = None


Type = Tile | Token | TensorView | TiledView


@dataclass(eq=False, slots=True)
class Value:
    """An argument or a result. `slot` numbers the values of an entry from 0."""

    type: Type
    slot: int

    @property
    def tile(self) -> Tile:
        if not isinstance(self.type, Tile):
            raise MalformedBytecode("The Tile IR has a view or a token where a tile belongs.")
        return self.type

    @property
    def view(self) -> TiledView:
        if not isinstance(self.type, TiledView):
            raise MalformedBytecode("The Tile IR lacks a tiled view where one belongs.")
        return self.type


@dataclass(frozen=True)
class Bits:
    """A number in an attribute, as the bit pattern of `element`."""

    element: str
    bits: int


@dataclass(frozen=True)
class Predicate:
    """What `assume` promises: (divisor, every, along), (low, high) or a group size for each axis."""

    kind: Literal["div_by", "bounded", "same_elements"]
    numbers: tuple[int | None, ...]


@dataclass(eq=False, slots=True)
class Operation:
    """One operation of Tile IR.

    `groups` holds the operands by role. `places` is the chain of inlined calls, innermost first, and `place`
    the innermost of them that is in the kernel's own file. `offset` is where it starts in its function's
    code.
    """

    name: str
    results: tuple[Value, ...]
    groups: Mapping[str, tuple[Value, ...]]
    attributes: Mapping[str, Any]
    regions: tuple["Region", ...] = ()
    places: tuple[Place, ...] = ()
    place: Place | None = None
    offset: int = 0
    operands: tuple[Value, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.operands = sum(self.groups.values(), ())

    @property
    def result(self) -> Value:
        return self.results[0]

    def operand(self, role: str) -> Value:
        return self.groups[role][0]

    def optional(self, role: str) -> Value | None:
        return self.groups[role][0] if role in self.groups else None


@dataclass(frozen=True, eq=False)
class Region:
    """A block of operations. The last operation is `yield`, `continue`, `break` or `return`."""

    arguments: tuple[Value, ...]
    operations: tuple[Operation, ...]

    @property
    def terminator(self) -> Operation:
        return self.operations[-1]

    def walk(self) -> Iterator[Operation]:
        for operation in self.operations:
            yield operation
            for region in operation.regions:
                yield from region.walk()

    @cached_property
    def captures(self) -> frozenset[Value]:
        """The values from outside that the region uses."""
        used: set[Value] = set()
        defined = set(self.arguments)
        for operation in self.operations:
            used.update(operation.operands, *(region.captures for region in operation.regions))
            defined.update(operation.results)
        return frozenset(used - defined)


@dataclass(frozen=True)
class Global:
    type: Tile
    data: bytes


@dataclass(frozen=True, eq=False)
class Entry:
    """A kernel's function. `hints` maps a target ("default", "sm_90") to its hints."""

    body: Region
    slots: int
    hints: Mapping[str, Mapping[str, int]]
    place: Place | None = None
    globals: Mapping[str, Global] = field(default_factory=dict)


TERMINATORS = frozenset({"yield", "continue", "break", "return"})
LOADS = frozenset({"load_ptr_tko", "load_view_tko"})
STORES = frozenset({"store_ptr_tko", "store_view_tko"})
ATOMICS = frozenset({"atomic_rmw_tko", "atomic_cas_tko", "atomic_red_view_tko"})
WRITES = STORES | ATOMICS
ACCESSES = LOADS | WRITES
ACQUIRING, RELEASING = ("acquire", "acq_rel"), ("release", "acq_rel")
