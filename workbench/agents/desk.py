"""An agent's working copy of one port. Nothing gets from here to a compiler without passing the guard."""

import contextlib
from dataclasses import replace

from workbench.agents import guard
from workbench.agents.replies import Setback
from workbench.agents.task import Checks, JudgedChange, Probe, Subject
from workbench.base.errors import BadInput, Unsupported
from workbench.base.jobs import Job
from workbench.base.text import saved_like
from workbench.model.reports import Report
from workbench.translate.draft import Draft

_SHOWN_REFUSALS = 8
_OF_A_KERNEL, _OF_AN_OPERATOR = ("cutile::module", "fn launch"), ("tileport_support::ops", "&dyn Device")
# With these verdicts nothing was compared, for reasons that no change to the Rust can mend.
BEYOND_THE_AGENT = ("original-fails", "unchecked")


class Desk:
    """`subject` is the port as the engineer has it, and `rust` and `plan` are the agent's copies."""

    def __init__(self, subject: Subject, checks: Checks | None, job: Job) -> None:
        self.subject, self.checks, self.job = subject, checks, job
        self.start = subject.rust or subject.partial
        self.last_passed: JudgedChange | None = None
        self._reports = {subject.rust: subject.report} if subject.report and not subject.report.quick else {}
        self._timed: dict[str, Report] = {}
        self.reset()

    def reset(self) -> None:
        self.rust, self.plan = self.start, self.subject.plan
        self._draft: Draft | None = None

    def restore(self, rust: str | None, plan: str | None) -> None:
        """Takes up a working copy that was stored. None stands for the engineer's text."""
        self.rust, self.plan = rust or self.rust, plan or self.plan

    def recheck(self, rust: str, plan: str | None) -> None:
        """Makes a stored copy the last that has passed, if it still does."""
        self.restore(rust, plan)
        with contextlib.suppress(Setback):
            self.check()
        self.reset()

    @property
    def is_changed(self) -> bool:
        return (self.rust, self.plan) != (self.start, self.subject.plan)

    @property
    def can_replan(self) -> bool:
        return bool(self.checks and self.checks.redraft and self.subject.plan)

    @property
    def working(self) -> Subject:
        if not self.is_changed:
            return self.subject
        return replace(self.subject, rust=self.rust, plan=self.plan, report=self._reports.get(self.rust))

    def is_whole_file(self, rust: str) -> bool:
        return all(part in rust for part in self._needed)

    def write(self, rust: str) -> None:
        if not self.is_whole_file(rust):
            raise Setback(f"That is not a whole file: it needs `{'` and `'.join(self._needed)}`.")
        self.rust = self._guarded(saved_like(self.start, rust))

    def replan(self, plan: str) -> None:
        """The rules write the Rust anew."""
        draft = self._redraft(plan)
        self.rust = self._guarded(saved_like(self.start, draft.rust))
        self.plan, self._draft = saved_like(self.subject.plan, draft.plan), draft

    def check(self) -> Report:
        if self.rust not in self._reports:
            assert self.checks
            self._note(self.checks.judge(self._to_build()))
        return self._reports[self.rust]

    def time(self) -> Report:
        if self.rust not in self._timed:
            assert self.checks and self.checks.time
            self._timed[self.rust] = self._note(self.checks.time(self._to_build()))
        return self._timed[self.rust]

    def run(self, probe: Probe) -> str:
        assert self.checks and self.checks.run
        return self.checks.run(self._to_build(), probe)

    def change(self, report: Report | None = None) -> JudgedChange:
        """The working copy with its verdict, which only the checks give."""
        change = JudgedChange(self.rust, report or self.check(), guard.new_unsafe(self.start, self.rust))
        if self.plan == self.subject.plan:
            return change
        self._draft = self._draft or self._redraft(self.plan)
        return replace(change, plan=self.plan, draft=self._draft)

    @property
    def _needed(self) -> tuple[str, ...]:
        return _OF_AN_OPERATOR if self.subject.is_operator else _OF_A_KERNEL

    def _note(self, report: Report) -> Report:
        self._reports[self.rust] = report
        if report.verdict == "passed" and self.is_changed:
            self.last_passed = self.change(report)
        return report

    def _redraft(self, plan: str) -> Draft:
        if not (self.checks and self.checks.redraft and self.subject.plan):
            raise Setback("There is no plan to change here. Change the Rust.")
        try:
            return self.checks.redraft(plan)
        except (BadInput, Unsupported) as error:
            raise Setback(f"The rules cannot follow that plan: {error}") from None

    def _to_build(self) -> str:
        """A stored copy may have been changed by anyone, so it is guarded again."""
        if not self.rust:
            raise Setback("There is no Rust yet. Write it first.")
        return self.rust if self.rust == self.subject.rust else self._guarded(self.rust)

    def _guarded(self, rust: str) -> str:
        refusals = guard.operator_refusals if self.subject.is_operator else guard.refusals
        if refused := refusals(rust, self.start):
            listed = "".join(f"\nline {each.line}: {each.text}" for each in refused[1:_SHOWN_REFUSALS])
            raise Setback(f"Not built or kept. Line {refused[0].line}: {refused[0].text}{listed}")
        return rust
