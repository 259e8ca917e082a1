"""The checks that need no numbers: cargo, the tile compiler and the assembler."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.source.problems import OriginalFails
from workbench.toolchain import head_start, lowering
from workbench.toolchain.results import AssemblerError, Build, Plan, Problem
from workbench.verify.examination import Examination, Trial
from workbench.verify.search.typings import expected_types


def run_cargo(session: Examination, awaited: Sequence[Launch], will_derive: bool) -> Build:
    """Builds for the given launches. Those that somebody waits for are lowered meanwhile."""
    session.begin("cargo")
    expected = expected_types(session) if will_derive else []
    build = head_start.build(session.tools, session.rust, session.given, awaited, session.archs[0], expected)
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


@contextlib.contextmanager
def lowering_ahead(
    session: Examination, plans: Sequence[Plan | Problem]
) -> Iterator[Iterator[Program | Problem]]:
    """The programs in order, each as soon as another thread has it. What is not yet begun is given up."""
    with contextlib.ExitStack() as on_leaving:
        # Somebody waits for a quick check. The others run several kernels at a time.
        beside = ThreadPoolExecutor(lowering.at_once() if session.options.quick else 1)
        on_leaving.callback(beside.shutdown, cancel_futures=True)
        arch, tools = session.archs[0], session.tools
        coming: dict[int, tuple[Future[tuple[Program | Problem, ...]], int]] = {}
        for group in lowering.sharing_a_compilation(tools, session.rust, plans, arch):
            ports = beside.submit(session.lower, [plans[position] for position in group], arch)
            coming |= {position: (ports, rank) for rank, position in enumerate(group)}
        yield (ports.result()[rank] for ports, rank in map(coming.__getitem__, range(len(plans))))


def take_port(session: Examination, trial: Trial, port: Program | Problem) -> None:
    """Gives the trial its port, or its verdict."""
    if isinstance(port, Problem):
        session.take_problem(trial, "lower", port)
    else:
        trial.port = port


class Assembly:
    """Assembles ports for every architecture, beside the CPU check. Only `finish` changes the session."""

    def __init__(self, session: Examination) -> None:
        self._session = session
        self._beside = ThreadPoolExecutor(1)
        self._refusals: list[tuple[Trial, Future[dict[str, Problem]]]] = []
        self._known: dict[tuple[str, bytes], Problem | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._beside.shutdown(cancel_futures=True)

    def add(self, trial: Trial, plan: Plan | Problem) -> None:
        if not self._refusals:
            self._session.begin("assemble")
        self._refusals.append((trial, self._beside.submit(self._refusals_of, plan)))

    def finish(self) -> None:
        """What the original cannot do for an architecture either is not held against the port."""
        session, assembled = self._session, len(self._refusals)
        for trial, refusals in self._refusals:
            for arch, problem in refusals.result().items():
                if not _original_is_refused(session, trial, arch):
                    session.take_problem(trial, "assemble", problem)
                elif arch == session.archs[0]:
                    assembled -= 1
                    message = f"the original does not assemble either: {problem.message}"
                    trial.conclude("original-fails", message)
                else:
                    message = f"neither the original nor the port assembles for {arch}: {problem.message}"
                    session.warn("assemble", message)
        session.settle("assemble", "passed" if assembled else "skipped")

    def _refusals_of(self, plan: Plan | Problem) -> dict[str, Problem]:
        refusals = {}
        for arch in self._session.archs:
            (port,) = self._session.lower([plan], arch)
            if isinstance(port, Program) and (arch, port.bytecode) not in self._known:
                self._known[arch, port.bytecode] = _refusal(self._session, port, arch)
            if problem := self._known[arch, port.bytecode] if isinstance(port, Program) else port:
                refusals[arch] = problem
        return refusals


def _original_is_refused(session: Examination, trial: Trial, arch: str) -> bool:
    try:
        original = session.loader.compile(session.facts, trial.launch, arch, session.job)
    except OriginalFails:
        return True
    return _refusal(session, original, arch) is not None


def _refusal(session: Examination, program: Program, arch: str) -> Problem | None:
    try:
        session.toolchain.assemble(program.bytecode, arch, session.job, program.opt_level)
    except AssemblerError as error:
        return error.problem
    return None
