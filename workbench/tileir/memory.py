"""The device's memory during one run: the inputs, overlaid with what the run has written."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace

import numpy as np

from workbench.model.launches import ArraySpec
from workbench.tileir.buffers import Buffer
from workbench.tileir.dtypes import Array, Indices, byte_size, from_bits, held, to_bits
from workbench.tileir.errors import OutOfTime, UnknownOperation
from workbench.tileir.inputs import RANGE_BITS, Inputs, Placed, origin_of
from workbench.tileir.ir import ACQUIRING
from workbench.tileir.lanes import ArrayLanes, Boxes, MemoryAccess, resolve
from workbench.tileir.ledger import AccessHistory, Ledger
from workbench.tileir.outcome import Writes

# Takes the lanes and their elements' values; gives what each lane saw, and its element's final value.
Update = Callable[[ArrayLanes, Array], tuple[Array, Array]]

# A written element takes 12 to 24 bytes.
_MOST_WRITTEN = 1 << 26
_EVENTS_BETWEEN_CHECKS = 64


class Memory:
    def __init__(self, inputs: Inputs, written: Collection[int], history: AccessHistory) -> None:
        """Reads are remembered only for the `written` buffers, since no others can be raced for."""
        self.inputs = inputs
        self.arrays = list(inputs.arrays)
        self.history = history
        self._written = written
        self._own: dict[Hashable, int] = {}
        self._ledgers: dict[int, Ledger] = {}

    def start_batch(self) -> None:
        self.history.batch_start = len(self.history.operations)

    def own(self, key: Hashable, label: str, spec: ArraySpec, make: Callable[[Indices], Array]) -> int:
        """The address of an array of the kernel's own, which is made at its first use."""
        if key not in self._own:
            position = len(self.arrays)
            buffer = Buffer(-1 - position, spec.dtype, spec.shape[0] * spec.strides[0], make)
            self._own[key] = origin_of(position)
            self.arrays.append(Placed(label, spec, buffer, self._own[key]))
        return self._own[key]

    def writes(self) -> dict[int, Writes]:
        found = {number: ledger.writes() for number, ledger in sorted(self._ledgers.items())}
        return {number: writes for number, writes in found.items() if writes and number >= 0}

    def load(self, access: MemoryAccess) -> Array:
        """Masked lanes and those outside their array read as zero."""
        parts = self._resolve(access)
        return _assemble(access, [(lanes, self._read(lanes, access.element)) for lanes in parts])

    def token_after_load(self, access: MemoryAccess) -> Array:
        if access.operation.attributes["order"] not in ACQUIRING:
            return access.token
        return self.history.after(access.token, self._event(access))

    def load_boxes(self, boxes: Boxes) -> Array | None:
        """A short cut for whole tiles of an array that nothing writes, where no hazard can be; else None."""
        position = (boxes.lowest >> RANGE_BITS) - 1
        if not 0 <= position < len(self.arrays):
            return None
        array = self.arrays[position]
        buffer = array.buffer
        if buffer.element != boxes.element or self._may_change(buffer):
            return None
        if not array.holds_range(boxes.lowest, boxes.end):
            return None
        return buffer.read_boxes(
            (boxes.starts - array.origin) // buffer.item_size, boxes.shape, boxes.strides
        )

    def store(self, access: MemoryAccess, values: Array) -> Array:
        """Gives the token."""
        event = self._event(access)
        for lanes in self._resolve(access):
            self._write(lanes, lanes.of(values), event, _is_atomic(access))
        return self.history.after(access.token, event)

    def update(self, access: MemoryAccess, change: Update) -> tuple[Array, Array]:
        """Gives the values that the lanes saw, and the token."""
        event = self._event(access)
        seen = []
        for lanes in self._resolve(access):
            self._ledger(lanes.array.buffer)
            before, final = change(lanes, self._read(lanes, access.element))
            self._write(lanes, final, event, atomic=True)
            seen.append((lanes, before))
        return _assemble(access, seen), self.history.after(access.token, event)

    def _resolve(self, access: MemoryAccess) -> list[ArrayLanes]:
        return resolve(access, self.arrays, byte_size(access.element))

    def _event(self, access: MemoryAccess) -> int:
        event = self.history.add(access)
        due = event % _EVENTS_BETWEEN_CHECKS == _EVENTS_BETWEEN_CHECKS - 1
        if due and sum(ledger.touched for ledger in self._ledgers.values()) > _MOST_WRITTEN:
            raise OutOfTime(
                f"The kernel wrote more than the {_MOST_WRITTEN:,} elements that one run may hold.",
                "Check a smaller launch, or this one on a GPU.",
                access.operation.place,
            )
        return event

    def _may_change(self, buffer: Buffer) -> bool:
        return buffer.number in self._written or buffer.number in self._ledgers

    def _ledger(self, buffer: Buffer) -> Ledger:
        if buffer.number not in self._ledgers:
            self._ledgers[buffer.number] = Ledger(buffer, self.history)
        return self._ledgers[buffer.number]

    def _read(self, lanes: ArrayLanes, element: str) -> Array:
        buffer = lanes.array.buffer
        if element != buffer.element:
            return self._read_as(lanes, element)
        if not self._may_change(buffer):
            return buffer.read(lanes.elements)
        return self._ledger(buffer).read(lanes, self._event(lanes.access), _is_atomic(lanes.access))

    def _read_as(self, lanes: ArrayLanes, element: str) -> Array:
        """Reads through a pointer whose type is not the buffer's."""
        buffer = lanes.array.buffer
        bits = np.zeros(lanes.addresses.shape, np.uint64)
        for start in range(0, byte_size(element), buffer.item_size):
            piece = self._read(replace(lanes, addresses=lanes.addresses + start), buffer.element)
            bits |= to_bits(piece, buffer.element).astype(np.uint64) << np.uint64(8 * start)
        bits >>= (8 * (lanes.addresses % buffer.item_size)).astype(np.uint64)
        return bits & np.uint64(0xFF) != 0 if element == "i1" else from_bits(bits, element)

    def _write(self, lanes: ArrayLanes, values: Array, event: int, atomic: bool) -> None:
        buffer, element = lanes.array.buffer, lanes.access.element
        ledger = self._ledger(buffer)
        if element == buffer.element:
            ledger.write(lanes, values, event, atomic)
            return
        if byte_size(element) < buffer.item_size:
            raise UnknownOperation(
                f"The CPU check cannot write {element} values into part of an element of {lanes.array.name}.",
                place=lanes.access.operation.place,
            )
        bits = to_bits(values, element).astype(np.uint64)
        for start in range(0, byte_size(element), buffer.item_size):
            piece = from_bits(bits >> np.uint64(8 * start), buffer.element)
            ledger.write(replace(lanes, addresses=lanes.addresses + start), piece, event, atomic)


def _is_atomic(access: MemoryAccess) -> bool:
    return bool(access.operation.attributes["order"] != "weak")


def _assemble(access: MemoryAccess, parts: list[tuple[ArrayLanes, Array]]) -> Array:
    if len(parts) == 1 and parts[0][0].chosen is None:
        return parts[0][1].reshape(access.shape)
    tile = np.zeros(access.addresses.size, held(access.element))
    for lanes, values in parts:
        tile[lanes.chosen] = values
    return tile.reshape(access.shape)


def lane_elements(access: MemoryAccess, memory: Memory) -> tuple[int, Indices] | None:
    """The buffer that the access reaches first, and each lane's element in it, or -1."""
    parts = resolve(access, memory.arrays, byte_size(access.element))
    if not parts:
        return None
    elements = np.full(access.addresses.size, -1, np.int64)
    elements[slice(None) if parts[0].chosen is None else parts[0].chosen] = parts[0].elements
    return parts[0].array.buffer.number, elements.reshape(access.shape)
