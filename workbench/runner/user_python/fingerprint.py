"""A hash of the code and the values that a kernel uses.

Comments, docstrings, layout, paths, module names and the version of Python make no difference to it.
"""

import ast
import functools
import hashlib
import inspect
import json
import pickle
from types import FunctionType, ModuleType
from typing import Any

from .resolving import Opaque
from .unknowns import Undetermined, gap_of, note


def fingerprint(description: dict[str, Any], read: dict[str, set[str]]) -> dict[str, object]:
    """`read` has the names that each function uses whole: `config.size`, and not `config` for its sake."""
    unknown: list[object] = []
    numbers = {key: number for number, key in enumerate(description["functions"])}

    def portable(value: Any) -> Any:
        if isinstance(value, Opaque):
            unknown.append(value)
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
        [
            code_text(function["source"]),
            {name: portable(value) for name, value in function["names"].items() if name in read[key]},
            portable(function["defaults"]),
        ]
        for key, function in description["functions"].items()
    ]
    whole = [functions, description["parameters"], portable(description["structure"])]
    digest = hashlib.sha256(json.dumps(whole).encode()).hexdigest()
    return {"fingerprint": digest, "reads_unknown_objects": bool(unknown)}


def parse_definition(source: str) -> ast.stmt:
    """The first statement of lines that may be indented."""
    node = ast.parse(f"if True:\n{source}" if source[:1].isspace() else source).body[0]
    return node.body[0] if isinstance(node, ast.If) else node


@functools.cache
def code_text(source: str) -> str:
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
        if isinstance(value, type | ModuleType):
            public = {k: v for k, v in vars(value).items() if k[:2] != "__"}
            for gap in filter(None, map(gap_of, public.values())):
                note(gap)
            plain = {k: v for k, v in public.items() if issubclass(type(v), int | float | str)}
            data = ascii(plain).encode()
        elif isinstance(value, FunctionType):
            data = inspect.getsource(value).encode()
        else:
            # A set's order changes from one process to the next.
            data = pickle.dumps(sorted(map(ascii, value)) if isinstance(value, set | frozenset) else value, 4)
    except (Exception, Undetermined):
        return ""
    return hashlib.sha256(data).hexdigest()
