"""Where one kernel or operator stands, worked out from its files as they are."""

import contextlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from workbench.base import rust_syntax
from workbench.base.errors import BadInput, Place
from workbench.model.calls import Call
from workbench.model.facts import KernelFacts
from workbench.model.plans import Remark
from workbench.model.reports import CheckState, Report, Verdict
from workbench.verify.operators.wording import call_text
from workbench.verify.render import describe_launch
from workbench.workspace.diffs import carry_lines
from workbench.workspace.files import digest
from workbench.workspace.history import AuthorKind
from workbench.workspace.launch_lists import example_key, stored_examples
from workbench.workspace.python_lines import Statements, moved, statement_lines
from workbench.workspace.records import (
    STEPS,
    Approval,
    Basis,
    Finding,
    KnownFailure,
    SourceLine,
    Speed,
    Speeds,
    Step,
    source_digest,
)
from workbench.workspace.store import Snapshot

Progress = Literal["waiting", "passed", "stopped"]


@dataclass(frozen=True)
class StepStatus:
    """Where one step stands. `stale` says why `approval` no longer holds, and `waits` why it does not yet."""

    progress: Progress
    approval: Approval | None
    stale: str
    waits: str = ""

    @property
    def approved(self) -> bool:
        return self.approval is not None and not (self.stale or self.waits)


