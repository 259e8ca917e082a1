"""A port's plan: a few numbered steps in plain words. The plan's TOML file holds the settings behind them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from workbench.base.errors import Place

StepProgress = Literal["to do", "drafted", "partly ported", "failing", "checked", "done"]
StepReview = Literal["open", "approved", "skipped", "stale"]


@dataclass(frozen=True)
class Remark:
    """A choice with its reason, or a risk. `setting` is the key or table of the TOML file that changes it.

    It belongs to the step whose key is `step`, or else to those that have its `places`.
    """

    text: str
    why: str = ""
    is_risk: bool = False
    setting: str = ""
    step: str = ""
    places: tuple[Place, ...] = ()


@dataclass(frozen=True)
class Wording:
    """What a person or a model says of a step. An empty `title` or `what` keeps the rules' own."""

    title: str = ""
    what: str = ""
    choices: tuple[str, ...] = ()
    risks: tuple[str, ...] = ()


@dataclass(frozen=True)
class PlanStep:
    """One step. `key` stays as numbers shift. `python` and `rust` are its lines on each side.

    `findings` come from the last check, so an approval of the step is not about them.
    `author` is "rules", or whoever last worded it: "person" or "model".
    """

    key: str
    title: str
    what: str
    remarks: tuple[Remark, ...] = ()
    python: tuple[Place, ...] = ()
    rust: tuple[int, ...] = ()
    findings: tuple[str, ...] = ()
    progress: StepProgress = "to do"
    review: StepReview = "open"
    author: str = "rules"
    number: int = 0

    @property
    def is_owed(self) -> bool:
        return self.progress == "to do" and self.review != "skipped"

    @property
    def choices(self) -> tuple[Remark, ...]:
        return tuple(each for each in self.remarks if not each.is_risk)

    @property
    def risks(self) -> tuple[str, ...]:
        return (*(each.text for each in self.remarks if each.is_risk), *self.findings)

    @property
    def lines(self) -> str:
        rust = f"Rust {line_ranges(self.rust)}" if self.rust else ""
        return "; ".join(filter(None, [place_ranges(self.python), rust]))


def plan_text(steps: Iterable[PlanStep]) -> str:
    """All that the steps say, as a model reads it."""
    lines = []
    for step in steps:
        by = "" if step.author == "rules" else f", worded by the {step.author}"
        lines += [f"{step.number}. {step.title} [{step.progress}, {step.review}{by}]", f"   {step.what}"]
        lines += [f"   Lines: {step.lines}"] * bool(step.lines)
        for each in step.choices:
            setting = f"(setting `{each.setting}`)" if each.setting else ""
            lines.append(" ".join(filter(None, ["   Choice:", each.text, each.why, setting])))
        lines += [f"   Risk: {risk}" for risk in step.risks]
    return "\n".join(line for line in lines if line.strip())


def still_to_do(steps: Iterable[PlanStep]) -> list[str]:
    """What a person or a model asked for, and nobody has ticked off or skipped. No check sees it."""
    owed = (step for step in steps if step.is_owed and step.author != "rules")
    return [f"step {step.number} is still to do: {step.title}" for step in owed]


def listed(words: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(names: Iterable[str]) -> str:
    return listed([f"`{name}`" for name in names])


def line_ranges(lines: Iterable[int]) -> str:
    """Such as `3-5, 9`."""
    runs: list[list[int]] = []
    for line in sorted(set(lines)):
        if runs and line == runs[-1][-1] + 1:
            runs[-1][1:] = [line]
        else:
            runs.append([line])
    return ", ".join("-".join(map(str, run)) for run in runs)


def place_ranges(places: Iterable[Place]) -> str:
    """Such as `a.py:3-5, 9; b.py:2`."""
    files: dict[str, list[int]] = {}
    for place in sorted(places):
        files.setdefault(PurePath(place.file).name, []).append(place.line)
    return "; ".join(f"{file}:{line_ranges(lines)}" for file, lines in files.items())
