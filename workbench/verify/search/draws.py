"""The changes of sizes and scalars that are drawn within one instance, where a run is all that they cost."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.model.element_types import item_size
from workbench.model.launches import ArraySpec, Launch
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.examination import Trial
from workbench.verify.search import layouts
from workbench.verify.search.changes import Change, like, one_of, setting
from workbench.verify.search.domain import BUDGET, Domain, profile_of
from workbench.verify.search.sizes import by_itself, dimensions, sizes_of, tile_sizes

# The limit of a grid's second and third axes, which a launcher may wrongly put on the first.
_MANY_BLOCKS = 65_535
_LONG_ROW, _WIDE_ROW = 1 << 17, 160
_MOST_SINGLE_SIZES = 8


class Draws:
    def __init__(self, domain: Domain, instance: Trial, chooser: random.Random) -> None:
        self._domain, self._trial, self._chooser = domain, instance, chooser
        self._launch, profile = instance.launch, profile_of(instance)
        self._inputs, self._used = sorted(profile.read - profile.written), instance.used
        found = dimensions(self._launch, domain.recorded, chooser)
        self._dimensions = [
            each for each in found if any(name.partition("[")[0] in self._used for name, _ in each.guesses[0])
        ]
        self._tile = max(tile_sizes(self._launch).values(), default=0)
        # There is little to see beyond a size that always equals a tile's.
        known = [(sizes_of(each), tile_sizes(each).values()) for each in domain.recorded]
        self._dimensions.sort(key=lambda each: all(sizes.get(each.site) in fixed for sizes, fixed in known))
        fixed = {
            *tile_sizes(self._launch),
            *(name for name, values in domain.flags.items() if max(values) <= 2),
        }
        self._scalars = {
            name: value
            for name, value in self._launch.args.items()
            if name not in fixed or isinstance(value, float)
        }

    def usual(self) -> list[Change]:
        """The kinds take turns, so that a small effort has some of each."""
        kinds = (
            self._larger(),
            self._floats(),
            self._uneven(),
            self._grids(),
            self._zeros(),
            self._integers(),
            self.negative_constants(),
            self._odd_tiles(),
            self._singles(),
        )
        return [each for turn in itertools.zip_longest(*kinds, self._smaller()) for each in turn if each]

    def negative_constants(self) -> Iterator[Change]:
        """No instance has one. A seed or an offset may well be negative, and a size is not."""
        for name, value in self._no_sizes().items():
            if name in self._domain.constants:
                yield replace(setting({name: -value}), may_compile=True, long_shot=True)

    def _no_sizes(self) -> dict[str, int]:
        """The integers that are neither an extent nor a flag."""
        sizes = {size for (_, axis), size in sizes_of(self._launch).items() if axis is not None}
        numbers = ((name, n) for name, n in self._scalars.items() if name not in self._domain.flags)
        return {name: n for name, n in numbers if type(n) is int and n not in sizes}

    def _zeros(self) -> Iterator[Change]:
        """A comparison of computed numbers meets a tie that no rounding explains only where both are zero."""
        if floats := {name: 0.0 for name, value in self._scalars.items() if isinstance(value, float)}:
            zeros = setting({**floats, **dict.fromkeys(self._no_sizes(), 0)}, floats, may_leave=True)
            yield replace(zeros, may_compile=True, long_shot=True)

    def _odd_tiles(self) -> Iterator[Change]:
        """What is named like a tile's size need not be one, and then need not be a power of two."""
        for name, size in tile_sizes(self._launch).items():
            yield replace(setting({name: 3 * size}, may_leave=True), may_compile=True, long_shot=True)

    def long_rows(self) -> Iterator[Change]:
        """So many rounds of a loop that a narrow sum stops growing."""
        if any(
            item_size(spec.dtype) < 4
            for name, spec in named_arrays(self._launch).items()
            if name in self._used
        ):
            grids, launch = self._domain.grids(self._trial), self._launch
            for each in self._dimensions:
                affordable = each.size * BUDGET.whole // max(self._trial.work, 1)
                change = each.near(size := min(400 * max(self._tile, 16), _LONG_ROW, affordable))
                grown = grids.following(launch, next(iter(change.readings(launch))))
                if size > 8 * each.size and grown and grown[0].grid == launch.grid:
                    yield change

    def far(self) -> Iterator[Change]:
        """Beyond the limits of 16 and of 31 bits."""
        yield self._beyond(blocks=_MANY_BLOCKS, may_compile=True)
        yield layouts.laid_out(layouts.far_apart, sorted(self._used))
        # A grid has at most 2^24 blocks, so narrow rows must first get wider.
        wider = [
            each.near(_WIDE_ROW)
            for each in self._dimensions[:1]
            if each.size < _WIDE_ROW and self._dimensions[1:]
        ]
        yield self._beyond(elements=2**31, first=wider)

    def across(self, threshold: int) -> Iterator[Change]:
        """The number may bound a count of blocks or of elements, an extent or a scalar."""
        if threshold > max(self._launch.grid):
            yield (
                self._beyond(blocks=threshold, may_compile=True)
                if threshold < 1 << 24
                else self._beyond(elements=threshold)
            )
        if threshold <= _LONG_ROW:
            yield from (
                each.near(threshold + 1, may_compile=True)
                for each in self._dimensions[:3]
                if each.size <= threshold
            )
            integers = {name: value for name, value in self._scalars.items() if type(value) is int}
            yield from (
                setting({name: like(value, threshold + 1)}, may_leave=True)
                for name, value in integers.items()
                if value <= threshold
            )

    def _larger(self) -> Iterator[Change]:
        """So that loops go round again, and then with a last tile of one element."""
        for each in self._dimensions:
            is_rows = each.size in self._launch.grid
            yield each.near(
                3 * each.size if is_rows else max(each.size + 2 * self._tile, 3 * each.size // 2, 9)
            )
            if each.size < self._tile:
                yield each.near(self._tile - 1)
        yield from (each.near(self._tile + 1) for each in self._dimensions[:2] if self._tile > 1)

    def _smaller(self) -> Iterator[Change]:
        return (each.near(2) for each in self._dimensions)

    def _singles(self) -> Iterator[Change]:
        """A size that only equals others by accident, such as the rows and the columns of a square."""
        sites = [site for site, size in sizes_of(self._launch).items() if site[0] in self._used and size > 1]
        for site in self._chooser.sample(sites, min(len(sites), _MOST_SINGLE_SIZES)):
            each = by_itself(self._launch, site, self._chooser)
            yield each.near(each.size // 3 if each.size > max(self._tile, 8) else each.size + self._tile + 2)

    def _uneven(self) -> Iterator[Change]:
        """The inputs end before the outputs, in either order, so that their padding is stored."""

        def shorter(sign: int, axis: int) -> layouts.Layout:
            def layout(spec: ArraySpec, number: int) -> ArraySpec:
                shape = list(spec.shape)
                if shape and shape[axis] > 3:
                    step = 2 + 2 * (sign * number % len(named_arrays(self._launch)))
                    shape[axis] = min(
                        like(shape[axis], max(shape[axis] - step * math.gcd(shape[axis], 16), 2)), shape[axis]
                    )
                return layouts.reshaped(spec, tuple(shape))

            return layout

        yield from (layouts.laid_out(shorter(*way), self._inputs) for way in ((1, -1), (-1, -1), (1, 0)))
        yield layouts.laid_out(shorter(1, -1), sorted(profile_of(self._trial).written))

    def _grids(self) -> Iterator[Change]:
        """Fewer blocks, which a grid-stride loop must make up for, and more."""
        x, y, z = self._launch.grid
        fewer = [(min(x // 2, 3), y, z), (x, min(y // 2, 3), z), (x, y, z // 2)]
        for grids in (fewer, [(x + 2, y, z), (x, y + 1, z)]):
            yield one_of(*(replace(self._launch, grid=grid) for grid in grids if all(grid)))

    def _floats(self) -> Iterator[Change]:
        """All at once and all different: of order one, near the given values, negative, large; then zeros."""
        given = {name: value for name, value in self._scalars.items() if isinstance(value, float)}
        for scale in (1.0, None, -2.0, 300.0) if given else ():
            factors = self._chooser.sample(range(300, 950, 7), len(given))
            pairs = zip(given.items(), factors, strict=True)
            yield setting(
                {name: factor / 1000 * (scale or value or 1.0) for (name, value), factor in pairs},
                may_leave=True,
            )
        yield from (setting({name: value}, may_leave=True) for value in (0.0, 1.0) for name in given)

    def _integers(self) -> Iterator[Change]:
        given = {name: value for name, value in self._scalars.items() if type(value) is int}
        far = 2 * max(self._tile, 8)
        values = {name: (n // 2, n + 1, n + abs(n) // 2 + far, -abs(n) - 20) for name, n in given.items()}
        for turn, name in itertools.product(range(4), self._chooser.sample(list(given), len(given))):
            yield setting({name: like(given[name], values[name][turn])}, may_leave=True)

    def _beyond(
        self, blocks: int = 0, elements: int = 0, may_compile: bool = False, first: Sequence[Change] = ()
    ) -> Change:
        """Grows a size that the grid follows, so that each block stays cheap."""
        grids = self._domain.grids(self._trial)

        def largest(launch: Launch) -> int:
            return max(math.prod(spec.shape) for spec in named_arrays(launch).values())

        def readings(launch: Launch) -> Iterator[Launch]:
            start = next((each for change in first for each in change.readings(launch)), launch)
            for rank, each in itertools.product(range(3), self._dimensions[::-1]):
                guess = replace(each, guesses=each.guesses[rank : rank + 1])
                probe = each.size * max(self._tile, 64)
                for grown in guess.at(probe).readings(start):
                    count = max((found.grid[0] for found in grids.following(launch, grown)), default=0)
                    size = int(probe * 1.07 * max(blocks / max(count, 1), elements / largest(grown)))
                    is_linear = largest(grown) <= largest(start) * probe // each.size
                    if count > launch.grid[0] and is_linear and size < 1 << 30:
                        far = (grids.following(launch, one) for one in guess.near(size).readings(start))
                        yield from (
                            one for one in itertools.chain(*far) if one.grid[0] > max(blocks, launch.grid[0])
                        )

        return Change(readings, may_compile=may_compile)
