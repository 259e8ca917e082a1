"""The check of an operator on a GPU: its real Rust, in the ports' library, against its real Python."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from workbench.base.content_store import digest
from workbench.base.jobs import CheckChanged, Diagnostic, Job
from workbench.export.library import build_library
from workbench.export.modules import module_paths
from workbench.export.ports import ExportedOperator, ExportedPort
from workbench.model.calls import Call
from workbench.model.reports import CheckState, Report, Timing
from workbench.pipeline.checks import Depth, check_options
from workbench.pipeline.export_operators import exported_operator, exported_port, study_of, with_launches
from workbench.pipeline.export_own_kernels import taken_apart
from workbench.runner.device.cases import GpuOutcome
from workbench.runner.device.operator_runs import OperatorCase
from workbench.runner.library import Library
from workbench.source.call_records import call_to_json
from workbench.toolchain import glue
from workbench.toolchain.operators.building import runtime_hash
from workbench.verify.checks.on_gpu import choose_gpu
from workbench.verify.conditions import conditions_of
from workbench.verify.operators.wording import call_text
from workbench.verify.options import Options
from workbench.verify.render import mismatch_headline
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.workspace import Workspace

# One run goes through the real Rust and shows the numbers, so it stands for both.
_CHECKS = ("gpu", "launcher")


def library_of(
    workspace: Workspace,
    ports: Sequence[ExportedPort],
    operators: Sequence[ExportedOperator],
    job: Job,
    timed: bool = False,
) -> Library:
    ports = [with_launches(port, operators) for port in ports]
    studied = [(each, study_of(workspace, each.facts, job)) for each in operators]
    return build_library(ports, studied, workspace.toolchain, job, timed)


def cases_of(status: OperatorStatus, calls: Sequence[Call], options: Options) -> dict[int, OperatorCase]:
    """By the calls' positions. The smallest is timed, since there the host sets the pace."""
    assert status.facts is not None
    kernels = [each for name, each in sorted(status.kernels.items()) if not glue.is_glue(name)]
    code = digest(runtime_hash(), repr([(each.basis.source, each.basis.rust) for each in (status, *kernels)]))
    arithmetic = {*glue.KERNELS.values()} - {glue.KERNELS["copy"]}
    computes = bool(status.own_launches) or not arithmetic.isdisjoint(status.needed)
    cases = {
        index: OperatorCase(
            call, call_to_json(call), status.facts.root, code, computes, options.seed, options.widen
        )
        for index, call in enumerate(replace(each, origin=None, source=None) for each in calls)
        if not call.witness
    }
    smallest = min(cases, key=lambda index: cases[index].size, default=None)
    return {index: replace(case, timed=options.timing and index == smallest) for index, case in cases.items()}


def library_for(
    workspace: Workspace, status: OperatorStatus, report: Report, timed: bool, job: Job
) -> Library:
    """With this one operator."""
    operator = exported_operator(workspace, status, "checked", job, report)
    assert not isinstance(operator, str)
    kernels = [each for each in status.kernels.values() if each.verdict == "passed"]
    modules = module_paths([each.kernel for each in kernels])
    ports = [exported_port(each, modules[each.kernel]) for each in kernels]
    taken = {port.name for port in ports} | {use.constant.lower() for use in operator.uses.values()}
    operator, own = taken_apart(operator, workspace, taken, (), job, status.own_launches)
    return library_of(workspace, [*ports, *own], [operator], job, timed)


def with_gpu_check(
    workspace: Workspace,
    status: OperatorStatus,
    calls: Sequence[Call],
    report: Report,
    depth: Depth,
    job: Job,
) -> Report:
    """`report` is a pass on the CPU, as each needed kernel has one. It stays as it is without a GPU."""
    options = check_options(workspace, status, depth)
    if (gpu := choose_gpu(options)) is None:
        return report
    cases = cases_of(status, calls, options)
    cases = {index: case for index, case in cases.items() if report.launches[index].verdict == "passed"}
    library = partial(library_for, workspace, status, report, options.timing, job)
    job.emit(CheckChanged("gpu", "running"))
    outcomes = gpu.operator([*cases.values()], library, workspace.loader.python, workspace.toolchain, job)
    report = replace(report, conditions=conditions_of(workspace.toolchain, options, gpu.device.name))
    for index, outcome in zip(cases, outcomes, strict=True):
        report = _with_outcome(report, index, calls[index], outcome, job)
    states = {outcome.state for outcome in outcomes}
    state: CheckState = "failed" if "failed" in states else "passed" if "passed" in states else "skipped"
    for check in _CHECKS:
        job.emit(CheckChanged(check, state))
    return replace(report, checks={**report.checks, **dict.fromkeys(_CHECKS, state)})


def _with_outcome(report: Report, index: int, call: Call, outcome: GpuOutcome, job: Job) -> Report:
    mismatch = outcome.mismatch and replace(outcome.mismatch, launch=call_text(call), device="GPU")
    message, own = mismatch_headline(mismatch) if mismatch else outcome.message, report.launches[index]
    job.say("gpu", f"call {index}: {outcome.state}" + f" ({message})" * bool(message))
    if outcome.state == "failed":
        own = replace(own, verdict="failed", message=message, mismatch=mismatch)
        job.emit(found := Diagnostic("gpu", "error", f"call {index}: {message}"))
        if report.verdict != "failed":
            report = replace(report, verdict="failed", message=found.message, diagnostics=(found,))
    elif message:
        lack = "" if outcome.state == "passed" else "was not compared on the GPU: "
        report = replace(report, warnings=(*report.warnings, f"call {index} {lack}{message}"))
    launches = [*report.launches]
    launches[index] = replace(own, bit_equal=outcome.bit_equal)
    return replace(report, launches=tuple(launches), timing=_timing(index, outcome) or report.timing)


def _timing(index: int, outcome: GpuOutcome) -> Timing | None:
    if (times := outcome.timing) is None:
        return None
    python, rust, speedup = (
        (each.low, each.high) for each in (times.python_ms, times.rust_ms, times.speedup)
    )
    return Timing(index, times.python_ms.median, times.rust_ms.median, python, rust, speedup, on_host=True)
