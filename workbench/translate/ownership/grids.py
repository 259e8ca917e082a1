"""The grids that a port may launch: the caller's, or that split where the kernel divides a block id."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from workbench.translate import symbols
from workbench.translate.ownership import ranges
from workbench.translate.ownership.output_uses import LauncherConditions, OutputUse, equal
from workbench.translate.ownership.polynomials import ONE, ZERO, Poly, divide, on_host
from workbench.translate.ownership.survey import OperationSite
from workbench.translate.symbols import known

_MOST_BLOCKS = 65_535


@dataclass(frozen=True)
class Digit:
    """`ct.bid(axis) % above // below`, which is the block's id along one axis of the launched grid."""

    axis: int
    below: Poly = ONE
    above: Poly | None = None

    @property
    def count(self) -> Poly:
        total = self.above or ranges.blocks(self.axis)
        return divide(total, self.below) or on_host("floordiv", total, self.below)

    @property
    def value(self) -> Poly:
        own = Poly.of(ranges.block_id(self.axis, self.below))
        return own - Poly.of(ranges.block_id(self.axis, self.above)) * self.count if self.above else own


# For each axis of the launched grid; None where the kernel never asks for the block's id.
Grid = tuple[Digit | None, Digit | None, Digit | None]


def is_split(grid: Grid) -> bool:
    return any(digit and digit.above for digit in grid)


def candidates(asked: Collection[int], uses: Sequence[OutputUse]) -> Iterator[Grid]:
    """Splitting keeps the order in which blocks start, on which caches and load balance depend."""
    x, y, z = (Digit(axis) if axis in asked else None for axis in range(3))
    yield x, y, z
    ids = (atom for use in uses for index in use.indices for atom in ranges.block_ids(index.block))
    cuts = list(dict.fromkeys(cut for cut in map(ranges.block_of, ids) if cut[1] != ONE))
    for chosen in (each for count in (1, 2) for each in itertools.permutations(cuts, count)):
        digits: list[Digit | None] = []
        for axis in sorted(asked):
            steps = [ONE, *(divisor for along, divisor in chosen if along == axis)]
            digits += [Digit(axis, *pair) for pair in itertools.zip_longest(steps, steps[1:])]
        is_chain = all(divide(digit.above, digit.below) for digit in digits if digit and digit.above)
        if is_chain and len(digits) <= 3:
            x, y, z = [*digits, None][:3]
            yield x, y, z


def require_split(grid: Grid, conditions: LauncherConditions, site: OperationSite) -> None:
    for axis in range(3):
        own = [digit for digit in grid if digit and digit.axis == axis]
        if not own:
            conditions.require(equal(ranges.blocks(axis), ONE), f"axis {axis} of the grid must be 1", [site])
        elif (last := own[-1].below) != ONE:
            reason = f"axis {axis} of the grid must be a multiple of {last.sym}"
            conditions.require(equal(on_host("mod", ranges.blocks(axis), last), ZERO), reason, [site])
    for digit in filter(None, grid[1:]):
        fits = symbols.apply("le", digit.count.sym, known(_MOST_BLOCKS))
        # The launcher's `regrid` makes this check.
        conditions.copy().require(fits, f"{digit.count.sym} must be at most {_MOST_BLOCKS}", [site])


def shares(block: Poly, grid: Grid) -> dict[int, Poly] | None:
    """By axis of the launched grid: how many elements each block is further on. None if it is irregular."""
    found = {}
    for slot, digit in enumerate(grid):
        if digit and (share := block.coefficient(ranges.block_id(digit.axis, digit.below))):
            found[slot] = share
            block -= digit.value * share
    return found if not block and all(share.sign > 0 for share in found.values()) else None
