"""Highlighted code, with marks for the lines that match the other pane's and for findings."""

from collections.abc import Collection, Mapping, Sequence

from screens.text.rows import Row, Span, paragraph
from screens.text.syntax import ColouredCode, LanguageName, source
from screens.widgets.line_list import LineList

Sign = tuple[str, str]


class CodeView(LineList):
    """A list of the lines of one file, which count from 1."""

    def __init__(self, id: str, language: LanguageName) -> None:
        super().__init__(id)
        self.linked: Collection[int] = ()
        self._language = language
        self._source: ColouredCode | None = None
        self._signs: Mapping[int, Sign] = {}
        self._digits = 0

    @property
    def line(self) -> int:
        return self.cursor + 1

    def show_code(self, text: str) -> None:
        code = source(text, self._language)
        if code is not self._source:
            self._source, self._digits = code, max(2, len(str(len(code.lines))))
            room_for_margin = ((" " * (self._digits + 2), ""),)
            self.show([Row(line, margin=room_for_margin) for line in code.lines])

    def show_note(self, text: str) -> None:
        self._source, self.linked = None, ()
        self.show([Row(), *paragraph(text, "dim", 1)])

    def sign(self, signs: Mapping[int, Sign]) -> None:
        if signs != self._signs:
            self._signs = signs
            self.refresh()

    def link(self, lines: Collection[int], *, follow: bool) -> None:
        """With `follow`, the cursor goes to the first of the lines, and the view with it."""
        changed = set(self.linked) ^ set(lines)
        self.linked = lines
        if follow and lines and self.line not in lines:
            self.go_to(min(lines) - 1, centre=True)
        self.refresh_rows(*(line - 1 for line in changed))

    def spans_of(self, index: int) -> Sequence[Span]:
        return self._source.spans(index) if self._source else super().spans_of(index)

    def margin_of(self, index: int) -> Sequence[tuple[str, str]]:
        if self._source is None:
            return ()
        linked = index + 1 in self.linked
        sign = self._signs.get(index + 1, ("▌", "accent") if linked else (" ", ""))
        return (f"{index + 1:>{self._digits}}", "accent" if linked else "dim"), sign, (" ", "")

    def fill_of(self, index: int) -> str:
        return "linked" if index + 1 in self.linked and not (self.has_focus and index == self.cursor) else ""
