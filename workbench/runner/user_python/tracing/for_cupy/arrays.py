"""`cupy.ndarray`. It is no NumPy array, so that nothing reaches its memory unseen."""

import importlib
import math
import operator
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...without_gpu.device import always
from ...without_gpu.for_cupy.runtime import CupyDevice
from ..recording import View, outside
from . import operations
from .layouts import allocated, is_contiguous, numpy_dtype, viewed


def operand(value: Any) -> Any:
    return value._view if isinstance(value, ndarray) else value


def delivered(result: View, out: Any) -> Any:
    """For a function that takes `out`."""
    if out is not None:
        operations.assign(out._view, result)
    return ndarray(result) if out is None else out


def _arrays_in(key: Any) -> list[View]:
    """Of an index that has nothing else."""
    parts = key if isinstance(key, tuple) else (key,)
    return [*map(operand, parts)] if all(isinstance(each, ndarray) and each.ndim for each in parts) else []


def _viewing(name: str) -> Callable[..., "ndarray"]:
    return lambda self, *args, **keywords: self._seen(lambda array: getattr(array, name)(*args, **keywords))


def _reducing(kind: str) -> Callable[..., Any]:
    def summed(
        self: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        return delivered(operations.reduce(kind, self._view, axis, dtype, keepdims), out)

    def chosen(self: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        view = operations.as_truth(self._view) if kind in ("any", "all") else self._view
        if kind in ("any", "all") and not self.size:
            outside(f"{kind} of an empty array")
        return delivered(
            operations.reduce("max" if kind in ("any", "max") else "min", view, axis, None, keepdims), out
        )

    return summed if kind in ("sum", "mean") else chosen


def supplying(name: str) -> Callable[..., Any]:
    def supply(*args: Any, out: Any = None, **keywords: Any) -> Any:
        if name == "einsum":
            outside(name)
        if not all(isinstance(each, ndarray) for each in args[: 2 if name == "matmul" else 1]):
            raise TypeError(f"{name} takes arrays on the GPU")
        return delivered(operations.supplied(name, [operand(each) for each in args], keywords), out)

    return supply


class ndarray(NDArrayOperatorsMixin):
    """An array that counts as on the GPU."""

    device, __array_priority__ = CupyDevice(), 100
    # A message may show an array, and the port's need not.
    __repr__ = __format__ = always("…")

    transpose, swapaxes, squeeze, view = map(_viewing, ("transpose", "swapaxes", "squeeze", "view"))
    sum, mean, max, min, any, all = map(_reducing, ("sum", "mean", "max", "min", "any", "all"))
    argmax, argmin, argsort = map(supplying, ("argmax", "argmin", "argsort"))
    cumsum, cumprod = map(supplying, ("cumsum", "cumprod"))

    shape = property(lambda self: self._view.shape)
    ndim = property(lambda self: len(self._view.shape))
    size = property(lambda self: math.prod(self._view.shape))
    dtype = property(lambda self: numpy_dtype(self._view.dtype))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    strides = property(lambda self: tuple(stride * self.itemsize for stride in self._view.strides))
    T = property(lambda self: self.transpose())
    mT = property(lambda self: self.swapaxes(-1, -2))
    flags = property(lambda self: _Flags(self._view))

    def __init__(self, shape: Any, dtype: Any = float, order: str = "C") -> None:
        self._view = shape if isinstance(shape, View) else allocated(shape, dtype, order)

    @property
    def data(self) -> Any:
        address = (id(self._view.buffer) << 16) + self._view.offset * self.itemsize
        return SimpleNamespace(ptr=address, device=self.device, device_id=0)

    def __getattr__(self, name: str) -> Any:
        if hasattr(np.ndarray, name) and not name.startswith("_"):
            outside(name)
        raise AttributeError(f"'ndarray' object has no attribute '{name}'")

    def _seen(self, change: Callable[[Any], Any]) -> "ndarray":
        return ndarray(viewed(self._view, change))

    def __getitem__(self, key: Any) -> "ndarray":
        if indices := _arrays_in(key):
            return ndarray(operations.index(self._view, indices))
        parts = key if isinstance(key, tuple) else (key,)
        for part in parts:
            if isinstance(part, bool) or not (
                part is ... or isinstance(part, int | np.integer | slice | None)
            ):
                outside("indexing by an array")
        return self._seen(lambda array: array[parts if ... in parts else (*parts, ...)])

    def __setitem__(self, key: Any, value: Any) -> None:
        indices, value = _arrays_in(key), operand(value)
        if [each.dtype for each in indices] == ["bool"] and not isinstance(value, View):
            operations.fill_where(self._view, indices[0], value)
        elif indices:
            operations.index_put(self._view, indices, value)
        # `x[a:b] += y` ends by assigning the view to itself.
        elif (target := self[key]._view) != (value if isinstance(value, View) else None):
            operations.assign(target, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self) -> Iterator["ndarray"]:
        return map(self.__getitem__, range(len(self)))

    def reshape(self, *shape: Any, order: str = "C") -> "ndarray":
        try:
            return self._seen(lambda array: array.reshape(*shape, order=order, copy=False))
        except ValueError as error:
            if "avoid creating a copy" not in str(error):
                raise
        return self.copy(order).reshape(*shape, order=order)

    def ravel(self, order: str = "C") -> "ndarray":
        return self.reshape(-1) if order == "C" else outside(f"ravel in the order {order}")

    def flatten(self, order: str = "C") -> "ndarray":
        return self.copy().ravel(order)

    def astype(
        self, dtype: Any, order: Any = "K", casting: Any = None, subok: Any = None, copy: Any = True
    ) -> "ndarray":
        orders = {"C": "C", "F": "F", "A": "CF"}.get(order, "")
        is_in_order = not orders or True in (is_contiguous(self._view, each) for each in orders)
        if not copy and is_in_order and np.dtype(dtype) == self.dtype:
            return self
        return ndarray(operations.assign(allocated(self.shape, dtype, order, self._view), self._view))

    def copy(self, order: str = "C") -> "ndarray":
        return self.astype(self.dtype, order)

    def fill(self, value: Any) -> None:
        self[...] = value

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        result = self if min is None else np.maximum(self, min)
        return delivered((result if max is None else np.minimum(result, max))._view, out)

    def dot(self, other: Any, out: Any = None) -> Any:
        is_product = isinstance(other, ndarray) and {self.ndim, other.ndim} <= {1, 2}
        return supplying("matmul")(self, other, out=out) if is_product else outside("dot of these ranks")

    def repeat(self, repeats: Any, axis: Any = None) -> "ndarray":
        if not isinstance(repeats, int):
            outside("repeat with several counts")
        source, axis = (self.ravel(), 0) if axis is None else (self, range(self.ndim)[axis])
        before, extent, after = source.shape[:axis], source.shape[axis], source.shape[axis + 1 :]
        spread = source._seen(lambda array: np.expand_dims(array, axis + 1))
        out = operations.assign(allocated((*before, extent, repeats, *after), self.dtype), spread._view)
        return ndarray(out).reshape((*before, extent * repeats, *after))

    def get(self, *args: object, **keywords: object) -> Any:
        return operations.download(self._view)

    def tolist(self) -> Any:
        return self.get().tolist()

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return self.get().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        return operator.index(self.item())

    def __array__(self, *args: object, **keywords: object) -> Any:
        outside("an array on the GPU, where NumPy expects its own")

    def __array_ufunc__(
        self, ufunc: Any, method: str, *args: Any, out: Any = (None,), **keywords: Any
    ) -> Any:
        if method != "__call__":
            outside(f"{ufunc.__name__}.{method}")
        if ufunc in (np.matmul, np.cos, np.sin):
            return supplying(ufunc.__name__)(*args, out=out[0], **keywords)
        result = operations.elementwise(ufunc, [operand(each) for each in args], operand(out[0]), **keywords)
        return ndarray(result) if out[0] is None else out[0]

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if func.__module__ != "numpy":
            outside(func.__name__)
        return getattr(importlib.import_module("cupy"), func.__name__)(*args, **kwargs)


class _Flags:
    def __init__(self, view: View) -> None:
        self.c_contiguous, self.f_contiguous = is_contiguous(view), is_contiguous(view, "F")
        self.forc = self.c_contiguous or self.f_contiguous

    def __getitem__(self, name: str) -> bool:
        return bool(getattr(self, name.lower()))
