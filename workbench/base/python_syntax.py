"""Parses Python from any thread."""

import ast
import threading

# CPython 3.11 keeps the parser's depth in shared state, and raises SystemError when two threads meet in it.
_ONE_AT_A_TIME = threading.RLock()


def parse_module(source: str | bytes, file: str = "<unknown>") -> ast.Module:
    with _ONE_AT_A_TIME:
        return ast.parse(source, file)


def parse_expression(source: str) -> ast.expr:
    with _ONE_AT_A_TIME:
        return ast.parse(source, mode="eval").body


def parse_excerpt(source: str, first_line: int = 1) -> ast.Module:
    """Lines of a file from `first_line` on. They stay indented, since dedenting would change strings."""
    is_indented = source[:1].isspace()
    tree = parse_module("if True:\n" * is_indented + source)
    if is_indented and isinstance(wrapper := tree.body[0], ast.If):
        tree.body[:1] = wrapper.body
    return ast.increment_lineno(tree, first_line - 1 - is_indented)
