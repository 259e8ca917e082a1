"""What a person does to a port. An act names the texts that were shown, and fails if they changed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import cast

from workbench.agents.conversation import acceptance, rejection
from workbench.base.errors import BadInput, TileportError
from workbench.pipeline import plan_steps
from workbench.pipeline.checks import examples_of
from workbench.pipeline.drafting import lacking_change
from workbench.workspace import records
from workbench.workspace.approved_python import with_python
from workbench.workspace.diffs import apply_hunks, hunks, merge
from workbench.workspace.files import digest, write_text
from workbench.workspace.history import Author, person
from workbench.workspace.launch_lists import with_calls_replaced
from workbench.workspace.layout import INSTRUCTIONS, STEP, Editable, Part
from workbench.workspace.records import STEPS, Approval, Proposal, Step
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import Outdated, Snapshot
from workbench.workspace.workspace import Workspace


def approve(workspace: Workspace, shown: KernelStatus, step: Step = "verify", reason: str = "") -> None:
    """Approves a step, and those before it that are not yet approved."""
    store, author = workspace.store(shown.kernel), person()
    # A watcher can miss a save, so the source is read again too.
    workspace.analyse(shown.kernel)
    workspace.migrate(shown.kernel)
    with store.changing() as now:
        status = workspace.status(shown.kernel)
        if changes := status.changes_since(shown.basis):
            raise Outdated(changes)
        is_of_a_draft = step != "analyse" and status.snapshot.draft is not None
        if is_of_a_draft and (lack := lacking_change(status, examples_of(status))):
            raise BadInput(lack)
        moment = datetime.now(UTC).isoformat(timespec="seconds")
        approvals = dict(now.record.approvals)
        for each in STEPS[: STEPS.index(step) + 1]:
            passed = status.steps[each].progress == "passed"
            if status.steps[each].approved or status.steps[each].waits:
                continue
            if not passed and not reason.strip():
                raise BadInput(
                    f"The {each} stage has not passed.", "Give a reason to approve it all the same."
                )
            approvals[each] = Approval(
                status.basis.for_step(each), author.name, moment, "" if passed else reason
            )
        message = f"Approve {step}\n\nVerdict: {status.verdict}" + (f"\nReason: {reason}" if reason else "")
        steps: dict[Part, str | None] = {"steps": plan_steps.stored(now.step_notes.settled())}
        record = with_python(replace(now.record, approvals=approvals), status)
        store.save(now, {} if step == "analyse" else steps, message, author, record=record)


def approve_afresh(
    workspace: Workspace, shown: Sequence[KernelStatus], step: Step = "verify", reason: str = ""
) -> None:
    """For a workspace that has been open for long. A kernel that cannot be approved stops no other."""
    if step == "verify":
        workspace.reload()
    refusals = []
    for status in shown:
        try:
            approve(workspace, status, step, reason)
        except TileportError as refusal:
            refusals.append(refusal if len(shown) == 1 else BadInput(f"{status.kernel}: {refusal}"))
    if refusals:
        raise refusals[0]


def save_text(workspace: Workspace, kernel: str, part: str, base: str, text: str) -> bool:
    """Stores an edit of anything that a person can edit. False if it conflicts with what is on disk."""
    if part == "instructions":
        save_instructions(workspace, text)
    elif part == "proposal":
        revise(workspace, kernel, text)
    else:
        try:
            if part.startswith(STEP):
                plan_steps.save_edit(workspace, kernel, part.removeprefix(STEP), base, text)
            else:
                save_edit(workspace, kernel, cast(Editable, part), base, text)
        except Outdated:
            return False
    return True


def save_edit(workspace: Workspace, kernel: str, part: Editable, base: str, text: str) -> None:
    """`base` is the text that the edit began from. What was saved since is merged in if it can be."""
    store = workspace.store(kernel)
    label = store.layout.label(part)
    with store.changing() as now:
        merged = merge(base, now.texts[part] or "", text)
        if merged.conflicts:
            raise Outdated(label)
        store.save(now, {part: merged.text}, f"Edit the {label}", person())


def save_instructions(workspace: Workspace, text: str) -> None:
    write_text(workspace.root / INSTRUCTIONS, text)
    workspace.history.commit({INSTRUCTIONS: text}, "Edit the standing instructions", person())


def offer(workspace: Workspace, kernel: str, proposal: Proposal) -> None:
    """Keeps a tool's change as the proposal."""
    store, author = workspace.store(kernel), Author(proposal.author, proposal.name)
    with store.changing() as now:
        store.save(now, {"proposal": records.dump(proposal)}, f"Propose: {proposal.title}", author)


