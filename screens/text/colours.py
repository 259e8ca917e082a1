"""The two themes, and what each kind of text looks like in them. Colour only repeats a word or a sign."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from rich.style import Style
from textual.app import App
from textual.theme import Theme

# Each kind of text: in the dark theme, and in the light one. Of two that overlap, the later wins.
SYNTAX = {
    "constructor": ("#5fd0c5", "#08736b"),
    "type": ("#5fd0c5", "#08736b"),
    "constant": ("#f2a272", "#a84a00"),
    "function": ("#7aa7ff", "#1f5fd0"),
    "number": ("#f2a272", "#a84a00"),
    "boolean": ("#f2a272", "#a84a00"),
    "attribute": ("#e8bf6a", "#8f5c00"),
    "keyword": ("#c79bf2", "#8130c4"),
    "string": ("#a3d18b", "#2d7020"),
    "comment": ("italic #8a91a0", "italic #666d79"),
}
_LOOKS = {
    "bold": ("bold", "bold"),
    "dim": ("#8a91a0", "#666d79"),
    "quiet": ("#454b59", "#b4b9c2"),
    "good": ("#7fd18b", "#19742e"),
    "bad": ("#ff7b7b", "#c4252b"),
    "warn": ("#e8bf6a", "#8f5c00"),
    "accent": ("#7aa7ff", "#1f5fd0"),
    "key": ("bold #7aa7ff", "bold #1f5fd0"),
    "heading": ("bold #7aa7ff", "bold #1f5fd0"),
    "chosen": ("bold #16181d on #7aa7ff", "bold #ffffff on #1f5fd0"),
    "good-badge": ("bold #16181d on #7fd18b", "bold #ffffff on #19742e"),
    "bad-badge": ("bold #16181d on #ff7b7b", "bold #ffffff on #c4252b"),
    "warn-badge": ("bold #16181d on #e8bf6a", "bold #ffffff on #8f5c00"),
    "cursor": ("on #323845", "on #dfe3ea"),
    "resting": ("on #262a33", "on #eceef2"),
    "linked": ("on #22365a", "on #d9e7ff"),
    "added": ("on #173322", "on #e0f7e3"),
    "removed": ("on #3d1f22", "on #ffe6e6"),
    "added-word": ("bold on #25603a", "bold on #a9e8b4"),
    "removed-word": ("bold on #7a2e34", "bold on #ffb8b8"),
    **SYNTAX,
}
# The nearest of 256 colours to a dark tint is glaring.
_LOOKS_IN_256_COLOURS = {
    "cursor": ("on #3a3a3a", "on #dadada"),
    "linked": ("on #303030", "on #e4e4e4"),
    "added": ("on #303030", "on #d7ffd7"),
    "removed": ("on #262626", "on #ffd7d7"),
}


def _theme(dark: bool, foreground: str, background: str, panel: str) -> Theme:
    colour = {name: both[0 if dark else 1] for name, both in _LOOKS.items()}
    return Theme(
        "tileport-dark" if dark else "tileport-light",
        primary=colour["accent"],
        accent=colour["accent"],
        success=colour["good"],
        warning=colour["warn"],
        error=colour["bad"],
        foreground=foreground,
        background=background,
        surface=background,
        panel=panel,
        dark=dark,
        variables={"quiet": colour["quiet"]},
    )


DARK = _theme(True, foreground="#d5d9e0", background="#16181d", panel="#262a33")
LIGHT = _theme(False, foreground="#22262d", background="#fdfdfc", panel="#e6e8ec")


def styles(app: App[Any]) -> Mapping[str, Style]:
    return _styles(app.current_theme.dark, app.console.color_system == "truecolor")


@cache
def _styles(dark: bool, true_colour: bool) -> Mapping[str, Style]:
    looks = _LOOKS if true_colour else _LOOKS | _LOOKS_IN_256_COLOURS
    return {"": Style.null()} | {name: Style.parse(both[0 if dark else 1]) for name, both in looks.items()}
