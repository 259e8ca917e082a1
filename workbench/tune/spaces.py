"""Compiles what can be tried for one launch: both sides under each tiling, with holes for the hints."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace

from workbench.base.content_store import digest
from workbench.base.errors import Unsupported
from workbench.base.jobs import Job
from workbench.model.facts import KernelFacts
from workbench.model.programs import Program
from workbench.runner.device.cases import GpuCase
from workbench.runner.tuning import moves
from workbench.runner.tuning.candidates import Space, TunedSide
from workbench.runner.tuning.stencil import Stencil
from workbench.source.loader import KernelLoader
from workbench.tileir.ir import Operation
from workbench.toolchain.results import AssemblerError, Plan
from workbench.toolchain.toolchain import Toolchain
from workbench.tune.stencils import Reach, cut_stencil
from workbench.tune.tilings import Resizer, host_formulas
from workbench.verify.array_contents import varied

_MOST_CARRIED = 24


def make_space(
    facts: KernelFacts,
    rust: str,
    plan: str | None,
    case: GpuCase,
    reach: Callable[[Operation], Reach],
    loader: KernelLoader,
    toolchain: Toolchain,
    job: Job,
) -> Space:
    """A tiling that the launcher or the tile compiler refuses is left out."""
    launch, arch, quiet = case.launch, case.arch, Job(stop=job.stop)
    formulas = host_formulas(facts, launch, plan)
    tilings = Resizer(
        facts, launch, formulas, lambda each: loader.compile(facts, each, arch, quiet)
    ).tilings()
    build = toolchain.build(rust, [each.launch for each in tilings.values()], quiet)
    # A winner replaces earlier tuning, so the candidates start from the launcher without that.
    untuned = tuple(replace(each, by_arch={}) if isinstance(each, Plan) else each for each in build.plans)
    lowered = toolchain.lower(replace(build, plans=untuned), arch, quiet)
    if not isinstance(lowered[0], Program):
        raise Unsupported(f"without its tuned branch the port refuses this launch: {lowered[0].message}")
    ports, originals = {}, {}
    for (tiling, resized), port in zip(tilings.items(), lowered, strict=True):
        if isinstance(port, Program):
            ports[tiling] = _side(port, cut_stencil(port, arch, reach))
            originals[tiling] = _side(resized.original, cut_stencil(resized.original, arch))
    return Space(facts.kernel, case.without_bytecode(), varied(launch, launch.args), ports, originals)


def with_cubins(space: Space, seconds: float, toolchain: Toolchain, job: Job) -> Space:
    """For a host without an assembler: both sides of the likeliest candidates, as many as the time allows."""
    deadline, cubins, start = time.monotonic() + seconds, {}, space.start
    candidates = dict.fromkeys([*moves.neighbours(space, start), *moves.pairs(space, start)])
    for candidate in [each for each in candidates if each != start][:_MOST_CARRIED]:
        with contextlib.suppress(AssemblerError):
            for side in (space.ports[candidate.tiling], space.originals[candidate.tiling]):
                bytecode = side.stencil.fill(candidate.hints)
                cubins[digest(bytecode)] = toolchain.assemble(
                    bytecode, space.case.arch, job, side.program.opt_level
                )
        if time.monotonic() > deadline:
            break
    return replace(space, cubins=cubins)


def _side(program: Program, stencil: Stencil) -> TunedSide:
    return TunedSide(replace(program, bytecode=b""), stencil)
