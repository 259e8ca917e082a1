"""Other sizes. Nothing says which extents, scalars and grid belong together, so these are guesses.

A wrong guess costs a try and nothing else: the launcher refuses it, or the original does not run it cleanly.
"""

import itertools
import math
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.model.element_types import FLOATS
from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.search.changes import Change, like, with_arguments, with_arrays
from workbench.verify.search.layouts import is_tile_size, reshaped, with_following_scalars

# An array's name with an axis, or an integer argument's name with None.
Site = tuple[str, int | None]
# What is counted, and in pieces of which size.
_Count = tuple[Site, Site | int]
# Products of counts, each with how many of the given grids it misses.
_Formulas = list[tuple[int, tuple[_Count, ...]]]

_USUAL_TILE = 1024
_MOST_GUESSES = 4
_MOST_COUNTS = 36
_MOST_FORMULAS = 40
_GRID_LIMITS = (2**24 - 1, 65535, 65535)
_LITERAL_TILES = [1 << power for power in range(1, 13)]


def sizes_of(launch: Launch) -> dict[Site, int]:
    """The extents of the last axes first, and the integers last."""
    arrays = named_arrays(launch).items()
    extents = [
        (len(spec.shape) - axis, name, axis, n) for name, spec in arrays for axis, n in enumerate(spec.shape)
    ]
    sizes: dict[Site, int] = {
        (name, axis): n for _, name, axis, n in sorted(extents, key=lambda each: each[0])
    }
    return sizes | {(name, None): value for name, value in launch.args.items() if type(value) is int}


def tile_sizes(launch: Launch) -> dict[str, int]:
    return {name: n for name, n in launch.args.items() if type(n) is int and is_tile_size(name, n)}


def largest_tile(launch: Launch) -> int:
    return max(tile_sizes(launch).values(), default=_USUAL_TILE)


def resized(launch: Launch, new: Mapping[Site, int]) -> Launch:
    shrinking = sorted(
        (size, new[site]) for site, size in sizes_of(launch).items() if new.get(site, size) < size
    )

    def resize(name: str, spec: ArraySpec) -> ArraySpec:
        spec = reshaped(spec, tuple(new.get((name, axis), n) for axis, n in enumerate(spec.shape)))
        if spec.dtype in FLOATS or not (spec.fill.data or spec.fill.range):
            return spec
        # Integers may be indices into the shortest axis that held them all.
        least, most = (
            min(spec.fill.data or spec.fill.range or ()),
            max(spec.fill.data or spec.fill.range or ()),
        )
        if not (extent := next((now for was, now in shrinking if now <= most < was), 0)):
            return spec
        data = tuple(min(each, each % extent) for each in spec.fill.data or ())
        return replace(spec, fill=Fill(data=data) if data else Fill(range=(min(least, 0), extent - 1)))

    changed = with_arrays(launch, resize)
    changed = with_arguments(changed, {name: value for (name, axis), value in new.items() if axis is None})
    return with_following_scalars(launch, changed)


