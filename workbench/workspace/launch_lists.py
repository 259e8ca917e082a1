"""A kernel's launch file in a workspace: what it holds, and adding to it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from workbench.model.launches import Launch
from workbench.source.launch_files import format_launches, parse_launches, scan_launches
from workbench.workspace.diffs import saved_like
from workbench.workspace.files import digest
from workbench.workspace.history import Author
from workbench.workspace.store import KernelStore


@lru_cache(maxsize=8)
def stored_launches(text: str) -> Sequence[Launch]:
    return parse_launches(text, "launches")


def launch_key(launch: Launch) -> str:
    """The same for equal launches, wherever each was found."""
    return _receipt(replace(launch, source=None, guessed=False))


def appended(text: str, launches: Iterable[Launch]) -> str:
    # The manifest says where the source is; a record's own path would be this machine's.
    lines = format_launches(replace(launch, source=None) for launch in launches)
    return saved_like(text, (f"{text.rstrip()}\n" if text.strip() else "") + lines)


def with_witness(text: str, launch: Launch) -> tuple[str, str]:
    """The text with one more line, and that line's digest. Taking the line out again gives `text` exactly."""
    line = format_launches([launch]).strip()
    if not text.endswith("\n"):
        return f"{text}\n{line}", digest(line)
    return text + line + ("\r\n" if text.endswith("\r\n") else "\n"), digest(line)


def add_launches(store: KernelStore, launches: Sequence[Launch], again: bool, author: Author) -> None:
    """Appends those that it lacks. One that was deleted from the file comes back only with `again`."""
    with store.changing() as before:
        exists, text = before.texts["launches"] is not None, before.launches
        kept, errors = scan_launches(store.layout.path("launches")) if exists else ([], [])
        if all(launch.guessed for launch in launches):
            if text.strip():
                return
        elif any(launch.guessed for launch in kept) and not errors:
            # A guess that a person has corrected is no longer the text that was received.
            kept = [each for each in kept if not (each.guessed and _receipt(each) in before.record.received)]
            text = format_launches(kept)
        missing = Counter(map(launch_key, launches)) - Counter(map(launch_key, kept))
        received, added = dict.fromkeys(before.record.received), []
        for launch in launches:
            key, receipt = launch_key(launch), _receipt(launch)
            if missing[key] and (again or not exists or receipt not in before.record.received):
                missing[key] -= 1
                added.append(launch)
                received[receipt] = None
        if added:
            record = replace(before.record, received=tuple(received))
            subject = f"Add {len(added)} launch{'es' if len(added) > 1 else ''}"
            store.save(before, {"launches": appended(text, added)}, subject, author, record=record)


def _receipt(launch: Launch) -> str:
    return digest(format_launches([launch]))[:16]
