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
    texts = {
        name: _without(rust, [item for item in unused if item.module == name])
        for name, rust in modules.items()
        if name in used
    }
    gone = "|".join(sorted(modules.keys() - used))
    mention = re.compile(rf'^ *((pub )?use crate::({gone})::\*|include!\("device/({gone})\.rs"\));\n', re.M)
    return mention.sub("", root), {name: mention.sub("", text) for name, text in texts.items()}


def _without(rust: str, items: Iterable[_Item]) -> str:
    dropped = {position for item in items for position in range(item.start, item.end)}
    return bytes(byte for position, byte in enumerate(rust.encode()) if position not in dropped).decode()


def _words(node: Node) -> frozenset[str]:
    return frozenset(map(text_of, tokens(node)))


def _items(module: str, rust: str) -> Iterator[_Item]:
    [body] = (field_of(node, "body") for node in parse(rust).children if node.type == "mod_item")
    return _items_in(module, body)


def _items_in(module: str, body: Node) -> Iterator[_Item]:
    start = body.start_byte + 1
    for node in body.named_children:
        if node.type in ("attribute_item", *COMMENTS):
            continue
        words = _words(node)
        if node.type == "trait_item":
            # A method with a body in its trait stands alone, since no impl needs it.
            yield from _items_in(module, field_of(node, "body"))
            words -= {
                text_of(field_of(each, "name")) for each in _methods(node) if each.type == "function_item"
            }
        if node.type not in ("use_declaration", "associated_type", "function_signature_item"):
            yield _Item(module, start, node.end_byte, _names(node), words)
        start = node.end_byte


def _methods(node: Node) -> list[Node]:
    members = field_of(node, "body").named_children if node.type in ("impl_item", "trait_item") else []
    return [each for each in members if each.type.startswith("function")]


def _names(node: Node) -> frozenset[str]:
    """rustc needs every impl of a trait that stays. The tile compiler's own are needed only for a call."""
    is_unchecked = "cuda_tile::unchecked" in text_of(node.prev_named_sibling)
    parts = [each.child_by_field_name("name") for each in (node, *_methods(node))]
    parts += [] if is_unchecked else [node.child_by_field_name("trait")]
    return frozenset(text_of(part).partition("<")[0] for part in parts if part)
