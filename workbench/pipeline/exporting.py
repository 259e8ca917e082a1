"""Takes the ports that are ready out of a workspace, and writes them as a crate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbench.base.errors import TileportError, ToolchainError
from workbench.base.jobs import Job, Progress
from workbench.export.crate import crate_name, make_crate
from workbench.export.modules import ModulePath, module_paths, needs_cutile
from workbench.export.ports import ExportedPort
from workbench.export.writing import Written, edited_rust, exported_archs, exported_kernels, write_files
from workbench.gpu.local import find_gpu
from workbench.pipeline.checks import Depth, check_options, is_current, launches_of
from workbench.pipeline.drafting import lacking_change
from workbench.pipeline.export_cubins import with_cubins
from workbench.pipeline.export_tests import with_tests
from workbench.pipeline.steps import Run, advance
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.examination import Examination
from workbench.verify.judge import examine
from workbench.workspace.workspace import Workspace


@dataclass
class Selection:
    """The ports to export. `left` says why each other kernel is not among them."""

    ports: list[ExportedPort] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)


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
    """Returns warnings too. Nothing is written if the crate would lack a kernel that was ready before."""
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
            "Bring what is left up to date, or leave it out with --kernel or `tileport remove`."
        )
        return replace(selection, ports=[]), Written(), [warning]
    if not selection.ports:
        return selection, Written(), [f"No port is ready, so {folder} was not written."]
    crate = make_crate(crate_name(folder), selection.ports, workspace.toolchain, job, edited_rust(folder))
    return selection, write_files(folder, crate.files), crate.warnings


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
) -> Selection:
    """Those with a current approval; with `unapproved`, also those that have passed as they are now.

    They get cubins and tests only if there are `archs`.
    """
    selection, kernels = Selection(), workspace.kernels(patterns)
    # Of all kernels, so that a pattern changes no path.
    modules = module_paths(workspace.kernels())
    for done, kernel in enumerate(kernels):
        job.emit(Progress("Collecting the ports", done, len(kernels)))
        try:
            quiet = Job(stop=job.stop)
            found = _port(workspace, kernel, modules[kernel], quiet, unapproved)
            if archs and not isinstance(found, str):
                found = _compiled(found, workspace, archs, quiet, with_data)
        except ToolchainError:
            raise
        except TileportError as error:
            found = str(error)
        if isinstance(found, str):
            selection.left[kernel] = found
        else:
            selection.ports.append(found)
    job.emit(Progress("Collecting the ports", len(kernels), len(kernels)))
    return selection


def _port(
    workspace: Workspace, kernel: str, module: ModulePath, job: Job, unapproved: bool
) -> ExportedPort | str:
    facts = workspace.analyse(kernel, job)
    status = workspace.status(kernel)
    kept = status.finding
    # An approval travels with the user's repository, but the evidence for the report does not.
    stands = kept and is_current(workspace, status, kept) and not kept.report.quick
    if (status.approved or (unapproved and status.verdict == "passed")) and not stands:
        status = advance(workspace, kernel, Run(), job).status
    if not status.approved and status.verdict != "passed":
        advice = "" if status.finding or status.known_failure else " Run `tileport check` first."
        stale = f"{status.lack_of_approval} " if status.steps["verify"].stale else ""
        return f"{stale}Its verdict is {status.verdict}. {status.message}{advice}".strip()
    rust, launches = status.snapshot.rust, tuple(launches_of(status))
    if lack := lacking_change(status, launches):
        return lack
    if not (status.approved or unapproved):
        return f"{status.lack_of_approval} Run `tileport approve`, or give --unapproved."
    # An approval can be given in spite of a verdict, and is not a verdict itself.
    if rust is None or (
        status.checks["cargo"] != "passed" and not workspace.toolchain.build(rust, launches, job).ok
    ):
        return "It has no Rust that builds."
    # A check without a timing leaves the last one of this very source and Rust standing.
    report = replace(status.report, timing=status.speed.timing) if status.speed else status.report
    approval = status.steps["verify"].approval
    reason = approval.reason if approval and status.approved else ""
    name = status.snapshot.layout.name
    return ExportedPort(name, module, facts, rust, launches, report, status.approved, reason)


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
