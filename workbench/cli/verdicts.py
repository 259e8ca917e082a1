"""Shows each verdict as it comes, and the whole outcome at the end."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from workbench.cli.terminal import Terminal, indented, labelled, plain
from workbench.gpu.figures import describe_speedups, describe_timing
from workbench.model.reports import PRECEDENCE, Report
from workbench.session.batch import BatchOutcome
from workbench.tune.report import describe_means
from workbench.verify.operators.render import render_difference
from workbench.verify.render import describe_witness, evidence_lines, render_mismatch
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.status import KernelStatus

_VERDICT_WIDTH = max(map(len, PRECEDENCE))
_NOT_SAFE = (
    "--form safe asks for a safe port, and this one, which the rules did not write, has `unsafe` in it. "
    "It has passed: take it without --form safe, or edit it into a safe one."
)


class Verdicts:
    def __init__(self, terminal: Terminal, root: Path, *, must_be_safe: bool = False) -> None:
        self._terminal = terminal
        self._root = root
        self._must_be_safe = must_be_safe
        self._first_with: dict[str, str] = {}

    def show(self, status: KernelStatus) -> None:
        report = self._report(status)
        if status.is_incidental and report.verdict != "passed":
            self._show_quietly(status)
            return
        details = [report.message] if report.message else []
        if details and report.verdict in ("original-fails", "unchecked"):
            first = self._first_with.setdefault(report.message, status.kernel)
            details = details if first == status.kernel else [f"For the same reason as {first}."]
        details += evidence_lines(report)
        if report.mismatch:
            sources = status.facts.files if status.facts else None
            mismatch = render_mismatch(report.mismatch, status.snapshot.rust or "", sources)
            headline, _, rest = mismatch.partition("\n")
            details += [rest] if headline in report.message else [headline, rest]
        if report.difference:
            sources = status.facts.files if status.facts else None
            traces = render_difference(report.difference, status.snapshot.rust or "", sources)
            details.append(
                traces.partition("\n")[2] if report.difference.message in report.message else traces
            )
        elif report.witness and not isinstance(status, OperatorStatus):
            details.append(describe_witness(report.witness))
        errors = [each for each in report.diagnostics if each.severity == "error" and each.channel != "cpu"]
        said = (each.detail.rstrip() for each in errors)
        details += dict.fromkeys(text for text in said if text.removeprefix("error: ") not in report.message)
        details += describe_timing(report.timing) if report.timing else []
        details += [f"warning: {warning}" for warning in report.warnings]
        if status.rust and report.verdict != "passed":
            details.append(f"Rust: {self._root / status.rust}")
        self._terminal.end_progress(status.kernel)
        title = labelled(report.verdict, f"{status.kernel}{_evidence(status, report)}", _VERDICT_WIDTH)
        self._terminal.result(title, *map(indented, details))

    def _show_quietly(self, status: KernelStatus) -> None:
        """An operator that was only found: its line and cause, and nothing that reads as a failure."""
        cause, *notes = status.message.partition("\n")[0], *(status.finding.notes if status.finding else ())
        self._terminal.end_progress(status.kernel)
        title = (
            f"{status.verdict:<{_VERDICT_WIDTH}} {status.kernel}  (operator, only found; it does not count)"
        )
        self._terminal.result(plain(title, "dim"), *(plain(f"    {line}", "dim") for line in (cause, *notes)))

    def conclude(self, outcome: BatchOutcome) -> int:
        """Returns the exit status."""
        for warning in outcome.warnings:
            self._terminal.warning(warning)
        # A kernel whose source no longer loads has said so under its verdict.
        shown = {status.message for status in (*outcome.statuses, *outcome.operators)}
        for problem in outcome.problems:
            if str(problem) not in shown:
                self._terminal.problem(problem)
        self._show_tuning(outcome)
        for kernel, lack in outcome.unapproved.items():
            self._terminal.result(labelled("unapproved", kernel, _VERDICT_WIDTH), indented(lack))
        reports = [self._report(status) for status in outcome.statuses]
        if operators := [status.report for status in outcome.operators]:
            self._terminal.result(plain(f"operators: {_tally(operators)}", "bold"))
        if reports:
            self._terminal.result(plain(f"{_tally(reports)} in {self._root}", "bold"))
        for speedups in filter(
            None, [describe_speedups(reports), describe_speedups(operators, "operators, on the host")]
        ):
            self._terminal.result(plain(speedups))
        kernels = [
            {
                **status.to_json(),
                "verdict": report.verdict,
                "message": report.message,
                "evidence": report.evidence,
            }
            | (
                {"tuning": tuned.to_json(report.speedup)}
                if (tuned := outcome.tuned.get(status.kernel))
                else {}
            )
            for status, report in zip(outcome.statuses, reports, strict=True)
        ]
        self._sum_up_tuning(outcome)
        tables = {name: {"tuning": table.to_json()} for name, table in outcome.tables.items()}
        listed = [status.to_json() | tables.get(status.kernel, {}) for status in outcome.operators]
        problems = list(map(str, outcome.problems))
        self._terminal.json({"problems": problems, "kernels": kernels, "operators": listed})
        return max(outcome.exit_status, int(any(report.verdict != "passed" for report in reports)))

    def _show_tuning(self, outcome: BatchOutcome) -> None:
        for kernel, tuned in (outcome.tuned | outcome.tables).items():
            first, *rest = tuned.describe()
            details = filter(None, [*rest, tuned.diff.rstrip()])
            label = "tuned" if tuned.diff else "kept"
            self._terminal.result(
                labelled(label, f"{kernel}: {first}", _VERDICT_WIDTH), *map(indented, details)
            )

    def _sum_up_tuning(self, outcome: BatchOutcome) -> None:
        untuned = {status.kernel: status.report.speedup for status in outcome.statuses}
        if means := describe_means(
            [tuned.speedups(untuned[kernel]) for kernel, tuned in outcome.tuned.items()]
        ):
            self._terminal.result(plain(means))
        if any(each.offered for each in (outcome.tuned | outcome.tables).values()):
            command = f"tileport accept {shlex.quote(str(self._root))}"
            self._terminal.result(
                plain(f"The Rust is unchanged. Take the diffs with `{command}`, or in the workbench.")
            )

    def _report(self, status: KernelStatus) -> Report:
        """An operator is unsafe where its kernel is, which says so itself."""
        is_unsafe = status.verdict == "passed" and not status.report.safe
        if (
            self._must_be_safe
            and is_unsafe
            and not (isinstance(status, OperatorStatus) or status.is_incidental)
        ):
            return replace(status.report, verdict="unsupported", message=_NOT_SAFE)
        return status.report


def _tally(reports: Sequence[Report]) -> str:
    counts = Counter(report.verdict for report in reports)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in PRECEDENCE if counts[verdict])


def _evidence(status: KernelStatus, report: Report) -> str:
    kind = "operator" if isinstance(status, OperatorStatus) else ""
    if report.evidence is None:
        return f"  ({kind})" if kind else ""
    notes = [check for check in ("cpu", "gpu", "launcher") if report.checks[check] == "passed"]
    notes += ["same data flow"] if report.ir == "same" else []
    if (timing := report.timing) and report.speedup:
        noise = ", within the noise" if timing.inconclusive else ""
        times = f"Python {timing.python_ms:.4g} ms, Rust {timing.rust_ms:.4g} ms"
        notes.append(f"{times}: {report.speedup:.2f}x{noise}")
    return f"  ({'; '.join(filter(None, (kind, report.evidence, ', '.join(notes))))})"
