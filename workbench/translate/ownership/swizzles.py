"""Recognises a walk over all tiles of a matrix, as matrix products make it, for a `MappedPartitionMut`.

Which block takes which tile changes no result, so any such walk can give way to the support crate's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench.translate import symbols
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership import ranges
from workbench.translate.ownership.output_uses import LauncherConditions, OutputUse, equal
from workbench.translate.ownership.polynomials import ONE, ZERO, Atom, Poly, divide, on_host
from workbench.translate.ownership.ranges import extreme, quotient, remainder
from workbench.translate.ownership.survey import Loop, Survey
from workbench.translate.symbols import extent_of


@dataclass(frozen=True)
class TileWalk:
    """A walk over a matrix: the block's tiles have these `coordinates`, of `counts` along each axis.

    They are numbered by `ct.bid(0)`, or by the index of `loop`; `band` rows are walked together.
    """

    coordinates: tuple[Poly, ...]
    counts: tuple[Poly, ...]
    band: Poly
    loop: Loop | None
    # How many numbers each matrix takes.
    per_matrix: Poly
    # The axis of the grid that numbers the matrices, if the walk itself does not.
    batch_axis: int | None = None


def find_walk(use: OutputUse, found: Survey) -> TileWalk | None:
    coordinates = tuple(index.number.poly for index in use.indices)
    if use.op.code != Opcode.STORE or use.op.options.get("axes") or len(coordinates) not in (2, 3):
        return None
    first = Poly.of(ranges.block_id(0))
    numbers: list[tuple[Poly, Loop | None, Poly]] = [(first, None, ranges.blocks(0))]
    numbers += [
        (first + Poly.of(counter) * loop.step, loop, loop.stop)
        for counter, loop in found.loops.items()
        if loop.start == first and loop.stop.on_host and loop.step.on_host and loop.scope.parent is None
    ]
    *batch, row, column = coordinates
    for number, loop, total in numbers:
        for in_matrix, size, batch_axis in _matrices(batch, number, total):
            for counts, band in _orders(row, column, in_matrix, size):
                matrices = ranges.blocks(batch_axis) if batch_axis else on_host("floordiv", total, size)
                return TileWalk(
                    coordinates, (*[matrices for _ in batch], *counts), band, loop, size, batch_axis
                )
    return None


def _atoms(poly: Poly) -> Iterator[Atom]:
    """Also those inside others."""
    for atom in sorted(poly.atoms, key=lambda each: each.age):
        yield atom
        for part in atom.key:
            yield from _atoms(part) if isinstance(part, Poly) else []


def _divisors(poly: Poly) -> list[Poly]:
    """The values of the launch by which anything inside is divided."""
    divisors = (atom.key[1] for atom in _atoms(poly) if atom.kind in ("block", "quotient", "remainder"))
    return [each for each in divisors if isinstance(each, Poly) and each.on_host]


def _matrices(batch: list[Poly], number: Poly, total: Poly) -> Iterator[tuple[Poly, Poly, int | None]]:
    """The number within one matrix, and how many there are of those."""
    if not batch:
        yield number, total, None
        return
    for axis in (1, 2):
        if batch[0] == Poly.of(ranges.block_id(axis)) and number == Poly.of(ranges.block_id(0)):
            yield number, total, axis
    for size in _divisors(batch[0]):
        if batch[0] == quotient(number, size):
            yield remainder(number, size), size, None


def _orders(row: Poly, column: Poly, number: Poly, size: Poly) -> Iterator[tuple[tuple[Poly, Poly], Poly]]:
    """The counts of rows and columns, and the band, if these are the coordinates of tile `number`."""
    for slow, fast, flip in ((row, column, 1), (column, row, -1)):
        for width in _divisors(slow):
            if (slow, fast) == (quotient(number, width), remainder(number, width)):
                down, across = [on_host("floordiv", size, width), width][::flip]
                yield (down, across), ONE if flip == 1 else down
            for height, count, other in _bands(slow, width):
                first = quotient(number, width) * height
                rows, within = extreme("min", count - first, height), remainder(number, width)
                ways = first + remainder(within, rows), first + remainder(number, rows)
                if slow in ways and fast == quotient(within, rows):
                    down, across = [count, other][::flip]
                    yield (down, across), height


def _bands(row: Poly, tiles_in_band: Poly) -> Iterator[tuple[Poly, Poly, Poly]]:
    """Guesses for the band's height and the two counts, from `min(rows - first, height)`."""
    for atom in (each for each in _atoms(row) if each.kind == "min"):
        height, left = atom.key
        assert isinstance(height, Poly) and isinstance(left, Poly)
        if height.on_host and (columns := divide(tiles_in_band, height)):
            yield height, left.without(left.atoms), columns


