"""The editor that takes the Rust pane's place."""

from rich.text import Text
from textual import events
from textual.content import Content
from textual.widgets import TextArea
from textual.widgets.text_area import TextAreaTheme

from screens.colours import SYNTAX, styles
from screens.rows import plain, visible
from screens.syntax import LanguageName
from screens.widgets.in_order import act_at_once

_KINDS = ("", ".builtin", ".call", ".method", ".macro", ".function", ".return", ".operator")


class Editor(TextArea):
    def __init__(self, text: str, language: LanguageName | None, line: int) -> None:
        super().__init__(text, language=language, show_line_numbers=True, id="editor")
        self.cursor_blink = False
        self._first_line = line

    def on_mount(self) -> None:
        looks = styles(self.app)
        syntax = {style + kind: looks[style] for style in SYNTAX for kind in _KINDS}
        self.register_theme(
            TextAreaTheme("tileport", cursor_line_style=looks["cursor"], syntax_styles=syntax)
        )
        self.theme = "tileport"
        # At once, for the keys that are typed ahead; only the scrolling needs our size.
        self.go_to_line(self._first_line)
        self.call_after_refresh(self.scroll_cursor_visible, center=True)

    def entitle(self, title: str, detail: str) -> None:
        self.border_title = Content.assemble((title, "bold"), plain(f" {detail}"))

    def go_to_line(self, line: int) -> None:
        index = max(0, min(line, self.document.line_count) - 1)
        text = self.document.get_line(index)
        self.move_cursor((index, len(text) - len(text.lstrip())), center=True)

    def get_line(self, line_index: int) -> Text:
        cells = self.document.get_line(line_index).split("\t")
        return Text("\t".join(map(visible, cells)), end="", no_wrap=True)

    async def on_key(self, event: events.Key) -> None:
        index, column = self.selection.start
        before = self.document.get_line(index)[:column]
        typed = {"tab": " " * (4 - column % 4), "enter": "\n" + before[: len(before) - len(before.lstrip())]}
        if event.key in typed:
            event.stop()
            event.prevent_default()
            self.replace(typed[event.key], *self.selection, maintain_selection_offset=False)
        else:
            await act_at_once(self, event)
