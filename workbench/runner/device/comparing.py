"""Runs both cubins of a case with CuPy, and compares what they leave in memory."""

import functools
import tempfile
from collections.abc import Callable
from typing import Any

import cupy
import numpy

from workbench.model.element_types import item_size
from workbench.model.launches import ArraySpec, Launch
from workbench.model.programs import Binding, Pointer, Program, Table
from workbench.runner.device.cases import Entrant, GpuCase, GpuOutcome
from workbench.runner.numbers.bounds import Comparison, compare_buffers
from workbench.runner.numbers.seeded_data import GAP_BYTE, buffers, literal_bits

GUARD_BYTES = 4096
# Below this NumPy is quicker, since CuPy compiles each operation at its first use.
_HOST_BYTES = 8 << 20

# Each buffer by its number, between its guard bands.
Memory = dict[int, Any]


@functools.lru_cache(maxsize=32)
def _kernel(cubin: bytes, symbol: str) -> Any:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        # Not `RawModule`: it remembers modules by path, and never unloads them.
        module = cupy.cuda.function.Module()
        module.load_file(file.name)
    return module.get_function(symbol)


class BoundKernel:
    """A kernel with its arguments in one memory; calling it enqueues a launch."""

    def __init__(self, program: Program, cubin: bytes, launch: Launch, memory: Memory) -> None:
        self._kernel = _kernel(cubin, program.symbol)
        self._grid = tuple(program.grid)
        self._launch, self._memory = launch, memory
        self._arguments = tuple(self._argument(binding) for binding in program.arguments)

    def __call__(self) -> None:
        if 0 not in self._grid:
            self._kernel(self._grid, (1, 1, 1), self._arguments)

    def _address(self, spec: ArraySpec, offset: int = 0) -> int:
        start = int(self._memory[spec.buffer].data.ptr) + GUARD_BYTES
        return start + (spec.offset + offset) * item_size(spec.dtype)

    def _argument(self, binding: Binding) -> Any:
        if isinstance(binding, Pointer):
            spec = self._launch.args[binding.array]
            assert isinstance(spec, ArraySpec)
            return numpy.uint64(self._address(spec, binding.offset))
        if isinstance(binding, Table):
            items = self._launch.args[binding.arrays]
            assert isinstance(items, tuple)
            rows = [[self._address(item), *item.shape, *item.strides] for item in items]
            return cupy.asarray(numpy.array(rows or [[0]], dtype="int64"))
        return literal_bits(numpy, binding.dtype, [binding.value])[0]


class DeviceTrial:
    """One case on the device. `announce` is told whose kernel runs, so that a crash can be laid to it."""

    def __init__(self, case: GpuCase, announce: Callable[[str], None]) -> None:
        self.case = case
        self._announce = announce
        self._xp = numpy if case.size <= _HOST_BYTES else cupy
        self.initial: Memory = {
            number: cupy.asarray(
                buffer.contents(self._xp, case.seed, -GUARD_BYTES, buffer.size + GUARD_BYTES)
            )
            for number, buffer in buffers(case.launch).items()
        }

    def fresh_memory(self) -> Memory:
        return {number: contents.copy() for number, contents in self.initial.items()}

    def entrant(self, side: str) -> Entrant:
        case = self.case
        if side == "original":
            return Entrant(case.original, case.original_cubin)
        return Entrant(case.port, case.port_cubin)

    @functools.cached_property
    def _expected(self) -> Memory:
        return self._run("original", self.entrant("original"))

    def compare(self) -> GpuOutcome:
        if trespass := self._trespass(self._expected):
            return GpuOutcome("original-fails", f"the original writes {trespass}")
        outcome = self.check(self.entrant("port"))
        if outcome.mismatch:
            again = self._run("original", self.entrant("original"))
            if unsteady := self._compare(self._expected, again).mismatch:
                return GpuOutcome("original-fails", f"two runs of the original differ in {unsteady.array}")
        del self._expected
        return outcome

    def check(self, port: Entrant) -> GpuOutcome:
        expected, actual = self._expected, self._run("port", port)
        if trespass := self._trespass(actual):
            return GpuOutcome("failed", f"the port writes {trespass}")
        found = self._compare(expected, actual)
        if not (mismatch := found.mismatch):
            return GpuOutcome("passed", bit_equal=found.bit_equal)
        message = f"{mismatch.wrong} of {mismatch.compared} elements of {mismatch.array} differ"
        return GpuOutcome("failed", message, mismatch=mismatch)

    def _run(self, side: str, entrant: Entrant) -> Memory:
        memory = self.fresh_memory()
        cupy.cuda.Device().synchronize()
        self._announce(side)
        kernel = BoundKernel(entrant.program, entrant.cubin, self.case.launch, memory)
        kernel()
        cupy.cuda.Device().synchronize()
        self._announce("comparison")
        return memory if self._xp is cupy else {number: array.get() for number, array in memory.items()}

    def _trespass(self, memory: Memory) -> str | None:
        for number, buffer in buffers(self.case.launch).items():
            bands = {"before": memory[number][:GUARD_BYTES], "past": memory[number][-GUARD_BYTES:]}
            for where, band in bands.items():
                if (cupy.asnumpy(band) != GAP_BYTE).any():
                    return f"{where} the memory of {' and '.join(buffer.arrays)}"
        return None

    def _compare(self, expected: Memory, actual: Memory) -> Comparison:
        wanted, got = (
            {number: array[GUARD_BYTES:-GUARD_BYTES] for number, array in memory.items()}
            for memory in (expected, actual)
        )
        case = self.case
        with numpy.errstate(all="ignore"):
            return compare_buffers(
                self._xp, case.launch, wanted, got, case.widen, case.order_dependent, case.written
            )


def release_memory() -> None:
    """The GPU is shared, and the next case needs blocks of other sizes."""
    pool = cupy.get_default_memory_pool()
    if pool.total_bytes() > 1 << 30:
        pool.free_all_blocks()
