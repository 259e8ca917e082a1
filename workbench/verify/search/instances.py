"""The few launches for which both sides are compiled afresh. That is dear, so each packs several changes."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from workbench.base.errors import Place
from workbench.model.element_types import FLOATS, RECORD_TYPES, RUST_NAMES
from workbench.model.launches import Argument, Launch, Number
from workbench.model.sharing import arrays_in
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.toolchain.results import Plan
from workbench.verify.array_contents import varied
from workbench.verify.branches import flag_values, lines_not_run, settings_for_shut_arms
from workbench.verify.examination import Trial
from workbench.verify.search import layouts
from workbench.verify.search.accidents import Accidents
from workbench.verify.search.changes import Change, one_of, retyped, setting, with_arrays
from workbench.verify.search.domain import BUDGET, Domain, profile_of
from workbench.verify.search.flags import other_values, with_flags
from workbench.verify.search.sizes import dimensions, largest_tile, sizes_of, tile_sizes

# In this order a narrow input meets a wide output, which shows a sum that is kept in the input's type.
_COMMON_FLOATS = ("float16", "bfloat16", "float32")
_TILE_FACTORS = (2, 0.5, 1)
_MOST_FOR_FLAGS, _MOST_FOR_PAIRS, _MOST_FOR_TYPES = 6, 2, 3
_MOST_MIXTURES = 16


class InstanceChoice:
    """Together the instances have each type, other strides, ragged sizes, and other constants and flags."""

    def __init__(self, domain: Domain, starts: Sequence[Trial]) -> None:
        self._domain, self._starts = domain, starts
        session = domain.session
        self._facts, self._chooser = session.facts, domain.chooser("instances")
        self._flags, self._accidents = domain.flags, Accidents(domain, self._chooser)
        arguments = starts[0].launch.args
        launcher = domain.launcher
        self._generics: dict[str, list[str]] = {}
        for parameter, (name, value) in zip(launcher.parameters[1:], arguments.items(), strict=True):
            if parameter.element in launcher.generics and arrays_in(value):
                self._generics.setdefault(parameter.element, []).append(name)
        self._chosen: list[Trial] = []
        self._origins: dict[Trial, tuple[Trial, Sequence[Change]]] = {}
        # With the given types and flags, and as few accidents as can be.
        self.lead: Trial | None = None

    def choose(self) -> list[Trial]:
        first, typings = self._starts[0], [self._typing(turn) for turn in range(3)]
        rare = list(self._rare_typings(first.launch))
        typed = (
            each for start in self._starts for typing in typings for each in typing.readings(start.launch)
        )
        self._domain.expect_types([*typed, *(retyped(first.launch, each) for each in rare)])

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
            self._add(parent, [typings[turn], *sizes, *self._layout(parent, layout)])
        self._add_flags(first)
        self._add_mixtures(first)
        self._add_pairs(first)
        self._add_types(first, rare)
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
        """Opens the arms that are still shut, and gives each flag the values that are left."""

        def left(name: str) -> Iterator[dict[str, Number]]:
            kind = type(start.launch.args[name])
            unseen = (
                value
                for value in self._flags[name]
                if all(each.args[name] != value for each in self._launches)
            )
            return ({name: kind(value)} for value in unseen if issubclass(kind, int))

        tried: list[Mapping[str, Number]] = []
        goal = len(self._chosen) + _MOST_FOR_FLAGS
        while len(self._chosen) < goal and len(tried) < 4 * _MOST_FOR_FLAGS:
            shut = settings_for_shut_arms(self._facts, start.launch, self._launches)
            values = next(
                (each for each in itertools.chain(shut, *map(left, self._flags)) if each not in tried), None
            )
            if values is None:
                return
            tried.append(values)
            # Some flags promise even sizes.
            if not self.lead or self._add(self.lead, [with_flags(self.lead, values)]) is self.lead:
                self._add(start, [with_flags(start, values)])

    def _mixtures(self, start: Trial) -> list[dict[str, Argument]]:
        def drawn(name: str, now: Argument) -> Argument:
            return type(now)(self._chooser.choice(self._flags[name])) if isinstance(now, int) else now

        given = start.launch.args
        return [{name: drawn(name, given[name]) for name in self._flags} for _ in range(_MOST_MIXTURES)]

    def _add_mixtures(self, start: Trial) -> None:
        """Flags may meet in a helper. A mixture of their values is kept if the original reaches new lines."""
        for mixture in self._mixtures(start) if len(self._flags) > 1 else ():
            profiles = [profile_of(trial) for trial in (*self._domain.given, *self._chosen)]
            reached = frozenset[Place]().union(*(each.reached for each in profiles))
            # With no line counted as compiled, only arms that no launch has opened are missed.
            if not (missed := lines_not_run(self._facts, self._launches, (), reached)):
                return
            changes = [with_flags(start, mixture)]
            if profile_of(self._add(start, changes, keep=False)).reached.intersection(missed):
                self._add(start, changes)

    def _add_pairs(self, start: Trial) -> None:
        """Where the Rust has copies of a flag's arm, each copy may lie behind another flag's value."""
        python = "\n".join(function.source for function in self._facts.functions.values())
        rust = self._domain.session.rust.partition("\n}\n")[0]
        copied = {name for name in self._flags if _tests_of(name, rust) > max(_tests_of(name, python), 1)}

        def pairs(values: Mapping[str, Argument]) -> set[object]:
            return {(a, values[a], b, values[b]) for a in copied for b in self._flags if a != b}

        mixtures = self._mixtures(start)
        seen = set[object]().union(*(pairs(each.args) for each in self._launches))
        for _ in range(_MOST_FOR_PAIRS):
            if not pairs(best := max(mixtures, key=lambda each: len(pairs(each) - seen))) <= seen:
                seen |= pairs(best)
                self._add(start, [with_flags(start, best)])

    def _typing(self, turn: int) -> Change:
        """Each generic gets another type than its neighbours; or else the inputs get one; or else all do."""

        def readings(launch: Launch) -> Iterator[Launch]:
            written = profile_of(self._starts[0]).written
            groups = [names for names in self._generics.values() if _dtype(launch, names) in _COMMON_FLOATS]
            groups.sort(key=written.issuperset)
            ranks = [len(arrays_in(launch.args[names[0]])[0].shape) for names in groups]
            # An output of statistics, one for each row, often must stay as wide as it is.
            main = [
                0 if rank == max(ranks) or not written.issuperset(names) else None
                for names, rank in zip(groups, ranks, strict=True)
            ]
            inputs_alike = [written.issuperset(names) for names in groups]
            for steps in (range(len(groups)), inputs_alike, main, [0] * len(groups)):
                pairs = ((names, step) for names, step in zip(groups, steps, strict=True) if step is not None)
                yield retyped(
                    launch,
                    {name: _COMMON_FLOATS[(turn + step) % 3] for names, step in pairs for name in names},
                )

        return Change(readings)

    def _rare_typings(self, launch: Launch) -> Iterator[dict[str, str]]:
        """The wide types for all like generics at once, and for each by itself those that the Rust names."""
        named = re.findall(r'"(\w+)"', self._domain.session.rust)
        for dtype in RECORD_TYPES:
            akin = [
                names
                for names in self._generics.values()
                if (_dtype(launch, names) in FLOATS) == (dtype in FLOATS)
            ]
            if akin and (dtype in ("float64", "int32", "int64") or RUST_NAMES[dtype] in named):
                yield {name: dtype for names in akin for name in names}
            if len(akin) > 1 and RUST_NAMES[dtype] in named and dtype not in _COMMON_FLOATS:
                yield from (dict.fromkeys(names, dtype) for names in akin)

    def _add_types(self, start: Trial, rare: Sequence[Mapping[str, str]]) -> None:
        """The types that a generic has yet to have, since they are rare or were refused beside others."""

        def is_new(types: Mapping[str, str]) -> bool:
            wanted = ((name, dtype) for name, dtype in types.items() if name in start.used)
            return any(
                all(_dtype(each, [name]) != dtype for each in self._launches) for name, dtype in wanted
            )

        groups = [names for names in self._generics.values() if _dtype(start.launch, names) in _COMMON_FLOATS]
        wanted = [*(dict.fromkeys(names, dtype) for dtype in _COMMON_FLOATS for names in groups), *rare]
        wanted = list(filter(is_new, wanted))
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


def _tests_of(name: str, code: str) -> int:
    return len(re.findall(rf"\bif\b[^{{:\n]*\b{re.escape(name)}\b", code, re.IGNORECASE))


def _dtype(launch: Launch, names: Sequence[str]) -> str:
    return arrays_in(launch.args[names[0]])[0].dtype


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
