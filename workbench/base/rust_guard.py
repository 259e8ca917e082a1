"""Decides, before anything is built, whether a Rust file keeps to what its kind of file may use.

Paths, macros, attributes and imports must each be on a list. They are read from the parser's tokens rather
than from its tree, so that the same rules hold inside a macro's arguments.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, takewhile

from tree_sitter import Node

from workbench.base import rust_syntax
from workbench.base.rust_syntax import ancestors, descendants, line_of, text_of

_NUMBER_TYPE = re.compile(r"[iu](4|8|16|32|64|128|size)|(b|t)?f(16|32|64)|f[48]e\dm\d\w*|bool")
_WORD = re.compile(r"(r#)?[^\W\d]\w*")
_ODD_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")
_DOC_COMMENT = re.compile(r"/(//(?!/)|/!|\*\*|\*!)")
_DOC_TEST = re.compile(r"```|~~~|\t| {4}")
_BEFORE_NEGATION = {"if", "while", "return", "match", "in", "else", "break"}
_ITEM_KEYWORDS = {"extern", "static", "union", "trait", "impl", "mod", "use", "macro_rules!"}


@dataclass(frozen=True, order=True)
class GuardFinding:
    line: int
    text: str


@dataclass(frozen=True)
class Allowed:
    """What one `kind` of file may use. `attributes` has the keys that each may set.

    `modules` are those that the libraries' imports bring in, and `items` the keywords that may start an item.
    """

    kind: str
    libraries: tuple[str, ...]
    macros: Collection[str]
    attributes: Mapping[str, Collection[str]]
    modules: Collection[str] = ()
    items: Collection[str] = ()


def refusals(allowed: Allowed, rust: str, before: str = "") -> list[GuardFinding]:
    """Why `rust` must not be built; empty if it may be. `before` is the text that it would replace."""
    if odd := odd_characters(rust):
        return odd
    root = rust_syntax.parse(rust)
    if root.has_error:
        return [_syntax_error(root, rust)]
    tokens = rust_syntax.tokens(root)
    words = [text_of(token).removeprefix("r#") for token in tokens]
    modules = {text_of(item.child_by_field_name("name")) for item in root.children if _is_kernel_module(item)}
    found = set(_doc_tests(root, rust_syntax.parse(before)))
    at = 0
    while at < len(tokens):
        token = tokens[at]
        if words[at] == "#":
            reason, at = _attribute(allowed, words, at)
        else:
            reason = (
                _keyword(allowed, token, words, at)
                or _macro(allowed, words, at)
                or _path(allowed, words, at, modules)
            )
            at += 1
        if reason:
            found.add(GuardFinding(line_of(token), reason))
    return sorted(found)


def odd_characters(rust: str) -> list[GuardFinding]:
    """The first that could make a diff look otherwise than it reads."""
    if odd := _ODD_CHARACTER.search(rust):
        line = rust.count("\n", 0, odd.start()) + 1
        return [GuardFinding(line, f"the character {odd[0]!a} is not allowed")]
    return []


def _syntax_error(root: Node, rust: str) -> GuardFinding:
    node = root
    while broken := next((child for child in node.children if child.has_error), None):
        node = broken
    what = f"`{node.type}` is missing" if node.is_missing else "this is not valid Rust"
    line = rust.split("\n")[line_of(node) - 1].strip()
    return GuardFinding(line_of(node), f"{what}, at or after: {line}")


def _is_kernel_module(item: Node) -> bool:
    if item.type != "mod_item" or not item.child_by_field_name("body"):
        return False
    above = item.prev_sibling
    while above and above.type in ("attribute_item", *rust_syntax.COMMENTS):
        if text_of(above) in ("#[cutile::module]", "#[cutile::module()]"):
            return item.parent is not None and item.parent.type == "source_file"
        above = above.prev_sibling
    return False


def _keyword(allowed: Allowed, token: Node, words: list[str], at: int) -> str | None:
    word, parent = words[at], token.parent
    if token.type == "shebang":
        return "a `#!` line is not allowed"
    if _WORD.fullmatch(word) and not word.isascii():
        return f"the name `{word}` is not ASCII"
    if parent is None:
        return None
    if parent.type == "pointer_type" and not any(map(_is_kernel_module, ancestors(token))):
        return "a raw pointer is not allowed outside the kernel module"
    if word not in _ITEM_KEYWORDS or words[at - 1] == "'" or text_of(token).startswith("r#"):
        return None
    if word == "union" and not _WORD.fullmatch("".join(words[at + 1 : at + 2])):
        return None  # An ordinary name, except before another.
    if word in allowed.items or parent.type == "abstract_type" or _is_kernel_module(parent):
        return None
    if parent.type == "use_declaration":
        imported = "".join(takewhile(lambda each: each != ";", words[at + 1 :]))
        return None if imported.startswith(allowed.libraries) else _outside(allowed, imported)
    if word == "mod" and "cutile::module" in allowed.attributes:
        return "a module must be inline, at the top of the file, and marked `#[cutile::module]`"
    return f"`{word}` is not allowed here"


def _macro(allowed: Allowed, words: list[str], at: int) -> str | None:
    word = words[at]
    if (
        words[at + 1 : at + 2] == ["!"]
        and _WORD.fullmatch(word)
        and word not in (*allowed.macros, *_BEFORE_NEGATION)
    ):
        return f"the macro `{word}!` is not allowed; these are: {', '.join(sorted(allowed.macros))}"
    return None


def _path(allowed: Allowed, words: list[str], at: int, modules: set[str]) -> str | None:
    """Judges a path by its first name. One that starts with a capital is a type, never a crate."""
    root = words[at]
    continues = at > 1 and words[at - 1] == "::" and _is_name(words[at - 2])
    if continues or not _is_name(root) or words[at + 1 : at + 2] != ["::"]:
        return None
    path = _path_text(words, at)
    if root[0].isupper() or root in allowed.modules or _NUMBER_TYPE.fullmatch(root):
        return None
    if path.startswith(allowed.libraries):
        return None
    if path == f"{root}::" and re.match(r"<[^>]", "".join(words[at + 2 : at + 4])):
        return None  # A function's generic arguments, which no crate or module takes.
    if root in modules:
        # The module's macro imports the crate's host side there, so its functions must never run on the host.
        reaches_in = path != f"{root}::__module_ast_self"
        return f"only `{root}::__module_ast_self` may be used from outside `{root}`" if reaches_in else None
    return _outside(allowed, path)


def _is_name(word: str) -> bool:
    return bool(_WORD.fullmatch(word)) and word not in rust_syntax.KEYWORDS


def _path_text(words: list[str], at: int) -> str:
    end = at + 1
    while end < len(words) and (words[end] == "::" or (words[end - 1] == "::" and _is_name(words[end]))):
        end += 1
    return "".join(words[at:end])


def _outside(allowed: Allowed, path: str) -> str:
    listed = ", ".join(library.rstrip(":") for library in allowed.libraries)
    return f"`{path.rstrip(':')}` is outside what {allowed.kind} may use, which is: {listed}"


def _attribute(allowed: Allowed, words: list[str], at: int) -> tuple[str | None, int]:
    """Why the attribute at this `#` is refused, and where the token after it is."""
    start = at + (3 if words[at + 1 : at + 2] == ["!"] else 2)
    if words[start - 1 : start] != ["["] or start >= len(words):
        return "`#` does not start an attribute", at + 1
    name = _path_text(words, start)
    if name not in allowed.attributes:
        return f"the attribute `{name}` is not allowed; these are: {', '.join(allowed.attributes)}", start
    depth = 1
    for end in range(start, len(words)):
        depth += (words[end] in ("(", "[", "{")) - (words[end] in (")", "]", "}"))
        if depth == 0:
            return None, end + 1
        if words[end] == "=" and depth <= 2 and words[end - 1] not in allowed.attributes[name]:
            return f"`{name}` may not set `{words[end - 1]}`", end
        if words[end] in ("!", "#", "{"):
            return f"`{name}` may hold only plain values", end
    return None, len(words)


def _doc_tests(root: Node, before: Node) -> Iterator[GuardFinding]:
    """`cargo test` runs the code blocks of doc comments, where no parser of Rust looks."""
    unchanged = {text for _, text in _doc_comments(before)}
    for line, text in _doc_comments(root):
        if text not in unchanged and _DOC_TEST.search(text):
            yield GuardFinding(
                line, "a doc comment may hold no code block or indented text; use `//` for that"
            )


def _doc_comments(root: Node) -> Iterator[tuple[int, str]]:
    parts = (
        node
        for node in descendants(root)
        if node.is_named and (node.type not in rust_syntax.COMMENTS or _DOC_COMMENT.match(text_of(node)))
    )
    for is_comment, run in groupby(parts, key=lambda node: node.type in rust_syntax.COMMENTS):
        if is_comment:
            comments = list(run)
            yield line_of(comments[0]), "".join(map(text_of, comments))
