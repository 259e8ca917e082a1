"""Follows lines of a kernel's Python through edits of its comments and layout."""

import ast
import bisect
from collections.abc import Mapping

from workbench.base.python_syntax import parse_excerpt
from workbench.model.facts import KernelFacts

Statements = Mapping[str, tuple[int, ...]]
"""For each module, the lines on which the statements of the kernel and its helpers begin."""


def statement_lines(facts: KernelFacts) -> Statements:
    lines: dict[str, set[int]] = {}
    for function in facts.functions.values():
        lines.setdefault(function.module, set()).update(
            node.lineno
            for node in ast.walk(parse_excerpt(function.source, function.first_line))
            if isinstance(node, ast.stmt)
            and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        )
    return {module: tuple(sorted(found)) for module, found in lines.items()}


def moved(module: str, line: int, before: Statements, now: Statements) -> int:
    """Where a line is now. It stays if statements were added or removed."""
    old, new = before.get(module, ()), now.get(module, ())
    if not old or len(old) != len(new):
        return line
    index = max(bisect.bisect_right(old, line) - 1, 0)
    return line + new[index] - old[index]
