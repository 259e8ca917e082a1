"""A report cut down to what a model needs: the first few errors, each with its line."""

from collections.abc import Mapping
from dataclasses import replace

from workbench.base.jobs import Diagnostic
from workbench.model.reports import LaunchReport, Report
from workbench.verify.operators.render import render_operator_report
from workbench.verify.render import render_report

_LAUNCHES = 3
_DETAIL_LINES = 24
_LINE_LENGTH = 400


def render_findings(
    report: Report, rust: str, sources: Mapping[str, str], most_errors: int, is_operator: bool = False
) -> str:
    errors = {
        (found.message, found.rust_line): found for found in report.diagnostics if found.severity == "error"
    }
    shown = tuple(_trimmed(found, rust) for found in list(errors.values())[:most_errors])
    brief = replace(
        report,
        diagnostics=shown,
        launches=_informative(report.launches, report.message),
        derived=_informative(report.derived, report.message),
    )
    render = render_operator_report if is_operator else render_report
    lines = [line[:_LINE_LENGTH] for line in render(brief, rust, sources).split("\n")]
    if len(errors) > most_errors:
        lines.append(f"({len(errors) - most_errors} more errors are left out)")
    return "\n".join(lines)


def _informative(launches: tuple[LaunchReport, ...], said: str) -> tuple[LaunchReport, ...]:
    """Which launches pass is a clue, but one message many times over is not."""
    worst_first = sorted(launches, key=lambda launch: (launch.mismatch is None, launch.verdict == "passed"))
    distinct = {
        launch.message: launch
        for launch in reversed(worst_first)
        if launch.mismatch or not launch.message or launch.message not in said
    }
    return tuple(sorted(distinct.values(), key=worst_first.index)[:_LAUNCHES])


def _trimmed(found: Diagnostic, rust: str) -> Diagnostic:
    detail = (found.detail or found.message).strip().split("\n")[:_DETAIL_LINES]
    lines = rust.split("\n")
    if found.rust_line and found.rust_line <= len(lines):
        quoted = lines[found.rust_line - 1].strip()
        if not any(quoted in line for line in detail):
            detail.append(f"at line {found.rust_line}: {quoted}")
    return replace(found, detail="\n".join(detail))
