"""A drawn call is a given one with a list of changes, so that it can be varied further, or taken back."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from workbench.model.calls import Call, CallArray, CallValue, arrays_of
from workbench.model.element_types import FLOATS, integer_limits, item_size
from workbench.model.experiments import Experiment
from workbench.model.launches import Fill
from workbench.verify.operators.paths import Absent, Path, values_of, values_under, with_values

# An axis of the array at a path or, with None, the integer there.
Site = tuple[Path, int | None]
Kind = (
    Literal["value", "extent", "rank", "dtype", "grad", "layout", "alias"]
    | Literal["arch", "sm_count", "choices", "seed", "reads"]
)
_Values = Mapping[Path, CallValue]
_New = dict[Path, CallValue | Absent]

_CONDITIONS = ("arch", "sm_count", "choices", "seed", "reads")
# These come after all that changes a shape.
_LATE = {"layout": 1, "alias": 2}
LAYOUTS = ("offset", "stepped", "repeated", "transposed", "padded", "reversed", "plain")
RANKS = ("more", "fewer", "merged", "column", "swapped")


@dataclass(frozen=True, eq=False)
class Change:
    """`target` has sites for an extent, nothing for a condition of the experiment, and else paths."""

    kind: Kind
    target: tuple[Any, ...]
    value: Any

    @functools.cached_property
    def knob(self) -> str:
        return repr((self.kind, self.target))

    @functools.cached_property
    def key(self) -> str:
        return f"{self.knob}={self.value!r}"


@dataclass(frozen=True)
class Draw:
    """`given` indexes the call that `base` comes from. `base` spells out that call's defaults."""

    given: int
    base: Experiment
    changes: tuple[Change, ...] = ()

    @property
    def key(self) -> tuple[object, ...]:
        return self.given, *(change.key for change in self.changes)

    @property
    def is_finite(self) -> bool:
        """No change brings a NaN or an infinity, as a parameter or as a number that is read."""
        values = (each.value if each.kind == "reads" else (each.value,) for each in self.changes)
        parts = (part for some in values for value in some for _, part in values_under((), value))
        return all(math.isfinite(part) for part in parts if isinstance(part, float))

    def then(self, *changes: Change) -> "Draw":
        knobs = {change.knob for change in changes if change.kind in _CONDITIONS}
        return replace(self, changes=(*(each for each in self.changes if each.knob not in knobs), *changes))

    def experiment(self) -> Experiment:
        """Each array has memory of its own, unless a change says otherwise."""
        call, conditions = self.base.call, {}
        values, pending = values_of(call), _New()
        for change in sorted(self.changes, key=lambda each: _LATE.get(each.kind, 0)):
            if change.kind in _CONDITIONS:
                conditions[change.kind] = change.value
            elif change.kind == "value":
                call, pending = with_values(call, {**pending, change.target[0]: change.value}), _New()
                values = values_of(call)
            elif change.kind != "alias":
                new = (
                    _resized(values, change.target, change.value)
                    if change.kind == "extent"
                    else _altered(values, change)
                )
                values |= new
                pending |= new
        arrays = [(path, value) for path, value in values.items() if isinstance(value, CallArray)]
        apart = {path: replace(array, buffer=number) for number, (path, array) in enumerate(arrays)}
        for first, second in (change.target for change in self.changes if change.kind == "alias"):
            if first in apart and second in apart and apart[first].shape == apart[second].shape:
                apart[second] = apart[first]
        return replace(self.base, call=with_values(call, {**pending, **apart}), repeat=False, **conditions)


def bytes_of(call: Call) -> int:
    """Of its largest array."""

    def reach(array: CallArray) -> int:
        last = sum(
            max(extent - 1, 0) * stride for extent, stride in zip(array.shape, array.strides, strict=True)
        )
        return max(math.prod(array.shape), array.offset + last + 1, *array.shape, *array.strides)

    return max((reach(array) * item_size(array.dtype) for array in arrays_of(call)), default=0)


def elements_of(call: Call) -> int:
    return sum(math.prod(array.shape) for array in arrays_of(call))


def tied_extents(values: _Values) -> dict[int, tuple[Site, ...]]:
    """The axes that have each extent, with the integers that equal it. Those may all be one thing."""
    sites: dict[int, list[Site]] = {}
    for path, value in values.items():
        for axis, extent in enumerate(value.shape if isinstance(value, CallArray) else ()):
            sites.setdefault(extent, []).append((path, axis))
    for path, value in values.items():
        if type(value) is int and value > 1 and value in sites:
            sites[value].append((path, None))
    return {extent: tuple(tied) for extent, tied in sites.items()}


