"""What a run has written to one buffer, and who last wrote and read each element: enough to see races.

A stamp is zero, or holds the block plus one, the number of the access, and two flags.
"""

from collections.abc import Callable

import numpy as np

from workbench.tileir.buffers import PAGE_BITS, Buffer, page_elements, sparse_zeros
from workbench.tileir.dtypes import Array, Indices, held, numpy_dtype, stored, unsigned
from workbench.tileir.ir import ACQUIRING, RELEASING, Operation
from workbench.tileir.lanes import ArrayLanes, MemoryAccess
from workbench.tileir.outcome import HazardKind, Writes

_BLOCK_SHIFT, _EVENT_SHIFT = 32, 2
_ATOMIC, _SEVERAL = 1, 2
MOST_BLOCKS = (1 << 31) - 1


class AccessHistory:
    """The accesses of a run in order. Tokens count those of the present batch of blocks.

    `waits_for` says whether an access needs a token or a value of another. In a kernel that `synchronises`,
    blocks may hand plain memory to each other.
    """

    def __init__(self, waits_for: Callable[[Operation, Operation], bool], synchronises: bool) -> None:
        self.operations: list[Operation] = []
        self.batch_start = 0
        self.waits_for, self.synchronises = waits_for, synchronises
        # A bit for each access of the run: writes that a release has followed, and acquiring accesses.
        self._released = self._acquiring = 0

    def add(self, access: MemoryAccess) -> int:
        event, order = len(self.operations), access.operation.attributes["order"]
        self.operations.append(access.operation)
        if self.synchronises and order in RELEASING:
            self._released |= int(np.bitwise_or.reduce(access.token)) << self.batch_start | 1 << event
        if self.synchronises and order in ACQUIRING:
            self._acquiring |= 1 << event
        return event

    def not_handed_over(self, lanes: ArrayLanes, foreign: Array, writers: Indices) -> Array:
        """The lanes that meet another block's write with no release after it or no acquire before them."""
        if not self.synchronises or not foreign.any():
            return foreign
        events = _events(writers)
        released = [each for each in np.unique(events[foreign]).tolist() if self._released >> each & 1]
        acquired = np.array(
            [bool(token & self._acquiring >> self.batch_start) for token in lanes.access.token]
        )
        racing: Array = foreign & ~(np.isin(events, released) & lanes.of_blocks(acquired))
        return racing

    def after(self, token: Array, event: int) -> Array:
        later: Array = token | np.array([1 << (event - self.batch_start)], object)
        return later


def _events(stamps: Indices) -> Indices:
    events: Indices = (stamps & ((1 << _BLOCK_SHIFT) - 1)) >> _EVENT_SHIFT
    return events


def _differ(left: Array, right: Array) -> Array:
    different: Array = unsigned(left) != unsigned(right)
    if left.dtype.kind == "f" and different.any():
        different &= (left == left) | (right == right)
    return different


def _other_block(stamps: Indices, own: Indices) -> Array:
    others: Array = (stamps ^ own) >> _BLOCK_SHIFT != 0
    return others


