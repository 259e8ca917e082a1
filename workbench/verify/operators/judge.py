"""Takes an operator's Rust through every check, to a verdict on the operator's own code.

Its kernels have verdicts of their own.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from workbench.base import rust_syntax
from workbench.base.errors import Place
from workbench.base.jobs import CheckChanged, Diagnostic, Job
from workbench.model.calls import Call
from workbench.model.operators import KernelUse, OperatorFacts
from workbench.model.reports import CHECKS, CheckState, LaunchReport, OperatorReport
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer
from workbench.toolchain import glue
from workbench.toolchain.operators import building
from workbench.toolchain.operators.entry import Uncallable
from workbench.toolchain.toolchain import DEFAULT_ARCH, Toolchain
from workbench.verify.conditions import conditions_of
from workbench.verify.cpu.worker_pool import engine_hash
from workbench.verify.operators.binding import Binding
from workbench.verify.operators.examination import Examination
from workbench.verify.operators.fuzzing import Port
from workbench.verify.operators.study import Study
from workbench.verify.operators.trials import Trials
from workbench.verify.options import Options
from workbench.verify.render import short_place

_NO_LINES: Mapping[int, Place] = MappingProxyType({})
_NAMED_LINES = 6


def judge_operator(
    facts: OperatorFacts,
    calls: Sequence[Call],
    rust: str,
    kernels: Mapping[str, KernelUse],
    *,
    tracer: Tracer,
    loader: KernelLoader,
    toolchain: Toolchain | None = None,
    line_map: Mapping[int, Place] = _NO_LINES,
    not_ported: Sequence[Place] = (),
    draft: str | None = None,
    options: Options | None = None,
    job: Job | None = None,
) -> OperatorReport:
    """A bad port gives a report, never an exception. Several may be judged at once, from threads.

    `draft` is the rules' Rust. It only helps to find calls.
    """
    started, options, job = time.monotonic(), options or Options(), job or Job()
    toolchain = toolchain or Toolchain()
    study = Study(facts, calls, tracer, loader, (*options.archs, DEFAULT_ARCH)[0], options.seed, job)
    job.emit(CheckChanged("cargo", "running"))
    build = building.build(rust, kernels, facts.is_backward, toolchain.cache, job)
    diagnostics, binding = list(build.diagnostics), None
    try:
        binding = Binding(facts, calls, study.constants.texts, build) if build.program else None
    except Uncallable as error:
        diagnostics.append(building.error_at(str(error), error.line))
    diagnostics = [replace(found, python_place=line_map.get(found.rust_line or 0)) for found in diagnostics]
    for found in diagnostics:
        job.emit(found)
    job.emit(CheckChanged("cargo", "passed" if binding else "failed"))
    if binding:
        job.emit(CheckChanged("cpu", "running"))
        tools = engine_hash(), glue.SOURCE.read_text(), toolchain.stamp()
        asked = options.quick, options.derive, options.widen, [call.witness for call in calls]
        purpose: tuple[object, ...] = (
            "report",
            str(build.program),
            build.kernels,
            sorted(line_map.items()),
            tools,
            asked,
            draft,
        )
        purpose += (build.own, options.archs) * bool(build.own)
        trials = Trials(study, binding, line_map)

        def examined() -> OperatorReport:
            port = _beside(Port(rust, build), draft, kernels, study, toolchain) if options.derive else None
            return Examination(trials, rust, port, options, toolchain).report()

        report = study.kept(purpose, examined)
    else:
        verdicts = tuple(
            LaunchReport(index, "failed", "the port does not build") for index in range(len(calls))
        )
        checks: dict[str, CheckState] = {**dict.fromkeys(CHECKS, "skipped"), "cargo": "failed"}
        report = OperatorReport(
            facts.kernel, "failed", _build_message(diagnostics), launches=verdicts, checks=checks
        )
    for found in report.diagnostics:
        job.emit(found)
    for check in CHECKS[1:]:
        job.emit(CheckChanged(check, report.checks[check]))
    not_run = tuple(place for place in report.not_run if place not in not_ported)
    return replace(
        report,
        warnings=(*report.warnings, *(_unseen(not_run) if report.verdict == "passed" else ())),
        safe=bool(binding) and not rust_syntax.unsafe_lines(rust),
        diagnostics=(*diagnostics, *report.diagnostics),
        not_ported=tuple(sorted({*report.not_ported, *not_ported})),
        not_run=not_run,
        conditions=conditions_of(toolchain, options),
        seconds=time.monotonic() - started,
    )


def _beside(
    port: Port, draft: str | None, kernels: Mapping[str, KernelUse], study: Study, toolchain: Toolchain
) -> Port | None:
    """The draft, if it builds and reads a call as the port does. The port itself, if it is the draft."""
    if draft is None or rust_syntax.code_of(draft) == rust_syntax.code_of(port.rust):
        return None if draft is None else port
    build = building.build(draft, kernels, study.facts.is_backward, toolchain.cache, study.job)
    entries = [each for each in (build.entry, port.build.entry) if each and build.program]
    taken = [([*each.parameters.values()], each.gradients) for each in entries]
    return Port(draft, build) if taken and taken[0] == taken[1] else None


def _unseen(places: Sequence[Place]) -> list[str]:
    named, more = ", ".join(map(short_place, places[:_NAMED_LINES])), len(places) - _NAMED_LINES
    named += f" and {more} more" * (more > 0)
    return [f"no call ran {named}, so the Rust for that is unchecked"] * bool(places)


def _build_message(diagnostics: Sequence[Diagnostic]) -> str:
    first, *more = (found for found in diagnostics if found.severity == "error")
    where = f"Rust line {first.rust_line}: " if first.rust_line else ""
    return f"{where}{first.message}" + f" (and {len(more)} more errors)" * bool(more)
