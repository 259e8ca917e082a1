"""What a workspace keeps about one kernel or operator, beside its Rust, plan and launches or calls."""

import contextlib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from pydantic import TypeAdapter, ValidationError

from workbench.agents.conversation import Turn
from workbench.agents.usage import Usage
from workbench.base.errors import Place
from workbench.base.text import without_bom
from workbench.model.facts import KernelFacts
from workbench.model.plans import Remark
from workbench.model.reports import Report, Timing, Verdict
from workbench.translate.draft import Draft
from workbench.workspace.files import damaged, digest, dump_versioned, parse_versioned
from workbench.workspace.history import AuthorKind
from workbench.workspace.python_lines import Statements, host_code_digest, statement_lines

Step = Literal["analyse", "plan", "generate", "build", "verify"]
STEPS: tuple[Step, ...] = get_args(Step)

Stored = TypeVar("Stored")
SourceLine = tuple[str, int]
"""A module's name and a line: unlike a path, it stays true when the source moves."""

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Basis:
    """What a verdict, an approval or a draft is about, as digests. It is stale once one of them changes."""

    source: str = ""
    launches: str = ""
    plan: str = ""
    rust: str = ""

    def for_step(self, step: Step) -> Self:
        return replace(
            self,
            plan=self.plan if step == "plan" else "",
            rust="" if step in ("analyse", "plan") else self.rust,
        )

    def changes_since(self, earlier: "Basis", examples: str = "launches") -> list[str]:
        labels = {"source": "source", "launches": examples, "plan": "plan", "rust": "Rust"}
        return [label for name, label in labels.items() if getattr(self, name) != getattr(earlier, name)]


@dataclass(frozen=True)
class Approval:
    """A person's approval of one step. `reason` is given when the step had not passed."""

    basis: Basis
    by: str
    at: str
    reason: str = ""


@dataclass(frozen=True)
class KnownFailure:
    """A failure that a check of the stored launches on the CPU may not meet again.

    `launches` are the keys of those that failed, and `among` of all that ran with them.
    """

    basis: Basis
    check: str
    message: str
    launches: tuple[str, ...]
    among: tuple[str, ...]


@dataclass(frozen=True)
class Record:
    """A kernel's `record.json`: who wrote what, and what was approved.

    `authors` goes by digest, and a text that it lacks is a person's.
    `received` has the digests of all launches ever added, so that one that was deleted stays deleted.
    `model_tried` names the last failure that a model was asked to mend unprompted; it is asked only once.
    `witnesses` has the digests of the lines that the checks added to the launch file.
    `python` has the code that each approval was about, by the source's digest and then by function.
    """

    authors: Mapping[str, AuthorKind] = field(default_factory=dict)
    approvals: Mapping[Step, Approval] = field(default_factory=dict)
    received: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)
    model_tried: str = ""
    failure: KnownFailure | None = None
    witnesses: tuple[str, ...] = ()
    python: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class RulesDraft:
    """The last draft by the rules: the base of merges and of the line map.

    `inputs` is a digest of what was translated, `rules` one of the translator, and `wording` one of the
    Python files with their comments. `basis` has the source and the plan that the draft follows.
    `host_formulas` are those that the rules last read from the kernel's file, whose code had `host_code`.
    The places of `remarks` name modules, not files. Version 0.1 kept none.
    """

    inputs: str
    rules: str
    rust: str
    lines: Mapping[int, SourceLine]
    not_ported: tuple[SourceLine, ...]
    basis: Basis = Basis()
    wording: str = ""
    statements: Statements = field(default_factory=dict)
    host_code: str = ""
    host_formulas: Mapping[str, Any] = field(default_factory=dict)
    remarks: tuple[Remark, ...] | None = None

    @classmethod
    def of(cls, draft: Draft, facts: KernelFacts, inputs: str, rules: str, plan: str) -> Self:
        modules = {function.file: function.module for function in facts.functions.values()}

        def portable(place: Place) -> SourceLine:
            return modules.get(place.file, ""), place.line

        lines = {line: portable(place) for line, place in draft.line_map.items()}
        made = cls(inputs, rules, draft.rust, lines, tuple(map(portable, draft.not_ported)))
        remarks = (
            replace(each, places=tuple(Place(*portable(place)) for place in each.places))
            for each in draft.remarks
        )
        return replace(made, remarks=tuple(remarks)).made_from(facts, inputs, digest(plan))

    def made_from(self, facts: KernelFacts, inputs: str, plan_digest: str) -> Self:
        basis = Basis(source=source_digest(facts), plan=plan_digest)
        wording, statements = wording_digest(facts), statement_lines(facts)
        return replace(
            self,
            inputs=inputs,
            basis=basis,
            wording=wording,
            statements=statements,
            host_code=host_code_digest(facts),
        )


