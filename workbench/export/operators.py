"""An operator in an exported crate: its name, its file, and what C and Python know of it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from workbench.base.rust_syntax import COMMENTS, field_of, one_line, parse, text_of, tokens
from workbench.export.modules import OPERATORS, identifier, plain
from workbench.export.ports import ExportedOperator
from workbench.toolchain.operators.entry import Entry
from workbench.toolchain.operators.signature import Function, Type

_ALIAS = "use crate::operator_runtime as tileport_support;\n"
_LONGEST_TUPLE = 20
_WITHOUT_KEYWORDS = ("matmul", "einsum", "index", "index_put", "cos", "sin", "erf")


def operator_names(folders: Mapping[str, str], guessed: Collection[str]) -> dict[str, str]:
    """`nn.norm:RmsNormFunction.backward` is `rms_norm_backward`.

    Where names would meet, they get their module's, or else are their folder's. One that has only
    `guessed` calls gives way to one that has others.
    """

    def spellings(operator: str) -> list[str]:
        module, _, name = operator.partition(":")
        name = re.sub(r"(?<=.)_?Function(?=\.)", "", name).removesuffix(".forward")
        name = plain(re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name))
        return [*map(identifier, (name, f"{plain(module.rpartition('.')[2])}_{name}", folders[operator]))]

    names: dict[str, str] = {}
    for group in (
        [each for each in folders if each not in guessed],
        [each for each in folders if each in guessed],
    ):
        for level in range(3):
            wishes = {each: spellings(each)[level] for each in group if each not in names}
            wanted = Counter([*wishes.values(), *names.values()])
            names |= {each: wish for each, wish in wishes.items() if wanted[wish] == 1}
        for each in (each for each in group if each not in names):
            numbered = (f"{spellings(each)[2]}_{number}" for number in range(2, len(folders) + 2))
            names[each] = next(name for name in numbered if name not in names.values())
    return names


@dataclass(frozen=True)
class OperatorFunction:
    """A public function, as C calls it. `path` is under `ops`, and `parameters` lacks the device.

    `borrow` is how a backward pass takes what was saved.
    """

    name: str
    path: str
    signature: str
    parameters: Mapping[str, Type]
    result: Type
    borrow: str = ""

    @property
    def supplied(self) -> dict[str, Type]:
        return {name: kind for name, kind in self.parameters.items() if kind.kind == "function"}


@dataclass(frozen=True)
class PlacedOperator:
    """Its file is the module `module` under `ops`."""

    operator: ExportedOperator
    module: str

    @property
    def name(self) -> str:
        return self.operator.rust_name

    @property
    def source(self) -> str:
        return f"src/{OPERATORS}/{self.module}.rs"

    @cached_property
    def entry(self) -> Entry:
        return Entry.of(self.operator.rust, self.operator.facts.is_backward)

    @property
    def rust(self) -> str:
        """The file as it was checked, with one line that leads it to the crate's runtime."""
        data = self.operator.licensed_rust.encode(errors="replace")
        start = 0
        for node in parse(data.decode()).children:
            is_comment = node.type in COMMENTS and not node.child_by_field_name("outer")
            if not is_comment and node.type != "inner_attribute_item":
                start = node.start_byte
                break
        return (data[:start] + _ALIAS.encode() + data[start:]).decode()

    @property
    def result(self) -> Type:
        """Of the operator, or of its forward pass without what that saves."""
        result = self.c_functions[0].result
        return result.parts[0] if self.entry.backward else result

    @property
    def signatures(self) -> list[str]:
        """Under the names by which a program calls them."""
        if self.entry.backward:
            return [f"// In ops::{self.module}", *(function.signature for function in self.c_functions)]
        return [re.sub(r"\bfn [\w#]+", f"fn {self.name}", self.c_functions[0].signature, count=1)]

    @cached_property
    def c_functions(self) -> list[OperatorFunction]:
        """The operator, or its two passes."""
        nodes = [node for node in parse(self.operator.rust).children if node.type == "function_item"]

        def of(function: Function, word: str, path: str) -> OperatorFunction:
            node = next(node for node in nodes if text_of(field_of(node, "name")) == function.name)
            head = [token for token in tokens(node) if token.start_byte < field_of(node, "body").start_byte]
            parameters = dict([*function.parameters.items()][1:])
            saved = next(iter(parameters.values())).text if word == "backward" else ""
            borrow = "&mut " if saved.startswith("&mut ") else "&" * saved.startswith("&")
            assert function.result
            return OperatorFunction(
                f"{word}_{self.name}", path, one_line(head), parameters, function.result, borrow
            )

        if not self.entry.backward:
            return [of(self.entry.first, "call", self.name)]
        passes = {"forward": self.entry.first, "backward": self.entry.backward}
        return [of(function, word, f"{self.module}::{word}") for word, function in passes.items()]

    @cached_property
    def lack_in_c(self) -> str | None:
        """Why the C library cannot have it."""
        closed = _closed_structs(self.operator.rust)
        for function in self.c_functions:
            named = {f"its parameter `{name}`": kind for name, kind in function.parameters.items()}
            for what, kind in (*named.items(), ("its result", function.result)):
                if odd := next((each for each in kind.walk() if not _is_plain(each, closed)), None):
                    return f"C has no value for the `{odd.text}` of {what}"
        return None

    @property
    def in_c(self) -> bool:
        return self.lack_in_c is None

    @property
    def taken_structs(self) -> list[Type]:
        return _structs(kind for function in self.c_functions for kind in function.parameters.values())

    @property
    def given_structs(self) -> list[Type]:
        return _structs(function.result for function in self.c_functions)

    def for_python(self) -> dict[str, object]:
        def described(function: OperatorFunction) -> dict[str, object]:
            parameters = {
                name.removeprefix("_"): self._library_call(name, kind)
                if name in function.supplied
                else _kind(kind)
                for name, kind in function.parameters.items()
            }
            return {"symbol": function.name, "parameters": parameters, "result": _kind(function.result)}

        functions = [*map(described, self.c_functions)]
        functions[0]["exact"] = {name.removeprefix("_"): some for name, some in self.operator.exact.items()}
        if self.entry.backward:
            # The module only hands it back.
            functions[0]["result"] = {"tuple": [_kind(self.result), "saved"]}
        return {"original": self.operator.facts.kernel, "functions": functions}

    def _library_call(self, parameter: str, kind: Type) -> dict[str, object]:
        """The Rust passes its arguments in order. Without `slots`, the caller must give a function."""
        name, slots = re.sub(r"^_|_\d*$", "", parameter), self.operator.supplied.get(parameter)
        if slots is None or len(slots) - slots.count(None) != len(kind.parts):
            slots = ("",) * len(kind.parts) if name in _WITHOUT_KEYWORDS else None
        return {"function": name, "slots": slots, "takes": [*map(_kind, kind.parts)]}


