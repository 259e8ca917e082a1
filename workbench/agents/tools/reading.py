"""The tools that look things up: in the project, in the libraries and in the approved ports."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from pydantic import Field

from workbench.agents.desk import Desk
from workbench.agents.project import Project
from workbench.agents.prompting import render_prompts
from workbench.agents.replies import Setback
from workbench.agents.signatures import ApiSignature, all_signatures, operator_signatures
from workbench.agents.tools.tool import Tool

_LINES, _FILES, _MATCHES = 300, 200, 60
_LINE_LENGTH = 240
_SOURCES, _SOURCE_LINES, _SIGNATURES, _USES = 3, 40, 30, 5


class Show(Tool):
    """Gives the Python, its launches or calls, the plan, your working copy of the Rust, and the findings."""

    name = "show"

    def run(self, desk: Desk) -> str:
        return next(render_prompts("tools/show", desk.working, revised=desk.is_changed)).user


class Guide(Tool):
    """Says how a port of this unit is written: the file's shape, the safe form, the traps, and signatures."""

    name = "guide"
    fusing: bool = False
    """For an operator: how to write a kernel that fuses some of its launches, with its kernels' ports."""

    def run(self, desk: Desk) -> str:
        subject = replace(desk.working, report=None)
        if not self.fusing:
            return next(render_prompts("tools/guide", subject, "safe")).user
        if not subject.kernels:
            raise Setback("Only an operator whose kernels have ports can fuse them.")
        # The notes go by the Python's functions, and the signatures by the Rust.
        facts = [each for each, _ in subject.kernels]
        functions = {f"{each.kernel} {key}": part for each in facts for key, part in each.functions.items()}
        together = replace(facts[0], functions=functions, entry=next(iter(functions)))
        subject = replace(subject, facts=together, rust="\n".join(subject.kernel_ports.values()))
        return next(render_prompts("tools/fusing", subject, "safe")).user


class _InTheProject(Tool):
    @classmethod
    def is_offered(cls, desk: Desk) -> bool:
        return desk.subject.project is not None

    @staticmethod
    def _project(desk: Desk) -> Project:
        assert desk.subject.project
        return desk.subject.project


class ListFiles(_InTheProject):
    """Names the source files of the project that the Python is in."""

    name = "list_files"
    files: str = ""
    """A folder or a glob."""

    def run(self, desk: Desk) -> str:
        return _some(self._project(desk).matching(self.files), _FILES) or "No source file matches."


class ReadFile(_InTheProject):
    """Gives up to 300 numbered lines of a source file of the project."""

    name = "read_file"
    path: str
    first_line: int = Field(1, ge=1)
    lines: int = Field(_LINES, ge=1)

    def run(self, desk: Desk) -> str:
        lines = self._project(desk).read(self.path).rstrip("\n").split("\n")
        last = min(self.first_line + min(self.lines, _LINES) - 1, len(lines))
        shown = (f"{at} {lines[at - 1][:_LINE_LENGTH]}" for at in range(self.first_line, last + 1))
        if self.first_line > last:
            raise Setback(f"{self.path} has {len(lines)} lines.")
        return "\n".join([f"{self.path}, lines {self.first_line} to {last} of {len(lines)}", *shown])


class Search(_InTheProject):
    """Finds the lines of the project's source that hold a text, in any case. It is no regular expression."""

    name = "search"
    text: str = Field(min_length=1)
    files: str = ""
    """A folder or a glob."""

    def run(self, desk: Desk) -> str:
        found = list(islice(self._matches(desk), _MATCHES + 1))
        more = ["(There are more. Narrow the search.)"] * (len(found) > _MATCHES)
        return "\n".join([*found[:_MATCHES], *more]) or "Nothing was found."

    def _matches(self, desk: Desk) -> Iterator[str]:
        project = self._project(desk)
        for name in project.matching(self.files):
            desk.job.raise_if_cancelled()
            with contextlib.suppress(Setback):
                yield from _lines_with(self.text, name, project.read(name))


class LookUp(Tool):
    """Finds functions of cutile, of the support code or of the operators' runtime, by a name, a part of
    one or a type. An exact name gives the documentation and the source, and its uses in approved ports."""

    name = "look_up"
    words: list[str] = Field(min_length=1, max_length=8)
    fusing: bool = False
    """For an operator: find what a kernel and its launcher can call, in place of the operators' runtime."""

    def run(self, desk: Desk) -> str:
        is_for_host = desk.subject.is_operator and not self.fusing
        by_owner = operator_signatures().values() if is_for_host else [all_signatures()]
        known = sorted(
            (each for signatures in by_owner for each in signatures), key=lambda each: each.is_private
        )
        return "\n\n".join(_entry(word, known, desk) for word in self.words)


class ReadPort(Tool):
    """Gives the Rust of another port that the engineer has approved. Without a name, lists them."""

    name = "read_port"
    port: str = ""

    def run(self, desk: Desk) -> str:
        approved = desk.subject.approved
        listed = (
            f"Approved ports:\n{_some(list(approved), _FILES)}" if approved else "No port is approved yet."
        )
        if self.port and self.port not in approved:
            raise Setback(f"{self.port} is no approved port. {listed}")
        return approved.get(self.port, listed)


def _entry(asked: str, known: Sequence[ApiSignature], desk: Desk) -> str:
    word = next(reversed(re.findall(r"\w+", asked.partition("<")[0])), asked)
    exact = [each for each in known if each.name == word]
    near = [each for each in known if word.lower() in f"{each.owner} {each.name}".lower()]
    near = near or [each for each in known if word.lower() in each.summary.lower()]
    parts = [
        f"// {_home(each)}\n{_some(each.source.splitlines(), _SOURCE_LINES)}" for each in exact[:_SOURCES]
    ]
    others = (each for each in near if each not in exact[:_SOURCES])
    parts.append(
        _some([f"{_home(each)}: {each.text} // {each.summary}".rstrip(" /") for each in others], _SIGNATURES)
    )
    ports = desk.subject.approved.items()
    parts += islice((line for name, rust in ports for line in _lines_with(f"{word}(", name, rust)), _USES)
    return f"# {asked}\n" + ("\n".join(filter(None, parts)) or "No function has that in its name or summary.")


def _home(signature: ApiSignature) -> str:
    return "::".join(filter(None, (signature.library, signature.owner.partition(" +")[0]))) + (
        " (private: a port can copy it, but not call it)" * signature.is_private
    )


def _lines_with(text: str, name: str, content: str) -> Iterator[str]:
    for number, line in enumerate(content.split("\n"), 1):
        if text.lower() in line.lower():
            yield f"{name}:{number}: {line.strip()[:_LINE_LENGTH]}"


def _some(lines: Sequence[str], most: int) -> str:
    return "\n".join([*lines[:most], *[f"({len(lines) - most} more)"] * (len(lines) > most)])
