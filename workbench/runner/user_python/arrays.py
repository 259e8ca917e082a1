"""torch and CuPy arrays as launch records describe them."""

import math
import sys
from dataclasses import dataclass
from typing import Any

MAX_WHOLE_ELEMENTS = 1 << 20
BUFFER_ALIGNMENT = 256

_SAMPLED_ELEMENTS = 1 << 22


@dataclass(eq=False)
class DescribedArray:
    """An array of a captured launch. `record` gets its `buffer` and `offset` from `assign_buffers`.

    `origin` is an address that counts as aligned. A GPU aligns every allocation, and the host may not.
    """

    value: Any
    address: int
    item_bytes: int
    record: dict[str, Any]
    origin: int

    @property
    def end(self) -> int:
        axes = zip(self.record["shape"], self.record["strides"], strict=True)
        reach: int = 1 + sum((extent - 1) * stride for extent, stride in axes)
        return self.address + reach * self.item_bytes * (0 not in self.record["shape"])


def is_torch(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _is_in_host_memory(tensor: Any) -> bool:
    """Asks the storage, since the tensor itself may pretend to be on a GPU."""
    return bool(tensor.untyped_storage().device.type == "cpu")


def as_array(value: Any) -> DescribedArray | None:
    if is_torch(value):
        dtype, item_bytes = str(value.dtype).removeprefix("torch."), value.element_size()
        address, strides = value.data_ptr(), list(value.stride())
        origin = value.untyped_storage().data_ptr() if _is_in_host_memory(value) and address else 0
    elif hasattr(type(value), "__cuda_array_interface__") and hasattr(value, "strides"):
        dtype, item_bytes = value.dtype.name, value.dtype.itemsize
        address = value.__cuda_array_interface__["data"][0]
        strides = [stride // item_bytes for stride in value.strides]
        origin = getattr(value, "_tileport_origin", 0)
    else:
        return None
    record = {"dtype": dtype, "shape": list(value.shape), "strides": strides}
    return DescribedArray(value, address, item_bytes, record, origin)


def assign_buffers(arrays: list[DescribedArray]) -> None:
    """Arrays whose memory overlaps get one buffer. Offsets keep each array's alignment."""
    groups: list[list[DescribedArray]] = []
    for array in sorted(arrays, key=lambda each: each.address):
        if groups and array.address < min(array.end, max(each.end for each in groups[-1])):
            groups[-1].append(array)
        else:
            groups.append([array])
    groups.sort(key=lambda group: min(map(arrays.index, group)))
    for number, group in enumerate(groups):
        start = group[0].address - (group[0].address - group[0].origin) % BUFFER_ALIGNMENT
        for array in group:
            array.record.update(buffer=number, offset=(array.address - start) // array.item_bytes)


def fill_of(array: DescribedArray) -> dict[str, Any]:
    """Integers whole, since they may be indices; floats as statistics."""
    values, count = array.value, math.prod(array.record["shape"])
    if count == 0:
        return {}
    values = values.detach() if is_torch(values) else values
    if "float" in array.record["dtype"]:
        return _statistics(_sample(values))
    if count > MAX_WHOLE_ELEMENTS:
        low, high = int(values.min()), int(values.max())
        return {"constant": low} if low == high else {"range": [low, high]}
    data = values.reshape(-1).tolist()
    return {"constant": data[0]} if len(set(data)) == 1 else {"data": data}


def _sample(values: Any) -> Any:
    """A flat float64 copy that is small, whatever little memory the program has left."""
    while math.prod(values.shape) > _SAMPLED_ELEMENTS:
        longest = max(range(values.ndim), key=lambda axis: values.shape[axis])
        values = values[(slice(None),) * longest + (slice(None, None, 3),)]
    return (values.double() if is_torch(values) else values.astype("float64")).reshape(-1)


def _statistics(values: Any) -> dict[str, Any]:
    # The bound leaves out NaN and infinities, and keeps the variance of uninitialised memory finite.
    finite = values[abs(values) < 1e150]
    if finite.shape[0] == 0:
        first = float(values[0])
        return {"constant": first if math.isfinite(first) else str(first)}
    low, high, mean = float(finite.min()), float(finite.max()), float(finite.mean())
    if low == high:
        return {"constant": low}
    std = math.sqrt(float(((finite - mean) ** 2).mean()))
    return {"mean": float(f"{mean:.6g}"), "std": float(f"{std:.6g}"), "range": [low, high]}
