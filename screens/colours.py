"""The two themes, and what each kind of text looks like in them. Colour only repeats a word or a sign."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from rich.style import Style
from textual.app import App
from textual.theme import Theme

DARK = Theme(
    "tileport-dark",
    primary="#7aa7ff",
    accent="#7aa7ff",
    success="#7fd18b",
    warning="#e8bf6a",
    error="#ff7b7b",
    foreground="#d5d9e0",
    background="#16181d",
    surface="#16181d",
    panel="#262a33",
    variables={"quiet": "#454b59"},
)
LIGHT = Theme(
    "tileport-light",
    primary="#1f5fd0",
    accent="#1f5fd0",
    success="#19742e",
    warning="#8f5c00",
    error="#c4252b",
    foreground="#22262d",
    background="#fdfdfc",
    surface="#fdfdfc",
    panel="#e6e8ec",
    dark=False,
    variables={"quiet": "#b4b9c2"},
)

# Each kind of text: in the dark theme, and in the light one.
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
    "keyword": ("#c79bf2", "#8130c4"),
    "function": ("#7aa7ff", "#1f5fd0"),
    "type": ("#5fd0c5", "#08736b"),
    "constructor": ("#5fd0c5", "#08736b"),
    "constant": ("#f2a272", "#a84a00"),
    "number": ("#f2a272", "#a84a00"),
    "boolean": ("#f2a272", "#a84a00"),
    "string": ("#a3d18b", "#2d7020"),
    "attribute": ("#e8bf6a", "#8f5c00"),
    "comment": ("italic #8a91a0", "italic #666d79"),
}
# The nearest of 256 colours to a dark tint is glaring.
_LOOKS_IN_256_COLOURS = {
    "cursor": ("on #3a3a3a", "on #dadada"),
    "linked": ("on #303030", "on #e4e4e4"),
    "added": ("on #303030", "on #d7ffd7"),
    "removed": ("on #262626", "on #ffd7d7"),
}

SYNTAX = (
    "constructor",
    "type",
    "constant",
    "function",
    "number",
    "boolean",
    "attribute",
    "keyword",
    "string",
    "comment",
)
"""Where two cover the same text, the later one wins."""


def styles(app: App[Any]) -> Mapping[str, Style]:
    return _styles(app.current_theme.dark, app.console.color_system == "truecolor")


@cache
def _styles(dark: bool, true_colour: bool) -> Mapping[str, Style]:
    looks = _LOOKS if true_colour else _LOOKS | _LOOKS_IN_256_COLOURS
    return {"": Style.null()} | {name: Style.parse(both[0 if dark else 1]) for name, both in looks.items()}
