"""The `Library` of torch."""

import importlib
from typing import Any

import torch

from ...without_gpu.for_torch.hooks import replace_runtime
from ...without_gpu.for_torch.placement import CUDA
from ..recording import View
from .dispatching import Recorded
from .functions import OnMeta
from .tensors import tensor_of, view

size, gradients = torch.Size, torch.set_grad_enabled

_ANCHOR = torch.zeros((), requires_grad=True)


def install() -> None:
    replace_runtime()
    # torch has put Python in place of its own C++ for `meta`. That is far slower, and has its own strides.
    importlib.import_module("torch._meta_registrations")._meta_lib_dont_use_me_use_register_meta._destroy()
    OnMeta().__enter__()
    Recorded().__enter__()


class _Computed(torch.autograd.Function):  # type: ignore[misc]
    """An input as a model gives it. An operator could not write to a leaf."""

    @staticmethod
    def forward(context: object, anchor: object, made: list[View]) -> Any:
        return tensor_of(made[0])


def view_of(value: Any) -> View | None:
    if not isinstance(value, torch.Tensor):
        return None
    with torch._C.DisableTorchFunction():
        return view(value) if value.is_meta else None


def array(view: View, requires_grad: bool) -> Any:
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        return _Computed.apply(_ANCHOR, [view]) if requires_grad else tensor_of(view)


def element_type(name: str) -> Any:
    return getattr(torch, name)


def item_bytes(name: str) -> int:
    return int(element_type(name).itemsize)


def ambient(kind: str) -> Any:
    return CUDA if kind == "device" else torch.cuda.current_stream()
