"""What the agents are given, and what they hand back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

from workbench.agents.conversation import Turn
from workbench.agents.project import Project
from workbench.agents.usage import Usage
from workbench.base.errors import Place
from workbench.model.calls import Call
from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch
from workbench.model.operators import KernelUse, OperatorFacts
from workbench.model.plans import Wording
from workbench.model.reports import Report
from workbench.translate.draft import Draft

if TYPE_CHECKING:
    from workbench.agents.guard import GuardFinding


@dataclass(frozen=True)
class ExamplePort:
    """Another kernel or operator whose port has passed."""

    python: str
    rust: str


@dataclass(frozen=True)
class Subject:
    """A kernel or an operator and its port, as a model is shown them. `report` is about `rust`.

    An operator has `calls` in place of `launches`, and the `kernels` that it can launch.
    `refusal` is why the rules made no draft, and `partial` how far they got.
    `project` has the files that may be read, and `approved` the Rust of each approved port.
    `kernel_ports` has the Rust of those kernels, and `steps` are those of its plan, as text.
    """

    facts: KernelFacts
    launches: Sequence[Launch]
    rust: str | None = None
    plan: str = ""
    report: Report | None = None
    conversation: Sequence[Turn] = ()
    instructions: str = ""
    examples: Sequence[ExamplePort] = ()
    refusal: str = ""
    partial: str = ""
    calls: Sequence[Call] = ()
    kernels: Sequence[tuple[KernelFacts, KernelUse]] = ()
    project: Project | None = None
    approved: Mapping[str, str] = field(default_factory=dict)
    steps: str = ""
    kernel_ports: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_operator(self) -> bool:
        return isinstance(self.facts, OperatorFacts)


@dataclass(frozen=True)
class Probe:
    """A launch or a call to look into. Of a kernel: one block's values at these lines, from an element on."""

    example: Launch | Call
    python: Place | None = None
    rust_line: int | None = None
    block: tuple[int, int, int] = (0, 0, 0)
    first_element: int = 0


@dataclass(frozen=True)
class StepEdit:
    action: Literal["add", "revise", "finish", "withdraw"]
    number: int
    wording: Wording
    lines: Sequence[int] = ()


@dataclass(frozen=True)
class Checks:
    """The ways to test a reply. `time` also times on the GPU; `try_launch` says why the original fails.

    `run` tells what some Rust and the original do on one launch or call. `edit_step` gives the new steps.
    """

    judge: Callable[[str], Report]
    redraft: Callable[[str], Draft] | None = None
    time: Callable[[str], Report] | None = None
    try_launch: Callable[[Launch], str | None] | None = None
    run: Callable[[str, Probe], str] | None = None
    edit_step: Callable[[StepEdit], str] | None = None


@dataclass(frozen=True)
class JudgedChange:
    """A change that has been judged. `plan` and `draft` are set if the rules wrote it from a new plan."""

    rust: str
    report: Report
    new_unsafe: tuple["GuardFinding", ...] = ()
    plan: str | None = None
    draft: Draft | None = None

    @property
    def passed(self) -> bool:
        return self.report.verdict == "passed"


@dataclass(frozen=True)
class TaskResult:
    """What came of a task. `problem` is empty if it was done; `turns` go into the kernel's conversation."""

    answer: str = ""
    proposal: JudgedChange | None = None
    problem: str = ""
    usage: Usage = field(default_factory=Usage)
    turns: tuple[Turn, ...] = ()
    launches: tuple[Launch, ...] = ()


def source_of(facts: KernelFacts) -> str:
    """The kernel's helpers, then the kernel. A helper from another file names it."""
    entry = facts.functions[facts.entry]
    helpers = [function for key, function in facts.functions.items() if key != facts.entry]
    return "\n\n".join(
        f"# In {PurePath(each.file).name}\n" * (each.file != entry.file) + each.source.rstrip() + "\n"
        for each in (*helpers, entry)
    )
