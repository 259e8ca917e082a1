"""The queue: each operator above its kernels, with their verdicts and how far their review has come."""

from collections.abc import Collection

from screens.messages import GoToStep, SelectKernel
from screens.state import ScreenState
from screens.text.labels import review_state, safety, short_name, speed, verdict_state
from screens.text.rows import Piece, Row, fitted, paragraph, row, width_of
from screens.widgets.line_list import LineList
from workbench.session.board import Card

_TABLE_WIDTH = 70


class QueuePane(LineList):
    """The list of kernels, as the search and the filter narrow it."""

    def __init__(self, state: ScreenState) -> None:
        super().__init__("queue", always_show_cursor=True)
        self._state, self._made_for = state, 0
        self._made: dict[tuple[str, bool], Row] = {}
        self.when_moved, self.when_chosen = self._select, lambda: self._select(go_on=True)

    def renew(self, changed: Collection[str] = ()) -> None:
        place, cards, listed = self._state.place, self._state.board.cards, self._state.listed()
        kept = {key: made for key, made in self._made.items() if key[0] not in changed}
        kept, self._made_for = kept if self._made_for == self.room else {}, self.room
        keys = ((name, card.under in listed) for name, card in listed.items())
        self._made = {key: kept.get(key) or _queue_row(listed[key[0]], self.room, key[1]) for key in keys}
        index = list(listed).index(place.kernel) if place.kernel in listed else None
        empty = paragraph("No kernel matches; Escape shows all." if cards else "", "dim")
        self.show(list(self._made.values()) or empty, None if index == self.cursor else index)
        narrowing = [place.filter] * (place.filter != "all") + [f"/{place.search}"] * bool(place.search)
        self.entitle(" ".join([f"{len(listed)} of {len(cards)}", *narrowing]) if narrowing else "")

    def on_resize(self) -> None:
        self.renew()

    def _select(self, go_on: bool = False) -> None:
        if isinstance(self.target, str):
            self.screen.post_message(SelectKernel(self.target))
            if go_on:
                self.screen.post_message(GoToStep())


def _name(card: Card, width: int) -> list[Piece]:
    """Exactly this wide: its own name, and its module's if there is room. An operator's reads as a call."""
    module, _, name = short_name(card.kernel).partition(":")
    name = fitted(name + "()" * card.is_operator, width).rstrip()
    rest = width - width_of([name])
    return [(name, "bold" * card.is_operator), (fitted(f" {module}" if rest > 6 else "", rest), "dim")]


def _queue_row(card: Card, width: int, is_nested: bool) -> Row:
    margin = "  " * is_nested
    width -= len(margin)
    kernel, verdict, review = card.kernel, verdict_state(card), review_state(card)
    safe, speedup = safety(card.status), speed(card.status)
    if width + len(margin) >= _TABLE_WIDTH:
        return row(
            (f"{margin}{verdict.sign} ", verdict.style),
            *_name(card, width - 45),
            (f" {verdict.word:<14}", verdict.style),
            (f" {review!s:<14}", review.style),
            (f" {safe:<6} {speedup:>5}", "dim"),
            target=kernel,
        )
    details = "".join(f" · {part}" for part in (safe, speedup) if part)
    progress = f" · {review}" if review.word else ""
    if len(f"  {verdict.word}{progress}{details}") > width:
        progress = progress.replace("next: ", "")
    return row(
        (f"{margin}{verdict.sign} ", verdict.style),
        *_name(card, width - 2),
        (f"\n{margin}  {verdict.word}", verdict.style),
        (progress, review.style),
        (fitted(details, width - len(f"  {verdict.word}{progress}")).rstrip(), "dim"),
        target=kernel,
    )
