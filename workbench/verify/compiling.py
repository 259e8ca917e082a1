"""The checks that need no numbers: cargo, the tile compiler and the assembler."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from workbench.kernels.loader import OriginalFails
from workbench.tileir.program import Program
from workbench.toolchain.results import AssemblerError, Build, Plan, Problem
from workbench.verify.session import Session, Trial

# A launch, an architecture, and why the port does not assemble for it.
Refusal = tuple[Trial, str, Problem]


def run_cargo(session: Session, trials: Sequence[Trial]) -> Build:
    session.begin("cargo")
    build = session.toolchain.build(session.rust, [trial.launch for trial in trials], session.job)
    line_map = session.line_map
    session.diagnostics += [
        replace(found, python_place=line_map.get(found.rust_line or 0)) for found in build.diagnostics
    ]
    session.settle("cargo", "passed" if build.ok else "failed")
    return build


def cargo_message(build: Build) -> str:
    errors = [found for found in build.diagnostics if found.severity == "error"]
    if not errors:
        return "cargo cannot build the port"
    where = f"Rust line {errors[0].rust_line}: " if errors[0].rust_line else ""
    return f"{where}{errors[0].message}" + (
        f" (and {len(errors) - 1} more errors)" if len(errors) > 1 else ""
    )


def lower_plans(
    session: Session, plans: Sequence[Plan | Problem], arch: str
) -> tuple[Program | Problem, ...]:
    build = Build(session.rust, ok=True, diagnostics=(), safe=False, plans=tuple(plans))
    return session.toolchain.lower(build, arch, session.job)


@contextlib.contextmanager
def lowering_ahead(
    session: Session, plans: Sequence[Plan | Problem]
) -> Iterator[Iterator[Program | Problem]]:
    """The programs in order, each as soon as another thread has it. What is not yet begun is given up."""
    with contextlib.ExitStack() as on_leaving:
        beside = ThreadPoolExecutor(1)
        on_leaving.callback(beside.shutdown, cancel_futures=True)
        yield beside.map(lambda plan: lower_plans(session, [plan], session.archs[0])[0], plans)


def run_lowerer(session: Session, planned: Sequence[tuple[Trial, Plan | Problem]]) -> None:
    """Gives each trial its port, or its verdict."""
    lowered = lower_plans(session, [plan for _, plan in planned], session.archs[0])
    for (trial, _), port in zip(planned, lowered, strict=True):
        if isinstance(port, Problem):
            session.take_problem(trial, "lower", port)
        else:
            trial.port = port


def find_refusals(session: Session, planned: Sequence[tuple[Trial, Plan | Problem]]) -> list[Refusal]:
    """Assembles the ports for every architecture. It changes nothing, so it can run beside the CPU check."""
    refusals = []
    for arch in session.archs:
        problems: dict[bytes, Problem | None] = {}
        ports = lower_plans(session, [plan for _, plan in planned], arch)
        for (trial, _), port in zip(planned, ports, strict=True):
            if isinstance(port, Program) and port.bytecode not in problems:
                problems[port.bytecode] = _refusal(session, port, arch)
            if problem := problems[port.bytecode] if isinstance(port, Program) else port:
                refusals.append((trial, arch, problem))
    return refusals


def take_refusals(session: Session, refusals: Sequence[Refusal], assembled: int) -> None:
    """What the original cannot do for an architecture either is not held against the port."""
    for trial, arch, problem in refusals:
        if not _original_is_refused(session, trial, arch):
            session.take_problem(trial, "assemble", problem)
        elif arch == session.archs[0]:
            assembled -= 1
            trial.conclude("original-fails", f"the original does not assemble either: {problem.message}")
        else:
            session.warn(
                "assemble", f"neither the original nor the port assembles for {arch}: {problem.message}"
            )
    session.settle("assemble", "passed" if assembled else "skipped")


def _original_is_refused(session: Session, trial: Trial, arch: str) -> bool:
    try:
        original = session.loader.compile(session.facts, trial.launch, arch, session.job)
    except OriginalFails:
        return True
    return _refusal(session, original, arch) is not None


def _refusal(session: Session, program: Program, arch: str) -> Problem | None:
    try:
        session.toolchain.assemble(program.bytecode, arch, session.job)
    except AssemblerError as error:
        return error.problem
    return None
