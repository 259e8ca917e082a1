"""The state of one judgement: its launches on their way through the checks, and what has been said so far."""

import contextlib
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from workbench.base.errors import BadInput, Place
from workbench.base.jobs import CheckChanged, Diagnostic, Job
from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.model.reports import (
    CHECKS,
    CheckState,
    LaunchReport,
    ProofReport,
    Timing,
    Verdict,
    leading_verdict,
)
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.source.loader import KernelLoader
from workbench.source.problems import OriginalFails
from workbench.toolchain import lowering
from workbench.toolchain.building import PortBuilder
from workbench.toolchain.results import Plan, Problem
from workbench.toolchain.toolchain import DEFAULT_ARCH, Toolchain
from workbench.verify.blame.against_draft import ReferenceDraft, at_an_edit, retold
from workbench.verify.blame.lines import entry_line, place_blame, rust_line_of, statement_start
from workbench.verify.cpu.worker_pool import run_case, run_flow
from workbench.verify.cpu_cases import Aim, Budget, Case, CpuAnswer, FlowCase, Profile
from workbench.verify.options import Options
from workbench.verify.render import launch_line, launch_name, render_mismatch, short_place

LEFT_OUT = "left out of a quick check"


@dataclass(eq=False)
class Trial:
    """One launch, given or derived. `report` is its standing so far; `profile` is set once the CPU ran it."""

    launch: Launch
    report: LaunchReport
    original: Program | None = None
    port: Program | None = None
    profile: Profile | None = None
    plan: Plan | Problem | None = None
    # A derived launch that leaves part of an output unwritten which the recorded one wrote whole.
    partial: bool = False
    # The kind of data that was drawn, in words.
    contents: str = ""

    @property
    def is_drawn(self) -> bool:
        return bool(self.report.derivation) or self.launch.witness

    @property
    def work(self) -> int:
        return self.profile.work if self.profile else 0

    @property
    def used(self) -> frozenset[str]:
        """The arrays that the original reads or writes."""
        return self.profile.read | self.profile.written if self.profile else frozenset()

    @property
    def elements(self) -> int:
        return sum(math.prod(spec.shape) for spec in named_arrays(self.launch).values())

    @property
    def comparable(self) -> bool:
        return bool(self.original and self.port) and self.report.verdict in ("passed", "unchecked")

    def conclude(self, verdict: Verdict, message: str) -> None:
        """Takes the verdict unless one that goes before it stands. A failing original sets a pass aside."""
        standing = self.report.verdict
        if verdict == "original-fails":
            takes = standing not in ("failed", "original-fails")
        else:
            takes = verdict != standing and leading_verdict((verdict, standing)) == verdict
        if takes:
            self.report = replace(self.report, verdict=verdict, message=message)


