"""The functions that a port's caller supplies. Each result is one event, whatever torch does inside."""

from collections.abc import Callable
from typing import Any

import torch

from ...without_gpu.device import SETTINGS
from ...without_gpu.for_torch.placement import tensors_in
from ..recording import current, outside
from .tensors import buffer_of, name_of, view

_Function = Callable[..., Any]

_NAMES = {name: name for name in SETTINGS["supplied"]} | dict.fromkeys(("mm", "bmm", "__matmul__"), "matmul")


def as_supplied(name: str, func: _Function, args: Any, keywords: dict[str, Any]) -> Any:
    """NotImplemented for any other function."""
    if name in ("__getitem__", "__setitem__"):
        indices = args[1] if isinstance(args[1], tuple) else (args[1],)
        if not (indices and all(isinstance(each, torch.Tensor) and each.dim() for each in indices)):
            return NotImplemented
        return _indexed(args[0], indices, *args[2:]) if args[0].is_meta else NotImplemented
    plain = name if name in _NAMES else name.removesuffix("_")
    if plain not in _NAMES or not any(each.is_meta for each in tensors_in((args, [*keywords.values()]))):
        return NotImplemented
    if plain != name:
        return _supply(plain, getattr(torch, plain), args, {**keywords, "out": args[0]})
    return _supply(_NAMES[name], func, args, keywords)


def _indexed(tensor: Any, indices: tuple[Any, ...], *assigned: Any) -> Any:
    if not assigned:
        return _supply("index", _gathered, (tensor, *indices), {})
    [value], (mask, *others) = assigned, indices
    if others or mask.dtype is not torch.bool or isinstance(value, torch.Tensor):
        return _supply("index_put", _scattered, (tensor, *indices, value), {"out": tensor})
    _require_fit(mask, tensor, 0)
    return tensor.masked_fill_(mask[(..., *[None] * (tensor.dim() - mask.dim()))], value)


def _require_fit(mask: Any, tensor: Any, axis: int) -> None:
    if mask.shape != tensor.shape[axis : axis + mask.dim()]:
        raise IndexError("The shape of the mask does not match the shape of the indexed tensor")


def _gathered(tensor: Any, *indices: Any) -> Any:
    """Without data torch cannot count a mask, so each becomes the positions that it selects."""
    positions: list[Any] = []
    for index in indices:
        if index.dtype is torch.bool:
            _require_fit(index, tensor, len(positions))
        positions += index.nonzero().unbind(1) if index.dtype is torch.bool else [index]
    return tensor[tuple(positions)]


def _scattered(tensor: Any, *rest: Any) -> Any:
    *indices, value = rest
    return tensor.index_put(indices, value if isinstance(value, torch.Tensor) else tensor.new_full((), value))


def _argument(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return view(value) if value.is_meta else outside("an array on the host, among those on the GPU")
    if isinstance(value, tuple | list):
        return [_argument(each) for each in value]
    return name_of(value) if isinstance(value, torch.dtype) else value


def _supply(name: str, func: _Function, args: Any, keywords: dict[str, Any]) -> Any:
    out, recording = keywords.pop("out", None), current()
    with recording.muted():
        result = func(*args, **keywords)
    first, *others = tensors_in(result)
    written = [value for key, value in keywords.items() if value is not None and not key.startswith("_")]
    if name == "sort":
        buffer_of(others[0]).unknown = "the indices of sort"
    for each in [first] if name == "sort" else [first, *others]:
        recording.supplied(name, _argument([*args, *written]), view(each))
    if out is not None and (others or out.shape != first.shape):
        outside(f"{name} with an `out` of another shape")
    return result if out is None else out.copy_(first)
