"""Where a tensor seems to be. All lie in host memory, and all but the marked ones count as on the GPU.

The mark is on the storage, so views share it. It is the host's tensors that are marked, since the gradients
that autograd makes pass no hook.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

CUDA = torch.device("cuda", 0)

_MARK = "_tileport_on_host"


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            if not isinstance(item, int | float):
                yield from tensors_in(item)


def _storage(tensor: Any) -> Any:
    try:
        return tensor.untyped_storage()
    except (NotImplementedError, RuntimeError):
        # A sparse tensor has none, nor has one inside vmap.
        return None


def is_on_gpu(tensor: Any) -> bool:
    """Only for use where the function mode is off, so that `is_cpu` is true to life."""
    return tensor.is_cpu and not hasattr(_storage(tensor), _MARK)


def mark_as_host(result: Any) -> Any:
    for tensor in tensors_in(result):
        with contextlib.suppress(AttributeError):
            setattr(_storage(tensor), _MARK, True)
    return result


def spelled_out(device: Any) -> Any:
    """A bare number means a GPU, but only to a torch that has one."""
    return f"cuda:{device}" if type(device) is int else device


def means_gpu(device: Any) -> bool:
    device = torch.device(spelled_out(device))
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"CUDA error: invalid device ordinal. Without a GPU there is no {device}.")
    return bool(device.type == "cuda")


def moved(tensor: Any, *args: Any, **keywords: Any) -> Any:
    """`Tensor.to`. Between the host and the GPU it copies, as it would with a real one."""
    first = args[0] if args else keywords.get("other", keywords.get("tensor"))
    to_gpu = from_gpu = is_on_gpu(tensor)
    if isinstance(first, torch.Tensor):
        to_gpu = is_on_gpu(first)
    elif isinstance(first, str | int | torch.device):
        to_gpu = means_gpu(first)
        args = ("cpu" if to_gpu else first, *args[1:])
    elif keywords.get("device") is not None:
        to_gpu = means_gpu(keywords["device"])
        keywords["device"] = "cpu" if to_gpu else keywords["device"]
    result = tensor.to(*args, **keywords)
    if result is tensor and to_gpu != from_gpu:
        result = tensor.clone()
    return result if to_gpu else mark_as_host(result)
