"""Approving, asking the model, deciding on its proposals, and going back."""

from functools import partial
from typing import TYPE_CHECKING

from screens.content.queue import short_name
from screens.content.signs import STEP_NAMES, safety
from screens.dialogs import Prompt, Question, View
from screens.editing import Editing
from screens.rows import Row, fitted, paragraph, row

if TYPE_CHECKING:
    from workbench.workspace.assistance import Request
    from workbench.workspace.status import KernelStatus
    from workbench.workspace.stored import Proposal, Step

# The engine's modules are imported where they are used: the first paint does not wait for them.


class Reviewing(Editing):
    _asked_about: "KernelStatus | None" = None

    def renew(self, changed: set[str]) -> None:
        super().renew(changed)
        card, asked = self.card, self._asked_about
        if not (card and asked) or card.kernel != asked.kernel:
            self._asked_about = None
        elif card.exchange is None and self.status and self.status is card.status:
            self._asked_about, proposal = None, self.status.snapshot.proposal
            self.plan.go_to(len(self.plan.rows))
            if proposal not in (None, asked.snapshot.proposal) and self.is_active and not self.place.edit:
                self.action_diff()

    def action_approve(self) -> None:
        status, step = self.status, self.step
        if status is None:
            return
        if status.steps[step].progress == "passed" or status.steps[step].approved:
            self._approve(status, step, "")
        elif status.finding is None:
            self.board.tell(f"The {step} step is not done yet.", "warning")
        else:
            rows = [row(f"The verdict is {status.verdict}. Your reason is kept with the approval.")]
            prompt = Prompt(f"Approve {step} all the same?", rows, "approve", required=True)
            self.app.push_screen(
                prompt, lambda reason: self._approve(status, step, reason) if reason else None
            )

    def action_approve_all(self) -> None:
        cards = [card for card in self.board.cards.values() if card.status and not card.status.approved]
        passed = [(card, card.status) for card in cards if card.status and card.status.verdict == "passed"]
        if not passed:
            self.board.tell("No kernel that has passed waits for approval.")
            return
        left = len(cards) - len(passed)
        rows = [
            row(f"{len(passed)} passed" + (f"; {left} did not, and will be left." if left else ".")),
            Row(),
        ]
        for card, status in passed:
            device = "GPU" if status.checks["gpu"] == "passed" else "CPU only"
            notes = f" by {status.drafted_by}, {safety(card)}, {device}"
            rows.append(row(("✓ ", "good"), fitted(short_name(card.kernel), 40), (notes, "dim")))
            caveats = ["only its small launches were checked"] * status.report.quick + [*status.warnings]
            rows += [row((f"    ! {fitted(caveat, 64).rstrip()}", "warn")) for caveat in caveats]

        def approve(key: str | None) -> None:
            from workbench.workspace import review

            if key:
                self.engine.do(
                    partial(review.approve_afresh, self.engine.workspace, [each for _, each in passed])
                )
                for card, _ in passed:
                    self.engine.do(lambda: None, kernel=card.kernel)

        self.app.push_screen(
            Question("Approve every step of these kernels?", rows, [("y", "approve")]), approve
        )

    def action_reprompt(self) -> None:
        what = "plan" if self.step == "plan" else "Rust"
        self._ask_for(
            "reprompt",
            f"Re-prompt: change the {what}",
            "What should change? It comes back as a checked diff.",
        )

    def action_ask(self) -> None:
        self._ask_for(
            "ask", "Ask the model", "Nothing is changed. Leave it empty to have the kernel explained."
        )

    def action_consult(self, request: "Request") -> None:
        self._consult(request, "")

    def action_diff(self) -> None:
        from screens.content.changes import diff_rows
        from screens.proposal_view import ProposalView
        from workbench.workspace.diffs import saved_like

        if (status := self.status) is None:
            return
        files, rust = status.snapshot, status.snapshot.rust or ""
        if files.proposal:
            self.app.push_screen(
                ProposalView(files.proposal, status), partial(self._decide, status.kernel, files.proposal)
            )
        elif rows := diff_rows(saved_like(rust, files.draft.rust) if files.draft else "", rust, "rust"):
            self.app.push_screen(
                View(f"From the rules' draft to the Rust by {status.drafted_by}", lambda width: rows)
            )
        else:
            self.board.tell("No proposal waits, and the Rust is as the rules drafted it.")

    def action_undo(self) -> None:
        from workbench.workspace import timeline

        if status := self.status:
            self.place.step = ""
            undo = partial(timeline.undo, self.engine.workspace, status.kernel)
            self.engine.do(undo, lambda commit: self.board.tell(f"Undone: {commit.subject}"), status.kernel)

    def action_history(self) -> None:
        from screens.history_view import HistoryView
        from workbench.workspace import timeline
        from workbench.workspace.history import Commit

        if self.status is None:
            return
        kernel, workspace = self.place.kernel, self.engine.workspace

        def rewind(commit: object) -> None:
            if isinstance(commit, Commit):
                self.place.step = ""
                self.engine.do(partial(timeline.rewind, workspace, kernel, commit), kernel=kernel)

        def show(commits: list[Commit]) -> None:
            if commits and self.is_active:
                self.app.push_screen(HistoryView(self.engine, kernel, commits), rewind)

        self.engine.do(partial(timeline.commits, workspace, kernel), show)

    def _approve(self, status: "KernelStatus", step: "Step", reason: str) -> None:
        from workbench.workspace import review

        is_last_step = step == STEP_NAMES[-1]
        following = self._next_to_review(status.kernel) if is_last_step else None

        def approved(_: None) -> None:
            if is_last_step and not following:
                hides_some = self.place.search or self.place.filter not in ("all", "to review")
                way_on = "Escape shows all kernels." if hides_some else "`tileport export` writes the crate."
                self.board.tell(f"No other kernel in the list waits for review. {way_on}")

        self.engine.do(
            partial(review.approve_afresh, self.engine.workspace, [status], step, reason),
            approved,
            status.kernel,
        )
        if following:
            self.select(following)
            self.go_to_step(self.step)
        elif not is_last_step:
            self.go_to_step(STEP_NAMES[STEP_NAMES.index(step) + 1])

    def _next_to_review(self, after: str) -> str | None:
        listed = [each.target for each in self.queue.rows]
        start = listed.index(after) + 1 if after in listed else 0
        for kernel in listed[start:] + listed[:start]:
            card = self.board.cards.get(str(kernel))
            if card and kernel != after and not (card.status and card.status.approved):
                return card.kernel
        return None

    def _ask_for(self, request: "Request", title: str, advice: str) -> None:
        def send(text: str | None) -> None:
            if text or (text is not None and request == "ask"):
                self._consult(request if text else "explain", text)

        if not self.board.has_model:
            self._consult(request, "")  # the agents say how to set one
        elif self._may_consult():
            rows = [row(advice), *paragraph(self.board.destination, "dim")]
            if request == "reprompt" and self.status and self.status.snapshot.proposal:
                rows += paragraph("! A new proposal replaces the one that waits; u brings that back.", "warn")
            self.app.push_screen(Prompt(title, rows, "send"), send)

    def _may_consult(self) -> bool:
        if self.card and self.card.exchange:
            self.board.tell("The model is still at work on this kernel; Escape stops it.", "warning")
        return self.status is not None and self.card is not None and self.card.exchange is None

    def _consult(self, request: "Request", text: str) -> None:
        if self.engine.live and self._may_consult():
            self.engine.live.exchanges.consult(self.place.kernel, request, text, self.step)
            if self.board.has_model:
                self._asked_about = self.status
                self.place.step = self.step
                self.go_to_pane("plan")
                self.plan.go_to(len(self.plan.rows))

    def _decide(self, kernel: str, proposal: "Proposal", decision: object) -> None:
        from screens.proposal_view import Decision
        from workbench.workspace import review

        workspace = self.engine.workspace
        if not isinstance(decision, Decision):
            return
        if decision.act == "accept":
            self.engine.do(partial(review.accept, workspace, kernel, proposal, decision.hunks), kernel=kernel)
            self.go_to_pane("rust")
        elif decision.act == "reject":
            self.engine.do(partial(review.reject, workspace, kernel, proposal, decision.note), kernel=kernel)
        elif decision.act == "edit":
            self.action_edit("proposal")
        else:
            self.action_edit_outside("proposal")
