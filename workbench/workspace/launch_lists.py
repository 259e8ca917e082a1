"""A kernel's launch file or an operator's call file in a workspace: what it holds, and adding to it."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from workbench.base.errors import BadInput
from workbench.base.text import saved_like
from workbench.model.calls import Call
from workbench.model.launches import Launch
from workbench.source.call_records import call_from_json
from workbench.source.launch_files import (
    format_calls,
    format_launches,
    parse_calls,
    parse_launches,
    scan_records,
)
from workbench.source.launch_records import launch_from_json
from workbench.workspace.files import digest
from workbench.workspace.history import RULES, Author
from workbench.workspace.layout import OperatorLayout
from workbench.workspace.store import KernelStore, Snapshot

Example = Launch | Call
"""What a port is drafted from and checked on."""
Kind = TypeVar("Kind", Launch, Call)


def only(kind: type[Kind], examples: Iterable[Example]) -> list[Kind]:
    return [each for each in examples if isinstance(each, kind)]


def owner_of(example: Example) -> str:
    return example.operator if isinstance(example, Call) else example.kernel


def stored_examples(files: Snapshot) -> Sequence[Example]:
    return _parsed(files.launches, isinstance(files.layout, OperatorLayout))


@lru_cache(maxsize=32)
def _parsed(text: str, are_calls: bool) -> Sequence[Example]:
    return parse_calls(text, "calls") if are_calls else parse_launches(text, "launches")


def example_from_json(record: Mapping[str, object]) -> Example:
    return call_from_json(dict(record)) if "operator" in record else launch_from_json(record)


def example_key(example: Example) -> str:
    """The same for equal ones, wherever each was found."""
    return _receipt(replace(example, source=None, guessed=False))


def appended(text: str, examples: Iterable[Example]) -> str:
    # The manifest says where the source is; a record's own path would be this machine's.
    lines = _formatted(replace(example, source=None) for example in examples)
    return saved_like(text, (f"{text.rstrip()}\n" if text.strip() else "") + lines)


def with_witness(text: str, example: Example) -> tuple[str, str]:
    """The text with one more line, and that line's digest. Taking the line out again gives `text` exactly."""
    line = _formatted([replace(example, source=None)]).strip()
    if not text.endswith("\n"):
        return f"{text}\n{line}", digest(line)
    return text + line + ("\r\n" if text.endswith("\r\n") else "\n"), digest(line)


def with_calls_replaced(files: Snapshot, records: Iterable[tuple[str, str]]) -> str:
    """The calls' text with the second record of each pair in the place of the first, or else at its end."""
    lines, added = files.launches.split("\n"), list[Call]()
    places = {}
    for at, line in enumerate(lines):
        with contextlib.suppress(BadInput):  # a record that a person has spread over lines stays
            places[_formatted(replace(each, source=None) for each in parse_calls(line, "calls"))] = at
    for old, new in dict(records).items():
        if old in places:
            lines[places[old]] = new.strip() + "\r" * lines[places[old]].endswith("\r")
        else:
            added += parse_calls(new, "calls")
    return appended("\n".join(lines), added) if added else "\n".join(lines)


def is_own_guess(example: Example, files: Snapshot) -> bool:
    """A guess that a person has corrected is no longer the text that was received."""
    return example.guessed and _receipt(example) in files.record.received


def add_examples(store: KernelStore, examples: Sequence[Example], again: bool, author: Author) -> None:
    """Appends those that it lacks. One that was deleted from the file comes back only with `again`."""
    with store.changing() as before:
        exists, text = before.texts["launches"] is not None, before.launches
        launches, calls, errors = scan_records(store.layout.path("launches")) if exists else ([], [], [])
        kept: list[Example] = [*launches, *calls]
        received = dict.fromkeys(before.record.received)
        if all(example.guessed for example in examples):
            if text.strip():
                return
        elif any(example.guessed for example in kept) and not errors:
            for guess in (each for each in kept if is_own_guess(each, before)):
                received.pop(_receipt(guess), None)
            kept = [each for each in kept if not is_own_guess(each, before)]
            text = _formatted(kept)
        missing = Counter(map(example_key, examples)) - Counter(map(example_key, kept))
        added = []
        for example in examples:
            key = example_key(example)
            if missing[key] and (again or not exists or _receipt(example) not in before.record.received):
                missing[key] -= 1
                added.append(example)
        if added:
            _save(store, before, text, added, list(received), author)


def never_had(launches: Iterable[Launch], files: Snapshot) -> list[Launch]:
    """Those that the kernel neither has nor has had."""
    had = {*files.record.received, *map(example_key, stored_examples(files))}
    new = {example_key(each): each for each in launches if had.isdisjoint(_receipts(each))}
    return list(new.values())


def join_launches(store: KernelStore, launches: Sequence[Launch], operator: str) -> bool:
    """Appends an operator's launches beside any guesses, and says whether there were new ones."""
    with store.changing() as before:
        if added := never_had(launches, before):
            _save(store, before, before.launches, added, before.record.received, RULES, f" of {operator}")
        return bool(added)


def replace_guesses(store: KernelStore, guesses: Sequence[Call]) -> None:
    """Does nothing if the file holds anything but tileport's own guesses and witnesses."""
    with store.changing() as before:
        old = _parsed(before.given_launches, True)
        if all(is_own_guess(each, before) for each in old) and list(old) != list(guesses):
            _save(store, before, "", guesses, before.record.received, RULES, ", guessed")


def _save(
    store: KernelStore,
    before: Snapshot,
    text: str,
    added: Sequence[Example],
    received: Sequence[str],
    author: Author,
    remark: str = "",
) -> None:
    record = replace(before.record, received=tuple(dict.fromkeys([*received, *map(_receipt, added)])))
    subject = f"Add {len(added)} {store.layout.examples if len(added) > 1 else store.layout.example}{remark}"
    store.save(before, {"launches": appended(text, added)}, subject, author, record=record)


def _formatted(examples: Iterable[Example]) -> str:
    return "".join(
        format_calls([each]) if isinstance(each, Call) else format_launches([each]) for each in examples
    )


def _receipt(example: Example) -> str:
    return digest(_formatted([example]))[:16]


def _receipts(launch: Launch) -> list[str]:
    return [_receipt(replace(launch, guessed=guessed)) for guessed in (False, True)]