@dataclass(frozen=True)
class Proposal:
    """A change to the Rust `base` that waits for a person. `verdict` is empty if it was not checked.

    `conflicts` index the hunks that would replace a person's or a model's lines.
    `basis` is what it was made and checked on. `plan_by_rules` says that `plan` has no choice of a person's.
    `calls` are the records that change with it, each as it was and as it will be.
    """

    author: AuthorKind
    name: str
    title: str
    base: str
    rust: str
    plan: str | None = None
    draft: RulesDraft | None = None
    verdict: str = ""
    message: str = ""
    new_unsafe: tuple[str, ...] = ()
    conflicts: tuple[int, ...] = ()
    basis: Basis | None = None
    plan_by_rules: bool = False
    calls: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Conversation:
    turns: tuple[Turn, ...]


@dataclass(frozen=True)
class Reliance:
    """What an operator's finding rests on. `kernels` is a digest of their sources and ports.

    `launches` are the records of those that its given calls make. `verdict` and `message` are set if a
    kernel's port does not serve one of them.
    """

    kernels: str = ""
    launches: tuple[Mapping[str, Any], ...] = ()
    verdict: Verdict = "passed"
    message: str = ""


@dataclass(frozen=True)
class Finding:
    """The last report. `stopped_at` is the step that did not pass; `setup` is a digest of how it was run."""

    basis: Basis
    report: Report
    stopped_at: Step | None
    setup: str = ""
    wording: str = ""
    notes: tuple[str, ...] = ()
    lacking_change: str = ""
    reliance: Reliance = Reliance()


@dataclass(frozen=True)
class Speed:
    """A measurement of a port that passed. `source` and `rust` are digests, and `launch` a description."""

    safe: bool
    source: str
    rust: str
    launch: str
    device: str
    timing: Timing

    @property
    def speedup(self) -> float:
        return self.timing.python_ms / self.timing.rust_ms


@dataclass(frozen=True)
class Speeds:
    """The last measurement of each form, which outlives the verdict and the Rust that it was made on."""

    safe: Speed | None = None
    literal: Speed | None = None


def source_digest(facts: KernelFacts) -> str:
    return digest(repr((facts.fingerprint, facts.hints)))


def wording_digest(facts: KernelFacts) -> str:
    return digest(repr(sorted(facts.files.values())))


def host_formulas(plan: str | None) -> Mapping[str, Any]:
    """The keys of the plan's `[host]` that are not empty."""
    with contextlib.suppress(tomllib.TOMLDecodeError, AttributeError):
        table = tomllib.loads(without_bom(plan or "")).get("host", {})
        return {key: value for key, value in table.items() if value}
    return {}


def wants_launch_auto(plan: str | None) -> bool:
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(without_bom(plan or "")).get("launch_auto") is not False
    return True


def draft_inputs(facts: KernelFacts, launches_text: str, plan: str | None) -> str:
    return digest(repr((source_digest(facts), launches_text, plan)))


def dump(value: object) -> str:
    return dump_versioned(_adapter(type(value)).dump_python(value, mode="json"))


def load(kind: type[Stored], text: str, path: Path) -> Stored:
    fields = parse_versioned(text, path)
    try:
        value: Stored = _adapter(kind).validate_python(fields)
    except ValidationError:
        raise damaged(path) from None
    return value
