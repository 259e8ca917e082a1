"""torch's functions as the user calls them, with the devices that they name."""

import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device
from torch.utils._pytree import tree_leaves

from ...without_gpu.device import always
from ...without_gpu.for_torch.mode import ANSWERS, naming_a_device
from ...without_gpu.for_torch.placement import means_gpu, tensors_in
from ..recording import outside
from ..watching import WATCH, Stop
from .supplying import as_supplied
from .tensors import META, buffer_of

_Function = Callable[..., Any]

_MOST_PARTS = 1024
_ABOUT_META = re.compile(r"\bmeta\b", re.IGNORECASE)


def _backing(device: Any) -> Any:
    return META if means_gpu(device) else device


def _to(tensor: Any, *args: Any, **keywords: Any) -> Any:
    if args and isinstance(args[0], str | int | torch.device):
        args = (_backing(args[0]), *args[1:])
    return tensor.to(*args, **keywords)


def _to_gpu(tensor: Any, device: Any = None, non_blocking: bool = False, **keywords: Any) -> Any:
    return tensor.to(META, **keywords)


def _from_data(func: _Function) -> _Function:
    """torch would make it where no mode can see."""

    def made(data: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False, **_: Any) -> Any:
        if isinstance(data, torch.Tensor):
            tensor = (data.detach() if func is torch.tensor else data).to(
                device, dtype, copy=func is torch.tensor
            )
        elif any(each.is_meta for each in tensors_in(data)):
            outside("a tensor made of other tensors")
        else:
            tensor = func(data, dtype=dtype)
            if device == META:
                is_exact = tensor.is_floating_point() and all(
                    type(n) in (int, float) for n in tree_leaves(data)
                )
                numbers = func(data, dtype=torch.float64) if is_exact else tensor
                tensor = torch.empty(tensor.shape, dtype=tensor.dtype, device=META).copy_(numbers)
        return tensor.requires_grad_() if requires_grad else tensor

    return made


def _new_tensor(model: Any, data: Any, **keywords: Any) -> Any:
    return _from_data(torch.tensor)(data, **{"dtype": model.dtype, "device": model.device} | keywords)


def _limit_parts(count: int) -> None:
    """Each part is a view on both sides, and a drawn extent can be in the millions."""
    if count > _MOST_PARTS:
        WATCH.stop(Stop("limit", f"It cuts an array into over {_MOST_PARTS} parts."))


def _unbound(input: Any, dim: int = 0) -> Any:
    _limit_parts(input.size(dim))
    return input.unbind(dim)


def _split(tensor: Any, split_size: Any, dim: int = 0) -> Any:
    if isinstance(split_size, int) and split_size > 0:
        _limit_parts(tensor.size(dim) // split_size)
    return tensor.split(split_size, dim)


def _address(tensor: Any) -> int:
    return (id(buffer_of(tensor)) << 16) + int(tensor.storage_offset() * tensor.element_size())


_REPLACED: dict[_Function, _Function] = {
    torch.device: naming_a_device(torch.device),
    torch.Tensor.to: _to,
    torch.Tensor.cuda: _to_gpu,
    torch.Tensor.pin_memory: lambda tensor, device=None: tensor,
    **dict.fromkeys((torch.isnan, torch.Tensor.isnan), lambda input: ~input.eq(input)),
    **dict.fromkeys((torch.isinf, torch.Tensor.isinf), lambda input: input.abs() == math.inf),
    **dict.fromkeys((torch.isfinite, torch.Tensor.isfinite), lambda input: input.abs() < math.inf),
    **dict.fromkeys((torch.unbind, torch.Tensor.unbind), _unbound),
    **dict.fromkeys((torch.split, torch.Tensor.split), _split),
    torch.Tensor.new_tensor: _new_tensor,
    **{func: _from_data(func) for func in (torch.tensor, torch.as_tensor, torch.asarray)},
    **dict.fromkeys(
        (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad),
        lambda *args, **keywords: outside("a backward pass of autograd"),
    ),
}

# For a tensor on the GPU.
_ANSWERS: dict[_Function, _Function] = {
    **ANSWERS,
    torch.Tensor.is_meta.__get__: always(False),
    torch.Tensor.data_ptr: _address,
    torch.Tensor.tolist: lambda tensor: tensor.cpu().tolist(),
    # A message may show an array, and the port's need not.
    **dict.fromkeys((torch.Tensor.__repr__, torch.Tensor.__format__), always("…")),
    torch.Tensor.__rdiv__: lambda tensor, other: torch.div(other, tensor),
    torch.Tensor.__rpow__: lambda tensor, other: torch.pow(other, tensor),
}


class OnMeta(TorchFunctionMode):  # type: ignore[misc]
    """A mode that makes on `meta` what is asked for on the GPU, and says that it is there."""

    def __torch_function__(self, func: _Function, types: object, args: Any = (), kwargs: Any = None) -> Any:
        if func in _ANSWERS and args[0].is_meta:
            return _ANSWERS[func](*args, **kwargs or {})
        keywords, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if default_device.CURRENT_DEVICE and func in default_device._device_constructors():
            keywords["device"] = keywords.get("device") or default_device.CURRENT_DEVICE
        if keywords.get("device") is not None:
            keywords["device"] = _backing(keywords["device"])
        keywords.pop("pin_memory", None)
        try:
            if (supplied := as_supplied(name, func, args, keywords)) is not NotImplemented:
                return supplied
            return _REPLACED.get(func, func)(*args, **keywords)
        except Exception as error:
            if _ABOUT_META.search(str(error)):
                outside(name)
            raise
