"""The steps that are a kernel's own."""

from collections.abc import Sequence

from workbench.base.jobs import Job
from workbench.model.reports import Report
from workbench.pipeline.checks import judge_rust, launches_of, renew_crate
from workbench.pipeline.drafting import chosen_plan, draft_by_rules, form_of, has_new_inputs, redraft
from workbench.pipeline.originals import rejection
from workbench.pipeline.passage import Passage
from workbench.workspace.launch_lists import Example
from workbench.workspace.options import Form
from workbench.workspace.records import Finding


class KernelPassage(Passage):
    _build_checks = ("cargo", "lower", "assemble")

    @property
    def _form(self) -> Form | None:
        return self._workspace.options.form

    def _prepare(self) -> Finding | None:
        launches = launches_of(self._status, self._run.launches)
        assert self._status.facts is not None
        if rejected := rejection(self._workspace, self._status.facts, launches, self._job):
            self._check_source_unchanged()
            return Finding(self._status.basis, rejected, self._step)
        if not launches:
            path = self._store.layout.path("launches")
            return self._stop(
                "unchecked",
                "There is no launch to take types and shapes from.\n"
                f"Record some with `tileport capture` and pass them with --launches, or write one in {path}.",
            )
        return None

    def _judge(self, examples: Sequence[Example]) -> Finding:
        self._workspace.write_cargo_files(self._kernel if self._run.draft else None)
        return super()._judge(examples)

    def _conclude(self, finding: Finding) -> Finding:
        if finding.report.verdict == "passed" and self._run.draft and not self._run.depth.quick:
            renew_crate(self._workspace, self._status, self._job)
        return finding

    def _falls_back(self, report: Report, examples: Sequence[Example]) -> bool:
        """Takes the literal form where it passes and the safe one, which nobody insisted on, does not."""
        status = self._status
        is_free = form_of(status.snapshot) == "auto" and status.snapshot.author_of("plan") == "rules"
        if not (is_free and report.safe and report.verdict in ("failed", "unsupported", "compiler-fault")):
            return False
        rust = draft_by_rules(status, examples, chosen_plan(status.snapshot, True, "literal")).rust
        silent = Job(stop=self._job.stop)
        literal = judge_rust(self._workspace, status, examples, self._run.depth, silent, rust)
        # A pass on the CPU says nothing of a failure that a GPU saw.
        failed = [check for check, state in report.checks.items() if state == "failed"]
        if literal.verdict != "passed" or any(literal.checks[check] != "passed" for check in failed):
            return False
        redraft(self._store, status, examples, self._job, merging=False, form="literal")
        self._notes.append(
            f"The literal form was taken, since the safe one got `{report.verdict}`: {report.message}"
        )
        self._look()
        return True

    def _way_into_domain(self) -> str:
        if self._run.launches is not None:
            return "Have the port drafted for it with `tileport port --launches FILE`, or widen the launcher."
        if not self._run.draft and has_new_inputs(self._status):
            return "Have the port drafted for it with `tileport port`, or widen the launcher."
        path = self._store.layout.relative("launches")
        return f"Take the launch out of {path}, or widen the launcher by hand."
