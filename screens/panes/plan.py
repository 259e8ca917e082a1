"""The plan pane: the steps, the launches, the plan and the conversation."""

from functools import lru_cache
from typing import TYPE_CHECKING

from screens.messages import GoToStep, SelectKernel, ShowDiff, StartEdit
from screens.state import ScreenState
from screens.text.labels import STEP_NAMES, review_state, step_state, verdict_state
from screens.text.rows import Row, heading, paragraph, row
from screens.text.syntax import source
from screens.widgets.line_list import LineList
from workbench.model.facts import KernelRef
from workbench.session.board import Card, Exchange

if TYPE_CHECKING:
    from workbench.workspace.records import Step
    from workbench.workspace.status import KernelStatus

_SPEAKERS = {"engineer": "You", "model": "Model", "tileport": "tileport"}
_REPLY_LINES = 400


class PlanPane(LineList):
    """The pane of a kernel's steps, launches, plan and conversation."""

    def __init__(self, state: ScreenState) -> None:
        super().__init__("plan")
        self._state, self.when_chosen = state, self._open

    def renew(self, card: Card | None) -> None:
        if card is None:
            return
        rows = [_step_row(card, step) for step in STEP_NAMES]
        if status := card.status:
            rows += self._kernels(status) + _launches(status) + _plan(status.snapshot.plan or "")
            rows += _conversation(status, card.exchange)
        self.follow(rows, streaming=card.exchange is not None)

    def go_to_plan(self) -> None:
        if start := next((index for index, each in enumerate(self.rows) if each.target == ("plan", 1)), None):
            self.go_to(start)
            self.put_at_top(start - 1)

    def _kernels(self, status: "KernelStatus") -> list[Row]:
        """An operator's. One that it shares may stand under another in the queue."""
        rows = []
        for card in filter(None, map(self._state.board.cards.get, status.kernels)):
            verdict, review = verdict_state(card), review_state(card)
            words = (f"  {verdict.word}", verdict.style), (f"  {review}", review.style)
            rows.append(
                row((f" {verdict.sign} ", verdict.style), card.kernel, *words, target=KernelRef(card.kernel))
            )
        return [Row(), heading("Kernels", ("  Enter goes to one", "dim")), *rows] if rows else []

    def _open(self) -> None:
        target = None if self._state.place.edit else self.target
        if isinstance(target, KernelRef):
            self.screen.post_message(SelectKernel(target.kernel))
        elif isinstance(target, tuple):
            self.screen.post_message(StartEdit(*target))
        elif isinstance(target, str):
            self.screen.post_message(ShowDiff() if target == "proposal" else GoToStep(target))


def _step_row(card: Card, step: "Step") -> Row:
    state = step_state(card, step)
    note = _note(card.status, step, card.is_operator) if card.status else ""
    word = (f"{state.word:<9}", state.style)
    return row((state.sign, state.style), f" {step:<9}", word, (f" {note}", "dim"), target=step)


def _note(status: "KernelStatus", step: "Step", is_operator: bool) -> str:
    found = status.steps[step]
    if found.approval and found.stale:
        return f"{found.stale} after it was approved"
    if found.waits:
        return f"its approval {found.waits}"
    if found.approval:
        return f"by {found.approval.by}" + (f": {found.approval.reason}" if found.approval.reason else "")
    if found.progress != "passed":
        return "the output pane says why" if found.progress == "stopped" else ""
    earlier = STEP_NAMES[: STEP_NAMES.index(step)]
    provisional = "" if all(status.steps[each].approved for each in earlier) else " (provisional)"
    helpers = len(status.facts.functions) - 1 if status.facts else 0
    report = status.report
    notes = {
        "analyse": f"parameters: {len(status.facts.parameters) if status.facts else 0}, helpers: {helpers}",
        "plan": f"by {status.snapshot.author_of('plan') or 'nobody'}",
        "generate": f"by {status.drafted_by}",
        "build": "cargo, lower, assemble",
        "verify": f"{len(report.launches)} given and {report.derived_passed} derived launches",
    }
    if is_operator:
        notes |= {"build": "rustc", "verify": f"{len(report.launches)} given calls, and drawn ones"}
    return notes[step] + provisional


@lru_cache(maxsize=4)
def _plan(text: str) -> list[Row]:
    if not text:
        return []
    plan = source(text, "toml")
    rows = [Row(), heading("Plan", ("  e edits it", "dim"))]
    for index, line in enumerate(plan.lines):
        # The comments are most of the plan, so they are shown as prose.
        spans = ((0, 1, "dim"),) if line.startswith("#") else plan.spans(index)
        rows.append(Row(line, spans, target=("plan", index + 1)))
    return rows


def _launches(status: "KernelStatus") -> list[Row]:
    rows = [row((f" {name} ", "dim"), text, target=("launches", n)) for n, name, text in status.launch_list]
    return [Row(), heading(status.snapshot.layout.examples.capitalize(), ("  L edits them", "dim")), *rows]


def _conversation(status: "KernelStatus", exchange: Exchange | None) -> list[Row]:
    files, rows = status.snapshot, []
    if files.conversation or exchange:
        spent = f"  {files.record.usage}" if files.record.usage.tokens else ""
        rows += [Row(), heading("Conversation", (spent, "dim"))]
    for turn in files.conversation:
        rows += _turn(_SPEAKERS[turn.speaker], turn.text)
    if exchange:
        rows += _turn("You", exchange.request) if exchange.request else []
        rows += [row(("Model", "bold")), *paragraph(exchange.reply.strip(), indent=2)[-_REPLY_LINES:]]
        rows.append(row((f"… {exchange.note or 'asking the model'}", "accent"), ("  Escape stops it", "dim")))
    if proposal := files.proposal:
        rows += [Row(), row((f"± {proposal.title}", "accent"), ("  d reviews it", "dim"), target="proposal")]
    return rows


@lru_cache(maxsize=64)
def _turn(speaker: str, text: str) -> list[Row]:
    return [row((speaker, "bold")), *paragraph(text, indent=2)]
