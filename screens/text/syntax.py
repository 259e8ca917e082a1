"""Syntax colours from tree-sitter, worked out only for the lines that are looked at."""

from functools import cache, lru_cache
from importlib import import_module
from typing import Literal

from tree_sitter import Language, Parser, Query, QueryCursor

from screens.text.colours import SYNTAX
from screens.text.rows import Span, plain

LanguageName = Literal["python", "rust", "toml", "json"]
LANGUAGES: dict[str, LanguageName] = {"rust": "rust", "plan": "toml", "launches": "json"}

_LINES_AT_ONCE = 32


@cache
def grammar(name: LanguageName) -> tuple[Language, Query]:
    """Slow the first time, so the app calls it in the background as it starts."""
    package = import_module(f"tree_sitter_{name}")
    language = Language(package.language())
    return language, Query(language, package.HIGHLIGHTS_QUERY)


class ColouredCode:
    """Code with its syntax colours. `lines` are safe to show, and numbered as compilers number them."""

    def __init__(self, text: str, language: LanguageName) -> None:
        shown = plain(text)
        self.lines = shown.removesuffix("\n").split("\n")
        parser, self._query = grammar(language)
        self._tree = Parser(parser).parse(shown.encode())
        self._spans: dict[int, list[Span]] = {}

    def spans(self, index: int) -> tuple[Span, ...]:
        if index not in self._spans:
            first = index - index % _LINES_AT_ONCE
            self._colour(range(first, min(first + _LINES_AT_ONCE, len(self.lines))))
        return tuple(self._spans.get(index, ()))

    def _colour(self, lines: range) -> None:
        self._spans.update({index: [] for index in lines})
        cursor = QueryCursor(self._query)
        cursor.set_point_range((lines.start, 0), (lines.stop, 0))
        captures = cursor.captures(self._tree.root_node)
        for style in SYNTAX:
            for name, nodes in captures.items():
                for node in nodes if name.partition(".")[0] == style else ():
                    (top, left), (bottom, right) = node.start_point, node.end_point
                    for index in range(max(top, lines.start), min(bottom + 1, lines.stop)):
                        start = self._column(index, left) if index == top else 0
                        stop = self._column(index, right) if index == bottom else len(self.lines[index])
                        self._spans[index].append((start, stop, style))

    def _column(self, index: int, byte: int) -> int:
        line = self.lines[index]
        return byte if line.isascii() else len(line.encode()[:byte].decode(errors="ignore"))


source = lru_cache(maxsize=16)(ColouredCode)
