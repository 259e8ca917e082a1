"""What a Python kernel uses. That picks the notes that a prompt needs, and the nearest example."""

import ast
import re
from collections.abc import Sequence

from workbench.agents.task import ExamplePort, Subject
from workbench.base.python_syntax import parse_excerpt
from workbench.model.facts import Symbol
from workbench.model.launches import ArraySpec


def features_of(subject: Subject) -> set[str]:
    """Names of cuTile functions, methods, keywords and dtypes, kinds of syntax ("For"), and a few traits."""
    facts = subject.facts
    found: set[str] = set()
    for function in facts.functions.values():
        found |= _syntax(function.source)
        symbols = [value for value in function.names.values() if isinstance(value, Symbol)]
        found |= {symbol.name for symbol in symbols if symbol.kind in ("api", "dtype")}
    values = [value for launch in subject.launches for value in launch.args.values()]
    found |= {value.dtype for value in values if isinstance(value, ArraySpec)}
    constants = {parameter.name for parameter in facts.parameters if parameter.constant}
    traits = {
        "helpers": len(facts.functions) > 1,
        "hints": any(facts.hints.values()),
        "list": any(isinstance(value, tuple) for value in values),
        "float constant": any(
            isinstance(launch.args.get(name), float) for launch in subject.launches for name in constants
        ),
    }
    return found | {trait for trait, present in traits.items() if present}


def nearest_example(python: str, examples: Sequence[ExamplePort]) -> ExamplePort | None:
    wanted = _calls(python)

    def likeness(example: ExamplePort) -> tuple[float, int]:
        has = _calls(example.python)
        return len(wanted & has) / (len(wanted | has) or 1), -len(example.rust)

    return max((example for example in examples if example.python != python), key=likeness, default=None)


def _calls(python: str) -> set[str]:
    return set(re.findall(r"(?<=\.)\w+(?=\()|\b(?:for|while|if)\b", python))


def _syntax(source: str) -> set[str]:
    try:
        tree = parse_excerpt(source)
    except SyntaxError:
        return set()
    function = next((node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)), tree)
    found = set()
    for node in ast.walk(function):
        found.add(type(node).__name__)
        if isinstance(node, ast.Attribute):
            found.add(node.attr)
        elif isinstance(node, ast.keyword) and node.arg:
            found.add(node.arg)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            found.add(node.func.id)
    return found
