"""The `Library` of CuPy."""

import contextlib
from typing import Any

import numpy as np

from ...without_gpu.for_cupy.runtime import CupyDevice, CupyStream
from ..recording import View
from .arrays import ndarray
from .layouts import numpy_dtype

size, gradients = tuple, contextlib.nullcontext


def install() -> None:
    if np.lib.NumpyVersion(np.__version__) < "2.1.0":
        raise ImportError(f"it has NumPy {np.__version__}, and needs 2.1 or later")


def view_of(value: object) -> View | None:
    return value._view if isinstance(value, ndarray) else None


def array(view: View, requires_grad: bool) -> Any:
    return ndarray(view)


def element_type(name: str) -> Any:
    return numpy_dtype(name).type


def item_bytes(name: str) -> int:
    return numpy_dtype(name).itemsize


def ambient(kind: str) -> Any:
    return CupyDevice() if kind == "device" else CupyStream.null
