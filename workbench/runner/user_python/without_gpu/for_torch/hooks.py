"""Puts the stand-ins in place, as soon as torch has been imported."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch

from ..device import CUDA_VERSION, always
from .mode import PretendGpu, pretending
from .placement import is_on_gpu, mark_as_host, tensors_in
from .runtime import REPLACEMENTS, TorchEvent, TorchGenerator, TorchStream

_PARTS = (
    *("cuda", "cuda.graphs", "cuda.memory", "cuda.nvtx", "cuda.profiler", "cuda.random", "cuda.streams"),
    *("accelerator", "accelerator.memory"),
)


def replace_runtime() -> None:
    """What a program can ask of the GPU, its streams and its events."""
    for part in filter(None, (sys.modules.get(f"torch.{name}") for name in _PARTS)):
        for name in REPLACEMENTS.keys() & vars(part).keys():
            setattr(part, name, _in_place_of(getattr(part, name), REPLACEMENTS[name]))
    torch.Event, torch.Generator, torch.Stream = TorchEvent, TorchGenerator, TorchStream
    torch._C._get_accelerator, torch._C._cuda_getCurrentRawStream = always(torch.device("cuda")), always(0)
    torch.version.cuda = torch.version.cuda or "{}.{}".format(*CUDA_VERSION)


def install() -> None:
    replace_runtime()
    torch.serialization.register_package(0, always(None), _restore_storage)
    real_from_numpy = torch.from_numpy
    torch.from_numpy = functools.wraps(real_from_numpy)(lambda array: mark_as_host(real_from_numpy(array)))
    _follow_autograd()
    _profile_the_cpu()
    threading.Thread._bootstrap_inner = pretending(threading.Thread._bootstrap_inner)  # type: ignore[attr-defined]
    _serve_custom_operators()
    PretendGpu().__enter__()


def _in_place_of(real: Any, replacement: Any) -> Any:
    """Each function gets an object of its own, since torch's compiler keeps tables by them."""
    if isinstance(replacement, type) or not callable(replacement):
        return replacement
    return functools.wraps(real, updated=())(lambda *args, **keywords: replacement(*args, **keywords))


def _restore_storage(storage: object, location: str) -> object:
    return storage if location.startswith("cuda") else None


def _follow_autograd() -> None:
    """A backward pass, and the hooks of a checkpoint, call the program from inside torch."""
    torch.autograd._engine_run_backward = pretending(torch.autograd._engine_run_backward)
    hooks = torch.autograd.graph.saved_tensors_hooks
    real_init = hooks.__init__
    hooks.__init__ = lambda self, pack_hook, unpack_hook: real_init(
        self, pretending(pack_hook), pretending(unpack_hook)
    )


def _profile_the_cpu() -> None:
    """Asked for a GPU's times, the profiler prints a stack trace for each operation."""
    profile, on_cpu = torch.autograd.profiler.profile, {"use_cpu": True, "use_device": None}
    real_init = profile.__init__
    profile.__init__ = lambda self, *args, **keywords: real_init(self, *args, **keywords | on_cpu)


def _serve_custom_operators() -> None:
    """An operator's code for CUDA is registered for the CPU, and chosen for tensors that count as CUDA's."""
    real_impl = torch.library.Library.impl
    by_operator: dict[str, dict[str, Callable[..., Any]]] = {}

    @functools.wraps(real_impl)
    def impl(library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **keywords: Any) -> Any:
        if library.ns in ("aten", "prims") or fn is torch.library.fallthrough_kernel:
            return real_impl(library, op_name, fn, dispatch_key, **keywords)
        dispatch_key = dispatch_key or library.dispatch_key
        if dispatch_key not in ("CPU", "CUDA"):
            return real_impl(library, op_name, pretending(fn), dispatch_key, **keywords)
        name = (op_name if isinstance(op_name, str) else op_name.name()).rpartition("::")[2]
        by_key = by_operator.setdefault(f"{library.ns}::{name}", {})
        by_key[dispatch_key] = pretending(fn)

        def either(*args: Any, **named: Any) -> Any:
            with torch._C.DisableTorchFunction():
                on_gpu = any(map(is_on_gpu, tensors_in((args, list(named.values())))))
            return by_key.get("CUDA" if on_gpu else "CPU", by_key[dispatch_key])(*args, **named)

        # A second registration would override the first with the same thing, and torch would warn of it.
        if f"{library.ns}/{name}/CPU" not in torch.library._impls:
            real_impl(library, op_name, either, "CPU", **keywords)
        return None

    torch.library.Library.impl = impl
