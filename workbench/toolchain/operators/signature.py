"""The functions that an operator's file offers, with the types that they take and give."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from tree_sitter import Node

from workbench.base import rust_syntax
from workbench.base.rust_syntax import field_of, line_of, text_of

Kind = (
    Literal["tensor", "int", "float", "bool", "text", "dtype", "device"]
    | Literal["option", "list", "tuple", "struct", "function", "other"]
)
_NAMED: dict[str, Kind] = {
    **{"DynTensor": "tensor", "i64": "int", "f64": "float", "bool": "bool"},
    **{"str": "text", "String": "text", "Dtype": "dtype", "Device": "device"},
}
_DEEPEST = 16


@dataclass(frozen=True)
class Type:
    """A type without its references. `text` is its spelling with them, and `name` a struct's.

    `parts` are the item of an option or list, the members of a tuple or struct, or a function's arguments.
    `fields` names a struct's public members. `length` counts a fixed list's items, or a function's results.
    """

    kind: Kind
    parts: tuple["Type", ...] = ()
    fields: tuple[str, ...] = ()
    length: int | None = None
    name: str = ""
    text: str = field(default="", compare=False, repr=False)

    def walk(self) -> Iterator["Type"]:
        yield self
        for part in self.parts:
            yield from part.walk()


@dataclass(frozen=True)
class Function:
    """A public function. `result` is the type that its `Result` holds, or None if it returns no `Result`."""

    name: str
    line: int
    is_unsafe: bool
    parameters: Mapping[str, Type]
    result: Type | None


def read_signature(rust: str) -> dict[str, Function]:
    """The public functions at the top of the file, by name."""
    items = rust_syntax.parse(rust).children
    declared = {_name(item): item for item in items if item.type in ("struct_item", "type_item")}
    public = [item for item in items if item.type == "function_item" and _is_public(item)]
    return {_name(item): _function(item, declared) for item in public}


def _name(item: Node) -> str:
    return text_of(item.child_by_field_name("name"))


def _is_public(item: Node) -> bool:
    return any(child.type == "visibility_modifier" and text_of(child) == "pub" for child in item.children)


def _members(node: Node | None) -> list[Node]:
    skipped = (*rust_syntax.COMMENTS, "lifetime", "attribute_item")
    return [child for child in node.named_children if child.type not in skipped] if node else []


def _function(item: Node, declared: Mapping[str, Node]) -> Function:
    parameters = {
        text_of(field_of(each, "pattern")): _type(field_of(each, "type"), declared)
        for each in _members(item.child_by_field_name("parameters"))
        if each.type == "parameter"
    }
    returned = item.child_by_field_name("return_type")
    is_result = returned and _last_name(returned.child_by_field_name("type")) == "Result"
    held = _members(returned.child_by_field_name("type_arguments")) if returned and is_result else []
    is_unsafe = any(
        child.type == "function_modifiers" and "unsafe" in text_of(child) for child in item.children
    )
    return Function(
        _name(item), line_of(item), is_unsafe, parameters, _type(held[0], declared) if held else None
    )


def _last_name(node: Node | None) -> str:
    return text_of(node).rpartition("::")[2]


def _type(node: Node, declared: Mapping[str, Node], depth: int = 0) -> Type:
    def inner(*nodes: Node) -> tuple[Type, ...]:
        return tuple(_type(each, declared, depth + 1) for each in nodes)

    text = rust_syntax.one_line(rust_syntax.tokens(node))
    while node.type in ("reference_type", "dynamic_type", "abstract_type"):
        node = node.child_by_field_name("trait") or field_of(node, "type")
    is_generic = node.type == "generic_type"
    name = _last_name(field_of(node, "type") if is_generic else node)
    arguments = _members(node.child_by_field_name("type_arguments"))
    if depth > _DEEPEST:
        return Type("other", text=text)
    if node.type == "function_type":
        count = text_of(node.child_by_field_name("return_type")).count("DynTensor")
        return Type("function", inner(*_members(field_of(node, "parameters"))), length=count, text=text)
    if node.type in ("tuple_type", "unit_type"):
        return Type("tuple", inner(*_members(node)), text=text)
    if node.type == "array_type":
        length = text_of(node.child_by_field_name("length"))
        if not length or length.isdecimal():
            return Type(
                "list", inner(field_of(node, "element")), length=int(length) if length else None, text=text
            )
    if item := declared.get(name):
        if item.type == "type_item":
            return _type(field_of(item, "type"), declared, depth + 1)
        body = _members(item.child_by_field_name("body"))
        public = [each for each in body if each.type == "field_declaration" and _is_public(each)]
        # A struct that holds itself ends there.
        others = {key: each for key, each in declared.items() if key != name}
        parts = tuple(_type(field_of(each, "type"), others, depth + 1) for each in public)
        return Type("struct", parts, tuple(map(_name, public)), name=name, text=text)
    if name in ("Option", "Vec") and len(arguments) == 1:
        return Type("option" if name == "Option" else "list", inner(*arguments), text=text)
    if name == "Shape":
        return Type("list", (Type("int"),), text=text)
    return Type(_NAMED.get(name, "other"), text=text)
