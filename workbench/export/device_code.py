"""The device functions of an exported crate: those that its kernels call, and what these call in turn."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from tree_sitter import Node

from workbench.base.rust_syntax import COMMENTS, field_of, parse, text_of, tokens


@dataclass(frozen=True, eq=False)
class _Item:
    """A definition, with the bytes from the end of the one before it. Any of its `names` calls for it."""

    module: str
    start: int
    end: int
    names: frozenset[str]
    words: frozenset[str]


def used_part(root: str, modules: Mapping[str, str], kernels: Iterable[str]) -> tuple[str, dict[str, str]]:
    """`root` includes the `modules`, which are given by name. It goes by words, so it may keep too much."""
    unused = [item for name, rust in modules.items() for item in _items(name, rust)]
    words, used = {word for rust in kernels for word in _words(parse(rust))}, set[str]()
    while called := [item for item in unused if item.names & words]:
        unused = [item for item in unused if item not in called]
        words.update(*(item.words for item in called))
        used.update(item.module for item in called)
    texts = {name: rust.encode() for name, rust in modules.items() if name in used}
    for item in reversed(unused):
        if item.module in used:
            texts[item.module] = texts[item.module][: item.start] + texts[item.module][item.end :]
    gone = "|".join(sorted(modules.keys() - used))
    mention = re.compile(rf'^ *((pub )?use crate::({gone})::\*|include!\("device/({gone})\.rs"\));\n', re.M)
    return mention.sub("", root), {name: mention.sub("", text.decode()) for name, text in texts.items()}


def _words(node: Node) -> frozenset[str]:
    return frozenset(map(text_of, tokens(node)))


def _items(module: str, rust: str) -> Iterator[_Item]:
    [body] = (field_of(node, "body") for node in parse(rust).children if node.type == "mod_item")
    start = body.start_byte + 1
    for node in body.named_children:
        if node.type in ("attribute_item", *COMMENTS):
            continue
        if node.type != "use_declaration":
            methods = (
                field_of(node, "body").named_children if node.type in ("impl_item", "trait_item") else []
            )
            named = [node, *(each for each in methods if each.type.startswith("function"))]
            parts = (each.child_by_field_name(part) for each in named for part in ("name", "trait"))
            names = {text_of(part).partition("<")[0] for part in parts}
            yield _Item(module, start, node.end_byte, frozenset(names - {""}), _words(node))
        start = node.end_byte
