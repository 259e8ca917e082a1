"""Which of a module's variables its functions change. It reads the source, and runs none of it."""

import ast
from collections.abc import Iterator

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ALTERING = ("update", "append", "extend", "insert", "pop", "remove", "add", "discard", "clear")


def changes_in(module: list[ast.stmt]) -> dict[str, str]:
    """The function that changes each: `TILE` is rebound, `limits.tile` set, and `TILES[]` altered inside."""
    nodes = (node for statement in module for node in ast.walk(statement))
    return {path: node.name for node in nodes if isinstance(node, _FUNCTIONS) for path in _changed(node)}


def _changed(function: ast.AST) -> Iterator[str]:
    nodes = list(ast.walk(function))
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    own = (bound | {node.arg for node in nodes if isinstance(node, ast.arg)}) - shared
    yield from shared & bound
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript):
            is_set = not isinstance(node.ctx, ast.Load)
            if is_set or getattr(node, "attr", "") in _ALTERING:
                holder = ast.unparse(node.value).partition("[")[0]
                if holder.partition(".")[0] not in own:
                    yield from (f"{holder}[]", f"{holder.partition('.')[0]}[]")
                    yield from [ast.unparse(node)] * is_set
