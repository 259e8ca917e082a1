"""torch's operations as its dispatcher sees them, where a `reshape` has become a view or a copy."""

import functools
import math
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ...without_gpu.for_torch.placement import tensors_in
from ..recording import current, outside
from .operations import HANDLERS, NEW, Operation
from .tensors import META, buffer_of, real, view

_KEYS = torch._C.DispatchKey
_UNMARKED_VIEWS = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "is_same_size")


@functools.cache
def _kind(func: Any) -> tuple[str, list[str]]:
    """The operation without `_` for in place, and its parameters."""
    name = func.overloadpacket.__name__
    if func.has_kernel_for_dispatch_key(_KEYS.CompositeImplicitAutograd):
        name = "composite"
    elif (
        func.is_view
        or name in _UNMARKED_VIEWS
        or (torch.Tag.inplace_view in func.tags and "resize" not in name)
    ):
        name = "view"
    elif func.namespace != "aten":
        name = f"{func.namespace}.{name}"
    return name.removesuffix("_"), [each.name for each in func._schema.arguments]


class Recorded(TorchDispatchMode):  # type: ignore[misc]
    """A mode that has torch work out the layout of each result on the GPU, and notes the work."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled here, and the compiler takes seconds to import."""
        return False

    def __torch_dispatch__(self, func: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        keywords, (name, parameters) = kwargs or {}, _kind(func)
        if name == "view":
            return func(*args, **keywords)
        with torch._C.DisableTorchFunction():
            if name == "composite":
                # These come this far only in inference mode.
                with self:
                    return func._op_dk(_KEYS.CompositeImplicitAutograd, *args, **keywords)
            given = dict(zip(parameters, args, strict=False)) | keywords
            if given.get("device") != META and not any(
                each.is_meta for each in tensors_in([*given.values()])
            ):
                return func(*args, **keywords)
            if name == "relu":
                # It has no layout of its own on `meta`.
                with self:
                    return args[0].clamp_min_(0) if func._schema.is_mutable else args[0].clamp_min(0)
            if (result := self._in_other_terms(name, given)) is not NotImplemented:
                return result
            return _carry_out(func, name, args, keywords, given)

    def _in_other_terms(self, name: str, given: dict[str, Any]) -> Any:
        """Reads, and the operations that the Rust spells with others."""
        first: Any = given.get("self")
        if name == "_local_scalar_dense":
            return _download(first).item()
        if name == "_to_copy" and given.get("device", META) not in (META, None):
            return _download(first).to(given.get("dtype") or first.dtype)
        if name == "copy" and not first.is_meta:
            return first.copy_(_download(given["src"]))
        if name == "masked_select" and current().is_muted:
            return _selected(first, given["mask"])
        if name == "logsumexp" and current().is_muted:
            return _log_sum(first, given["dim"], given.get("keepdim", False))
        if name == "nonzero" and current().is_muted:
            return _positions(first)
        if name not in ("equal", "any", "all", "max", "min", "stack") or "out" in given or current().is_muted:
            return NotImplemented
        with self:
            if name == "stack":
                return torch.cat(
                    [each.unsqueeze(given.get("dim", 0)) for each in given["tensors"]], given.get("dim", 0)
                )
            if name == "equal":
                fits = first.shape == given["other"].shape
                return fits and (not first.numel() or bool((first == given["other"]).amin()))
            if name in ("any", "all"):
                first = first if first.dtype is torch.bool else first != 0
            axes, keepdim = given.get("dim"), given.get("keepdim", False)
            if name in ("any", "all") and not first.numel():
                return torch.full_like(first.sum(axes, keepdim), name == "all", dtype=torch.bool)
            values = (torch.amax if name in ("any", "max") else torch.amin)(
                first, () if axes is None else axes, keepdim
            )
            if name in ("any", "all") or axes is None:
                return values
            indices = torch.empty_like(values, dtype=torch.int64)
            buffer_of(indices).unknown = f"the indices of {name}"
            return values, indices


def _download(tensor: Any) -> Any:
    numbers = current().read(view(tensor), lambda: real(tensor).reshape(-1).tolist())
    return torch.tensor(numbers, dtype=tensor.dtype).reshape(tensor.shape)


def _selected(tensor: Any, mask: Any) -> Any:
    """The data decides its size."""
    if mask.dtype is not torch.bool:
        raise RuntimeError("masked_select: expected BoolTensor for mask")
    most = math.prod(torch.broadcast_tensors(tensor, mask)[0].shape)
    chosen = real(tensor).masked_select(real(mask)) if current().is_real else None
    result = tensor.new_empty(current().drawn_count(most) if chosen is None else len(chosen))
    if chosen is not None:
        real(result).copy_(chosen)
    return result


def _log_sum(tensor: Any, axes: Any, keepdim: bool) -> Any:
    """torch's own steps have no layouts on `meta`."""
    result = tensor.sum(axes, keepdim, dtype=torch.result_type(tensor, 1.0))
    if current().is_real:
        real(result).copy_(real(tensor).logsumexp(axes, keepdim))
    return result


def _positions(mask: Any) -> Any:
    found = real(mask).nonzero() if current().is_real else None
    count = current().drawn_count(mask.numel()) if found is None else len(found)
    result = mask.new_empty((count, mask.dim()), dtype=torch.int64)
    if found is not None:
        real(result).copy_(found)
    return result


def _carry_out(func: Any, name: str, args: Any, keywords: dict[str, Any], given: dict[str, Any]) -> Any:
    recording = current()
    if torch.is_autocast_enabled("cuda"):
        outside("autocast")
    if name not in HANDLERS and name not in NEW and not recording.is_muted:
        outside(name)
    try:
        result = func(*args, **keywords)
    except NotImplementedError:
        if _KEYS.Meta not in func.py_kernels:
            outside(name)
        result = func.py_kernels[_KEYS.Meta](*args, **keywords)
    for tensor in tensors_in(result):
        buffer_of(tensor)
    if name in NEW:
        return result
    if not recording.is_muted:
        HANDLERS[name](Operation(name, given, result, func._schema.is_mutable))
    if recording.is_real:
        _compute(func, args, keywords, result)
    return result


def _compute(func: Any, args: Any, keywords: dict[str, Any], result: Any) -> None:
    args, keywords = tree_map_only(
        torch.Tensor, lambda each: real(each) if each.is_meta else each, (args, keywords)
    )
    if keywords.get("device") == META:
        keywords["device"] = torch.device("cpu")
    for tensor, computed in zip(tensors_in(result), tensors_in(func(*args, **keywords)), strict=True):
        if (target := real(tensor)).data_ptr() != computed.data_ptr():
            target.copy_(computed)
