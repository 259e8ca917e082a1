"""Other contents for a launch's arrays: poison for its outputs, and values in place of constant inputs."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

from workbench.model.element_types import FLOATS, integer_limits
from workbench.model.launches import ArraySpec, Fill, Launch, map_arrays
from workbench.runner.numbers.seeded_data import named_arrays

VARIED = "varied values in place of constant inputs"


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

    return refilled(launch, outputs, poison)


def varied(launch: Launch, read: Collection[str]) -> Launch:
    """Constant floats, such as weights of all ones, become random values of their size and sign."""
    return refilled(launch, buffers_of(launch, read), _varied)


def refilled(launch: Launch, numbers: Collection[int], fill: Callable[[ArraySpec], Fill]) -> Launch:
    return map_arrays(launch, lambda spec: replace(spec, fill=fill(spec)) if spec.buffer in numbers else spec)


def _varied(spec: ArraySpec) -> Fill:
    constant = spec.fill.constant
    if spec.dtype not in FLOATS or constant is None or not math.isfinite(constant):
        return spec.fill
    low, high = sorted((constant / 2, constant * 1.5)) if constant else (-1.0, 1.0)
    largest = FLOATS[spec.dtype].largest
    return Fill(range=(max(low, -largest), min(high, largest)))