@dataclass(frozen=True)
class KernelStatus:
    """Where one kernel stands. `facts` is None until it is analysed, and while its source does not load.

    `was_brought` says that it is here only for operators which nobody asked for.
    `kernels` are those that it rests on, which only an operator has.
    """

    kernel: str
    facts: KernelFacts | None
    snapshot: Snapshot
    last_finding: Finding | None
    speeds: Speeds = field(default_factory=Speeds)
    was_brought: bool = False
    kernels: Mapping[str, "KernelStatus"] = field(default_factory=dict)

    @property
    def is_incidental(self) -> bool:
        """Whether nobody has asked for it or taken it up. It then fails no command, and needs no approval."""
        return self.was_brought and self.is_untouched

    @property
    def is_in_the_way(self) -> bool:
        """Whether its verdict fails a command."""
        return self.verdict != "passed" and not self.is_incidental

    @property
    def is_untouched(self) -> bool:
        return self.snapshot.exists and self.drafted_by == "rules" and not self.snapshot.record.approvals

    @property
    def awaited_kernels(self) -> list[str]:
        """Those of `kernels` that its approval rests on."""
        return []

    @property
    def drafted_from(self) -> str:
        """What the rules' draft depends on, beside the source and the plan."""
        return self.snapshot.given_launches

    def changes_since(self, earlier: Basis) -> str:
        return " and ".join(self.basis.changes_since(earlier, self.snapshot.layout.examples))

    @cached_property
    def basis(self) -> Basis:
        source = source_digest(self.facts) if self.facts else ""
        files = self.snapshot
        return Basis(source, digest(files.given_launches), digest(files.plan), digest(files.rust))

    @cached_property
    def finding(self) -> Finding | None:
        """The last finding, only if it is about these very texts."""
        return self.last_finding if self.last_finding and self.last_finding.basis == self.basis else None

    @property
    def code_basis(self) -> Basis:
        """The source and the Rust, without the comments of either."""
        return Basis(self.basis.source, rust=digest(repr(rust_syntax.code_of(self.snapshot.rust or ""))))

    @cached_property
    def known_failure(self) -> KnownFailure | None:
        """It stands until the source or the Rust changes, or its launches are removed."""
        known = self.snapshot.record.failure
        if known is None or known.basis != self.code_basis:
            return None
        with contextlib.suppress(BadInput):
            if set(known.launches).isdisjoint(map(example_key, stored_examples(self.snapshot))):
                return None
        return known

    @cached_property
    def report(self) -> Report:
        report, known = self._found_report(), self.known_failure
        if known is None or report.verdict not in ("passed", "unchecked"):
            return report
        message = (
            f"An earlier `{known.check}` check failed: {known.message}\n"
            "That stands until the code changes, the same check passes, "
            f"or its {self.snapshot.layout.example} is removed."
        )
        return replace(
            report, verdict="failed", message=message, checks={**report.checks, known.check: "failed"}
        )

    def _found_report(self) -> Report:
        if found := self.finding:
            return replace(found.report, warnings=(*found.notes, *found.report.warnings))
        changes = self.changes_since(self.last_finding.basis) if self.last_finding else ""
        why = f"The {changes} changed after the last check." if changes else "Not checked yet."
        return Report(self.kernel, "unchecked", why)

    @cached_property
    def steps(self) -> Mapping[Step, StepStatus]:
        return {step: self._step(step) for step in STEPS}

    @property
    def next_step(self) -> Step | None:
        """The first one that lacks a current approval."""
        return next((step for step in STEPS if not self.steps[step].approved), None)

    @property
    def approved(self) -> bool:
        return self.steps["verify"].approved

    @property
    def lack_of_approval(self) -> str:
        last = self.steps["verify"]
        if last.stale:
            return f"Its approval is stale: {last.stale}."
        return f"Its approval {last.waits}." if last.waits else "It is not approved."

    @property
    def follows_its_inputs(self) -> bool:
        """Whether the rules' draft is of this source and this plan."""
        draft = self.snapshot.draft
        return draft is None or draft.basis == Basis(source=self.basis.source, plan=self.basis.plan)

    @property
    def merge_waits(self) -> bool:
        """Whether the Rust lacks a change of the source or the plan, which waits as a proposal."""
        proposal = self.snapshot.proposal
        return proposal is not None and proposal.author == "rules" and not self.follows_its_inputs

    @cached_property
    def line_map(self) -> Mapping[int, Place]:
        """From the lines of the Rust as it is now."""
        draft, rust = self.snapshot.draft, self.snapshot.rust
        return self.places(carry_lines(draft.lines, draft.rust, rust) if draft and rust else {})

    def places(self, lines: Mapping[int, SourceLine]) -> Mapping[int, Place]:
        return {line: place for line, source in lines.items() if (place := self._place(source))}

    @cached_property
    def launch_list(self) -> tuple[tuple[int, str, str], ...]:
        """The line in the file, a label and a description of each launch, or of the fault that hides them."""
        try:
            examples = stored_examples(self.snapshot)
        except BadInput as error:
            return ((error.place.line if error.place else 1, "✗", str(error)),)
        return tuple(
            (
                each.origin.line if each.origin else 1,
                f"{index}{' (guessed)' * each.guessed}",
                call_text(each) if isinstance(each, Call) else describe_launch(each),
            )
            for index, each in enumerate(examples)
        )

    @property
    def not_ported(self) -> tuple[Place, ...]:
        draft = self.snapshot.draft
        return tuple(filter(None, map(self._place, draft.not_ported))) if draft else ()

    @property
    def remarks(self) -> list[Remark]:
        """Those of the rules' draft, with their places as they are now."""
        draft = self.snapshot.draft
        return [
            replace(each, places=tuple(filter(None, (self._place((p.file, p.line)) for p in each.places))))
            for each in (draft and draft.remarks) or ()
        ]

    @property
    def refused_place(self) -> Place | None:
        """The line of Python that the first line of the verdict's message names."""
        for file in self.facts.files if self.facts else ():
            line = self.message.partition("\n")[0].partition(f"{file}:")[2].partition(":")[0]
            if line.isdecimal():
                return Place(file, int(line))
        return None

    @property
    def rust(self) -> str | None:
        """The Rust file, relative to the workspace."""
        return None if self.snapshot.rust is None else self.snapshot.layout.relative("rust")

    @property
    def drafted_by(self) -> AuthorKind:
        return self.snapshot.author_of("rust") or "rules"

    @property
    def verdict(self) -> Verdict:
        return self.report.verdict

    @property
    def message(self) -> str:
        return self.report.message

    @property
    def checks(self) -> Mapping[str, CheckState]:
        return self.report.checks

    @property
    def speed(self) -> Speed | None:
        """The last measurement of this very source and Rust, even if a check without one came after it."""
        now = self.basis.source, self.basis.rust
        kept = (self.speeds.safe, self.speeds.literal)
        return next((each for each in kept if each and (each.source, each.rust) == now), None)

    @property
    def proposal_is_checked(self) -> bool:
        """Whether the proposal's verdict is about the source, launches and Rust as they are now."""
        proposal = self.snapshot.proposal
        if not (proposal and proposal.verdict and proposal.basis):
            return False
        return proposal.basis.for_step("verify") == self.basis.for_step("verify")

    def speed_from(self, report: Report, rust: str) -> Speed | None:
        """`report` is about `rust`, on this kernel's own launches."""
        if report.verdict != "passed" or not (report.timing and report.speedup):
            return None
        _, _, launch = self.launch_list[report.timing.index]
        device = report.conditions.device if report.conditions else ""
        return Speed(report.safe, self.basis.source, digest(rust), launch, device, report.timing)

    def to_json(self) -> dict[str, object]:
        usage, conditions = self.snapshot.record.usage, self.report.conditions
        entry = self.report.to_contract(self.rust, self.drafted_by, usage.tokens)
        stamp = conditions and {**asdict(self.basis), **asdict(conditions)}
        return {**entry, "stamp": stamp, "cost": usage.cost, "approved": self.approved}

    def without_paths(self, text: str) -> str:
        """For files that go into the user's repository, where a path of this machine does not belong."""
        sources = self.facts.files if self.facts else ()
        folders = {str(self.snapshot.layout.root), *(str(Path(file).parent) for file in sources)}
        for folder in sorted(folders - {"/", "."}, key=len, reverse=True):
            text = text.replace(f"{folder}/", "")
        return text

    @cached_property
    def _statements(self) -> Statements:
        return statement_lines(self.facts) if self.facts else {}

    def _place(self, source: SourceLine) -> Place | None:
        functions = self.facts.functions.values() if self.facts else ()
        draft = self.snapshot.draft
        line = moved(*source, draft.statements, self._statements) if draft else source[1]
        return next((Place(each.file, line) for each in functions if each.module == source[0]), None)

    def _step(self, step: Step) -> StepStatus:
        progress = self._progress(step)
        approval = self.snapshot.record.approvals.get(step)
        stale, examples = "", self.snapshot.layout.examples
        if approval and (changes := self.basis.for_step(step).changes_since(approval.basis, examples)):
            stale = f"the {' and '.join(changes)} changed"
        elif approval and step in STEPS[2:] and (earlier := self._step("plan").stale):
            stale = earlier
        elif approval and step != "analyse" and self.merge_waits:
            stale = "the merge of a new draft waits for review"
        elif approval and step != "analyse" and self.finding and self.finding.lacking_change:
            stale = self.finding.lacking_change.removesuffix(".")
        elif approval and not approval.reason and (progress == "stopped" or self._rests_on_a_failure(step)):
            stale = "it no longer passes"
        return StepStatus(progress, approval, stale)

    def _rests_on_a_failure(self, step: Step) -> bool:
        return step == "verify" and self.finding is not None and self.finding.stopped_at == "build"

    def _progress(self, step: Step) -> Progress:
        if step == "verify" and self.known_failure:
            return "stopped"
        if found := self.finding:
            if step == found.stopped_at:
                return "stopped"
            after = found.stopped_at is not None and STEPS.index(step) > STEPS.index(found.stopped_at)
            return "waiting" if after else "passed"
        made = {"analyse": self.facts, "plan": self.snapshot.plan, "generate": self.snapshot.rust}
        return "passed" if self.facts and made.get(step) else "waiting"
