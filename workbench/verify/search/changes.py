"""A change to a launch, and which changes need no other compilation."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

from workbench.model.element_types import FLOATS, integer_limits, item_size
from workbench.model.facts import KernelFacts
from workbench.model.launches import Argument, ArraySpec, Fill, Launch
from workbench.model.sharing import arrays_in
from workbench.runner.numbers.seeded_data import named_arrays

# Both compilers specialise on the powers of two up to this that divide a number, and on ones.
_DIVISOR = 16


@dataclass(frozen=True)
class Change:
    """`readings` are the ways to make one change, the likeliest first. The grid follows by itself.

    The first reading counts that the launcher accepts and the original runs cleanly. It must still write the
    outputs whole, unless the change `may_leave` some of them. As a draw, it keeps the port's bytecode
    unless it `may_compile`. The refusal of a `long_shot` says nothing, and is not listed.
    """

    readings: Callable[[Launch], Iterable[Launch]]
    may_leave: bool = False
    may_compile: bool = False
    long_shot: bool = False


def one_of(*launches: Launch) -> Change:
    return Change(lambda _: launches)


def setting(*readings: Mapping[str, Argument], may_leave: bool = False) -> Change:
    return Change(lambda launch: (with_arguments(launch, values) for values in readings), may_leave)


def with_arguments(launch: Launch, values: Mapping[str, Argument]) -> Launch:
    return replace(launch, args={**launch.args, **values})


def with_arrays(launch: Launch, change: Callable[[str, ArraySpec], ArraySpec]) -> Launch:
    """Arrays that shared memory go on doing so if none of them changes, or if they stay the same array."""
    before = named_arrays(launch)
    after = {name: change(name, spec) for name, spec in before.items()}
    touched = {spec.buffer for name, spec in before.items() if spec != after[name]}
    unused = itertools.count(1 + max((spec.buffer for spec in after.values()), default=0))
    numbers: dict[ArraySpec, int] = {}
    for name, spec in after.items():
        if spec.buffer in touched:
            place = replace(spec, fill=Fill())
            if place not in numbers:
                numbers[place] = next(unused) if spec.buffer in numbers.values() else spec.buffer
            after[name] = replace(spec, buffer=numbers[place])

    def argument(name: str, value: Argument) -> Argument:
        if isinstance(value, tuple):
            return tuple(after[f"{name}[{index}]"] for index in range(len(value)))
        return after.get(name, value)

    return replace(launch, args={name: argument(name, value) for name, value in launch.args.items()})


def retyped(launch: Launch, types: Mapping[str, str]) -> Launch:
    def typed(name: str, spec: ArraySpec) -> ArraySpec:
        dtype, fill = types.get(name.partition("[")[0], spec.dtype), spec.fill
        if dtype not in FLOATS and dtype != spec.dtype:
            least, most = integer_limits(dtype)
            numbers = [*(fill.data or fill.range or ()), fill.constant or 0]
            fill = fill if least <= min(numbers) and max(numbers) <= most else Fill()
        return replace(spec, dtype=dtype, fill=fill)

    return with_arrays(launch, typed)


def class_of(number: int) -> int:
    return 0 if number == 1 else math.gcd(number, _DIVISOR)


def like(model: int, least: int) -> int:
    """The first number from `least` on that is compiled as `model` is; for a model of 1, an odd one."""
    return next(number for number in itertools.count(least) if class_of(number) == (class_of(model) or 1))


def array_key(spec: ArraySpec) -> Hashable:
    start = math.gcd(spec.offset * item_size(spec.dtype), _DIVISOR)
    return spec.dtype, start, *map(class_of, spec.shape + spec.strides)


def instance_key(facts: KernelFacts, launch: Launch) -> Hashable:
    """Equal for launches that each side compiles alike, unless the launcher tells them apart."""

    def of_argument(value: Argument, is_constant: bool) -> Hashable:
        if is_constant:
            return repr(value)
        return math.gcd(value, _DIVISOR) if type(value) is int else tuple(map(array_key, arrays_in(value)))

    return tuple(of_argument(launch.args[each.name], each.constant) for each in facts.parameters)
