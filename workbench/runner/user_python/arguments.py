"""The arguments of one `ct.launch`, as a launch record gives them."""

import math
from collections.abc import Sequence
from typing import Any

from . import tile_internals
from .arrays import DescribedArray, as_array, assign_buffers
from .structure import take_apart


class UnfitArguments(TypeError):
    """Arguments that a record cannot hold."""


class Arguments:
    """A kernel's flat `parameters`, with the `records` of their values and the arrays of each, by name."""

    def __init__(self, kernel: Any, args: Sequence[object]) -> None:
        count = len(tile_internals.parameter_names(kernel))
        if len(args) != count:
            raise UnfitArguments(f"it passes {len(args)} arguments for {count} parameters")
        self.structured, values = take_apart(kernel, args)
        self.parameters = self.structured.flatten()[0]
        self.arrays_of: dict[str, list[DescribedArray]] = {}
        self.records = {
            each["name"]: self._record(each["name"], value)
            for each, value in zip(self.parameters, values, strict=True)
        }
        self.arrays = [array for arrays in self.arrays_of.values() for array in arrays]
        assign_buffers(self.arrays)

    def _record(self, name: str, value: Any) -> object:
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else {"float": str(float(value))}
        if isinstance(value, int):
            return value if isinstance(value, bool) else int(value)
        items = value if isinstance(value, list) else [value]
        self.arrays_of[name] = arrays = [array for item in items if (array := as_array(item))]
        if len(arrays) != len(items):
            kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
            raise UnfitArguments(f"`{name}` is a {kind}, and no torch or CuPy array on the GPU")
        return [array.record for array in arrays] if isinstance(value, list) else arrays[0].record
