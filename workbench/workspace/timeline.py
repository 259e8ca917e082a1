"""One kernel's history: its commits, what each changed, and the way back."""

from dataclasses import replace

from workbench.base.errors import BadInput
from workbench.workspace.history import Commit, person
from workbench.workspace.layout import PARTS
from workbench.workspace.records import STEPS
from workbench.workspace.store import Snapshot
from workbench.workspace.workspace import Workspace

_APPROVALS = {f"Approve {step}" for step in STEPS}


def commits(workspace: Workspace, kernel: str) -> list[Commit]:
    """Newest first, with subjects that leave out the kernel's name."""
    store = workspace.store(kernel)
    store.notice_edits()
    log = workspace.history.log([store.layout.relative(part) for part in PARTS])
    return [replace(each, subject=each.subject.removeprefix(f"{store.layout.name}: ")) for each in log]


def files_at(workspace: Workspace, kernel: str, commit: Commit | None) -> Snapshot:
    """None is the time before the first commit."""
    store = workspace.store(kernel)
    layout = store.layout
    if commit is None:
        return store.blank()
    texts = workspace.history.read(commit.id, [layout.relative(part) for part in PARTS])
    return Snapshot(layout, {part: texts[layout.relative(part)] for part in PARTS})


def files_when_approved(workspace: Workspace, kernel: str) -> Snapshot | None:
    """None where the history lacks that approval, as a clone's does."""
    approvals = workspace.store(kernel).read().record.approvals
    for commit in (each for each in commits(workspace, kernel) if each.subject in _APPROVALS):
        if (then := files_at(workspace, kernel, commit)).record.approvals == approvals:
            return then
    return None


def rewind(workspace: Workspace, kernel: str, commit: Commit, subject: str | None = None) -> None:
    """Restores code, plan, launches, approvals and conversation together, as a new commit."""
    store = workspace.store(kernel)
    then = files_at(workspace, kernel, commit)
    then.check_readable()
    with store.changing() as now:
        # What was spent stays spent.
        record = replace(then.record, usage=now.record.usage, model_tried=now.record.model_tried)
        subject = subject or f"Rewind to {commit.id[:7]} ({commit.subject})"
        store.save(now, then.texts, subject, person(), record=record, rewound_to=commit.id)


def undo(workspace: Workspace, kernel: str) -> Commit:
    """Takes back the last act of a person or a model, with the drafts that followed; returns that act."""
    with workspace.store(kernel).changing() as now:
        log = commits(workspace, kernel)
        positions = {commit.id: index for index, commit in enumerate(log)}
        index = 0
        while index + 1 < len(log):
            commit, earlier = log[index], log[index + 1]
            if commit.subject.startswith("Undo: ") and commit.rewound_to in positions:
                index = positions[commit.rewound_to]
            elif commit.author.kind == "rules" or _is_as_now(files_at(workspace, kernel, earlier), now):
                index += 1
            else:
                rewind(workspace, kernel, earlier, f"Undo: {commit.subject}")
                return commit
        raise BadInput(f"There is nothing to undo for this {now.layout.noun}.")


def _is_as_now(then: Snapshot, now: Snapshot) -> bool:
    """True of the time before an edit that was taken back by hand, which leaves nothing to undo."""
    same_files = {**then.texts, "record": None} == {**now.texts, "record": None}
    return same_files and then.record.approvals == now.record.approvals
