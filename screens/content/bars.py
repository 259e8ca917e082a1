"""The lines above the panes."""

from collections import Counter
from collections.abc import Sequence

from screens.content.queue import short_name
from screens.content.signs import STATES, STEP_NAMES, safety, speed, step_state, verdict_state
from screens.rows import Piece, Row, fitted, row, width_of
from screens.widgets.bar import spread
from workbench.jobs import Output, Progress
from workbench.workspace.board import Board, Card

_WIDE = 120
_GAUGE = 20


def title_row(board: Board, card: Card | None, folder: str, width: int) -> Row:
    verdicts = Counter(verdict_state(each).word for each in board.cards.values())
    approved = sum(bool(each.status and each.status.approved) for each in board.cards.values())
    left: list[Piece] = [(" tileport ", "chosen"), " "]
    if width < _WIDE:
        tally: list[Piece] = [
            (f"{verdicts['passed']}/{len(board.cards)} passed, {approved} approved ", "dim")
        ]
        name = fitted(short_name(card.kernel) if card else folder, width - width_of([*left, *tally]) - 1)
        return spread([*left, (name, "bold")], tally, width)
    left += [(folder, "bold"), (f"  {len(board.cards)} kernel{'' if len(board.cards) == 1 else 's'}", "dim")]
    for word, count in sorted(verdicts.items(), key=lambda item: item[0] != "passed"):
        left.append((f"  {count} {word}", STATES[word].style if word in STATES else "dim"))
    left.append((f"  {approved} approved", "good" if approved else "dim"))
    return spread(
        left, [(fitted(board.destination, width - width_of(left) - 3).rstrip() + " ", "dim")], width
    )


def steps_row(card: Card | None, chosen: str, width: int) -> Row:
    if card is None:
        return Row()
    left: list[Piece] = []
    for step in STEP_NAMES:
        state = step_state(card, step)
        if step == chosen:
            left.append((f"[{state.sign} {step}]", "chosen"))
        else:
            left += [(f" {state.sign}", state.style), f" {step} "]
    verdict = verdict_state(card)
    badge = f"{verdict.style}-badge" if verdict.style in ("good", "bad", "warn") else verdict.style
    so_far = " so far" if card.status and card.status.report.is_first_look else ""
    right: list[Piece] = [(f" {verdict}{so_far} ", badge)]
    details = [safety(card), speed(card)]
    if card.exchange:
        details = ["model…"]
    elif card.activity.label:
        # On a GPU that others use, the rest can take much longer than the CPU did.
        on_gpu = card.activity.checks.get("cpu") == "passed" and card.activity.label in ("gpu", "launcher")
        details = ["✓ CPU" * on_gpu, f"{card.activity.label}…"]
    elif card.status and card.status.report.quick:
        details.append("small launches")
    detail = " · ".join(filter(None, details)) + " "
    if width_of([*left, *right, detail]) < width:
        right.insert(0, (detail, "dim"))
    if width >= _WIDE:
        name = fitted(card.kernel, width - width_of([*left, *right]) - 4).rstrip()
        left += ["  ", (name, "bold")]
    return spread(left, right, width)


def tabs_row(titles: Sequence[str], chosen: int, detail: str, width: int) -> Row:
    left: list[Piece] = []
    for number, title in enumerate(titles, 1):
        left += [(f"[{number} {title}]", "key")] if number == chosen + 1 else [(f" {number} {title} ", "dim")]
    return spread(left, [(fitted(detail, width - width_of(left) - 2).rstrip() + " ", "dim")], width)


def setup_row(board: Board, width: int) -> Row:
    """Empty once there is nothing to wait for or to warn of."""
    setup = board.setup
    if board.toolchain_problem:
        text = f" ✗ The toolchain is not usable (! says more, c tries again): {board.toolchain_problem}"
        return row((fitted(text, width), "bad"))
    if setup.progress or (setup.label and not board.cards) or (setup.lines and setup.label):
        last = next((line.text.strip() for line in reversed(setup.lines) if isinstance(line, Output)), "")
        left = [" ", *gauge(setup.progress)] if setup.progress else [(f" … {setup.label}", "accent")]
        return row(*left, (fitted(f"  {last}", width - width_of(left)), "dim"))
    if not (board.cards or board.opened):
        return row((" … Opening the workspace", "accent"))
    if board.unread:
        return row((f" ! {board.unread} problem{'s' if board.unread > 1 else ''}: press ! to read", "warn"))
    return Row()


def gauge(progress: Progress) -> list[Piece]:
    filled = min(_GAUGE, _GAUGE * progress.done // max(progress.total, 1))
    bar: list[Piece] = [("━" * filled, "accent"), ("─" * (_GAUGE - filled), "dim")]
    return [f"{progress.label} ", *bar, f" {progress.done}/{progress.total}"]
