"""Keeps what comes of an agent's task: when it ends, when it is stopped, and when it is taken up again."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.agents.conversation import Turn, diff_of
from workbench.agents.desk import BEYOND_THE_AGENT
from workbench.agents.secrets import redact
from workbench.agents.task import JudgedChange
from workbench.agents.usage import Usage
from workbench.base.text import saved_like, sendable
from workbench.pipeline.drafting import stored_draft
from workbench.workspace import records
from workbench.workspace.diffs import merge
from workbench.workspace.history import Author
from workbench.workspace.journal import AgentTask, Journal
from workbench.workspace.layout import Part
from workbench.workspace.records import Proposal
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import KernelStore, Snapshot

MERGED = "The engineer has changed the Rust, and your working copy has that change now."

_TITLE_LENGTH = 60
_NOT_PROPOSED = "That change is only here, since a proposal that has passed still waits."


def keep(
    store: KernelStore,
    status: KernelStatus,
    author: Author,
    title: str,
    turns: Sequence[Turn],
    change: JudgedChange | None = None,
    *,
    spent: Usage | None = None,
    apply: bool = False,
    tried: str = "",
) -> None:
    """In one commit. The change becomes the proposal, or with `apply` the Rust."""
    title = redact(" ".join(title.split()))
    title = title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1] + "…"
    with store.changing() as now:
        if change and not apply and _is_worse(change, now):
            change, turns = None, [*turns, Turn("tileport", _NOT_PROPOSED)]
        portable = (replace(turn, text=status.without_paths(turn.text)) for turn in turns)
        changes: dict[Part, str | None] = {"conversation": now.with_turns(*portable)} if turns else {}
        subject = f"Reply: {title}" if turns else f"Count what was spent on: {title}"
        if change and apply and now.rust == status.snapshot.rust:
            changes["rust"], subject = change.rust, title
        elif change:
            changes["proposal"] = records.dump(_proposal(status, change, author, title))
            subject = f"Propose: {title}"
        usage = now.record.usage + (spent or Usage())
        record = replace(now.record, usage=usage, model_tried=tried or now.record.model_tried)
        store.save(now, changes, subject, author, record=record)


def set_aside(store: KernelStore, status: KernelStatus, journal: Journal, why: str) -> None:
    """Moves an unfinished task into the conversation, with its working copy as a diff."""
    if task := journal.unfinished():
        state = task.state
        diff = diff_of(task.rust or "\n", state.rust) if state.rust else ""
        turns = [
            *[Turn("engineer", redact(task.text))] * bool(task.text),
            *state.turns,
            Turn("tileport", why, diff),
        ]
        spent = None if task.session else state.usage - task.billed
        keep(store, status, Author("model", task.by), "A task that was not finished", turns, spent=spent)
        journal.write(replace(task, is_done=True))


def follow_edits(task: AgentTask, status: KernelStatus) -> bool:
    """Merges what the engineer has changed since into the working copy. False if the two conflict."""
    rust, plan, state = status.snapshot.rust or "", status.snapshot.plan or "", task.state
    if state.plan is not None and (rust, plan) != (task.rust, task.plan):
        return False
    if state.rust is not None and rust != task.rust:
        merged = merge(task.rust, rust, state.rust)
        if merged.conflicts:
            return False
        state.rust = merged.text
    if state.passed and (rust, plan) != (task.rust, task.plan):
        merged = merge(task.rust, rust, state.passed[0])
        state.passed = None if merged.conflicts or state.passed[1] else (merged.text, None)
    if rust != task.rust and not task.session:
        state.news += sendable(f"{MERGED}\n{diff_of(task.rust, rust)}\n")
    task.rust, task.plan = rust, plan
    return True


def _is_worse(change: JudgedChange, files: Snapshot) -> bool:
    """Than the proposal that waits."""
    waiting, has_failed = files.proposal, change.report.verdict not in ("passed", *BEYOND_THE_AGENT)
    return bool(has_failed and waiting and waiting.verdict == "passed" and waiting.base == files.rust)


def _proposal(status: KernelStatus, offered: JudgedChange, author: Author, title: str) -> Proposal:
    files = status.snapshot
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
