"""An operator's own kernels leave its file, and become ports of the crate like the others."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from textwrap import dedent

from workbench.base.errors import TileportError
from workbench.base.jobs import Job
from workbench.base.rustfmt import format_rust
from workbench.export.modules import identifier, needs_cutile, plain
from workbench.export.ports import ExportedOperator, ExportedPort
from workbench.model.launches import Launch
from workbench.model.operators import KernelUse
from workbench.model.reports import LaunchReport, Report
from workbench.pipeline.checks import Depth, check_options
from workbench.pipeline.export_cubins import with_cubins
from workbench.toolchain.operators import own_kernels
from workbench.toolchain.operators.own_kernels import OwnKernel
from workbench.toolchain.results import Problem
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.examination import Examination, Trial
from workbench.workspace.workspace import Workspace

_MODULE = "own_kernels"


def taken_apart(
    operator: ExportedOperator,
    workspace: Workspace,
    taken: Collection[str],
    archs: Sequence[str],
    job: Job,
    made: Sequence[Launch] = (),
) -> tuple[ExportedOperator, list[ExportedPort]]:
    """`taken` are the names that other ports have. `made` are the launches of a check still under way."""
    names: dict[str, str] = {}

    def constant(kernel: OwnKernel) -> str:
        name = identifier(f"{operator.name}_{plain(kernel.module)}")
        while name in taken or name in names.values():
            name += "_own"
        return names.setdefault(kernel.kernel, name).upper()

    host, kernels = own_kernels.split(operator.rust, constant)
    if not kernels:
        return operator, []
    made = made or workspace.operator_status(operator.facts.kernel).own_launches
    ports = [_port(operator, each, names[each.kernel], made) for each in kernels]
    uses = {port.facts.kernel: KernelUse(port.name.upper(), port.report.safe) for port in ports}
    compiled = [_compiled(port, operator, workspace, archs, job) for port in ports]
    return replace(operator, rust=format_rust(host), uses={**operator.uses, **uses}), compiled


def _port(operator: ExportedOperator, kernel: OwnKernel, name: str, made: Sequence[Launch]) -> ExportedPort:
    facts = replace(operator.facts, kernel=f"{operator.facts.kernel}.{kernel.module}")
    launches = tuple(replace(each, kernel=facts.kernel) for each in made if each.kernel == kernel.kernel)
    found = operator.report
    message = f"No Python kernel stands behind it. It is checked only as {operator.facts.kernel} launches it."
    report = Report(
        facts.kernel, found.verdict, message, safe=kernel.use.is_safe, checks=found.checks, proof=found.proof
    )
    rust, approval = dedent(kernel.rust).strip() + "\n", (operator.is_approved, operator.approval_reason)
    return ExportedPort(name, (_MODULE, name), facts, rust, launches, report, *approval, has_original=False)


def _compiled(
    port: ExportedPort, operator: ExportedOperator, workspace: Workspace, archs: Sequence[str], job: Job
) -> ExportedPort:
    """The compilation that the operator's check had stands for the original, which each other must equal."""
    if needs_cutile(port.rust):
        return replace(port, warnings=(f"{port.facts.kernel} needs the crate's `jit` feature.",))
    toolchain, status = workspace.toolchain, workspace.status(operator.facts.kernel)
    options = replace(check_options(workspace, status, Depth()), device="cpu")
    if not (build := toolchain.build(port.rust, port.launches, job)).ok:
        raise TileportError(f"Its own kernel {port.facts.kernel} does not build.", "Run `tileport check`.")
    checked = toolchain.lower(build, next(iter(options.archs), DEFAULT_ARCH), job)
    trials = [
        Trial(launch, LaunchReport(index, "unchecked", program.message))
        if isinstance(program, Problem)
        else Trial(launch, LaunchReport(index, "passed"), program, program)
        for index, (launch, program) in enumerate(zip(port.launches, checked, strict=True))
    ]
    for arch in archs:
        session = Examination(port.facts, port.rust, workspace.loader, toolchain, {}, options, job, (arch,))
        port = with_cubins(port, session, trials)
    return port
