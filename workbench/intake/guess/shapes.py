"""A rough picture of a value in a kernel: its shape, and what it comes from."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

Shape = tuple[int, ...]

LOOP = -1
_REDUCTIONS = {"sum", "max", "min", "prod", "argmax", "argmin"}
_MAKERS = {"zeros", "ones", "full", "arange"}


@dataclass(frozen=True)
class Rough:
    """What is known of a value in a kernel.

    `moves` has the grid axes that it varies with, and LOOP; `loaded`, the arrays whose data it holds.
    `parameter` is set while the value is a kernel parameter itself. `shape` is None if it is not known.
    """

    shape: Shape | None = ()
    moves: frozenset[int] = frozenset()
    loaded: frozenset[str] = frozenset()
    parameters: frozenset[str] = frozenset()
    parameter: str | None = None


def as_shape(value: object) -> Shape | None:
    items = value if isinstance(value, tuple) else (value,)
    return items if all(type(item) is int and item > 0 for item in items) else None


def blend(values: Iterable[object]) -> Rough:
    """The result of an element-wise operation on the values."""
    parts = [blend(v) if isinstance(v, tuple) else v for v in values if isinstance(v, Rough | tuple)]
    shapes = [part.shape for part in parts if part.shape is not None]
    axes = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return Rough(
        tuple(reversed([max(axis) for axis in axes])) if len(shapes) == len(parts) else None,
        frozenset().union(*(part.moves for part in parts)),
        frozenset().union(*(part.loaded for part in parts)),
        frozenset().union(*(part.parameters for part in parts)),
    )


def result_of(name: str, args: Sequence[Any], keywords: Mapping[str, Any]) -> Rough:
    """For a call of cuda.tile's function or tile method `name` that touches no memory."""
    result = blend([*args, *keywords.values()])
    if name in ("floor", "ceil"):
        # An index that is rounded from data does not make that data integers.
        return replace(result, loaded=frozenset(), parameters=frozenset(), moves=result.moves | {LOOP})
    try:
        return replace(result, shape=_shape(name, [*args, None], keywords, result.shape))
    except (TypeError, LookupError, AttributeError, ZeroDivisionError):
        return replace(result, shape=None)


def _shape(
    name: str, args: Sequence[Any], keywords: Mapping[str, Any], blended: Shape | None
) -> Shape | None:
    if name in _MAKERS:
        return as_shape(keywords.get("shape", keywords.get("size", args[0])))
    if name in ("reshape", "broadcast_to", "extract"):
        return as_shape(keywords.get("shape", args[2 if name == "extract" else 1]))
    if name == "item":
        return ()
    if name in ("mma", "matmul"):
        return (*args[0].shape[:-1], args[1].shape[-1])
    if name == "transpose":
        return (*args[0].shape[:-2], *reversed(args[0].shape[-2:]))
    if name == "permute":
        return tuple(args[0].shape[axis] for axis in keywords.get("axes", args[1]))
    if name == "expand_dims":
        at = keywords.get("axis", args[1]) % (len(args[0].shape) + 1)
        return (*args[0].shape[:at], 1, *args[0].shape[at:])
    if name in _REDUCTIONS:
        shape, axis = args[0].shape, keywords.get("axis", args[1])
        axes = range(len(shape)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
        gone = {each % len(shape) for each in axes}
        if keywords.get("keepdims"):
            return tuple(1 if each in gone else extent for each, extent in enumerate(shape))
        return tuple(extent for each, extent in enumerate(shape) if each not in gone)
    return blended
