"""Counts what a launch loads, stores and multiplies, by running only what its control flow depends on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from workbench.model.programs import Program
from workbench.tileir.analysis import ValueOrigins
from workbench.tileir.compiler import Compiler, tile_size
from workbench.tileir.dtypes import Array, integers
from workbench.tileir.errors import MalformedBytecode, OutOfTime, UnknownOperation
from workbench.tileir.inputs import Inputs
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.ir import LOADS, WRITES, Entry, Operation, Value
from workbench.tileir.reader import read_entry
from workbench.tileir.state import BlockFrame, Limits, RunState, Step

PRODUCTS = frozenset({"mmaf", "mmai", "mmaf_scaled"})

_BATCH_ELEMENTS = 1 << 16
_LIMITS = Limits(work=2_000_000_000)


@dataclass(frozen=True)
class Census:
    """A launch's work, in whole tiles with padding and masked lanes. `flops` are of matrix products."""

    accesses: int
    loaded: int
    stored: int
    flops: int


def products(program: Program) -> list[Operation]:
    """Its matrix products; none if the reader does not know the program."""
    try:
        return [op for op in read_entry(program.bytecode, program.symbol).body.walk() if op.name in PRODUCTS]
    except (MalformedBytecode, UnknownOperation):
        return []


def take_census(program: Program, inputs: Inputs) -> Census | None:
    """None if the interpreter cannot follow the control flow at a small cost."""
    try:
        runs = _count_runs(program, inputs)
    except (MalformedBytecode, OutOfTime, UnknownOperation):
        return None
    return Census(
        accesses=sum(count for op, count in runs.items() if op.name not in PRODUCTS),
        loaded=sum(count * tile_size(op) for op, count in runs.items() if op.name in LOADS),
        stored=sum(count * tile_size(op) for op, count in runs.items() if op.name in WRITES),
        flops=sum(
            count * 2 * op.result.tile.size * op.operands[0].tile.shape[-1]
            for op, count in runs.items()
            if op.name in PRODUCTS
        ),
    )


class _Counting(Compiler):
    def __init__(self, entry: Entry, known: Mapping[Value, Array]) -> None:
        flow = ValueOrigins(entry)
        self.runs = Counter[Operation]()
        self._counted = set(flow.named(LOADS | WRITES | PRODUCTS))
        self._needed = flow.slice(filter(self._holds_counted, flow.operations))
        computed = (op for op in flow.operations if op in self._needed and op.results and not op.regions)
        self.widest = max(map(tile_size, computed), default=1)
        super().__init__(entry, known, self._needed | self._counted)

    def work(self, operation: Operation) -> int:
        return super().work(operation) if operation in self._needed else 0

    def steps(self, operation: Operation) -> list[Step]:
        def count(frame: BlockFrame) -> None:
            self.runs[operation] += len(frame.blocks)

        if operation.name == "for" and self._is_plain_loop(operation):
            return [self._count_trips(operation)]
        own = super().steps(operation) if operation in self._needed else []
        return [count, *own] if operation in self._counted else own

    def _holds_counted(self, operation: Operation) -> bool:
        return any(not self._counted.isdisjoint(region.walk()) for region in operation.regions)

    def _is_plain_loop(self, loop: Operation) -> bool:
        """Every trip runs the same counted operations, and nothing that is needed comes of them."""
        inner = loop.regions[0].operations[:-1]
        branches = any(self._holds_counted(op) or (op.regions and op in self._needed) for op in inner)
        return not branches and self._needed.isdisjoint(loop.results)

    def _count_trips(self, loop: Operation) -> Step:
        inner = self._counted.intersection(loop.regions[0].operations)
        signed = not loop.attributes.get("unsigned")

        def count(frame: BlockFrame) -> None:
            start, stop, stride = (
                integers(frame.values[value.slot], value.tile.element, signed).astype(np.int64)
                for value in loop.operands[:3]
            )
            trips = np.maximum(-((start - stop) // np.maximum(stride, 1)), 0)
            self.runs.update(dict.fromkeys(inner, int(frame.spread(trips, ()).sum())))

        return count


def _count_runs(program: Program, inputs: Inputs) -> Counter[Operation]:
    interpreter = Interpreter(program)
    counting = _Counting(interpreter._entry, interpreter._scalars)
    run = RunState(program.grid, _LIMITS, None)
    run.memory = interpreter._memory(inputs)
    interpreter._execute(counting, run, interpreter._batches(None, _BATCH_ELEMENTS // counting.widest + 1))
    return counting.runs
