"""Reads and sets one key of a plan, leaving its comments and its other keys as they are."""

from collections.abc import Sequence
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from workbench.base.errors import BadInput
from workbench.base.text import without_bom


def plan_value(plan: str, path: Sequence[str]) -> object:
    """None if the plan lacks the key, or is not TOML."""
    try:
        value: Any = _parse(plan).unwrap()
    except BadInput:
        return None
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_plan_value(plan: str, path: Sequence[str], value: str | list[str]) -> str:
    document = _parse(plan)
    table: Any = document
    for key in path[:-1]:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            raise BadInput(f"`{key}` in the plan is not a table.", "Correct the plan first.")
    table[path[-1]] = value
    return tomlkit.dumps(document)


def _parse(plan: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(without_bom(plan))
    except TOMLKitError as error:
        raise BadInput(f"The plan is not TOML: {error}", "Correct the plan first.") from None
