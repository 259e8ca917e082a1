"""Accesses, through pointers or views, as an offset and a mask for each lane."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workbench.tileir import ir
from workbench.verify.proof.kernels.tiles import Lane, SymbolicTile, kind_of
from workbench.verify.proof.launcher.arguments import SymbolicArray
from workbench.verify.proof.symbolic.solver import Solver
from workbench.verify.proof.symbolic.terms import Formula, by_age

_MOST_CASES = 10


@dataclass(frozen=True, eq=False)
class View:
    base: SymbolicTile
    shape: tuple[Formula, ...]
    strides: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class SymbolicAccess:
    """One access of one side. `operands` has what it writes or compares. A `padding` of None is undetermined.

    `version` names the state of memory before it.
    """

    operation: ir.Operation
    guard: Formula
    array: SymbolicArray
    element: str
    offsets: SymbolicTile
    mask: SymbolicTile
    operands: Mapping[str, SymbolicTile]
    padding: SymbolicTile | None
    version: str

    @property
    def is_effect(self) -> bool:
        return is_effect(self.operation)

    def contents(self) -> SymbolicTile:
        """What memory holds at the offsets, whatever the mask."""
        name, (sort, bounds) = ("memory", self.array.name, self.element, self.version), kind_of(self.element)
        terms, offsets = self.guard.terms, self.offsets
        return SymbolicTile(
            terms,
            self.element,
            offsets.shape,
            lambda lane: terms.call(name, sort, [offsets.at(lane)], bounds),
        )


def is_effect(operation: ir.Operation) -> bool:
    """Whether it writes, or reads what other blocks may be writing."""
    return operation.name in ir.WRITES or (
        operation.name in ir.LOADS and operation.attributes["order"] != "weak"
    )


def masked(mask: SymbolicTile, values: SymbolicTile, padding: SymbolicTile) -> SymbolicTile:
    def compute(lane: Lane) -> Formula:
        return mask.at(lane).choose(values.at(lane), padding.at(lane))

    return SymbolicTile(values.terms, values.element, values.shape, compute)


def _by_stride(offset: Formula, strides: Sequence[Formula]) -> tuple[list[Formula], Formula]:
    """What multiplies each stride that is a variable, and what is left."""
    indices, rest = [], offset
    for stride in strides:
        index, rest = rest.by_factor(stride)
        indices.append(index)
    return indices, rest


def indices_of(offset: Formula, array: SymbolicArray) -> list[Formula] | None:
    """The index along each axis, if the offset has the form of their sum with the strides."""
    rank = array.rank.value
    indices, rest = _by_stride(offset, array.strides[:rank])
    unit = [axis for axis in range(rank) if array.strides[axis] is offset.terms.of(1)]
    if unit:
        indices[max(unit, key=lambda axis: array.shape[axis].high)] = rest
    return indices if unit or rest is offset.terms.of(0) else None


def is_inside(offset: Formula, array: SymbolicArray) -> Formula:
    """Enough for the offset to be that of an element."""
    if (indices := indices_of(offset, array)) is None:
        return offset.terms.false
    return offset.terms.all(i.within(0, extent - 1) for i, extent in zip(indices, array.shape, strict=False))


def is_zero(
    solver: Solver, difference: Formula, array: SymbolicArray, guard: Formula, depth: int = 0
) -> bool:
    """Of two offsets. The strides are taken out where that can be done, since products are hard to solve."""
    symbols = sum(stride.symbols for stride in array.strides)
    factors = sorted({factor for product in difference.polynomial() for factor in product}, key=by_age)
    strides = [factor for factor in factors if factor.symbols & symbols]
    indices, rest = _by_stride(difference, strides)
    by_axis = difference.terms.all(part.equals(0) for part in (*indices, rest))
    if solver.glance(by_axis, guard):
        return True
    if depth == _MOST_CASES:
        return False
    if not (choices := [stride for stride in strides if stride.op == "if"]):
        # Where axes were folded into one, a stride is a multiple of the next.
        axes = zip(array.shape, array.strides, strict=True)
        for outer, (extent, inner) in itertools.product(strides, [*axes][: array.rank.value]):
            is_multiple = outer is not inner and solver.glance(outer.equals(extent * inner), guard)
            if is_multiple and is_zero(
                solver, _with(difference, outer, extent * inner), array, guard, depth + 1
            ):
                return True
        return solver.proves(by_axis | difference.equals(0), guard)
    test, *arms = choices[0].args
    return all(
        solver.glance(~case, guard)
        or is_zero(solver, _with(difference, choices[0], arm), array, guard & case, depth + 1)
        for case, arm in zip((test, ~test), arms, strict=True)
    )


def _with(total: Formula, old: Formula, new: Formula) -> Formula:
    terms = total.terms
    products = total.polynomial().items()
    return sum(
        (terms.product(new if f is old else f for f in factors) * n for factors, n in products), terms.of(0)
    )


def reaches_its_array(access: SymbolicAccess, end: int) -> Formula:
    """Whether its first lane, or its last, meets an element of the array."""
    terms = access.guard.terms
    lane = tuple(terms.of(end % extent) for extent in access.offsets.shape)
    offset = access.offsets.at(lane)
    inside = terms.true if indices_of(offset, access.array) is None else is_inside(offset, access.array)
    return access.mask.at(lane) & inside
