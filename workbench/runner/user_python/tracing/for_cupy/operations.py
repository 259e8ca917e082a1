"""The events of CuPy's operations. An operand is a view or a number."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...without_gpu.for_cupy.arrays import from_numpy
from ..recording import Number, View, applied, current, outside
from .layouts import allocated, name_of, numpy_dtype, real

_COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
_UFUNCS = {
    **{name: name for name in ("add", "minimum", "maximum", "exp", "log", "sqrt", "tanh")},
    **{
        "subtract": "sub",
        "multiply": "mul",
        "divide": "div",
        "power": "pow",
        "negative": "neg",
        "absolute": "abs",
    },
    **{f"{family}_{name}": name for family in ("bitwise", "logical") for name in ("and", "or")},
    **{"invert": "not", "logical_not": "not", **_COMPARISONS},
}


def _compute(out: View, function: Callable[..., Any], *args: Any, **keywords: Any) -> View:
    def actual(value: Any) -> Any:
        return (
            real(value)
            if isinstance(value, View)
            else [*map(actual, value)]
            if type(value) is list
            else value
        )

    if current().is_real:
        real(out)[...] = from_numpy(function)(*map(actual, args), **keywords)
    return out


def _miniature(value: Any) -> Any:
    """It has one element, and gets the same types and refusals from NumPy."""
    return np.ones((1,) * len(value.shape), numpy_dtype(value.dtype)) if isinstance(value, View) else value


def _shape_of(*operands: Any) -> tuple[int, ...]:
    return np.broadcast_shapes(*(each.shape for each in operands if isinstance(each, View)))


def _plain(value: Any, dtype: str = "") -> Any:
    """NumPy promotes unlike torch, so casts to `dtype` are spelled out."""
    if isinstance(value, View):
        return applied("cast", dtype, value) if dtype and dtype != value.dtype else value
    number = value.item() if isinstance(value, np.generic) else value
    return (
        number
        if isinstance(number, int | float)
        else outside(f"an operand of the type {type(value).__name__}")
    )


def _write(out: View, value: object) -> None:
    """CuPy would let the elements race, so such a call has no one result to compare."""
    if 0 not in out.shape and any(n > 1 and not step for n, step in zip(out.shape, out.strides, strict=True)):
        raise ValueError("Several elements of the output share one place in memory")
    current().write(out, value)


def assign(out: View, value: Any) -> View:
    if isinstance(value, View):
        while len(value.shape) > len(out.shape) and value.shape[0] == 1:
            value = value._replace(shape=value.shape[1:], strides=value.strides[1:])
    else:
        np.empty((), numpy_dtype(out.dtype))[...] = _plain(value)
    if _shape_of(out, value) != out.shape:
        raise ValueError(f"could not broadcast the shape {value.shape} into {out.shape}")
    _write(out, _plain(value))
    return _compute(out, np.copy, value)


def upload(data: Any, dtype: Any) -> View:
    host = np.array(data, dtype)
    exact = np.array(data, "float64") if "float" in host.dtype.name else host
    out = allocated(host.shape, host.dtype)
    current().write_numbers(out, lambda: exact.ravel().tolist())
    return _compute(out, np.copy, host)


def download(view: View) -> Any:
    numbers = current().read(view, lambda: real(view).ravel().tolist())
    return np.array(numbers, numpy_dtype(view.dtype)).reshape(view.shape)


def elementwise(ufunc: Any, operands: list[Any], out: View | None = None, **keywords: Any) -> View:
    name = ufunc.__name__
    if name == "square":
        return elementwise(np.power, [*operands, 2], out, **keywords)
    if name not in _UFUNCS or keywords.keys() - {"dtype", "casting"}:
        outside(name)
    for operand in operands:
        if isinstance(operand, np.ndarray):
            raise TypeError("Unsupported type <class 'numpy.ndarray'>")
        _plain(operand)
    miniatures, shape = [_miniature(each) for each in operands], _shape_of(*operands, out)
    with np.errstate(all="ignore"):
        dtype = ufunc(*miniatures, **keywords).dtype
        if out:
            ufunc(*miniatures, out=_miniature(out), **keywords)
    if out and shape != out.shape:
        raise ValueError("Out shape is mismatched")
    common = name_of(np.result_type(*miniatures) if name in _COMPARISONS else dtype)
    if name in _COMPARISONS and any(isinstance(x, View) and x.shape and x.dtype == common for x in operands):
        common = ""  # torch compares in that type too
    out = out or allocated(shape, dtype)
    _write(out, applied(_UFUNCS[name], name_of(dtype), *(_plain(each, common) for each in operands)))
    return _compute(out, ufunc, *operands, **keywords)


def where(condition: View, yes: Any, no: Any) -> View:
    condition = as_truth(condition)
    dtype = name_of(np.result_type(_miniature(yes), _miniature(no)))
    out = allocated(_shape_of(condition, yes, no), numpy_dtype(dtype))
    _write(out, applied("where", dtype, condition, _plain(yes, dtype), _plain(no, dtype)))
    return _compute(out, np.where, condition, yes, no)


def as_truth(view: View) -> View:
    return view if view.dtype == "bool" else elementwise(np.not_equal, [view, 0])


def _axes(view: View, axis: Any) -> tuple[int, ...]:
    rank = len(view.shape)
    return np.lib.array_utils.normalize_axis_tuple(range(rank) if axis is None else axis, rank)


def _reduced_shape(view: View, axis: Any, keepdims: bool) -> list[int]:
    axes = _axes(view, axis)
    return [1 if at in axes else extent for at, extent in enumerate(view.shape) if keepdims or at not in axes]


def reduce(kind: str, view: View, axis: Any, dtype: Any, keepdims: bool) -> View:
    function, axes = getattr(np, kind), _axes(view, axis)
    if kind in ("max", "min") and any(view.shape[at] == 0 for at in axes):
        raise ValueError("zero-size array to reduction operation which has no identity")
    out = allocated(_reduced_shape(view, axis, keepdims), dtype or function(_miniature(view)).dtype)
    if out.dtype != view.dtype and (dtype or kind == "mean"):
        view = assign(allocated(view.shape, numpy_dtype(out.dtype), "K", view), view)
    current().reduce(kind, out, view, axes)
    return _compute(out, function, view, axis=axes, keepdims=keepdims)


def concatenate(parts: list[View], axis: int) -> View:
    dtype = np.concatenate([_miniature(each) for each in parts], axis).dtype
    [axis] = _axes(parts[0], axis)
    if len({(*part.shape[:axis], *part.shape[axis + 1 :]) for part in parts}) > 1:
        raise ValueError("All arrays must have same shape except the axis to concatenate")
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    out = allocated(shape, dtype)
    current().write_joined(out, parts, axis)
    return _compute(out, np.concatenate, parts, axis)


def pad(view: View, pad_width: Any, value: Number) -> View:
    widths = np.broadcast_to(pad_width, (len(view.shape), 2)).tolist()
    if np.min(widths, initial=0) < 0:
        raise ValueError("index can't contain negative values")
    shape = [extent + sum(pair) for extent, pair in zip(view.shape, widths, strict=True)]
    out = allocated(shape, numpy_dtype(view.dtype), "A", view)
    current().write_padded(out, view, [pair[0] for pair in widths], _plain(value))
    return _compute(out, np.pad, view, widths, constant_values=value)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> View:
    bounds = [_plain(each) for each in ((0, start) if stop is None else (start, stop))] + [_plain(step)]
    if float in map(type, bounds):
        outside("a range of floats")
    out = allocated(len(range(*bounds)), dtype or "int64")
    current().write_range(out, bounds[0], bounds[2])
    return _compute(out, np.arange, *bounds)


def fill_where(out: View, mask: View, value: Any) -> None:
    if mask.shape != out.shape[: len(mask.shape)]:
        raise IndexError("The boolean index does not match the indexed array")
    more = len(out.shape) - len(mask.shape)
    mask = mask._replace(shape=mask.shape + (1,) * more, strides=mask.strides + (1,) * more)
    _write(out, applied("where", out.dtype, mask, _plain(value), out))
    _compute(out, np.where, mask, value, out)


def _picked_shape(view: View, indices: list[View]) -> tuple[int, ...]:
    if any(each.dtype == "bool" for each in indices):
        outside("indexing by a mask")
    if len(indices) > len(view.shape) or not all("int" in each.dtype for each in indices):
        raise IndexError("An array takes one array of integers for each of its first axes")
    return (*_shape_of(*indices), *view.shape[len(indices) :])


def _wrapped(array: Any, indices: list[Any]) -> tuple[Any, ...]:
    """CuPy wraps an index that is out of bounds."""
    return tuple(index % extent for index, extent in zip(indices, array.shape, strict=False))


def index(view: View, indices: list[View]) -> View:
    out = allocated(_picked_shape(view, indices), numpy_dtype(view.dtype))
    _compute(out, lambda array, at: array[_wrapped(array, at)], view, indices)
    current().supplied("index", [view, *indices], out)
    return out


def index_put(view: View, indices: list[View], value: Any) -> None:
    def changed(array: Any, at: list[Any], new: Any) -> Any:
        copy = array.copy()
        copy[_wrapped(array, at)] = new
        return copy

    np.broadcast_shapes(_picked_shape(view, indices), _shape_of(value))
    out = _compute(allocated(view.shape, numpy_dtype(view.dtype)), changed, view, indices, value)
    current().supplied("index_put", [view, *indices, _plain(value)], out)
    assign(view, out)


def supplied(name: str, args: list[Any], keywords: dict[str, Any]) -> View:
    function, first = getattr(np, name), args[0]
    if name in ("tril", "triu") and len(first.shape) < 2:
        outside(name)
    dtype = function(*map(_miniature, args), **keywords).dtype
    axis = args[1] if args[1:] else keywords.get("axis", -1 if "sort" in name else None)
    if name == "matmul":
        left, right = first.shape, args[1].shape
        if left[-1] != right[-min(len(right), 2)]:
            raise ValueError(f"matmul: the shapes {left} and {right} do not fit")
        shape = [*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:]]
    elif name in ("tril", "triu", "cos", "sin"):
        shape = first.shape
    elif name in ("argmax", "argmin"):
        shape = _reduced_shape(first, axis, keywords.get("keepdims", False))
    else:
        shape = [int(np.prod(first.shape))] if axis is None else first.shape
    out = _compute(allocated(shape, dtype), function, *args, **keywords)
    written = [
        np.dtype(value).name if key == "dtype" else value
        for key, value in keywords.items()
        if value is not None
    ]
    current().supplied(name, [*args, *written], out)
    return out
