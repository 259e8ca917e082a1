"""A hash of the code and the values that a kernel uses.

Comments, docstrings, layout, paths, module names and the version of Python make no difference to it.
"""

import ast
import functools
import hashlib
import inspect
import json
import pickle
from types import FunctionType
from typing import Any

from .resolving import Opaque


def fingerprint(description: dict[str, Any]) -> str:
    numbers = {key: number for number, key in enumerate(description["functions"])}

    def portable(value: Any) -> Any:
        if isinstance(value, Opaque):
            return [value["name"], _contents(value.value)]
        if isinstance(value, list):
            return [portable(item) for item in value]
        if not isinstance(value, dict):
            return value
        parts = {key: portable(part) for key, part in value.items()}
        if value.get("kind") == "function" and value.get("name") in numbers:
            parts["name"] = numbers[value["name"]]
        elif value.get("form") in ("class", "member") and "name" in value:
            parts["name"] = value["name"].rpartition(".")[2]
        return parts

    functions = [
        [_code(function["source"]), portable(function["names"]), portable(function["defaults"])]
        for function in description["functions"].values()
    ]
    whole = [functions, description["parameters"], portable(description["structure"])]
    return hashlib.sha256(json.dumps(whole).encode()).hexdigest()


def parse_definition(source: str) -> ast.stmt:
    """The first statement of lines that may be indented."""
    node = ast.parse(f"if True:\n{source}" if source[:1].isspace() else source).body[0]
    return node.body[0] if isinstance(node, ast.If) else node


@functools.cache
def _code(source: str) -> str:
    return json.dumps(_tree(parse_definition(source)))


def _tree(node: object) -> object:
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, list):
        return [_tree(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.AST):
        # Empty fields are left out, since each Python adds some.
        return [type(node).__name__, {name: _tree(part) for name, part in ast.iter_fields(node) if part}]
    return node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _contents(value: object) -> str:
    """Of an object that the rules cannot read, but that a hand-written port may have copied."""
    try:
        is_code = isinstance(value, FunctionType | type)
        data = inspect.getsource(value).encode() if is_code else pickle.dumps(value, protocol=4)  # type: ignore[arg-type]
    except Exception:
        return ""
    return hashlib.sha256(data).hexdigest()
