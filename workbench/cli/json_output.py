"""The one object that a command writes for --json."""

import json

JSON_VERSION = 1
_LISTS = {
    "approve": ("approved", "left"),
    "doctor": ("findings",),
    "export": ("exported", "left", "kept", "removed"),
    "measure": ("trials",),
    "remove": ("removed",),
}


def write_json(fields: dict[str, object]) -> None:
    print(json.dumps({"version": JSON_VERSION, **fields}), flush=True)


def empty_result(command: str) -> dict[str, object]:
    return {name: [] for name in _LISTS.get(command, ("kernels",))}
