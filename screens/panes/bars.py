"""The lines above and below the panes."""

from collections import Counter

from screens.keys import HINTS
from screens.state import TITLES, ScreenState
from screens.text import labels
from screens.text.labels import STATES, STEP_NAMES, gauge, short_name, step_state, verdict_state
from screens.text.rows import Piece, Row, fitted, row, width_of
from screens.widgets.bar import hint_row, spread
from workbench.base.jobs import Output
from workbench.session.board import Board
from workbench.workspace.layout import STEP

_WIDE = 120


def title_row(state: ScreenState, folder: str, width: int) -> Row:
    board, card = state.board, state.card
    verdicts = Counter(verdict_state(each).word for each in board.cards.values())
    approved = sum(bool(each.status and each.status.approved) for each in board.cards.values())
    left: list[Piece] = [(" tileport ", "chosen"), " "]
    if width < _WIDE:
        tally = [(f"{verdicts['passed']}/{len(board.cards)} passed, {approved} approved ", "dim")]
        name = fitted(short_name(card.kernel) if card else folder, width - width_of([*left, *tally]) - 1)
        return spread([*left, (name, "bold")], tally, width)
    nouns = Counter(each.noun for each in board.cards.values()) or Counter(kernel=0)
    counts = ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in sorted(nouns.items()))
    left += [(folder, "bold"), (f"  {counts}", "dim")]
    for word, count in sorted(verdicts.items(), key=lambda item: item[0] != "passed"):
        left.append((f"  {count} {word}", STATES[word].style if word in STATES else "dim"))
    left.append((f"  {approved} approved", "good" if approved else "dim"))
    destination = fitted(board.destination, width - width_of(left) - 3).rstrip()
    return spread(left, [(f"{destination} ", "dim")], width)


def steps_row(state: ScreenState, width: int) -> Row:
    if (card := state.card) is None:
        return Row()
    left: list[Piece] = []
    for step in STEP_NAMES:
        label = step_state(card, step)
        if step == ("plan" if state.plan_step else state.step):
            part = f" {state.plan_step.number}/{len(state.plan)}" if state.plan_step else ""
            left.append((f"[{label.sign} {step}{part}]", "chosen"))
        else:
            left += [(f" {label.sign}", label.style), f" {step} "]
    verdict = verdict_state(card)
    badge = f"{verdict.style}-badge" if verdict.style in ("good", "bad", "warn") else verdict.style
    report = card.status.report if card.status else None
    reach = (
        ""
        if not (report and report.evidence)
        else "so far "
        if report.is_first_look
        else f"{report.evidence} "
    )
    right: list[Piece] = [(f" {verdict} {reach}", badge)]
    details = [labels.safety(card.status), labels.speed(card.status)]
    steering = agent.steering if (agent := card.exchange or card.visit) else None
    if steering and (steering.question or steering.next_call):
        details = ["the agent waits for you"]
    elif card.exchange:
        details = ["model…"]
    elif card.activity.label:
        # On a GPU that others use, the rest can take much longer than the CPU did.
        on_gpu = card.activity.checks.get("cpu") == "passed" and card.activity.label in ("gpu", "launcher")
        details = [f"{card.activity.label}…", "✓ CPU" * on_gpu]
    elif card.status and card.status.report.quick:
        details.append("quick check" if card.is_operator else "small launches")
    details = list(filter(None, details))
    choices = (" · ".join(details[:count]) + " " for count in range(len(details), 0, -1))
    if detail := next((each for each in choices if width_of([*left, *right, each]) < width), ""):
        right.insert(0, (detail, "dim"))
    if width >= _WIDE:
        name = fitted(card.kernel, width - width_of([*left, *right]) - 4).rstrip()
        left += ["  ", (name, "bold")]
    return spread(left, right, width)


def tabs_row(state: ScreenState, detail: str, width: int) -> Row:
    chosen = TITLES[state.place.pane]
    left = [(f"[{title}]", "key") if title == chosen else (f" {title} ", "dim") for title in TITLES.values()]
    return spread(left, [(fitted(detail, width - width_of(left) - 2).rstrip() + " ", "dim")], width)


def way_row(state: ScreenState, width: int) -> Row:
    """Under the queue where that is the only pane in view."""
    if not state.plan:
        return Row()
    risks = sum(len(step.risks) for step in state.plan)
    size = f"{len(state.plan)} steps" + f", {risks} risk{'s' * (risks > 1)}" * bool(risks)
    return hint_row(
        [("4", f"read its plan ({size})"), ("enter", "start its review"), ("0", "overview")], width
    )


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


def keys_row(state: ScreenState, width: int) -> Row:
    if state.place.edit:
        saving = "save" if state.place.edit.part.startswith(STEP) else "save and check"
        editing = [("ctrl+s", saving), ("esc", "close"), ("shift+tab", "other panes")]
        return hint_row([*editing, ("ctrl+z", "undo")], width, [("f1", "help"), ("ctrl+q", "quit")])
    hints, status = HINTS, state.status
    if step := state.plan_step:
        skip = "unskip" if step.review == "skipped" else "skip"
        hints = [("a", f"approve step {step.number}"), ("e", "edit"), ("s", skip), ("r", "re-prompt")]
        hints += [("esc", "plan")] * (state.place.pane != "plan")
        hints += [("space", "done")] * (step.author != "rules") + [("]", "next"), ("+", "add")]
    elif status and status.snapshot.proposal:
        hints = [*HINTS[:3], ("d", "review proposal"), *(hint for hint in HINTS[3:] if hint[0] != "d")]
    elif any(card.status and card.status.approved for card in state.board.cards.values()):
        hints = [*HINTS[:3], ("x", "export"), *(hint for hint in HINTS[3:] if hint[0] != "x")]
    if state.card and state.card.is_operator:
        hints = [(key, "traces" if key == "i" else hint) for key, hint in hints]
    return hint_row(hints, width, [("?", "help"), ("q", "quit")])
