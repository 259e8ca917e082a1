"""Finds the blocks that write given elements, by running only what addresses depend on.

A first pass bounds each write's addresses, for the whole grid. An exact one follows, for the blocks left.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from workbench.tileir import intervals
from workbench.tileir.analysis import Node, ValueOrigins
from workbench.tileir.compiler import Compiler, tile_size
from workbench.tileir.dtypes import Array, Indices, byte_size
from workbench.tileir.inputs import Inputs
from workbench.tileir.intervals import Bounds, bounds_of, is_wide
from workbench.tileir.ir import ATOMICS, LOADS, WRITES, Entry, Operation, Token, Value
from workbench.tileir.ops.accesses import accessor
from workbench.tileir.state import BlockFrame, Step

_BOUNDING_WORK = 8
_ANYTHING = np.array([[-np.inf, np.inf]])
_CONTROL = ("if", "for", "loop")


def _exact_needs(operation: Operation) -> list[Value]:
    unneeded = ("value", "expected") if operation.name in WRITES else ()
    groups = (group for role, group in operation.groups.items() if role not in unneeded)
    return [value for group in groups for value in group if not isinstance(value.type, Token)]


def _bounded_needs(operation: Operation) -> list[Value]:
    if operation.name in WRITES:
        return [value for value in _exact_needs(operation) if value is not operation.optional("mask")]
    if any(map(is_wide, operation.results)):
        return list(intervals.bounded_operands(operation))
    return _exact_needs(operation)


class _Probing(Compiler):
    def __init__(
        self,
        entry: Entry,
        known: Mapping[Value, Array],
        used: Collection[Node],
        replace: Callable[[Operation], Step | None],
    ) -> None:
        self._replace = replace
        super().__init__(entry, known, used)

    def steps(self, operation: Operation) -> list[Step]:
        replacement = self._replace(operation)
        return [replacement] if replacement else super().steps(operation)


class _Bounding(_Probing):
    def work(self, operation: Operation) -> int:
        return _BOUNDING_WORK


class FootprintSearch:
    def __init__(
        self,
        flow: ValueOrigins,
        known: Mapping[Value, Array],
        inputs: Inputs,
        elements: Mapping[int, Indices],
    ) -> None:
        self._flow = flow
        self._known = known
        self._found: list[Indices] = []
        self._exact = flow.slice(flow.named(WRITES), _exact_needs)
        live = [operation for operation in flow.operations if operation in self._exact]
        self.reads = [operation for operation in live if operation.name in LOADS]
        self.uses_atomics = any(op.result in self._exact for op in live if op.name in ATOMICS)
        self.tile_size = max(map(tile_size, live), default=1)
        # Every address at which a wanted element can be reached, rising; the last is beyond all.
        wanted = [
            np.sort(elements[array.buffer.number]).astype(np.int64) * array.buffer.item_size + array.origin
            for array in inputs.arrays
            if array.buffer.number in elements
        ]
        self._wanted = np.concatenate([*wanted, [np.iinfo(np.int64).max]])

    def take_found(self) -> Indices:
        found, self._found = self._found, []
        return np.unique(np.concatenate([np.empty(0, np.int64), *found]))

    def exact(self) -> Compiler:
        return _Probing(self._flow.entry, self._known, self._exact, self._exact_probe)

    def bounding(self) -> Compiler | None:
        """None if some single value, such as a loop's end, comes out of a whole tile."""
        flow = self._flow
        used = flow.slice(flow.named(WRITES), _bounded_needs)
        for operation in flow.operations:
            narrows = any(map(is_wide, operation.operands)) and not any(map(is_wide, operation.results))
            if (
                operation in used
                and operation.name not in (*WRITES, *_CONTROL)
                and operation.results
                and narrows
            ):
                return None
        return _Bounding(flow.entry, self._known, used, self._bounded_step)

    def _meets(self, low: Array, high: Array) -> Array:
        """Whether a wanted address lies between each pair."""
        following = np.minimum(np.searchsorted(self._wanted, low), len(self._wanted) - 1)
        meets: Array = self._wanted[following] <= high
        return meets

    def _exact_probe(self, operation: Operation) -> Step | None:
        if operation.name not in WRITES:
            return None
        prepare = accessor(operation)

        def probe(frame: BlockFrame) -> None:
            access = prepare(frame)
            addresses = access.addresses.reshape(len(frame.blocks), -1)
            last_byte = byte_size(access.element) - 1
            near = self._meets(addresses.min(axis=1), addresses.max(axis=1) + last_byte)
            hits = self._meets(addresses[near], addresses[near] + last_byte)
            if access.mask is not None:
                hits &= access.mask.reshape(addresses.shape)[near]
            self._found.append(frame.blocks[near][hits.any(axis=1)])

        return probe

    def _bounded_step(self, operation: Operation) -> Step | None:
        if operation.name in WRITES:
            return self._bounded_probe(operation)
        if operation.name in _CONTROL or not any(map(is_wide, operation.results)):
            return None
        compute, operands = intervals.bounding(operation), intervals.bounded_operands(operation)

        def bound(frame: BlockFrame) -> None:
            bounds = compute(*(frame.values[value.slot] for value in operands))
            for result in filter(is_wide, operation.results):
                frame.values[result.slot] = bounds if result is operation.result else _ANYTHING

        return bound

    def _bounded_probe(self, operation: Operation) -> Step:
        last_byte = byte_size(operation.operand("value").tile.element) - 1

        def probe(frame: BlockFrame) -> None:
            low, high = (np.clip(bound, 0, 2.0**62).astype(np.int64) for bound in _reach(operation, frame))
            self._found.append(frame.blocks[frame.spread(self._meets(low, high + last_byte), ())])

        return probe


def _reach(operation: Operation, frame: BlockFrame) -> Bounds:
    if pointers := operation.optional("pointers"):
        return bounds_of(pointers, frame.values[pointers.slot])
    view = operation.operand("view").view
    rows = frame.values[operation.operand("view").slot].astype(np.float64)
    low = high = rows[:, 0]
    for axis, (index, tensor_axis) in enumerate(zip(operation.groups["index"], view.axes, strict=True)):
        first, last = (bound * view.steps[axis] for bound in bounds_of(index, frame.values[index.slot]))
        last = last + (0 if axis == view.sparse_axis else view.tile_shape[axis] - 1)
        end = np.maximum(rows[:, 1 + tensor_axis] - 1, 0)
        stride = rows[:, 1 + len(view.axes) + tensor_axis] * byte_size(view.tensor.element)
        least, most = intervals.product((np.clip(first, 0, end), np.clip(last, 0, end)), (stride, stride))
        low, high = low + least, high + most
    return low, high
