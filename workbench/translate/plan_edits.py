"""Reads and sets one key or table of a plan, leaving its comments and its other keys as they are."""

import json
from collections.abc import Sequence
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from workbench.base.errors import BadInput
from workbench.base.text import without_bom
from workbench.translate.tuned_settings import TunedSettings

TUNED_TABLE = "\n[tuned]"


def plan_value(plan: str, path: Sequence[str]) -> object:
    """None if the plan lacks the key, or is not TOML."""
    try:
        value: Any = _parse(plan).unwrap()
    except BadInput:
        return None
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_plan_value(plan: str, path: Sequence[str], value: int | str | list[str]) -> str:
    document = _parse(plan)
    table: Any = document
    for key in path[:-1]:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            raise BadInput(f"`{key}` in the plan is not a table.", "Correct the plan first.")
    table[path[-1]] = value
    return tomlkit.dumps(document)


def with_tuned_table(plan: str, tuned: TunedSettings) -> str:
    """The table replaces the plan's own, and comes last."""
    document = _parse(plan)
    document.pop("tuned", None)
    return f"{tomlkit.dumps(document).rstrip()}\n{tuned_table(tuned)}"


def tuned_table(tuned: TunedSettings) -> str:
    keys = tuned.model_dump(exclude_defaults=True)
    lines = [f"{TUNED_TABLE}  # from the tuner; delete a key or a branch to undo it"] if keys else []
    branches = keys.pop("branches", [])
    lines += map(toml_key, keys, keys.values())
    for branch in branches:
        branch |= {f"when.{key}": value for key, value in branch.pop("when").items()}
        lines += ["", "[[tuned.branches]]", *(f"{key} = {toml(value)}" for key, value in branch.items())]
    return "".join(f"{line}\n" for line in lines)


def toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(map(toml_key, value, value.values()))} }}"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def toml_key(name: str, value: object) -> str:
    return f"{name if name.isascii() else toml(name)} = {toml(value)}"


def _parse(plan: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(without_bom(plan))
    except TOMLKitError as error:
        raise BadInput(f"The plan is not TOML: {error}", "Correct the plan first.") from None
