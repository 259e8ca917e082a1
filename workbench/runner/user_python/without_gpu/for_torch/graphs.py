"""CUDA graphs: a capture changes no tensor, and each replay does its work on the same memory."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ..device import Tape, always, nothing
from .placement import tensors_in


class _Taping(TorchDispatchMode):  # type: ignore[misc]
    """A mode that puts each of torch's operations on a tape, those of a backward pass too."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape = tape

    def __torch_dispatch__(self, func: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        keywords = kwargs or {}
        if func.is_view or torch.Tag.inplace_view in func.tags:
            return func(*args, **keywords)
        schema = func._schema.arguments
        given = {**dict(zip((each.name for each in schema), args, strict=False)), **keywords}
        written = [given.get(each.name) for each in schema if each.alias_info and each.alias_info.is_write]
        before = [(tensor, tensor.clone()) for tensor in tensors_in(written)]
        # It runs now only to make its results' memory.
        result = func(*args, **keywords)
        for tensor, contents in before:
            tensor.copy_(contents)
        taped = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, keywords, list(tensors_in(result))))
        self._tape.steps.append(functools.partial(_repeat, func, *taped))
        return result


def _repeat(func: Any, args: Any, keywords: dict[str, Any], results: list[Any]) -> None:
    with torch._C.DisableTorchFunction(), torch.inference_mode():
        for result, fresh in zip(results, tensors_in(func(*args, **keywords)), strict=True):
            if fresh.data_ptr() != result.data_ptr():
                result.copy_(fresh)


class CUDAGraph:
    """`torch.cuda.CUDAGraph`."""

    pool = always((0, 0))
    instantiate = register_generator_state = nothing

    def __init__(self, keep_graph: bool = False) -> None:
        self.reset()

    def reset(self) -> None:
        self._tape = Tape()

    def capture_begin(self, *args: object, **keywords: object) -> None:
        Tape.capturing, self._mode = self._tape, _Taping(self._tape)
        self._mode.__enter__()

    def capture_end(self) -> None:
        self._mode.__exit__(None, None, None)
        Tape.capturing = None

    def replay(self) -> None:
        self._tape.play()


@contextlib.contextmanager
def graph(cuda_graph: CUDAGraph, *args: object, **keywords: object) -> Iterator[None]:
    cuda_graph.capture_begin()
    try:
        yield
    finally:
        cuda_graph.capture_end()
