"""Finds the lines of a step that come from no line of Python."""

import re

from workbench.base import rust_syntax


def function_lines(rust: str | None, name: str) -> tuple[int, ...]:
    """Of the function of this name at the top of the file."""
    for node in rust_syntax.parse(rust or "").children:
        if node.type == "function_item" and rust_syntax.text_of(node.child_by_field_name("name")) == name:
            return tuple(range(rust_syntax.line_of(node), node.end_point[0] + 2))
    return ()


def lines_with(rust: str | None, pattern: str) -> tuple[int, ...]:
    lines = enumerate((rust or "").split("\n"), 1)
    return tuple(number for number, line in lines if re.search(pattern, line.partition("//")[0]))
