"""An operator in an exported crate: its name, its file, and what C and Python know of it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from workbench.base.rust_syntax import COMMENTS, field_of, one_line, parse, text_of, tokens
from workbench.export.modules import OPERATORS, identifier, plain
from workbench.export.ports import ExportedOperator
from workbench.toolchain.operators.entry import Entry
from workbench.toolchain.operators.signature import Type

_ALIAS = "use crate::operator_runtime as tileport_support;\n"
_IN_BOTH_WAYS = {"tensor", "int", "float", "bool", "option", "list", "struct"}
_LONGEST_TUPLE = 12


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
    def signatures(self) -> list[str]:
        functions = [node for node in parse(self.operator.rust).children if node.type == "function_item"]
        public = {self.entry.first.name, *(["backward"] if self.entry.backward else [])}
        return [
            one_line([word for word in tokens(node) if word.start_byte < field_of(node, "body").start_byte])
            for node in functions
            if text_of(field_of(node, "name")) in public
        ]

    @property
    def lack_in_c(self) -> str | None:
        """Why the C library cannot have it."""
        entry = self.entry
        if entry.backward:
            return "it is a backward pass"
        for name, kind in [*entry.first.parameters.items()][1:]:
            if kind.kind == "function":
                return f"its caller supplies `{name}`"
            if not all(
                _is_plain(each, {"text", "dtype"}) and "Shape" not in each.text for each in kind.walk()
            ):
                return f"C has no value for its parameter `{name}`"
        assert entry.first.result
        if not all(_is_plain(each, {"tuple"}) or each.text == "Number" for each in entry.first.result.walk()):
            return "C has no value for its result"
        return None

    @property
    def in_c(self) -> bool:
        return self.lack_in_c is None

    @property
    def taken_structs(self) -> list[Type]:
        return _structs(self.entry.parameters.values())

    @property
    def given_structs(self) -> list[Type]:
        return _structs(filter(None, [self.entry.first.result]))

    def for_python(self) -> dict[str, object]:
        parameters = {name.removeprefix("_"): _kind(kind) for name, kind in self.entry.parameters.items()}
        return {"original": self.operator.facts.kernel, "parameters": parameters}


def _is_plain(kind: Type, more: Collection[str]) -> bool:
    is_short = kind.kind != "tuple" or len(kind.parts) <= _LONGEST_TUPLE
    return kind.kind in {*_IN_BOTH_WAYS, *more} and kind.length is None and is_short


def _structs(types: Iterable[Type]) -> list[Type]:
    return [*{each.name: each for kind in types for each in kind.walk() if each.kind == "struct"}.values()]


def _kind(kind: Type) -> object:
    """As the Python module's `add` reads it."""
    if kind.kind == "struct":
        return {"struct": dict(zip(kind.fields, map(_kind, kind.parts), strict=True))}
    return {kind.kind: _kind(kind.parts[0])} if kind.parts else kind.kind
