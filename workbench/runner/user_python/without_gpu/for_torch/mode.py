"""The function mode through which every torch call of the program passes."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import _device as default_device

from ..device import always, nothing
from .arithmetic import as_on_a_gpu
from .placement import CUDA, is_on_gpu, mark_as_host, means_gpu, moved, spelled_out, tensors_in

_Function = Callable[..., Any]


def naming_a_device(func: _Function) -> _Function:
    return lambda *args, **keywords: func(*map(spelled_out, args[:1]), *args[1:], **keywords)


def _parse_to(*args: Any, **keywords: Any) -> Any:
    """Reads the arguments of `Module.to`."""
    device, *rest = naming_a_device(torch._C._nn._parse_to)(*args, **keywords)
    return CUDA if any(map(is_on_gpu, tensors_in(args))) else device, *rest


def _array_interface(tensor: Any) -> dict[str, Any]:
    dtype, size = tensor.dtype, tensor.element_size()
    kind = "b" if dtype is torch.bool else "f" if dtype.is_floating_point else "i" if dtype.is_signed else "u"
    layout = {"shape": tuple(tensor.shape), "strides": tuple(step * size for step in tensor.stride())}
    return {"typestr": f"<{kind}{size}", **layout, "data": (tensor.data_ptr(), False), "version": 2}


def _to_gpu(tensor: Any, device: Any = None, non_blocking: bool = False, **keywords: Any) -> Any:
    return moved(tensor, CUDA if device is None else device, **keywords)


_REPLACED: dict[_Function, _Function] = {
    torch.device: naming_a_device(torch.device),
    torch._C._nn._parse_to: _parse_to,
    torch.Tensor.to: moved,
    torch.Tensor.cuda: _to_gpu,
    torch.Tensor.cpu: lambda tensor, **keywords: moved(tensor, "cpu", **keywords),
    torch.Tensor.type_as: moved,
    torch.Tensor.pin_memory: lambda tensor, device=None: mark_as_host(tensor.clone()),
    # It takes on the place of its new storage.
    torch.Tensor.set_: torch.Tensor.set_,
}

# What a tensor on the GPU answers.
ANSWERS: dict[_Function, _Function] = {
    torch.Tensor.device.__get__: always(CUDA),
    torch.Tensor.is_cuda.__get__: always(True),
    torch.Tensor.is_cpu.__get__: always(False),
    torch.Tensor.__cuda_array_interface__.__get__: _array_interface,
    torch.Tensor.get_device: always(0),
    torch.get_device: always(0),
    torch.Tensor.record_stream: nothing,
}

# These return the memory that they are given, where they can.
_SHARING = torch.as_tensor, torch.asarray


class PretendGpu(TorchFunctionMode):  # type: ignore[misc]
    """A mode that makes on the CPU what is asked for on the GPU, and keeps track of which is which."""

    def __torch_function__(self, func: _Function, types: object, args: Any = (), kwargs: Any = None) -> Any:
        keywords = dict(kwargs or {})
        if func in _REPLACED:
            return _REPLACED[func](*args, **keywords)
        if func in ANSWERS and is_on_gpu(args[0]):
            return ANSWERS[func](*args, **keywords)
        if func in (*_SHARING, torch.tensor) and args and hasattr(args[0], "_tileport_origin"):
            args = (torch.from_dlpack(args[0]), *args[1:])
        inputs = list(tensors_in((args, list(keywords.values()))))
        on_gpu = from_gpu = any(map(is_on_gpu, inputs))
        if keywords.get("device") is None and func in default_device._device_constructors():
            keywords["device"] = default_device.CURRENT_DEVICE
        if keywords.get("device") is not None and (on_gpu := means_gpu(keywords["device"])):
            keywords["device"] = "cpu"
        keywords.pop("pin_memory", None)
        result = as_on_a_gpu(func, inputs, args, keywords) if from_gpu else func(*args, **keywords)
        if func in _SHARING and on_gpu != from_gpu:
            result = result.clone()
        return result if on_gpu else mark_as_host(result)


def pretending(function: _Function) -> _Function:
    """For the program's code that runs where the mode is off: in a new thread, or inside a torch call."""

    @functools.wraps(function)
    def with_the_mode(*args: Any, **keywords: Any) -> Any:
        if any(isinstance(mode, PretendGpu) for mode in _get_current_function_mode_stack()):
            return function(*args, **keywords)
        with PretendGpu():
            return function(*args, **keywords)

    return with_the_mode
