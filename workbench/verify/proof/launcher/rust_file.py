"""The top level of a port's file, which must leave every name with its usual meaning."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from workbench.base.errors import Place
from workbench.base.rust_syntax import COMMENTS, descendants, line_of, parse, text_of, tokens
from workbench.toolchain.calls import LauncherParameter, LauncherSignature
from workbench.toolchain.results import RUST_FILE
from workbench.verify.proof.results import NoProof, Site

_SUPPORT = r"tileport_support::launcher::"
_IMPORT = re.compile(rf"use {_SUPPORT}(\*|\w+|\{{[\w,*]*\}});")
_HARMLESS = re.compile(r"#!?\[(allow|warn|deny|forbid|expect|doc|inline|must_use|rustfmt::skip)\b.*", re.S)
_KINDS = {
    r"&(?:'\w+ )?impl Array<(\w+)>": "array",
    r"&(?:'\w+ )?mut impl ArrayMut<(\w+)>": "output",
    r"Option<&(?:'\w+ )?impl Array<(\w+)>>": "optional",
    r"Option<&(?:'\w+ )?mut impl ArrayMut<(\w+)>>": "optional_output",
    r"&(?:'\w+)?\[&(?:'\w+ )?impl Array<(\w+)>\]": "list",
    r"(\w+)": "scalar",
}


def unread(node: Node, what: str = "") -> NoProof:
    what = what or f"`{' '.join(text_of(node).split())[:60]}`"
    site = Site("the launcher", Place(RUST_FILE, line_of(node)))
    return NoProof(f"the proof cannot read {what} in the launcher", port=site)


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type not in COMMENTS]


def part(node: Node, name: str) -> Node:
    if (found := node.child_by_field_name(name)) is None:
        raise unread(node)
    return found


def words(node: Node) -> str:
    """The node's text without comments, and with a space only between two words."""
    text = " ".join(text_of(token) for token in tokens(node))
    return re.sub(r" (?!\w)|(?<!\w) ", "", text)


def path_of(node: Node) -> str:
    return words(node).removeprefix(_SUPPORT)


@dataclass(frozen=True)
class RustFile:
    """A file's functions, constants and kernel modules by name, and the signature of its `launch`."""

    functions: dict[str, Node]
    constants: dict[str, Node]
    modules: frozenset[str]
    signature: LauncherSignature


def read_file(rust: str, reserved: Collection[str]) -> RustFile:
    items: dict[str, dict[str, Node]] = {"function_item": {}, "const_item": {}, "mod_item": {}}
    for item, attributes in _items(parse(rust.removeprefix("\ufeff"))):
        if item.type == "mod_item" and attributes == ["#[cfg(test)]"]:
            continue
        if attributes != ["#[cutile::module]"] * (item.type == "mod_item"):
            raise unread(item, "the attributes of an item")
        if item.type == "use_declaration" and _IMPORT.fullmatch(words(item)):
            continue
        if item.type not in items:
            raise unread(item)
        names = [text_of(part(item, "name")), *generics_of(item)]
        if taken := [name for name in names if name in reserved or not re.fullmatch(r"\w+", name, re.ASCII)]:
            raise unread(item, f"a file that gives `{taken[0]}` a meaning of its own")
        items[item.type][names[0]] = item
    functions, constants = items["function_item"], items["const_item"]
    if "launch" not in functions:
        raise NoProof("the file has no `launch`")
    signature = _signature(functions["launch"], constants.get("IN_PLACE"))
    return RustFile(functions, constants, frozenset(items["mod_item"]), signature)


def _items(root: Node) -> Iterator[tuple[Node, list[str]]]:
    if root.has_error:
        raise unread(next((node for node in descendants(root) if node.is_error), root), "the syntax")
    attributes: list[str] = []
    for node in parts(root):
        if node.type not in ("attribute_item", "inner_attribute_item"):
            yield node, attributes
            attributes = []
        elif not _HARMLESS.fullmatch(words(node)):
            attributes.append(words(node))


def check_plain(item: Node, code: str) -> None:
    """An item gives a name a meaning in its whole block, even where no path reaches it. So can a macro."""
    for node in descendants(part(item, code)):
        is_item = (
            node.type.endswith(("_item", "_declaration", "_definition")) and node.type != "let_declaration"
        )
        if is_item or (node.type == "macro_invocation" and text_of(part(node, "macro")) != "format"):
            raise unread(node)


def generics_of(function: Node) -> list[str]:
    if (generics := function.child_by_field_name("type_parameters")) is None:
        return []
    if any(each.type not in ("type_parameter", "lifetime_parameter") for each in parts(generics)):
        raise unread(generics)
    return [text_of(part(each, "name")) for each in parts(generics) if each.type == "type_parameter"]


def parameters_of(function: Node) -> list[LauncherParameter]:
    found = []
    for node in parts(part(function, "parameters")):
        written = words(part(node, "type"))
        kinds = [(kind, match[1]) for form, kind in _KINDS.items() if (match := re.fullmatch(form, written))]
        kind, element = kinds[0] if kinds else ("other", written)
        found.append(LauncherParameter(text_of(part(node, "pattern")), kind, element))
    return found


def _signature(launch: Node, pairs: Node | None) -> LauncherSignature:
    names = [
        text_of(node)[1:-1] for node in (tokens(pairs) if pairs else ()) if node.type == "string_literal"
    ]
    shared = dict(zip(names[::2], names[1::2], strict=False))
    parameters = tuple(
        LauncherParameter(each.name, each.kind, each.element, shared.get(each.name.lstrip("_"), ""))
        if each.kind == "optional"
        else each
        for each in parameters_of(launch)
    )
    return LauncherSignature("launch", line_of(launch), tuple(generics_of(launch)), parameters)
