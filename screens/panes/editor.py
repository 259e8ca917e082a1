"""The editor that takes the Rust pane's place."""

from rich.text import Text
from textual import events
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets import TextArea
from textual.widgets.text_area import TextAreaTheme

from screens.bookmark import OpenEdit
from screens.messages import LeaveEditor, SaveEdit
from screens.state import TITLES, ScreenState
from screens.text.colours import SYNTAX, styles
from screens.text.rows import plain, visible
from screens.text.syntax import LANGUAGES
from screens.widgets.key_order import act_at_once
from workbench.workspace.diffs import carry_lines

_KINDS = ("", ".builtin", ".call", ".method", ".macro", ".function", ".return", ".operator")
_WHAT = {"plan": "the settings", "step": "a step, title first"}
# A binding would go round by the app, behind the keys that are typed ahead.
_MESSAGES = {"ctrl+s": SaveEdit, "escape": LeaveEditor}


class EditorPane(TextArea):
    """The text area of one open edit."""

    def __init__(self, state: ScreenState, edit: OpenEdit) -> None:
        language = LANGUAGES.get("rust" if edit.part == "proposal" else edit.part)
        super().__init__(edit.text, language=language, show_line_numbers=True, id="editor")
        self.cursor_blink = False
        self._state, self._edit, self._first_line, self.detail = state, edit, edit.line, ""

    @property
    def edit_now(self) -> OpenEdit:
        self._edit.text, self._edit.line = self.text, self.cursor_location[0] + 1
        return self._edit

    def on_mount(self) -> None:
        looks = styles(self.app)
        syntax = {style + kind: looks[style] for style in SYNTAX for kind in _KINDS}
        theme = TextAreaTheme("tileport", cursor_line_style=looks["cursor"], syntax_styles=syntax)
        self.register_theme(theme)
        self.theme = "tileport"
        # At once, for the keys that are typed ahead; only the scrolling needs our size.
        self.go_to_line(self._first_line)
        self.call_after_refresh(self.scroll_cursor_visible, center=True)

    def entitle(self) -> None:
        edit = self.edit_now
        part = self._state.status.snapshot.layout.label(edit.part) if self._state.status else edit.part
        what = "" if edit.part == "rust" else f" {_WHAT.get(part, f'the {part}')}"
        if (detail := f"editing{what}" + (", not saved" if edit.text != edit.base else "")) != self.detail:
            self.detail = detail
            self.border_title = Content.assemble((TITLES["rust"], "bold"), plain(f" {detail}"))

    def saved_rust_line(self) -> int | None:
        """The line of the saved Rust that the cursor is on; 0 for a new line, None in another text."""
        edit, status = self.edit_now, self._state.status
        if edit.part != "rust" or not status or not status.snapshot.rust:
            return None
        saved = {line: line for line in status.line_map}
        return carry_lines(saved, status.snapshot.rust, edit.text).get(edit.line, 0)

    def go_to_line(self, line: int) -> None:
        index = max(0, min(line, self.document.line_count) - 1)
        text = self.document.get_line(index)
        self.move_cursor((index, len(text) - len(text.lstrip())), center=True)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Behind a dialog that opens as we close, Textual draws the old layout, when our styles are gone."""
        return super().render_lines(crop) if self.is_attached else [Strip.blank(crop.width)] * crop.height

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
        elif event.key in _MESSAGES:
            event.stop()
            event.prevent_default()
            self.screen.post_message(_MESSAGES[event.key]())
        else:
            await act_at_once(self, event)
