"""The mutation score: how many planted faults the checks catch, and whether they name the line."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from workbench.base.jobs import Job, Progress
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.model.reports import Report
from workbench.tileir.reader import read_entry
from workbench.tileir.striding import strides_over
from workbench.verify.cpu.worker_pool import run_flow
from workbench.verify.cpu_cases import FlowCase
from workbench.verify.examination import Examination
from workbench.verify.judge import Judgement, examine
from workbench.verify.mutation.mutants import LAUNCHER_OPERATORS, Mutant, mutants

Fate = Literal["caught", "survived", "equivalent", "does not compile"]


@dataclass(frozen=True)
class MutantResult:
    """What the checks made of a mutant. `named_line` is the Rust line that the report blames."""

    mutant: Mutant
    fate: Fate
    report: Report
    named_line: int | None = None
    note: str = ""

    @property
    def located(self) -> bool:
        return self.named_line in self.mutant.lines

    def __str__(self) -> str:
        mutant = self.mutant
        change = f"`{mutant.before[:40]}` to `{mutant.after[:40]}`"
        why = f": {self.note}" if self.fate in ("survived", "equivalent") else ""
        return f"Rust line {mutant.line}, {mutant.operator}, {change}: {self.fate}{why}"

    def to_json(self) -> dict[str, object]:
        mutant = self.mutant
        return {
            "operator": mutant.operator,
            "line": mutant.line,
            "before": mutant.before,
            "after": mutant.after,
            "fate": self.fate,
            "verdict": self.report.verdict,
            "evidence": self.report.evidence,
            "ir": self.report.ir,
            "named_line": self.named_line,
            "located": self.located,
            "note": self.note,
        }


@dataclass(frozen=True)
class Mutation:
    """One kernel's mutants; `obstacle` says why there are none."""

    kernel: str
    results: tuple[MutantResult, ...] = ()
    obstacle: str = ""

    @property
    def is_clean(self) -> bool:
        return not self.obstacle and all(result.fate != "survived" for result in self.results)

    def to_json(self) -> dict[str, object]:
        results = [result.to_json() for result in self.results]
        return {
            "kernel": self.kernel,
            "message": self.obstacle,
            "score": score(self.results),
            "mutants": results,
        }


def plant_faults(session: Examination, launches: Sequence[Launch], count: int, seed: int) -> Mutation:
    """Judges the session's port and, if it passes, its mutants until `count` of them have compiled.

    Each is judged on the CPU, and meets the large launches only if the small ones let it pass.
    """

    def judge_text(rust: str) -> Judgement:
        judged = judge_once(rust, quick=True)
        return (
            judge_once(rust, quick=False)
            if judged.report.quick and judged.report.verdict == "passed"
            else judged
        )

    def judge_once(rust: str, quick: bool) -> Judgement:
        options = replace(session.options, device="cpu", quick=quick)
        fresh = Examination(
            session.facts,
            rust,
            session.loader,
            session.toolchain,
            session.line_map,
            options,
            session.silent_job,
            draft=session.draft,
        )
        return examine(fresh, launches)

    sound, kernel = judge_text(session.rust), session.facts.kernel
    if sound.report.verdict != "passed":
        return Mutation(kernel, obstacle=f"The port itself is {sound.report.verdict}: {sound.report.message}")
    results: list[MutantResult] = []
    for mutant in mutants(session.rust, seed=seed):
        compiled = sum(result.fate != "does not compile" for result in results)
        if compiled >= count:
            break
        session.job.emit(Progress("Judging mutants", compiled, count))
        results.append(_result(session, mutant, sound, judge_text(mutant.rust)))
    return Mutation(kernel, tuple(results))


def score(results: Sequence[MutantResult]) -> dict[str, int]:
    fates = Counter(result.fate for result in results)
    caught = [result for result in results if result.fate == "caught"]
    return {
        "caught": len(caught),
        "survived": fates["survived"],
        "equivalent": fates["equivalent"],
        "not_compiling": fates["does not compile"],
        "located": sum(result.located for result in caught),
        "called_same": sum(result.report.ir == "same" for result in caught),
    }


