"""Asks the agents about a kernel or an operator, and keeps what they said, spent and proposed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from workbench.agents.faults import required_model
from workbench.agents.partial_draft import partial_draft
from workbench.agents.task import Checks, ExamplePort, Subject, TaskResult, source_of
from workbench.base.errors import BadInput, Unsupported
from workbench.base.jobs import Job
from workbench.base.settings import Role
from workbench.model.calls import Call
from workbench.model.launches import Launch
from workbench.model.reports import Report
from workbench.pipeline.checks import Depth, examples_of, judge_rust
from workbench.pipeline.drafting import draft_by_rules, run_rules, stored_draft
from workbench.workspace import records
from workbench.workspace.diffs import merge, saved_like
from workbench.workspace.files import digest
from workbench.workspace.history import Author
from workbench.workspace.launch_lists import Example, only
from workbench.workspace.layout import Part
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.records import Proposal, Step
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from workbench.agents.agents import Agents

Unprompted = Literal["draft", "repair"]
Request = Literal["reprompt", "ask", "explain", "repair", "tune", "launches", "grid"]

_ROLES: dict[Request | Unprompted, Role] = {
    "draft": "translator",
    "reprompt": "translator",
    "ask": "analyst",
    "explain": "analyst",
    "repair": "repairer",
    "tune": "tuner",
    "launches": "analyst",
    "grid": "analyst",
}
_TITLES: dict[Request, str] = {
    "reprompt": "Change the port",
    "ask": "Answer a question",
    "explain": "Explain the Python",
    "repair": "Repair the Rust",
    "tune": "Make the port faster",
    "launches": "Suggest launches",
    "grid": "Work out the grid in the launcher",
}
_TITLE_LENGTH = 60


def consult(
    workspace: Workspace, kernel: str, request: Request, text: str, step: Step, job: Job
) -> TaskResult:
    """Does what a person asked. A change is kept as the kernel's proposal, and the Rust stays as it is."""

    required_model(workspace.settings, _ROLES[request])
    workspace.store(kernel).notice_edits()
    workspace.analyse(kernel, job)
    status = workspace.status(kernel)
    examples = examples_of(status)
    subject, checks = _subject(workspace, status, examples), _checks(workspace, status, examples, job)
    agents = _agents(workspace)
    if request == "reprompt":
        result = agents.reprompt(subject, text, checks, job, step)
    elif request == "ask":
        result = agents.ask(subject, text, job)
    elif request == "explain":
        result = agents.explain(subject, job)
    elif request == "tune":
        result = agents.tune(subject, checks, job)
    elif request == "launches":
        result = agents.suggest_launches(subject, checks, job)
    elif request == "grid":
        result = agents.propose_grid(subject, checks, job)
    elif subject.rust is None:
        result = agents.draft(_refused(subject, status.message, job), checks, job)
    else:
        result = agents.repair(subject, checks, job)
    _keep(workspace, status, result, request, " ".join(text.split()) or _TITLES[request], apply=False)
    if result.launches:
        workspace.add_examples(kernel, result.launches, again=True, author=_author(workspace, request))
    return result


def unprompted(
    workspace: Workspace,
    status: KernelStatus,
    task: Unprompted,
    examples: Sequence[Example],
    refusal: Unsupported | None,
    job: Job,
    *,
    attended: bool,
) -> list[str]:
    """Has a model draft or repair Rust that nobody has edited, if one is set; returns notes to show."""
    demanded = task == "draft" and refusal is None
    model = workspace.settings.model_for(_ROLES[task])
    attempt = digest(repr((model, task, status.basis.for_step("generate"))))
    if (attended or not demanded) and (model is None or status.snapshot.record.model_tried == attempt):
        return []
    subject = _subject(workspace, status, examples)
    checks, agents = _checks(workspace, status, examples, job), _agents(workspace)
    if task == "draft":
        blank = replace(subject, rust=None, report=None)
        result = agents.draft(_refused(blank, str(refusal), job) if refusal else blank, checks, job)
    else:
        result = agents.repair(subject, checks, job)
    passed = result.proposal is not None and result.proposal.passed
    apply = status.snapshot.rust is None or (passed and (demanded or not attended))
    title = f"{task.capitalize()} the Rust"
    _keep(
        workspace,
        status,
        result,
        task,
        title,
        apply=apply,
        tried=attempt if result.usage.reply_tokens else "",
    )
    if result.proposal and not apply:
        return [f"A model's {task} ({result.proposal.report.verdict}) waits for review in the workbench."]
    return [f"The model's {task} did not succeed: {result.problem}"] if result.problem else []


