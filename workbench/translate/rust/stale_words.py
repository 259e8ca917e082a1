"""Mends what the author says of bounds checks and of an output's axes, where a safe entry differs."""

import re
from collections.abc import Sequence

from workbench.translate.entries import RustEntry
from workbench.translate.ownership.proof import WHOLE
from workbench.translate.passes.comments import paragraphs, reword
from workbench.translate.passes.sentences import lines_without
from workbench.translate.tree_walks import accesses_in, blocks_in, functions_under

# In capitals, `CHECK_BOUNDS` is a constant that the Rust has too.
_UNCHECKED = re.compile(
    r"\bcheck_bounds ?= ?False|(?i:\bunchecked (access|load|store|gather|scatter|read|write|path)"
    r"|\bpredicate[- ](mask|overhead|instr)"
    r"|\b(no|without|skip\w*|conditional|avoids?|eliminates?) (the |any )?(bounds?[- ]check|predicat)"
    r"|check_bounds[^.;]*\bfaster|faster than the bounds[- ]checked)"
    r"|\bct\.\w+ is safe\b|\(no out-of-bounds access\w*\)|\(check_bounds=True\)"
)
_OF_THAT = re.compile(r"(?i)\b(TMA|faster|speed-?up|skipped|check_bounds)\b")
_FLAT = re.compile(r"\b1-?D\b|\bflatten")


def without_unchecked(lines: Sequence[str]) -> list[str]:
    """The condition of "safe only when" stays, since the results still depend on it."""
    kept = lines_without(lines, _UNCHECKED, _OF_THAT)
    kept = [re.sub(r"\bSafe only\b", "Correct only", line) for line in kept]
    return [re.sub(r"\bcheck_bounds=True\b|(?<=via )check_bounds\b", "masking", line) for line in kept]


def mend_words(entry: RustEntry) -> None:
    if not entry.ownership:
        return
    outputs = entry.ownership.outputs
    cut = {name for name, each in outputs.items() if entry.variant.rank(name) == 1 and each.piece[1:]}
    turned = {name for name, each in outputs.items() if each.groups}
    same_end = {
        name
        for name, each in outputs.items()
        if each.piece[-1] == WHOLE and not each.splits
        if not each.groups or list(each.groups[-1]) == [entry.variant.rank(name) - 1]
    }
    for function in functions_under(entry.function):
        function.notes = without_unchecked(function.notes)
        for block in blocks_in(function.body):
            reword(block, block, without_unchecked)
            for comments, code in paragraphs(block):
                arrays = {each.array for each in accesses_in(code)}
                if arrays and arrays <= cut:
                    reword(block, comments, lambda lines: lines_without(lines, _FLAT))
                elif arrays and arrays <= turned & same_end:
                    reword(block, comments, lambda lines: list(map(_of_the_callers_axes, lines)))


def _of_the_callers_axes(line: str) -> str:
    """Of an index that the line quotes, only the last part is still the kernel's."""
    line = re.sub(r"^( \w+) in (?=\(\w+, )", r"\1 is passed as ", line)
    return re.sub(r"\bindex \([a-z_]\w*, (?:\w+, )*(\d+)\)", r"last index \1", line)
