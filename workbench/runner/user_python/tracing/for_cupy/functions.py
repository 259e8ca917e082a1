"""The module `cupy`. A function that is not given here ends the run when it is called."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ...without_gpu.device import SETTINGS
from ...without_gpu.for_cupy.modules import OWN_NAMES, attribute
from ..recording import outside
from . import operations
from .arrays import delivered, ndarray, operand, supplying
from .layouts import allocated

_METHODS = (
    *("reshape", "ravel", "swapaxes", "squeeze", "repeat", "clip", "dot"),
    *("sum", "mean", "max", "min", "any", "all"),
)
_ABOUT_TYPES = ("issubdtype", "promote_types", "isscalar", "broadcast_shapes")


def _on_gpu(value: Any) -> ndarray:
    if not isinstance(value, ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    return value


def _method(name: str) -> Callable[..., Any]:
    return lambda a, *args, **keywords: getattr(_on_gpu(a), name)(*args, **keywords)


def _viewing(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, *args, **keywords: _on_gpu(a)._seen(lambda array: function(array, *args, **keywords))


def _empty_like(a: Any, dtype: Any = None, order: str = "K", subok: Any = None, shape: Any = None) -> ndarray:
    model = a._view if isinstance(a, ndarray) else None
    return ndarray(allocated(a.shape if shape is None else shape, dtype or a.dtype, order, model))


def _filled(array: ndarray, value: Any) -> ndarray:
    array.fill(value)
    return array


def _filling(make: Callable[..., ndarray], value: int) -> Callable[..., ndarray]:
    return lambda *args, **keywords: _filled(make(*args, **keywords), value)


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> ndarray:
    own = fill_value.dtype if isinstance(fill_value, ndarray) else np.asarray(fill_value).dtype
    return _filled(ndarray(shape, dtype or own, order), fill_value)


def _array(obj: Any, dtype: Any = None, copy: Any = True, order: Any = "K", **_: object) -> ndarray:
    if isinstance(obj, ndarray):
        return obj.astype(dtype or obj.dtype, order, copy=copy)
    return ndarray(operations.upload(obj, dtype))


def _asarray(a: Any, dtype: Any = None, order: Any = None, copy: Any = None, **_: object) -> ndarray:
    return _array(a, dtype, copy, order)


def _ascontiguousarray(a: Any, dtype: Any = None) -> ndarray:
    array = _on_gpu(a).astype(dtype or a.dtype, "C", copy=False)
    return array if array.ndim else array.reshape(1)


def _copyto(dst: ndarray, src: Any, casting: Any = "same_kind") -> None:
    if isinstance(src, ndarray) and not np.can_cast(src.dtype, dst.dtype, casting):
        raise TypeError(f"Cannot cast {src.dtype} to {dst.dtype} in {casting} casting mode")
    dst[...] = src


def _concatenate(tup: Any, axis: Any = 0, out: Any = None) -> Any:
    parts = [_on_gpu(each).ravel() if axis is None else _on_gpu(each) for each in tup]
    return delivered(operations.concatenate([each._view for each in parts], axis or 0), out)


def _stack(tup: Any, axis: int = 0, out: Any = None) -> Any:
    return _concatenate([_viewing(np.expand_dims)(each, axis) for each in tup], axis, out)


def _split(function: Callable[..., Any]) -> Callable[..., list[ndarray]]:
    def split(ary: ndarray, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
        count = indices_or_sections if isinstance(indices_or_sections, int) else len(indices_or_sections) + 1
        if count < 1:
            raise ValueError("number sections must be larger than 0.")
        return [ary._seen(lambda a: function(a, indices_or_sections, axis)[at]) for at in range(count)]  # noqa: B023

    return split


def _pad(array: Any, pad_width: Any, mode: Any = "constant", **keywords: Any) -> ndarray:
    if mode != "constant":
        outside(f"padding in the mode {mode}")
    return ndarray(operations.pad(_on_gpu(array)._view, pad_width, keywords.get("constant_values", 0)))


def _where(condition: Any, x: Any = None, y: Any = None) -> ndarray:
    if x is None:
        outside("where with one argument")
    return ndarray(operations.where(_on_gpu(condition)._view, operand(x), operand(y)))


def _array_equal(a1: ndarray, a2: ndarray) -> Any:
    return (a1 == a2).all() if a1.shape == a2.shape else _array(False)


_FUNCTIONS: dict[str, Any] = {
    **{name: _method(name) for name in _METHODS},
    **{name: supplying(name) for name in SETTINGS["supplied"] if hasattr(np, name)},
    **{
        name: _viewing(getattr(np, name)) for name in ("transpose", "expand_dims", "moveaxis", "broadcast_to")
    },
    **{name: getattr(np, name) for name in _ABOUT_TYPES},
    **{"ndarray": ndarray, "empty": ndarray, "empty_like": _empty_like, "full": _full},
    **{"zeros": _filling(ndarray, 0), "zeros_like": _filling(_empty_like, 0)},
    **{"ones": _filling(ndarray, 1), "ones_like": _filling(_empty_like, 1)},
    "full_like": lambda a, fill_value, *args, **keywords: _filled(
        _empty_like(a, *args, **keywords), fill_value
    ),
    **{"array": _array, "asarray": _asarray, "asanyarray": _asarray, "ascontiguousarray": _ascontiguousarray},
    "asfortranarray": lambda a, dtype=None: _array(_on_gpu(a), dtype, False, "F"),
    "asnumpy": lambda a, *args, **keywords: a.get() if isinstance(a, ndarray) else np.asarray(a),
    "arange": lambda *args, **keywords: ndarray(operations.arange(*args, **keywords)),
    "copy": lambda a, order="K": _on_gpu(a).copy(order),
    **{"copyto": _copyto, "concatenate": _concatenate, "stack": _stack, "pad": _pad, "where": _where},
    **{"split": _split(np.split), "array_split": _split(np.array_split), "array_equal": _array_equal},
    **{"amax": _method("max"), "amin": _method("min")},
    **{"shape": lambda a: a.shape, "ndim": lambda a: a.ndim},
    "result_type": lambda *args: np.result_type(*(a.dtype if isinstance(a, ndarray) else a for a in args)),
    "get_array_module": lambda *args: __import__("cupy") if ndarray in map(type, args) else np,
}


def _other(module: ModuleType, name: str) -> Any:
    value = attribute(module, name)
    if callable(value) and not isinstance(value, type | np.ufunc):
        value = functools.wraps(value)(lambda *args, **keywords: outside(name))
        setattr(module, name, value)
    return value


class _OtherKernel:
    """A kernel in CUDA C++. A program may define one that it never calls."""

    def __init__(self, *args: object, **keywords: object) -> None:
        pass

    def get_function(self, name: str) -> "_OtherKernel":
        return self

    def __call__(self, *args: object, **keywords: object) -> None:
        outside("a kernel in CUDA C++")


def fill_module(module: ModuleType) -> None:
    kernels = dict.fromkeys(("RawKernel", "RawModule", "ElementwiseKernel", "ReductionKernel"), _OtherKernel)
    vars(module).update(
        OWN_NAMES["cupy"] | kernels | _FUNCTIONS, __getattr__=functools.partial(_other, module)
    )
