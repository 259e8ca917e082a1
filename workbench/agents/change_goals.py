"""The goals that end in a proposal: a change to the Rust, to the plan, or to the speed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from workbench.agents import guard
from workbench.agents.client import ModelPrompt
from workbench.agents.prompting import render_prompts
from workbench.agents.replies import Setback, changed_text, read_reply
from workbench.agents.task import JudgedChange, Subject, TaskResult
from workbench.base.errors import BadInput, Unsupported
from workbench.model.reports import Report
from workbench.toolchain.operators import guard as operator_guard
from workbench.translate.draft import Draft

# Runs of one kernel differ by a few percent, so a smaller gain proves nothing.
LEAST_GAIN = 1.05
_SHOWN_REFUSALS = 8
_OF_A_KERNEL, _OF_AN_OPERATOR = ("cutile::module", "fn launch"), ("tileport_support::ops", "&dyn Device")
# With these verdicts nothing was compared, for reasons that no change to the Rust can mend.
_BEYOND_THE_MODEL = ("original-fails", "unchecked")


class RustChange:
    """The goal of changing the Rust. Each attempt starts from the last one that reached the checks."""

    def __init__(
        self, template: str, subject: Subject, judge: Callable[[str], Report], request: str = ""
    ) -> None:
        self._template, self._subject, self._judge, self._request = template, subject, judge, request
        self._working = subject
        self._proposal: JudgedChange | None = None
        self._prose: list[str] = []

    def prompts(self, setbacks: Sequence[str]) -> Iterable[ModelPrompt]:
        revised = self._working is not self._subject
        return render_prompts(self._template, self._working, self._request, setbacks, revised=revised)

    def take(self, reply: str) -> None:
        parts = read_reply(reply)
        current = self._working.rust or self._working.partial
        rust = changed_text(parts, current, "rust")
        if rust is None:
            return self._take_prose(parts.prose)
        needed = _OF_AN_OPERATOR if self._subject.is_operator else _OF_A_KERNEL
        if not all(part in rust for part in needed):
            raise Setback(f"That is not a whole file: it needs `{'` and `'.join(needed)}`.")
        if rust == self._working.rust:
            raise Setback("The reply changes nothing.")
        return self._propose(rust, parts.prose)

    def result(self) -> TaskResult:
        result = TaskResult("\n\n".join(filter(None, self._prose)), self._proposal)
        if self._proposal and not self._proposal.passed:
            report = self._proposal.report
            return replace(result, problem=f"the change has not passed ({report.verdict}): {report.message}")
        return result

    def _take_prose(self, prose: str) -> None:
        """An engineer's request may be a question, or something that the model advises against."""
        if not (self._request and prose):
            raise Setback("The reply has neither a whole file in a fence nor any edit.")
        self._prose.append(prose)

    def _propose(self, rust: str, prose: str, draft: Draft | None = None) -> None:
        before = self._subject.rust or self._subject.partial
        refusals = operator_guard.refusals if self._subject.is_operator else guard.refusals
        if refused := refusals(rust, before):
            listed = "".join(f"\nline {each.line}: {each.text}" for each in refused[1:_SHOWN_REFUSALS])
            raise Setback(f"Not built or kept. Line {refused[0].line}: {refused[0].text}{listed}")
        report = self._judge(rust)
        plan = draft.plan if draft else None
        self._weigh(JudgedChange(rust, report, guard.new_unsafe(before, rust), plan, draft), prose)

    def _weigh(self, proposal: JudgedChange, prose: str) -> None:
        self._proposal = proposal
        self._prose.append(prose)
        plan = proposal.plan or self._working.plan
        self._working = replace(self._working, rust=proposal.rust, plan=plan, report=proposal.report)
        if not proposal.passed and proposal.report.verdict not in _BEYOND_THE_MODEL:
            raise Setback(_failure(proposal.report))


class PlanChange(RustChange):
    """The goal of changing the plan, from which the rules write the Rust."""

    def __init__(
        self, subject: Subject, judge: Callable[[str], Report], redraft: Callable[[str], Draft], request: str
    ) -> None:
        super().__init__("replan", subject, judge, request)
        self._redraft = redraft

    def take(self, reply: str) -> None:
        parts = read_reply(reply)
        plan = changed_text(parts, self._working.plan, "toml")
        if plan is None:
            return self._take_prose(parts.prose)
        if plan == self._working.plan:
            raise Setback("The reply changes nothing.")
        try:
            draft = self._redraft(plan)
        except (BadInput, Unsupported) as error:
            raise Setback(f"The rules cannot follow that plan: {error}") from None
        return self._propose(draft.rust, parts.prose, draft)


class SpeedChange(RustChange):
    """The goal of a faster port. Each attempt starts from the engineer's file, whose time it must beat."""

    def _take_prose(self, prose: str) -> None:
        if not prose:
            raise Setback("The reply is empty.")
        self._prose.append(prose)

    def _weigh(self, proposal: JudgedChange, prose: str) -> None:
        tried = "You tried: " + " ".join(prose.split())
        if not proposal.passed:
            raise Setback(f"Not kept. {_failure(proposal.report)}\n{tried}")
        old, new = self._subject.report, proposal.report
        if not (old and old.timing and old.speedup and new.timing and new.speedup):
            raise Setback(f"Not kept: it could not be timed.\n{tried}")
        times = f"{new.timing.rust_ms:.4g} ms against {old.timing.rust_ms:.4g} ms"
        # Python is timed beside each, so the speedups agree with the times unless the GPU's load changed.
        if min(old.timing.rust_ms / new.timing.rust_ms, new.speedup / old.speedup) < LEAST_GAIN:
            raise Setback(f"Not kept: it passes, but is not measurably faster ({times}).\n{tried}")
        self._proposal = proposal
        self._prose += [prose, f"Measured: {times}."]


def _failure(report: Report) -> str:
    return f"The checks say {report.verdict}: {report.message}"
