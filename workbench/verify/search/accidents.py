"""What holds in a launch by accident and so hides mistakes: extents of 1, equal numbers, single tiles."""

import itertools
import random
from collections.abc import Collection, Hashable, Iterator, Sequence

from workbench.model.launches import Launch
from workbench.verify.examination import Trial
from workbench.verify.search.changes import Change, setting
from workbench.verify.search.domain import Domain
from workbench.verify.search.sizes import dimensions, largest_tile, resized, single_axes, sizes_of, tile_sizes

_SMALL_TILES = (8, 16, 32, 4, 64)


class Accidents:
    """The changes that take them out of a launch."""

    def __init__(self, domain: Domain, chooser: random.Random) -> None:
        self._domain, self._chooser = domain, chooser

    def ragged(self, trial: Trial) -> Iterator[Change]:
        """Sizes that are odd, unlike one another, and no larger than a few tiles."""
        launch, taken = trial.launch, set()
        tile = largest_tile(launch)
        for each in dimensions(launch, self._domain.recorded, self._chooser):
            is_rows = each.size in launch.grid and each.site != next(iter(sizes_of(launch)))
            wanted = min(each.size, 8 if is_rows else max(5 * tile // 2, 40)) - 3 | 1
            sizes = itertools.chain(range(wanted, 2, -2), itertools.count(3, 2))
            taken.add(size := next(size for size in sizes if size not in taken and size != each.size))
            yield each.at(size)

    def several(self, trial: Trial) -> Iterator[Change]:
        """Batches or heads, where there is one."""
        fixed = {*self._domain.flags, *tile_sizes(trial.launch)}
        singles = single_axes(trial.launch, trial.used, fixed, self._chooser)
        return (each.at(3 + 2 * number) for number, each in enumerate(singles))

    def floats_apart(self, trial: Trial) -> Iterator[Change]:
        """A weight of one half equals its complement. A value that steers a branch stays."""
        for name, value in trial.launch.args.items():
            if isinstance(value, float) and value not in self._domain.flags.get(name, ()):
                yield setting({name: round(self._chooser.uniform(0.3, 0.9), 3)}, may_leave=True)

    def numbers_apart(self, trial: Trial) -> Iterator[Change]:
        """Each number that is no size gets a value of its own, and none is 0 or 1."""
        yield from self.floats_apart(trial)
        launch, sizes = trial.launch, sizes_of(trial.launch)
        extents = {size for (_, axis), size in sizes.items() if axis is not None and size > 1}
        fixed = {*self._domain.flags, *tile_sizes(launch)}
        taken = {0, 1, *(size for (_, axis), size in sizes.items() if axis is None)}
        for name, value in launch.args.items():
            if name not in fixed and type(value) is int and value not in extents:
                others = _others(value, taken)
                taken.add(others[0])
                yield setting(*({name: each} for each in others), may_leave=True)

    def small_tiles(self, trial: Trial, turn: int) -> Iterator[Change]:
        """All different, and in the opposite order in the next turn. Else with the extents that equal one."""
        tiles = tile_sizes(trial.launch)
        sizes = self._small_sizes(len(tiles), turn)
        for (name, old), new in zip(tiles.items(), sizes, strict=True):

            def readings(launch: Launch, name: str = name, old: int = old, new: int = new) -> list[Launch]:
                now = sizes_of(launch)
                equal = {site: new for site in now if now[site] == old and site[0] not in tiles}
                smaller = {
                    site: new - 1 for site in now if old // 2 < now[site] <= old and site[0] not in tiles
                }
                return [resized(launch, {**more, (name, None): new}) for more in ({}, equal, smaller)]

            yield Change(readings)

    def across_tiles(self, trial: Trial, turn: int) -> Iterator[Change]:
        """Sizes that are all different. At first what was large spans several tiles; later any size may."""
        found = dimensions(trial.launch, self._domain.recorded, self._chooser)
        tile = _SMALL_TILES[2]
        large = self._chooser.sample(range(tile + 1, 2 * tile + 2 * len(found), 2), len(found))
        small = self._chooser.sample(range(2, 4 + len(found)), len(found))
        chosen = found[:2] if turn < 2 else self._chooser.sample(found, (len(found) + 1) // 2)
        for each, many, few in zip(found, large, small, strict=True):
            yield each.at(many if each in chosen or (turn < 2 and each.size > 16) else few)

    def steering(self, launch: Launch, free: Collection[str] = ()) -> list[Hashable]:
        """Each flag with its value, where that is one of those that steer it. A `free` one has them all."""
        return [
            (name, value if value in values else None)
            for name, values in self._domain.flags.items()
            for value in ([*values, None] if name in free else [launch.args[name]])
        ]

    def ruled_out(self, launch: Launch, used: Collection[str], free: Collection[str] = ()) -> set[Hashable]:
        """Those of the compiled accidents that the launch lacks, each beside the value of each flag.

        Whatever value a constant has is one too, unless it is `free`.
        """
        flags, tiles = self._domain.flags, tile_sizes(launch)
        given = {name: launch.args[name] for name in self._domain.constants if name not in (*flags, *free)}
        numbers = {name: value for name, value in given.items() if isinstance(value, int | float)}
        lacking: set[Hashable] = {
            site for site, size in sizes_of(launch).items() if site[0] in used and size != 1
        }
        lacking |= {name for name, value in numbers.items() if value not in (0, 1)}
        for (a, x), (b, y) in itertools.permutations(numbers.items(), 2):
            lacking |= {(a, "equals", b)} if x != y else set()
            lacking |= {(a, "reaches", b)} if a in tiles and b in tiles and x < y else set()
            if a not in tiles and b in tiles and type(x) is int:
                lacking |= {(a, "is a multiple of", b)} if x % y else set()
        # One truth value has been compiled both ways.
        lacking |= {(name, "is fixed") for name in free if len(free) > 1 or type(launch.args[name]) is int}
        return set(itertools.product([None, *self.steering(launch, free)], lacking))

    def exceeding_tiles(self, launch: Launch, free: Collection[str] = ()) -> set[Hashable]:
        """Each fixed integer with each tile that it exceeds, so that a loop over it goes round again."""
        tiles, constants = tile_sizes(launch), self._domain.constants
        sizes = {
            a: x for a, x in self._integers(launch).items() if a in constants and a not in (*tiles, *free)
        }
        return {(a, b) for a, x in sizes.items() for b, y in tiles.items() if x > y}

    def integers_apart(self, launch: Launch) -> dict[str, Sequence[int]]:
        """Wishes for the integers that are no flags: each keeps its value, unless that is 0, 1 or taken."""
        taken, wishes = {0, 1}, dict[str, Sequence[int]]()
        for name, value in self._integers(launch).items():
            wishes[name] = [*([] if value in taken else [value]), *_others(value, taken)]
            taken.add(wishes[name][0])
        return wishes

    def small_integers(self, launch: Launch, turn: int) -> dict[str, Sequence[int]]:
        """Wishes for small tiles, and for other integers of up to a few tiles.

        In turn 0 those keep their order, and sizes stay above a tile. Turn 1 has both orders reversed.
        """
        tiles, integers = tile_sizes(launch), self._integers(launch)
        sizes = self._small_sizes(len(tiles), turn)
        tile = max(sizes, default=16)
        others = sorted(
            (name for name in integers if name not in tiles and integers[name] >= 0), key=integers.__getitem__
        )
        few = [2 + number for number, name in enumerate(others) if integers[name] <= 8]
        count = len(others) - len(few)
        many = [tile + 5 + 2 * (tile // count + 1) * number for number in range(count)]
        pairs = zip((*tiles, *others), (*sizes, *self._in_order([*few, *many], turn)), strict=True)
        return {name: [size, 1 << size.bit_length()] for name, size in pairs}

    def integers_beyond_tiles(self, launch: Launch) -> dict[str, Sequence[int]]:
        """Wishes for small tiles, and for other integers of over two tiles, so that loops go round."""
        wishes, tiles = self.small_integers(launch, 0), tile_sizes(launch)
        tile = max((wishes[name][0] for name in tiles), default=0)
        sizes = zip((name for name in wishes if name not in tiles), itertools.count(2 * tile + 3, 2))
        return wishes | {name: [size, 1 << size.bit_length()] for name, size in sizes if tiles}

    def _small_sizes(self, count: int, turn: int) -> list[int]:
        return self._in_order(list(itertools.islice(itertools.cycle(_SMALL_TILES), count)), turn)

    def _in_order(self, numbers: list[int], turn: int) -> list[int]:
        return sorted(numbers, reverse=turn == 1) if turn < 2 else self._chooser.sample(numbers, len(numbers))

    def _integers(self, launch: Launch) -> dict[str, int]:
        """A flag counts too, if its value is none of those that steer it."""
        flags = self._domain.flags
        integers = {name: size for (name, axis), size in sizes_of(launch).items() if axis is None}
        return {name: n for name, n in integers.items() if name not in flags or n not in (0, 1, *flags[name])}


def _others(value: int, taken: Collection[int]) -> Sequence[int]:
    """A power of two may be a tile's size, and must then stay one."""
    odd = itertools.chain(range(value - 1 | 1, value // 2, -2), itertools.count(value + 1 | 1, 2))
    powers = (each for each in (value // 2, *(value << n for n in range(1, 9))) if each not in taken)
    first = next(each for each in odd if each not in taken)
    return [*itertools.islice(powers, 2 * (value > 0 and value.bit_count() == 1)), first]
