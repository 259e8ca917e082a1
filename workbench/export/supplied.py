"""How torch or CuPy is called in place of a function that an operator's caller supplies."""

import ast
import re
from collections.abc import Iterator

from workbench.model.operators import OperatorFacts
from workbench.toolchain.operators.signature import Type
from workbench.verify.operators.constants import definitions

# For each argument its keyword, "" if it has none, or None where the Python writes `None` by position.
Slots = tuple[str | None, ...]


def library_call(facts: OperatorFacts, parameter: str, kind: Type) -> dict[str, object]:
    """The Rust passes the arguments in order, so their keywords come from the Python's calls.

    Where those differ from each other, there are no `slots`, and the caller must give a function.
    """
    name, count = re.sub(r"^_|_\d*$", "", parameter), len(kind.parts)
    spellings = {("", "")} if name == "matmul" else set(_spellings(facts, name))
    fitting = [slots for slots in spellings if len(slots) - slots.count(None) == count]
    return {"function": name, "slots": fitting[0] if len(fitting) == len(spellings) == 1 else None}


def _spellings(facts: OperatorFacts, name: str) -> Iterator[Slots]:
    libraries = {
        first: str(value["name"])
        for scope in facts.scopes.values()
        for first, value in scope.get("names", {}).items()
        if isinstance(value, dict) and value.get("form") == "library"
    }
    calls = (node for _, tree in definitions(facts) for node in ast.walk(tree) if isinstance(node, ast.Call))
    for call in calls:
        written = ast.unparse(call.func)
        first, dot, rest = written.partition(".")
        is_method = not (first in libraries and all(map(str.isidentifier, written.split("."))))
        called = written if is_method else f"{libraries[first]}{dot}{rest}"
        if called.endswith(f".{name}"):
            by_position = [None if _is_none(each) else "" for each in call.args]
            keywords = [each.arg or "**" for each in call.keywords if not _is_none(each.value)]
            yield (*[""] * is_method, *by_position, *(each for each in keywords if each != "out"))


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
