"""Fills the templates of prompts/ with one port's material, at several lengths."""

import functools
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from workbench.agents import guard
from workbench.agents.client import ModelPrompt
from workbench.agents.kernel_features import features_of, nearest_example
from workbench.agents.report_excerpt import render_findings
from workbench.agents.signatures import operator_signatures, signatures_of
from workbench.agents.task import ExamplePort, Subject, source_of
from workbench.base.text import sendable
from workbench.model.facts import KernelFacts, Resolved, Symbol
from workbench.model.launches import Argument, ArraySpec, Launch, without_contents
from workbench.model.operators import SUPPLIED
from workbench.source.launch_records import launch_to_json
from workbench.toolchain.operators import guard as operator_guard
from workbench.verify.operators.wording import call_text
from workbench.verify.withholding import lists_contents, withhold_contents, withhold_numbers


@dataclass(frozen=True)
class Detail:
    """How much of each optional part a prompt holds."""

    examples: bool
    notes: bool
    signatures: bool
    launches: int
    errors: int
    turns: int


DETAILS = (
    Detail(examples=True, notes=True, signatures=True, launches=6, errors=6, turns=12),
    Detail(examples=False, notes=True, signatures=True, launches=4, errors=3, turns=6),
    Detail(examples=False, notes=True, signatures=False, launches=2, errors=2, turns=3),
    Detail(examples=False, notes=False, signatures=False, launches=1, errors=1, turns=0),
)
_EXAMPLES = {"kernel": ("row_shares", "@ct.kernel"), "operator": ("shares_of_rows", "def ")}


def render_prompts(
    template: str,
    subject: Subject,
    request: str = "",
    setbacks: Sequence[str] = (),
    revised: bool = False,
    tools: Collection[str] = (),
) -> Iterator[ModelPrompt]:
    """Longest first. `revised` says that the subject's Rust is the model's own last attempt.

    `tools` are the names of those that it can call.
    """
    environment = _environment()
    python, features = source_of(subject.facts), features_of(subject)
    rust = subject.rust or subject.partial
    libraries = operator_guard.ALLOWED.libraries if subject.is_operator else guard.LIBRARIES
    noun = "operator" if subject.is_operator else "kernel"
    system = environment.get_template("system.jinja").render(
        instructions=subject.instructions.strip(), noun=noun, tools=tools
    )
    told = discretion(subject)
    conversation = [
        replace(turn, text=told(turn.text)) if turn.speaker == "tileport" else turn
        for turn in subject.conversation
        if turn.speaker not in ("call", "result")
    ]
    for detail in DETAILS:
        findings = ""
        if subject.report:
            sources = subject.facts.files
            findings = told(
                render_findings(subject.report, rust, sources, detail.errors, subject.is_operator)
            )
        example = nearest_example(python, subject.examples if detail.examples else ()) or built_in_example(
            noun
        )
        values: dict[str, Any] = {
            "subject": subject,
            "noun": noun,
            "detail": detail,
            "python": python,
            "constants": _constants(subject.facts),
            "launches": _varied(subject.launches, detail.launches),
            "rust": rust,
            "findings": findings,
            "example": example,
            "conversation": conversation[-detail.turns :] if detail.turns else (),
            "request": request.strip(),
            "setbacks": list(map(told, setbacks)),
            "revised": revised,
            "tools": tools,
            "uses": lambda *names: not features.isdisjoint(names),
            "in_play": lambda *texts: signatures_of(_names_in_play(texts)),
            "libraries": [library.rstrip(":") for library in libraries],
            "runtime": operator_signatures,
            "supplied": SUPPLIED,
        }
        user = environment.get_template(f"{template}.jinja").render(values)
        yield ModelPrompt(sendable(system.strip()), sendable(user.strip()))


def render_text(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.jinja").render(values).strip()


@functools.cache
def built_in_example(noun: str = "kernel") -> ExamplePort:
    stem, start = _EXAMPLES[noun]
    python, rust = (
        (files("prompts") / "example" / f"{stem}.{end}").read_text("utf-8") for end in ("py", "rs")
    )
    return ExamplePort(python[python.index(start) :], rust)


def discretion(subject: Subject) -> Callable[[str], str]:
    """What keeps the recorded contents of arrays out of the checks' words."""
    if lists_contents((), subject.calls):
        return withhold_numbers
    return withhold_contents if lists_contents(subject.launches) else str


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("prompts", "."), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "fenced": _fenced,
        "launch": _launch_line,
        "call": call_text,
        "source": source_of,
        "record": lambda launch: json.dumps(launch_to_json(without_contents(launch))),
    }
    return environment


def _fenced(text: str, language: str = "text") -> str:
    """The fence is longer than any in the text, so that the text cannot close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _names_in_play(texts: Sequence[str]) -> set[str]:
    """Types, and names that are called or stand alone in backticks; prose words are neither."""
    return set(re.findall(r"\b[A-Z]\w+|\b\w+(?=\(|::<)|(?<=`)\w+(?=`)", "\n".join(texts)))


def _constants(facts: KernelFacts) -> list[str]:
    """The globals whose values the source does not show."""
    return sorted(
        {
            f"{name} = {_literal(value)}"
            for function in facts.functions.values()
            for name, value in function.names.items()
            if not _is_evident(name, value)
        }
    )


def _is_evident(name: str, value: Resolved) -> bool:
    if not isinstance(value, Symbol):
        return False
    return value.kind in ("function", "opaque") or name.split(".")[-1] == value.name.split(".")[-1]


def _literal(value: Resolved) -> str:
    if isinstance(value, tuple):
        return f"({''.join(f'{_literal(item)}, ' for item in value).rstrip()})"
    return value.name if isinstance(value, Symbol) else repr(value)


def _varied(launches: Sequence[Launch], most: int) -> list[Launch]:
    """One launch of each kind before a second of any, since the port has to take every kind."""
    kinds: dict[tuple[object, ...], list[Launch]] = {}
    for launch in launches:
        kinds.setdefault(tuple(map(_kind, launch.args.values())), []).append(launch)
    ranked = [(rank, launch) for alike in kinds.values() for rank, launch in enumerate(alike)]
    return [launch for _, launch in sorted(ranked, key=lambda pair: pair[0])[:most]]


def _kind(value: Argument) -> object:
    if isinstance(value, ArraySpec):
        return value.dtype, tuple(stride == 1 for stride in value.strides)
    return value if isinstance(value, bool) else type(value)


def _launch_line(launch: Launch) -> str:
    owners: dict[int, str] = {}
    parts = [f"grid={launch.grid}"]
    for name, value in launch.args.items():
        part = f"{name}={_argument(value)}"
        if isinstance(value, ArraySpec) and owners.setdefault(value.buffer, name) != name:
            part += f" in the memory of {owners[value.buffer]}"
        parts.append(part)
    return ", ".join(parts)


def _argument(value: Argument) -> str:
    if isinstance(value, ArraySpec):
        return f"{value.dtype}{list(value.shape)} strides {list(value.strides)}"
    if isinstance(value, tuple):
        return f"list of {len(value)}" + (f" like {_argument(value[0])}" if value else "")
    return repr(value)
