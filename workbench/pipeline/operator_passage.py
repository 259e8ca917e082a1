"""The steps that are an operator's own. It runs no kernel, but says which it waits for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from workbench.base.errors import TileportError
from workbench.model.calls import Call
from workbench.model.operators import KernelUse
from workbench.model.reports import OperatorReport
from workbench.pipeline.checks import calls_of, examples_of
from workbench.pipeline.drafting import draft_by_rules, has_new_inputs, run_operator_rules
from workbench.pipeline.passage import Passage, Ran
from workbench.source.launch_records import launch_to_json
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.conditions import CPU
from workbench.workspace.files import StorageError
from workbench.workspace.history import RULES
from workbench.workspace.launch_lists import Example, is_own_guess, only, replace_guesses
from workbench.workspace.operator_status import OperatorStatus, kernels_digest
from workbench.workspace.records import Finding, Reliance
from workbench.workspace.store import Outdated

if TYPE_CHECKING:
    from workbench.pipeline.operator_kernels import OperatorKernels
    from workbench.verify.operators.exploring import Exploration

_WITHDRAWN = (
    "Its Python has changed and no longer ports, so its approval is withdrawn, and it is not exported."
)


class OperatorPassage(Passage):
    _build_checks = ("cargo",)
    _status: OperatorStatus
    _waits_for: Sequence[str] = ()

    def _prepare(self) -> Finding | None:
        if self._run.launches is not None:
            self._status = replace(self._status, is_named=True)  # these calls were recorded
        obstacle = self._guess() if self._run.draft else ""
        if not examples_of(self._status, self._run.launches):
            if not self._run.draft and (earlier := self._status.finding):
                return earlier  # which says why there is none
            path = self._store.layout.path("launches")
            return self._stop(
                "unchecked",
                f"{obstacle or 'There is no call to take types and shapes from.'}\n"
                f"Record some with `tileport capture` and pass them with --launches, or write one in {path}.",
            )
        if not self._run.draft:
            return None
        kernels, explored = self._kernels(), self._explore(calls_of(self._status))
        strangers = kernels.strangers([launch.kernel for launch in explored.launches])
        if strangers and self._status.is_incidental:
            self._try_rules(strangers)
        kernels.bring(explored)
        self._look()
        self._waits_for = kernels.waits_for
        return self._stop("unchecked", "It waits for its kernels.") if self._waits_for else None

    def _guess(self) -> str:
        """Guesses again only where the old guesses no longer reach a launch. Says why it found none."""
        status = self._status
        assert status.facts is not None
        calls = [call for call in calls_of(status) if not call.witness]
        are_own = all(is_own_guess(call, status.snapshot) for call in calls)
        if not are_own or (calls and self._explore(calls).given_kernels):
            return ""
        from workbench.intake.guess.operator_calls import guess_calls  # NumPy is slow to import

        launches = self._kernels().launches_to_go_by()
        guesses, obstacle = guess_calls(status.facts, launches, self._workspace.tracer, self._job)
        if guesses:
            replace_guesses(self._store, guesses)
            self._look()
        return obstacle and f"No call could be guessed. {obstacle}"

    def _try_rules(self, strangers: Sequence[str]) -> None:
        """Raises Unsupported before any kernel is brought for an operator that the rules refuse anyway."""
        status = self._status
        assert status.facts is not None
        names = dict.fromkeys([*status.kernels, *strangers])
        uses = {name: KernelUse(f"KERNEL_{number}", True) for number, name in enumerate(names)}
        self._step = "generate"
        run_operator_rules(status.facts, calls_of(status), uses, None)

    def _conclude(self, finding: Finding) -> Finding:
        made = finding.report.made if isinstance(finding.report, OperatorReport) else ()
        launches = tuple(launch_to_json(replace(each.launch, source=None)) for each in made)
        return replace(finding, reliance=Reliance(launches=launches))

    def _judge(self, examples: Sequence[Example]) -> Finding:
        finding, run = self._judge_on_the_cpu(examples), self._run
        report, status = finding.report, self._with_kernels(finding)
        verdicts = {status.kernels[name].verdict if name in status.kernels else "" for name in status.needed}
        has_passed = {report.verdict, finding.reliance.verdict, *verdicts} == {"passed"}
        is_done = report.conditions and report.conditions.device != CPU
        if not has_passed or is_done or self._waits_for or run.depth.quick or status.is_incidental:
            return finding
        from workbench.pipeline.operators_on_gpu import with_gpu_check  # NumPy is slow to import

        calls = only(Call, examples)
        report = with_gpu_check(self._workspace, status, calls, report, run.depth, self._job)
        if report is finding.report:
            return finding
        self._check_source_unchanged()
        notes = (*finding.notes, *self._keep_failure(report))
        return replace(
            finding, report=report, notes=notes, stopped_at=None if report.verdict == "passed" else "verify"
        )

    def _judge_on_the_cpu(self, examples: Sequence[Example]) -> Finding:
        finding = super()._judge(examples)
        status, drafting = replace(self._status, last_finding=finding), self._run.draft
        is_settled = status.finding is not None and finding.reliance.verdict == "passed"
        if finding.report.verdict != "passed" or is_settled:
            return finding
        kernels = self._kernels()
        if drafting:
            kernels.bring_glue(status.launches)
        unserved = kernels.serve(status.launches, joining=drafting)
        if drafting and not (unserved or self._run.depth.quick):
            kernels.open_branches(self._explore(calls_of(status)))
        self._waits_for = kernels.waits_for
        verdict, message = (unserved.verdict, unserved.message) if unserved else ("passed", "")
        return replace(finding, reliance=replace(finding.reliance, verdict=verdict, message=message))

    def _without_rust(self, examples: Sequence[Example]) -> Finding:
        if not self._run.draft and self._status.finding is None:
            draft_by_rules(self._status, examples, None)  # for the cause, if they refuse it
        return super()._without_rust(examples)

    def _way_into_domain(self) -> str:
        if self._run.launches is not None:
            return "Have the port drafted for it with `tileport port --launches FILE`, or extend the Rust."
        if not self._run.draft and self._status.snapshot.draft and has_new_inputs(self._status):
            return "Have the port drafted for it with `tileport port`, or extend the Rust."
        return f"Take the call out of {self._store.layout.relative('launches')}, or extend the Rust by hand."

    def _with_kernels(self, finding: Finding) -> OperatorStatus:
        """Also those that this finding is the first to name."""
        status, present = replace(self._status, last_finding=finding), self._workspace.kernels()
        more = (name for name in status.needed if name in present and name not in status.kernels)
        kernels = {**status.kernels, **{name: self._workspace.analysed(name, self._job) for name in more}}
        return replace(status, kernels=kernels)

    def _end(self, finding: Finding, problem: TileportError | None) -> Ran:
        status = self._with_kernels(finding)
        kernels = status.kernels
        seen = "" if self._waits_for else kernels_digest(kernels, status.needed)
        finding = replace(finding, reliance=replace(finding.reliance, kernels=seen))
        self._status = replace(self._status, kernels=kernels)
        if self._withdraws_approval(finding):
            finding = replace(finding, notes=(_WITHDRAWN,))
        ran = super()._end(finding, problem)
        is_quiet = ran.status.is_incidental and not isinstance(ran.problem, Outdated | StorageError)
        return Ran(ran.status, None if is_quiet else ran.problem, list(dict.fromkeys(self._waits_for)))

    def _withdraws_approval(self, finding: Finding) -> bool:
        """`approve` takes found operators along with their kernels. That must not bind for ever."""
        status = self._status
        approval = status.snapshot.record.approvals.get("verify")
        is_left = (
            self._run.draft and not (self._run.attended or self._waits_for) and status.drafted_by == "rules"
        )
        if not (is_left and approval and status.is_only_found and finding.report.verdict != "passed"):
            return False
        if approval.basis.source == status.basis.source or any(not k.facts for k in status.kernels.values()):
            return False
        with self._store.changing() as now:
            record = replace(now.record, approvals={})
            self._store.save(now, {}, "Withdraw the approval of what no longer ports", RULES, record=record)
        self._look()
        return True

    def _kernels(self) -> "OperatorKernels":
        from workbench.pipeline.operator_kernels import OperatorKernels  # NumPy is slow to import

        return OperatorKernels(self._workspace, self._status, self._job)

    def _explore(self, calls: Sequence[Call]) -> "Exploration":
        from workbench.verify.operators.exploring import explore

        facts, workspace = self._status.facts, self._workspace
        assert facts is not None
        arch = next(iter(workspace.options.archs), DEFAULT_ARCH)
        return explore(
            facts, calls, tracer=workspace.tracer, loader=workspace.loader, job=self._job, arch=arch
        )
