"""Atomic updates. Lanes that meet at one element take their turns in the order of block and lane."""

from collections.abc import Callable

import numpy as np

from workbench.tileir.dtypes import Array, Indices, unsigned
from workbench.tileir.ir import Operation
from workbench.tileir.lanes import ArrayLanes
from workbench.tileir.ops.accesses import accessor, undetermined
from workbench.tileir.ops.registry import Function, OperationBuilder, step
from workbench.tileir.rounding import flushed, nearest
from workbench.tileir.state import BlockFrame, Step

_UFUNCS: dict[str, np.ufunc] = {
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"add": np.add, "addf": np.add, "max": np.maximum, "min": np.minimum},
}


def _swap_if_expected(old: Array, expected: Array, new: Array) -> Array:
    return np.where(unsigned(old) == unsigned(expected), new, old)


def _combination(mode: str, element: str) -> Function:
    """From the element's value and the lane's operands to the element's next value."""
    if mode == "cas":
        return _swap_if_expected
    if mode == "xchg":
        return lambda old, new: new
    if mode in ("umax", "umin"):
        return lambda old, new: _UFUNCS[mode[1:]](unsigned(old), unsigned(new)).view(old.dtype)
    if mode == "addf":
        narrow = flushed if element == "f32" else nearest(element)
        return lambda old, new: narrow(old + narrow(new))
    return _UFUNCS[mode]


def _turns(slots: Indices) -> list[Indices]:
    """The lanes that are first at their element, then those that are second, and so on."""
    order = np.argsort(slots, kind="stable")
    ranks = np.arange(slots.size) - np.searchsorted(slots[order], slots[order])
    return np.split(order[np.argsort(ranks, kind="stable")], np.cumsum(np.bincount(ranks))[:-1])


@step("atomic_rmw_tko", "atomic_cas_tko", "atomic_red_view_tko")
def atomic(operation: Operation, builder: OperationBuilder) -> Step:
    prepare = accessor(operation)
    mode, element = operation.attributes.get("mode", "cas"), operation.operand("value").tile.element
    sources = [*operation.groups.get("expected", ()), operation.operand("value")]
    combine = _combination(mode, element)
    *results, after = operation.results
    seen_matters = any(map(builder.is_live, results))
    at_once = None if seen_matters or element in ("f16", "bf16") else _UFUNCS.get(mode)
    prepared: Callable[[Array], Array] = flushed if element == "f32" else np.asarray

    def run(frame: BlockFrame) -> None:
        def change(lanes: ArrayLanes, current: Array) -> tuple[Array, Array]:
            operands = [lanes.of(frame.values[source.slot]) for source in sources]
            _, firsts, slots = np.unique(lanes.elements, return_index=True, return_inverse=True)
            values, seen = current[firsts], current.copy()
            if at_once:
                values = prepared(values)
                at_once.at(values, slots, prepared(operands[0]))
                return seen, prepared(values)[slots]
            for turn in _turns(slots):
                seen[turn] = values[slots[turn]]
                values[slots[turn]] = combine(seen[turn], *(operand[turn] for operand in operands))
            return seen, values[slots]

        access = prepare(frame)
        seen, frame.values[after.slot] = frame.run.memory.update(access, change)
        if seen_matters and mode != "cas":
            seen = undetermined(frame, access, seen)
        elif seen_matters and access.mask is not None:
            seen = np.where(access.mask, seen, frame.values[sources[0].slot])
        for result in results:
            frame.values[result.slot] = seen

    return run
