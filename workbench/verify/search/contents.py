"""Inputs that tell formulas apart, as fills that a launch record can express."""

import itertools
import math
import random
from collections.abc import Callable, Collection, Sequence

from workbench.model.element_types import FLOATS, integer_limits
from workbench.model.launches import ArraySpec, Fill, Launch, Number
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.array_contents import buffers_of, refilled
from workbench.verify.search.layouts import MOST_LISTED
from workbench.verify.search.sizes import tile_sizes

POSITIVE = "positive inputs"
# Far enough below zero that exp() underflows when a maximum has taken in padding of zero.
_FAR_BELOW_ZERO = -120.0
_MOST_MARKS = 6


class Contents:
    """The kinds of data, by their descriptions. `numbers` are the kernel's own, to be met exactly."""

    def __init__(self, numbers: Sequence[float], chooser: random.Random) -> None:
        self._numbers, self._chooser = numbers, chooser

    def kinds(self, launch: Launch, read: Collection[str]) -> list[str]:
        """Those for which the launch has inputs, with floats and integers in turn."""
        found = [
            list(self._fills(launch, floats)) for floats in (True, False) if _inputs(launch, read, floats)
        ]
        return [kind for pair in itertools.zip_longest(*found) for kind in pair if kind]

    def of_kind(self, kind: str, launch: Launch, read: Collection[str], in_all: bool) -> Launch:
        """In all the inputs, or in some."""
        floats = kind in self._fills(launch, True)
        if (inputs := _inputs(launch, read, floats)) and not in_all:
            inputs = self._chooser.sample(inputs, self._chooser.randint(1, len(inputs)))
        return refilled(launch, inputs, self._fills(launch, floats)[kind])

    def _fills(self, launch: Launch, floats: bool) -> dict[str, Callable[[ArraySpec], Fill]]:
        chooser, scalars = (
            self._chooser,
            [each for each in launch.args.values() if isinstance(each, int | float)],
        )
        if not floats:
            # Such as an index to be ignored. A size or a tile's would only be an index too large.
            sizes = {
                *tile_sizes(launch).values(),
                0,
                1,
                *(n for spec in named_arrays(launch).values() for n in spec.shape),
            }
            sentinels = [each for each in scalars if type(each) is int and each not in sizes]
            sentinels = [each for each in sentinels if each < 0] or sentinels
            # Listed integers are indices or lengths: as a loop's bound, a wide one would never end.
            return {
                "the scalars' values among the integers": lambda spec: _some_of(spec, chooser, sentinels),
                "other integers": lambda spec: _some_of(
                    spec, chooser, [0, 1, 2, *(spec.fill.data or ())[:8]]
                ),
                "integers up to the extents": lambda spec: _some_of(
                    spec, chooser, [chooser.randrange(max(size, 1)) for size in sorted(sizes)]
                ),
                "signed integers": lambda spec: (
                    _some_of(spec, chooser, [-1, -3]) if spec.fill.data else Fill()
                ),
                "integers of the whole range": lambda spec: (
                    spec.fill if spec.fill.data else Fill(range=integer_limits(spec.dtype))
                ),
            }
        marks = [
            each for each in (*scalars, *self._numbers) if isinstance(each, float) and 0 < abs(each) < 1e30
        ]
        around = [each * factor for each in marks[:_MOST_MARKS] or [1.0] for factor in (1, -1, 0.9, 1.1)]

        def rare(*special: float) -> Callable[[ArraySpec], Fill]:
            return lambda spec: _listed(spec, chooser, special, min(0.02, 0.3 / max((*spec.shape[-1:], 1))))

        return {
            "inputs with a large mean": lambda spec: _normal(
                spec, min(1000.0, 1 / FLOATS[spec.dtype].epsilon), 1.0
            ),
            "very wide inputs": lambda spec: _normal(spec, 0.0, 150.0),
            "huge inputs": lambda spec: _normal(spec, 0.0, min(1e6, FLOATS[spec.dtype].largest / 16)),
            "zeros and ties among the inputs": lambda spec: _listed(
                spec, chooser, (0.0, -0.0, 1.0, -1.0), 0.5
            ),
            "outliers among the inputs": rare(200.0),
            "signed inputs": lambda spec: _normal(spec, 0.0, _size(spec.fill)),
            "NaN among the inputs": rare(math.nan),
            "small inputs": lambda spec: _normal(spec, 0.0, 2.0**-9 * _size(spec.fill)),
            "inputs far below zero": lambda spec: _normal(spec, _FAR_BELOW_ZERO, 2.0),
            "constant inputs": lambda spec: Fill(constant=chooser.choice((0.5, 1.5, 3.0))),
            "infinities among the inputs": rare(math.inf, -math.inf),
            "wide inputs": lambda spec: _normal(spec, 0.0, 12.0 * _size(spec.fill)),
            "inputs of zero": lambda spec: Fill(constant=0.0),
            "inputs at and around the kernel's own numbers": lambda spec: _listed(spec, chooser, around, 0.5),
            "minus infinity among the inputs": rare(-math.inf),
            "tiny inputs": lambda spec: _normal(
                spec, 0.0, max(2.0**-24, 2**12 * FLOATS[spec.dtype].smallest)
            ),
            "masked inputs": lambda spec: _normal(spec, max(-1e9, -FLOATS[spec.dtype].largest / 2), 1.0),
            "inputs of all sizes": lambda spec: _listed(spec, chooser, _all_sizes(chooser), 1.0),
            "inputs that are nearly all zero": lambda spec: _listed(spec, chooser, (0.0,), 0.97),
            POSITIVE: lambda spec: Fill(range=(0.5, 1.5)),
        }