def _closed_structs(rust: str) -> set[str]:
    """Those that cannot be made from their public fields alone."""

    def is_open(struct: Node) -> bool:
        body = struct.child_by_field_name("body")
        if not body or body.type != "field_declaration_list" or struct.child_by_field_name("type_parameters"):
            return False
        fields = (each for each in body.named_children if each.type == "field_declaration")
        return all(text_of(each.children[0]) == "pub" for each in (struct, *fields))

    structs = (node for node in parse(rust).children if node.type == "struct_item")
    return {text_of(field_of(node, "name")) for node in structs if not is_open(node)}


def _is_plain(kind: Type, closed: Collection[str]) -> bool:
    if kind.kind == "tuple":
        return len(kind.parts) <= _LONGEST_TUPLE
    return kind.text == "Number" or (kind.kind not in ("other", "device") and kind.name not in closed)


def _structs(types: Iterable[Type]) -> list[Type]:
    return [*{each.name: each for kind in types for each in kind.walk() if each.kind == "struct"}.values()]


def _kind(kind: Type) -> object:
    """As the Python module reads it."""
    if kind.kind == "struct":
        return {"struct": dict(zip(kind.fields, map(_kind, kind.parts), strict=True))}
    if kind.kind == "tuple":
        return {"tuple": [*map(_kind, kind.parts)]}
    return {kind.kind: _kind(kind.parts[0])} if kind.parts else kind.kind
