"""What the agents are given, and what they hand back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from workbench.agents.conversation import Turn
from workbench.agents.usage import Usage
from workbench.kernels.facts import KernelFacts
from workbench.kernels.records import Launch
from workbench.translate.draft import Draft
from workbench.verify.report import Report

if TYPE_CHECKING:
    from workbench.agents.guard import Finding


@dataclass(frozen=True)
class Example:
    """Another kernel whose port has passed."""

    python: str
    rust: str


@dataclass(frozen=True)
class Subject:
    """`report` is about `rust`. `refusal` is why the rules made no draft, and `partial` how far they got."""

    facts: KernelFacts
    launches: Sequence[Launch]
    rust: str | None = None
    plan: str = ""
    report: Report | None = None
    conversation: Sequence[Turn] = ()
    instructions: str = ""
    examples: Sequence[Example] = ()
    refusal: str = ""
    partial: str = ""


@dataclass(frozen=True)
class Checks:
    """`time` judges and also times on the GPU. `try_launch` says why the original fails on one, or None."""

    judge: Callable[[str], Report]
    redraft: Callable[[str], Draft] | None = None
    time: Callable[[str], Report] | None = None
    try_launch: Callable[[Launch], str | None] | None = None


@dataclass(frozen=True)
class Proposal:
    """A change that has been judged. `plan` and `draft` are set if the rules wrote it from a new plan."""

    rust: str
    report: Report
    new_unsafe: tuple["Finding", ...] = ()
    plan: str | None = None
    draft: Draft | None = None

    @property
    def passed(self) -> bool:
        return self.report.verdict == "passed"


@dataclass(frozen=True)
class Result:
    """`problem` is empty if the task was done. `turns` are to be added to the kernel's conversation."""

    answer: str = ""
    proposal: Proposal | None = None
    problem: str = ""
    usage: Usage = field(default_factory=Usage)
    turns: tuple[Turn, ...] = ()
    launches: tuple[Launch, ...] = ()


def source_of(facts: KernelFacts) -> str:
    """The kernel's helpers, then the kernel."""
    helpers = [function for key, function in facts.functions.items() if key != facts.entry]
    return "\n\n".join(
        function.source.rstrip() + "\n" for function in (*helpers, facts.functions[facts.entry])
    )
