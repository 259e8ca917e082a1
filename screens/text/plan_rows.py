"""The numbered steps of a plan as rows: a line for each, and all that the chosen one says."""

from collections.abc import Sequence
from dataclasses import dataclass

from screens.text.labels import APPROVED, STALE, STATES, StateLabel
from screens.text.rows import Piece, Row, fitted, row
from workbench.model.plans import PlanStep

# A tick would read as reviewed, so a step that is open has a ring unless something is wrong with it.
_PROGRESS = {
    "to do": StateLabel("○", "to do", "accent"),
    "drafted": StateLabel("○", "drafted", "dim"),
    "partly ported": StateLabel("∅", "partly ported", "warn"),
    "failing": StateLabel("✗", "failing", "bad"),
    "checked": StateLabel("○", "passes", "good"),
    "done": StateLabel("○", "done", "good"),
}
_REVIEWS = {"approved": APPROVED, "stale": STALE, "skipped": STATES["skipped"]}
_LONGEST_LINES = 64


@dataclass(frozen=True)
class StepTarget:
    """A row of the step with this key. `setting` is the key of the TOML file behind the row's choice."""

    key: str
    setting: str = ""


def step_rows(steps: Sequence[PlanStep], chosen: str) -> list[Row]:
    return [
        each for step in steps for each in (_title(step), *(_details(step) if step.key == chosen else ()))
    ]


def prose(text: str, style: str = "") -> list[Piece]:
    """What stands between backticks is shown as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return [(text, style)]
    return [(part, "type" if index % 2 else style) for index, part in enumerate(parts)]


def _title(step: PlanStep) -> Row:
    progress, review = _PROGRESS[step.progress], _REVIEWS.get(step.review)
    lead = progress if review is None or step.progress == "failing" else review
    states = [review] if step.review == "skipped" else [progress, review]
    words: list[Piece] = [(f"  {state.word}", state.style) for state in states if state]
    words += [(f"  {step.author}'s words", "dim")] * (step.author != "rules")
    words += [(f"  {len(step.risks)} risk{'s' * (len(step.risks) > 1)}", "warn")] * bool(step.risks)
    title = prose(step.title, "dim" if step.review == "skipped" else "bold")
    margin = (lead.sign, "dim" if lead.sign == "○" else lead.style), (f"{step.number:>2} ", "dim")
    return row(*title, *words, target=StepTarget(step.key))._replace(margin=margin)


def _details(step: PlanStep) -> list[Row]:
    def detail(sign: tuple[str, str], *pieces: Piece, setting: str = "") -> Row:
        return row(*pieces, target=StepTarget(step.key, setting))._replace(margin=(("    ", ""), sign))

    rows = [detail(("", ""), *prose(step.what))] if step.what else []
    for choice in step.choices:
        why = prose(f" {choice.why}", "dim") if choice.why else []
        link: list[Piece] = [("  ↵ setting", "accent")] * bool(choice.setting)
        rows.append(detail(("• ", "accent"), *prose(choice.text), *why, *link, setting=choice.setting))
    rows += [detail(("! ", "warn"), *prose(risk, "warn")) for risk in step.risks]
    if step.lines:
        lines = fitted(step.lines, _LONGEST_LINES).rstrip()
        rows.append(detail(("▌ ", "accent"), (lines, "dim"), ("  ↵ see them", "accent")))
    return rows
