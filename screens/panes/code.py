"""The Python pane and the Rust pane, linked line by line."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from textual.containers import Horizontal

from screens.bookmark import OpenEdit
from screens.messages import GoToPane
from screens.panes.editor import EditorPane
from screens.state import ScreenState
from screens.text.rows import Jump
from screens.widgets.code_view import CodeView, Sign
from workbench.base.errors import Place
from workbench.base.jobs import Diagnostic
from workbench.session.board import Card

_LONGEST_STATEMENT = 20
_ENTRY = re.compile(r"cutile::entry|^pub (unsafe )?fn ")


class CodePanes(Horizontal):
    """The Python pane and the Rust pane, linked line by line. An editor may stand in the Rust's place."""

    def __init__(self, state: ScreenState) -> None:
        self.python, self.rust = CodeView("python", "python"), CodeView("rust", "rust")
        super().__init__(self.python, self.rust, id="code")
        self.python.when_moved, self.python.when_chosen = self._follow_python, lambda: self._cross("rust")
        self.rust.when_moved, self.rust.when_chosen = self._follow_rust, lambda: self._cross("python")
        self.editor: EditorPane | None = None
        self.file = ""
        self.line_map: Mapping[int, Place] = {}
        self._state = state
        self._card: Card | None = None
        self._opened = ("", False)
        self._resume = (state.place.python_line, state.place.rust_line)  # where the first kernel opens

    @property
    def _files(self) -> Mapping[str, str]:
        return self._card.sources if self._card else {}

    def renew(self, card: Card | None) -> None:
        self._card, status = card, card.status if card else None
        rust = status.snapshot.rust if status else None
        self.line_map = status.line_map if status else {}
        if rust is not None:
            self.rust.show_code(rust)
        elif status and status.finding:
            advice = "R asks the model for a draft; e writes one."
            self.rust.show_note(f"There is no Rust.\n\n{status.message}\n\n{advice}")
        else:
            self.rust.show_note("Drafting…" if card else "")
        self.rust.entitle(f"by {status.drafted_by}" if status and status.rust else "")
        opened = (card.kernel if card and status else "", rust is not None)
        is_new, self._opened = opened != self._opened, opened
        entry = status.facts.functions[status.facts.entry] if status and status.facts else None
        if is_new or self.file not in self._files:
            self.file = entry.file if entry and entry.file in self._files else next(iter(self._files), "")
        self._show_python()
        if is_new and status:
            self._open_at(entry.first_line if entry else 1, rust or "")
        self._mark(self.line_map.get(self.rust.line) if self.rust.linked else None, follow=None)

    def mark_step(self) -> None:
        """Marks the lines of the plan's chosen step on both sides, and brings the first of each into view."""
        if step := self._state.plan_step:
            if step.python and self.file not in {place.file for place in step.python}:
                self._turn_to(step.python[0].file)
            for view, lines in ((self.python, self._python_lines(step.python)), (self.rust, step.rust)):
                if lines:
                    view.go_to(min(lines) - 1)
                    view.put_at_top(max(0, view.cursor - 2))
        self._mark(None, follow=None)

    def next_file(self) -> None:
        if files := list(self._files):
            self.file = files[(files.index(self.file) + 1) % len(files)]
            self._show_python()
            lines = [place.line for place in self.line_map.values() if place.file == self.file]
            self.python.go_to(min(lines, default=1) - 1, centre=True)
            self._follow_python()

    def jump(self, target: Jump) -> str:
        """Returns the pane that now shows the target."""
        if place := target.python_place:
            self._turn_to(place.file)
            self.python.go_to(place.line - 1, centre=True)
            self._follow_python()
        if target.rust_line is None:
            return "python"
        self.rust.go_to(target.rust_line - 1, centre=True)
        if not place:
            self._follow_rust()
        if self.editor and self.editor.edit_now.part == "rust":
            self.editor.go_to_line(target.rust_line)
        return "rust"

    def current_edit(self) -> OpenEdit | None:
        return self.editor.edit_now if self.editor else None

    def on_text_area_selection_changed(self) -> None:
        if self.editor and (line := self.editor.saved_rust_line()) is not None:
            self._mark(self.line_map.get(line), follow=self.python)

    def _follow_python(self) -> None:
        self._mark(self._statement_at(self.python.line), follow=self.rust)

    def _follow_rust(self) -> None:
        self._mark(self.line_map.get(self.rust.line), follow=self.python)

    def _cross(self, pane: str) -> None:
        (self._follow_python if pane == "rust" else self._follow_rust)()
        self.screen.post_message(GoToPane(pane))

    def _open_at(self, first_line: int, rust: str) -> None:
        lines = rust.split("\n")
        entry = next((index for index, line in enumerate(lines) if _ENTRY.search(line)), 0)
        (python_line, rust_line), self._resume = self._resume, (0, 0)
        starts = (self.python, first_line - 1, python_line), (self.rust, entry, rust_line)
        for view, index, resumed in starts:
            view.link((), follow=False)
            view.go_to(resumed - 1 if resumed else index)
            view.put_at_top(max(0, view.cursor - 2))

    def _statement_at(self, line: int) -> Place | None:
        """A comment counts as the statement below it, and a line that continues one as its first."""
        while line < len(self.python.rows) and self.python.rows[line - 1].text.strip()[:1] in ("", "#"):
            line += 1
        mapped = {place.line for place in self.line_map.values() if place.file == self.file}
        above = range(line, max(0, line - _LONGEST_STATEMENT), -1)
        start = next((each for each in above if each in mapped), None)
        if start is None:
            return None
        between = "".join(each.text for each in self.python.rows[start - 1 : line - 1])
        is_open = sum(map(between.count, "([{")) > sum(map(between.count, ")]}"))
        return Place(self.file, start) if start == line or is_open else None

    def _mark(self, place: Place | None, follow: CodeView | None) -> None:
        """Marks the lines of both panes that belong to a place, and scrolls `follow` to them."""
        if place and follow is self.python:
            self._turn_to(place.file)
        in_rust = {line for line, each in self.line_map.items() if each == place}
        in_python = {place.line} if place and place.file == self.file else ()
        self.rust.link(in_rust, follow=follow is self.rust)
        self.python.link(in_python, follow=follow is self.python)
        if step := self._state.plan_step:
            self.rust.link(set(step.rust), follow=False)
            self.python.link(self._python_lines(step.python), follow=False)

    def _python_lines(self, places: Sequence[Place]) -> set[int]:
        return {place.line for place in places if place.file == self.file}

    def _turn_to(self, file: str) -> None:
        if file != self.file and file in self._files:
            self.file = file
            self._show_python()

    def _show_python(self) -> None:
        files = list(self._files)
        which = f" ({files.index(self.file) + 1} of {len(files)}, o)" if len(files) > 1 else ""
        self.python.entitle(PurePath(self.file).name + which)
        if self.file in self._files:
            self.python.show_code(self._files[self.file])
        else:
            self.python.show_note("Loading the source…" if self._card and not self._card.status else "")
        python: dict[Place, Sign] = {}
        rust: dict[int, Sign] = {}
        if self._card and (status := self._card.status):
            python |= dict.fromkeys(status.report.not_run, ("?", "warn"))
            python |= dict.fromkeys(status.not_ported, ("∅", "warn"))
            streamed = [line for line in self._card.activity.lines if isinstance(line, Diagnostic)]
            found = status.report.diagnostics if status.finding else streamed
            for each in sorted(found, key=lambda each: each.severity == "error"):
                sign = ("✗", "bad") if each.severity == "error" else ("!", "warn")
                python |= {each.python_place: sign} if each.python_place else {}
                rust |= {each.rust_line: sign} if each.rust_line else {}
        self.python.sign({place.line: sign for place, sign in python.items() if place.file == self.file})
        self.rust.sign(rust)
