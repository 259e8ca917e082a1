"""Hands a kernel or an operator to the checks, and says when an earlier verdict still stands.

The checks and the GPU code bring NumPy, so they are imported on use: the screen shows a kernel before that.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, Place
from workbench.base.jobs import Job
from workbench.model.calls import Call
from workbench.model.launches import Launch
from workbench.model.reports import Report
from workbench.runner.device.cases import GpuWork
from workbench.source.launch_files import parse_calls, parse_launches
from workbench.source.signature import check_launch
from workbench.toolchain.operators.building import runtime_hash
from workbench.verify.blame.against_draft import ReferenceDraft
from workbench.verify.conditions import CPU, conditions_of
from workbench.verify.options import Options
from workbench.workspace.diffs import carry_lines
from workbench.workspace.files import cannot_write, digest
from workbench.workspace.launch_lists import Example, Kind, only
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.records import Finding, wording_digest
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import Snapshot
from workbench.workspace.workspace import Workspace


@dataclass(frozen=True)
class Depth:
    """How far the checks go; the fields are those of the checks' own options."""

    quick: bool = False
    timing: bool = False
    results: Path | None = None
    derive: bool = True


def launches_of(status: KernelStatus, stand_ins: Sequence[Example] | None = None) -> list[Launch]:
    assert status.facts is not None
    if stand_ins is None:
        stand_ins = _stored(status.snapshot, parse_launches)
    return [check_launch(status.facts, launch) for launch in only(Launch, stand_ins)]


def calls_of(status: KernelStatus, stand_ins: Sequence[Example] | None = None) -> list[Call]:
    return _stored(status.snapshot, parse_calls) if stand_ins is None else only(Call, stand_ins)


def examples_of(status: KernelStatus, stand_ins: Sequence[Example] | None = None) -> Sequence[Example]:
    """A kernel's launches, or an operator's calls."""
    if isinstance(status, OperatorStatus):
        return calls_of(status, stand_ins)
    return launches_of(status, stand_ins)


def _stored(files: Snapshot, parse: Callable[[str, str], list[Kind]]) -> list[Kind]:
    path = files.layout.path("launches")
    examples = parse(_as_utf8(files.launches, path), str(path))
    found = [bool(each.origin and each.origin.line in files.witness_lines) for each in examples]
    if all(found):
        return examples
    return [replace(each, witness=kept) for each, kept in zip(examples, found, strict=True)]


def warm_up() -> None:
    """Loads the checks and starts their worker, so that the first save waits for neither."""
    from workbench.verify.cpu import worker_pool

    import_module("workbench.verify.judge")
    worker_pool.warm_up()


def judge_rust(
    workspace: Workspace,
    status: KernelStatus,
    examples: Sequence[Example],
    depth: Depth,
    job: Job,
    candidate: str | None = None,
) -> Report:
    """Judges the Rust of a kernel or an operator, or a `candidate` to replace it."""
    assert status.facts is not None
    own = status.snapshot.rust or ""
    rust = _as_utf8(own if candidate is None else candidate, status.snapshot.layout.path("rust"))
    shared: dict[str, Any] = {
        "loader": workspace.loader,
        "toolchain": workspace.toolchain,
        "line_map": carry_lines(status.line_map, own, rust),
        "not_ported": status.not_ported,
        "options": check_options(workspace, status, depth),
        "job": job,
    }
    if isinstance(status, OperatorStatus):
        from workbench.verify.operators.judge import judge_operator

        calls, drafted = only(Call, examples), status.snapshot.draft
        shared["draft"] = drafted.rust if drafted else None
        return judge_operator(status.facts, calls, rust, status.uses, tracer=workspace.tracer, **shared)
    from workbench.verify.judge import judge

    launches, draft = only(Launch, examples), draft_of(status)
    return judge(status.facts, launches, rust, draft=draft, **shared)


def draft_of(status: KernelStatus) -> ReferenceDraft | None:

    draft = status.snapshot.draft
    return ReferenceDraft(draft.rust, status.places(draft.lines)) if draft else None


def reusable(workspace: Workspace, status: KernelStatus, depth: Depth) -> Finding | None:
    """A failure may have been the machine's, so it stands only where this check could miss it."""
    kept = status.last_finding
    if not (kept and kept.report.conditions and is_current(workspace, status, kept)):
        return None
    report, reached = kept.report, kept.report.conditions
    in_full = depth.quick and not report.quick and report.verdict != "unchecked"
    is_shallower = (report.quick and not depth.quick) or (report.is_first_look and depth.derive)
    if is_shallower or not (report.verdict == "passed" or in_full):
        return None
    options = check_options(workspace, status, depth)
    asked = conditions_of(workspace.toolchain, options, _device(workspace) or reached.device)
    is_same = reached == asked and kept.setup == setup_digest(workspace, status)
    return replace(kept, basis=status.basis) if is_same else None


