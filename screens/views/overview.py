"""The overview: the order of work in the whole workspace, and what blocks what."""

from collections.abc import Sequence
from itertools import groupby

from screens.text.labels import short_name, verdict_state
from screens.text.plan_rows import prose
from screens.text.rows import Piece, Row, heading, row
from screens.views.dialogs import FullView
from workbench.session.board import Board, Card
from workbench.workspace.plan.overview import Task, overview

_ADVICE = {
    "To mend": "first, those that block the most",
    "To review": "a kernel comes before its operators",
    "Waiting": "for a check, or for the ports above",
    "Approved": "x exports them",
    "Only found": "nobody asked for these, so they block nothing",
}


class Overview(FullView):
    """It answers with the name of a port."""

    def __init__(self, board: Board) -> None:
        super().__init__(
            "Overview: the order of work", lambda width: overview_rows(list(board.cards.values()))
        )
        self.hints = [("enter", "go to this port")]
        self._board, self._seen = board, list[int]()

    def on_mount(self) -> None:
        self.renew()
        self.body.go_to(next((index for index, each in enumerate(self.body.rows) if each.target), 0))

    def follows(self, changed: set[str], kernel: str) -> bool:
        """Not for each line of a check's output."""
        before, self._seen = self._seen, [id(card.status) for card in self._board.cards.values()]
        return before != self._seen

    def choose(self) -> None:
        self.answer(self.body.target)


def overview_rows(cards: Sequence[Card]) -> list[Row]:
    by_name, rows = {card.kernel: card for card in cards}, list[Row]()
    tasks = overview(status for card in cards if (status := card.status))
    for phase, numbered in groupby(enumerate(tasks, 1), lambda each: each[1].phase):
        rows += [*[Row()] * bool(rows), heading(phase, (f"  {_ADVICE[phase]}", "dim"))]
        for number, task in numbered:
            rows += _task_rows(number, task, by_name[task.name])
    if unread := len(cards) - len(tasks):
        rows += [Row(), row((f"{unread} more are still being read.", "dim"))]
    return rows or [row(("There are no ports.", "dim"))]


def _task_rows(number: int, task: Task, card: Card) -> list[Row]:
    def below(*pieces: Piece) -> Row:
        return row(*pieces, target=task.name)._replace(margin=((" " * 6, ""),))

    state, name = verdict_state(card), short_name(task.name) + "()" * card.is_operator
    rows = [row((f"{number:>3} ", "dim"), (f"{state.sign} ", state.style), name, target=task.name)]
    rows += [below(*prose(task.need, "dim"))] * bool(task.need)
    for label, names in (("waits for ", task.waits_for), ("blocks ", task.blocks)):
        rows += [below((label, "warn"), ", ".join(map(short_name, names)))] * bool(names)
    return rows
