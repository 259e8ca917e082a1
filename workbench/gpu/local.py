"""A GPU of this machine, and the choice between that and one behind a command prefix."""

import functools
import importlib.util
import os
import re
import shlex
from collections.abc import Callable, Sequence

from platformdirs import user_cache_path

from workbench.base.errors import BadInput
from workbench.base.jobs import Job, Progress
from workbench.base.locking import holding
from workbench.base.settings import load_settings, settings_file
from workbench.gpu import launcher_tests
from workbench.gpu.interface import LiveGpu
from workbench.gpu.remote import find_behind
from workbench.runner import wheels
from workbench.runner.device import driver, launcher_runs
from workbench.runner.device.cases import Device, GpuCase, GpuOutcome, GpuWork
from workbench.runner.device.operator_runs import OperatorCase, run_operators
from workbench.runner.device.worker_client import GpuWorker
from workbench.runner.library import Library, Site
from workbench.runner.tuning.candidates import Searched, Space
from workbench.runner.tuning.search import search
from workbench.toolchain.toolchain import Toolchain

NO_CUPY = "CuPy is not installed; run `make setup`, or `pip install 'tileport[gpu]'`"


class LocalGpu:
    has_assembler = True

    def __init__(self, device: Device, bus: str, index: int | None) -> None:
        self.device = device
        self._index = index
        self._lock = user_cache_path("tileport") / f"gpu-{re.sub(r'[^0-9A-Za-z]', '-', bus)}.lock"

    def compare(self, cases: Sequence[GpuCase], job: Job | None = None) -> list[GpuOutcome]:
        job, outcomes = job or Job(), []
        with (
            holding(self._lock, job, "gpu"),
            GpuWorker(self.device, driver.selecting(self._index)) as session,
        ):
            for case in cases:
                outcomes.append(session.run(case, job))
                job.emit(Progress("Running on the GPU", len(outcomes), len(cases)))
            self.device = session.device
        return outcomes

    def launcher(
        self, rust: str, cases: Sequence[GpuCase], toolchain: Toolchain, job: Job | None = None
    ) -> list[GpuOutcome]:
        job = job or Job()
        tests = launcher_tests.generate(GpuWork("", rust, tuple(cases)), toolchain, job)
        outcomes = []
        if tests.count:
            program = launcher_tests.build_program([tests], toolchain, job)
            environment = driver.selecting(self._index, wheels.assembler_environment())
            with holding(self._lock, job, "launcher"):
                outcomes = launcher_runs.run_tests(program, 0, tests.count, environment, job)
        ran = iter(outcomes)
        return [next(ran) if reason is None else GpuOutcome("skipped", reason) for reason in tests.left_out]

    def operator(
        self,
        cases: Sequence[OperatorCase],
        library: Callable[[], Library],
        python: str,
        toolchain: Toolchain,
        job: Job,
    ) -> list[GpuOutcome]:
        built, site = library(), Site(toolchain.stage.folder, wheels.assembler())
        with holding(self._lock, job, "gpu"):
            return dict(run_operators([cases], built, site, python, driver.selecting(self._index), job))[0]

    def tune(self, spaces: Sequence[Space], seconds: float, job: Job) -> list[Searched]:
        with (
            holding(self._lock, job, "gpu"),
            GpuWorker(self.device, driver.selecting(self._index)) as session,
        ):
            return list(search(spaces, seconds, session, wheels.assembler(), job))


def gpu_prefix() -> tuple[list[str], str]:
    """The words of the command prefix, if one is set, and the Python behind it."""
    # Every check asks, and a wrong setting of a model in the environment must not stop one.
    if not (os.environ.get("TILEPORT_GPU_PREFIX") or settings_file().exists()):
        return [], ""
    settings = load_settings()
    return shlex.split(settings.gpu_prefix or ""), settings.gpu_python


def find_gpu(index: int | None = None) -> LiveGpu | str:
    """The GPU, or the reason why none can be used. `index` counts those in CUDA_VISIBLE_DEVICES."""
    prefix, python = gpu_prefix()
    if not prefix:
        return _find_here(index)
    return find_behind((*prefix, python), index)


@functools.cache
def _find_here(index: int | None) -> LocalGpu | str:
    found = driver.find_device(driver.selecting(index))
    if isinstance(found, str):
        if index and not isinstance(driver.find_device(driver.selecting(0)), str):
            raise BadInput(f"There is no GPU {index}.", "`nvidia-smi -L` lists them; count from 0.")
        return found
    if importlib.util.find_spec("cupy") is None:
        return NO_CUPY
    return LocalGpu(*found, index)
