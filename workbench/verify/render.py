"""A report in plain words: the same text for the screen, the command line and the repair agent."""

from collections.abc import Mapping
from pathlib import PurePath

from workbench.base.errors import Place
from workbench.model.launches import Argument, ArraySpec, Launch
from workbench.model.reports import LaunchReport, Mismatch, Report
from workbench.runner.numbers.bounds import LEGEND

_LISTED_DIFFERENCES = 8


def describe_launch(launch: Launch) -> str:
    arguments = ", ".join(f"{name}={_argument(value)}" for name, value in launch.args.items())
    return f"grid {launch.grid}, {arguments}"


def _argument(value: Argument) -> str:
    if isinstance(value, ArraySpec):
        return f"{value.dtype}{list(value.shape)}"
    return f"[{', '.join(map(_argument, value))}]" if isinstance(value, tuple) else str(value)


def mismatch_headline(mismatch: Mismatch) -> str:
    return (
        f"{mismatch.array} differs on the {mismatch.device or 'GPU'} "
        f"in {mismatch.wrong:,} of {mismatch.compared:,} compared elements"
    )


def render_mismatch(mismatch: Mismatch, rust: str = "", sources: Mapping[str, str] | None = None) -> str:
    """With the Rust text and `KernelFacts.files`, the lines that are named are quoted too."""
    lines = [
        mismatch_headline(mismatch),
        f"  launch: {mismatch.launch}",
        f"  worst:  {mismatch.array}{list(mismatch.worst)} is {mismatch.actual} in Rust "
        f"and {mismatch.expected} in Python (allowed error {mismatch.allowed})",
    ]
    if mismatch.picture:
        lines.append(f"  where, in {mismatch.array}{list(mismatch.shape)} ({LEGEND}):")
        lines += [f"    |{row}|" for row in mismatch.picture]
    if parting := mismatch.parting:
        lines.append(f"  first parting: {parting.note}")
        if place := parting.python_place:
            lines.append(
                f"    Python {short_place(place)}{_quote((sources or {}).get(place.file), place.line)}"
            )
        if parting.rust_line:
            lines.append(f"    Rust line {parting.rust_line}{_quote(rust, parting.rust_line)}")
    return "\n".join(lines)


def render_report(report: Report, rust: str = "", sources: Mapping[str, str] | None = None) -> str:
    lines = [f"{report.kernel}: {report.verdict}"]
    lines += [report.message] if report.message else []
    lines.append("checks: " + ", ".join(f"{check} {state}" for check, state in report.checks.items()))
    lines += [launch_line(launch) for launch in report.launches]
    lines += [launch_line(launch) for launch in report.derived if launch.verdict != "passed"]
    if agreeing := sum(launch.verdict == "passed" for launch in report.derived):
        lines.append(f"derived launches and inputs: {agreeing} passed")
    if report.mismatch:
        lines.append(render_mismatch(report.mismatch, rust, sources))
    lines += [
        found.detail for found in report.diagnostics if found.severity == "error" and found.channel != "cpu"
    ]
    lines.append(f"data flow: {report.ir}")
    for difference in report.ir_differences[:_LISTED_DIFFERENCES]:
        places = [short_place(difference.python_place)] if difference.python_place else []
        places += [f"Rust line {difference.rust_line}"] if difference.rust_line else []
        lines.append(f"  {difference.message}" + (f" ({', '.join(places)})" if places else ""))
    for label, places_left in (("not ported", report.not_ported), ("reached by no launch", report.not_run)):
        if places_left:
            lines.append(f"{label}: {', '.join(map(short_place, places_left))}")
    if timing := report.timing:
        lines.append(f"launch {timing.index}: Python {timing.python_ms:.4g} ms, Rust {timing.rust_ms:.4g} ms")
    lines += [f"warning: {warning}" for warning in report.warnings]
    return "\n".join(filter(None, lines))


def launch_line(launch: LaunchReport) -> str:
    notes = [launch.message] if launch.message else []
    if launch.verdict == "passed":
        notes.append("bit-equal" if launch.bit_equal else "within the bound")
        notes += [f"{100 * launch.share:.2g}% of the output sampled"] if launch.sampled else []
    return f"{launch_name(launch)}: {launch.verdict}" + (f" ({'; '.join(notes)})" if notes else "")


def launch_name(launch: LaunchReport) -> str:
    return f"launch {launch.index}" + (f" with {launch.derivation}" if launch.derivation else "")


def short_place(place: Place) -> str:
    return str(Place(PurePath(place.file).name, place.line))


def _quote(text: str | None, number: int) -> str:
    lines = (text or "").split("\n")
    return f": {lines[number - 1].strip()}" if text and 0 < number <= len(lines) else ""
