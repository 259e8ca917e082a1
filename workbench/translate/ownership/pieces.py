"""Finds axes under which each block's share of an output is a piece, as the support crate deals them out.

The entry sees at most three axes, and axis k is cut along axis k of the grid. So the array's own axes are
split and folded into runs until that fits. The cheapest way that all launches allow is taken.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.model.launches import ArraySpec, Launch, contiguous_strides
from workbench.translate import symbols
from workbench.translate.ownership import grids, ranges
from workbench.translate.ownership.grids import Digit, Grid, shares
from workbench.translate.ownership.output_uses import LauncherConditions, OutputUse, at_most, equal
from workbench.translate.ownership.polynomials import ONE, ZERO, Atom, Poly, divide, on_host
from workbench.translate.ownership.scopes import Unproved
from workbench.translate.symbols import FALSE, Sym, any_of, evaluate, extent_of, holds

# An axis of the array, and a level within it if it is split.
Part = tuple[int, int]
# In units of one condition for the launcher.
_COMPILED_FOR_EACH_SIZE, _FITS_BY_CHANCE = 2, 100
NO_OVERLAP = "blocks must not overlap"


@dataclass(frozen=True)
class FoldedAxis:
    """Parts that are one axis to the entry. Its index and tile size are those of the array's axis `carrier`.

    A block's piece has `piece` elements along `slot` of the grid. Folded axes multiply a tile by `widening`.
    """

    parts: tuple[Part, ...]
    carrier: int | None
    extent: Poly
    block: Poly = ZERO
    slot: int | None = None
    piece: Poly = ZERO
    widening: Poly = ONE


@dataclass(frozen=True)
class Cut:
    """A way to cut an output. `runs` are the entry's axes; the array's split at `splits`, outermost first."""

    runs: tuple[FoldedAxis, ...]
    splits: tuple[tuple[int, Poly], ...]
    conditions: LauncherConditions
    uses: Sequence[OutputUse]
    cost: int = 0

    @property
    def groups(self) -> list[list[int]]:
        numbered = sorted(part for run in self.runs for part in run.parts)
        return [[numbered.index(part) for part in run.parts] for run in self.runs]

    @property
    def numbered_splits(self) -> list[tuple[int, Sym]]:
        """Each one moves the later axes up."""
        return [(axis + done, length.sym) for done, (axis, length) in enumerate(self.splits)]


@dataclass(frozen=True)
class Cutter:
    name: str
    uses: Sequence[OutputUse]
    grid: Grid
    constants: Collection[str]

    def cut(self, conditions: LauncherConditions) -> Cut:
        """Raises Unproved with the reason for which the likeliest way failed."""
        start = self._joined_digits(Cut(tuple(self._axes()), (), conditions.copy(), self.uses))
        found: list[Cut] = []
        failures: list[Unproved] = []
        for split in self._splits(start, failures):
            for folded in self._folds(split, failures):
                try:
                    found.append(self._placed(folded))
                except Unproved as failure:
                    failures.append(failure)
        if not found:
            followed = {
                ranges.block_of(atom)[0] for run in start.runs for atom in ranges.block_ids(run.block)
            }
            for digit in (digit for digit in self.grid if digit and digit.axis not in followed):
                self._require_first_only(digit)
            raise failures[0] if failures else self._fail("it would need more than three axes")
        return min(found, key=lambda cut: cut.cost + len(cut.conditions.needs))

    def _fail(self, why: str, use: OutputUse | None = None) -> Unproved:
        place = (use or self.uses[0]).site.place
        return Unproved(f"`{self.name}` cannot be cut into a piece for each block: {why}", place)

    def _require(self, cut: Cut, condition: Sym, reason: str) -> None:
        cut.conditions.require(condition, reason, [use.site for use in self.uses])

    def _axes(self) -> Iterator[FoldedAxis]:
        for axis, first in enumerate(self.uses[0].indices):
            if other := next((use for use in self.uses if use.indices[axis].block != first.block), None):
                raise self._fail(f"along axis {axis}, this access lies elsewhere than the first", other)
            extent = Poly.of(extent_of(self.name, axis))
            yield FoldedAxis(((axis, 0),), axis, extent, first.block)

    def _is_unit(self, run: FoldedAxis) -> bool:
        """Whether every access takes just the first element of the block's share."""
        indices = [] if run.carrier is None else [use.indices[run.carrier] for use in self.uses]
        return run.widening == ONE and all(not i.local and not i.turn and i.size == ONE for i in indices)

    def _joined_digits(self, cut: Cut) -> Cut:
        """`[bid // H, bid % H]` is `bid` along both axes as one, if the second has the extent `H`."""
        for high, low in itertools.permutations(cut.runs, 2):
            for atom in ranges.block_ids(high.block):
                axis, divisor = ranges.block_of(atom)
                if any(digit and (digit.axis, digit.below) == (axis, divisor) for digit in self.grid):
                    continue
                width = (low.block.coefficient(atom) or ZERO) * -1
                is_digit = width.sign > 0 and _is_remainder(low.block, atom, width)
                if high.block.coefficient(atom) == ONE and is_digit and self._is_unit(high):
                    self._require(cut, equal(low.extent, width), f"{low.extent.sym} must be {width.sym}")
                    block, extent = high.block * width + low.block, high.extent * low.extent
                    run = FoldedAxis(high.parts + low.parts, low.carrier, extent, block)
                    cost = cut.cost + _FITS_BY_CHANCE * _is_padded(width)
                    return self._joined_digits(replace(_with(cut, [high, low], [run]), cost=cost))
        return cut

    def _splits(self, cut: Cut, failures: list[Unproved]) -> Iterator[Cut]:
        """Gives each run at most one axis of the grid."""
        run = next((run for run in cut.runs if run.block and run.slot is None), None)
        if run is None:
            yield cut
            return
        found = shares(run.block, self.grid)
        if found is None:
            raise self._fail("the blocks' indices are not evenly spaced")
        for order, ends_whole in itertools.product(itertools.permutations(found.items()), (False, True)):
            levels: list[tuple[int | None, Poly]] = [*order, *([(None, ZERO)] if ends_whole else [])]
            if ends_whole and order[-1][1].is_made_of(self.constants):
                continue
            try:
                split = self._split(replace(cut, conditions=cut.conditions.copy()), run, levels)
            except Unproved as failure:
                failures.append(failure)
                continue
            yield from self._splits(split, failures)

    def _split(self, cut: Cut, run: FoldedAxis, levels: list[tuple[int | None, Poly]]) -> Cut:
        *outer, (slot, piece) = levels
        if outer and len(run.parts) > 1:
            raise self._fail("an axis would have to be both folded and split")
        axis, runs, rest, extent = run.parts[0][0], [], run.block, run.extent
        for level, (along, length) in enumerate(outer):
            digit = None if along is None else self.grid[along]
            assert digit is not None
            rest -= digit.value * length
            runs.append(
                FoldedAxis(((axis, level),), None, on_host("cdiv", extent, length), slot=along, piece=ONE)
            )
            self._stay_within(cut, run, rest, length, unless=at_most(extent, length) if not level else FALSE)
            extent = on_host("min", extent, length)
        last = replace(run, extent=extent, slot=slot, piece=piece, block=ZERO)
        last = replace(last, parts=((axis, len(outer)),)) if outer else last
        if slot is not None:
            self._stay_within(cut, run, ZERO, piece)
            self._check_turns(cut, run, slot, is_split=bool(outer))
        elif any(use.indices[axis].turn for use in self.uses):
            raise self._fail("a loop deals out an axis that must be split")
        lengths = [length for _, length in levels if length]
        unsure = sum(divide(*pair) is None for pair in itertools.pairwise(lengths))
        splits = sorted((*cut.splits, *((axis, length) for _, length in outer)), key=lambda each: each[0])
        return replace(_with(cut, [run], [*runs, last]), splits=tuple(splits), cost=cut.cost + unsure)

    def _stay_within(self, cut: Cut, run: FoldedAxis, start: Poly, length: Poly, unless: Sym = FALSE) -> None:
        assert run.carrier is not None
        for use in self.uses:
            index = use.indices[run.carrier]
            end = start + (index.local + 1) * index.size
            ends_inside = any_of([at_most(end, length, use, alike=not start), unless])
            starts_inside = at_most(index.local * -1, ZERO, use)
            if FALSE in (ends_inside, starts_inside) or not ranges.most(end, use.facts):
                raise self._fail(
                    f"nothing keeps this index along axis {run.carrier} in the block's share", use
                )
            reason = f"{NO_OVERLAP} in {self.name}"
            for condition in (ends_inside, starts_inside):
                cut.conditions.require(condition, reason, [use.site])
            cut.conditions.require_bounded(index.local, use, length)

    def _check_turns(self, cut: Cut, run: FoldedAxis, slot: int, is_split: bool) -> None:
        digit = self.grid[slot]
        assert run.carrier is not None and digit is not None
        for use in self.uses:
            if turn := (index := use.indices[run.carrier]).turn:
                if is_split or digit.above or digit.below != ONE:
                    raise self._fail("a loop deals out an axis that must be split", use)
                in_step = any_of([equal(digit.count, index.lap), at_most(Poly.of(turn), ZERO)])
                reason = f"axis {digit.axis} of the grid must be {index.lap.sym}, which is the loop's step"
                cut.conditions.require(in_step, reason, [use.site])

    def _folds(self, cut: Cut, failures: list[Unproved]) -> Iterator[Cut]:
        """Folds whole axes into others, until the rest find room along axes that the grid does not use."""
        whole = [run for run in cut.runs if run.slot is None]
        if len(whole) <= self.grid.count(None):
            yield cut
            return
        for low, high in itertools.product(whole, cut.runs):
            try:
                if high is not low and (folded := self._fold(cut, high, low)):
                    yield from self._folds(folded, failures)
            except Unproved as failure:
                failures.append(failure)

    def _fold(self, cut: Cut, high: FoldedAxis, low: FoldedAxis) -> Cut | None:
        cut = replace(cut, conditions=cut.conditions.copy())
        run = replace(high, parts=high.parts + low.parts, extent=high.extent * low.extent)
        assert low.carrier is not None
        lows = [(use, use.indices[low.carrier]) for use in self.uses]
        if high.piece == ONE and self._is_unit(high):
            # The piece ends where the axis did, so lanes and tiles are clipped as before.
            for use, index in lows:
                if use.is_tile and index.local:
                    reason = f"each tile of {self.name} must begin inside axis {low.carrier}"
                    inside = at_most(index.local * index.size * low.widening + 1, low.extent, use)
                    for condition in (inside, at_most(index.local * -1, ZERO, use)):
                        cut.conditions.require(condition, reason, [use.site])
                    cut.conditions.require_bounded(index.local, use, low.extent)
            run = replace(run, carrier=low.carrier, piece=low.extent, widening=low.widening)
            return _with(cut, [high, low], [run])
        size = lows[0][1].size
        is_full = low.widening == ONE and all(not index.local and index.size == size for _, index in lows)
        follows = high.carrier is not None and all(
            index.position == use.indices[high.carrier].position + 1 for use, index in lows
        )
        if not is_full or not (size == ONE or follows):
            return None
        self._require(cut, equal(low.extent, size), f"{low.extent.sym} must be {size.sym}")
        run = replace(run, piece=high.piece * size, widening=high.widening * size)
        return replace(_with(cut, [high, low], [run]), cost=cut.cost + 1)

    def _require_first_only(self, digit: Digit) -> None:
        """For an axis of the grid that no index follows."""
        if not all(at_most(digit.value, ZERO, use) == symbols.TRUE for use in self.uses):
            raise self._fail(f"the index is not seen to follow `ct.bid({digit.axis})`")

    def _placed(self, cut: Cut) -> Cut:
        whole = [run for run in cut.runs if run.slot is None]
        runs = []
        for slot, digit in enumerate(self.grid):
            owners = [run for run in cut.runs if run.slot == slot]
            if len(owners) > 1:
                raise self._fail("two of its axes follow one block index")
            if digit and not owners:
                self._require_first_only(digit)
                owners = [FoldedAxis((), None, ONE, slot=slot, piece=ONE)]
            runs += owners or [whole.pop(0) if whole else FoldedAxis((), None, ONE)]
        while not runs[-1].parts and runs[-1].slot is None:
            runs.pop()
        cut = replace(cut, runs=tuple(runs))
        launches = cut.conditions.reaching([use.site for use in self.uses])
        # Axes of extent 1 fold whatever their strides, so other launches are better served by neighbours.
        doubts = [self._doubts(cut, launch) for launch in launches] or [_reorderings(cut)]
        varying = sum(not run.piece.is_made_of(self.constants) for run in runs)
        return replace(cut, cost=cut.cost + _FITS_BY_CHANCE * max(doubts) + _COMPILED_FOR_EACH_SIZE * varying)

    def _doubts(self, cut: Cut, launch: Launch) -> int:
        """Does as the launcher will. Counts the folds that only an extent of 1 allows."""
        spec = launch.args[self.name]
        assert isinstance(spec, ArraySpec)
        axes = list(zip(spec.shape, spec.strides, strict=True))
        axes += [(1, 0)] * (len(self.uses[0].indices) - len(axes))
        sizes = [run.piece.sym for run in cut.runs if run.slot is not None]
        if not all(_is_size(size, launch) for size in (*sizes, *(each.sym for _, each in cut.splits))):
            raise self._fail("in one launch the pieces would be empty or too large")
        for axis, length in cut.numbered_splits:
            (extent, stride), size = axes[axis], min(evaluate(length, launch), axes[axis][0])
            if size < 1 or extent % size:
                raise self._fail(f"a launch's extent {extent} is no multiple of {length}")
            axes[axis : axis + 1] = [(extent // size, stride * size), (size, stride)]
        is_repeated = any(not digit and size > 1 for digit, size in zip(self.grid, launch.grid, strict=True))
        if is_repeated and not grids.is_split(self.grid):
            raise self._fail("a launch has several blocks that do the same")
        doubts = _reorderings(cut) if spec.strides == contiguous_strides(spec.shape) else 0
        for group in cut.groups:
            members = [axes[axis] for axis in group]
            if _gaps([member for member in members if member[0] > 1]):
                raise self._fail("the strides of a launch do not let its axes be folded")
            doubts += _gaps(members)
        return doubts


def _with(cut: Cut, old: Sequence[FoldedAxis], new: Sequence[FoldedAxis]) -> Cut:
    runs = [run for run in cut.runs if run not in old] + list(new)
    return replace(cut, runs=tuple(sorted(runs, key=lambda run: run.parts[-1])))


def _is_size(size: Sym, launch: Launch) -> bool:
    """Under a run-time `if`, it need not even have a value."""
    return holds(symbols.apply("gt", size, symbols.ZERO), launch) and evaluate(size, launch) < 2**31


def _is_remainder(block: Poly, quotient: Atom, width: Poly) -> bool:
    """Whether it starts again from zero each time that `quotient` grows, and so stays below `width`."""
    axis, divisor = ranges.block_of(quotient)
    for atom in ranges.block_ids(block):
        digit, share = Digit(axis, ranges.block_of(atom)[1], divisor), block.coefficient(atom)
        if share and divide(divisor, digit.below) and block == digit.value * share:
            return width == digit.count * share
    return False


def _is_padded(width: Poly) -> bool:
    """Whether it is an extent rounded up to whole tiles, which only some arrays have."""
    counts = (
        sym
        for sym in width.syms
        if sym.op == "cdiv" or (sym.op == "floordiv" and sym.args[0].op in ("add", "sub"))
    )
    return any(width == Poly.of(count) * Poly.of(count.args[1]) for count in counts)


def _gaps(axes: Sequence[tuple[int, int]]) -> int:
    return sum(outer != extent * stride for (_, outer), (extent, stride) in itertools.pairwise(axes))


def _reorderings(cut: Cut) -> int:
    return sum(low != high + 1 for group in cut.groups for high, low in itertools.pairwise(group))
