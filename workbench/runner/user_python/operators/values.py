"""An operator's arguments as call records give them."""

import dataclasses
import enum
import inspect
import math
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import cuda.tile as ct

from .. import tile_internals
from ..arrays import is_torch
from ..origins import is_standard_library
from ..unknowns import gap_of, known

# The limits of `source/call_records.py`.
_MOST_ITEMS = 4096
_DEEPEST = 6

ArrayRecord = Callable[[Any], dict[str, Any] | None]


def fields_of(value: Any) -> dict[str, Any] | None:
    """The attributes of an object of plain data."""
    kind = type(value)
    if isinstance(value, tuple) and hasattr(kind, "_asdict"):
        return dict(kind._asdict(value))
    if dataclasses.is_dataclass(kind):
        return {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    file = getattr(sys.modules.get(kind.__module__), "__file__", "") or ""
    is_plain = kind.__name__ in ("SimpleNamespace", "Namespace") or not (
        callable(value) or is_torch(value) or kind.__module__ == "builtins" or is_standard_library(file)
    )
    fields = getattr(value, "__dict__", None) if is_plain else None
    return dict(fields) if fields is not None and all(map(str.isidentifier, fields)) else None


def record_of(value: Any, array_record: ArrayRecord, depth: int = 0) -> Any:
    """`array_record` gives that of an array on the GPU, and None for anything else."""
    if gap_of(value):
        return {"foreign": "a value that cannot be computed here"}
    kind = type(value)
    if kind.__module__ == "numpy" and getattr(value, "ndim", None) == 0 and kind.__name__ != "ndarray":
        value = value.item()
    if isinstance(value, enum.Enum) and isinstance(value, int | str):
        value = value.value
    if value is None or isinstance(value, str) or (isinstance(value, int) and -(2**63) <= value < 2**64):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": str(float(value))}
    found = array_record(value) or _named(value)
    if found is None and depth < _DEEPEST:
        found = _whole(value, lambda part: record_of(part, array_record, depth + 1))
    if found is None and (is_torch(value) or kind.__name__ == "ndarray"):
        return {"foreign": "an array in host memory"}
    what = "a function" if inspect.isroutine(value) else f"an object of the class {kind.__name__}"
    return {"foreign": what} if found is None else found


def _named(value: Any) -> dict[str, str] | None:
    kind = type(value)
    if hasattr(kind, "__cuda_stream__") or kind.__name__ in ("Stream", "ExternalStream"):
        return {"gpu": "stream"}
    is_cupys = kind.__name__ in ("Device", "CupyDevice") and "cupy" in kind.__module__
    if is_cupys or ((kind.__module__, kind.__name__) == ("torch", "device") and value.type == "cuda"):
        return {"gpu": "device"}
    name = None if isinstance(value, ct.DType) else tile_internals.dtype_name(value)
    return {"element_type": name.removesuffix("_")} if name else None


def _whole(value: Any, part: Callable[[Any], Any]) -> Any:
    kind = type(value)
    if isinstance(value, tuple | list | dict) and len(value) > _MOST_ITEMS:
        return None
    if isinstance(value, dict):
        is_named = all(isinstance(key, str) for key in value)
        return {"dict": {key: part(each) for key, each in value.items()}} if is_named else None
    if not isinstance(value, enum.Enum | ct.DType) and (fields := fields_of(value)) is not None:
        name = f"{kind.__module__}:{kind.__qualname__}"
        return {"object": name, "fields": {key: part(each) for key, each in fields.items()}}
    if isinstance(value, tuple):
        return {"size" if kind.__name__ == "Size" else "tuple": [part(each) for each in value]}
    return [part(each) for each in value] if isinstance(value, list) else None


def object_of(name: str, fields: dict[str, Any]) -> object:
    """Nothing is imported for it, and none of its class's code is run."""
    module, _, path = name.partition(":")
    cls: Any = sys.modules.get(module)
    for part in path.split("."):
        cls = known(getattr(cls, part, None))
    if isinstance(cls, type) and issubclass(cls, tuple) and list(fields) == list(getattr(cls, "_fields", ())):
        return tuple.__new__(cls, fields.values())
    if not isinstance(cls, type) or any("__new__" in vars(base) for base in cls.__mro__[:-1]):
        return SimpleNamespace(**fields)
    made: object = object.__new__(cls)
    for field, value in fields.items():
        object.__setattr__(made, field, value)
    return made