class Ledger:
    def __init__(self, buffer: Buffer, history: AccessHistory) -> None:
        self._buffer = buffer
        self._history = history
        self._values = sparse_zeros(buffer.size, held(buffer.element))
        self._writers = sparse_zeros(buffer.size, np.int64)
        self._readers: Indices | None = None
        self._pages = np.zeros(buffer.page_count, np.bool_)
        self._written = False

    @property
    def touched(self) -> int:
        """About how many elements take memory."""
        return int(np.count_nonzero(self._pages)) << PAGE_BITS

    def current(self, elements: Indices) -> Array:
        return self._current(elements, self._writers.take(elements) != 0)

    def read(self, lanes: ArrayLanes, event: int, atomic: bool) -> Array:
        elements = lanes.elements
        own = self._stamps(lanes, event, atomic)
        if not atomic:
            self._note_readers(elements, own)
        if not self._written:
            return self._buffer.read(elements)
        writers = self._writers.take(elements)
        written = writers != 0
        values = self._current(elements, written)
        if written.any():
            exposed = written & (writers & (_SEVERAL | atomic) == 0)
            others = _other_block(writers, own)
            self._check_order(lanes, exposed & ~others, writers, "reads")
            foreign = self._history.not_handed_over(lanes, exposed & others, writers)
            if foreign.any():
                foreign &= _differ(values, self._buffer.read(elements))
                self._report("read-race", lanes, foreign, writers, "reads {element}, which {block} writes")
        return values

    def write(self, lanes: ArrayLanes, values: Array, event: int, atomic: bool) -> None:
        """Where lanes share an element, an atomic must give them all its final value."""
        elements = lanes.elements
        own = np.broadcast_to(self._stamps(lanes, event, atomic), elements.shape)
        writers = self._writers.take(elements) if self._written else None
        readers = None if self._readers is None else self._readers.take(elements)
        if readers is not None:
            foreign = (readers != 0) & (_other_block(readers, own) | (readers & _SEVERAL != 0))
            self._check_own_reads(lanes, values, (readers != 0) & ~foreign, readers)
            if foreign.any() and not self._history.synchronises:
                foreign &= _differ(values, self.current(elements))
                self._report("read-race", lanes, foreign, readers, "writes {element}, which {block} reads")
        if writers is not None and writers.any():
            own = self._check_overwrite(lanes, values, own, writers, atomic)
        self._values[elements] = values
        self._writers[elements] = own
        self._pages[elements >> PAGE_BITS] = True
        self._written = True
        if not atomic and not (elements[1:] > elements[:-1]).all():
            self._check_repeats(lanes, values, own)

    def writes(self) -> Writes | None:
        if not self._written:
            return None
        if self._pages.all():
            elements = np.flatnonzero(self._writers)
        else:
            elements = page_elements(np.flatnonzero(self._pages), self._buffer.size)
            elements = elements[self._writers.take(elements) != 0]
        stamps = self._writers.take(elements)
        values = self._values.take(elements).astype(stored(self._buffer.element), copy=False)
        return Writes(
            elements,
            values.view(numpy_dtype(self._buffer.dtype)),
            (stamps >> _BLOCK_SHIFT) - 1,
            stamps & _ATOMIC != 0,
            _events(stamps),
            [operation.place for operation in self._history.operations],
        )

    def _stamps(self, lanes: ArrayLanes, event: int, atomic: bool) -> Indices:
        blocks = lanes.access.blocks
        return lanes.of_blocks((blocks + 1) << _BLOCK_SHIFT | (event << _EVENT_SHIFT | atomic))

    def _current(self, elements: Indices, written: Array) -> Array:
        if written.all():
            return self._values.take(elements)
        first = self._buffer.read(elements)
        return np.where(written, self._values.take(elements), first) if written.any() else first

    def _note_readers(self, elements: Indices, own: Indices) -> None:
        if self._readers is None:
            self._readers = sparse_zeros(self._buffer.size, np.int64)
        earlier = self._readers.take(elements)
        self._readers[elements] = own
        self._pages[elements >> PAGE_BITS] = True
        if len(own) > 1:
            self._readers[elements[_other_block(self._readers.take(elements), own)]] |= _SEVERAL
        if earlier.any():
            shared = (earlier != 0) & (_other_block(earlier, own) | (earlier & _SEVERAL != 0))
            self._readers[elements[shared]] |= _SEVERAL

    def _check_overwrite(
        self, lanes: ArrayLanes, values: Array, own: Indices, writers: Indices, atomic: bool
    ) -> Indices:
        """Gives the new stamps, which remember that several blocks agreed on a value."""
        exposed = (writers != 0) & (writers & atomic == 0)
        others = _other_block(writers, own)
        shared = exposed & (others | (writers & _SEVERAL != 0))
        changed = exposed & _differ(values, self._values.take(lanes.elements))
        self._check_order(lanes, changed & ~others, writers, "overwrites")
        shared = self._history.not_handed_over(lanes, shared, writers)
        deed = "writes {element}, where {block} writes another value"
        self._report("write-race", lanes, changed & shared, writers, deed)
        return np.where(shared, own | _SEVERAL, own)

    def _check_own_reads(self, lanes: ArrayLanes, values: Array, own_reads: Array, readers: Indices) -> None:
        """A write may overtake the block's own read unless it needs that read's token or value."""
        history, events = self._history, _events(readers)[own_reads]
        for event in np.flatnonzero(np.bincount(events - history.batch_start)) + history.batch_start:
            if not history.waits_for(lanes.access.operation, history.operations[event]):
                early = (
                    own_reads & (_events(readers) == event) & _differ(values, self.current(lanes.elements))
                )
                deed = "overwrites {element}, but no token orders that after its own read"
                self._report("unordered", lanes, early, readers, deed)

    def _check_repeats(self, lanes: ArrayLanes, values: Array, own: Indices) -> None:
        """Looks at the lanes of one store that hit the same element."""
        winners = self._writers.take(lanes.elements)
        others = _other_block(winners, own)
        lost = _differ(values, self._values.take(lanes.elements))
        if lost.any():
            deed = "writes {element}, where {block} writes another value"
            self._report("write-race", lanes, lost & others, winners, deed)
            self._report("write-race", lanes, lost, winners, "writes two values to {element} in one store")
        if others.any():
            self._writers[lanes.elements[others]] |= _SEVERAL

    def _check_order(self, lanes: ArrayLanes, own_writes: Array, writers: Indices, verb: str) -> None:
        """The token of the access must come after each of the block's own writes that it meets."""
        if not own_writes.any():
            return
        events = np.where(own_writes, _events(writers) - self._history.batch_start, -1)
        tokens = lanes.access.token
        for event in np.flatnonzero(np.bincount(events + 1)[1:]).tolist():
            missing = np.array([not token >> event & 1 for token in tokens])
            if missing.any():
                deed = verb + " {element}, but no token orders that after its own write"
                self._report("unordered", lanes, (events == event) & lanes.of_blocks(missing), writers, deed)

    def _report(self, kind: HazardKind, lanes: ArrayLanes, guilty: Array, stamps: Indices, deed: str) -> None:
        if not guilty.any():
            return
        log = lanes.access.log
        lane = int(guilty.argmax())
        block, other = lanes.block(lane), int(stamps[lane] >> _BLOCK_SHIFT) - 1
        place = self._history.operations[int(_events(stamps[lane]))].place
        who = "another block" if other == block else f"block {log.name(other)}"
        deed = deed.format(element=lanes.describe(lane), block=who)
        if place and place != lanes.access.operation.place:
            deed += f" at line {place.line}"
        log.report(kind, lanes.access.operation, block, deed, place)
