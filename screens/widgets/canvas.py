"""A widget that draws every cell itself, and the frame that a pane draws round its lines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.filter import ANSIToTruecolor
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from screens.text.colours import styles
from screens.text.rows import fitted

Looks = Mapping[str, Style]


class Canvas(Widget):
    """A widget that draws its own border, padding and scroll bar: Textual's cost more than the text does."""

    ALLOW_SELECT = False

    def draw(self, lines: range, base: Style, looks: Looks) -> Iterable[list[Segment]]:
        """Each of these lines, exactly as wide as the widget."""
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        width = self.size.width
        lines = self.draw(crop.line_range, self.rich_style, styles(self.app))
        strips = [Strip(line, width) for line in lines]
        # Our colours are all true ones, so only such filters as that of NO_COLOR change anything.
        for each in self.get_line_filters():
            if not isinstance(each, ANSIToTruecolor):
                background = self.background_colors[1]
                strips = [strip.apply_filter(each, background) for strip in strips]
        return strips if crop.column_span == (0, width) else [each.crop(*crop.column_span) for each in strips]


@dataclass(frozen=True)
class PaneFrame:
    """The border of a pane. `corners` go clockwise from the top left."""

    corners: str
    across: str
    side: str
    look: str
    title_look: str

    def top(self, title: str, detail: str, width: int, base: Style, looks: Looks) -> list[Segment]:
        line, words = base + looks[self.look], base + looks[self.title_look]
        text = fitted(f"{title} {detail}".strip(), width - 6).rstrip()
        label = f" {text} " if text else ""
        split = len(title) + 1
        parts = [
            Segment(self.corners[0] + self.across, line),
            Segment(label[:split], words + looks["bold"]),
            Segment(label[split:], words),
            Segment(self.across * (width - 3 - cell_len(label)) + self.corners[1], line),
        ]
        return Segment.adjust_line_length(parts, width, base)

    def bottom(self, width: int, base: Style, looks: Looks) -> list[Segment]:
        text = self.corners[3] + self.across * (width - 2) + self.corners[2]
        return [Segment(text[:width], base + looks[self.look])]


RESTING = PaneFrame("╭╮╯╰", "─", "│", "quiet", "dim")
FOCUSED = PaneFrame("┏┓┛┗", "━", "┃", "accent", "accent")


def thumb(top: int, height: int, total: int) -> range:
    """The lines in view that the scroll bar fills; none if everything is in view."""
    if total <= height:
        return range(0)
    length = max(1, height * height // total)
    start = round((height - length) * top / (total - height))
    return range(start, start + length)