def score_text(results: Sequence[MutantResult]) -> str:
    counts = score(results)
    return (
        f"{counts['caught']} of {counts['caught'] + counts['survived']} caught, "
        f"{counts['located']} at their line; {counts['equivalent']} equivalent"
    )


def _result(session: Examination, mutant: Mutant, sound: Judgement, judged: Judgement) -> MutantResult:
    report = judged.report
    errors = [found for found in report.diagnostics if found.severity == "error"]
    # A plan that does not fit its entry fails `lower`, which is a catch if the fault is the launcher's.
    in_launcher = mutant.operator in LAUNCHER_OPERATORS
    refusing = ("cargo", "assemble") if in_launcher else ("cargo", "lower", "assemble")
    if any(report.checks[check] == "failed" for check in refusing):
        return MutantResult(mutant, "does not compile", report, note=report.message)
    if report.verdict == "failed":
        return MutantResult(mutant, "caught", report, errors[0].rust_line if errors else None, report.message)
    if report.verdict != "passed":
        return MutantResult(
            mutant, "survived", report, note=f"its verdict is {report.verdict}: {report.message}"
        )
    if session.line_map.get(mutant.line) in sound.report.not_run:
        return MutantResult(mutant, "survived", report, note="no launch reaches this line")
    cases = _paired(sound, judged)
    if cases and not in_launcher and all(_code(case.original) == _code(case.port) for case in cases):
        return MutantResult(mutant, "survived", report, note="the tile compiler skips or ignores the change")
    if cases and (reason := _equivalence(mutant, cases, session.job)):
        return MutantResult(mutant, "equivalent", report, note=reason)
    exact = all(
        launch.bit_equal for launch in (*report.launches, *report.derived) if launch.verdict == "passed"
    )
    return MutantResult(
        mutant, "survived", report, note="no bit changes" if exact else "it stays within the bound"
    )


def _paired(sound: Judgement, judged: Judgement) -> list[FlowCase]:
    """The port beside the mutant for every launch that both met, or nothing if the mutant met fewer kinds."""
    ports = {repr(trial.launch): trial.port for trial in (*judged.given, *judged.derived)}
    trials = [trial for trial in (*sound.given, *sound.derived) if trial.port]
    cases: dict[tuple[Program, Program], FlowCase] = {}
    for trial in trials:
        if trial.port and (other := ports.get(repr(trial.launch))):
            cases[trial.port, other] = FlowCase(trial.launch, trial.port, other)
    if {port.bytecode for port, _ in cases} != {trial.port.bytecode for trial in trials if trial.port}:
        return []
    return list(cases.values())


def _code(program: Program) -> list[object]:
    """The operations without their places in the source, which an edit moves."""
    entry = read_entry(program.bytecode, program.symbol)
    return [
        (
            each.name,
            each.attributes,
            [value.slot for value in each.operands],
            [value.type for value in each.results],
        )
        for each in entry.body.walk()
    ]


def _equivalence(mutant: Mutant, cases: Sequence[FlowCase], job: Job) -> str | None:
    """What shows that the mutant computes the same as the port, on every launch and for all data."""
    if mutant.operator in LAUNCHER_OPERATORS:
        moved = any(case.original.grid != case.port.grid for case in cases)
        is_shown = moved and all(_runs_the_same_rounds(case.original, case.port) for case in cases)
        return "the grid only deals out the rounds of a grid-stride loop" if is_shown else None
    is_shown = all(run_flow(case, job).result == "same" for case in cases)
    return "its data flow equals the port's on every launch" if is_shown else None


def _runs_the_same_rounds(port: Program, other: Program) -> bool:
    entry = read_entry(port.bytecode, port.symbol)
    changed = [axis for axis in range(3) if port.grid[axis] != other.grid[axis]]
    return replace(other, grid=port.grid) == port and all(strides_over(entry, axis) for axis in changed)
