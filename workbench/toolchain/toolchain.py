"""From Rust text to Tile IR and cubins, with no GPU. Results are cached by content in the user's cache."""

import functools
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path

from workbench.base.content_store import Store
from workbench.base.errors import ToolchainError
from workbench.base.jobs import Job
from workbench.model.launches import Launch
from workbench.model.programs import DEFAULT_OPT_LEVEL, Program
from workbench.runner import wheels
from workbench.toolchain import assembler, known_good, lowering
from workbench.toolchain.building import PortBuilder
from workbench.toolchain.results import Build, Problem
from workbench.toolchain.shipped import Sources
from workbench.toolchain.stage import Stage

DEFAULT_ARCH = "sm_90"


class Toolchain:
    """The tools that build, lower and assemble ports. Cheap to make; safe across threads and processes."""

    def __init__(self, cache: Path | None = None, results: Path | None = None) -> None:
        """`results` is another folder for the cached results than the one in `cache`."""
        self.cache = cache or user_cache_path("tileport")
        self._store = Store(results or self.cache / "toolchain-results")
        self._assembler = assembler.Assembler(self._store, self.cache / "reproducers", self._known_good)

    @functools.cached_property
    def stage(self) -> Stage:
        return Stage(self.cache)

    def ready(self, job: Job | None = None) -> None:
        """Builds what is not built yet, or raises ToolchainError."""
        wheels.assembler()
        self.tools(job)

    def tools(self, job: Job | None = None) -> PortBuilder:
        job, sources = job or Job(), Sources.read()
        return PortBuilder(self.stage, self._store, sources, self.stage.lowerer(sources, job), job)

    def stamp(self) -> dict[str, str]:
        """The versions that a verdict depends on."""
        return {
            "cuda-tile": wheels.version("cuda-tile"),
            "cutile": wheels.CUTILE_VERSION,
            "assembler": wheels.version("nvidia-cuda-tileiras"),
            "support": Sources.read().hash,
        }

    def build(self, rust: str, launches: Sequence[Launch], job: Job | None = None) -> Build:
        """Each launch must list its arguments in the order of the kernel's parameters."""
        return self.tools(job).build(rust, launches)

    def lower(
        self, build: Build, arch: str = DEFAULT_ARCH, job: Job | None = None
    ) -> tuple[Program | Problem, ...]:
        """A program for each of the build's plans."""
        return lowering.lower(self.tools(job), build.rust, build.plans, arch)

    def assemble(
        self,
        bytecode: bytes,
        arch: str = DEFAULT_ARCH,
        job: Job | None = None,
        opt_level: int = DEFAULT_OPT_LEVEL,
    ) -> bytes:
        """Raises AssemblerError if this bytecode is the cause, and ToolchainError if the set-up is."""
        return self._assembler.assemble(bytecode, arch, job or Job(), opt_level)

    def require_arch(self, arch: str, job: Job) -> None:
        """Raises BadInput if the assembler does not know it."""
        self.assemble(self._known_good(DEFAULT_ARCH, job), arch, job)

    def disassemble(self, bytecode: bytes, job: Job | None = None, *, locations: bool = True) -> str:
        return assembler.disassemble(bytecode, job or Job(), locations)

    def _known_good(self, arch: str, job: Job) -> bytes:
        build = self.build(Sources.read().text("known_good.rs"), [known_good.LAUNCH], job)
        for program in self.lower(build, arch, job):
            if isinstance(program, Program):
                return program.bytecode
        raise ToolchainError(f"A known-good kernel does not compile for {arch}.", "Run `tileport doctor`.")
