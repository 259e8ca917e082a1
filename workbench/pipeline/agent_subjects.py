"""What an agent is given of a workspace: a port to look at, and the few things that its tools can do."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from workbench.agents.partial_draft import partial_draft
from workbench.agents.project import Project
from workbench.agents.task import Checks, ExamplePort, Probe, StepEdit, Subject, source_of
from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.model.calls import Call
from workbench.model.launches import Launch
from workbench.model.plans import plan_text
from workbench.model.reports import Report
from workbench.pipeline import plan_steps
from workbench.pipeline.checks import Depth, judge_rust
from workbench.pipeline.drafting import draft_by_rules, run_rules
from workbench.workspace.history import Author
from workbench.workspace.launch_lists import Example, only
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.plan.steps import steps_of
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace


def subject_of(workspace: Workspace, status: KernelStatus, examples: Sequence[Example]) -> Subject:
    assert status.facts is not None
    files, others = status.snapshot, _others_of_its_kind(workspace, status.kernel)
    report = status.report if status.finding else None
    if status.finding and isinstance(status, OperatorStatus):
        report = status.finding.report  # its Rust cannot mend what its kernels hold against it
    uses = status.uses if isinstance(status, OperatorStatus) else {}
    return Subject(
        status.facts,
        only(Launch, examples),
        files.rust,
        files.plan or "",
        report,
        files.conversation,
        workspace.instructions,
        [
            ExamplePort(source_of(other.facts), other.snapshot.rust)
            for other in others
            if other.verdict == "passed" and other.facts and other.snapshot.rust
        ],
        calls=only(Call, examples),
        kernels=[(facts, use) for name, use in uses.items() if (facts := status.kernels[name].facts)],
        project=Project(status.facts, workspace.root),
        approved={other.kernel: other.snapshot.rust or "" for other in others if _has_approved_rust(other)},
        steps=_steps_text(status),
        kernel_ports={name: status.kernels[name].snapshot.rust or "" for name in uses},
    )


def refused(subject: Subject, refusal: str, job: Job) -> Subject:
    """With the rules' reason, and as much of a draft as they can make."""
    if subject.is_operator:
        return replace(subject, refusal=refusal)
    # What a block owns cannot be proved of a kernel that lacks statements.
    plan = 'form = "literal"'
    rest = partial_draft(subject.facts, lambda facts: run_rules(facts, subject.launches, plan), job)
    return replace(subject, refusal=refusal, partial=rest)


def checks_of(
    workspace: Workspace, status: KernelStatus, examples: Sequence[Example], author: Author, job: Job
) -> Checks:
    def judge(rust: str, timing: bool = False) -> Report:
        return judge_rust(workspace, status, examples, Depth(timing=timing), job, rust)

    def try_launch(launch: Launch) -> str | None:
        report = judge_rust(workspace, status, [launch], Depth(quick=True), job)
        built = report.checks["cargo"] == "passed"
        return None if built and report.verdict not in ("original-fails", "unchecked") else report.message

    def run(rust: str, probe: Probe) -> str:
        from workbench.pipeline import probing  # NumPy is slow to import

        return probing.run(workspace, status, rust, probe, job)

    def edit_step(edit: StepEdit) -> str:
        where = workspace, status.kernel, author
        if edit.action == "add":
            plan_steps.add(*where, edit.wording, edit.number or None, edit.lines)
        elif edit.action == "revise":
            plan_steps.revise(*where, edit.number, edit.wording)
        elif edit.action == "finish":
            plan_steps.finish(*where, edit.number)
        else:
            plan_steps.withdraw(*where, edit.number)
        return _steps_text(workspace.status(status.kernel))

    redraft = partial(draft_by_rules, status, examples)
    return Checks(judge, redraft, partial(judge, timing=True), try_launch, run, edit_step)


def _steps_text(status: KernelStatus) -> str:
    """Without the checks' findings, which reach an agent only with the contents of arrays withheld."""
    return plan_text(replace(step, findings=()) for step in steps_of(status))


def _others_of_its_kind(workspace: Workspace, but: str) -> list[KernelStatus]:
    others = []
    for name in workspace.operators() if workspace.is_operator(but) else workspace.kernels():
        with contextlib.suppress(BadInput):
            others += [workspace.status(name)] * (name != but)
    return others


def _has_approved_rust(status: KernelStatus) -> bool:
    """Its source need not be loaded to tell."""
    approval = status.snapshot.record.approvals.get("verify")
    return bool(approval and not approval.reason and approval.basis.rust == status.basis.rust)
