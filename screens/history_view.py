"""One kernel's commits, each with what it changed."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from screens.content.changes import diff_rows
from screens.dialogs import Question, View
from screens.engine import Engine
from screens.rows import Row, fitted, heading, paragraph, row
from screens.syntax import LanguageName
from screens.widgets.line_list import LineList
from workbench.workspace import timeline
from workbench.workspace.history import Commit
from workbench.workspace.layout import Editable
from workbench.workspace.store import EDITABLE_LABELS, Snapshot

_LANGUAGES: dict[Editable, LanguageName] = {"rust": "rust", "plan": "toml", "launches": "json"}
_AUTHOR_STYLES = {"rules": "dim", "model": "keyword", "person": "accent"}


class HistoryView(View):
    """Answers with the commit to rewind to."""

    AUTO_FOCUS = "#commits"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab,shift+tab", "app.focus_next")]

    def __init__(self, engine: Engine, kernel: str, commits: Sequence[Commit]) -> None:
        hints = [("enter", "rewind to here"), ("tab", "scroll the changes")]
        super().__init__(f"History of {kernel}", lambda width: self._changes, hints)
        self._engine, self._kernel, self._commits = engine, kernel, commits
        self._changes: list[Row] = []
        self.commits = LineList("commits", [_commit_row(each) for each in commits], always_show_cursor=True)
        self.commits.when_moved, self.commits.when_chosen = lambda source: self._load(), self.choose
        for view, title in ((self.commits, "Commits"), (self.body, "Changes")):
            view.frame(True)
            view.entitle(title)

    def panes(self) -> ComposeResult:
        yield self.commits
        yield self.body

    def on_mount(self) -> None:
        self._load()

    def choose(self, source: LineList) -> None:
        commit = self._commits[self.commits.cursor]
        rows = [
            row(f"{commit.id[:7]} {commit.subject}"),
            row(("Code, plan, launches, approvals and conversation go back together. u undoes it.", "dim")),
        ]
        self.app.push_screen(
            Question("Rewind?", rows, [("y", "rewind")]), lambda key: self._rewind(commit, key)
        )

    def _rewind(self, commit: Commit, key: str | None) -> None:
        if key:
            self.answer(commit)

    def _load(self) -> None:
        index = self.commits.cursor
        parent = self._commits[index + 1] if index + 1 < len(self._commits) else None
        files_at: Callable[[Commit | None], Snapshot] = partial(
            timeline.files_at, self._engine.workspace, self._kernel
        )

        def read() -> tuple[Snapshot, Snapshot] | None:
            return (
                (files_at(parent), files_at(self._commits[index])) if index == self.commits.cursor else None
            )

        def show(files: tuple[Snapshot, Snapshot] | None) -> None:
            if files and index == self.commits.cursor and self.is_attached:
                self._changes = _change_rows(self._commits[index], *files)
                self.body.show(self._changes, cursor=0)

        self._engine.do(read, show)


def _commit_row(commit: Commit) -> Row:
    author = commit.author
    who = fitted(author.name if author.kind != "model" else f"model {author.name}", 14)
    when = time.strftime("%d %b %H:%M", time.localtime(commit.time))
    return row(
        (f"{commit.id[:7]} {when} ", "dim"), (who, _AUTHOR_STYLES.get(author.kind, "")), f" {commit.subject}"
    )


def _change_rows(commit: Commit, before: Snapshot, after: Snapshot) -> list[Row]:
    rows = [row((commit.subject, "bold")), *(paragraph(commit.body) if commit.body else [])]
    for part, language in _LANGUAGES.items():
        if changes := diff_rows(before.texts[part] or "", after.texts[part] or "", language):
            rows += [Row(), heading(EDITABLE_LABELS[part].capitalize()), *changes]
    for turn in after.conversation[len(before.conversation) :]:
        rows += [Row(), heading(turn.speaker.capitalize()), *paragraph(turn.text, indent=2)]
    if after.proposal and after.proposal != before.proposal:
        rows += [Row(), heading("Proposed"), *diff_rows(after.proposal.base, after.proposal.rust, "rust")]
    if len(rows) == 1:
        rows += [Row(), row(("The Rust, the plan and the launches stayed as they were.", "dim"))]
    return rows