@dataclass(frozen=True)
class Dimension:
    """A size of the problem, with the sets of sites that may hold it or a multiple, the likeliest first."""

    site: Site
    size: int
    guesses: tuple[frozenset[Site], ...]

    def at(self, size: int, may_compile: bool = False) -> Change:
        def readings(launch: Launch) -> Iterator[Launch]:
            now = sizes_of(launch)
            for sites in self.guesses:
                yield resized(launch, {site: max(now[site] * size // now[self.site], 1) for site in sites})

        return Change(readings, may_compile=may_compile)

    def near(self, size: int, may_compile: bool = False) -> Change:
        return self.at(like(self.size, max(size, 2)), may_compile)


def dimensions(
    launch: Launch, given: Sequence[Launch], chooser: random.Random, apart: bool = True
) -> list[Dimension]:
    """Equal sizes are told `apart` where a given launch has them unequal, or where one array has both."""
    tiles, others = tile_sizes(launch), [sizes_of(each) for each in given]
    now = {site: size for site, size in sizes_of(launch).items() if site[0] not in tiles and size > 1}
    ranks = {name: len(spec.shape) for name, spec in named_arrays(launch).items()}

    def ratios(site: Site, other: Site) -> set[float]:
        """A placeholder says nothing."""
        pairs = ((each.get(site, 0), each.get(other, 0)) for each in (now, *others))
        return {theirs / ours for ours, theirs in pairs if ours > 1 and theirs > 1}

    def from_the_end(site: Site) -> int:
        return 1 if site[1] is None else ranks[site[0]] - site[1]

    found: list[Dimension] = []
    for site, size in now.items():
        if site[1] is None or any(site in each.guesses[0] for each in found):
            continue
        equal = {other for other in now if now[other] == size}
        tied = {other for other in equal if ratios(site, other) == {1}}
        if is_square := len({name for name, _ in tied}) < len(tied):
            tied = {other for other in tied if from_the_end(other) == from_the_end(site)}
        multiples = {
            other for other in now if other not in equal and all(r % 1 == 0 for r in ratios(site, other))
        }
        varies = len({each.get(site, size) for each in others}) > 1
        likely = (tied if apart else equal) | {
            each for each in multiples if varies and len(ratios(site, each)) == 1
        }
        guesses = [likely, equal, tied | multiples, {each for each in likely if each[1] is not None}]
        guesses += [{site, *_some(equal, chooser)} for _ in range(_MOST_GUESSES * apart * is_square)]
        found.append(Dimension(site, size, tuple(dict.fromkeys(map(frozenset, guesses)))))
    return found


def by_itself(launch: Launch, site: Site, chooser: random.Random) -> Dimension:
    """With as few of the equal sizes as it takes."""
    now = sizes_of(launch)
    equal = {
        other for other in now if now[other] == now[site] and other[0] not in (site[0], *tile_sizes(launch))
    }
    guesses = [{site}, *sorted(({site, *_some(equal, chooser)} for _ in range(2 * _MOST_GUESSES)), key=len)]
    return Dimension(site, now[site], tuple(dict.fromkeys(map(frozenset, [*guesses, {site, *equal}]))))


def single_axes(
    launch: Launch, used: Collection[str], fixed: Collection[str], chooser: random.Random
) -> list[Dimension]:
    """One batch or one head hides the index that would choose among them."""
    ones = [site for site, size in sizes_of(launch).items() if size == 1 and site[0] not in fixed]
    scalars, found = {site for site in ones if site[1] is None}, []
    for axis in range(3):
        if sites := [site for site in ones if site[1] == axis and site[0] in used]:
            guesses = [{*sites, *more} for more in ((), *([each] for each in sorted(scalars)), scalars)]
            guesses[1:] = chooser.sample(guesses[1:], len(guesses) - 1)
            found.append(Dimension(sites[0], 1, tuple(dict.fromkeys(map(frozenset, guesses)))))
    return found


def _some(sites: Collection[Site], chooser: random.Random) -> list[Site]:
    return [site for site in sorted(sites, key=str) if chooser.random() < 0.5]


class GridGuesses:
    """The products of counts that give a launch's grid, with those first that give the most given grids."""

    def __init__(self, launch: Launch, given: Sequence[Launch], written: Collection[str]) -> None:
        self._samples = [(sizes_of(each), each.grid) for each in (launch, *given)]
        now, tiles = self._samples[0][0], tile_sizes(launch)
        pieces: list[Site | int] = [
            1,
            *(site for site in now if site[1] is None and now[site] > 1),
            *_LITERAL_TILES,
        ]

        def rank(count: _Count) -> int:
            (name, _), piece = count
            oddness = (0 if piece == 1 else 6) if isinstance(piece, int) else 0 if piece[0] in tiles else 3
            return oddness + (name not in written)

        counts = itertools.product((site for site in now if site[0] not in tiles), pieces)
        self._ranks = {count: rank(count) for count in counts if count[0] != count[1]}
        self._formulas = [self._search(axis) for axis in range(3)]
        self._fitting: dict[object, list[_Formulas]] = {}

    def following(self, before: Launch, after: Launch) -> list[Launch]:
        if before.grid != after.grid:
            return [after]
        old, new, axes = sizes_of(before), sizes_of(after), []
        if old == new:
            return [after]
        if (key := (before.grid, *old.values())) not in self._fitting:
            self._fitting[key] = [
                [(misses, each) for misses, each in formulas if not each or _blocks(each, old) == blocks]
                for blocks, formulas in zip(before.grid, self._formulas, strict=True)
            ]
        for blocks, limit, formulas in zip(before.grid, _GRID_LIMITS, self._fitting[key], strict=True):
            doubts: dict[int, int] = {}
            for misses, each in formulas:
                if len(doubts) == _MOST_GUESSES:
                    break
                if 0 < (count := _blocks(each, new) if each else blocks) <= limit:
                    doubts.setdefault(count, misses)
            # Of counts that fit the given grids equally well, the least that does the work is the one.
            axes.append(list(enumerate(sorted(doubts, key=lambda count: (doubts[count], count)))))
        grids = sorted(itertools.product(*axes), key=lambda grid: sum(rank for rank, _ in grid))
        return [replace(after, grid=(x, y, z)) for (_, x), (_, y), (_, z) in grids[:_MOST_GUESSES]]

    def _search(self, axis: int) -> _Formulas:
        """The empty formula keeps the number of blocks as it is."""
        samples = [(sizes, grid[axis]) for sizes, grid in self._samples]
        now, blocks = samples[0]

        def strangeness(count: _Count) -> tuple[int, bool, int]:
            values = [(_blocks([count], sizes), wanted) for sizes, wanted in samples]
            misses = sum(not value or wanted % value != 0 for value, wanted in values)
            return misses, count[1] == 1 and all(value == 1 for value, _ in values), self._ranks[count]

        def doubt(formula: tuple[_Count, ...]) -> tuple[int, float]:
            misses = sum(
                (_blocks(formula, sizes) if formula else blocks) != wanted for sizes, wanted in samples
            )
            return misses, sum(1 + self._ranks[count] for count in formula) or (
                0 if axis and blocks == 1 else 4.5
            )

        dividing = (
            count for count in self._ranks if (value := _blocks([count], now)) and blocks % value == 0
        )
        values = {count: _blocks([count], now) for count in sorted(dividing, key=strangeness)[:_MOST_COUNTS]}
        formulas = [
            formula
            for length in (1, 2, 3)
            for formula in itertools.combinations(list(values)[: _MOST_COUNTS // max(length - 1, 1)], length)
            if math.prod(map(values.__getitem__, formula)) == blocks and len(dict(formula)) == length
        ]
        likeliest = sorted([(), *sorted(formulas, key=doubt)[:_MOST_FORMULAS]], key=doubt)
        return [(doubt(each)[0], each) for each in likeliest]


def _blocks(formula: Sequence[_Count], sizes: Mapping[Site, int]) -> int:
    blocks = 1
    for site, piece in formula:
        size, each = sizes.get(site, 0), piece if isinstance(piece, int) else sizes.get(piece, 0)
        blocks *= -(-size // each) if size > 0 and each > 0 else 0
    return blocks
