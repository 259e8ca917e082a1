"""Arrays as traces give them: a buffer, an element type, a shape, strides and an offset."""

from collections.abc import Iterator, Mapping
from typing import Any

from workbench.model.element_types import item_size
from workbench.model.launches import ArraySpec

View = Mapping[str, Any]
# cuda.tile compiles for whether an array starts at a multiple of this.
_ALIGNMENT = 16


def is_view(value: object) -> bool:
    return isinstance(value, dict) and "buffer" in value


def views_in(value: Any) -> Iterator[View]:
    if is_view(value):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from views_in(part)


def spec_of(view: View) -> ArraySpec:
    shape, strides = tuple(view["shape"]), tuple(view["strides"])
    return ArraySpec(view["dtype"], shape, strides, view["buffer"], view["offset"])


def is_empty(view: View) -> bool:
    return 0 in view["shape"]


def is_aligned(view: View) -> bool:
    return is_empty(view) or not view["offset"] * item_size(view["dtype"]) % _ALIGNMENT


def telling_strides(view: View) -> list[int]:
    """Without those by which no element is ever reached."""
    axes = zip(view["shape"], view["strides"], strict=True)
    return [] if is_empty(view) else [stride for extent, stride in axes if extent > 1]


def overlap(first: View, second: View) -> int | None:
    """How many bytes after the first array the second starts, if their spans meet."""
    if first["buffer"] != second["buffer"] or is_empty(first) or is_empty(second):
        return None
    (start, end), (other_start, other_end) = _bytes(first), _bytes(second)
    return other_start - start if start < other_end and other_start < end else None


def _bytes(view: View) -> tuple[int, int]:
    size, axes = item_size(view["dtype"]), zip(view["shape"], view["strides"], strict=True)
    last = sum((extent - 1) * stride for extent, stride in axes)
    return view["offset"] * size, (view["offset"] + last + 1) * size
