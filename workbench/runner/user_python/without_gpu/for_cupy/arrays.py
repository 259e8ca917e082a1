"""`cupy.ndarray`, and the making of CuPy's functions from NumPy's."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from .runtime import CupyDevice

_PRODUCTS = {"matmul", "dot", "einsum", "tensordot"}


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(change, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(type(value), "_make", type(value))([_mapped(change, item) for item in value])
    return change(value)


def _as_numpy(value: Any) -> Any:
    return np.ndarray.view(value, np.ndarray) if isinstance(value, ndarray) else value


def _as_cupy(value: Any) -> Any:
    """CuPy has no scalars: it gives arrays of rank 0."""
    return np.asarray(value).view(ndarray) if isinstance(value, np.ndarray | np.generic) else value


def _is_half(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name in ("float16", "bfloat16")


def _call(function: Callable[..., Any], args: Any, keywords: Any, accumulates: bool = False) -> Any:
    """A GPU sums 16-bit floats in float32. NumPy may not, and multiplies their matrices slowly."""
    out = keywords.get("out")
    args, keywords = _mapped(_as_numpy, (args, keywords))
    arrays = [each for each in args if isinstance(each, np.ndarray)]
    if accumulates and any(map(_is_half, arrays)) and out is None and keywords.get("dtype") is None:
        wide = [each.astype("float32") if _is_half(each) else each for each in args]
        return _as_cupy(function(*wide, **keywords).astype(np.result_type(*arrays)))
    # A GPU says nothing of an overflow or a division by zero.
    with np.errstate(all="ignore"):
        result = function(*args, **keywords)
    if out is None:
        return _mapped(_as_cupy, result)
    return out[0] if isinstance(out, tuple) and len(out) == 1 else out


def from_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    accumulates = getattr(function, "__name__", "") in _PRODUCTS
    return functools.wraps(function)(lambda *args, **keywords: _call(function, args, keywords, accumulates))


class ndarray(np.ndarray[Any, Any]):
    """An array that counts as on the GPU."""

    device = CupyDevice()

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **keywords: Any) -> Any:
        accumulates = ufunc is np.matmul or (ufunc is np.add and method in ("reduce", "accumulate"))
        return _call(getattr(ufunc, method), args, keywords, accumulates)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return from_numpy(func)(*args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return _as_cupy(super().__getitem__(key))

    def __repr__(self) -> str:
        return repr(_as_numpy(self))

    def __str__(self) -> str:
        return str(_as_numpy(self))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self.__array_interface__

    @property
    def data(self) -> Any:
        return SimpleNamespace(ptr=self.ctypes.data, device=self.device, device_id=0)

    @property
    def _tileport_origin(self) -> int:
        """The address of the allocation."""
        owner: Any = self
        while isinstance(getattr(owner, "base", None), np.ndarray):
            owner = owner.base
        return int(owner.ctypes.data)

    def get(self, stream: object = None, order: Any = "C", out: Any = None, blocking: bool = True) -> Any:
        return asnumpy(self, order=order, out=out)

    def set(self, arr: Any, stream: object = None) -> None:
        self[...] = arr

    def toDlpack(self) -> Any:
        return self.__dlpack__()


# NumPy's own methods would give its scalars or its arrays.
for _name in (
    "argmax",
    "argmin",
    "argsort",
    "dot",
    "mean",
    "nonzero",
    "round",
    "std",
    "take",
    "trace",
    "var",
):
    setattr(ndarray, _name, from_numpy(getattr(np.ndarray, _name)))


def asnumpy(a: Any, stream: object = None, order: Any = "C", out: Any = None, blocking: bool = True) -> Any:
    if out is not None:
        out[...] = _as_numpy(a)
        return out
    return np.array(_as_numpy(a), order=order) if isinstance(a, ndarray) else np.asarray(a, order=order)


def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None, blocking: bool = False) -> Any:
    """It copies from the host, and shares what is on the GPU already."""
    if getattr(a, "is_cuda", False):
        a = _as_cupy(np.from_dlpack(a.detach()))
    if not isinstance(a, ndarray) or copy:
        return _as_cupy(np.array(a, dtype, order=order or "K"))
    return a.astype(a.dtype if dtype is None else dtype, order or "K", copy=False)
