"""The arguments that steer a kernel's branches, and changes of them."""

import functools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from workbench.model.element_types import FLOATS
from workbench.model.facts import KernelFacts
from workbench.model.launches import Argument, ArraySpec, Fill, Launch
from workbench.model.sharing import arrays_in
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.branches import flag_values
from workbench.verify.examination import Trial
from workbench.verify.search import layouts
from workbench.verify.search.changes import Change, with_arguments, with_arrays

Flags = Mapping[str, Sequence[int]]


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
