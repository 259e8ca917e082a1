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
