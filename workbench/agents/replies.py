"""Reads a model's plain-text reply: prose, with a whole file in a fence or with search-and-replace edits."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench.base.text import BOM, without_bom

SEARCH, DIVIDER, REPLACE = "<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE"

_SEARCH = re.compile(r"\s*<{5,9} ?SEARCH\s*")
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*")
_FENCE = re.compile(r"\s*(`{3,})\s*([\w+-]*)[^`]*")
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_LINE_END = re.compile(r"\r?\n")
_LANGUAGE_NAMES = {"rs": "rust", "jsonl": "json"}


class Setback(Exception):
    """Why a reply does not finish the task; the model is told in these words."""


@dataclass(frozen=True)
class TextEdit:
    """Replaces exactly this text. Only line ends follow the file, since a model cannot see them."""

    old: str
    new: str

    def applied_to(self, text: str) -> str:
        if not (old := without_bom(self.old)).strip():
            raise Setback("searches for nothing. Quote a line next to the place.")
        pattern = _LINE_END.pattern.join(map(re.escape, _LINE_END.split(old)))
        # Matches may overlap, but none starts in the middle of a line end.
        places = [found.span(1) for found in re.finditer(rf"(?!(?<=\r)\n)(?=({pattern}))", text)]
        if not places:
            raise Setback(f"searches for lines that are not in the file:\n{old}{_nearest(old, text)}")
        if len(places) > 1:
            raise Setback(f"matches in {len(places)} places. Quote more of the lines around it:\n{old}")
        start, end = places[0]
        line_end = _LINE_END.search(text, start) or _LINE_END.search(text)
        new = _LINE_END.sub(line_end[0] if line_end else "\n", without_bom(self.new))
        return text[:start] + new + text[end:]


@dataclass(frozen=True)
class Edit:
    """Replaces whole lines, even if they are quoted with other indentation, or else a part of them."""

    search: list[str]
    replace: list[str]

    def applied_to(self, text: str) -> str:
        lines, wanted = text.split("\n"), [line.strip() for line in self.search]
        bare = [line.removesuffix("\r") for line in lines]
        windows = [bare[start : start + len(wanted)] for start in range(len(lines))]
        starts = [at for at, window in enumerate(windows) if window == self.search] or [
            at for at, window in enumerate(windows) if [line.strip() for line in window] == wanted
        ]
        if len(starts) != 1 or not any(wanted):
            return TextEdit("\n".join(self.search), "\n".join(self.replace)).applied_to(text)
        at, new = starts[0], self.replace
        if (quoted := _indent(self.search)) == _indent(new) != (real := _indent(windows[at])):
            new = [real + line.removeprefix(quoted) if line.strip() else line for line in new]
        ended = (line + "\r" * lines[at].endswith("\r") for line in new)
        return "\n".join([*lines[:at], *ended, *lines[at + len(wanted) :]])


@dataclass(frozen=True)
class Block:
    language: str
    text: str


@dataclass(frozen=True)
class Reply:
    prose: str
    blocks: tuple[Block, ...]
    edits: tuple[Edit, ...]

    def written_in(self, language: str) -> list[str]:
        return [block.text for block in self.blocks if block.language == language]


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text).strip()


def read_reply(text: str) -> Reply:
    """Fences marked `text` are quotations, and stay in the prose."""
    lines = iter(without_thinking(text).replace("\r\n", "\n").split("\n"))
    prose: list[str] = []
    blocks: list[Block] = []
    edits: list[Edit] = []
    for line in lines:
        if _SEARCH.fullmatch(line):
            edits.append(_read_edit(lines))
        elif _REPLACE.fullmatch(line):
            raise Setback(f"A `{REPLACE}` line has no `{SEARCH}` line before it.")
        elif fence := _FENCE.fullmatch(line):
            body = _until(lines, re.compile(rf"\s*{fence[1]}`*\s*"), fence[1])
            language = fence[2].lower()
            if any(map(_SEARCH.fullmatch, body)):
                edits += read_reply("\n".join(body)).edits
            elif language == "text":
                prose += [line, *body, fence[1]]
            else:
                blocks.append(Block(_LANGUAGE_NAMES.get(language, language), "\n".join(body) + "\n"))
        else:
            prose.append(line)
    return Reply(re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip(), tuple(blocks), tuple(edits))


def prose_of(text: str) -> str:
    """Empty for a reply that cannot be read."""
    try:
        return read_reply(text).prose
    except Setback:
        return ""


def changed_text(reply: Reply, current: str, language: str) -> str | None:
    """The one file that the task is about, as the reply would have it. None if the reply is only prose."""
    if other := next((block for block in reply.blocks if block.language not in (language, "")), None):
        raise Setback(
            f"The reply has a `{other.language}` block, but only the one {language} file can be changed. "
            "To quote something, mark the fence `text`."
        )
    if reply.edits:
        if not current:
            raise Setback(f"There is no file to edit yet. Send the whole file in one `{language}` fence.")
        return apply_edits(reply.edits, current)
    if len(reply.blocks) > 1:
        raise Setback("The reply has several code blocks. Send edits, or the whole file in one fence.")
    return reply.blocks[0].text if reply.blocks else None


def _read_edit(lines: Iterator[str]) -> Edit:
    return Edit(_until(lines, _DIVIDER, DIVIDER), _until(lines, _REPLACE, REPLACE))


def _until(lines: Iterator[str], end: re.Pattern[str], expected: str) -> list[str]:
    taken: list[str] = []
    for line in lines:
        if end.fullmatch(line):
            return taken
        taken.append(line)
    raise Setback(f"The reply ends where a `{expected}` line is still due.")


def apply_edits(edits: Sequence[Edit | TextEdit], text: str) -> str:
    for number, edit in enumerate(edits, 1):
        try:
            text = BOM * text.startswith(BOM) + edit.applied_to(without_bom(text))
        except Setback as setback:
            raise Setback(f"No edit was applied, because edit {number} {setback}") from None
    return text


def _indent(lines: Sequence[str]) -> str:
    first = next((line for line in lines if line.strip()), "")
    return first.removesuffix(first.lstrip())


def _nearest(search: str, text: str) -> str:
    lines, length = _LINE_END.split(text), search.count("\n") + 1
    windows = ["\n".join(lines[start : start + length]) for start in range(len(lines))]
    nearest = difflib.get_close_matches(search, windows, n=1, cutoff=0.5)
    return f"\nThe nearest lines in the file are:\n{nearest[0]}" if nearest else ""
