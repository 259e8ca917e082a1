"""Follows a kernel's Python through edits of its comments and layout."""

import ast
import bisect
from collections.abc import Mapping

from workbench.base.python_syntax import parse_excerpt, parse_module
from workbench.model.facts import KernelFacts
from workbench.workspace.files import digest

Statements = Mapping[str, tuple[int, ...]]
"""For each module, the lines on which the statements of the kernel and its helpers begin."""


def statement_lines(facts: KernelFacts) -> Statements:
    lines: dict[str, set[int]] = {}
    for function in facts.functions.values():
        lines.setdefault(function.module, set()).update(
            node.lineno
            for node in ast.walk(parse_excerpt(function.source, function.first_line))
            if isinstance(node, ast.stmt) and not _is_docstring(node)
        )
    return {module: tuple(sorted(found)) for module, found in lines.items()}


def moved(module: str, line: int, before: Statements, now: Statements) -> int:
    """Where a line is now. It stays if statements were added or removed."""
    old, new = before.get(module, ()), now.get(module, ())
    if not old or len(old) != len(new):
        return line
    index = max(bisect.bisect_right(old, line) - 1, 0)
    return line + new[index] - old[index]


def host_code_digest(facts: KernelFacts) -> str:
    """Of all the code in the kernel's own file."""
    tree = parse_module(facts.files.get(facts.place.file, ""))
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _is_docstring(each)]
    return digest(ast.dump(tree))


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
