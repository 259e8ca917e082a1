"""Takes a claim out of the author's prose, and keeps what else the sentence says."""

import re
import textwrap
from collections.abc import Iterator, Sequence

# These ask for attention even where their code is gone.
TAG = re.compile(r"\b(TODO|FIXME|STAND-IN)\b")
NOTHING = re.compile(r"(?!)")
_ASIDE = re.compile(r" ?\((?:[^()]|\([^()]*\))*\)")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.) +")
_JOINT = re.compile(r"((?:; | (?:—|--|→|->) |, (?=ct\.))(?![^()]*\)))")
_OPENING = re.compile(r"\s*([A-Z][a-z]*:? |\w+ = |[-*] |\d+[.)] )")
_BARE_CONDITION = re.compile(r"(When|If) [^,:]*")
_NARROWEST = 80


def lines_without(
    lines: Sequence[str], claim: re.Pattern[str], sequel: re.Pattern[str] = NOTHING
) -> list[str]:
    """Lines that lose nothing stay as they are. After a claim, a clause with its `sequel` goes too."""
    found = []
    for run in _runs(lines):
        text = " ".join(line.strip() for line in run)
        kept = without(text, claim, sequel)
        indent = run[0][: len(run[0]) - len(run[0].lstrip())]
        width = max(_NARROWEST, *map(len, run))
        filled = textwrap.wrap(kept, width, break_long_words=False, break_on_hyphens=False)
        found += run if kept == text else [indent + line for line in filled]
    return found


def without(text: str, claim: re.Pattern[str], sequel: re.Pattern[str] = NOTHING) -> str:
    if not claim.search(text):
        return text
    sentences = (_sentence_without(each, claim, sequel) for each in _SENTENCE_END.split(text))
    return " ".join(filter(None, sentences))


def _sentence_without(sentence: str, claim: re.Pattern[str], sequel: re.Pattern[str]) -> str:
    if TAG.search(sentence) or not claim.search(sentence):
        return sentence
    rest = _ASIDE.sub(lambda aside: "" if claim.search(aside[0]) else aside[0], sentence)
    parts = ["", *_JOINT.split(rest.removesuffix("."))]
    kept, has_lost = "", False
    for joint, clause in zip(parts[::2], parts[1::2], strict=True):
        if claim.search(clause) or (has_lost and sequel.search(clause)):
            has_lost = True
        else:
            kept += joint * bool(kept) + clause
    is_left = kept.strip() and not (has_lost and _BARE_CONDITION.fullmatch(kept))
    return kept + "." * sentence.endswith(".") if is_left else ""


def _runs(lines: Sequence[str]) -> Iterator[list[str]]:
    """Each ends where both a line and a sentence do."""
    run: list[str] = []
    for line in lines:
        if run and (not line.strip() or run[-1].strip()[-1:] in ".:" or _OPENING.match(line)):
            yield run
            run = []
        run.append(line)
    yield from filter(None, [run])
