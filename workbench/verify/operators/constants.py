"""The numbers, texts and element types that an operator's code holds, which draws are aimed at."""

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tree_sitter import Node

from workbench.base import rust_syntax
from workbench.base.python_syntax import parse_excerpt
from workbench.base.rust_syntax import text_of
from workbench.model.element_types import BY_RUST_NAME, RECORD_TYPES, canonical_dtype
from workbench.model.operators import OperatorFacts

_WORD = re.compile(r"[\w.+-]{1,32}")
_LARGEST = 1 << 31


@dataclass(frozen=True)
class Constants:
    """`numbers` are those that something may be compared with, and `steps` divide or step a loop."""

    numbers: tuple[int | float, ...] = ()
    texts: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    steps: tuple[int, ...] = ()

    @classmethod
    def of(cls, values: Iterable[object], dtypes: Iterable[str | None]) -> "Constants":
        found = list(values)
        numbers = {each for each in found if isinstance(each, int | float) and not isinstance(each, bool)}
        numbers = {each for each in numbers if abs(each) <= _LARGEST}
        texts = {each for each in found if isinstance(each, str) and _WORD.fullmatch(each)}
        named = {each for each in dtypes if each and each in RECORD_TYPES}
        return cls(tuple(sorted(numbers)), tuple(sorted(texts)), tuple(sorted(named)))

    def without(self, other: "Constants") -> "Constants":
        values = {*self.numbers, *self.texts} - {*other.numbers, *other.texts}
        return Constants.of(values, set(self.dtypes) - set(other.dtypes))


def definitions(facts: OperatorFacts) -> Iterator[tuple[str, ast.FunctionDef]]:
    """Each function's file and tree."""
    for function in facts.functions.values():
        with contextlib.suppress(SyntaxError):
            statement = parse_excerpt(function.source, function.first_line).body[0]
            if isinstance(statement, ast.FunctionDef):
                yield function.file, statement


def python_constants(facts: OperatorFacts) -> Constants:
    values: list[object] = []
    dtypes: list[str | None] = []

    def gather(value: Any) -> None:
        if not isinstance(value, dict):
            values.append(value)
        elif value["form"] == "dtype":
            dtypes.append(value["name"])
        elif value["form"] != "object":
            for part in (*value.get("keys", ()), *value.get("values", ())):
                gather(part)

    named: dict[str, object] = {}
    steps: set[int] = set()
    for key in facts.functions:
        named |= facts.scopes[key]["names"]
        for value in facts.scopes[key]["names"].values():
            gather(value)
    for node in (node for _, tree in definitions(facts) for node in ast.walk(tree)):
        if part := _step_in(node):
            step = part.value if isinstance(part, ast.Constant) else named.get(ast.unparse(part))
            steps |= {step} if isinstance(step, int) and 1 < step < _LARGEST else set()
        if isinstance(node, ast.Compare | ast.match_case):
            values += [each.value for each in ast.walk(node) if isinstance(each, ast.Constant)]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            values.append(node.value)
        elif isinstance(node, ast.Attribute):
            dtypes.append(canonical_dtype(node.attr))
    return replace(Constants.of(values, dtypes), steps=tuple(sorted(steps)))


def _step_in(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.BinOp(_, ast.FloorDiv() | ast.Mod() | ast.Div(), step) | ast.Call(
            ast.Name("range"), [_, _, step]
        ):
            return step
        case ast.Call(function, [_, step]) if "div" in ast.unparse(function):
            return step
    return None


def _number_in(token: Node) -> Iterator[int | float]:
    with contextlib.suppress(ValueError):
        digits = re.sub(r"_|[iuf](8|16|32|64|size)$", "", text_of(token))
        yield float(digits) if token.type == "float_literal" else int(digits, 0)


def rust_literals(rust: str) -> list[int | float]:
    tokens = rust_syntax.tokens(rust_syntax.parse(rust))
    literals = (each for each in tokens if each.type in ("integer_literal", "float_literal"))
    return [number for each in literals for number in _number_in(each) if number <= _LARGEST]


def rust_constants(rust: str) -> Constants:
    """Only those of named constants, conditions and patterns. A table of configurations has too many."""
    values: list[object] = []
    dtypes: list[str | None] = []
    tokens = rust_syntax.tokens(rust_syntax.parse(rust))
    words = ["", *map(text_of, tokens), ""]
    telling = {"==", "!=", "<", "<=", ">", ">=", "=>", "|", "..=", "%", "=", "-"}
    for before, token, word, after in zip(words, tokens, words[1:], words[2:], strict=False):
        if token.type == "string_literal":
            values.append(word[1:-1])
        elif token.type in ("integer_literal", "float_literal") and telling & {before, after}:
            values += [-number if before == "-" else number for number in _number_in(token)]
        elif before == "::" and (row := BY_RUST_NAME.get(word.lower())):
            dtypes.append(row.name)
    return Constants.of(values, dtypes)