def _packed(shape: Sequence[int], outermost_first: Iterable[int]) -> tuple[int, ...]:
    strides, step = [0] * len(shape), 1
    for axis in reversed(list(outermost_first)):
        strides[axis], step = step, step * max(shape[axis], 1)
    return tuple(strides)


def loosened(fill: Fill) -> Fill:
    """For an array with other elements than those listed."""
    finite = [value for value in fill.data or () if math.isfinite(value)]
    return fill if fill.data is None else Fill(range=(min(finite), max(finite))) if finite else Fill()


def shaped(array: CallArray, shape: Sequence[int]) -> CallArray:
    """Its axes keep their order in memory, as far as it had any."""
    has_order = (
        len(shape) == len(array.shape)
        and min(*array.shape, *array.strides, 2, 2) > 0
        and 1 not in array.shape
    )
    order = sorted(range(len(shape)), key=lambda axis: -array.strides[axis] if has_order else axis)
    return replace(
        array, shape=tuple(shape), strides=_packed(shape, order), offset=0, fill=loosened(array.fill)
    )


def _resized(values: _Values, sites: Sequence[Site], extent: int) -> dict[Path, CallValue]:
    new: dict[Path, CallValue] = {}
    former = 0
    for path, axis in sites:
        value = new.get(path, values.get(path))
        if axis is None and type(value) is int:
            new[path], former = extent, value
        elif isinstance(value, CallArray) and axis is not None and axis < len(value.shape) and extent >= 0:
            new[path], former = (
                shaped(value, (*value.shape[:axis], extent, *value.shape[axis + 1 :])),
                value.shape[axis],
            )
    for path, value in {**values, **new}.items() if 0 < extent < former else ():
        if isinstance(value, CallArray) and value.dtype not in FLOATS:
            new[path] = replace(value, fill=_as_indices(value.fill, former, extent))
    return new


def _as_indices(fill: Fill, former: int, extent: int) -> Fill:
    """Integers that came close to an extent are taken for indices into it, and follow it down."""
    highest = max(fill.data or fill.range or (fill.constant or 0,))
    if not former / 2 <= highest <= former:
        return fill
    limit = extent - (highest < former)
    if fill.data:
        return Fill(data=tuple(min(value, limit) for value in fill.data))
    return Fill(range=(min(fill.range[0], limit), limit)) if fill.range else Fill(constant=limit)


def _altered(values: _Values, change: Change) -> dict[Path, CallValue]:
    alter = {"rank": _ranked, "dtype": typed, "grad": _marked, "layout": laid}[change.kind]
    arrays = ((path, values.get(path)) for path in change.target)
    return {path: alter(array, change.value) for path, array in arrays if isinstance(array, CallArray)}


def _ranked(array: CallArray, how: Any) -> CallArray:
    shape = array.shape
    other = {
        **{"more": (3, *shape), "fewer": shape[1:], "merged": (math.prod(shape[:2]), *shape[2:])},
        **{"column": (*shape, 1), "swapped": (*shape[:-2], *shape[-2:][::-1])},
    }
    return shaped(array, other[how])


def typed(array: CallArray, dtype: Any) -> CallArray:
    fill = Fill() if dtype in FLOATS else Fill(range=(0, min(integer_limits(dtype)[1], 3)))
    return replace(array, dtype=dtype, fill=fill, requires_grad=array.requires_grad and dtype in FLOATS)


def _marked(array: CallArray, requires_grad: Any) -> CallArray:
    return replace(array, requires_grad=requires_grad and array.dtype in FLOATS)


def laid(array: CallArray, how: Any) -> CallArray:
    shape, axes = array.shape, list(range(len(array.shape)))
    order = {"transposed": axes[:-2] + axes[-2:][::-1], "reversed": axes[::-1]}.get(how, axes)
    strides = _packed((*shape[:-1], shape[-1] + 3) if how == "padded" and shape else shape, order)
    if how == "stepped":
        strides = tuple(2 * stride for stride in strides)
    elif how == "repeated" and shape:
        strides = (0, *strides[1:])
    return replace(array, strides=strides, offset=int(how == "offset"), fill=loosened(array.fill))
