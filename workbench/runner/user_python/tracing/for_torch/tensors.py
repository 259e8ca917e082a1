"""Tensors without memory: their views, and the CPU's tensors that stand behind them on real numbers."""

from typing import Any

import torch

from ..recording import Buffer, View, current

META = torch.device("meta")

_BUFFER = "_tileport_buffer"
_NAMES = {
    each: str(each).removeprefix("torch.") for each in vars(torch).values() if type(each) is torch.dtype
}


def name_of(dtype: Any) -> str:
    return _NAMES[dtype]


def buffer_of(tensor: Any) -> Buffer:
    """Like all here, only for use where the function mode is off."""
    storage = tensor.untyped_storage()
    if not hasattr(storage, _BUFFER):
        setattr(storage, _BUFFER, Buffer(storage.nbytes(), current().process))
    buffer: Buffer = getattr(storage, _BUFFER)
    return buffer


def view(tensor: Any) -> View:
    return View(
        buffer_of(tensor), _NAMES[tensor.dtype], tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    )


def tensor_of(view: View) -> Any:
    """Each has a storage of its own, and the buffer says which share memory."""
    storage = torch.UntypedStorage(view.buffer.size, device=META)
    setattr(storage, _BUFFER, view.buffer)
    empty = torch.empty(0, dtype=getattr(torch, view.dtype), device=META)
    return empty.set_(storage, view.offset, view.shape, view.strides)


def real(tensor: Any) -> Any:
    if not tensor.numel():
        return torch.empty(tensor.shape, dtype=tensor.dtype)
    buffer = buffer_of(tensor)
    buffer.size = max(buffer.size, tensor.untyped_storage().nbytes())
    memory = current().memory_of(buffer)
    whole = torch.frombuffer(memory, dtype=tensor.dtype, count=len(memory) // tensor.element_size())
    return whole.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
