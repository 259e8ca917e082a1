"""Approving, deciding on proposals, and going back."""

from functools import partial

from screens.controllers.base import Controller
from screens.messages import (
    ApprovePlan,
    ApprovePlanStep,
    GoToPane,
    GoToPlanStep,
    GoToStep,
    SelectKernel,
    ShowDiff,
    StartEdit,
)
from screens.text.diff import diff_rows
from screens.text.labels import STEP_NAMES, awaits_review, safety, short_name
from screens.text.rows import Row, fitted, row
from screens.text.staleness import file_rows, python_rows
from screens.views.dialogs import FullView, PromptDialog, QuestionDialog
from screens.views.history import HistoryView
from screens.views.proposal import Decision, ProposalView
from workbench.base.text import saved_like
from workbench.model.plans import still_to_do
from workbench.pipeline import review
from workbench.workspace import timeline
from workbench.workspace.history import Commit
from workbench.workspace.records import Proposal, Step
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import Snapshot


class ReviewController(Controller):
    def approve(self) -> None:
        if self.state.plan_step:
            self.post(ApprovePlanStep())
        else:
            self._approve_or_ask(self.state.step)

    def on_approve_plan(self, message: ApprovePlan) -> None:
        self._approve_or_ask("plan")

    def _approve_or_ask(self, step: Step) -> None:
        if (status := self.state.status) is None:
            return
        is_last_stage = step == STEP_NAMES[-1] and not status.approved
        owed = [row((f"! {each}", "warn")) for each in still_to_do(self.state.plan) if is_last_stage]
        is_ready = status.steps[step].progress == "passed" or status.steps[step].approved
        if is_ready and owed:
            rows = [*owed, row("On a step, r gives it to the model, Space ticks it off and s skips it.")]
            question = QuestionDialog("Approve this port all the same?", rows, [("y", "approve")])
            self.show(question, lambda key: self._approve(status, step, ""))
        elif is_ready:
            self._approve(status, step, "")
        elif status.finding is None:
            self.state.board.tell(f"The {step} stage is not done yet.", "warning")
        else:
            rows = [row(f"The verdict is {status.verdict}. Your reason is kept with the approval."), *owed]
            prompt = PromptDialog(f"Approve {step} all the same?", rows, "approve", required=True)
            self.show(prompt, partial(self._approve, status, step))

    def approve_all(self) -> None:
        cards = self.state.board.cards.values()
        waiting = [status for card in cards if (status := card.status) and awaits_review(card)]
        passed = [status for status in waiting if status.verdict == "passed"]
        if not passed:
            self.state.board.tell("No kernel that has passed waits for approval.")
            return
        left = len(waiting) - len(passed)
        rest = f"; {left} did not, and will be left." if left else "."
        rows = [row(f"{len(passed)} passed{rest}"), Row()]
        for status in passed:
            device = "GPU" if status.checks["gpu"] == "passed" else "CPU only"
            evidence = "" if status.report.is_first_look else f" {status.report.evidence},"
            notes = f"{evidence} by {status.drafted_by}, {safety(status)}, {device}"
            rows.append(row(("✓ ", "good"), fitted(short_name(status.kernel), 32), (notes, "dim")))
            extent = "it had only a quick check" if status.kernels else "only its small launches were checked"
            caveats = [*[extent] * status.report.quick, *status.report.warnings]
            if obstacle := status.report.proof.obstacle:
                caveats += f"not proved: {obstacle.message}".splitlines()[:1]
            caveats += still_to_do(self.state.board.cards[status.kernel].plan)
            rows += [row((f"    ! {fitted(caveat, 64).rstrip()}", "warn")) for caveat in caveats]

        def approve(key: str) -> None:
            approve_them = partial(review.approve_afresh, self.engine.workspace, passed)
            self.engine.do(approve_them, lambda _: self.state.board.tell("Approved; x exports the crate."))
            self.post(GoToPlanStep(""))
            for status in passed:
                self.engine.do(lambda: None, kernel=status.kernel)

        self.show(QuestionDialog("Approve every stage of these kernels?", rows, [("y", "approve")]), approve)

    def diff(self) -> None:
        if (status := self.state.status) is None:
            return
        files, rust = status.snapshot, status.snapshot.rust or ""
        if proposal := files.proposal:
            self.show(ProposalView(proposal, status), partial(self._decide, status.kernel, proposal))
        elif any(step.stale for step in status.steps.values()):
            then = partial(timeline.files_when_approved, self.engine.workspace, status.kernel)
            self.engine.do(then, partial(self._show_staleness, status))
        elif rows := diff_rows(saved_like(rust, files.draft.rust) if files.draft else "", rust, "rust"):
            self.show(FullView(f"From the rules' draft to the Rust by {status.drafted_by}", lambda _: rows))
        else:
            self.state.board.tell("No proposal waits, and the Rust is as the rules drafted it.")

    def on_show_diff(self, message: ShowDiff) -> None:
        self.diff()

    def undo(self) -> None:
        if status := self.state.status:
            self.state.place.step = ""
            undo, tell = partial(timeline.undo, self.engine.workspace, status.kernel), self.state.board.tell
            self.engine.do(undo, lambda commit: tell(f"Undone: {commit.subject}"), status.kernel)

    def history(self) -> None:
        def rewind(commit: Commit) -> None:
            self.state.place.step = ""
            self.engine.do(partial(timeline.rewind, self.engine.workspace, kernel, commit), kernel=kernel)

        def show(commits: list[Commit]) -> None:
            if commits and self.screen.is_active:
                self.show(HistoryView(self.engine, kernel, commits), rewind)

        kernel = self.state.place.kernel
        if self.state.status:
            self.engine.do(partial(timeline.commits, self.engine.workspace, kernel), show)

    def _show_staleness(self, status: KernelStatus, then: Snapshot | None) -> None:
        cause = [step.stale for step in status.steps.values() if step.stale][-1]
        rows = [row((f"It is stale: {cause}.", "warn")), Row(), *python_rows(status)]
        rows += file_rows(then, status.snapshot) if then else []
        if self.screen.is_active and not self.state.place.edit:
            self.show(FullView("Changes since the approval", lambda _: rows))

    def _approve(self, status: KernelStatus, step: Step, reason: str) -> None:
        is_last_step, place = step == STEP_NAMES[-1], self.state.place
        following = self._next_to_review(status.kernel) if is_last_step else None

        def approved(_: None) -> None:
            card = self.state.board.cards.get(status.kernel)
            if is_last_step and card and card.status and (waits := card.status.steps[step].waits):
                way_on = " This is the next to review." * bool(following)
                self.state.board.tell(f"The approval of {short_name(status.kernel)} {waits}.{way_on}")
            elif is_last_step and not following:
                hides_some = place.search or place.filter not in ("all", "to review")
                way_on = "Escape shows all kernels." if hides_some else "x exports the crate."
                self.state.board.tell(f"Approved. No other kernel in the list waits for review. {way_on}")
            elif is_last_step:
                self.state.board.tell(
                    f"Approved {short_name(status.kernel)}; x exports. This is the next to review."
                )

        approve = partial(review.approve_afresh, self.engine.workspace, [status], step, reason)
        self.engine.do(approve, approved, status.kernel)
        if following:
            self.post(SelectKernel(following), GoToStep())
        elif not is_last_step:
            self.post(GoToStep(STEP_NAMES[STEP_NAMES.index(step) + 1]))

    def _next_to_review(self, after: str) -> str | None:
        listed, waiting = list(self.state.listed()), self.state.listed("to review")
        start = listed.index(after) + 1 if after in listed else 0
        around = listed[start:] + listed[:start]
        return next((kernel for kernel in around if kernel != after and kernel in waiting), None)

    def _decide(self, kernel: str, proposal: Proposal, decision: Decision) -> None:
        workspace = self.engine.workspace
        if decision.act == "accept":
            self.engine.do(partial(review.accept, workspace, kernel, proposal, decision.hunks), kernel=kernel)
            self.post(GoToPane("rust"))
        elif decision.act == "reject":
            self.engine.do(partial(review.reject, workspace, kernel, proposal, decision.note), kernel=kernel)
        else:
            self.post(StartEdit("proposal", outside=decision.act == "edit-outside"))
