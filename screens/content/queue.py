"""The list of kernels, with its search and filters."""

from collections.abc import Callable, Iterable, Mapping

from screens.content.signs import STALE, review_state, safety, speed, verdict_state
from screens.rows import Piece, Row, fitted, row, width_of
from workbench.workspace.board import Card

_TABLE_WIDTH = 70

FILTERS: Mapping[str, Callable[[Card], bool]] = {
    "all": lambda card: True,
    "to review": lambda card: not (card.status and card.status.approved),
    "not passed": lambda card: verdict_state(card).word != "passed",
    "stale": lambda card: review_state(card) == STALE,
    "with a proposal": lambda card: bool(card.status and card.status.snapshot.proposal),
    "approved": lambda card: bool(card.status and card.status.approved),
}


def matching(cards: Iterable[Card], filter_name: str, search: str) -> list[Card]:
    words = search.lower().split()
    keep = FILTERS[filter_name]
    return [card for card in cards if keep(card) and all(word in card.kernel.lower() for word in words)]


def short_name(kernel: str) -> str:
    module, _, name = kernel.partition(":")
    return f"{module.rpartition('.')[2]}:{name}"


def _name(kernel: str, width: int) -> list[Piece]:
    """Exactly this wide: the kernel's own name, and its module's if there is room."""
    module, _, name = short_name(kernel).partition(":")
    name = fitted(name, width).rstrip()
    rest = width - width_of([name])
    return [name, (fitted(f" {module}" if rest > 6 else "", rest), "dim")]


def queue_row(card: Card, width: int) -> Row:
    kernel, verdict, review = card.kernel, verdict_state(card), review_state(card)
    safe, speedup = safety(card), speed(card)
    if width >= _TABLE_WIDTH:
        return row(
            (f"{verdict.sign} ", verdict.style),
            *_name(kernel, width - 45),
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
        (f"{verdict.sign} ", verdict.style),
        *_name(kernel, width - 2),
        (f"\n  {verdict.word}", verdict.style),
        (progress, review.style),
        (fitted(details, width - len(f"  {verdict.word}{progress}")).rstrip(), "dim"),
        target=kernel,
    )
