"""Which keys of `**kwargs` an operator's Python may mind, in any of its branches."""

import ast
from typing import Any

from workbench.base.python_syntax import parse_excerpt
from workbench.model.operators import OperatorFacts


def minded_keywords(facts: OperatorFacts) -> list[str] | None:
    """None if any key may matter: where they are counted, looked up by a variable, or given to a library."""
    return _minded(facts, facts.scopes[""]["operator"], ())


def _minded(facts: OperatorFacts, described: Any, callers: tuple[str, ...]) -> list[str] | None:
    if not (isinstance(described, dict) and described["form"] == "function"):
        return None
    if (key := described["key"]) in callers:
        return []
    function = facts.functions[key]
    [tree] = parse_excerpt(function.source, function.first_line).body
    assert isinstance(tree, ast.FunctionDef)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    words = {each.arg for each in (*tree.args.args, *tree.args.kwonlyargs) if callers}
    rest = tree.args.kwarg and tree.args.kwarg.arg
    for node in parents:
        if isinstance(node, ast.Name) and node.id == rest and isinstance(node.ctx, ast.Load):
            use, around = parents[node], parents[parents[node]]
            if isinstance(use, ast.keyword) and not use.arg and isinstance(around, ast.Call):
                callee = facts.scopes[key]["names"].get(ast.unparse(around.func))
                found = _minded(facts, callee, (*callers, key))
            else:
                found = None if (text := _key_in(use, around)) is None else [text]
            if found is None:
                return None
            words.update(found)
    return sorted(words)


def _key_in(use: ast.AST, around: ast.AST) -> str | None:
    match use, around:
        case (
            (ast.Subscript(_, ast.Constant(str(text))), _)
            | (ast.Compare(ast.Constant(str(text)), [ast.In() | ast.NotIn()]), _)
            | (ast.Attribute(_, "get" | "pop" | "setdefault"), ast.Call(_, [ast.Constant(str(text)), *_]))
        ):
            return text
    return None
