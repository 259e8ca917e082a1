"""Every use of cuda.tile's private names. A new cuda-tile release is taken up here."""

import dataclasses
import importlib
import sys
from collections.abc import Collection, Sequence
from types import FunctionType
from typing import Any

import cuda.tile as ct
from cuda.tile._cext import (
    foreign_dtype_object_to_native,
    get_compute_capability,
    get_parameter_constraints_from_pyargs,
)

_HINTS = ("num_ctas", "occupancy", "num_worker_warps")


def kernel_function(kernel: Any) -> FunctionType:
    function: FunctionType = kernel._pyfunc
    return function


def unwrap_function(function: Any) -> FunctionType:
    """The function inside `@ct.function`; like cuda.tile, this leaves other decorators in place."""
    while getattr(function, "_cutile_function_wrapper", False):
        function = function.__wrapped__
    inner: FunctionType = function
    return inner


def hints_by_target(kernel: Any) -> dict[str, dict[str, int]]:
    """`opt_level` is among them only for a kernel that departs from the usual level on some target."""
    by_target = kernel._compiler_options.hints_by_target()
    usual = (None, type(kernel._compiler_options)().opt_level)
    is_leveled = any(hints.get("opt_level") not in usual for hints in by_target.values())
    names = (*_HINTS, "opt_level") if is_leveled else _HINTS
    result = {}
    for target, hints in by_target.items():
        if chosen := {name: hints[name] for name in names if hints.get(name) is not None}:
            result[target] = chosen
    return result


def device_arch() -> str:
    major, minor = get_compute_capability()
    return f"sm_{major}{minor}"


def parameter_names(kernel: Any) -> list[str]:
    return list(kernel._annotated_function.pysig.parameters)


def annotation_at(kernel: Any, path: Sequence[Any]) -> dict[str, Any]:
    """Of a parameter or, with a longer path, an item of it. One for the whole holds for each item."""
    node = kernel._annotated_function.parameter_annotations[parameter_names(kernel).index(path[0])]
    for step in path[1:]:
        if node.KIND == "homogeneous_tuple":
            node = node.each
        elif node.KIND != "leaf" and isinstance(step, int) and step < len(node.items):
            node = node.items[step]
    if node.KIND != "leaf":
        return {}
    array = node.list.element if node.list else node.array
    width = array.index_dtype if array else node.scalar and node.scalar.dtype
    return {
        "constant": node.constant,
        "int64": width is ct.int64,
        "static_shape_dims": list(array.static_shape_dims) if array else [],
        "static_stride_dims": list(array.static_stride_dims) if array else [],
    }


def take_at_run_time(kernel: Any, names: Collection[str]) -> None:
    """These parameters of the kernel cease to be constants."""
    annotated = kernel._annotated_function
    nodes = [
        dataclasses.replace(node, constant=False) if name in names and node.KIND == "leaf" else node
        for name, node in zip(parameter_names(kernel), annotated.parameter_annotations, strict=True)
    ]
    kernel._annotated_function = dataclasses.replace(annotated, parameter_annotations=tuple(nodes))


def dtype_name(value: object) -> str | None:
    """cuda.tile's name for one of its own dtypes, or for torch's or NumPy's."""
    try:
        dtype = value if isinstance(value, ct.DType) else foreign_dtype_object_to_native(value)
    except TypeError:
        return None
    return None if dtype is None else str(dtype.name)


def hide_driver() -> None:
    """cuda.tile then fails where it would load the driver, which a process that forks may not survive."""
    sys.modules["cuda.tile._load_libcuda"] = None  # type: ignore[assignment]


def check_argument_types(kernel: Any, args: tuple[object, ...]) -> None:
    """Raises what `ct.launch` raises for a value of the wrong kind, which it finds before it needs a GPU."""
    try:
        get_parameter_constraints_from_pyargs(
            kernel, args, ct.compilation.CallingConvention.cutile_python_v3()
        )
    except Exception as error:
        if isinstance(error, TypeError) and str(error).startswith("Invalid kernel argument"):
            raise


def error_parts(error: Exception) -> tuple[str, str, int]:
    """The message, file and line of an error raised by the compiler."""
    if not isinstance(error, ct.TileError):
        return f"{type(error).__name__}: {error}", "", 0
    place = error.loc
    while place.call_site and str(place.filename).startswith(ct.__path__[0]):
        place = place.call_site
    return error.message, place.filename or "", place.line


def error_trail(error: Exception) -> list[tuple[int, int]]:
    """The line and column of each call that leads to the error, from the kernel inwards."""
    trail, place = [], error.loc if isinstance(error, ct.TileError) else None
    while place:
        trail.append((place.line, place.col or 0))
        place = place.call_site
    return trail[::-1]


def error_category(error: Exception) -> str:
    if isinstance(error, ct.TileStaticAssertionError | ct.TileStaticEvalError):
        return "assertion"
    if isinstance(error, ct.TileSyntaxError | ct.TileRecursionError) or "item assignment" in str(error):
        return "syntax"
    return "attribute" if "No such attribute" in str(error) else ""


def replace_function(name: str, replacement: object) -> None:
    """Wherever a program, cuda.tile or this file may find one of these functions."""
    homes = {
        "launch": ("cuda.tile", "cuda.tile._cext"),
        "exhaustive_search": ("cuda.tile.tune", "cuda.tile.tune._tune"),
        "get_compute_capability": ("cuda.tile._cext", "cuda.tile._compile", "cuda.tile._execution", __name__),
        "get_driver_version": ("cuda.tile._cext",),
        "get_parameter_constraints_from_pyargs": ("cuda.tile.compilation._signature",),
    }
    for module in homes[name]:
        setattr(importlib.import_module(module), name, replacement)
