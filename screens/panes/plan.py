"""The plan pane: the numbered steps, the approvals, the launches, the settings and the conversation."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from screens.messages import GoToPane, GoToPlanStep, GoToStep, SelectKernel, ShowDiff, StartEdit
from screens.panes.conversation import conversation_rows
from screens.state import ScreenState
from screens.text.labels import STEP_NAMES, review_state, step_state, verdict_state
from screens.text.plan_rows import StepTarget, step_rows
from screens.text.rows import Row, heading, row
from screens.text.syntax import source
from screens.widgets.line_list import LineList
from workbench.model.facts import KernelRef
from workbench.session.board import Card
from workbench.workspace.layout import STEP

if TYPE_CHECKING:
    from workbench.workspace.records import Step
    from workbench.workspace.status import KernelStatus

_MOST_LINES_OF_A_DIFF = 12
_DIFF = "proposal"


class PlanPane(LineList):
    """The pane of a port's plan. Moving to a numbered step chooses it."""

    def __init__(self, state: ScreenState) -> None:
        super().__init__("plan")
        self._state, self.when_chosen, self.when_moved = state, self._open, self._choose_step
        self._card: Card | None = None

    @property
    def edit_target(self) -> tuple[str, int] | None:
        """What an edit at the cursor would be of, and its line."""
        target, status = self.target, self._state.status
        if isinstance(target, StepTarget) and target.setting and status:
            lines = enumerate((status.snapshot.plan or "").split("\n"), 1)
            key = re.compile(rf"\s*\[?{target.setting}\b")
            return "plan", next((number for number, line in lines if key.match(line)), 1)
        if isinstance(target, StepTarget):
            return STEP + target.key, 1
        return target if isinstance(target, tuple) else None

    def renew(self, card: Card | None) -> None:
        self._card = card
        if card is None:
            self.show([])
            return
        status, key = card.status, self._state.plan_key
        has_agent = bool(card.exchange or card.visit)
        rows = [*_staleness(status), _heading(card, key), *step_rows(card.plan, key)]
        # An agent's calls stand right under the steps, so that both are in view.
        rows += [] if has_agent else self._particulars(card)
        self.follow(rows + conversation_rows(card, _DIFF), streaming=has_agent and not key)
        if key and getattr(self.target, "key", "") != key:
            self._go_to_step(key)

    def turn_to_step(self) -> None:
        """Opens the chosen step, and closes the one before it."""
        self.renew(self._card)
        self._go_to_step(self._state.plan_key)

    def action_move(self, rows: int) -> None:
        """An open step that is all in view has nothing to stop at but its title and its settings."""
        own = self._rows_of(self._state.plan_key)
        if abs(rows) == 1 and own and self._tops[own[-1] + 1] - self._tops[own[0]] <= self._height:
            passed = [n for n in own[1:] if self.rows[n].target == StepTarget(self._state.plan_key)]
            direction = rows
            while self.cursor + rows in passed:
                rows += direction
        super().action_move(rows)

    def _rows_of(self, key: str) -> list[int]:
        targets = enumerate(each.target for each in self.rows)
        return [n for n, target in targets if isinstance(target, StepTarget) and target.key == key]

    def _go_to_step(self, key: str) -> None:
        if own := self._rows_of(key):
            self.go_to(own[-1])
            self.go_to(own[0])

    def _choose_step(self) -> None:
        key = self.target.key if isinstance(self.target, StepTarget) else ""
        if key != self._state.plan_key:
            self.screen.post_message(GoToPlanStep(key))

    def _particulars(self, card: Card) -> list[Row]:
        rows = [Row(), heading("Stages", ("  a approves one, with those before it", "dim"))]
        rows += [_step_row(card, step) for step in STEP_NAMES]
        if status := card.status:
            rows += self._kernels(status) + _launches(status)
            rows += [] if card.is_operator else _settings(status.snapshot.plan or "")
        return rows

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
        elif isinstance(target, StepTarget) and not target.setting:
            step = self._state.plan_step
            self.screen.post_message(
                GoToPane("rust" if step and step.rust else "python" if step and step.python else "output")
            )
        elif target and (edit := self.edit_target):
            self.screen.post_message(StartEdit(*edit))
        elif isinstance(target, str):
            self.screen.post_message(ShowDiff() if target == _DIFF else GoToStep(target))


def _heading(card: Card, key: str) -> Row:
    if not card.plan:
        return heading("Plan", ("  It is written once the Python has loaded.", "dim"))
    decided = sum(step.review in ("approved", "skipped") for step in card.plan)
    tally = f"{decided} of {len(card.plan)} steps reviewed" if decided else f"{len(card.plan)} steps"
    way_on = "] opens the next" if key else "↓ opens the first, and marks its code"
    return heading("Plan", (f"  {tally}; {way_on}", "dim"))


def _staleness(status: "KernelStatus | None") -> list[Row]:
    causes = [step.stale for step in status.steps.values() if step.stale] if status else []
    if not (status and causes):
        return []
    from screens.text.staleness import python_rows  # not needed for the first paint

    changes = [each for each in python_rows(status) if not each.margin or each.fill]
    said = row((f"! The approval is stale: {causes[-1]}.", "warn"), ("  d shows all", "dim"))
    return [*(each._replace(target=_DIFF) for each in (said, *changes[:_MOST_LINES_OF_A_DIFF])), Row()]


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
        "verify": f"launches: {len(report.launches)} given, {report.derived_passed} derived",
    }
    if is_operator:
        notes |= {"build": "rustc", "verify": f"calls: {len(report.launches)} given, and drawn ones"}
    return notes[step] + provisional


@lru_cache(maxsize=4)
def _settings(text: str) -> list[Row]:
    """Without the file's comments, since the steps say that."""
    settings = source(text, "toml")
    lines = ((n, line) for n, line in enumerate(settings.lines) if line.strip()[:1] not in ("", "#"))
    rows = [Row(line, settings.spans(index), target=("plan", index + 1)) for index, line in lines]
    return (
        [Row(), heading("Settings", ("  the rules draft from these; e edits them", "dim")), *rows]
        if text
        else []
    )


def _launches(status: "KernelStatus") -> list[Row]:
    rows = [row((f" {name} ", "dim"), text, target=("launches", n)) for n, name, text in status.launch_list]
    return [Row(), heading(status.snapshot.layout.examples.capitalize(), ("  L edits them", "dim")), *rows]
