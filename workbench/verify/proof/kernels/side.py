"""The state of one side's block, and where the original and the port are treated differently."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.tileir import ir
from workbench.tileir.analysis import Node, ValueOrigins
from workbench.verify.proof.kernels.elementwise import Arithmetic
from workbench.verify.proof.kernels.instance import Passed
from workbench.verify.proof.kernels.memory import SymbolicAccess, View
from workbench.verify.proof.kernels.tiles import Shape, SymbolicTile
from workbench.verify.proof.results import NoProof, Site
from workbench.verify.proof.symbolic.solver import Solver
from workbench.verify.proof.symbolic.terms import Bounds, Formula

# A token is None, and so is a value that nothing needs.
Value = SymbolicTile | View | None


@dataclass(frozen=True, eq=False)
class RegionExit:
    """The terminator by which a block leaves a region where `guard` holds."""

    kind: str
    guard: Formula
    values: Sequence[Value]


@dataclass(frozen=True, eq=False)
class Combination:
    """An operation on whole tiles. Those of one `kind` give equal results for equal operands."""

    operation: ir.Operation
    kind: Hashable
    operands: Sequence[SymbolicTile]


@dataclass(eq=False)
class SymbolicBlock:
    """What a side starts from: its entry, the entry's arguments, and its place in its grid."""

    entry: ir.Entry
    arguments: Sequence[Passed]
    ids: Sequence[Formula]
    grid: Sequence[Formula]
    flow: ValueOrigins = field(init=False)

    def __post_init__(self) -> None:
        self.flow = ValueOrigins(self.entry)


class ProofSide(ABC):
    """One side's block. `origins` has the operation that first gave each term."""

    def __init__(self, solver: Solver, block: SymbolicBlock, live: set[Node]) -> None:
        self.solver, self.terms, self.block, self.live = solver, solver.terms, block, live
        self.guard, self.version = self.terms.true, ""
        self.values: dict[ir.Value, Any] = {}
        self.origins: dict[Formula, ir.Operation] = {}
        self.written: set[str] = set()

    @abstractmethod
    def unproved(self, reason: str, operation: ir.Operation) -> NoProof: ...

    @abstractmethod
    def promise(self, claim: Formula | None, operation: ir.Operation, words: str) -> None:
        """The block is undefined unless the claim holds under the guard. None is one that is not followed."""

    @abstractmethod
    def takes_to_fit(
        self, operation: ir.Operation, term: Formula, bounds: Bounds, guard: Formula
    ) -> bool: ...

    @abstractmethod
    def access(self, access: SymbolicAccess) -> SymbolicTile | None: ...

    @abstractmethod
    def combine(self, combination: Combination) -> str:
        """The name of its results."""

    @abstractmethod
    def loop(self, operation: ir.Operation) -> Sequence[Value]: ...

    @abstractmethod
    def region(self, region: ir.Region) -> list[RegionExit]: ...

    def uniform(self, element: str, shape: Shape, term: Formula) -> SymbolicTile:
        return SymbolicTile(self.terms, element, shape, lambda _: term)

    def arithmetic(self, operation: ir.Operation) -> Arithmetic:
        return Arithmetic(self.solver, self.guard, lambda *claim: self.takes_to_fit(operation, *claim))

    def divisor(self, operation: ir.Operation) -> Formula | None:
        """In any lane, if this is a division of integers."""
        if operation.name not in ("divi", "remi"):
            return None
        tile: SymbolicTile = self.values[operation.operand("y")]
        return self.arithmetic(operation).read(tile.anywhere, tile.element)

    def number(self, operation: ir.Operation, value: ir.Value, signed: bool = True) -> Formula:
        return self.arithmetic(operation).read(self.values[value].at(()), value.tile.element, signed)


def site_of(operation: ir.Operation | None) -> Site | None:
    return Site(operation.name, operation.place) if operation else None