def accept(workspace: Workspace, kernel: str, shown: Proposal, chosen: Collection[int] | None = None) -> None:
    """`chosen` indexes `hunks(shown.base, shown.rust)`; None takes them all."""
    store = workspace.store(kernel)
    count = len(hunks(shown.base, shown.rust))
    whole = chosen is None or len(chosen) == count
    with store.changing() as now:
        _check_waiting(now, shown)
        if shown.plan is not None and shown.basis and shown.basis.plan != digest(now.plan):
            raise BadInput(
                "The plan has changed since, and this proposal would write over it.",
                "Reject it and ask again.",
            )
        merged = merge(
            shown.base,
            now.rust or "",
            apply_hunks(shown.base, shown.rust, chosen or ()) if not whole else shown.rust,
        )
        if merged.conflicts:
            raise BadInput(
                "The Rust has since been edited in the lines that this proposal changes.",
                "Leave those hunks out, or reject it and ask again.",
            )
        changes: dict[Part, str | None] = {"rust": merged.text, "proposal": None}
        if shown.plan is not None:
            changes["plan"] = shown.plan
        if shown.calls:
            changes["launches"] = with_calls_replaced(now, shown.calls)
        if shown.draft:
            changes["draft"] = records.dump(shown.draft)
        if shown.author == "model":
            changes["conversation"] = now.with_turns(acceptance())
        by_rules = shown.draft is not None and merged.text == shown.draft.rust
        author = person() if shown.author == "rules" else Author(shown.author, shown.name)
        part = "" if whole else f"\n\nTook {len(chosen or ())} of {count} hunks."
        store.save(
            now,
            changes,
            f"Accept: {shown.title}{part}",
            author,
            credit="rules" if by_rules else None,
            plan_credit="rules" if shown.plan_by_rules else None,
        )


def reject(workspace: Workspace, kernel: str, shown: Proposal, note: str = "") -> None:
    store = workspace.store(kernel)
    with store.changing() as now:
        _check_waiting(now, shown)
        turn = rejection(note)
        changes: dict[Part, str | None] = {"proposal": None, "conversation": now.with_turns(turn)}
        if shown.author == "rules" and shown.draft:
            # The draft becomes the base of later merges, so that the same change is not offered again.
            changes["draft"] = records.dump(shown.draft)
        store.save(now, changes, f"Reject: {shown.title}\n\n{turn.text}", person())


def revise(workspace: Workspace, kernel: str, rust: str) -> None:
    """Replaces the proposal's text with a person's version of it, which nothing has checked."""
    store, author = workspace.store(kernel), person()
    with store.changing() as now:
        if (shown := now.proposal) is None:
            raise BadInput(
                "The proposal no longer waits for review.", "Copy what you need, and edit the Rust."
            )
        kind = "rules" if shown.author == "rules" else author.kind
        revised = replace(
            shown,
            author=kind,
            name=author.name,
            rust=rust,
            verdict="",
            message="",
            new_unsafe=(),
            conflicts=(),
        )
        store.save(now, {"proposal": records.dump(revised)}, f"Edit the proposal: {shown.title}", author)


def _check_waiting(now: Snapshot, shown: Proposal) -> None:
    if now.proposal != shown:
        raise Outdated("proposal")
