"""Other contents for a launch's arrays: poison for its outputs, and inputs that expose a wrong port."""

import math
import random
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from workbench.model.element_types import FLOATS, integer_limits
from workbench.model.launches import ArraySpec, Fill, Launch, map_arrays
from workbench.runner.numbers.seeded_data import named_arrays

VARIED = "varied values in place of constant inputs"

_LISTED_ELEMENTS = 1 << 15
_WIDE, _SMALL = 24.0, 2.0**-9
# Far enough below zero that exp() underflows when a maximum has taken in padding of zero.
_FAR_BELOW_ZERO = -120.0


def buffers_of(launch: Launch, names: Collection[str]) -> set[int]:
    """The buffers behind these arguments, which may be lists."""
    arrays = named_arrays(launch).items()
    return {spec.buffer for name, spec in arrays if name in names or name.partition("[")[0] in names}


def poisoned(launch: Launch, read: Collection[str], written: Collection[str]) -> Launch:
    """Memory that the original writes and never reads starts with values that no result resembles."""
    outputs = buffers_of(launch, written) - buffers_of(launch, read)

    def poison(spec: ArraySpec) -> Fill:
        if spec.dtype in FLOATS:
            return Fill(constant=math.nan)
        return Fill() if spec.dtype == "bool" else Fill(constant=integer_limits(spec.dtype)[1] // 3 * 2 + 1)

    return _refill(launch, outputs, poison)


def varied(launch: Launch, read: Collection[str]) -> Launch:
    """Constant floats, such as weights of all ones, become random values of their size and sign."""
    return _refill_floats(launch, read, _varied)


def biting_inputs(launch: Launch, read: Collection[str], seed: int) -> Iterator[tuple[str, Launch]]:
    """The same launch on other data, each with its description."""
    chooser = random.Random(seed)
    floats: dict[str, Callable[[ArraySpec], Fill]] = {
        VARIED: _varied,
        "signed inputs": lambda spec: _normal(spec, 0.0, _size(spec.fill)),
        "wide inputs": lambda spec: _normal(spec, 0.0, _WIDE * _size(spec.fill)),
        "small inputs": lambda spec: _normal(spec, 0.0, _SMALL * _size(spec.fill)),
        "inputs far below zero": lambda spec: _normal(spec, _FAR_BELOW_ZERO, 2.0),
        "zeros and ties among the inputs": lambda spec: _tied(spec, chooser),
        "infinities and NaN among the inputs": lambda spec: _listed(
            spec, chooser, (math.inf, -math.inf, math.nan), min(0.02, 1 / max((*spec.shape[-1:], 1)) / 2)
        ),
    }
    integers: dict[str, Callable[[ArraySpec], Fill]] = {
        "varied integers": _varied_integers,
        "signed integers": lambda spec: Fill(),
        "integers of the whole range": lambda spec: Fill(range=integer_limits(spec.dtype)),
    }
    candidates = [(name, _refill_floats(launch, read, fill)) for name, fill in floats.items()]
    candidates += [(name, _refill_integers(launch, read, fill)) for name, fill in integers.items()]
    yield from ((name, candidate) for name, candidate in candidates if candidate != launch)


def _refill(launch: Launch, numbers: Collection[int], fill: Callable[[ArraySpec], Fill]) -> Launch:
    return map_arrays(launch, lambda spec: replace(spec, fill=fill(spec)) if spec.buffer in numbers else spec)


def _refill_floats(launch: Launch, read: Collection[str], fill: Callable[[ArraySpec], Fill]) -> Launch:
    numbers = buffers_of(launch, read)
    return _refill(launch, numbers, lambda spec: fill(spec) if spec.dtype in FLOATS else spec.fill)


def _refill_integers(launch: Launch, read: Collection[str], fill: Callable[[ArraySpec], Fill]) -> Launch:
    """Listed integers are indices or lengths, and stay: as a loop's bound, a wide one would never end."""

    def refill(spec: ArraySpec) -> Fill:
        return spec.fill if spec.dtype in FLOATS or spec.fill.data is not None else fill(spec)

    return _refill(launch, buffers_of(launch, read), refill)


def _size(fill: Fill) -> float:
    if fill.std is not None or fill.mean is not None:
        values = [math.hypot(fill.mean or 0.0, fill.std or 0.0)]
    else:
        values = [*(fill.data or fill.range or ()), fill.constant or 0.0]
    return max((abs(value) for value in values if math.isfinite(value)), default=0.0) or 1.0


def _normal(spec: ArraySpec, mean: float, deviation: float) -> Fill:
    largest = FLOATS[spec.dtype].largest
    return Fill(mean=mean, std=deviation, range=(-largest, largest))


def _varied(spec: ArraySpec) -> Fill:
    constant = spec.fill.constant
    if constant is None or not math.isfinite(constant):
        return spec.fill
    low, high = sorted((constant / 2, constant * 1.5)) if constant else (-1.0, 1.0)
    largest = FLOATS[spec.dtype].largest
    return Fill(range=(max(low, -largest), min(high, largest)))


def _varied_integers(spec: ArraySpec) -> Fill:
    constant = spec.fill.constant
    return spec.fill if constant is None else Fill(range=(min(int(constant), 0), max(int(constant), 1)))


def _tied(spec: ArraySpec, chooser: random.Random) -> Fill:
    """An array that is too large to list has ties only at its extremes."""
    if math.prod(spec.shape) <= _LISTED_ELEMENTS:
        return _listed(spec, chooser, (0.0, -0.0, 1.0, -1.0), 0.5)
    size = min(_size(spec.fill), FLOATS[spec.dtype].largest)
    return Fill(mean=0.0, std=size, range=(-size, size))


def _listed(spec: ArraySpec, chooser: random.Random, special: tuple[float, ...], share: float) -> Fill:
    count = math.prod(spec.shape)
    if count > _LISTED_ELEMENTS:
        return _varied(spec)
    size = min(_size(spec.fill), FLOATS[spec.dtype].largest / 2)

    def value() -> float:
        if chooser.random() < share:
            return special[int(chooser.random() * len(special))]
        # Clipped, so that a row's maximum and minimum occur several times, as a rule for ties needs.
        return size * max(-1.5, min(4 * chooser.random() - 2, 1.5))

    return Fill(data=tuple(value() for _ in range(count)))
