"""What the program's processes have told of launches and calls, as records."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.model.calls import Call, map_call_arrays
from workbench.model.launches import Fill, Launch, without_contents
from workbench.runner.user_python.origins import is_installed
from workbench.source.call_records import call_from_json
from workbench.source.launch_files import format_calls, format_launches
from workbench.source.launch_records import launch_from_json
from workbench.source.module_paths import module_known_as

Entry = dict[str, Any]


def one_of_each_kind(entries: list[Entry]) -> list[Entry]:
    """The first with real contents, or else the first."""
    best: dict[tuple[str, str, str], Entry] = {}
    for entry in entries:
        kind = entry["file"], entry["name"], entry["kind"]
        if kind not in best or entry["is_real"] > best[kind]["is_real"]:
            best[kind] = entry
    return list(best.values())


def kind_of(record: Launch | Call) -> tuple[str, bool]:
    """Repeats differ only in their contents. A record that gives none is no match for one that does."""
    if isinstance(record, Launch):
        return format_launches([bare := without_contents(record)]), bare == record
    call = map_call_arrays(record, lambda array: replace(array, fill=Fill()))
    # Two searches on one GPU may find different winners.
    searches = tuple(replace(each, choice=0) for each in call.searches)
    return format_calls([replace(call, searches=searches)]), call == record


def launch_in(entry: Entry, output: Path) -> Launch:
    return launch_from_json({"kernel": _name(entry), **entry["record"], **_source(entry, output)})


def call_in(entry: Entry, output: Path) -> Call:
    def renamed(value: Any) -> Any:
        """A script's own classes were `__main__`'s."""
        if not isinstance(value, dict):
            return [renamed(each) for each in value] if isinstance(value, list) else value
        if value.keys() == {"object", "fields"} and str(value["object"]).startswith(f"{entry['module']}:"):
            value = value | {"object": _name(entry | {"name": value["object"].partition(":")[2]})}
        return value if "shape" in value and "strides" in value else {k: renamed(v) for k, v in value.items()}

    searches = [each | {"kernel": _name(each["kernel"])} for each in entry["searches"]]
    record = {"operator": _name(entry), **renamed(entry["record"]), "searches": searches}
    return call_from_json(record | _source(entry, output))


def _name(home: Entry) -> str:
    return f"{module_known_as(home['module'], Path(home['file'])).name}:{home['name']}"


def _source(entry: Entry, output: Path) -> dict[str, str]:
    if is_installed(entry["file"]):
        return {}
    return {"source": os.path.relpath(Path(entry["file"]).resolve(), output.absolute().parent.resolve())}
