"""Takes a kernel's Rust through every check, to a verdict."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

from workbench.base.errors import Place
from workbench.base.jobs import Job, Progress
from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch
from workbench.model.reports import CHECKS, LaunchReport, Report, leading_verdict
from workbench.runner.device.cases import GpuCase
from workbench.source.loader import KernelLoader
from workbench.source.signature import check_launch
from workbench.toolchain import lowering
from workbench.toolchain.results import Build, Plan, Problem
from workbench.toolchain.toolchain import DEFAULT_ARCH, Toolchain
from workbench.verify.blame.against_draft import ReferenceDraft
from workbench.verify.checks import compiling, on_gpu
from workbench.verify.checks.auto_launcher import judge_auto, judge_auto_on_other_sizes
from workbench.verify.checks.proving import Proving
from workbench.verify.checks.searching import Search, shrunk
from workbench.verify.conditions import CPU, conditions_of
from workbench.verify.cpu import worker_pool
from workbench.verify.examination import Examination, Trial
from workbench.verify.options import Options
from workbench.verify.summary import summarise

# A quick check leaves out launches with more elements than this, but never the smallest.
QUICK_ELEMENTS = 1 << 20

_NO_LINES: Mapping[int, Place] = MappingProxyType({})
_Planned = list[tuple[Trial, Plan | Problem]]


@dataclass(frozen=True)
class Judgement:
    """A report, with the launches and programs behind it."""

    report: Report
    given: Sequence[Trial]
    derived: Sequence[Trial]


def judge(
    facts: KernelFacts,
    launches: Sequence[Launch],
    rust: str,
    *,
    loader: KernelLoader,
    toolchain: Toolchain,
    line_map: Mapping[int, Place] = _NO_LINES,
    not_ported: Sequence[Place] = (),
    draft: ReferenceDraft | None = None,
    options: Options | None = None,
    job: Job | None = None,
) -> Report:
    """A bad port gives a report, never an exception. Several kernels may be judged at once, from threads."""
    session = Examination(
        facts, rust, loader, toolchain, line_map, options or Options(), job or Job(), draft=draft
    )
    report = examine(session, launches).report
    not_run = tuple(place for place in report.not_run if place not in not_ported)
    return replace(report, not_ported=tuple(not_ported), not_run=not_run)


def gpu_cases(
    facts: KernelFacts,
    launches: Sequence[Launch],
    rust: str,
    *,
    loader: KernelLoader,
    toolchain: Toolchain,
    options: Options | None = None,
    job: Job | None = None,
    launcher_only: bool = False,
) -> tuple[GpuCase, ...]:
    """What `judge` would ask of a GPU of each architecture, times included. Nothing for a port that fails.

    The launcher's tests take only the given launches and assemble for themselves, so `launcher_only` cases
    have no cubins.
    """
    options = replace(options or Options(), device="cpu", results=None)
    cases: list[GpuCase] = []
    for arch in options.archs or (DEFAULT_ARCH,):
        session = Examination(
            facts, rust, loader, toolchain, _NO_LINES, replace(options, archs=(arch,)), job or Job()
        )
        judged = examine(session, launches, derive=not launcher_only)
        if not session.has_failed:
            for_gpu = not launcher_only
            work = on_gpu.prepare(session, judged.given, judged.derived, timed=for_gpu, assemble=for_gpu)
            cases += [case for _, case in work]
    return tuple(cases)


def examine(session: Examination, launches: Sequence[Launch], derive: bool = True) -> Judgement:
    started, options = time.monotonic(), session.options
    gpu = on_gpu.choose_gpu(options)
    archs = [gpu.device.arch] if gpu else []
    session.archs = list(dict.fromkeys([*archs, *options.archs])) or [DEFAULT_ARCH]
    given = [
        Trial(check_launch(session.facts, launch), LaunchReport(index, "unchecked"))
        for index, launch in enumerate(launches)
    ]
    session.given = [trial.launch for trial in given]
    worker_pool.warm_up()
    lowering.warm_up(session.tools, session.rust, session.archs[0])
    derive = derive and options.derive
    build = compiling.run_cargo(session, _small_launches(given) if options.quick else (), derive)
    derived: list[Trial] = []
    if build.ok:
        derived = _check_launches(session, given, build, derive)
    else:
        for trial in given:
            trial.conclude("failed", "the port does not build")
    goes_on = not (session.has_failed or options.is_first_look)
    if gpu and goes_on and (work := on_gpu.prepare(session, given, derived, options.timing)):
        on_gpu.run_on_gpu(session, gpu, work)
    for check in CHECKS:
        if session.checks[check] == "skipped":
            session.settle(check, "skipped")
    report = summarise(session, build, given, derived)
    device = gpu.device.name if gpu and session.checks["gpu"] != "skipped" else CPU
    conditions = conditions_of(session.toolchain, options, device)
    return Judgement(
        replace(report, seconds=time.monotonic() - started, conditions=conditions), given, derived
    )


def _small_launches(given: Sequence[Trial]) -> list[Launch]:
    by_size = sorted(given, key=lambda trial: trial.elements)
    return [trial.launch for trial in by_size if trial is by_size[0] or trial.elements <= QUICK_ELEMENTS]


def _check_launches(session: Examination, given: Sequence[Trial], build: Build, derive: bool) -> list[Trial]:
    """Lowers, assembles and runs the given launches, smallest first. Gives the derived ones."""
    planned = _within_reach(session, given, build)
    with compiling.Assembly(session) as assembly:
        _run_given(session, [each for each in planned if not each[0].launch.witness], assembly)
        # After a pass the next stage assembles. Any other verdict is the last.
        if (
            session.options.is_first_look
            and leading_verdict(each.report.verdict for each in given) != "passed"
        ):
            for trial, plan in planned:
                if trial.port:
                    assembly.add(trial, plan)
        started = time.monotonic()
        derived = _go_beyond(session, given, build, derive)
        session.cpu_seconds += time.monotonic() - started
        assembly.finish()
    session.left_out |= session.options.is_first_look
    session.settle("cpu", "passed" if any(trial.report.share for trial in given) else "skipped")
    return derived


def _go_beyond(session: Examination, given: Sequence[Trial], build: Build, derive: bool) -> list[Trial]:
    """The witnesses that were kept, `launch_auto`, the search and the proof, until the port fails."""
    if session.has_failed:
        failed = [trial for trial in given if trial.report.verdict == "failed" and trial.profile]
        if failed and derive and not session.options.quick:
            session.witness = shrunk(session, min(failed, key=lambda trial: trial.elements))
        return []
    if not (passed := [trial for trial in given if trial.report.verdict == "passed"]):
        return []
    search, kept = Search(session, passed), [trial for trial in given if trial.launch.witness]
    for trial in kept:
        search.repeat(trial)
    derived = list(judge_auto(session, given, build)) if derive and not session.has_failed else []
    if derive and not session.has_failed:
        with Proving(session, search, given) as proving:
            session.proof = proving.run()
    if derive and not session.has_failed and build.auto_plans:
        search.domain.tried += judge_auto_on_other_sizes(search.domain)
    return [*derived, *(each for each in search.domain.tried if not _both_refuse(session, each))]


def _both_refuse(session: Examination, trial: Trial) -> bool:
    """That the port declines what the original cannot compile, such as a negative tile size, says nothing."""
    if trial.report.verdict != "unsupported" or trial.original:
        return False
    session.compile_original(copy := replace(trial))
    return copy.original is None


def _within_reach(session: Examination, given: Sequence[Trial], build: Build) -> _Planned:
    """The launches that this check takes and whose original compiles, smallest first."""
    taken: _Planned = []
    by_size = sorted(
        zip(given, build.plans, strict=True), key=lambda pair: (pair[0].launch.witness, pair[0].elements)
    )
    for rank, (trial, plan) in enumerate(by_size):
        trial.plan, is_large = plan, rank and trial.elements > QUICK_ELEMENTS and not trial.launch.witness
        if session.options.quick and isinstance(plan, Plan) and is_large:
            session.leave_out(trial)
            continue
        session.compile_original(trial)
        taken += [(trial, plan)] if trial.original else []
    return taken


def _run_given(session: Examination, planned: _Planned, assembly: compiling.Assembly) -> None:
    """Each launch runs as soon as it is lowered, so that a failure shows at once."""
    if not planned:
        return
    session.begin("lower")
    with compiling.lowering_ahead(session, [plan for _, plan in planned]) as ports:
        for done, (trial, plan) in enumerate(planned, 1):
            if session.options.quick and session.has_failed:
                session.leave_out(trial)
                continue
            compiling.take_port(session, trial, next(ports))
            if trial.port and not session.options.is_first_look:
                assembly.add(trial, plan)
            # Without a port the original still runs, since a launch on which it fails is set aside.
            if trial.port or (trial.report.verdict == "unsupported" and trial.elements <= QUICK_ELEMENTS):
                session.begin("cpu")
                started = time.monotonic()
                session.compare(trial)
                session.cpu_seconds += time.monotonic() - started
            session.job.emit(Progress("Running on the CPU", done, len(planned)))
    session.settle("lower", "passed" if any(trial.port for trial, _ in planned) else "skipped")
