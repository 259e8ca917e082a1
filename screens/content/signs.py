"""The sign and the word for each state, so that none is told by colour alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from workbench.workspace.board import Card

if TYPE_CHECKING:
    from workbench.workspace.stored import Step

STEP_NAMES: "tuple[Step, ...]" = ("analyse", "plan", "generate", "build", "verify")

_STEP_OF_WORK: "dict[str, Step]" = {
    "analyse": "analyse",
    "generate": "generate",
    "cargo": "build",
    "lower": "build",
    "assemble": "build",
}


@dataclass(frozen=True)
class State:
    sign: str
    word: str
    style: str

    def __str__(self) -> str:
        return f"{self.sign} {self.word}"


RUNNING = State("…", "running", "accent")
WAITING = State("·", "waiting", "dim")
CHECKING = State("…", "checking", "accent")
FAILING = State("✗", "failing", "bad")
APPROVED = State("★", "approved", "good")
STALE = State("!", "stale", "warn")
STATES = {
    "passed": State("✓", "passed", "good"),
    "failed": State("✗", "failed", "bad"),
    "compiler-fault": State("✗", "compiler-fault", "bad"),
    "unsupported": State("∅", "unsupported", "warn"),
    "original-fails": State("?", "original-fails", "warn"),
    "unchecked": State("?", "unchecked", "warn"),
    "skipped": State("-", "skipped", "dim"),
    "running": RUNNING,
}


def verdict_state(card: Card) -> State:
    status = card.status
    if status and status.finding:
        return STATES[status.verdict]
    if card.activity.label:
        return FAILING if "failed" in card.activity.checks.values() else CHECKING
    return WAITING if card.queued or status is None else STATES["unchecked"]


def step_state(card: Card, step: "Step") -> State:
    status, work = card.status, card.activity.label
    if status is None:
        return WAITING
    found = status.steps[step]
    if found.approval:
        return STALE if found.stale else APPROVED
    if found.progress != "waiting":
        return STATES["passed" if found.progress == "passed" else status.verdict]
    if work and not status.finding:
        running = _STEP_OF_WORK.get(work, "verify")
        if step == running:
            return RUNNING
        if STEP_NAMES.index(step) < STEP_NAMES.index(running):
            return RUNNING if step == "build" else STATES["passed"]
    return WAITING


def review_state(card: Card) -> State:
    """How far the person has come with this kernel."""
    status = card.status
    if status is None:
        return State("", "", "dim")
    if status.snapshot.proposal:
        return State("±", "proposal", "accent")
    if status.approved:
        return APPROVED
    if any(step.stale for step in status.steps.values()):
        return STALE
    return State("next:", status.next_step or "", "dim")


def safety(card: Card) -> str:
    built = card.status and card.status.checks["cargo"] == "passed"
    return ("safe" if card.status.safe else "unsafe") if built and card.status else ""


def speed(card: Card) -> str:
    status = card.status
    speedup = status and (status.speed.speedup if status.speed else status.speedup)
    return f"{speedup:.2f}x" if speedup else ""
