"""The goals that end in a proposal: a change to the Rust, to the plan, or to the speed."""

import contextlib

from workbench.agents.desk import BEYOND_THE_AGENT
from workbench.agents.goal import Goal
from workbench.agents.replies import Reply, Setback, changed_text, read_reply, without_thinking
from workbench.agents.task import JudgedChange, TaskResult
from workbench.agents.tools.toolbox import ALL
from workbench.model.reports import Report

# Runs of one kernel differ by a few percent, so a smaller gain proves nothing.
LEAST_GAIN = 1.05


class RustChange(Goal):
    """The goal of changing the Rust, by tools or in the reply. Only the checks say that it passes."""

    tools = ALL
    _answer = _told_of = ""

    def take(self, reply: str, after_tools: bool) -> None:
        desk, parts = self.desk, read_reply(reply)
        is_only_quoting = after_tools and not self._has_change(parts)
        prose = without_thinking(reply) if is_only_quoting else parts.prose
        before = desk.rust, desk.plan
        has_change = not is_only_quoting and self._apply(parts)
        if has_change and not after_tools and (desk.rust, desk.plan) == before:
            raise Setback("The reply changes nothing.")
        if desk.is_changed and (desk.rust != self._told_of or not self._may_be_prose):
            self._weigh(prose)
        elif not (prose and self._may_be_prose):
            raise Setback("Nothing has been changed: there was neither a whole file in a fence nor any edit.")
        self._answer = prose

    def result(self) -> TaskResult:
        proposal = None
        with contextlib.suppress(Setback):
            proposal = self.desk.change() if self.desk.is_changed else None
        if proposal and not proposal.passed:
            problem = f"the change has not passed ({proposal.report.verdict}): {proposal.report.message}"
            return TaskResult(self._answer, self.desk.last_passed or proposal, problem)
        return TaskResult(self._answer, proposal)

    @property
    def _may_be_prose(self) -> bool:
        """An engineer's request may be a question, or something that the model advises against."""
        return bool(self._request)

    def _has_change(self, parts: Reply) -> bool:
        return bool(parts.edits) or any(self.desk.is_whole_file(block.text) for block in parts.blocks)

    def _apply(self, parts: Reply) -> bool:
        if (rust := changed_text(parts, self.desk.rust, "rust")) is not None:
            self.desk.write(rust)
        return rust is not None

    def _weigh(self, prose: str) -> None:
        report = self.desk.check()
        if report.verdict not in ("passed", *BEYOND_THE_AGENT):
            self._told_of = self.desk.rust
            raise Setback(_failure(report))


class PlanChange(RustChange):
    """The goal of changing the plan, from which the rules write the Rust."""

    def _has_change(self, parts: Reply) -> bool:
        return bool(parts.edits)

    def _apply(self, parts: Reply) -> bool:
        if (plan := changed_text(parts, self.desk.plan, "toml")) is not None:
            self.desk.replan(plan)
        return plan is not None


class SpeedChange(RustChange):
    """The goal of a faster port. Each attempt starts from the engineer's file, whose time it must beat."""

    _faster: JudgedChange | None = None
    _times = ""

    def result(self) -> TaskResult:
        return TaskResult(f"{self._answer}\n\n{self._times}".strip(), self._faster)

    @property
    def _may_be_prose(self) -> bool:
        return True

    def _weigh(self, prose: str) -> None:
        proposal = self.desk.change(self.desk.time())
        self.desk.reset()
        tried = "The file is as it was. You tried: " + " ".join(prose.split())
        if not proposal.passed:
            raise Setback(f"Not kept. {_failure(proposal.report)}\n{tried}")
        old, new = self._subject.report, proposal.report
        if not (old and old.timing and old.speedup and new.timing and new.speedup):
            raise Setback(f"Not kept: it could not be timed.\n{tried}")
        times = f"{new.timing.rust_ms:.4g} ms against {old.timing.rust_ms:.4g} ms"
        # Python is timed beside each, so the speedups agree with the times unless the GPU's load changed.
        if min(old.timing.rust_ms / new.timing.rust_ms, new.speedup / old.speedup) < LEAST_GAIN:
            raise Setback(f"Not kept: it passes, but is not measurably faster ({times}).\n{tried}")
        self._faster, self._times = proposal, f"Measured: {times}."


def _failure(report: Report) -> str:
    return f"The checks say {report.verdict}: {report.message}"
