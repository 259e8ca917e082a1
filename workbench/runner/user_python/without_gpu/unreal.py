"""What may stem from a launch that was skipped."""

import math
import os
import weakref
from typing import Any

from ..arrays import DescribedArray, is_torch
from .device import SETTINGS

_IN_A_TEST = " (call)"


class UnrealResults:
    """The outputs of skipped launches. Anything may be computed from them, so nothing later is trusted.

    One test's results end with it, unless another test launches on the same memory.
    """

    def __init__(self) -> None:
        self._is_lasting = False
        self._test = ""
        self._memory: list[tuple[weakref.ref[Any], int, int]] = []

    def add(self, outputs: list[DescribedArray]) -> None:
        """NaN fails a comparison, and zero is the safest index."""
        self._begin()
        self._memory += [(weakref.ref(_owner(each.value)), each.address, each.end) for each in outputs]
        for array in outputs:
            # Filling a huge allocation that nothing has touched would use up the machine's memory.
            if array.end - array.address <= SETTINGS["most_bytes"] and "float4" not in array.record["dtype"]:
                mark = math.nan if "float" in array.record["dtype"] else 0
                (array.value.data.fill_ if is_torch(array.value) else array.value.fill)(mark)

    def may_reach(self, arrays: list[DescribedArray]) -> bool:
        self._memory = [each for each in self._memory if each[0]() is not None]
        if any(each.address < end and start < each.end for each in arrays for _, start, end in self._memory):
            self._begin()
        return self._is_lasting or self._test == os.getenv("PYTEST_CURRENT_TEST")

    def _begin(self) -> None:
        self._test = os.getenv("PYTEST_CURRENT_TEST", "")
        self._is_lasting |= not self._test.endswith(_IN_A_TEST)


def _owner(array: Any) -> Any:
    """What lives as long as the array's memory."""
    if is_torch(array):
        return array.untyped_storage()
    while isinstance(array.base, type(array)):
        array = array.base
    return array
