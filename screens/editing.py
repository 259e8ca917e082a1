"""Editing the Rust, the plan, the launches, a proposal or the instructions, in place or in $EDITOR."""

import os
import shlex
import subprocess
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from textual.app import SuspendNotSupported
from textual.message import Message

from screens.bookmark import OpenEdit
from screens.content.output import Jump
from screens.dialogs import Question
from screens.panes import Panes
from screens.rows import row, visible
from screens.syntax import LanguageName
from screens.widgets.bar import Hint
from workbench.errors import BadInput
from workbench.workspace.files import read_text, write_text
from workbench.workspace.layout import INSTRUCTIONS, Editable

if TYPE_CHECKING:
    from screens.widgets.editor import Editor

_LANGUAGES: dict[str, LanguageName | None] = {
    "rust": "rust",
    "proposal": "rust",
    "plan": "toml",
    "launches": "json",
    "instructions": None,
}
_PART_OF_STEP = {"analyse": "launches", "plan": "plan"}
_EDITORS_THAT_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "joe")


class Editing(Panes):
    """While `place.edit` is set, an editor stands in the Rust pane's place."""

    editor: "Editor | None" = None
    _saves_under_way = 0

    def hints(self) -> list[Hint]:
        if self.place.edit is None:
            return super().hints()
        return [
            ("ctrl+s", "save and check"),
            ("esc", "close"),
            ("shift+tab", "other panes"),
            ("ctrl+z", "undo"),
        ]

    def last_hints(self) -> list[Hint]:
        return [("f1", "help"), ("ctrl+q", "quit")] if self.place.edit else super().last_hints()

    def renew(self, changed: set[str]) -> None:
        super().renew(changed)
        edit = self.place.edit
        if edit and self.editor is None and (self.status or self.board.opened):
            self._open_editor(edit)

    def jump(self, target: Jump) -> None:
        super().jump(target)
        if self.editor and target.rust_line and self.place.edit and self.place.edit.part == "rust":
            self.editor.go_to_line(target.rust_line)

    def _has_kernel_to_edit(self) -> bool:
        """The bars can show a kernel a moment before the panes do, and what follows `e` is meant as text."""
        if self.status is None:
            self.renew({self.place.kernel})
        return self.status is not None

    def action_edit(self, part: str = "", line: int = 0) -> None:
        part = part or self._part_in_view()
        if not self._has_kernel_to_edit():
            return
        text = None if part == "python" else self._text_of(part)
        # The editor would change such text in ways that nobody asked for.
        if text is None or any(visible(cell) != cell for cell in text.replace("\r\n", "\n").split("\t")):
            self.action_edit_outside(part)
        else:
            self._open_editor(OpenEdit(self.place.kernel, part, text, text, line or self._line_in(part)))

    def action_edit_outside(self, part: str = "") -> None:
        part = part or self._part_in_view()
        status = self.status if self._has_kernel_to_edit() else None
        if status is None or (part == "python" and not self.code.file):
            return
        layout = status.snapshot.layout
        paths = {
            "python": Path(self.code.file),
            "proposal": layout.finding.with_name("proposal.rs"),
            "instructions": layout.root / INSTRUCTIONS,
        }
        path = paths.get(part) or layout.path(cast(Editable, part))
        with self.board.reporting(status.kernel):
            before = "" if part == "python" else self._text_of(part)
            if part == "proposal" or not path.exists():
                write_text(path, before)
            self._run_editor(path, self._line_in(part))
            after = read_text(path) or ""
            if part in ("proposal", "instructions") and after != before:
                self.engine.do(
                    partial(self._store, OpenEdit(status.kernel, part, before, after)), kernel=status.kernel
                )
            elif part != "python" and after != before:
                # On NFS, the watcher hears of no save.
                self.engine.do(self.engine.workspace.store(status.kernel).notice_edits)

    def action_save(self, close: bool = False, overwrite: bool = False) -> None:
        if (edit := self.current_edit()) is None:
            return
        text, on_disk = edit.text, self._text_of(edit.part) if overwrite else None

        def save() -> bool:
            # The base is read and moved in turn, since an earlier save may still be under way.
            base = edit.base if on_disk is None else on_disk
            if done := self._store(OpenEdit(edit.kernel, edit.part, base, text)):
                edit.base = text
            return done

        def saved(done: bool) -> None:
            if not done:
                rows = [
                    row("The same lines were changed on disk meanwhile. That version stays in the history.")
                ]
                question = Question("Save over it?", rows, [("y", "save mine")])
                self.app.push_screen(question, lambda key: self.action_save(close, True) if key else None)
                return
            if close and self.place.edit is edit:
                self._close_editor()
            self._name_editor()

        def ended(_: None) -> None:
            self._saves_under_way -= 1

        self._saves_under_way += 1
        self.engine.do(save, saved, edit.kernel)
        self.engine.do(lambda: None, ended)  # also after one that fails

    def leave_editor(self) -> None:
        def answered(key: str | None) -> None:
            if key == "s":
                self.action_save(close=True)
            elif key == "d":
                self._close_editor()

        def ask_if_unsaved(_: None) -> None:
            if edit is None or edit is not self.current_edit() or not self.is_active:
                return
            if edit.text == edit.base:
                self._close_editor()
            else:
                rows = [row("The edit is not saved.")]
                question = Question("Close the editor", rows, [("s", "save"), ("d", "discard")])
                self.app.push_screen(question, answered)

        edit = self.current_edit()
        if edit and self._saves_under_way:
            self.engine.do(lambda: None, ask_if_unsaved)  # behind them
        else:
            ask_if_unsaved(None)

    def current_edit(self) -> OpenEdit | None:
        if (edit := self.place.edit) and self.editor:
            edit.text, edit.line = self.editor.text, self.editor.cursor_location[0] + 1
        return edit

    def on_text_area_changed(self, event: Message) -> None:
        self._name_editor()

    def on_text_area_selection_changed(self, event: Message) -> None:
        from workbench.workspace.diffs import carry_lines

        edit, status = self.current_edit(), self.status
        if edit and edit.part == "rust" and status and status.snapshot.rust:
            on_disk = {line: line for line in status.line_map}
            self.code.follow_rust_line(
                carry_lines(on_disk, status.snapshot.rust, edit.text).get(edit.line, 0)
            )

    def _store(self, edit: OpenEdit) -> bool:
        """False if it conflicts with what is on disk. Runs off the screen's thread."""
        from workbench.workspace import review
        from workbench.workspace.store import Outdated

        workspace = self.engine.workspace
        if edit.part == "instructions":
            review.save_instructions(workspace, edit.text)
        elif edit.part == "proposal":
            review.revise(workspace, edit.kernel, edit.text)
        else:
            try:
                review.save_edit(workspace, edit.kernel, cast(Editable, edit.part), edit.base, edit.text)
            except Outdated:
                return False
        return True

    def _part_in_view(self) -> str:
        pane = self.place.pane
        if pane == "plan" and isinstance(target := self.plan.target, tuple):
            return str(target[0])
        return pane if pane in ("python", "rust", "plan") else _PART_OF_STEP.get(self.step, "rust")

    def _line_in(self, part: str) -> int:
        if isinstance(target := self.plan.target, tuple) and target[0] == part:
            return int(target[1])
        return {"python": self.code.python.line, "rust": self.code.rust.line}.get(part, 1)

    def _text_of(self, part: str) -> str:
        if part == "instructions":
            return self.engine.workspace.instructions
        files = self.status.snapshot if self.status else None
        if part == "proposal":
            return files.proposal.rust if files and files.proposal else ""
        return (files.texts[cast(Editable, part)] if files else None) or ""

    def _open_editor(self, edit: OpenEdit) -> None:
        from screens.widgets.editor import Editor  # slow to import, and not needed for the first paint

        self.place.edit = edit
        self.editor = self.views["rust"] = Editor(edit.text, _LANGUAGES.get(edit.part), edit.line)
        self.code.rust.display, self.queue.disabled = False, True
        self.get_widget_by_id("code").mount(self.editor)
        self.go_to_pane("rust")
        self._name_editor()

    def _name_editor(self) -> None:
        if edit := self.current_edit():
            what = "" if edit.part == "rust" else f" the {edit.part}"
            self.name_pane("rust", f"editing{what}" + (", not saved" if edit.text != edit.base else ""))
            self.renew_bars()

    def _close_editor(self) -> None:
        edit, editor = self.current_edit(), self.editor
        self.place.edit = self.editor = None
        self.views["rust"], self.queue.disabled = self.code.rust, False
        self.go_to_pane("plan" if edit and edit.part in ("plan", "launches") else "rust")
        if editor:
            editor.remove()
        if edit and edit.part == "rust":
            self.code.jump(Jump(edit.line, None))
        self.renew({self.place.kernel})
        if edit and edit.part == "proposal":
            self.call_later(self.run_action, "diff")

    def _run_editor(self, path: Path, line: int) -> None:
        named = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        try:
            command = shlex.split(named)
            at_line = [f"+{line}"] if Path(command[0]).name in _EDITORS_THAT_TAKE_A_LINE else []
            failure = None
            with self.app.suspend():
                try:
                    subprocess.run([*command, *at_line, str(path)], check=False)
                except (OSError, KeyboardInterrupt) as error:
                    failure = error if isinstance(error, OSError) else None  # the screen must come back first
            if failure:
                raise failure
        except (OSError, ValueError, IndexError, SuspendNotSupported) as error:
            raise BadInput(
                f"Cannot start the editor `{named}`: {error}", "Set VISUAL or EDITOR to one."
            ) from error