@dataclass
class Examination:
    facts: KernelFacts
    rust: str
    loader: KernelLoader
    toolchain: Toolchain
    line_map: Mapping[int, Place]
    options: Options
    job: Job
    archs: Sequence[str] = ()
    draft: ReferenceDraft | None = None
    given: Sequence[Launch] = ()
    checks: dict[str, CheckState] = field(default_factory=lambda: dict.fromkeys(CHECKS, "skipped"))
    diagnostics: list[Diagnostic] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    timing: Timing | None = None
    cpu_seconds: float = 0.0
    left_out: bool = False
    witness: Launch | None = None
    proof: ProofReport = field(default_factory=ProofReport)

    @property
    def has_failed(self) -> bool:
        return "failed" in self.checks.values()

    @cached_property
    def tools(self) -> PortBuilder:
        return self.toolchain.tools(self.job)

    @property
    def silent_job(self) -> Job:
        """For work whose messages have been shown already."""
        return Job(stop=self.job.stop)

    def leave_out(self, trial: Trial) -> None:
        self.left_out = True
        trial.report = replace(trial.report, message=LEFT_OUT)

    def begin(self, check: str) -> None:
        if self.checks[check] != "failed":
            self.job.emit(CheckChanged(check, "running"))

    def settle(self, check: str, state: CheckState) -> None:
        """A check that has failed stays so, and one that has passed is not skipped afterwards."""
        if self.checks[check] != "failed":
            self.checks[check] = self.checks[check] if state == "skipped" else state
            self.job.emit(CheckChanged(check, self.checks[check]))

    def warn(self, channel: str, message: str, place: Place | None = None) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            line = statement_start(rust_line_of(place, self.line_map), self.rust)
            self.diagnose(Diagnostic(channel, "warning", message, line, place))

    def diagnose(self, diagnostic: Diagnostic) -> None:
        place = diagnostic.python_place or self.line_map.get(diagnostic.rust_line or 0)
        diagnostic = replace(diagnostic, python_place=place)
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)
            self.job.emit(diagnostic)

    def compile_original(self, trial: Trial) -> None:
        try:
            trial.original = self.loader.compile(self.facts, trial.launch, self.archs[0], self.job)
        except (OriginalFails, BadInput) as error:
            if isinstance(error, BadInput) and not trial.is_drawn:
                raise
            where = f"{short_place(error.place)}: " if error.place else ""
            advice = self._way_to(error.needed_arch) if isinstance(error, OriginalFails) else ""
            trial.conclude("original-fails", f"{where}{error.cause}{advice}")

    def _way_to(self, arch: str) -> str:
        """How to have the original compiled for an architecture. The first one counts, a GPU's before all."""
        if not arch:
            return ""
        if self.options.device != "cpu" and self.archs[0] not in (self.options.archs[:1] or [DEFAULT_ARCH]):
            return f". It needs a newer GPU than this one: port it with `--device cpu --arch {arch}`."
        return (
            f". It needs a newer GPU: port it with `--arch {arch}`{' first' * (arch in self.options.archs)}."
        )

    def lower(self, plans: Sequence[Plan | Problem], arch: str) -> tuple[Program | Problem, ...]:
        return lowering.lower(self.tools, self.rust, plans, arch)

    def take_problem(self, trial: Trial, check: str, problem: Problem) -> None:
        """Records why the toolchain got no further with the port of a launch."""
        message = self._keep_reproducer(problem)
        place = self.line_map.get(problem.rust_line or 0)
        if problem.verdict == "unsupported":
            entry = self.facts.functions[self.facts.entry]
            where = short_place(place or Place(entry.file, entry.first_line))
            trial.conclude("unsupported", f"{where}: outside the port's domain: {message}.")
            return
        trial.conclude(problem.verdict, _at_rust_line(problem.rust_line, message))
        self.diagnose(Diagnostic(check, "error", message, problem.rust_line, place, problem.detail))
        self.settle(check, "failed")

    def decline(self, trial: Trial, problem: Problem) -> None:
        """A derived launch for which the port has no program is listed, and changes no verdict.

        A launcher whose pieces do not fit its own entry is at fault, whatever the launch.
        """
        if problem.misfit:
            self.take_problem(trial, "lower", problem)
            return
        trial.conclude("unsupported", problem.message)
        if problem.verdict != "unsupported":
            message = (
                f"with {trial.report.derivation}, the port does not compile or launch: {problem.message}"
            )
            self.warn("lower", message, self.line_map.get(problem.rust_line or 0))

    def compare_derived(self, trial: Trial, budget: Budget) -> Iterator[Trial]:
        """Gives the trial back if it counts, which it does only where the original is well-behaved."""
        finding = self.ask_cpu(trial, budget)
        if finding.verdict in ("passed", "failed"):
            self.take_finding(trial, finding, budget)
            yield trial

    def compare(self, trial: Trial) -> None:
        self.take_finding(trial, self.ask_cpu(trial, Budget()), Budget())

    def ask_cpu(
        self, trial: Trial, budget: Budget, with_port: bool = True, aim: Aim | None = None
    ) -> CpuAnswer:
        assert trial.original is not None
        port, options = trial.port if with_port else None, self.options
        case = Case(trial.launch, trial.original, port, options.seed, options.widen, trial.is_drawn, budget)
        return run_case(replace(case, aim=aim or Aim()), self.job)

    def take_finding(self, trial: Trial, finding: CpuAnswer, budget: Budget) -> None:
        """Records what the CPU found, and shows a failure at once."""
        if finding.verdict == "failed" and trial.original and trial.port:
            entry = trial.port.symbol.removesuffix("_entry")
            if (drafted := self._passing_draft(trial, budget)) and self.draft:
                flow = run_flow(FlowCase(trial.launch, drafted, trial.port), self.job)
                flow = retold(flow, self.draft, self.line_map, entry_line(entry, self.rust))
            else:
                flow = run_flow(FlowCase(trial.launch, trial.original, trial.port), self.job)
            finding = place_blame(finding, flow, self.rust, entry, self.line_map)
            if drafted and self.draft:
                finding = at_an_edit(finding, self.draft, self.rust, self.line_map)
        trial.profile = finding.profile
        if trial.report.verdict == "unchecked":
            trial.report = replace(trial.report, message=finding.message)
        message = finding.message
        if finding.verdict == "failed":
            message = _at_rust_line(finding.rust_line, message)
        trial.conclude(finding.verdict, message)
        trial.report = replace(
            trial.report,
            sampled=finding.sampled,
            share=finding.share,
            bit_equal=finding.bit_equal,
            mismatch=finding.mismatch,
        )
        if not trial.report.derivation or finding.verdict == "failed":
            self.job.say("cpu", launch_line(trial.report))
        if finding.verdict == "original-fails":
            self.diagnose(Diagnostic("cpu", "warning", finding.message, None, finding.python_place))
        elif finding.verdict == "failed":
            detail = (
                render_mismatch(finding.mismatch, self.rust, self.facts.files) if finding.mismatch else ""
            )
            message = f"{launch_name(trial.report)}: {finding.message}"
            self.diagnose(
                Diagnostic("cpu", "error", message, finding.rust_line, finding.python_place, detail)
            )
            self.settle("cpu", "failed")

    def _passing_draft(self, trial: Trial, budget: Budget) -> Program | None:
        """The program that the rules' draft has for this launch, if that passes where the port fails."""
        if self.draft is None or self.draft.rust == self.rust:
            return None
        build = self.toolchain.build(self.draft.rust, [*self.given, trial.launch], self.silent_job)
        build = replace(build, plans=build.plans[-1:])
        for program in self.toolchain.lower(build, self.archs[0], self.silent_job):
            if isinstance(program, Program):
                finding = self.ask_cpu(replace(trial, port=program), budget)
                return program if finding.verdict == "passed" else None
        return None

    def _keep_reproducer(self, problem: Problem) -> str:
        """Copies a reproducer out of the cache, which may be cleared. Returns the message that names it."""
        if problem.reproducer and self.options.reproducers:
            kept = self.options.reproducers / Path(problem.reproducer).name
            with contextlib.suppress(OSError):
                shutil.copytree(problem.reproducer, kept, dirs_exist_ok=True)
                return problem.message.replace(problem.reproducer, str(kept))
        return problem.message


def _at_rust_line(line: int | None, message: str) -> str:
    return f"Rust line {line}: {message}" if line else message
