"""Views as NumPy's arrays, and the layouts that CuPy gives to new ones."""

import functools
import importlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...without_gpu.for_cupy import arrays as stand_in
from ..recording import Buffer, View, current

_Dtype = np.dtype[Any]
_ANCHOR = np.zeros(16, "uint8")
_ADDRESS = _ANCHOR.ctypes.data


@functools.cache
def numpy_dtype(name: str) -> _Dtype:
    is_narrow = name == "bfloat16" or name.startswith("float8")
    dtype: _Dtype = np.dtype(getattr(importlib.import_module("ml_dtypes"), name) if is_narrow else name)
    return dtype


@functools.cache
def name_of(dtype: _Dtype) -> str:
    return dtype.name


def ghost(view: View) -> Any:
    """An array of this layout over memory that is not there, so it is only good for making views."""
    dtype = numpy_dtype(view.dtype)
    strides = [stride * dtype.itemsize for stride in view.strides]
    return np.lib.stride_tricks.as_strided(_ANCHOR.view(dtype), view.shape, strides, writeable=False)


def viewed(view: View, change: Callable[[Any], Any]) -> View:
    """`change` must not touch an element."""
    made, size = change(ghost(view)), numpy_dtype(view.dtype).itemsize
    offset = (view.offset * size + made.ctypes.data - _ADDRESS) // made.itemsize
    strides = tuple(stride // made.itemsize for stride in made.strides)
    return View(view.buffer, name_of(made.dtype), made.shape, strides, offset)


def real(view: View) -> Any:
    dtype = numpy_dtype(view.dtype)
    if 0 in view.shape:
        return stand_in.ndarray(view.shape, dtype)
    strides, memory = [stride * dtype.itemsize for stride in view.strides], current().memory_of(view.buffer)
    return stand_in.ndarray(view.shape, dtype, memory, view.offset * dtype.itemsize, strides)


def is_contiguous(view: View, order: str = "C") -> bool:
    step = 1
    for extent, stride in list(zip(view.shape, view.strides, strict=True))[:: -1 if order == "C" else 1]:
        if extent != 1 and stride != step:
            return 0 in view.shape
        step *= extent
    return True


def allocated(shape: Any, dtype: Any, order: str | None = "C", model: View | None = None) -> View:
    """The orders `K` and `A` follow `model`."""
    extents = tuple(map(operator.index, shape)) if np.iterable(shape) else (operator.index(shape),)
    if min(extents, default=0) < 0:
        raise ValueError("Negative dimensions are not allowed")
    axes, order, dtype = list(range(len(extents))), (order or "K").upper(), np.dtype(dtype)
    if model and order in "KA" and len(model.shape) == len(axes) and not is_contiguous(model):
        if is_contiguous(model, "F"):
            order = "F"
        elif order == "K":
            axes.sort(key=lambda axis: -abs(model.strides[axis]))
    strides, step = [0] * len(axes), 1
    for axis in axes if order == "F" else reversed(axes):
        strides[axis] = step
        step *= max(extents[axis], 1)
    return View(Buffer(step * dtype.itemsize, current().process), name_of(dtype), extents, tuple(strides), 0)
