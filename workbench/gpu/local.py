"""A GPU of this machine."""

import functools
import importlib.util
import re
from collections.abc import Sequence

from platformdirs import user_cache_path

from workbench.errors import BadInput
from workbench.gpu import driver, launcher_runs, launcher_tests
from workbench.gpu.cases import Device, GpuCase, GpuWork, Outcome
from workbench.gpu.session import Session
from workbench.jobs import Job, Progress
from workbench.toolchain import wheels
from workbench.toolchain.locking import holding
from workbench.toolchain.toolchain import Toolchain

NO_CUPY = "CuPy is not installed; run `make setup`, or `pip install 'tileport[gpu]'`"


class LocalGpu:
    def __init__(self, device: Device, bus: str, index: int | None) -> None:
        self.device = device
        self._index = index
        self._lock = user_cache_path("tileport") / f"gpu-{re.sub(r'[^0-9A-Za-z]', '-', bus)}.lock"

    def compare(self, cases: Sequence[GpuCase], job: Job | None = None) -> list[Outcome]:
        job, outcomes = job or Job(), []
        with holding(self._lock, job, "gpu"), Session(self.device, driver.selecting(self._index)) as session:
            for case in cases:
                outcomes.append(session.run(case, job))
                job.emit(Progress("Running on the GPU", len(outcomes), len(cases)))
            self.device = session.device
        return outcomes

    def launcher(
        self, rust: str, cases: Sequence[GpuCase], toolchain: Toolchain, job: Job | None = None
    ) -> list[Outcome]:
        job = job or Job()
        tests = launcher_tests.generate(GpuWork("", rust, tuple(cases)), toolchain, job)
        outcomes = []
        if tests.count:
            program = launcher_tests.build_program([tests], toolchain, job)
            environment = driver.selecting(self._index, wheels.assembler_environment())
            with holding(self._lock, job, "launcher"):
                outcomes = launcher_runs.run_tests(program, 0, tests.count, environment, job)
        ran = iter(outcomes)
        return [next(ran) if reason is None else Outcome("skipped", reason) for reason in tests.left_out]


@functools.cache
def find_gpu(index: int | None = None) -> LocalGpu | str:
    """The GPU, or the reason why none can be used. `index` counts those in CUDA_VISIBLE_DEVICES."""
    found = driver.find_device(driver.selecting(index))
    if isinstance(found, str):
        if index and not isinstance(driver.find_device(driver.selecting(0)), str):
            raise BadInput(f"There is no GPU {index}.", "`nvidia-smi -L` lists them; count from 0.")
        return found
    if importlib.util.find_spec("cupy") is None:
        return NO_CUPY
    return LocalGpu(*found, index)
