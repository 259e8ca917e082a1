"""Takes the ports that are ready out of a workspace, and writes them as a crate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from workbench.base.errors import TileportError, ToolchainError
from workbench.base.jobs import Job, Progress
from workbench.export.crate import crate_name, make_crate
from workbench.export.modules import ModulePath, module_paths, needs_cutile
from workbench.export.ports import ExportedOperator, ExportedPort
from workbench.export.writing import Written, edited_rust, exported_archs, exported_kernels, write_files
from workbench.gpu.local import find_gpu
from workbench.pipeline.checks import Depth, check_options, examples_of, is_current, launches_of
from workbench.pipeline.drafting import lacking_change
from workbench.pipeline.export_cubins import with_cubins
from workbench.pipeline.export_operators import (
    exported_operator,
    exported_port,
    names_in,
    with_its_kernels,
    with_launches,
)
from workbench.pipeline.export_own_kernels import taken_apart
from workbench.pipeline.export_tests import with_tests
from workbench.pipeline.steps import Run, advance
from workbench.toolchain.glue import is_glue
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.examination import Examination
from workbench.verify.judge import examine
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.plan.steps import warnings_of_steps
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

_Found = TypeVar("_Found")

# The advice that is for the command line. The workbench has keys for it.
CHECK_IT = " Run `tileport check` first."
APPROVE_IT = " Run `tileport approve`, or give --unapproved."


@dataclass
class Selection:
    """What to export. `left` says why each other kernel or operator is not among it."""

    ports: list[ExportedPort] = field(default_factory=list)
    operators: list[ExportedOperator] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)

    @property
    def planned(self) -> list[str]:
        """The names of those that have a plan, which an operator's own kernel has not."""
        kernels = [port.facts.kernel for port in self.ports if port.has_original]
        return [*kernels, *(operator.facts.kernel for operator in self.operators)]


def export_crate(
    workspace: Workspace,
    patterns: Sequence[str],
    folder: Path,
    job: Job,
    *,
    archs: Sequence[str],
    unapproved: bool,
    with_data: bool,
) -> tuple[Selection, Written, list[str]]:
    """Returns warnings too. Nothing is written if the crate would lack a port that was ready before."""
    held = exported_kernels(folder)
    archs = list(dict.fromkeys(archs)) or _usual_archs(workspace, folder)
    for arch in archs:
        workspace.toolchain.require_arch(arch, job)
    selection = select(workspace, patterns, job, unapproved=unapproved, archs=archs, with_data=with_data)
    dropped = [
        kernel
        for kernel in selection.left
        if workspace.store(kernel).layout.name in held or was_approved(workspace, kernel)
    ]
    if dropped:
        warning = (
            f"{folder} was not written: it would lack {', '.join(dropped)}. "
            "Bring what is left up to date, or leave it out with --kernel, --operator or `tileport remove`."
        )
        return replace(selection, ports=[], operators=[]), Written(), [warning]
    if not (selection.ports or selection.operators):
        return selection, Written(), [f"No port is ready, so {folder} was not written."]
    crate = make_crate(
        crate_name(folder),
        selection.ports,
        workspace.toolchain,
        job,
        edited_rust(folder),
        selection.operators,
    )
    owed = [warning for name in selection.planned for warning in warnings_of_steps(workspace.status(name))]
    return selection, write_files(folder, crate.files), [*crate.warnings, *owed]


def _usual_archs(workspace: Workspace, folder: Path) -> list[str]:
    """The workspace's, the last export's, and that of the GPU that the checks would use."""
    gpu = find_gpu()
    here = [] if isinstance(gpu, str) else [gpu.device.arch]
    return [*dict.fromkeys([*workspace.options.archs, *here, *sorted(exported_archs(folder))])] or [
        DEFAULT_ARCH
    ]


