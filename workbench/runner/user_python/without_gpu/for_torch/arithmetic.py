"""Operations for which torch's CPU gives other types than a GPU, is far slower, or has no code."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_map_only

_HALVES = torch.float16, torch.bfloat16
_PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "linear", "einsum"}
# Autocast widens these on a GPU, and not on the CPU.
_AUTOCAST_TO_FLOAT32 = {
    *("acos", "asin", "cosh", "sinh", "tan", "erfinv", "exp", "expm1", "log", "log10", "log1p", "log2"),
    *("pow", "__pow__", "__rpow__", "__rdiv__", "reciprocal", "rsqrt", "softplus", "logsumexp"),
    *("softmax", "log_softmax", "softmin", "sum", "prod", "cumsum", "cumprod", "norm", "normalize"),
    *("layer_norm", "group_norm", "cosine_similarity", "dist", "renorm"),
}


def as_on_a_gpu(func: Callable[..., Any], inputs: list[Any], args: Any, keywords: dict[str, Any]) -> Any:
    name = getattr(func, "__name__", "")
    if name == "scaled_dot_product_attention":
        # The program may have allowed only those backends that the CPU lacks.
        func = sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH])(func)
    if torch.is_autocast_enabled("cuda") and "out" not in keywords:
        if name in _AUTOCAST_TO_FLOAT32:
            args, keywords = _widened((args, keywords))
        with torch.autocast("cpu", torch.get_autocast_dtype("cuda"), cache_enabled=False):
            return func(*args, **keywords)
    dtypes = {tensor.dtype for tensor in inputs}
    if name in _PRODUCTS and len(dtypes) == 1 and "out" not in keywords:
        [dtype] = dtypes
        wanted = keywords.pop("out_dtype", dtype)
        if dtype in _HALVES:
            args, keywords = _widened((args, keywords))
        return func(*args, **keywords).to(wanted)
    return func(*args, **keywords)


def _widened(values: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda each: each.float() if each.dtype in _HALVES else each, values)
