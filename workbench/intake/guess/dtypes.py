"""Gives each array an element type, from the clues that were found for it."""

from collections.abc import Collection, Iterable, Iterator

from workbench.intake.guess.notes import FLOATING, HALVES, WHOLE, Certainty, Notebook, Usage
from workbench.model.element_types import RECORD_TYPES

Clue = tuple[Certainty, str, tuple[str, ...]]


def clues_from_usages(name: str, usages: Collection[Usage]) -> Iterator[Clue]:
    if "whole" in usages:
        yield Certainty.SHOWN, name, WHOLE
    if "narrowed" in usages and ("whole" in usages or "copied" not in usages):
        # torch's indices have 64 bits. Other integers are cast because they are too narrow to add up.
        is_index = "whole" in usages and "bits" not in usages
        yield Certainty.NARROW, name, ("int64",) if is_index else ("int8", "uint8")
    if "given floats" in usages:
        yield Certainty.SHOWN, name, (*FLOATING, "float8_e4m3fn", "float8_e5m2")
    if "given integers" in usages:
        yield Certainty.NARROW, name, WHOLE


def choose_types(
    arrays: Iterable[str], sources: Iterable[Notebook], half: str, usual: str | None
) -> dict[str, str]:
    """Each clue narrows the choice, the most certain first, unless it contradicts those before it.

    `half` is the 16-bit float of choice. With `usual`, that is the type of all that no good clue decides.
    """
    groups = {name: frozenset([name]) for name in arrays}
    clues: list[Clue] = []
    for notes in sources:
        clues += (clue for clue in notes.clues if not usual or clue[0] >= Certainty.SHOWN)
        for tie in notes.ties:
            joined = frozenset[str]().union(*(groups[name] for name in tie if name in groups))
            groups |= dict.fromkeys(joined, joined)
    options: dict[frozenset[str], list[str]] = {}
    for _, name, dtypes in sorted(dict.fromkeys(clues), key=lambda clue: -clue[0]):
        if name in groups:
            before = options.get(groups[name], dtypes)
            if left := [each for each in before if each in dtypes and each in RECORD_TYPES]:
                options[groups[name]] = left
    firsts = {
        group: half if left[0] in HALVES and half in left else left[0] for group, left in options.items()
    }
    # An array that could be any float is like the inputs.
    common = usual or next((each for each in firsts.values() if each in HALVES), "float32")
    for group, left in options.items():
        if left[0] == "float32" and {*HALVES, common} <= set(left):
            firsts[group] = common
    return {name: firsts.get(group, common) for name, group in groups.items()}
