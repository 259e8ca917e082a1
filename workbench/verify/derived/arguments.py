"""Launches that nobody recorded: other flags, scalars, grids and memory. They are only proposals.

Each counts once the original has run it cleanly.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.model.element_types import FLOATS
from workbench.model.facts import KernelFacts
from workbench.model.launches import Argument, ArraySpec, Launch
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.derived.branches import (
    compared_for_equality,
    flag_values,
    settings_for_shut_arms,
    tested_together,
)

AT_A_LISTED_VALUE = "at a listed value"

_UNCHECKED = re.compile(r"check_bounds\s*=(?!\s*True)")


@dataclass(frozen=True)
class Derivation:
    """One change to a launch. `readings` are ways to make it, the likeliest first.

    With `keeps_outputs`, a sound reading still writes all of each array that the recorded launch wrote whole.
    """

    derivation: str
    readings: tuple[Launch, ...]
    keeps_outputs: bool = False


def other_flags(facts: KernelFacts, base: Launch, given: Sequence[Launch]) -> Iterator[Derivation]:
    """Each flag at each value that no given launch has."""
    steering = flag_values(facts)
    for name, value in base.args.items():
        if not isinstance(value, int | float):
            continue
        wanted = {0, 1} if isinstance(value, bool) else steering.get(name, set())
        for other in sorted(
            each for each in wanted if all(launch.args.get(name) != each for launch in given)
        ):
            flipped = type(value)(other)
            yield Derivation(f"{name}={flipped}", (with_arguments(base, {name: flipped}),))


def other_flag_pairs(facts: KernelFacts, base: Launch, given: Sequence[Launch]) -> Iterator[Derivation]:
    """Two flags of one condition, at values that the given launches have only apart."""
    flags = {name for name in flag_values(facts) if isinstance(base.args.get(name), int)}
    for first, second in filter(flags.issuperset, tested_together(facts)):
        seen = [(launch.args[first], launch.args[second]) for launch in given]
        for pair in dict.fromkeys((one, other) for one, _ in seen for _, other in seen):
            if pair not in seen:
                changes = dict(zip((first, second), pair, strict=True))
                yield Derivation(_listed(changes), (with_arguments(base, changes),))


def nested_flags(facts: KernelFacts, base: Launch, tried: Sequence[Launch]) -> Iterator[Derivation]:
    """An arm under several flags may need some of them flipped and others left alone."""
    for changes in settings_for_shut_arms(facts, base, tried):
        yield Derivation(_listed(changes), (with_arguments(base, changes),))


def separate_arrays(base: Launch, given: Sequence[Launch]) -> Iterator[Derivation]:
    """Where every given launch works in place, a port's code for arrays that are apart has never run."""

    def sharing(launch: Launch) -> dict[str, ArraySpec]:
        specs = ((name, spec) for name, spec in launch.args.items() if isinstance(spec, ArraySpec))
        arrays = [(name, spec) for name, spec in specs if all(spec.shape)]
        first = {spec.buffer: name for name, spec in reversed(arrays)}
        return {name: spec for name, spec in arrays if first[spec.buffer] != name}

    if (shared := sharing(base)) and all(map(sharing, given)):
        yield Derivation(
            f"a separate {', '.join(shared)}", (with_arguments(base, in_own_buffers(base, shared)),)
        )


def other_scalars(base: Launch) -> Iterator[Derivation]:
    """A scale of 1 or a shift of 0 hides the operation that applies it."""
    neutral = [name for name, value in base.args.items() if isinstance(value, float) and value in (0.0, 1.0)]
    if neutral:
        values = {name: 0.625 + index / 16 for index, name in enumerate(neutral)}
        yield Derivation(_listed(values), (with_arguments(base, values),))


def other_offsets(facts: KernelFacts, base: Launch) -> Iterator[Derivation]:
    """An integer of 0 hides its sum. Unchecked, an offset might step into the next row unseen."""
    zeros = [name for name, value in base.args.items() if type(value) is int and value == 0]
    values = dict.fromkeys(sorted(set(zeros) - flag_values(facts).keys()), 3)
    if values and not has_unchecked_access(facts):
        yield Derivation(_listed(values), (with_arguments(base, values),))


def has_unchecked_access(facts: KernelFacts) -> bool:
    return any(_UNCHECKED.search(function.source) for function in facts.functions.values())


def met_sentinels(facts: KernelFacts, base: Launch) -> Iterator[Derivation]:
    """An index to be ignored, say, takes a value that is among the listed indices."""
    arrays = named_arrays(base).values()
    listed = [int(value) for spec in arrays if spec.dtype not in FLOATS for value in spec.fill.data or ()]
    for name in sorted(compared_for_equality(facts)) if listed else ():
        if type(base.args.get(name)) is int and base.args[name] not in listed:
            yield Derivation(f"{name} {AT_A_LISTED_VALUE}", (with_arguments(base, {name: listed[0]}),))


def fewer_blocks(base: Launch) -> Iterator[Derivation]:
    """More rows than blocks, which a grid-stride loop must make up for."""
    x, y, z = base.grid
    if x * y * z > 1:
        axis = next(axis for axis, extent in enumerate(base.grid) if extent > 1)
        fewer = [min(extent // 2, 3) if index == axis else extent for index, extent in enumerate(base.grid)]
        grid = (fewer[0], fewer[1], fewer[2])
        yield Derivation(f"the grid {grid}", (replace(base, grid=grid),))


def in_own_buffers(base: Launch, arrays: Mapping[str, ArraySpec]) -> dict[str, ArraySpec]:
    """Each in a buffer that `base` does not have."""
    unused = itertools.count(1 + max((spec.buffer for spec in named_arrays(base).values()), default=0))
    return {name: replace(spec, buffer=next(unused)) for name, spec in arrays.items()}


def _listed(values: Mapping[str, Argument]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def with_arguments(launch: Launch, values: Mapping[str, Argument]) -> Launch:
    return replace(launch, args={**launch.args, **values})
