"""Line-by-line differences: hunks to choose among, three-way merges, and lines followed through edits."""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import TypeVar

from workbench.base.text import saved_like
from workbench.workspace.files import StorageError, encode
from workbench.workspace.history import git

Target = TypeVar("Target")

_MOST_CONFLICTS = 127  # git reports their number as its status


@dataclass(frozen=True)
class Hunk:
    """A run of changed lines. `start` indexes the old lines, and `new_start` the new."""

    start: int
    new_start: int
    removed: tuple[str, ...]
    added: tuple[str, ...]


@dataclass(frozen=True)
class Merge:
    """A three-way merge. `text` takes the incoming side of `conflicts`, which index `hunks(mine, text)`."""

    text: str
    conflicts: tuple[int, ...]


def split_lines(text: str) -> list[str]:
    """Lines with their endings, counted as compilers count them: a form feed ends none."""
    *ended, last = text.split("\n")
    return [f"{line}\n" for line in ended] + ([last] if last else [])


def hunks(old: str, new: str) -> list[Hunk]:
    before, after = split_lines(old), split_lines(new)
    return [
        Hunk(start, new_start, tuple(before[start:stop]), tuple(after[new_start:new_stop]))
        for kind, start, stop, new_start, new_stop in _changes(before, after)
        if kind != "equal"
    ]


def apply_hunks(old: str, new: str, chosen: Collection[int]) -> str:
    lines = split_lines(old)
    for index, hunk in reversed(list(enumerate(hunks(old, new)))):
        if index in chosen:
            lines[hunk.start : hunk.start + len(hunk.removed)] = hunk.added
    return "".join(lines)


def merge(base: str, mine: str, incoming: str) -> Merge:
    if mine == base:
        return Merge(incoming, ())
    base, incoming = saved_like(mine, base), saved_like(mine, incoming)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (("mine", mine), ("base", base), ("incoming", incoming)):
            Path(folder, name).write_bytes(encode(text))
        kept, taken = (_merge_files(Path(folder), side) for side in ("--ours", "--theirs"))
    clean = {(hunk.start, hunk.removed, hunk.added) for hunk in hunks(mine, kept)}
    changes = ((hunk.start, hunk.removed, hunk.added) for hunk in hunks(mine, taken))
    conflicts = tuple(index for index, change in enumerate(changes) if change not in clean)
    return Merge(taken, () if kept == taken else conflicts or tuple(range(len(hunks(mine, taken)))))


def _merge_files(folder: Path, side: str) -> str:
    status, text, errors = git("merge-file", "--stdout", side, "mine", "base", "incoming", cwd=folder)
    if not 0 <= status <= _MOST_CONFLICTS:
        raise StorageError(f"git cannot merge the Rust: {errors.strip()}", "Check that it is a text file.")
    return text


def carry_lines(by_line: Mapping[int, Target], old: str, new: str) -> dict[int, Target]:
    """Renumbers a map of `old`'s lines for `new`. A rewritten line inherits from the one it replaced."""
    if old == new:
        return dict(by_line)
    before, after = ([line.strip() for line in split_lines(text)] for text in (old, new))
    carried = {}
    for kind, start, stop, new_start, new_stop in _changes(before, after):
        if kind == "insert":
            continue
        for line in range(new_start, new_stop):
            origin = start + line - new_start
            if kind == "replace":
                origin = _most_alike(after[line], before, range(start, stop))
            if origin + 1 in by_line:
                carried[line + 1] = by_line[origin + 1]
    return carried


def _most_alike(line: str, candidates: Sequence[str], among: range) -> int:
    words = set(line.split())
    return max(among, key=lambda index: len(words.intersection(candidates[index].split())))


def _changes(before: Sequence[str], after: Sequence[str]) -> Sequence[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