def _refused(subject: Subject, refusal: str, job: Job) -> Subject:
    if subject.is_operator:
        return replace(subject, refusal=refusal)
    # What a block owns cannot be proved of a kernel that lacks statements.
    plan = 'form = "literal"'
    rest = partial_draft(subject.facts, lambda facts: run_rules(facts, subject.launches, plan), job)
    return replace(subject, refusal=refusal, partial=rest)


def _keep(
    workspace: Workspace,
    status: KernelStatus,
    result: TaskResult,
    task: Request | Unprompted,
    title: str,
    *,
    apply: bool,
    tried: str = "",
) -> None:
    author = _author(workspace, task)
    title = title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1] + "…"
    store = workspace.store(status.kernel)
    with store.changing() as now:
        turns = (replace(turn, text=status.without_paths(turn.text)) for turn in result.turns)
        changes: dict[Part, str | None] = {"conversation": now.with_turns(*turns)}
        subject = f"Reply: {title}"
        if result.proposal and apply and now.rust == status.snapshot.rust:
            changes["rust"], subject = result.proposal.rust, title
        elif result.proposal:
            changes["proposal"] = records.dump(_proposal(status, result, author, title))
            subject = f"Propose: {title}"
        usage = now.record.usage + result.usage
        record = replace(now.record, usage=usage, model_tried=tried or now.record.model_tried)
        store.save(now, changes, subject, author, record=record)


def _author(workspace: Workspace, task: Request | Unprompted) -> Author:
    return Author("model", workspace.settings.model_for(_ROLES[task]) or "model")


def _proposal(status: KernelStatus, result: TaskResult, author: Author, title: str) -> Proposal:
    offered, files = result.proposal, status.snapshot
    assert offered is not None
    proposal = Proposal(
        author.kind,
        author.name,
        title,
        files.rust or "",
        saved_like(files.rust or "", offered.rust),
        offered.plan,
        stored_draft(offered.draft, status, offered.plan, offered.plan or "") if offered.draft else None,
        offered.report.verdict,
        status.without_paths(offered.report.message),
        tuple(f"line {use.line}: {use.text}" for use in offered.new_unsafe),
        basis=status.basis,
    )
    if offered.draft and files.draft and files.rust not in (None, files.draft.rust):
        # The rules drafted from the model's plan, and know nothing of the edits that the Rust has.
        merged = merge(files.draft.rust, proposal.base, offered.rust)
        return replace(proposal, rust=merged.text, conflicts=merged.conflicts, verdict="", message="")
    return proposal


def _agents(workspace: Workspace) -> "Agents":
    from workbench.agents.agents import Agents  # slow to import, and most runs ask no model

    return Agents(workspace.settings)


def _subject(workspace: Workspace, status: KernelStatus, examples: Sequence[Example]) -> Subject:
    assert status.facts is not None
    files = status.snapshot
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
        _passed_ports(workspace, status.kernel),
        calls=only(Call, examples),
        kernels=[(facts, use) for name, use in uses.items() if (facts := status.kernels[name].facts)],
    )


def _passed_ports(workspace: Workspace, but: str) -> list[ExamplePort]:
    """The others of its kind."""
    examples = []
    for kernel in workspace.operators() if workspace.is_operator(but) else workspace.kernels():
        try:
            other = workspace.status(kernel)
        except BadInput:
            continue
        if kernel != but and other.verdict == "passed" and other.facts and other.snapshot.rust:
            examples.append(ExamplePort(source_of(other.facts), other.snapshot.rust))
    return examples


def _checks(workspace: Workspace, status: KernelStatus, examples: Sequence[Example], job: Job) -> Checks:
    def judge(rust: str, timing: bool = False) -> Report:
        return judge_rust(workspace, status, examples, Depth(timing=timing), job, rust)

    def try_launch(launch: Launch) -> str | None:
        report = judge_rust(workspace, status, [launch], Depth(quick=True), job)
        built = report.checks["cargo"] == "passed"
        return None if built and report.verdict not in ("original-fails", "unchecked") else report.message

    return Checks(judge, partial(draft_by_rules, status, examples), partial(judge, timing=True), try_launch)
