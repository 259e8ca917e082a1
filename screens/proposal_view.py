"""A proposed change, to accept whole or by hunk, to edit, or to reject."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from textual.binding import Binding, BindingType

from screens.content.changes import diff_rows
from screens.content.signs import STATES
from screens.dialogs import Prompt, View
from screens.rows import Piece, Row, heading, paragraph, row
from workbench.workspace.diffs import hunks
from workbench.workspace.status import KernelStatus
from workbench.workspace.stored import Proposal


@dataclass(frozen=True)
class Decision:
    act: Literal["accept", "reject", "edit", "edit-outside"]
    hunks: frozenset[int] = frozenset()
    note: str = ""


class ProposalView(View):
    """Answers with a Decision, or with None to leave the proposal waiting."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "decide('accept')", id="proposal.accept", priority=True),
        Binding("x", "reject", id="proposal.reject", priority=True),
        Binding("space", "toggle_hunk", id="proposal.toggle", priority=True),
        Binding("n", "hunk(1)", id="proposal.next", priority=True),
        Binding("p", "hunk(-1)", id="proposal.previous", priority=True),
        Binding("e", "decide('edit')", id="proposal.edit", priority=True),
        Binding("E", "decide('edit-outside')", id="proposal.edit-outside", priority=True),
    ]

    def __init__(self, proposal: Proposal, status: KernelStatus) -> None:
        hints = [
            ("y", "accept"),
            ("x", "reject"),
            ("space", "take or leave hunk"),
            ("n", "next hunk"),
            ("e", "edit"),
            ("E", "$EDITOR"),
        ]
        super().__init__(f"Proposal by {proposal.name}: {proposal.title}", self._rows, hints)
        self._proposal, self._files, self._is_checked = proposal, status.snapshot, status.proposal_is_checked
        self._count = len(hunks(proposal.base, proposal.rust))
        self._taken = set(range(self._count)) - set(proposal.conflicts)

    def on_mount(self) -> None:
        self.renew()
        self.action_hunk(1)

    def action_decide(self, act: Literal["accept", "edit", "edit-outside"]) -> None:
        # Of a merge, taking nothing is a decision: to keep the edited lines.
        if act == "accept" and self._count and not self._taken and self._proposal.author != "rules":
            self.notify("No hunk is taken. Space takes one, and x rejects them all.", severity="warning")
        else:
            self.answer(Decision(act, frozenset(self._taken)))

    def action_reject(self) -> None:
        def rejected(note: str | None) -> None:
            if note is not None:
                self.answer(Decision("reject", note=note))

        why = [row("Say why, if you like. The note stays in the conversation.")]
        self.app.push_screen(Prompt("Reject the proposal", why, "reject"), rejected)

    def action_toggle_hunk(self) -> None:
        if isinstance(hunk := self.body.target, int):
            self._taken ^= {hunk}
            self.renew()

    def action_hunk(self, direction: int) -> None:
        now = self.body.target
        wanted = (now + direction) % self._count if isinstance(now, int) else 0
        rows = enumerate(self.body.rows)
        if found := [index for index, each in rows if each.target == wanted and each.text]:
            self.body.reveal(found[-1])
            self.body.go_to(found[0])

    def _rows(self, width: int) -> list[Row]:
        proposal = self._proposal
        rows = [*self._summary(), Row()]
        if proposal.plan is not None:
            changes = diff_rows(self._files.plan or "", proposal.plan, "toml")
            untargeted = [each._replace(target=None) for each in changes]
            rows += [heading("Plan"), *untargeted, Row(), heading("Rust")]
        return rows + diff_rows(proposal.base, proposal.rust, "rust", self._label)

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
            rows.append(
                row(("! Hunks marked as conflicts would replace edited lines, and are left out.", "warn"))
            )
        if proposal.base != (self._files.rust or ""):
            rows.append(row(("! The Rust has changed since; accepting merges the two.", "warn")))
        rows += [row((f"! New unsafe at {use}", "warn")) for use in proposal.new_unsafe]
        replies = [turn.text for turn in self._files.conversation[-2:] if turn.speaker == "model"]
        return rows + (paragraph(replies[-1], "dim") if replies and proposal.author == "model" else [])

    def _label(self, index: int) -> list[Piece]:
        label: list[Piece] = [("[x] take  ", "good") if index in self._taken else ("[ ] leave ", "warn")]
        label += [("conflict ", "bad")] if index in self._proposal.conflicts else []
        return [*label, (f"hunk {index + 1} of {self._count}, ", "heading")]