@dataclass(frozen=True)
class GroupedOrder:
    """Blocks that take a matrix's tiles in bands. As long as there are tiles, each gets another one.

    `parts` gives the atoms of the kernel's own arithmetic in terms of the tile's `row` and `column`.
    """

    row: Atom
    column: Atom
    counts: tuple[Poly, Poly]
    band: Poly
    parts: tuple[tuple[Atom, Poly], ...]

    def applied(self, poly: Poly) -> Poly:
        for atom, value in self.parts:
            if factor := poly.coefficient(atom):
                poly = poly.without([atom]) + factor * value
        return poly


def grouped_order(found: Survey) -> GroupedOrder | None:
    """The order in which `ct.bid(0)` numbers the tiles, wherever the kernel works that out."""
    number = Poly.of(ranges.block_id(0))
    atoms = dict.fromkeys(atom for each in found.numbers.values() for atom in each.poly.atoms)
    for atom in (each for each in atoms if each.kind == "remainder"):
        for width in _divisors(Poly.of(atom)):
            for height, count, other in _bands(Poly.of(atom), width):
                first, within = quotient(number, width) * height, remainder(number, width)
                rows = extreme("min", count - first, height)
                if atom.key in ((within, rows), (number, rows)):
                    row = Atom("row", (count,), (ZERO,), (count - 1,), age=-1)
                    column = Atom("column", (other,), (ZERO,), (other - 1,), age=-2)
                    parts = (atom, Poly.of(row) - first), (Atom("quotient", (within, rows)), Poly.of(column))
                    return GroupedOrder(row, column, (count, other), height, parts)
    return None


def require_walk(
    walk: TileWalk, name: str, uses: Sequence[OutputUse], conditions: LauncherConditions
) -> None:
    sites, total = [use.site for use in uses], ONE
    for axis, (count, index) in enumerate(zip(walk.counts, uses[0].indices, strict=True)):
        tiles = on_host("cdiv", Poly.of(extent_of(name, axis)), index.size)
        reason = f"{tiles.sym} must be {count.sym}"
        if index.size == ONE:
            reason = f"{name}.shape[{axis}] must be the kernel's batch size"
        conditions.require(equal(count, tiles), reason, sites)
        total = total * count if axis or not walk.batch_axis else total
    walked = walk.loop.stop if walk.loop else ranges.blocks(0)
    conditions.require(equal(walked, total), f"the blocks must walk all the tiles of {name}", sites)
    if walk.per_matrix != walked:
        reason = f"{walk.per_matrix.sym} must be the number of tiles in a matrix of {name}"
        conditions.require(equal(walk.per_matrix, walk.counts[-2] * walk.counts[-1]), reason, sites)
    if walk.loop:
        reason = f"axis 0 of the grid must be {walk.loop.step.sym}, which is the loop's step"
        one_round = symbols.apply("le", walked.sym, on_host("min", ranges.blocks(0), walk.loop.step).sym)
        conditions.require(
            symbols.any_of([equal(ranges.blocks(0), walk.loop.step), one_round]), reason, sites
        )
    for axis in {1, 2} - {walk.batch_axis}:
        conditions.require(equal(ranges.blocks(axis), ONE), f"axis {axis} of the grid must be 1", sites)
    elements = symbols.product([index.size.sym for index in uses[0].indices])
    conditions.require(symbols.apply("gt", elements, symbols.ONE), "a tile must have several elements", sites)
    conditions.require(
        symbols.apply("gt", walk.band.sym, symbols.ZERO), f"{walk.band.sym} must be positive", sites
    )
