"""Rust as tree-sitter parses it."""

import functools
from collections.abc import Iterator

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

COMMENTS = ("line_comment", "block_comment")
STRINGS = ("string_literal", "raw_string_literal")
# Without those that can be part of a path: crate, self, Self and super.
KEYWORDS = {
    *("as", "async", "await", "break", "const", "continue", "dyn", "else", "enum", "extern", "fn", "for"),
    *("if", "impl", "in", "let", "loop", "match", "mod", "move", "mut", "pub", "ref", "return", "static"),
    *("struct", "trait", "type", "unsafe", "use", "where", "while"),
}
_WHOLE_TOKENS = (*STRINGS, "char_literal")


@functools.cache
def _language() -> Language:
    return Language(tree_sitter_rust.language())


def parse(rust: str) -> Node:
    return Parser(_language()).parse(rust.encode(errors="replace")).root_node


def text_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def descendants(node: Node) -> Iterator[Node]:
    """In source order, without looking into comments and literals."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        if node.type not in COMMENTS and node.type not in _WHOLE_TOKENS:
            pending.extend(reversed(node.children))


def tokens(node: Node) -> list[Node]:
    """The words, literals and punctuation, those in a macro's arguments too."""
    return [
        part
        for part in descendants(node)
        if part.type in _WHOLE_TOKENS or (part.child_count == 0 and part.type not in COMMENTS)
    ]


def code_of(rust: str) -> list[str]:
    """The same for two texts that differ only in comments and layout."""
    return [text_of(token) for token in tokens(parse(rust))]


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node
