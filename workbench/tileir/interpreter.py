"""Runs a program on the CPU, many blocks at a time."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from workbench.base.errors import Place
from workbench.base.jobs import Job
from workbench.model.programs import Program, Scalar
from workbench.tileir.analysis import Node, ValueOrigins
from workbench.tileir.bindings import arrays_behind, bind, scalar_value
from workbench.tileir.compiler import Compiler, tile_size
from workbench.tileir.dtypes import Indices
from workbench.tileir.errors import OutOfTime
from workbench.tileir.footprint import FootprintSearch
from workbench.tileir.inputs import Inputs
from workbench.tileir.ir import ACCESSES, ACQUIRING, ATOMICS, LOADS, STORES, WRITES, Operation
from workbench.tileir.ledger import MOST_BLOCKS, AccessHistory
from workbench.tileir.memory import Memory
from workbench.tileir.outcome import Hazard, RunOutcome, Traced
from workbench.tileir.reader import read_entry
from workbench.tileir.state import BlockFrame, Limits, RunState
from workbench.tileir.tracing import TraceFull, Tracer

# Enough elements that NumPy's cost per call is lost in them, and few enough for the processor's cache.
_BATCH_ELEMENTS = 1 << 16
_BOUNDED_BATCH = 1 << 14
_DEFAULT_LIMITS = Limits()
_OTHER_QUOTIENTS = (-1, 0x5A5A5A5A5A5A5A5B)


def _effects(outcome: RunOutcome) -> object:
    written = {n: (each.elements.tobytes(), each.values.tobytes()) for n, each in outcome.writes.items()}
    return written, outcome.hazards


class Interpreter:
    """One program, ready to run on the CPU. Blocks are numbered x + width * (y + height * z)."""

    def __init__(self, program: Program, compiler: Callable[..., Compiler] = Compiler) -> None:
        self.program = program
        self.block_count = math.prod(program.grid)
        self._entry = entry = read_entry(program.bytecode, program.symbol)
        self._bindings = bind(entry, program)
        self._scalars = {
            value: scalar_value(binding, value.tile.element)
            for value, binding in self._bindings.items()
            if isinstance(binding, Scalar)
        }
        self._flow = flow = ValueOrigins(entry)
        self._used = flow.slice([*flow.effects(), *flow.named(["assume", "loop"])])
        self._needs: dict[Operation, set[Node]] = {}
        self._compiled = compiler(entry, self._scalars, self._used)
        live = [operation for operation in flow.operations if operation in self._used]
        self._batch = max(_BATCH_ELEMENTS // max(map(tile_size, live), default=1), 1)
        observed = [op for op in live if op.name in ATOMICS and op.results[:-1] and op.result in self._used]
        # Blocks that acquire what others release may wait for each other, and may then share plain memory.
        self._synchronises = any(
            operation.attributes["order"] in ACQUIRING
            for operation in [*observed, *(op for op in live if op.name in LOADS)]
        )
        self.order_dependent = bool(observed) or any(
            operation.attributes.get("mode") in ("addf", "xchg") for operation in flow.named(ATOMICS)
        )
        self.written_arrays = self._arrays_behind(flow.named(WRITES))
        self.read_arrays = self._arrays_behind([op for op in live if op.name in ACCESSES - STORES])
        self.lines = frozenset(place for operation in flow.operations for place in operation.places)
        polling = {*observed, *(op for op in live if op.name in LOADS and op.attributes["order"] != "weak")}
        if any(inner in polling for loop in flow.named(["loop"]) for inner in loop.regions[0].walk()):
            # In a batch, the block that got a lock would wait at the loop's end for those that want it.
            self._batch = 1

    def run(
        self,
        inputs: Inputs,
        blocks: Sequence[int] | Indices | None = None,
        *,
        poison: bool | Collection[Place] = False,
        limits: Limits = _DEFAULT_LIMITS,
        job: Job | None = None,
        on_batch: Callable[[int, int], None] | None = None,
    ) -> RunOutcome:
        """Undetermined padding reads as zero, but is poisoned at all loads or the given ones on request.

        Before each batch of blocks, `on_batch` gets the number of its first block and the work so far.
        """

        def batches(run: RunState) -> Iterator[Indices]:
            for batch in self._batches(blocks, self._batch):
                if on_batch:
                    on_batch(int(batch[0]), run.work)
                yield batch

        def once(limits: Limits, quotients: dict[Place | None, int]) -> RunOutcome:
            run = RunState(self.program.grid, limits, job, poison)
            run.memory, run.quotients = self._memory(inputs), quotients
            self._execute(self._compiled, run, batches(run))
            reached = frozenset[Place]().union(*run.reached)
            hazards = tuple(each for each in run.hazards.values() if each.kind != "division")
            divisions = tuple(each for each in run.hazards.values() if each.kind == "division")
            undetermined, strays = frozenset(run.undetermined), frozenset(run.strays)
            return RunOutcome(
                run.memory.writes(), hazards, reached, undetermined, run.work, divisions, strays
            )

        def matters(division: Hazard) -> bool:
            """On a GPU it gives some value. The padding of a ragged tile is divided so, and then dropped."""
            as_long = Limits(math.inf, 2 * outcome.work)
            others = (once(as_long, {division.place: value}) for value in _OTHER_QUOTIENTS)
            try:
                return any(_effects(other) != _effects(outcome) for other in others)
            except OutOfTime:
                return True

        outcome = once(limits, {})
        harmful = tuple(filter(matters, outcome.discarded))
        discarded = tuple(each for each in outcome.discarded if each not in harmful)
        return replace(outcome, hazards=harmful + outcome.hazards, discarded=discarded)

    def blocks_writing(
        self,
        inputs: Inputs,
        elements: Mapping[int, Indices],
        *,
        limits: Limits = _DEFAULT_LIMITS,
        job: Job | None = None,
    ) -> Indices | None:
        """Every block that writes one of the elements, which go by buffer. Computes only addresses.

        Gives None if those depend on what the launch itself writes.
        """
        search = FootprintSearch(self._flow, self._scalars, inputs, elements)
        consulted = self._buffers(inputs, self._arrays_behind(search.reads))
        own_memory = self._flow.named(["alloca", "get_global"])
        if search.uses_atomics or own_memory or consulted & self._buffers(inputs, self.written_arrays):
            return None
        run = RunState(self.program.grid, limits, job)
        run.memory = Memory(inputs, (), AccessHistory(self._waits_for, self._synchronises))
        candidates = None
        if bounding := search.bounding():
            self._execute(bounding, run, self._batches(None, _BOUNDED_BATCH))
            candidates = search.take_found()
        self._execute(search.exact(), run, self._batches(candidates, _BATCH_ELEMENTS // search.tile_size + 1))
        return search.take_found()

    def trace(
        self,
        inputs: Inputs,
        block: int,
        *,
        limits: Limits = _DEFAULT_LIMITS,
        job: Job | None = None,
        max_elements: int = 20_000_000,
    ) -> list[Traced]:
        """The values of one block that runs alone, in order, until they hold `max_elements` elements."""
        tracer = Tracer(self._entry, self._scalars, self._used, max_elements)
        run = RunState(self.program.grid, limits, job)
        run.memory = self._memory(inputs)
        with contextlib.suppress(TraceFull):
            self._execute(tracer, run, self._batches([block], 1))
        return tracer.values

    def _arrays_behind(self, operations: list[Operation]) -> frozenset[str]:
        return arrays_behind(self._flow, self._bindings, operations)

    @staticmethod
    def _buffers(inputs: Inputs, names: Collection[str]) -> set[int]:
        return {number for name in names for number in inputs.buffers_of(name)}

    def _memory(self, inputs: Inputs) -> Memory:
        history = AccessHistory(self._waits_for, self._synchronises)
        return Memory(inputs, self._buffers(inputs, self.written_arrays), history)

    def _waits_for(self, later: Operation, earlier: Operation) -> bool:
        if later not in self._needs:
            self._needs[later] = self._flow.slice([later])
        return earlier in self._needs[later]

    def _batches(self, blocks: Sequence[int] | Indices | None, size: int) -> Iterator[Indices]:
        if self.block_count > MOST_BLOCKS:
            raise OutOfTime(f"A grid of {self.block_count:,} blocks is too large for the CPU check.")
        if blocks is None:
            for start in range(0, self.block_count, size):
                yield np.arange(start, min(start + size, self.block_count))
            return
        chosen = np.unique(np.asarray(blocks, np.int64))
        if chosen.size and not 0 <= chosen[0] <= chosen[-1] < self.block_count:
            raise ValueError(f"the grid has only the blocks 0 to {self.block_count - 1}")
        for start in range(0, chosen.size, size):
            yield chosen[start : start + size]

    def _execute(self, compiled: Compiler, run: RunState, batches: Iterator[Indices]) -> None:
        values = run.fixed = list(compiled.constants)
        for value, binding in self._bindings.items():
            if not isinstance(binding, Scalar):
                values[value.slot] = np.array([run.memory.inputs.address(binding)], np.int64)
        with np.errstate(all="ignore"):
            for blocks in batches:
                run.check_limits(self._entry.place)
                run.memory.start_batch()
                compiled.run(BlockFrame(run, blocks, list(values)))
