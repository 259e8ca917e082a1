"""Which keys of `**kwargs` an operator's Python may mind, in any of its branches."""

import ast
from collections.abc import Mapping
from typing import Any

from workbench.base.python_syntax import parse_excerpt
from workbench.model.operators import OperatorFacts


def minded_keywords(facts: OperatorFacts) -> list[str] | None:
    """None if any key may matter: where they are counted, looked up by a variable, or given to a library."""
    words, parameters, is_passed_on = set[str](), set[str](), False
    for key, function in facts.functions.items():
        nodes = [*ast.walk(parse_excerpt(function.source, function.first_line))]
        parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        rests = {node.kwarg.arg for node in nodes if isinstance(node, ast.arguments) and node.kwarg}
        parameters |= {node.arg for node in nodes if isinstance(node, ast.arg)} - rests
        for node in nodes:
            if isinstance(node, ast.Name) and node.id in rests and isinstance(node.ctx, ast.Load):
                use, around = parents[node], parents[parents[node]]
                if isinstance(use, ast.keyword) and not use.arg and isinstance(around, ast.Call):
                    if not _is_own_function(around.func, facts.scopes[key]["names"]):
                        return None
                    is_passed_on = True
                elif (text := _key_in(use, around)) is None:
                    return None
                else:
                    words.add(text)
    return sorted(words | parameters if is_passed_on else words)


def _is_own_function(callee: ast.expr, names: Mapping[str, Any]) -> bool:
    found = names.get(ast.unparse(callee))
    return isinstance(found, dict) and found["form"] in ("function", "apply")


def _key_in(use: ast.AST, around: ast.AST) -> str | None:
    match use, around:
        case (
            (ast.Subscript(_, ast.Constant(str(text))), _)
            | (ast.Compare(ast.Constant(str(text)), [ast.In() | ast.NotIn()]), _)
            | (ast.Attribute(_, "get" | "pop" | "setdefault"), ast.Call(_, [ast.Constant(str(text)), *_]))
        ):
            return text
    return None
