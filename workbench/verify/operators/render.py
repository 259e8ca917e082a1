"""A difference with both traces as rows, and an operator's report as plain text."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from workbench.base.errors import Place
from workbench.model.experiments import Experiment, Trace
from workbench.model.operators import OperatorFacts
from workbench.model.reports import Report
from workbench.model.traces import TraceDifference, TraceRow
from workbench.toolchain.operators.recording import Recording
from workbench.verify.operators.paths import arrays_by_path, path_text
from workbench.verify.operators.trials import Outcome, Trials
from workbench.verify.operators.tried import Tried
from workbench.verify.operators.wording import EventWords, call_text, failure_text, refusal_text
from workbench.verify.render import evidence_lines, quote, render_mismatch, short_place

_ROWS_BEFORE, _ROWS_AFTER = 40, 10
_SHOWN_BEFORE = 6
_COLUMN = 56


def conditions_text(tried: Tried) -> str:
    """What the call's record does not say, as far as it was drawn."""
    experiment, kinds = tried.experiment, {change.kind for change in tried.draw.changes}
    usual = Experiment(experiment.call)
    parts = [f"on {experiment.arch}"] * (experiment.arch != usual.arch)
    parts += [f"with {experiment.sm_count} multiprocessors"] * (experiment.sm_count != usual.sm_count)
    events = tried.trace.events
    choices = [f"{each['choice']} of {each['count']}" for each in events if each["op"] == "choice"]
    parts += [f"tuned to configuration {', '.join(choices[:4])}"] * bool(choices and "choices" in kinds)
    reads = [str(each["value"]) for each in events if each["op"] == "read"]
    return ", ".join(parts + [f"reading {', '.join(reads[:6])} from the device"] * bool(reads))


def shown(outcome: Outcome, trials: Trials) -> TraceDifference:
    """For an outcome that has a parting."""
    assert outcome.rust and outcome.parting
    tried, parting, line_map = outcome.tried, outcome.parting, trials.line_map
    call, facts = tried.experiment.call, trials.study.facts
    names = {array.buffer: path_text(path) for path, array in reversed(arrays_by_path(call).items())}
    python_rows = _python_rows(tried.trace, EventWords(names, trials.study.kernels.parameters), facts)
    rust_rows = _rust_rows(outcome.rust, EventWords(names, trials.study.kernels.parameters))
    line = rust_rows[parting.rust_at if parting.rust_cause is None else parting.rust_cause].rust_line
    place = python_rows[parting.python_at if parting.python_cause is None else parting.python_cause].place
    if not place or place.file not in facts.files:
        place = line_map.get(line or 0, place)
    line = line or min((number for number, mapped in line_map.items() if mapped == place), default=None)
    python_window, python_at = _window(python_rows, parting.python_at)
    rust_window, rust_at = _window(rust_rows, parting.rust_at)
    described = "; ".join(filter(None, [call_text(call), conditions_text(tried)]))
    return TraceDifference(
        described, parting.message, place, line, python_window, rust_window, python_at, rust_at
    )


def _python_rows(trace: Trace, words: EventWords, facts: OperatorFacts) -> list[TraceRow]:
    rows = [TraceRow(words.event(each), Place(each["file"], each["line"])) for each in trace.events]
    if trace.failure:
        return [*rows, TraceRow(failure_text(trace.failure), trace.failure.place)]
    entry = facts.functions[facts.entry]
    own = range(entry.first_line, entry.first_line + entry.source.count("\n") + 1)
    last = max(
        (Place(*each) for each in trace.lines if each[0] == entry.file and each[1] in own), default=None
    )
    return [*rows, TraceRow(f"returns {words.value(trace.result)}", last)]


def _rust_rows(rust: Recording, words: EventWords) -> list[TraceRow]:
    rows = [TraceRow(words.event(each), rust_line=each["line"]) for each in rust.events]
    if rust.refusal:
        return [*rows, TraceRow(refusal_text(rust.refusal), rust_line=rust.refusal.line)]
    return [*rows, TraceRow(f"returns {words.value(rust.result)}")]


def _window(rows: Sequence[TraceRow], at: int) -> tuple[tuple[TraceRow, ...], int]:
    start = max(at - _ROWS_BEFORE, 0)
    return tuple(rows[start : at + _ROWS_AFTER]), at - start


def render_difference(
    difference: TraceDifference, rust: str = "", sources: Mapping[str, str] | None = None
) -> str:
    """With the Rust text and `KernelFacts.files`, the lines that are named are quoted too."""
    lines = [difference.message, f"  call: {difference.call}"]
    if place := difference.python_place:
        lines.append(f"  Python {short_place(place)}{quote((sources or {}).get(place.file), place.line)}")
    if difference.rust_line:
        lines.append(f"  Rust line {difference.rust_line}{quote(rust, difference.rust_line)}")
    lines.append(f"    {'Python':<{_COLUMN}}   Rust")
    sides = (difference.python_rows, difference.python_at), (difference.rust_rows, difference.rust_at)
    for back in range(min(max(at for _, at in sides), _SHOWN_BEFORE), -1, -1):
        cells = [_cell(rows[at - back]) if at >= back else [] for rows, at in sides]
        for number, (left, right) in enumerate(zip_longest(*cells, fillvalue="")):
            lines.append(f"  {' ' if back or number else '>'} {left:<{_COLUMN}} | {right}".rstrip())
    return "\n".join(lines)


def _cell(row: TraceRow) -> list[str]:
    line = row.place.line if row.place else row.rust_line
    return textwrap.wrap(row.text, _COLUMN, initial_indent=f"{line or '':>4} ", subsequent_indent=" " * 7)


def render_operator_report(report: Report, rust: str = "", sources: Mapping[str, str] | None = None) -> str:
    lines = [f"{report.kernel}: {report.verdict}", report.message, *evidence_lines(report)]
    lines += [
        f"call {each.index}: {each.verdict}" + f" ({each.message})" * bool(each.message)
        for each in report.launches
    ]
    lines += [render_difference(report.difference, rust, sources)] if report.difference else []
    lines += [render_mismatch(report.mismatch)] if report.mismatch else []
    lines += [
        found.detail for found in report.diagnostics if found.severity == "error" and found.channel != "cpu"
    ]
    for label, places in (("not ported", report.not_ported), ("reached by no call", report.not_run)):
        lines += [f"{label}: {', '.join(map(short_place, places))}"] if places else []
    lines += [f"warning: {warning}" for warning in report.warnings]
    return "\n".join(filter(None, lines))
