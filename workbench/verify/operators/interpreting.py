"""Carries out a trace's launches in the interpreter, on buffers of bytes."""

from collections.abc import Mapping

import numpy as np

from workbench.base.errors import TileportError
from workbench.base.jobs import Job
from workbench.model.element_types import item_size
from workbench.model.experiments import Event
from workbench.model.launches import ArraySpec, Launch
from workbench.model.programs import Program
from workbench.runner.numbers.bit_formats import Array, bits_type
from workbench.runner.numbers.seeded_data import element_positions, named_arrays, span
from workbench.source.problems import OriginalFails
from workbench.source.tracer import Memory
from workbench.tileir.dtypes import numpy_dtype
from workbench.tileir.inputs import Inputs
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.outcome import Hazard
from workbench.tileir.state import Limits
from workbench.verify.operators.joining import as_launch
from workbench.verify.operators.kernels import Kernels

# New memory is all this byte: NaN in every float type.
BLANK = 0xFF
_MOST_WORK = 150_000_000
_MOST_COMPILATIONS = 24


class CannotRun(Exception):
    """A launch that cannot be carried out here, through no fault of the port."""


class Undefined(CannotRun):
    """The original itself cannot be given this launch."""


def words_of(memory: Memory, spec: ArraySpec) -> Array:
    """The array's buffer as elements' bits. It is made, or grown, to hold the array."""
    size, buffer = item_size(spec.dtype), memory.setdefault(spec.buffer, bytearray())
    if (lacking := span(spec)[1] * size - len(buffer)) > 0:
        memory[spec.buffer] = buffer = buffer + bytes([BLANK]) * lacking
    return np.frombuffer(buffer, bits_type(spec.dtype), len(buffer) // size)


def bits_of(memory: Memory, spec: ArraySpec) -> Array:
    """In row-major order."""
    return words_of(memory, spec)[element_positions(np, spec)]


class Launcher:
    """For one call. Its launches share one budget, of steps and not of time."""

    def __init__(self, kernels: Kernels, arch: str, job: Job) -> None:
        self._kernels, self._arch, self._job = kernels, arch, job
        self._work = _MOST_WORK
        self._compiled: set[bytes] = set()

    def run(self, event: Event, memory: Memory, poison: bool = False) -> tuple[Hazard, ...]:
        """The original stands for the port, which has a verdict of its own. Raises CannotRun."""
        facts = self._kernels.facts(event["kernel"])
        if not facts or len(self._compiled) >= _MOST_COMPILATIONS:
            raise CannotRun(
                "it has too many different launches" if facts else f"{event['kernel']} cannot be loaded"
            )
        launch = as_launch(event, self._kernels.parameters(event["kernel"]))
        try:
            program = self._kernels.loader.compile(facts, launch, self._arch, self._job)
            self._compiled.add(program.bytecode)
            return self.carry_out(program, launch, memory, poison)
        except TileportError as error:
            kind = Undefined if isinstance(error, OriginalFails) else CannotRun
            raise kind(f"{event['kernel']}: {error.cause.splitlines()[0].rstrip('.')}") from None

    def carry_out(self, program: Program, launch: Launch, memory: Memory, poison: bool) -> tuple[Hazard, ...]:
        """With `poison`, undetermined padding is not read as zero."""
        for spec in named_arrays(launch).values():
            words_of(memory, spec)
        typed: Mapping[int, Array] = {}
        inputs = Inputs(launch.args, lambda number, elements: typed[number].take(elements))
        typed = {
            number: np.frombuffer(
                memory.setdefault(number, bytearray()),
                numpy_dtype(dtype),
                len(memory[number]) // item_size(dtype),
            )
            for number, dtype in inputs.dtypes.items()
        }
        with np.errstate(all="ignore"):
            limits = Limits(work=self._work)
            outcome = Interpreter(program).run(inputs, poison=poison, limits=limits, job=self._job)
        self._work = max(self._work - outcome.work, 1)
        for number, writes in outcome.writes.items():
            typed[number][writes.elements] = writes.values
        return outcome.hazards
