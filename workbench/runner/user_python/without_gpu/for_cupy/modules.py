"""The modules `cupy` and `cupyx`. A name that is not given here is NumPy's or SciPy's, on CuPy's arrays."""

import contextlib
import functools
import importlib
import importlib.abc
import sys
import time
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from ... import journal
from ..device import always
from .arrays import asarray, asnumpy, from_numpy, ndarray
from .random import RANDOM
from .runtime import CUDA, MARKERS, RUNTIME, MemoryPool

_NUMPY_PARTS = ("linalg", "fft", "testing", "exceptions", "typing", "lib", "lib.stride_tricks")


class _CudaSource:
    """A kernel in CUDA C++. A program may define one that it never calls."""

    def __init__(self, *args: object, **keywords: object) -> None:
        pass

    def get_function(self, name: str) -> "_CudaSource":
        return self

    def __call__(self, *args: object, **keywords: object) -> None:
        raise NotImplementedError(
            "Without a GPU, tileport runs cuTile kernels, but none written in CUDA C++."
        )


def _array_module(*args: object) -> ModuleType:
    return sys.modules["cupy"] if any(isinstance(each, ndarray) for each in args) else np


def _fuse(function: Any = None, **keywords: object) -> Any:
    return function or _fuse


class _Timing:
    """What `cupyx.profiler.benchmark` returns."""

    def __init__(self, seconds: float) -> None:
        self.cpu_times, self.gpu_times = np.array([seconds]), np.array([[seconds]])

    def to_str(self, show_gpu: bool = False) -> str:
        return f"CPU: {self.cpu_times[0]:.6f} s"

    __str__ = __repr__ = to_str


def _benchmark(func: Callable[..., Any], args: Any = (), kwargs: Any = None, *_: object, **__: object) -> Any:
    journal.warn("cupyx.profiler.benchmark ran its function once. The time is the CPU's.")
    began = time.perf_counter()
    func(*args, **kwargs or {})
    return _Timing(time.perf_counter() - began)


@contextlib.contextmanager
def _time_range(*args: object, **keywords: object) -> Iterator[None]:
    yield


OWN_NAMES: dict[str, dict[str, Any]] = {
    "cupy": {
        "__version__": "14.0.0",
        "ndarray": ndarray,
        "asnumpy": asnumpy,
        **dict.fromkeys(("asarray", "asanyarray"), asarray),
        "ascontiguousarray": lambda a, dtype=None: np.atleast_1d(asarray(a, dtype, "C")),
        "allclose": lambda *args, **keywords: asarray(np.allclose(*args, **keywords)),
        "array_equal": lambda *args, **keywords: asarray(np.array_equal(*args, **keywords)),
        "get_array_module": _array_module,
        "is_available": always(True),
        "fuse": _fuse,
        **dict.fromkeys(("get_default_memory_pool", "get_default_pinned_memory_pool"), MemoryPool),
        **dict.fromkeys(("RawKernel", "RawModule", "ElementwiseKernel", "ReductionKernel"), _CudaSource),
    },
    "cupy.random": RANDOM,
    **{f"cupy.cuda{part}": CUDA for part in ("", ".device", ".stream", ".memory")},
    "cupy.cuda.runtime": RUNTIME,
    "cupy.cuda.driver": {"CUDADriverError": RUNTIME["CUDARuntimeError"]},
    **{f"cupy.cuda.{part}": MARKERS for part in ("nvtx", "profiler")},
    "cupyx": {"scatter_add": np.add.at, "rsqrt": lambda x: 1 / np.sqrt(x)},
    "cupyx.profiler": {"benchmark": _benchmark, "time_range": _time_range, "profile": _time_range},
}


def _model_of(name: str) -> str | None:
    """The module whose names this one takes over."""
    if name in ("cupy", *(f"cupy.{part}" for part in _NUMPY_PARTS)):
        return name.replace("cupy", "numpy", 1)
    return name.removeprefix("cupyx.") if name.split(".")[:2] == ["cupyx", "scipy"] else None


def attribute(module: ModuleType, name: str) -> Any:
    path, model = f"{module.__name__}.{name}", _model_of(module.__name__)
    missing = AttributeError(f"tileport's stand-in for CuPy, which needs no GPU, has no `{path}`.")
    if path in OWN_NAMES:
        return importlib.import_module(path)
    if not model or name.startswith("_"):
        raise missing
    value = getattr(importlib.import_module(model), name, missing)
    if isinstance(value, ModuleType) and _model_of(path):
        return importlib.import_module(path)
    if value is missing or isinstance(value, ModuleType):
        raise missing
    if callable(value) and not isinstance(value, type | np.ufunc):
        value = from_numpy(value)
    setattr(module, name, value)
    return value


class _StandInLoader(importlib.abc.Loader):
    """The maker of these modules."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(OWN_NAMES.get(module.__name__, {}))
        vars(module)["__getattr__"] = functools.partial(attribute, module)


def find_spec(name: str) -> ModuleSpec | None:
    is_known = name in OWN_NAMES or _model_of(name)
    return ModuleSpec(name, _StandInLoader(), is_package=True) if is_known else None
