"""A call in a form that is cheap to change and to give to the Rust, many thousands of times."""

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from workbench.model.calls import CallArray, CallValue, Fields, Items
from workbench.model.launches import contiguous_strides
from workbench.verify.operators.draws import Change, Draw, Site
from workbench.verify.operators.paths import GRADIENTS, Absent, Path, arrays_by_path, put, values_under
from workbench.verify.operators.tried import Tried
from workbench.verify.operators.views import View

MOST_ITEMS, _MOST_ELEMENTS = 18, 1 << 40


@dataclass(frozen=True, eq=False)
class Specimen:
    """`args` has the gradients too. `conditions` are fields of an experiment, and `origin` has the others."""

    origin: Tried
    args: Mapping[str, CallValue]
    conditions: Mapping[str, Any]

    @classmethod
    def of(cls, tried: Tried) -> "Specimen":
        experiment = tried.experiment
        conditions = {name: getattr(experiment, name) for name in ("arch", "sm_count", "choices")}
        conditions["reads"] = tuple(event["value"] for event in tried.trace.events if event["op"] == "read")
        args = {**experiment.call.args, GRADIENTS: Items("tuple", experiment.call.gradients)}
        return cls(tried, args, conditions)

    @functools.cached_property
    def values(self) -> dict[Path, CallValue]:
        return dict(pair for name, value in self.args.items() for pair in values_under((name,), value))

    @functools.cached_property
    def arrays(self) -> dict[Path, CallArray]:
        return {path: value for path, value in self.values.items() if isinstance(value, CallArray)}

    @functools.cached_property
    def integers(self) -> dict[Site, int]:
        """Its extents and its other whole numbers."""
        found: dict[Site, int] = {
            (path, axis): extent
            for path, array in self.arrays.items()
            for axis, extent in enumerate(array.shape)
        }
        return found | {(path, None): value for path, value in self.values.items() if type(value) is int}

    @property
    def lists(self) -> dict[Path, Items]:
        return {
            path: value
            for path, value in self.values.items()
            if isinstance(value, Items) and 0 < len(value.values) <= MOST_ITEMS and path[0] != GRADIENTS
        }

    @property
    def supplied(self) -> list[View]:
        """What supplied functions may give: as they did for its origin, with the extents and types of now."""
        outs = [event["out"] for event in self.origin.trace.events if event["op"] == "supplied"]
        now: dict[object, Any] = {}
        for path, old in arrays_by_path(self.origin.experiment.call).items() if outs else ():
            if new := self.arrays.get(path):
                pairs = (old.dtype, new.dtype), *zip(old.shape[::-1], new.shape[::-1], strict=False)
                now |= {before: after for before, after in pairs if before != after}
        shapes = [tuple(now.get(extent, extent) for extent in out["shape"]) for out in outs]
        return [
            {
                "dtype": now.get(out["dtype"], out["dtype"]),
                "shape": shape,
                "strides": contiguous_strides(shape),
                "offset": 0,
            }
            for out, shape in zip(outs, shapes, strict=True)
            if math.prod(extent or 1 for extent in shape) < _MOST_ELEMENTS
        ]

    def having(self, new: Mapping[Path, CallValue | Absent]) -> "Specimen":
        whole: CallValue = Fields("", self.args)
        for path, value in new.items():
            whole = put(whole, path, value)
        assert isinstance(whole, Fields)
        return Specimen(self.origin, whole.values, self.conditions)

    def under(self, **conditions: Any) -> "Specimen":
        return Specimen(self.origin, self.args, {**self.conditions, **conditions})

    def draw(self) -> Draw:
        return replace(self.origin.draw, changes=tuple(self._changes()))

    def _changes(self) -> Iterator[Change]:
        base = self.origin.draw.base
        for name in dict.fromkeys([*base.call.args, *self.args]):
            value = self.args.get(name, Absent())
            if name == GRADIENTS and isinstance(value, Items):
                yield from (Change("value", ((name, at),), each) for at, each in enumerate(value.values))
            elif repr(value) != repr(base.call.args.get(name, Absent())):
                yield Change("value", ((name,),), value)
        first: dict[int, Path] = {}
        for path, array in self.arrays.items():
            if (twin := first.setdefault(array.buffer, path)) != path and self.arrays[twin] == array:
                yield Change("alias", (twin, path), True)
        for kind in ("arch", "sm_count", "choices", "reads"):
            if self.conditions[kind] != getattr(base, kind):
                yield Change(kind, (), self.conditions[kind])
