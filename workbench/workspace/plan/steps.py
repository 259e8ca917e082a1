"""Puts a plan together: the rules' steps, what people and models wrote of them, and each one's state."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from workbench.base import rust_syntax
from workbench.model.plans import PlanStep, Remark, StepReview, still_to_do
from workbench.workspace.files import digest
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.plan.findings import CHECK, check_step, with_findings
from workbench.workspace.plan.kernel_steps import GRID, WORK_OUT_THE_GRID, kernel_steps
from workbench.workspace.plan.operator_steps import operator_steps
from workbench.workspace.records import wants_launch_auto
from workbench.workspace.status import KernelStatus
from workbench.workspace.step_notes import ADDED, StepNote

# A line may be in several steps. A remark on it goes to the first of these.
_PRECEDENCE = ("write", "read", "compute")
_UNEXPLAINED = Remark(
    "An earlier tileport drafted this port.",
    "Its choices are in the comments of the settings.",
    setting="version",
)
_OUTDATED = "These words were written for an earlier form of this step."


def steps_of(status: KernelStatus) -> tuple[PlanStep, ...]:
    """Empty while the source is not loaded."""
    if status.facts is None:
        return ()
    notes = status.snapshot.step_notes
    steps = {step.key: _worded(step, notes.of(step.key), status) for step in steps_by_rules(status)}
    order = list(steps)
    for key, note in notes.notes.items():
        if key not in steps and note.author != "rules":
            # Also one of the rules' that is gone, since somebody's words are kept.
            places = status.places(dict(enumerate(note.lines))).values()
            blank = PlanStep(key, "A step that the rules no longer have", "", python=tuple(places))
            steps[key] = _worded(_with_rust(blank, status), note, status)
            order.insert(order.index(note.after) + 1 if note.after in order[:-1] else -1, key)
    return tuple(
        replace(steps[key], number=number, review=_review(steps[key], status))
        for number, key in enumerate(order, 1)
    )


def warnings_of_steps(status: KernelStatus) -> list[str]:
    """For whoever approves or exports the port without its plan in view."""
    return [f"{status.kernel}: {each}" for each in still_to_do(steps_of(status))]


def steps_by_rules(status: KernelStatus) -> list[PlanStep]:
    facts, rust, draft = status.facts, status.snapshot.rust, status.snapshot.draft
    assert facts is not None
    is_safe = rust is not None and _is_safe(rust)
    if isinstance(status, OperatorStatus) and status.facts:
        steps = operator_steps(status.facts, None if rust is None else is_safe)
    else:
        steps = kernel_steps(facts, rust, is_safe)
    remarks = [_UNEXPLAINED] if draft and draft.remarks is None else status.remarks
    if draft and rust is not None and rust != draft.rust:
        # The reasons for a form or a launcher that somebody has since replaced would mislead.
        has_other_form = is_safe != _is_safe(draft.rust)
        has_other_grid = ("launch_auto" in rust) != ("launch_auto" in draft.rust)
        moot = ["write", "launch"] * has_other_form + [GRID] * has_other_grid
        remarks = [each for each in remarks if each.step not in moot]
    if not wants_launch_auto(status.snapshot.plan):
        steps = [replace(step, title=WORK_OUT_THE_GRID) if step.key == GRID else step for step in steps]
    steps = [_with_rust(step, status) for step in _with_remarks(steps, remarks)]
    return [*with_findings(steps, status), check_step(status)]


def step_digest(step: PlanStep, status: KernelStatus) -> str:
    """Of its words and its Python, wherever in the file that stands."""
    texts = {file: text.split("\n") for file, text in status.facts.files.items()} if status.facts else {}
    lines = (texts.get(place.file, [])[place.line - 1 : place.line] for place in step.python)
    code = [line.partition("#")[0].strip() for found in lines for line in found]
    remarks = [(each.text, each.why) for each in step.remarks]
    return digest(repr((step.title, step.what, remarks, list(filter(None, code)))))


@lru_cache(maxsize=256)
def _is_safe(rust: str) -> bool:
    return "unsafe" not in rust or not rust_syntax.unsafe_lines(rust)


def _with_remarks(steps: Sequence[PlanStep], remarks: Sequence[Remark]) -> list[PlanStep]:
    ranked = sorted(steps, key=lambda step: (*_PRECEDENCE, step.key).index(step.key))
    owners = {place: step.key for step in reversed(ranked) for place in step.python}
    found: dict[str, list[Remark]] = {step.key: [] for step in steps}
    for remark in remarks:
        by_place = dict.fromkeys(owners[place] for place in remark.places if place in owners)
        for key in [remark.step] if remark.step in found else by_place or [steps[0].key]:
            found[key].append(remark)
    return [replace(step, remarks=(*found[step.key], *step.remarks)) for step in steps]


def _with_rust(step: PlanStep, status: KernelStatus) -> PlanStep:
    places = set(step.python)
    mapped = (line for line, place in status.line_map.items() if place in places)
    return replace(step, rust=tuple(sorted({*step.rust, *mapped})))


def _worded(step: PlanStep, note: StepNote, status: KernelStatus) -> PlanStep:
    if note.author == "rules":
        return step
    words, is_added = note.wording, step.key.startswith(ADDED)
    own = [*map(Remark, words.choices), *(Remark(each, is_risk=True) for each in words.risks)]
    is_outdated = not is_added and note.worded_on != step_digest(step, status)
    is_own_work = is_added or note.is_to_do
    # A model states all of a step's choices, since its change may have overturned the rules'.
    is_restated = note.author == "model" and bool(words.choices) and not is_outdated
    kept = (each for each in step.remarks if each.is_risk or not is_restated)
    return replace(
        step,
        title=words.title or step.title,
        what=words.what or step.what,
        remarks=(*kept, *own),
        findings=(*step.findings, *[_OUTDATED] * is_outdated),
        progress=("to do" if note.is_to_do else "done")
        if is_own_work and step.progress != "failing"
        else step.progress,
        author=note.author,
    )


def _review(step: PlanStep, status: KernelStatus) -> StepReview:
    note = status.snapshot.step_notes.of(step.key)
    is_left_out = step.key == GRID and not step.rust and not wants_launch_auto(status.snapshot.plan)
    if is_left_out or (note.decision == "skipped" and step.key != CHECK):
        return "skipped"
    if note.decision == "approved" and note.decided_on == step_digest(step, status):
        return "approved"
    if status.steps["plan"].approved and not note.awaits:
        return "approved"
    return "stale" if note.decision else "open"
