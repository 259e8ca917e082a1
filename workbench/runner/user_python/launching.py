"""What a hook on `ct.launch` can learn of a launch, inside the user's program."""

import ctypes
import functools
import weakref
from pathlib import Path
from typing import Any

from . import tile_internals
from .naming import Nameless, name_of, templates_in_name
from .structure import Structured

# Weak, so that the program's objects live no longer than they do without us.
_homes: weakref.WeakKeyDictionary[object, dict[str, str]] = weakref.WeakKeyDictionary()


def home_of(structured: Structured) -> dict[str, str]:
    """The kernel's `file`, its `name` there, and the `module` as this process knows it. Raises Nameless."""
    kernel = structured.kernel
    function = tile_internals.kernel_function(kernel)
    if function not in _homes:
        module, name = name_of(kernel)
        spec = vars(module).get("__spec__")
        file = Path(vars(module).get("__file__") or function.__code__.co_filename).absolute()
        if not file.is_file():
            raise Nameless("source that is in no file")
        _homes[function] = {"module": spec.name if spec else module.__name__, "name": name, "file": str(file)}
    return {**_homes[function], "name": _homes[function]["name"] + templates_in_name(structured)}


def hints_in_force(kernel: Any) -> dict[str, int]:
    by_target = tile_internals.hints_by_target(kernel)
    targeted = by_target.get(tile_internals.device_arch(), {}) if by_target.keys() - {"default"} else {}
    return {**by_target.get("default", {}), **targeted}


def stream_handle(stream: Any) -> int | None:
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if hasattr(stream, "__cuda_stream__") and not isinstance(handle, int):
        handle = stream.__cuda_stream__()[1]
    return handle if isinstance(handle, int) else None


@functools.cache
def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def wait_for(stream: Any) -> bool:
    """Lets the work that makes the arguments finish. False while a graph is captured, which forbids it."""
    driver, handle = _driver(), stream_handle(stream)
    if driver and handle is not None:
        capturing = ctypes.c_int(0)
        driver.cuStreamIsCapturing(ctypes.c_void_p(handle), ctypes.byref(capturing))
        if capturing.value:
            return False
        driver.cuStreamSynchronize(ctypes.c_void_p(handle))
    return True
