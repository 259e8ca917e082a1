"""The one object that a command writes for --json."""

import json

JSON_VERSION = 1
_LISTS = {
    "approve": ("approved", "left", "approved_operators", "left_operators"),
    "doctor": ("findings",),
    "export": ("exported", "left", "kept", "removed", "exported_operators", "left_operators"),
    "measure": ("trials",),
    "remove": ("removed", "removed_operators"),
}


def write_json(fields: dict[str, object]) -> None:
    print(json.dumps({"version": JSON_VERSION, **fields}), flush=True)


def empty_result(command: str) -> dict[str, object]:
    return {name: [] for name in _LISTS.get(command, ("kernels", "operators"))}
