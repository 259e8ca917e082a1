"""A Python function's statements, each with its own lines and expressions."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from workbench.base.errors import Place
from workbench.base.python_syntax import parse_excerpt
from workbench.model.facts import PythonFunction


@dataclass(frozen=True)
class Statement:
    """For one with a body, `places` and `nodes` are those of its head alone."""

    node: ast.stmt
    places: tuple[Place, ...]
    nodes: tuple[ast.AST, ...]

    @property
    def calls(self) -> list[ast.Call]:
        return [each for each in self.nodes if isinstance(each, ast.Call)]

    @property
    def assigned(self) -> list[str]:
        names = (each for each in self.nodes if isinstance(each, ast.Name))
        return [each.id for each in names if isinstance(each.ctx, ast.Store) and each.id != "_"]


@dataclass(frozen=True)
class Definition:
    parameters: tuple[str, ...]
    signature: tuple[Place, ...]
    statements: tuple[Statement, ...]


def definition_of(function: PythonFunction) -> Definition:
    return _definition(function.source, function.file, function.first_line)


def called_name(call: ast.Call) -> str:
    """The last word before the parenthesis."""
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


@lru_cache(maxsize=512)
def _definition(source: str, file: str, first_line: int) -> Definition:
    body = parse_excerpt(source, first_line).body
    if not (body and isinstance(node := body[0], ast.FunctionDef)):
        return Definition((), (), tuple(_statements(body, file)))  # the line of a lambda
    parameters = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
    last = max([node.lineno, *(each.end_lineno or 0 for each in parameters)])
    signature = tuple(Place(file, line) for line in range(first_line, last + 1))
    return Definition(tuple(each.arg for each in parameters), signature, tuple(_statements(node.body, file)))


def _statements(body: list[ast.stmt], file: str) -> Iterator[Statement]:
    for node in body:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        own, inner = list[ast.AST](), list[ast.stmt]()
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                inner.append(child)
            elif isinstance(child, ast.ExceptHandler | ast.match_case):
                inner += child.body
            else:
                own += ast.walk(child)
        ends = [getattr(each, "end_lineno", None) or 0 for each in (own if inner else [node])]
        lines = range(node.lineno, max([node.lineno, *ends]) + 1)
        yield Statement(node, tuple(Place(file, line) for line in lines), tuple(own))
        yield from _statements(inner, file)
