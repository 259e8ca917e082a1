"""A proposed change, to accept whole or by hunk, to edit, or to reject."""

from typing import ClassVar, Literal, NamedTuple

from textual.binding import Binding, BindingType

from screens.text.diff import diff_rows
from screens.text.labels import STATES
from screens.text.rows import Piece, Row, heading, paragraph, row
from screens.views.dialogs import FullView, PromptDialog
from workbench.workspace.diffs import hunks
from workbench.workspace.records import Proposal
from workbench.workspace.status import KernelStatus


class Decision(NamedTuple):
    """What the person chose to do with a proposal."""

    act: Literal["accept", "reject", "edit", "edit-outside"]
    hunks: frozenset[int] = frozenset()
    note: str = ""


class ProposalView(FullView):
    """A proposal as a diff. It answers with a Decision, and Escape leaves the proposal waiting."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "decide('accept')", "accept", id="proposal.accept", priority=True),
        Binding("x", "reject", "reject", id="proposal.reject", priority=True),
        Binding("space", "toggle_hunk", "take or leave hunk", id="proposal.toggle", priority=True),
        Binding("n", "hunk(1)", "next hunk", id="proposal.next", priority=True),
        Binding("p", "hunk(-1)", id="proposal.previous", priority=True),
        Binding("e", "decide('edit')", "edit", id="proposal.edit", priority=True),
        Binding("E", "decide('edit-outside')", "$EDITOR", id="proposal.edit-outside", priority=True),
    ]

    def __init__(self, proposal: Proposal, status: KernelStatus) -> None:
        self._title = f"Proposal by {proposal.name}: {proposal.title}"
        super().__init__(self._title, self._rows)
        self._proposal, self._files, self._is_checked = proposal, status.snapshot, status.proposal_is_checked
        self._count = len(hunks(proposal.base, proposal.rust))
        self._taken = set(range(self._count)) - set(proposal.conflicts)

    def on_mount(self) -> None:
        """The verdict and the warnings stay in view, however long the first hunk is."""
        self.renew()
        self.body.go_to(next(iter(self._rows_of(0)), 0))

    def action_decide(self, act: Literal["accept", "edit", "edit-outside"]) -> None:
        # Of a merge, taking nothing is a decision: to keep the edited lines.
        if act == "accept" and self._count and not self._taken and self._proposal.author != "rules":
            self.heading = "No hunk is taken. Space takes one, and x rejects them all."
            self.renew()
        else:
            self.answer(Decision(act, frozenset(self._taken)))

    def action_reject(self) -> None:
        why = [row("Say why, if you like. The note stays in the conversation.")]
        prompt = PromptDialog("Reject the proposal", why, "reject")
        prompt.open(self.app, lambda note: self.answer(Decision("reject", note=note)))

    def action_toggle_hunk(self) -> None:
        if isinstance(hunk := self.body.target, int):
            self._taken ^= {hunk}
            self.heading = self._title
            self.renew()

    def action_hunk(self, direction: int) -> None:
        now = self.body.target
        wanted = (now + direction) % self._count if isinstance(now, int) else 0
        if found := self._rows_of(wanted):
            self.body.reveal(found[-1])
            self.body.go_to(found[0])

    def _rows_of(self, hunk: int) -> list[int]:
        return [index for index, each in enumerate(self.body.rows) if each.target == hunk and each.text]

    def _rows(self, width: int) -> list[Row]:
        proposal = self._proposal
        rows = [*self._summary(), Row(), *diff_rows(proposal.base, proposal.rust, "rust", self._label)]
        if proposal.plan is not None:
            changes = diff_rows(self._files.plan or "", proposal.plan, "toml")
            untargeted = [each._replace(target=None) for each in changes]
            rows += [Row(), heading("Settings"), *untargeted]
        return rows

    def _summary(self) -> list[Row]:
        proposal = self._proposal
        if self._is_checked and len(self._taken) == self._count:
            state = STATES[proposal.verdict]
            rows = [row("Checked: ", (str(state), state.style))]
            rows += paragraph(proposal.message, state.style) if proposal.message else []
        else:
            outdated = proposal.verdict and not self._is_checked
            how = "against the files as they are now" if outdated else "in this form"
            rows = [row((f"Not checked {how}; it will be once accepted.", "warn"))]
        if proposal.conflicts:
            left_out = "! Hunks marked as conflicts would replace edited lines, and are left out."
            rows.append(row((left_out, "warn")))
        if proposal.base != (self._files.rust or ""):
            rows.append(row(("! The Rust has changed since; accepting merges the two.", "warn")))
        rows += [row((f"! New unsafe at {use}", "warn")) for use in proposal.new_unsafe]
        replies = [turn.text for turn in self._files.conversation[-2:] if turn.speaker == "model"]
        return rows + (paragraph(replies[-1], "dim") if replies and proposal.author == "model" else [])

    def _label(self, index: int) -> list[Piece]:
        label: list[Piece] = [("[x] take  ", "good") if index in self._taken else ("[ ] leave ", "warn")]
        label += [("conflict ", "bad")] if index in self._proposal.conflicts else []
        return [*label, (f"hunk {index + 1} of {self._count}, ", "heading")]
