"""The contents of a guessed launch's arrays, by what the kernel does with them."""

import math
from collections.abc import Collection

import numpy as np

from workbench.intake.guess.notes import Usage
from workbench.intake.guess.sketches import Lanes
from workbench.model.element_types import FLOATS, integer_limits
from workbench.model.launches import Fill

_MOST_LISTED = 1 << 12
# A prime above any array's size, so that its multiples are a permutation.
_SHUFFLE = 2_654_435_761


def steers(usages: Collection[Usage]) -> bool:
    """Whether an array's integers decide where the kernel goes, and so must be chosen one by one."""
    return ("index" in usages or "bound" in usages) and "counter" not in usages


def rises(usages: Collection[Usage]) -> bool:
    return "offsets" in usages or "index" not in usages


def integers_at(positions: Lanes, size: int, usages: Collection[Usage], scale: int) -> Lanes:
    """Lengths and offsets rise by `scale`. Indices are below it, but all differ if they are written to."""
    shuffled = (positions + 1) * _SHUFFLE % size
    indices: Lanes = shuffled * scale if "target" in usages else (shuffled + scale // 2) % scale
    return (positions + ("offsets" not in usages)) * scale if rises(usages) else indices


def fill_for(dtype: str, size: int, usages: Collection[Usage], scale: int | None) -> Fill:
    """`scale` is None unless the kernel is steered by the array."""
    if "counter" in usages:
        return Fill(constant=0)
    if dtype in FLOATS:
        return Fill(range=(0.25, 2.0)) if "positive" in usages or dtype == "float8_e8m0fnu" else Fill()
    if scale is not None and size <= _MOST_LISTED:
        values = np.minimum(integers_at(np.arange(size), size, usages, scale), integer_limits(dtype)[1])
        return Fill(data=tuple(values.tolist()))
    if scale is not None:
        return Fill(range=(0, scale - 1))
    if "bits" in usages:
        return Fill(range=integer_limits(dtype))
    # Few values, so that labels and counts are often equal to what they are compared with.
    return Fill(range=(0, math.isqrt(size) + 2)) if "whole" in usages else Fill()
