"""The sign and the word for each state, so that none is told by colour alone."""

from typing import TYPE_CHECKING, NamedTuple

from screens.text.rows import Piece
from workbench.base.jobs import Progress
from workbench.session.board import Card

if TYPE_CHECKING:
    from workbench.workspace.records import Step
    from workbench.workspace.status import KernelStatus

STEP_NAMES: "tuple[Step, ...]" = ("analyse", "plan", "generate", "build", "verify")

_GAUGE = 20
_STEP_OF_WORK: "dict[str, Step]" = {"analyse": "analyse", "generate": "generate"}
_STEP_OF_WORK |= dict.fromkeys(("cargo", "lower", "assemble"), "build")


class StateLabel(NamedTuple):
    sign: str
    word: str
    style: str

    def __str__(self) -> str:
        return f"{self.sign} {self.word}"


RUNNING = StateLabel("…", "running", "accent")
WAITING = StateLabel("·", "waiting", "dim")
CHECKING = StateLabel("…", "checking", "accent")
FAILING = StateLabel("✗", "failing", "bad")
APPROVED = StateLabel("★", "approved", "good")
STALE = StateLabel("!", "stale", "warn")
PENDING = StateLabel("☆", "pending", "warn")
STATES = {
    "passed": StateLabel("✓", "passed", "good"),
    "failed": StateLabel("✗", "failed", "bad"),
    "compiler-fault": StateLabel("✗", "compiler-fault", "bad"),
    "unsupported": StateLabel("∅", "unsupported", "warn"),
    "original-fails": StateLabel("?", "original-fails", "warn"),
    "unchecked": StateLabel("?", "unchecked", "warn"),
    "skipped": StateLabel("-", "skipped", "dim"),
    "running": RUNNING,
}


def short_name(kernel: str) -> str:
    module, _, name = kernel.partition(":")
    return f"{module.rpartition('.')[2]}:{name}"


def is_set_aside(card: Card) -> bool:
    """Whether it has not passed, and nobody has asked for it."""
    status = card.status
    return bool(status and status.finding and status.is_incidental and status.verdict != "passed")


def awaits_review(card: Card) -> bool:
    last = card.status.steps["verify"] if card.status else None
    return last is None or not (last.approved or last.waits or is_set_aside(card))


def verdict_state(card: Card) -> StateLabel:
    status = card.status
    if status and status.finding:
        state = STATES[status.verdict]
        return state._replace(style="dim") if is_set_aside(card) else state
    if card.activity.label:
        return FAILING if "failed" in card.activity.checks.values() else CHECKING
    return WAITING if card.queued or status is None else STATES["unchecked"]


def step_state(card: Card, step: "Step") -> StateLabel:
    status, work = card.status, card.activity.label
    if status is None:
        return WAITING
    found = status.steps[step]
    if found.approval:
        return STALE if found.stale else PENDING if found.waits else APPROVED
    if found.progress != "waiting":
        return STATES["passed" if found.progress == "passed" else status.verdict]
    if work and not status.finding:
        running = _STEP_OF_WORK.get(work, "verify")
        if step == running:
            return RUNNING
        if STEP_NAMES.index(step) < STEP_NAMES.index(running):
            return RUNNING if step == "build" else STATES["passed"]
    return WAITING


def review_state(card: Card) -> StateLabel:
    """How far the person has come with this kernel."""
    status = card.status
    if status is None:
        return StateLabel("", "", "dim")
    if status.snapshot.proposal:
        return StateLabel("±", "proposal", "accent")
    if status.approved:
        return APPROVED
    if any(step.stale for step in status.steps.values()):
        return STALE
    if status.steps["verify"].waits:
        return PENDING
    if is_set_aside(card):
        return StateLabel("only", "found", "dim")
    return StateLabel("next:", status.next_step or "", "dim")


def safety(status: "KernelStatus | None") -> str:
    return (
        ("safe" if status.report.safe else "unsafe") if status and status.checks["cargo"] == "passed" else ""
    )


def speed(status: "KernelStatus | None") -> str:
    speedup = status and (status.speed.speedup if status.speed else status.report.speedup)
    return f"{speedup:.2f}x" if speedup else ""


def gauge(progress: Progress) -> list[Piece]:
    filled = min(_GAUGE, _GAUGE * progress.done // max(progress.total, 1))
    bar: list[Piece] = [("━" * filled, "accent"), ("─" * (_GAUGE - filled), "dim")]
    return [f"{progress.label} ", *bar, f" {progress.done}/{progress.total}"]
