"""What the panes draw and the controllers act on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from screens.bookmark import Bookmark
from screens.text.labels import STALE, STEP_NAMES, awaits_review, review_state, verdict_state
from workbench.model.plans import PlanStep
from workbench.session.board import Board, Card

if TYPE_CHECKING:
    from workbench.workspace.records import Step
    from workbench.workspace.status import KernelStatus

PANES = ("queue", "python", "rust", "plan", "output")
TITLES = dict(zip(PANES, ("1 Kernels", "2 Python", "3 Rust", "4 Plan", "5 Output"), strict=True))

FILTERS: Mapping[str, Callable[[Card], bool]] = {
    "all": lambda card: True,
    "to review": awaits_review,
    "not passed": lambda card: verdict_state(card).word != "passed",
    "stale": lambda card: review_state(card) == STALE,
    "with a proposal": lambda card: bool(card.status and card.status.snapshot.proposal),
    "approved": lambda card: bool(card.status and card.status.approved),
}


@dataclass
class ScreenState:
    """The engine's board, the person's place in it, and the status that is on screen."""

    board: Board
    place: Bookmark
    status: "KernelStatus | None" = None  # the board may be ahead of it, and an approval is of this
    plan: Sequence[PlanStep] = ()
    plan_key: str = ""
    is_leaving_editor: bool = False  # keys wait meanwhile, or the editor would get them

    @property
    def plan_step(self) -> PlanStep | None:
        """The numbered step that the person is on, if any. It stays chosen while they look at its code."""
        return next((step for step in self.plan if step.key == self.plan_key), None)

    @property
    def card(self) -> Card | None:
        return self.board.cards.get(self.place.kernel)

    @property
    def step(self) -> "Step":
        """The one that was chosen, or else the first that is not approved."""
        default = (self.status.next_step or "verify") if self.status else "analyse"
        return next((step for step in STEP_NAMES if step == self.place.step), default)

    @property
    def pane_name(self) -> str:
        return TITLES[self.place.pane].split()[1]

    def listed(self, filter_name: str = "") -> dict[str, Card]:
        """The kernels that the search and a filter leave in the queue."""
        words, keep = self.place.search.lower().split(), FILTERS[filter_name or self.place.filter]
        found = (card for card in self.board.cards.values() if all(w in card.kernel.lower() for w in words))
        return {card.kernel: card for card in found if keep(card)}
