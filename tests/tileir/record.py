"""Records on a GPU what the interpreter's tests expect. From the root of the checkout:

python -m tests.tileir.record prepare WORK
python -m benchmarks.gpu_results WORK RESULTS      (on the GPU's host)
python -m tests.tileir.record keep RESULTS
"""

import json
import lzma
import sys
from pathlib import Path

from benchmarks.gpu_results import Task, load, save
from tests.support.tile_kernels import compiled
from tests.tileir import kernel_cases, operation_cases
from workbench.base.errors import TileportError
from workbench.source.loader import KernelLoader
from workbench.tileir.interpreter import Interpreter
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.cpu.seeded_memory import SeededMemory

RECORDINGS = Path(__file__).with_name("recordings.json.xz")


def recordings():
    """By case and buffer, the bytes that the GPU left in each buffer that the kernel can write."""
    cases = json.loads(lzma.decompress(RECORDINGS.read_bytes()))["cases"]
    return {name: {int(n): bytes.fromhex(text) for n, text in case.items()} for name, case in cases.items()}


def prepare(work):
    toolchain, tasks = Toolchain(), []
    with KernelLoader() as loader:
        makers = {name: make for name, (make, _) in operation_cases.CASES.items()}
        for name, (launch, _) in kernel_cases.CASES.items():
            makers[name] = lambda launch=launch: (launch, compiled(loader, launch))
        for name, make in makers.items():
            try:
                launch, program = make()
                cubin = toolchain.assemble(program.bytecode)
            except TileportError as error:
                print(f"{name} cannot be recorded: {error}")
                continue
            inputs = SeededMemory(launch, 0).inputs
            written = {n for array in Interpreter(program).written_arrays for n in inputs.buffers_of(array)}
            tasks.append(Task(name, launch, program, cubin, dict.fromkeys(written, ("uint8", None))))
    save(work, tasks)


def keep(results):
    device, found = load(results)
    names = [*operation_cases.CASES, *kernel_cases.CASES]
    cases = {name: {n: data.hex() for n, data in found[name].items()} for name in names}
    content = {"device": device, "assembler": Toolchain().stamp()["assembler"], "cases": cases}
    RECORDINGS.write_bytes(lzma.compress(json.dumps(content).encode(), preset=9 | lzma.PRESET_EXTREME))


if __name__ == "__main__":
    {"prepare": prepare, "keep": keep}[sys.argv[1]](Path(sys.argv[2]))
