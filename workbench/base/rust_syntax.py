"""Rust as tree-sitter parses it."""

import functools
import itertools
from collections.abc import Iterator, Sequence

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


def field_of(node: Node, name: str) -> Node:
    """For a field that the grammar demands."""
    child = node.child_by_field_name(name)
    assert child is not None
    return child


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


def one_line(words: Sequence[Node]) -> str:
    """These tokens as they would stand on one line."""
    text = text_of(words[0])
    for before, word in itertools.pairwise(words):
        wraps = before.end_point[0] < word.start_point[0]
        if wraps and word.type in (")", "]", ">"):
            text = text.removesuffix(",")
        elif before.end_byte < word.start_byte and not (wraps and before.type in ("(", "[", "<")):
            text += " "
        text += text_of(word)
    return text


def unsafe_lines(rust: str) -> list[int]:
    return sorted({line_of(token) for token in tokens(parse(rust)) if text_of(token) == "unsafe"})


def code_of(rust: str) -> list[str]:
    """The same for two texts that differ only in comments and layout."""
    return [text_of(token) for token in tokens(parse(rust))]


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node
