"""The strip above the keys that shows the latest messages. The panes make room for it."""

from collections.abc import Sequence

from screens.text.labels import short_name
from screens.text.rows import Row, fitted, plain, row, wrap
from screens.widgets.line_list import LineList
from workbench.session.board import Notice

SECONDS_SHOWN = {"information": 4.0, "warning": 8.0, "error": 12.0}

_CHARACTERS_READ_A_SECOND = 15
_SIGNS = {"information": ("• ", "accent"), "warning": ("! ", "warn"), "error": ("✗ ", "bad")}
_MOST_NOTICES, _MOST_LINES = 2, 3
_MORE = "… (! shows all)"


class NoticeStrip(LineList, can_focus=False):
    def __init__(self) -> None:
        super().__init__("notices")
        self._seconds_left: dict[Notice, float] = {}
        self.display = False

    def add(self, notices: Sequence[Notice]) -> None:
        for notice in notices:
            self._seconds_left.pop(notice, None)
            reading = len(notice.text) / _CHARACTERS_READ_A_SECOND
            self._seconds_left[notice] = max(SECONDS_SHOWN[notice.severity], reading)
        self._keep(self._seconds_left)

    def age(self, seconds: float) -> None:
        self._keep({notice: left - seconds for notice, left in self._seconds_left.items() if left > seconds})

    def clear(self) -> None:
        self._keep({})

    def on_resize(self) -> None:
        self._keep(self._seconds_left)

    def _keep(self, notices: dict[Notice, float]) -> None:
        gravest_last = sorted(notices, key=lambda notice: list(_SIGNS).index(notice.severity))
        self._seconds_left = {each: notices[each] for each in gravest_last[-_MOST_NOTICES:]}
        rows = [each for notice in self._seconds_left for each in _rows(notice, self.app.size.width - 4)]
        if rows != list(self.rows):
            self.show(rows)
            self.styles.height, self.display = len(rows), bool(rows)


def _rows(notice: Notice, width: int) -> list[Row]:
    sign, style = _SIGNS[notice.severity]
    text = plain(" ".join(notice.text.split("\n")))
    text = f"{plain(short_name(notice.kernel))}: {text}" if notice.kernel else text
    lines = [text[start:stop] for start, stop, _ in wrap(text, width)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = [fitted(lines[_MOST_LINES - 1], width - len(_MORE)).rstrip(" …") + _MORE]
    return [row(("  " if index else sign, style), line) for index, line in enumerate(lines)]
