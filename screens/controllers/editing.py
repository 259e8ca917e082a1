"""Editing the Rust, the settings, a step, the launches, a proposal or the instructions."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from textual.app import App, SuspendNotSupported

from screens.bookmark import OpenEdit
from screens.controllers.base import Controller
from screens.messages import LeaveEditor, SaveEdit, ShowDiff, StartEdit
from screens.panes.layout import PaneLayout
from screens.text.rows import row, visible
from screens.views.dialogs import QuestionDialog
from workbench.base.errors import BadInput
from workbench.pipeline import plan_steps, review
from workbench.workspace.files import read_text, write_text
from workbench.workspace.layout import INSTRUCTIONS, STEP, Editable
from workbench.workspace.status import KernelStatus

_EDITORS_THAT_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "joe")
_REWORDED = "Saved. Words change no Rust, so a reworded step is to do until Space ticks it off."


@dataclass
class EditingController(Controller):
    panes: PaneLayout
    _saves_under_way: int = 0

    def edit(self, part: str = "", line: int = 0) -> None:
        part = part or self.panes.part_in_view()
        if not (status := self._status()):
            return
        text = self._text_of(part)
        # The editor would change such text in ways that nobody asked for.
        if part == "python" or any(visible(cell) != cell for cell in text.replace("\r\n", "\n").split("\t")):
            self.edit_outside(part)
        else:
            self.panes.open_editor(
                OpenEdit(status.kernel, part, text, text, line or self.panes.line_in(part))
            )

    def edit_outside(self, part: str = "") -> None:
        part = part or self.panes.part_in_view()
        if not (status := self._status()) or (part == "python" and not self.panes.code.file):
            return
        kernel, layout = status.kernel, status.snapshot.layout
        paths = {
            "python": Path(self.panes.code.file),
            "proposal": layout.finding.with_name("proposal.rs"),
            "instructions": layout.root / INSTRUCTIONS,
        }
        is_a_copy = part == "proposal" or part.startswith(STEP)
        paths |= {part: layout.finding.with_name("step.txt")} if part.startswith(STEP) else {}
        path = paths.get(part) or layout.path(cast(Editable, part))
        with self.state.board.reporting(kernel):
            before = self._text_of(part)
            if is_a_copy or not path.exists():
                write_text(path, before)
            _run_editor(self.screen.app, path, self.panes.line_in(part))
            after = read_text(path) or ""
            if (is_a_copy or part == "instructions") and after != before:
                save = partial(review.save_text, self.engine.workspace, kernel, part, before, after)
                self.engine.do(save, kernel=kernel)
            elif part != "python" and after != before:
                # On NFS, the watcher hears of no save.
                self.engine.do(self.engine.workspace.store(kernel).notice_edits)

    def save(self, close: bool = False, overwrite: bool = False) -> None:
        if (edit := self.panes.code.current_edit()) is None:
            return
        text, on_disk = edit.text, self._text_of(edit.part) if overwrite else None

        def save() -> bool:
            # The base is read and moved in turn, since an earlier save may still be under way.
            base = edit.base if on_disk is None else on_disk
            if done := review.save_text(self.engine.workspace, edit.kernel, edit.part, base, text):
                edit.base = text
            return done

        def saved(done: bool) -> None:
            if not done:
                why = row("The same lines were changed on disk meanwhile. That version stays in the history.")
                question = QuestionDialog("Save over it?", [why], [("y", "save mine")])
                self.show(question, lambda key: self.save(close, overwrite=True))
            elif close and self.state.place.edit is edit:
                self._close()
            else:
                self.panes.renew()
            if done and edit.part.startswith(STEP):
                self.state.board.tell(_REWORDED)

        def ended(_: None) -> None:
            self._saves_under_way -= 1
            self.state.is_leaving_editor &= not close

        self._saves_under_way += 1
        self.state.is_leaving_editor |= close
        self.engine.do(save, saved, edit.kernel)
        self.engine.do(lambda: None, ended)  # also after one that fails

    def on_start_edit(self, message: StartEdit) -> None:
        if message.outside:
            self.edit_outside(message.part)
        else:
            self.edit(message.part, message.line)

    def on_save_edit(self, message: SaveEdit) -> None:
        self.save()

    def on_leave_editor(self, message: LeaveEditor) -> None:
        def ask_if_unsaved(_: None) -> None:
            self.state.is_leaving_editor = False
            if edit is None or edit is not self.panes.code.current_edit() or not self.screen.is_active:
                return
            if edit.text == edit.base:
                self._close()
            else:
                hints = [("s", "save"), ("d", "discard")]
                question = QuestionDialog("Close the editor", [row("The edit is not saved.")], hints)
                self.show(question, lambda key: self.save(close=True) if key == "s" else self._close())

        edit = self.state.place.edit
        if edit and self._saves_under_way:
            self.engine.do(lambda: None, ask_if_unsaved)  # behind them
        else:
            ask_if_unsaved(None)

    def after_redraw(self) -> None:
        """Resumes the edit that the bookmark has."""
        state = self.state
        if state.place.edit and self.panes.code.editor is None and (state.status or state.board.opened):
            self.panes.open_editor(state.place.edit)

    def _status(self) -> KernelStatus | None:
        """The bars can show a kernel a moment before the panes do, and what follows `e` is meant as text."""
        if self.state.status is None:
            self.panes.renew({self.state.place.kernel})
        return self.state.status

    def _close(self) -> None:
        if (edit := self.panes.close_editor()) and edit.part == "proposal":
            self.post(ShowDiff())

    def _text_of(self, part: str) -> str:
        if part == "instructions":
            return self.engine.workspace.instructions
        if part == "python" or self.state.status is None:
            return ""
        files = self.state.status.snapshot
        if part.startswith(STEP):
            steps = (step for step in self.state.plan if STEP + step.key == part)
            return "".join(plan_steps.editable_text(step, files) for step in steps)
        if part == "proposal":
            return files.proposal.rust if files.proposal else ""
        return files.texts[cast(Editable, part)] or ""


def _run_editor(app: App[Any], path: Path, line: int) -> None:
    named = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        command = shlex.split(named)
        at_line = [f"+{line}"] if Path(command[0]).name in _EDITORS_THAT_TAKE_A_LINE else []
        failure = None
        with app.suspend():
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
