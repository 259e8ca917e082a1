"""Which arrays of a launch share memory."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from workbench.model.element_types import item_size
from workbench.model.launches import Argument, ArraySpec


def arrays_in(value: Argument) -> tuple[ArraySpec, ...]:
    return (value,) if isinstance(value, ArraySpec) else value if isinstance(value, tuple) else ()


def is_same_array(first: Argument, second: Argument) -> bool:
    if not isinstance(first, ArraySpec) or not isinstance(second, ArraySpec):
        return False
    return replace(first, fill=second.fill) == second


def has_distinct_elements(spec: ArraySpec) -> bool:
    """As the launcher decides it: each stride must clear all smaller ones."""
    reach = 0
    for stride, extent in sorted(pair for pair in zip(spec.strides, spec.shape, strict=True) if pair[1] > 1):
        if stride <= reach:
            return 0 in spec.shape
        reach += stride * (extent - 1)
    return True


def share_memory(first: Argument, second: Argument) -> bool:
    return any(_overlap(a, b) for a in arrays_in(first) for b in arrays_in(second))


def _overlap(a: ArraySpec, b: ArraySpec) -> bool:
    """Views that only interleave, such as the halves of each row, do not overlap."""
    if a.buffer != b.buffer or 0 in a.shape + b.shape:
        return False
    import numpy  # slow to import, and seldom needed

    base = numpy.zeros(1, "uint8")

    def view(spec: ArraySpec) -> Any:
        size = item_size(spec.dtype)
        # Only addresses are compared; nothing is read through these.
        interface = base.__array_interface__ | {
            "data": (base.ctypes.data + spec.offset * size, True),
            "shape": (*spec.shape, size),
            "strides": (*(stride * size for stride in spec.strides), 1),
        }
        return numpy.asarray(type("View", (), {"__array_interface__": interface})())

    try:
        return bool(numpy.shares_memory(view(a), view(b), max_work=100_000))  # type: ignore[arg-type]
    except (numpy.exceptions.TooHardError, OverflowError, ValueError):
        return True


def left_out(
    arguments: Mapping[str, Argument], outputs: Collection[str], optional: Collection[str]
) -> set[str]:
    """The optional arrays that a launcher cannot be given, since an output must not share its memory.

    Callers pass any array at hand for one that is not used. Of optional ones, the first output stays.
    """
    kept = [name for name in arguments if name not in optional]
    for name in sorted(
        (name for name in arguments if name in optional), key=lambda name: name not in outputs
    ):
        rivals = (other for other in kept if name in outputs or other in outputs)
        if not any(share_memory(arguments[name], arguments[other]) for other in rivals):
            kept.append(name)
    return set(arguments) - set(kept)