def is_current(workspace: Workspace, status: KernelStatus, kept: Finding) -> bool:
    """Whether a finding is of these tools and texts. Its line numbers make the comments count too."""
    reached = kept.report.conditions
    return (
        reached is not None
        and status.facts is not None
        and not status.facts.reads_unknown_objects
        and kept.basis.for_step("verify") == status.basis.for_step("verify")
        and kept.wording == wording_digest(status.facts)
        and reached.tools == conditions_of(workspace.toolchain, Options()).tools
    )


def setup_digest(workspace: Workspace, status: KernelStatus) -> str:
    """What a report depends on beyond its conditions. It names source files by their whole paths."""
    files = sorted(status.facts.files) if status.facts else []
    own = (runtime_hash(), sorted(status.uses.items())) if isinstance(status, OperatorStatus) else ()
    return digest(repr((files, workspace.options.archs, workspace.loader.python, *own)))


def check_options(workspace: Workspace, status: KernelStatus, depth: Depth) -> Options:
    asked = workspace.options
    return Options(
        device=asked.device,
        gpu=asked.gpu,
        archs=asked.archs,
        quick=depth.quick,
        timing=depth.timing,
        results=depth.results,
        derive=depth.derive,
        widen=asked.widen,
        reproducers=status.snapshot.layout.reproducers,
    )


def gpu_work(
    workspace: Workspace,
    status: KernelStatus,
    launches: Sequence[Launch],
    job: Job,
    arch: str | None = None,
    *,
    launcher_only: bool = False,
    derive: bool = True,
) -> GpuWork:
    """What a GPU of `arch`, or of the workspace's, would be asked; nothing if the port fails on the CPU."""
    from workbench.verify.judge import gpu_cases

    rust = status.snapshot.rust
    assert status.facts is not None and rust is not None
    options = check_options(workspace, status, Depth(derive=derive))
    cases = gpu_cases(
        status.facts,
        launches,
        rust,
        loader=workspace.loader,
        toolchain=workspace.toolchain,
        options=replace(options, archs=(arch,)) if arch else options,
        job=job,
        launcher_only=launcher_only,
    )
    return GpuWork(status.kernel, rust, cases)


def renew_crate(workspace: Workspace, status: KernelStatus, job: Job) -> None:
    """Gives the kernel's crate its `cargo test`, which runs the real launcher on a GPU."""
    from workbench.gpu.launcher_tests import write_kernel_tests

    workspace.write_cargo_files(status.kernel)
    work = gpu_work(workspace, status, launches_of(status), Job(stop=job.stop), launcher_only=True)
    crate = status.snapshot.layout.crate
    try:
        write_kernel_tests(crate, work.rust, work.cases, workspace.toolchain)
    except OSError as error:
        raise cannot_write(crate, error) from error


def usable_gpus() -> list[str] | str:
    """The name of each GPU that `--gpu` can choose, or why there is none."""
    from workbench.gpu.local import find_gpu

    names: list[str] = []
    with contextlib.suppress(BadInput):
        while not isinstance(found := find_gpu(len(names)), str):
            names.append(found.device.name)
        return names or found
    return names


def why_no_gpu(workspace: Workspace) -> str:
    """Empty if the checks have one."""
    from workbench.gpu.local import find_gpu

    if workspace.options.device == "cpu":
        return "the checks are set to the CPU alone, which U changes"
    found = find_gpu(workspace.options.gpu)
    return found if isinstance(found, str) else ""


def _device(workspace: Workspace) -> str | None:
    """The device that a verdict must have been reached on. Where there is no GPU, any will do."""
    asked = workspace.options
    if asked.device == "cpu":
        return CPU
    from workbench.gpu.local import find_gpu

    gpu = find_gpu(asked.gpu)
    if isinstance(gpu, str):
        return gpu if asked.device == "gpu" else None
    return gpu.device.name


def _as_utf8(text: str, path: Path) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        place = Place(str(path), text.count("\n", 0, error.start) + 1)
        raise BadInput("This line is not UTF-8.", "Save the file as UTF-8.", place) from None
    return text
