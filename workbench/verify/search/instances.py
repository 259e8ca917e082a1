"""The few launches for which both sides are compiled afresh. That is dear, so each packs several changes."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from workbench.model.launches import Launch
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.toolchain.results import Plan
from workbench.verify.array_contents import varied
from workbench.verify.branches import flag_values
from workbench.verify.examination import Trial
from workbench.verify.search import layouts
from workbench.verify.search.accidents import Accidents
from workbench.verify.search.changes import Change, one_of, retyped, setting, with_arrays
from workbench.verify.search.domain import BUDGET, Domain, profile_of
from workbench.verify.search.flags import FlagSettings, other_values, with_flags
from workbench.verify.search.sizes import dimensions, largest_tile, sizes_of, tile_sizes
from workbench.verify.search.typings import Typings, dtype_of

_TILE_FACTORS = (2, 0.5, 1)
_MOST_FOR_FLAGS, _MOST_FOR_TYPES = 7, 3


class InstanceChoice:
    """Together the instances have each type, other strides, ragged sizes, and other constants and flags."""

    def __init__(self, domain: Domain, starts: Sequence[Trial], free: Collection[str]) -> None:
        """The proof takes the flags that are `free` in all their combinations at once."""
        self._domain, self._starts, self._free = domain, starts, free
        self._chooser = domain.chooser("instances")
        self._flags, self._accidents = domain.flags, Accidents(domain, self._chooser)
        self._typings = Typings(domain.session)
        self._chosen: list[Trial] = []
        self._origins: dict[Trial, tuple[Trial, Sequence[Change]]] = {}
        # With the given types and flags, and as few accidents as can be.
        self.lead: Trial | None = None

    def choose(self) -> list[Trial]:
        first = self._starts[0]
        lead = self._general(first)
        self.lead = lead if lead in self._chosen else None
        flipped = self._add(first, [*self._flipped(first), _APART], keep=False)
        flipped = self._general(flipped, keep=False)
        # Code that the lead does not have, with arrays that it may not use.
        second, third = flipped, (*self._starts[1:2], first)[0]
        for turn, (parent, layout) in enumerate(
            ((second, layouts.transposed), (lead, layouts.strided), (third, layouts.padded))
        ):
            sizes = [*self._modest(parent), *self._tiles(parent, turn)]
            self._add(parent, [self._typings.in_turn(turn), *sizes, *self._layout(parent, layout)])
        self._add_flags(first)
        self._add_types(first)
        return self._chosen

    def unpacked(self, trial: Trial) -> Trial:
        """An instance for which the port does not compile, with only the changes for which it does."""
        return self._domain.changed(*self._origins[trial], must_lower=True)

    def _add(self, parent: Trial, changes: Sequence[Change], keep: bool = True) -> Trial:
        trial = self._domain.changed(parent, changes)
        self._origins.setdefault(trial, (parent, changes))
        known = (self._domain.key(each) for each in self._launches)
        if keep and (self._domain.key(trial.launch) not in known or self._has_new_flags(trial.launch)):
            self._chosen.append(trial)
        return trial

    @property
    def _launches(self) -> list[Launch]:
        return [*self._domain.recorded, *(trial.launch for trial in self._chosen)]

    def _has_new_flags(self, launch: Launch) -> bool:
        """Those that are no constants, and arrays that are apart for the first time, are not in the key."""

        def steering(each: Launch) -> object:
            return [each.args[name] for name in self._flags], len(
                {spec.buffer for spec in named_arrays(each).values()}
            )

        return steering(launch) not in map(steering, self._launches)

    def _general(self, trial: Trial, keep: bool = True) -> Trial:
        accidents = self._accidents
        sized = self._add(trial, [*accidents.ragged(trial), *accidents.several(trial)], keep=False)
        return self._add(sized, [*accidents.numbers_apart(sized)], keep)

    def _modest(self, trial: Trial) -> Iterator[Change]:
        """As evenly divided as before, but cheap enough for many draws."""
        most = 2 * largest_tile(trial.launch)
        for each in (
            dimensions(trial.launch, self._domain.recorded, self._chooser)
            if trial.work > BUDGET.sample
            else ()
        ):
            if each.size > 2 * (size := 8 if each.size in trial.launch.grid[1:] else most):
                yield each.near(size)

    def _layout(self, trial: Trial, layout: layouts.Layout) -> list[Change]:
        profile = profile_of(trial)
        return [
            layouts.laid_out(layout, sorted(names))
            for names in (profile.read - profile.written, profile.written)
        ]

    def _tiles(self, trial: Trial, turn: int) -> Iterator[Change]:
        for number, (name, size) in enumerate(tile_sizes(trial.launch).items()):
            if (factor := _TILE_FACTORS[(turn + number) % 3]) != 1:
                yield setting({name: int(size * factor) or 4}, {name: int(size / factor) or 4})

    def _flipped(self, trial: Trial) -> Iterator[Change]:
        """Each flag takes a value that no launch has had, or else another than here."""
        for name, values in self._flags.items():
            now = trial.launch.args[name]
            others = other_values(self._flags, name, now)
            others.sort(key=lambda value: any(each.args[name] == value for each in self._launches))
            if others and isinstance(now, int):
                yield with_flags(trial, {name: type(now)(others[0])})
            elif now in values:
                yield with_flags(trial, {name: round(self._chooser.uniform(0.6, 0.9), 3)})

    def _add_flags(self, start: Trial) -> None:
        goal = len(self._chosen) + _MOST_FOR_FLAGS
        settings = FlagSettings(self._domain.session.facts, self._flags, self._free, self._chooser)
        for needed, mixture in settings.wanted(start.launch, lambda: self._launches):
            # Some flags promise even sizes, and some exclude each other.
            for parent, values in ((self.lead, mixture), (start, mixture), (start, needed)):
                if parent and values and self._add(parent, [with_flags(parent, values)]) is not parent:
                    break
            if len(self._chosen) >= goal:
                return

    def _add_types(self, start: Trial) -> None:
        """The types that a generic has yet to have, since they are rare or were refused beside others."""

        def is_new(types: Mapping[str, str]) -> bool:
            wanted = ((name, dtype) for name, dtype in types.items() if name in start.used)
            return any(
                all(dtype_of(each, [name]) != dtype for each in self._launches) for name, dtype in wanted
            )

        wanted = list(filter(is_new, self._typings.further(start.launch)))
        (planned,) = self._domain.planned([[retyped(start.launch, types) for types in wanted]])
        accepted = [types for types, (_, plan) in zip(wanted, planned, strict=True) if isinstance(plan, Plan)]
        goal = len(self._chosen) + _MOST_FOR_TYPES
        for types in accepted:
            if is_new(types) and len(self._chosen) < goal:
                self._add(start, [one_of(retyped(start.launch, types))])


def starts_of(domain: Domain) -> list[Trial]:
    """A cheap given launch for each entry and setting of the flags, with its constant inputs varied."""
    steering = flag_values(domain.session.facts)

    def dullness(trial: Trial) -> tuple[int, bool, int]:
        ones = sum(size == 1 for (_, axis), size in sizes_of(trial.launch).items() if axis is not None)
        return trial.work // (BUDGET.whole // 4), trial.launch.grid == (1, 1, 1), ones

    starts: dict[str, Trial] = {}
    for trial in sorted(sorted(domain.given, key=lambda trial: trial.work), key=dullness):
        flags = [
            value for name, value in trial.launch.args.items() if name in steering and isinstance(value, int)
        ]
        if trial.work <= BUDGET.whole or not starts:
            launch = replace(varied(trial.launch, profile_of(trial).read), origin=None)
            starts.setdefault(repr((trial.port and trial.port.symbol, flags)), replace(trial, launch=launch))
    return list(starts.values())


def _in_own_memory(launch: Launch) -> list[Launch]:
    arrays = named_arrays(launch)
    first = {spec.buffer: name for name, spec in reversed(arrays.items())}
    unused = itertools.count(1 + max(first, default=0))
    return [
        with_arrays(
            launch,
            lambda name, spec: spec if first[spec.buffer] == name else replace(spec, buffer=next(unused)),
        )
    ]


_APART = Change(_in_own_memory)
