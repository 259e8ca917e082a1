"""Both sides' Tile IR for one launch, as text."""

from dataclasses import dataclass

from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.pipeline.checks import launches_of
from workbench.toolchain.results import Problem
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.render import describe_launch
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace


@dataclass(frozen=True)
class Listings:
    """Both sides' Tile IR for launch `index` of `count`. If the port does not compile, `rust` says why."""

    index: int
    count: int
    launch: str
    python: str
    rust: str


def ir_listings(workspace: Workspace, status: KernelStatus, index: int, job: Job) -> Listings:
    launches = launches_of(status) if status.facts else []
    if not status.facts or not launches or status.snapshot.rust is None:
        raise BadInput("There is no Tile IR to show until this kernel has a launch and a port.")
    index %= len(launches)
    toolchain, arch = workspace.toolchain, next(iter(workspace.options.archs), DEFAULT_ARCH)
    original = workspace.loader.compile(status.facts, launches[index], arch, job)
    build = toolchain.build(status.snapshot.rust, launches, job)
    port = toolchain.lower(build, arch, job)[index] if build.ok else None
    if port is None or isinstance(port, Problem):
        rust = port.message if port else "The Rust does not build."
    else:
        rust = toolchain.disassemble(port.bytecode, job, locations=False)
    python = toolchain.disassemble(original.bytecode, job, locations=False)
    return Listings(index, len(launches), describe_launch(launches[index]), python, rust)
