"""Rewrites a kernel file so that an entry takes some const generics at run time. No line moves."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from tree_sitter import Node

from workbench.base.rust_syntax import COMMENTS, ancestors, descendants, field_of, parse, text_of
from workbench.toolchain.results import Plan

# A function's name, and a position among its generics.
_Generic = tuple[str, int]

_AT_COMPILE_TIME = {
    "type_arguments",
    "token_tree",
    "const_item",
    "array_type",
    "where_clause",
    "match_pattern",
}


class ConstGenerics:
    """Those of the functions in a file's modules, and how the functions pass them on to each other."""

    def __init__(self, rust: str) -> None:
        self._source = rust.encode(errors="replace")
        modules = [node for node in parse(rust).children if node.type == "mod_item"]
        nodes = [node for module in modules for node in descendants(module)]
        self._functions = {_name(node): node for node in nodes if node.type == "function_item"}
        self._calls = [
            node for node in nodes if node.type == "call_expression" and _callee(node) in self._functions
        ]
        self._passed_to: dict[_Generic, set[_Generic]] = {}
        self._fixed: set[_Generic] = set()
        for name, function in self._functions.items():
            for position, node in enumerate(_items(function.child_by_field_name("type_parameters"))):
                self._follow((name, position), node)

    def movable(self, entry: str) -> list[int]:
        """The positions of those that bear on no type."""
        own = (generic for generic in self._passed_to if generic[0] == entry)
        return [generic[1] for generic in own if not self._fixed & self._reached([generic])]

    def moved(self, plan: Plan, positions: Collection[int]) -> tuple[str, Plan]:
        """The file and the plan in which these generics of the entry are its last parameters."""
        if not positions:
            return self._source.decode(), plan
        moving = self._reached([(plan.entry, position) for position in positions])
        edits: list[tuple[int, int, str]] = []
        for name, function in self._functions.items():
            lists = function.child_by_field_name("type_parameters"), field_of(function, "parameters")
            edits += _moving(*lists, {position for owner, position in moving if owner == name})
        for call in self._calls:
            lists = _type_arguments(call), field_of(call, "arguments")
            edits += _moving(*lists, {position for owner, position in moving if owner == _callee(call)})
        source = self._source
        for start, end, text in sorted(edits, reverse=True):
            source = source[:start] + text.encode() + b"\n" * source.count(b"\n", start, end) + source[end:]
        declared = _items(self._functions[plan.entry].child_by_field_name("type_parameters"))
        # With a value of 1, the compiler is promised nothing of them.
        scalars = [{"scalar": [text_of(field_of(declared[at], "type")), 1]} for at in sorted(positions)]
        asked = plan.request["plan"]
        generics = [each for position, each in enumerate(asked["generics"]) if position not in positions]
        asked = {**asked, "generics": generics, "arguments": [*asked["arguments"], *scalars]}
        return source.decode(), replace(
            plan, request={"module": plan.request["module"], "plan": asked}, by_arch={}
        )

    def _follow(self, generic: _Generic, declaration: Node) -> None:
        function, calls = self._functions[generic[0]], [c for c in self._calls if _callee(c) == generic[0]]
        self._passed_to[generic] = set()
        is_inferred = any(len(_items(_type_arguments(call))) <= generic[1] for call in calls)
        if text_of(declaration.child_by_field_name("type")) not in ("i32", "bool") or is_inferred:
            self._fixed.add(generic)
            return
        for use in descendants(function):
            if text_of(use) != _name(declaration) or use.child_count or use.parent == declaration:
                continue
            if call := next((each for each in self._calls if _type_arguments(each) == use.parent), None):
                self._passed_to[generic].add((_callee(call), _items(use.parent).index(use)))
            elif any(outer.type in _AT_COMPILE_TIME for outer in ancestors(use)) or _chooses_a_tuple(use):
                self._fixed.add(generic)

    def _reached(self, generics: Collection[_Generic]) -> set[_Generic]:
        reached = set(generics)
        while more := {other for each in reached for other in self._passed_to.get(each, ())} - reached:
            reached |= more
        return reached


def _chooses_a_tuple(use: Node) -> bool:
    """cutile must know which arm of an `if` gives a tuple."""
    for outer in ancestors(use):
        if outer.type == "block":
            return False
        if outer.type == "let_declaration":
            is_tuple = field_of(outer, "pattern").type == "tuple_pattern"
            return is_tuple and field_of(outer, "value").type == "if_expression"
    return False


def _name(node: Node) -> str:
    return text_of(node.child_by_field_name("name"))


def _callee(call: Node) -> str:
    function = field_of(call, "function")
    return text_of(
        function.child_by_field_name("function") if function.type == "generic_function" else function
    )


def _type_arguments(call: Node) -> Node | None:
    return field_of(call, "function").child_by_field_name("type_arguments")


def _items(bracketed: Node | None) -> list[Node]:
    children = bracketed.named_children if bracketed else []
    return [each for each in children if each.type not in (*COMMENTS, "lifetime", "lifetime_parameter")]


def _moving(
    generics: Node | None, values: Node, positions: Collection[int]
) -> Iterator[tuple[int, int, str]]:
    """The edits that take these items from the first list to the end of the second."""
    if not (generics and positions):
        return
    texts = [" ".join(text_of(each).split()) for each in _items(generics)]
    kept = ", ".join(text for position, text in enumerate(texts) if position not in positions)
    colons = generics.prev_sibling if generics.type == "type_arguments" and not kept else None
    yield (colons or generics).start_byte, generics.end_byte, f"<{kept}>" if kept else ""
    taken = ", ".join(texts[position].removeprefix("const ") for position in sorted(positions))
    last = [each for each in values.children if each.type not in COMMENTS][-2]
    yield last.end_byte, last.end_byte, f"{'' if last.type in '(,' else ','} {taken}"
