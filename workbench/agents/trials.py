"""The tasks on which a model is measured. They are the same for every model, and suit any kernel."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Literal, TypeVar

from workbench.agents.task import Checks, Subject
from workbench.base.rust_syntax import one_line, parse, tokens
from workbench.verify.mutation.mutants import mutants

Kind = Literal["draft", "repair", "reprompt"]
T = TypeVar("T")

# Some mutants change nothing that a launch can see, and each costs a build to find that out.
_MUTANTS_TRIED = 6


@dataclass(frozen=True)
class Specimen:
    """A kernel with the rules' port of it."""

    subject: Subject
    checks: Checks


@dataclass(frozen=True)
class Request:
    """A change to ask of a port that matches `needs`. The new port must match each of `shows`."""

    name: str
    text: str
    needs: str
    shows: tuple[str, ...]

    def is_carried_out(self, rust: str) -> bool:
        code = one_line(tokens(parse(rust)))
        return all(re.search(pattern, code, re.DOTALL) for pattern in self.shows)


@dataclass(frozen=True)
class ModelTrial:
    kind: Kind
    name: str
    subject: Subject
    checks: Checks
    request: Request | None = None


_TILE_STORE, _TILE_LOAD = r"\bstore(_\w+)?\(", r"\bload(_\w+)?\("
REQUESTS = (
    Request(
        "empty grid",
        'Make the launcher refuse a grid that has no blocks, with the message "the grid is empty".',
        "fn launch",
        (r"fn launch.*grid\b.*the grid is empty",),
    ),
    Request("no TMA", "Do not use TMA for stores.", _TILE_STORE, (r"allow_tma\(false\)|tma::Disabled",)),
    Request(
        "two helpers",
        "Split the entry's work into two helpers, called first_part and second_part.",
        "fn launch",
        (r"fn first_part\b", r"fn second_part\b", r"(?<!fn )first_part\b", r"(?<!fn )second_part\b"),
    ),
    Request("occupancy", "Ask for an occupancy of 3.", "fn launch", (r"occupancy( = |\()3\b",)),
    Request("latency", "Give the loads a latency hint of 7.", _TILE_LOAD, (r"atency::<7>|Some\(7",)),
)

# By the check that each should fail: a pattern, and what its first match becomes.
_BUILD_FAULTS = {
    "cargo": ((r"let mut ", "let "), (r"\.cast::<\w+>\(\)", ""), (r", shape!\[[^]]*\](?=[,)])", "")),
    "lower": ((r"program_id\(\d\w*\)", r"\g<0>.max(0)"), (r"\.shape\(\)\[\d\]", r"\g<0>.abs()")),
}
_FAULT_TURNS = ("numbers", "cargo", "numbers", "lower", "numbers")


def draft_trials(specimens: Sequence[Specimen], count: int) -> Iterator[ModelTrial]:
    """The model sees neither the rules' port nor that of any other sample."""
    for specimen in _spread(specimens, min(count, len(specimens))):
        yield ModelTrial(
            "draft", "from scratch", replace(specimen.subject, rust=None, plan=""), specimen.checks
        )


def repair_trials(specimens: Sequence[Specimen], count: int, seed: int) -> Iterator[ModelTrial]:
    """A fault is used only if the port passes without it and fails with it."""
    for number, specimen in enumerate(_spread(specimens, count)):
        if not (rust := _passing_rust(specimen)):
            continue
        turn = _FAULT_TURNS[number % len(_FAULT_TURNS)]
        for name, broken in _faults(rust, turn, seed + number):
            report = specimen.checks.judge(broken)
            caught_by = next((check for check, state in report.checks.items() if state == "failed"), "")
            # A safe launcher refuses some wrong grids before any number is compared.
            if report.verdict == "failed" and (turn != "numbers" or caught_by == "cpu"):
                subject = replace(specimen.subject, rust=broken, report=report)
                yield ModelTrial("repair", f"{name} ({caught_by})", subject, specimen.checks)
                break


def reprompt_trials(specimens: Sequence[Specimen], count: int) -> Iterator[ModelTrial]:
    for number, request in enumerate(islice(cycle(REQUESTS), count)):
        suited = [each for each in specimens if _suits(request, each.subject.rust or "")]
        specimen = _spread(suited, count)[number] if suited else None
        if specimen and (rust := _passing_rust(specimen)):
            subject = replace(specimen.subject, report=specimen.checks.judge(rust))
            yield ModelTrial("reprompt", request.name, subject, specimen.checks, request)


def _suits(request: Request, rust: str) -> bool:
    return bool(re.search(request.needs, rust)) and not request.is_carried_out(rust)


def _passing_rust(specimen: Specimen) -> str | None:
    rust = specimen.subject.rust
    return rust if rust and specimen.checks.judge(rust).verdict == "passed" else None


def _faults(rust: str, turn: str, seed: int) -> Iterator[tuple[str, str]]:
    patterns = _BUILD_FAULTS.get(turn, ())
    for index in range(len(patterns)):
        pattern, replacement = patterns[(index + seed) % len(patterns)]
        if re.search(pattern, rust):
            yield "build fault", re.sub(pattern, replacement, rust, count=1)
    for mutant in mutants(rust, _MUTANTS_TRIED, seed):
        yield mutant.operator, mutant.rust


def _spread(items: Sequence[T], count: int) -> list[T]:
    """Evenly from the first to the last, since samples run from simple to hard."""
    return [items[round(at * (len(items) - 1) / max(count - 1, 1))] for at in range(count)] if items else []
