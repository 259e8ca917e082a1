"""The operators of an export, and what they ask of its kernels."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from workbench.base.errors import Unsupported
from workbench.base.jobs import Job
from workbench.base.rust_syntax import unsafe_lines
from workbench.export.modules import ModulePath
from workbench.export.number_classes import exact_classes
from workbench.export.operators import operator_names
from workbench.export.ports import ExportedOperator, ExportedPort
from workbench.model.launches import Launch, without_contents
from workbench.model.operators import KernelUse, OperatorFacts, Slots
from workbench.model.reports import Report
from workbench.pipeline.checks import calls_of, launches_of
from workbench.pipeline.drafting import run_operator_rules
from workbench.source.signature import check_launch
from workbench.toolchain.glue import is_glue
from workbench.toolchain.operators.entry import Entry, Uncallable
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.operators.study import Study
from workbench.verify.operators.wording import call_text
from workbench.verify.options import Options
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace


def names_in(workspace: Workspace, job: Job) -> dict[str, str]:
    folders = {name: workspace.store(name).layout.name for name in workspace.operators()}
    statuses = (workspace.analysed(name, job) for name in folders)
    guessed = [each.kernel for each in statuses if isinstance(each, OperatorStatus) and each.has_only_guesses]
    return operator_names(folders, guessed)


def approval_reason(status: KernelStatus) -> str:
    approval = status.steps["verify"].approval
    return approval.reason if approval and status.approved else ""


def exported_port(status: KernelStatus, module: ModulePath) -> ExportedPort:
    """Of a kernel whose Rust builds."""
    facts, rust, launches = status.facts, status.snapshot.rust, tuple(launches_of(status))
    assert facts is not None and rust is not None
    # A check without a timing leaves the last one of this very source and Rust standing.
    report = replace(status.report, timing=status.speed.timing) if status.speed else status.report
    name, reason = status.snapshot.layout.name, approval_reason(status)
    return ExportedPort(name, module, facts, rust, launches, report, status.approved, reason)


def study_of(workspace: Workspace, facts: OperatorFacts, job: Job) -> Study:
    arch, calls = next(iter(workspace.options.archs), DEFAULT_ARCH), calls_of(workspace.status(facts.kernel))
    return Study(facts, calls, workspace.tracer, workspace.loader, arch, Options().seed, Job(stop=job.stop))


def exported_operator(
    workspace: Workspace, status: OperatorStatus, rust_name: str, job: Job, report: Report | None = None
) -> ExportedOperator | str:
    """Of one that is ready, or the reason why it cannot be exported all the same. `report` is a newer one."""
    assert status.facts is not None
    report = report or status.report
    if (rust := status.snapshot.rust) is None or report.checks["cargo"] != "passed":
        return "It has no Rust that builds."
    try:
        entry = Entry.of(rust, status.facts.is_backward)
    except Uncallable as error:
        return f"{error}."
    glue = {
        name: KernelUse(kernel.snapshot.layout.name.upper(), not unsafe_lines(kernel.snapshot.rust or ""))
        for name, kernel in status.kernels.items()
        if is_glue(name)
    }
    return ExportedOperator(
        status.snapshot.layout.name,
        rust_name,
        status.facts,
        rust,
        tuple(map(call_text, calls_of(status))),
        status.launches,
        {**status.uses, **glue},
        report,
        status.approved,
        approval_reason(status),
        _supplied(status, entry),
        exact_classes(rust, study_of(workspace, status.facts, job)),
    )


def _supplied(status: OperatorStatus, entry: Entry) -> Mapping[str, Slots]:
    assert status.facts is not None
    kinds = [
        kind for each in filter(None, (entry.first, entry.backward)) for kind in each.parameters.values()
    ]
    if any(kind.kind == "function" for kind in kinds):
        with contextlib.suppress(Unsupported):
            return run_operator_rules(status.facts, calls_of(status), status.uses, None).supplied
    return {}


def with_launches(port: ExportedPort, operators: Sequence[ExportedOperator]) -> ExportedPort:
    """With those that the operators' calls make, after its own. The glue's own stand for all of its."""
    kernel = port.facts.kernel
    made = (each for operator in operators for each in operator.launches if each.kernel == kernel)
    known, more = [*map(_bare, port.launches)], []
    for launch in () if is_glue(kernel) else (check_launch(port.facts, each) for each in made):
        if _bare(launch) not in known:
            known.append(_bare(launch))
            more.append(launch)
    return replace(port, launches=(*port.launches, *more))


def _bare(launch: Launch) -> Launch:
    return replace(without_contents(launch), guessed=False)


def with_its_kernels(
    operator: ExportedOperator, ports: Iterable[ExportedPort], troubles: Mapping[str, str]
) -> ExportedOperator | str:
    """The operator, or why its own calls would fail in a crate with these ports."""
    present = {port.facts.kernel for port in ports}
    if absent := [launch.kernel for launch in operator.launches if launch.kernel not in present]:
        return f"Its kernel {absent[0]} is not exported. {troubles.get(absent[0], '')}".strip()
    return operator
