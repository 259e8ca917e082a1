"""What the checks and the tuner ask of a GPU, wherever it is."""

from collections.abc import Callable, Sequence
from typing import Protocol

from workbench.base.jobs import Job
from workbench.runner.device.cases import Device, GpuCase, GpuOutcome
from workbench.runner.device.operator_runs import OperatorCase
from workbench.runner.library import Library
from workbench.runner.tuning.candidates import Searched, Space
from workbench.toolchain.toolchain import Toolchain


class Gpu(Protocol):
    """A GPU of this machine, or the record of what another machine's answered."""

    @property
    def device(self) -> Device: ...

    def compare(self, cases: Sequence[GpuCase], job: Job | None = None) -> list[GpuOutcome]: ...

    def launcher(
        self, rust: str, cases: Sequence[GpuCase], toolchain: Toolchain, job: Job | None = None
    ) -> list[GpuOutcome]: ...

    def operator(
        self,
        cases: Sequence[OperatorCase],
        library: Callable[[], Library],
        python: str,
        toolchain: Toolchain,
        job: Job,
    ) -> list[GpuOutcome]:
        """One operator's calls. `library` builds its Rust, and `python` can import it on this machine."""


class LiveGpu(Gpu, Protocol):
    """A GPU that can be asked new questions: here, or behind a command prefix."""

    @property
    def has_assembler(self) -> bool: ...

    def tune(self, spaces: Sequence[Space], seconds: float, job: Job) -> list[Searched]: ...
