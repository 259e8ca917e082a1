"""Runs prepared cubins on seeded data and keeps what they wrote. Needs only this checkout, Python and CuPy.

python -m benchmarks.gpu_results WORK RESULTS
"""

import lzma
import multiprocessing
import os
import pickle
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy

from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.runner.numbers.seeded_data import buffers

SEED = 0
_HOST_BYTES = 8 << 20


@dataclass(frozen=True)
class Task:
    """`wanted` has, by buffer, the dtype of its bits and the steps from each element to bring back
    to the next, which pack well; None means all."""

    name: str
    launch: Launch
    program: Program
    cubin: bytes
    wanted: dict[int, tuple[str, Any]]


def save(path: Path, content: object) -> None:
    path.write_bytes(lzma.compress(pickle.dumps(content, protocol=5), preset=0))


def load(path: Path) -> Any:
    """Only for files that these scripts wrote: a pickle can run code."""
    return pickle.loads(lzma.decompress(path.read_bytes()))


def _run(task: Task) -> dict[int, bytes]:
    import cupy

    from workbench.runner.device.comparing import GUARD_BYTES, BoundKernel

    memory = {}
    for number, buffer in buffers(task.launch).items():
        xp = numpy if buffer.size <= _HOST_BYTES else cupy
        memory[number] = cupy.asarray(buffer.contents(xp, SEED, -GUARD_BYTES, buffer.size + GUARD_BYTES))
    kernel = BoundKernel(task.program, task.cubin, task.launch, memory)
    kernel()
    cupy.cuda.Device().synchronize()
    found = {}
    for number, (kind, elements) in task.wanted.items():
        bits = memory[number].get()[GUARD_BYTES:-GUARD_BYTES].view(kind)
        found[number] = (bits if elements is None else bits[numpy.cumsum(elements)]).tobytes()
    del kernel, memory
    cupy.get_default_memory_pool().free_all_blocks()
    return found


def _until_a_fault(tasks: list[tuple[Path, Task]]) -> None:
    """A fault spoils the CUDA context, so it ends the process."""
    for path, task in tasks:
        path.write_bytes(pickle.dumps("the process died"))
        try:
            path.write_bytes(pickle.dumps(_run(task)))
        except Exception as error:
            path.write_bytes(pickle.dumps(str(error)))
            os._exit(0)  # unloading each module would only fail again


def _run_all(tasks: list[tuple[Path, Task]]) -> None:
    while tasks:
        process = multiprocessing.get_context("spawn").Process(target=_until_a_fault, args=(tasks,))
        process.start()
        process.join()
        if not tasks[0][0].exists():
            raise SystemExit("The process that uses the GPU did not start.")
        tasks = [(path, task) for path, task in tasks if not path.exists()]


def main(work: Path, results: Path) -> None:
    """The results have the device's name and, for each task, its buffers' bytes or why there are none."""
    import cupy

    device = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    with tempfile.TemporaryDirectory() as folder:
        tasks = [(Path(folder, str(number)), task) for number, task in enumerate(load(work))]
        count = min(os.cpu_count() or 1, 8)
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(_run_all, [tasks[start::count] for start in range(count)]))
        found = {task.name: pickle.loads(path.read_bytes()) for path, task in tasks}
    save(results, (device, found))
    faults = {name: why for name, why in found.items() if isinstance(why, str)}
    print(f"{len(found) - len(faults)} of {len(found)} ran on {device}", *faults.items(), sep="\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