def select(
    workspace: Workspace,
    patterns: Sequence[str],
    job: Job,
    *,
    unapproved: bool,
    archs: Sequence[str] = (),
    with_data: bool = False,
    with_found: bool = True,
) -> Selection:
    """Those with a current approval; with `unapproved`, also those that have passed as they are now.

    Only with `archs` do they get cubins and tests, and only `with_found` are operators that were only found
    among them.
    """
    selection, chosen, quiet = Selection(), workspace.chosen(patterns), Job(stop=job.stop)
    # Of all kernels and operators, so that a pattern changes no path.
    modules, names = module_paths(workspace.kernels()), names_in(workspace, quiet) if chosen.operators else {}

    def attempt(name: str, step: Callable[..., _Found | str], *arguments: object) -> list[_Found]:
        try:
            found = step(*arguments)
        except ToolchainError:
            raise
        except TileportError as error:
            found = str(error)
        if not isinstance(found, str):
            return [found]
        if not (workspace.analysed(name, quiet).is_incidental or is_glue(name)):
            selection.left[name] = found
        troubles[name] = found
        return []

    troubles, ports, operators = dict[str, str](), list[ExportedPort](), list[ExportedOperator]()
    # Kernels first, since an operator's verdict rests on theirs.
    for done, kernel in enumerate(chosen.kernels):
        job.emit(Progress("Collecting the ports", done, len(chosen.kernels)))
        ports += attempt(kernel, _port, workspace, kernel, modules[kernel], quiet, unapproved)
    for name in chosen.operators:
        if with_found or not workspace.analysed(name, quiet).is_incidental:
            operators += attempt(name, _operator, workspace, name, names[name], quiet, unapproved)
    used = {kernel for operator in operators for kernel in operator.uses}
    ports = [port for port in ports if port.facts.kernel in used or not is_glue(port.facts.kernel)]
    for done, port in enumerate(ports):
        job.emit(Progress("Compiling the ports", done, len(ports)))
        whole = (with_launches(port, operators), workspace, archs, quiet, with_data)
        selection.ports += attempt(port.facts.kernel, _compiled, *whole) if archs else [port]
    for operator in operators:
        name, taken = operator.facts.kernel, {port.name for port in (*ports, *selection.ports)}
        taken |= {use.constant.lower() for each in operators for use in each.uses.values()}
        for served in attempt(name, with_its_kernels, operator, selection.ports, troubles):
            for host, own in attempt(name, taken_apart, served, workspace, taken, archs, quiet):
                selection.operators.append(host)
                selection.ports += own
    job.emit(Progress("Compiling the ports", len(ports), len(ports)))
    return selection


def _ready(workspace: Workspace, name: str, job: Job, unapproved: bool) -> KernelStatus | str:
    workspace.analyse(name, job)
    status = workspace.status(name)
    kept = status.finding
    # An approval travels with the user's repository, but the evidence for the report does not.
    stands = kept and is_current(workspace, status, kept) and not kept.report.quick
    if (status.approved or (unapproved and status.verdict == "passed")) and not stands:
        status = advance(workspace, name, Run(), job).status
    if not status.approved and status.verdict != "passed":
        advice = "" if status.finding or status.known_failure else CHECK_IT
        stale = f"{status.lack_of_approval} " if status.steps["verify"].stale else ""
        return f"{stale}Its verdict is {status.verdict}. {status.message}{advice}".strip()
    if lack := lacking_change(status, examples_of(status)):
        return lack
    if not (status.approved or unapproved):
        return status.lack_of_approval + APPROVE_IT
    return status


def _port(
    workspace: Workspace, kernel: str, module: ModulePath, job: Job, unapproved: bool
) -> ExportedPort | str:
    if isinstance(status := _ready(workspace, kernel, job, unapproved), str):
        return status
    rust, launches = status.snapshot.rust, tuple(launches_of(status))
    # An approval can be given in spite of a verdict, and is not a verdict itself.
    if rust is None or (
        status.checks["cargo"] != "passed" and not workspace.toolchain.build(rust, launches, job).ok
    ):
        return "It has no Rust that builds."
    return exported_port(status, module)


def _operator(
    workspace: Workspace, operator: str, rust_name: str, job: Job, unapproved: bool
) -> ExportedOperator | str:
    if isinstance(status := _ready(workspace, operator, job, unapproved), str):
        return status
    assert isinstance(status, OperatorStatus)
    return exported_operator(workspace, status, rust_name, job)


def _compiled(
    port: ExportedPort, workspace: Workspace, archs: Sequence[str], job: Job, with_data: bool
) -> ExportedPort:
    if line := needs_cutile(port.rust):
        warning = (
            f"{port.facts.kernel} needs the crate's `jit` feature, and has no cubins and no tests: on line "
            f"{line} its host code uses cutile or an item of a kernel's module. "
            "Keep those inside `#[cutile::module]`."
        )
        return replace(port, warnings=(warning,))
    options = replace(check_options(workspace, workspace.status(port.facts.kernel), Depth()), device="cpu")
    for arch in archs:
        for_arch = replace(options, archs=(arch,))
        session = Examination(port.facts, port.rust, workspace.loader, workspace.toolchain, {}, for_arch, job)
        # A witness is no call of anybody's, so it gets neither cubins nor a test.
        given = [
            each for each in examine(session, port.launches, derive=False).given if not each.launch.witness
        ]
        port = with_cubins(port, session, given)
        if arch == archs[0]:
            port = with_tests(port, session, given, with_data)
    return port


def was_approved(workspace: Workspace, kernel: str) -> bool:
    try:
        return "verify" in workspace.store(kernel).read().record.approvals
    except TileportError:  # a record that cannot be read may hold an approval
        return True