def _inputs(launch: Launch, read: Collection[str], floats: bool) -> list[int]:
    others = {spec.buffer for spec in named_arrays(launch).values() if (spec.dtype in FLOATS) != floats}
    return sorted(buffers_of(launch, read) - others)


def _size(fill: Fill) -> float:
    if fill.std is not None or fill.mean is not None:
        values = [math.hypot(fill.mean or 0.0, fill.std or 0.0)]
    else:
        values = [*(fill.data or fill.range or ()), fill.constant or 0.0]
    return max((abs(value) for value in values if math.isfinite(value)), default=0.0) or 1.0


def _all_sizes(chooser: random.Random) -> list[float]:
    return [float(f"{chooser.choice((-1, 1)) * 10 ** chooser.uniform(-4, 2.3):.3g}") for _ in range(256)]


def _normal(spec: ArraySpec, mean: float, deviation: float) -> Fill:
    largest = FLOATS[spec.dtype].largest
    return Fill(mean=mean, std=min(deviation, largest), range=(-largest, largest))


def _listed(spec: ArraySpec, chooser: random.Random, special: Sequence[float], share: float) -> Fill:
    """An array that is too large to list is all of one value, or has ties only at its extremes."""
    count, size = math.prod(spec.shape), min(_size(spec.fill), FLOATS[spec.dtype].largest / 2)
    if not 0 < count <= MOST_LISTED:
        return Fill(mean=0.0, std=size, range=(-size, size)) if share > 0.1 else Fill(constant=special[0])
    # Clipped, so that a row's maximum and minimum occur several times, as a rule for ties needs.
    usual = [float(f"{size * max(-1.5, min(step / 64, 1.5)):.3g}") for step in range(-128, 128)]
    data = chooser.choices(usual, k=count)
    for position in chooser.sample(range(count), math.ceil(share * count)):
        data[position] = chooser.choice(special)
    return Fill(data=tuple(data))


def _some_of(spec: ArraySpec, chooser: random.Random, special: Sequence[Number]) -> Fill:
    count, (least, most) = math.prod(spec.shape), integer_limits(spec.dtype)
    if not (fitting := [each for each in special if least <= each <= most]) or count > MOST_LISTED:
        return spec.fill
    low, high = spec.fill.range or (spec.fill.constant or 0,) * 2
    data = list(spec.fill.data or (chooser.randint(int(low), int(high)) for _ in range(count)))
    for position in chooser.sample(range(count), math.ceil(0.3 * count)):
        data[position] = chooser.choice(fitting)
    return Fill(data=tuple(data))
