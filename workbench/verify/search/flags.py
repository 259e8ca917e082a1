"""The arguments that steer a kernel's branches, and changes of them."""

import functools
import itertools
import math
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from workbench.model.element_types import FLOATS
from workbench.model.facts import KernelFacts
from workbench.model.launches import Argument, ArraySpec, Fill, Launch
from workbench.model.sharing import arrays_in
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.branches import flag_values, settings_for_shut_arms
from workbench.verify.examination import Trial
from workbench.verify.search import layouts
from workbench.verify.search.changes import Change, with_arguments, with_arrays

Flags = Mapping[str, Sequence[int]]
_Setting = Mapping[str, Argument]

_MOST_SETTINGS, _MOST_FOR_PAIRS, _MIXTURES = 24, 3, 32


def flags_of(facts: KernelFacts, launch: Launch) -> Flags:
    """Each with the values that steer it."""
    steering = flag_values(facts)
    flags = {
        name: {0, 1} if type(value) is bool else steering.get(name) for name, value in launch.args.items()
    }
    return {
        name: sorted(values) for name, values in flags.items() if values and not arrays_in(launch.args[name])
    }


def other_values(flags: Flags, name: str, now: Argument) -> list[int]:
    """Those that steer the flag another way. A value beyond them all steers it as the nearest does."""
    values = flags[name]
    same = min(max(now, values[0]), values[-1]) if isinstance(now, int) and now not in (0, 1) else now
    return [value for value in values if value != same]


class FlagSettings:
    """Settings that open the shut arms, and give each flag its values and each two flags their pairs."""

    def __init__(
        self, facts: KernelFacts, flags: Flags, free: Collection[str], chooser: random.Random
    ) -> None:
        """Pairs with a `free` flag are not wanted."""
        self._facts, self._flags, self._free, self._chooser = facts, flags, free, chooser

    def wanted(
        self, start: Launch, had: Callable[[], Sequence[Launch]]
    ) -> Iterator[tuple[_Setting, _Setting]]:
        """What one more launch needs, and that with the other flags set for the most new pairs."""
        kinds = {name: type(now) for name in self._flags if isinstance(now := start.args[name], int)}
        values = {name: [kind(value) for value in self._flags[name]] for name, kind in kinds.items()}
        paired = {name: each for name, each in values.items() if name not in self._free}
        tried: list[_Setting] = []
        asked: list[_Setting] = []
        while len(tried) < _MOST_SETTINGS:
            unseen = (
                {name: n} for name in values for n in values[name] if all(e.args[name] != n for e in had())
            )
            shut = settings_for_shut_arms(self._facts, start, had())
            needs: Iterator[_Setting] = itertools.chain(shut, unseen)
            needed = next((each for each in needs if each not in tried), {})
            mixtures = (
                {name: self._chooser.choice(each) for name, each in paired.items()} | dict(needed)
                for _ in range(_MIXTURES)
            )
            known = set[object]().union(
                *(_pairs(each, paired) for each in (*asked, *(e.args for e in had())))
            )
            mixture = max(mixtures, key=lambda each: len(_pairs(each, paired) - known))
            is_new = not _pairs(mixture, paired) <= known
            if not needed and (not is_new or tried.count({}) == _MOST_FOR_PAIRS):
                return
            tried.append(needed)
            asked.append(mixture)
            yield needed, mixture if is_new else needed


def _pairs(values: _Setting, names: Collection[str]) -> set[object]:
    return set(itertools.combinations([(name, values[name]) for name in names], 2))


def with_flags(trial: Trial, values: Mapping[str, Argument]) -> Change:
    """Host code passes a placeholder for an array that a flag leaves unused, so those get real sizes."""
    used = trial.used

    def readings(launch: Launch) -> Iterator[Launch]:
        launch, arrays = with_arguments(launch, values), named_arrays(launch)
        spare = [name for name, spec in arrays.items() if name not in used and math.prod(spec.shape) <= 1]
        real = [spec.shape for name, spec in arrays.items() if name in used]
        chooser = random.Random(0)

        def filled(number: int, name: str, spec: ArraySpec) -> ArraySpec:
            if name not in spare or not spec.shape:
                return spec
            extents = sorted({extent for shape in real for extent in shape}, reverse=True) or [1]
            shapes = [shape for shape in real if len(shape) == len(spec.shape) > 1]
            shapes = list(dict.fromkeys([*shapes, *((extent,) * len(spec.shape) for extent in extents)]))
            shape = shapes[number] if number < len(shapes) else chooser.choice(shapes)
            fill = Fill(range=(0.5, 1.5) if spec.dtype in FLOATS else (0, 1))
            return layouts.dense(replace(spec, shape=shape, fill=fill), 0)

        yield from (
            with_arrays(launch, functools.partial(filled, number)) for number in range(5 * bool(spare))
        )
        yield launch

    return Change(readings, may_leave=True)
