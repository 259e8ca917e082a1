"""Counts what a launch loads, stores and multiplies, by running only what its control flow depends on."""

from collections import Counter
from dataclasses import dataclass

from workbench.jobs import Job
from workbench.tileir.analysis import Flow
from workbench.tileir.bindings import bind, scalar_value
from workbench.tileir.compiler import Compiler, tile_size
from workbench.tileir.errors import MalformedBytecode, OutOfTime, UnknownOperation
from workbench.tileir.inputs import Inputs
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.ir import LOADS, WRITES, Operation
from workbench.tileir.program import Program, Scalar
from workbench.tileir.reader import read_entry
from workbench.tileir.state import Frame, Limits, Run, Step

PRODUCTS = frozenset({"mmaf", "mmai", "mmaf_scaled"})

_BATCH_ELEMENTS = 1 << 16
_LIMITS = Limits(work=2_000_000_000)


@dataclass(frozen=True)
class Census:
    """Of whole tiles, padding and masked lanes included. `flops` are those of the matrix products."""

    loaded: int
    stored: int
    flops: int


def products(program: Program) -> list[Operation]:
    """Its matrix products; none if the reader does not know the program."""
    try:
        return [op for op in read_entry(program.bytecode, program.symbol).body.walk() if op.name in PRODUCTS]
    except (MalformedBytecode, UnknownOperation):
        return []


def take_census(program: Program, inputs: Inputs, job: Job | None = None) -> Census | None:
    """None if the interpreter cannot follow the control flow at a small cost."""
    try:
        runs = _count_runs(program, inputs, job)
    except (MalformedBytecode, OutOfTime, UnknownOperation):
        return None
    return Census(
        loaded=sum(count * tile_size(op) for op, count in runs.items() if op.name in LOADS),
        stored=sum(count * tile_size(op) for op, count in runs.items() if op.name in WRITES),
        flops=sum(
            count * 2 * op.result.tile.size * op.operands[0].tile.shape[-1]
            for op, count in runs.items()
            if op.name in PRODUCTS
        ),
    )


def _count_runs(program: Program, inputs: Inputs, job: Job | None) -> Counter[Operation]:
    entry = read_entry(program.bytecode, program.symbol)
    flow, runs = Flow(entry), Counter[Operation]()
    counted = set(flow.named(LOADS | WRITES | PRODUCTS))
    controls = [op for op in flow.operations if any(not counted.isdisjoint(r.walk()) for r in op.regions)]
    needed = flow.slice(controls)

    class Counting(Compiler):
        def work(self, operation: Operation) -> int:
            return super().work(operation) if operation in needed else 0

        def steps(self, operation: Operation) -> list[Step]:
            def count(frame: Frame) -> None:
                runs[operation] += len(frame.blocks)

            return [
                *[count] * (operation in counted),
                *(super().steps(operation) if operation in needed else ()),
            ]

    scalars = {
        value: scalar_value(binding, value.tile.element)
        for value, binding in bind(entry, program).items()
        if isinstance(binding, Scalar)
    }
    computed = (op for op in flow.operations if op in needed and op.results and not op.regions)
    widest = max(map(tile_size, computed), default=1)
    interpreter, run = Interpreter(program), Run(program.grid, _LIMITS, job)
    run.memory = interpreter._memory(inputs)
    batches = interpreter._batches(None, _BATCH_ELEMENTS // widest + 1)
    interpreter._execute(Counting(entry, scalars, needed | counted), run, batches)
    return runs
