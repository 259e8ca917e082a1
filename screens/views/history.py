"""One kernel's commits, each with what it changed."""

import time
from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from screens.engine import Engine
from screens.text.diff import diff_rows
from screens.text.rows import Row, fitted, heading, paragraph, row
from screens.text.staleness import file_rows
from screens.views.dialogs import FullView, QuestionDialog
from screens.widgets.line_list import LineList
from workbench.workspace import timeline
from workbench.workspace.history import Commit
from workbench.workspace.store import Snapshot

_AUTHOR_STYLES = {"rules": "dim", "model": "keyword", "person": "accent"}


class HistoryView(FullView):
    """A kernel's commits above what each changed. It answers with the commit to rewind to."""

    AUTO_FOCUS = "#commits"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab,shift+tab", "app.focus_next")]

    def __init__(self, engine: Engine, kernel: str, commits: Sequence[Commit]) -> None:
        super().__init__(f"History of {kernel}", lambda width: self._changes)
        self.hints = [("enter", "rewind to here"), ("tab", "scroll the changes")]
        self._engine, self._kernel, self._commits = engine, kernel, commits
        self._changes: list[Row] = []
        self.commits = LineList("commits", [_commit_row(each) for each in commits], always_show_cursor=True)
        self.commits.when_moved, self.commits.when_chosen = self._load, self.choose
        self.lists = [self.commits, self.body]
        for view, title in zip(self.lists, ("Commits", "Changes"), strict=True):
            view.frame(True)
            view.title = title

    def on_mount(self) -> None:
        self._load()

    def choose(self) -> None:
        commit = self._commits[self.commits.cursor]
        scope = "Code, plan, launches, approvals and conversation go back together. u undoes it."
        rows = [row(f"{commit.id[:7]} {commit.subject}"), row((scope, "dim"))]
        QuestionDialog("Rewind?", rows, [("y", "rewind")]).open(self.app, lambda key: self.answer(commit))

    def _load(self) -> None:
        index = self.commits.cursor
        parent = self._commits[index + 1] if index + 1 < len(self._commits) else None

        def read() -> list[Snapshot]:
            wanted = (parent, self._commits[index]) if index == self.commits.cursor else ()
            return [timeline.files_at(self._engine.workspace, self._kernel, each) for each in wanted]

        def show(files: list[Snapshot]) -> None:
            if files and index == self.commits.cursor and self.is_attached:
                self._changes = _change_rows(self._commits[index], *files)
                self.body.show(self._changes, cursor=0)

        self._engine.do(read, show)


def _commit_row(commit: Commit) -> Row:
    author = commit.author
    who = fitted(author.name if author.kind != "model" else f"model {author.name}", 14)
    when = time.strftime("%d %b %H:%M", time.localtime(commit.time))
    style = _AUTHOR_STYLES.get(author.kind, "")
    return row((f"{commit.id[:7]} {when} ", "dim"), (who, style), f" {commit.subject}")


def _change_rows(commit: Commit, before: Snapshot, after: Snapshot) -> list[Row]:
    rows = [row((commit.subject, "bold")), *(paragraph(commit.body) if commit.body else [])]
    rows += file_rows(before, after)
    for key, note in after.step_notes.notes.items():
        if (words := note.wording) != before.step_notes.of(key).wording:
            said = filter(None, (words.title, words.what, *words.choices, *words.risks))
            rows += [Row(), heading("Step"), *paragraph("\n".join(said), indent=2)]
    for turn in after.conversation[len(before.conversation) :]:
        rows += [Row(), heading(turn.speaker.capitalize()), *paragraph(turn.text, indent=2)]
    if after.proposal and after.proposal != before.proposal:
        rows += [Row(), heading("Proposed"), *diff_rows(after.proposal.base, after.proposal.rust, "rust")]
    if len(rows) == 1:
        rows += [
            Row(),
            row((f"The Rust, the plan and the {after.layout.examples} stayed as they were.", "dim")),
        ]
    return rows
