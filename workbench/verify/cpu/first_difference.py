"""Where a port goes wrong: the first value at which the two programs part."""

from collections.abc import Hashable
from fractions import Fraction

import numpy as np

from workbench.base.errors import Place
from workbench.model.reports import Parting
from workbench.tileir.errors import OutOfTime, UnknownOperation
from workbench.tileir.outcome import Traced
from workbench.tileir.state import Limits
from workbench.toolchain.results import RUST_FILE
from workbench.verify.array_contents import buffers_of
from workbench.verify.blame.lines import NO_STORE, SKIPS_A_LOAD
from workbench.verify.cpu.agreement import Disagreement
from workbench.verify.cpu.sampling import Pair, SideRun

_TRACE_SECONDS = 10.0
_TRACED_ELEMENTS = 8_000_000


def rust_line(place: Place | None) -> int | None:
    return place.line if place and place.file == RUST_FILE else None


def find_parting(pair: Pair, disagreement: Disagreement) -> Parting:
    ours, theirs = (_writer(run, disagreement) for run in (pair.port, pair.original))
    python_store, rust_store = (store_place(run, disagreement) for run in (pair.original, pair.port))
    if not buffers_of(pair.port.memory.launch, pair.port.side.interpreter.written_arrays) & {
        disagreement.buffer
    }:
        return Parting(python_store, None, NO_STORE)
    if traced := _by_values(pair, disagreement, ours, theirs):
        return traced
    if ours is None:
        return Parting(python_store, None, "the port never writes this element")
    if theirs is None:
        return Parting(None, rust_line(rust_store), "the original never writes this element")
    return Parting(python_store, rust_line(rust_store), "these stores write the element")


def _writer(run: SideRun, disagreement: Disagreement) -> int | None:
    writes = run.outcome.writes.get(disagreement.buffer)
    blocks = writes.blocks[writes.elements == disagreement.position] if writes else []
    return int(blocks[0]) if len(blocks) else None


def store_place(run: SideRun, disagreement: Disagreement) -> Place | None:
    writes = run.outcome.writes.get(disagreement.buffer)
    return writes.place(disagreement.position) if writes else None


def _by_values(
    pair: Pair, disagreement: Disagreement, ours: int | None, theirs: int | None
) -> Parting | None:
    if pair.original.side.grid == pair.port.side.grid:
        ours = theirs = theirs if ours is None else ours
    if ours is None or theirs is None:
        return None
    try:
        original, port = _Trace(pair.original, theirs), _Trace(pair.port, ours)
    except (OutOfTime, UnknownOperation):
        return None
    step, counterpart = port.first_stray(original, disagreement), original.first_stray(port, disagreement)
    if step is None:
        return None
    if (skipped := original.first_load_beyond(port)) and not port.first_load_beyond(original):
        return Parting(skipped.place, rust_line(step.place), SKIPS_A_LOAD)
    note = f"`{step.operation}` gives a value that the original never has"
    if step.elements is not None:
        deed = "moves other values" if original.accesses(step) else "reaches other elements"
        note = f"`{step.operation}` {deed} than the original's"
    return Parting(counterpart.place if counterpart else None, rust_line(step.place), note)


class _Trace:
    """The values of one block, by fingerprints that survive reshaping, transposing and broadcasting."""

    def __init__(self, run: SideRun, block: int) -> None:
        limits = Limits(_TRACE_SECONDS)
        interpreter = run.side.interpreter
        self.steps = interpreter.trace(run.memory.inputs, block, limits=limits, max_elements=_TRACED_ELEMENTS)
        self.prints = [(_values_print(step), _access_print(step)) for step in self.steps]
        self._values = {values for values, _ in self.prints}
        self._accesses = {access for _, access in self.prints}

    def accesses(self, step: Traced) -> bool:
        return _access_print(step) in self._accesses

    def first_load_beyond(self, other: "_Trace") -> Traced | None:
        """The first load of elements that no load of the other side has, unless that trace was cut short."""
        loads = (step for step in self.steps if step.operation.startswith("load") and step.elements)
        has_ended = any(step.operation.startswith(("store", "atomic")) for step in other.steps)
        return next((step for step in loads if not other.accesses(step)), None) if has_ended else None

    def first_stray(self, other: "_Trace", disagreement: Disagreement) -> Traced | None:
        """Walks back from the wrong store for as long as some operand is unknown to the other side."""
        stray = [
            values not in other._values or (access is not None and access not in other._accesses)
            for values, access in self.prints
        ]
        index = self._start(stray, disagreement)
        while index is not None:
            step = self.steps[index]
            suspects = [operand for operand in step.operands if operand < index and stray[operand]]
            if step.elements is not None and other.accesses(step):
                # The addresses are right, however differently they were computed.
                suspects = [each for each in suspects if self.prints[each][0] == self.prints[index][0]] or [
                    each for each in suspects if self.steps[each].dtype == step.dtype != "i32"
                ]
            if not suspects:
                return step
            index = min(suspects, key=lambda each: (not _is_float(self.steps[each]), each))
        return None

    def _start(self, stray: list[bool], disagreement: Disagreement) -> int | None:
        strays = [index for index, is_stray in enumerate(stray) if is_stray]
        stores = [index for index in strays if self.steps[index].operation.startswith(("store", "atomic"))]
        for index in stores:
            number, positions = self.steps[index].elements or (None, None)
            if number == disagreement.buffer and np.any(positions == disagreement.position):
                return index
        return next(iter(stores or [index for index in strays if _is_float(self.steps[index])]), None)


def _is_float(step: Traced) -> bool:
    return not step.dtype.startswith(("i", "ptr"))


def _values_print(step: Traced) -> Hashable:
    values = np.asarray(step.value)
    if step.elements is not None and not step.operation.startswith("load"):
        values = values[step.elements[1] >= 0]
    if _is_float(step):
        return "float", _mean_hash(
            np.where(np.isnan(values), np.nan, values + 0.0).astype("float64").view("int64")
        )
    return step.dtype == "i1", _mean_hash(values.astype("int64"))


def _access_print(step: Traced) -> Hashable:
    if step.elements is None:
        return None
    number, positions = step.elements
    return step.operation.startswith("load"), number, _mean_hash(positions[positions >= 0])


def _mean_hash(words: np.ndarray) -> Fraction:
    mixed = np.ravel(words).view("uint64")
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    return Fraction(int((mixed >> np.uint64(32)).sum()), max(mixed.size, 1))
