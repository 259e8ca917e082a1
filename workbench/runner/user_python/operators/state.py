"""Marks what an operator reads and other code changes, so that the rules do not take it for a constant."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ..describe import closure_values, definition
from .changers import Changer, Changers, Read

_ENVIRONMENT = ("environ", "getenv")


@dataclass(frozen=True)
class Use:
    """`table[name]` describes what a function of `file` reads."""

    table: dict[str, Any]
    name: str
    file: str
    read: Read


def mark_state(functions: Sequence[FunctionType], uses: Sequence[Use]) -> dict[str, Any]:
    """A marked value has `changed_by`. The answer has the files of that code as `changers`.

    Its `variables` are what the operator may look up in the environment, and its `names` mark each `$NAME`.
    """
    defined = [(each.__code__, found) for each in functions if (found := definition(each))]
    variables = _variables([tree for _, (_, tree) in defined], uses)
    data = (use for use in uses if {"setting", "container"} & _kinds(use.table[use.name]))
    words = {name for use in data for _, name in use.read.links} | {*["environ"] * bool(variables)}
    closures = {
        (each.__code__.co_filename, name): value
        for each in functions
        for name, value in closure_values(each).items()
    }
    changers = Changers([each.__globals__ for each in functions], closures, words)

    def is_own(changer: Changer) -> bool:
        return any(
            changer.file == code.co_filename
            and 0 <= changer.change.line - code.co_firstlineno < len(source.splitlines())
            for code, (source, _) in defined
        )

    def changing(use: Use) -> Iterator[Changer]:
        kinds = _kinds(use.table[use.name])
        yield from changers.rebinding(use.read, "setting" in kinds)
        altering = [*changers.altering(use.read.value)] if "container" in kinds else []
        if "setting" in kinds:
            yield from altering
        elif "function" not in kinds:  # or else it is a registry
            # A cache starts empty, and only the operator fills it. Searches may share one for their winners.
            is_tuned = any(is_own(each) and each.change.follows_a_search for each in altering)
            for each in altering:
                if not (
                    is_own(each) or each.change.only_removes or (is_tuned and each.change.follows_a_search)
                ):
                    yield each

    setters = {name: each for name, each in changers.of_variables().items() if name in variables}
    files = {each.file for each in setters.values()}
    for use in uses:
        if changer := next(changing(use), None):
            files.add(changer.file)
            by, old = changer.words(use.file), use.table[use.name]
            why = f"`{use.name}`, which `{by}` changes while the program runs; make it a parameter"
            use.table[use.name] = {"form": "opaque", "why": why, "changed_by": by, "values": [old]}
    names = {f"${name}": {"changed_by": each.words("")} for name, each in setters.items()}
    return {"names": names, "variables": sorted(variables), "changers": sorted(files)}


def _kinds(described: Any) -> set[str]:
    """Of a described value and all in it. An object that the rules cannot read has its plain fields."""
    if not isinstance(described, dict) or described["form"] == "dtype":
        return {"setting"}
    if "values" in described:
        return {"container"}.union(*map(_kinds, described["values"]))
    return set() if described["form"] == "opaque" else {"function"}


def _variables(trees: Sequence[ast.AST], uses: Sequence[Use]) -> set[str]:
    """Any text may be passed on as a name, if the environment is read at all."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    if all(getattr(node, "attr", getattr(node, "id", "")) not in _ENVIRONMENT for node in nodes):
        return set()
    values = [
        *(each.value for each in nodes if isinstance(each, ast.Constant)),
        *(u.read.value for u in uses),
    ]
    return {each for each in values if type(each) is str and each.isidentifier()}
