"""The output pane: what the tools say as they run, and the verdict once it is in."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from screens.messages import GoToCode
from screens.state import ScreenState
from screens.text.labels import STATES, gauge
from screens.text.rows import Jump, Piece, Row, heading, paragraph, row
from screens.text.traces import trace_rows
from screens.widgets.line_list import LineList
from workbench.base.jobs import Diagnostic, Output
from workbench.model.plans import place_ranges
from workbench.session.activity import KEPT_LINES, Activity
from workbench.session.board import Card

if TYPE_CHECKING:
    from workbench.model.reports import IrDifference, Report
    from workbench.workspace.status import KernelStatus

_ONLY_FOUND = "It was only found beside its kernels, so it counts in no command until you take it up."
_REST_WAITS = "So far a quick check. c adds the large launches, and on a GPU the real launcher."


class OutputPane(LineList):
    """The pane of the tools' output and the verdict. A new verdict puts the cursor on its first error."""

    def __init__(self, state: ScreenState) -> None:
        super().__init__("output")
        self._board, self.when_chosen = state.board, self._open
        self.shown_finding: object = None
        self._card: Card | None = None

    def on_resize(self) -> None:
        if self._card and self._card.status and self._card.status.report.difference:
            self.renew(self._card)

    def renew(self, card: Card | None) -> None:
        self._card = card
        if card is None:
            nothing = "\n\n".join(notice.text for notice in self._board.messages) or "No kernel was found."
            self.show(paragraph(nothing, "warn") if self._board.opened else [])
            return
        finding = card.status.finding if card.status else None
        self.follow(output_rows(card, self.room), streaming=finding is None)
        if finding and finding is not self.shown_finding and finding != self.shown_finding:
            jumps = (index for index, each in enumerate(self.rows) if isinstance(each.target, Jump))
            self.go_to(0)
            self.go_to(0 if finding.report.verdict == "passed" else next(jumps, 0))
        self.shown_finding = finding

    def _open(self) -> None:
        if isinstance(self.target, Jump):
            self.screen.post_message(GoToCode(self.target))


def output_rows(card: Card, width: int) -> list[Row]:
    activity, status = card.activity, card.status
    if status and status.finding:
        log = _log(activity, without=status.report.diagnostics)
        # The verdict stands while the large launches, a timing or the tuner run.
        again = row((f"… {activity.label}  ", "accent"), *_gauge(activity))
        going_on = [again, *log[-1:], Row()] if activity.label and (log or activity.progress) else []
        is_partial = status.report.quick and status.verdict == "passed"
        if is_partial and not (card.is_operator or activity.label or card.queued):
            going_on = [row((_REST_WAITS, "accent")), Row()]
        report = _operator_report(status, width) if card.is_operator else _kernel_report(status)
        return [*going_on, *report, *([Row(), heading("Log"), *log] if log else [])]
    if activity.label:
        checks = _checks(activity.checks) or [(f"… {activity.label}  ", "accent")]
        return [*_log(activity), row(*checks), row(*_gauge(activity))]
    waiting = "Waiting for its turn." if card.queued or not status else "Not checked; c checks it."
    return [*_log(activity), row((waiting, "dim"))]


def _gauge(activity: Activity) -> list[Piece]:
    progress = activity.progress
    return gauge(progress) if progress and progress.done < progress.total else []


def _checks(states: dict[str, str]) -> list[Piece]:
    known = {check: STATES[state] for check, state in states.items() if check not in ("analyse", "generate")}
    return [(f"{state.sign} {check}  ", state.style) for check, state in known.items()]


def _verdict(status: "KernelStatus", reach: str, foreign: Sequence[str] = ()) -> list[Row]:
    """The verdict, the checks and what they said. The `foreign` checks are not for this kind of port."""
    report = status.report
    state = STATES[report.verdict]
    skipped = [check for check, result in report.checks.items() if result == "skipped"]
    ran: dict[str, str] = {check: result for check, result in report.checks.items() if check not in skipped}
    extent = f"  in {report.seconds:.1f} s" if report.seconds else ""
    rows = [row((f"{state}", state.style), (extent + reach * (report.verdict == "passed"), "dim"))]
    if ran:
        left = [check for check in skipped if check not in foreign]
        rows.append(row(*_checks(ran), (f"skipped: {', '.join(left)}" if left else "", "dim")))
    rows += paragraph(report.claim) if report.claim else []
    if report.claim and (obstacle := report.proof.obstacle):
        rows += paragraph(f"not proved: {obstacle.message}", "warn", target=_jump(obstacle))
    errors = [found for found in report.diagnostics if found.severity == "error"]
    if report.message and not any(found.message.rpartition(": ")[2] in report.message for found in errors):
        rows += paragraph(report.message, target=status.refused_place and Jump(None, status.refused_place))
    for found in sorted(report.diagnostics, key=lambda found: found.severity != "error"):
        rows += [Row(), *_diagnostic(found)]
    told = {found.message for found in report.diagnostics}
    return rows + [row((f"! {warning}", "warn")) for warning in report.warnings if warning not in told]


def _operator_report(status: "KernelStatus", width: int) -> list[Row]:
    report = status.report
    rows = _verdict(status, ", so far in a quick check" * report.quick, ("lower", "assemble", "launcher"))
    if status.is_incidental and report.verdict != "passed":
        rows += paragraph(_ONLY_FOUND, "dim")
    if difference := report.difference:
        rows += [
            Row(),
            row((f"On the call {difference.call}", "dim")),
            *trace_rows(difference, width, context=1),
        ]
        rows.append(row(("  i shows both traces whole", "dim")))
    rows += [Row()] if report.launches else []
    for call in report.launches:
        sign, word, style = STATES[call.verdict]
        said = f" ({call.message})" if call.message and call.message not in report.message else ""
        rows.append(row((f"{sign} ", style), f"call {call.index}: {word}{said}"))
    return rows + _gaps(report, "call")


def _kernel_report(status: "KernelStatus") -> list[Row]:
    from workbench.verify.render import launch_line, launch_name  # not needed for the first paint

    report = status.report
    reach = f", with {report.derived_passed} derived launches and inputs"
    rows = _verdict(status, ", so far on the small given launches alone" if report.is_first_look else reach)
    rows += [Row()] if report.launches else []
    failing = [each for each in report.derived if each.verdict not in ("passed", "unsupported")]
    for launch in (*report.launches, *failing):
        sign, _, style = STATES[launch.verdict]
        rows.append(row((f"{sign} ", style), launch_line(launch)))
    if refused := [each for each in report.derived if each.verdict == "unsupported"]:
        rows.append(row(("  derived launches that the port does not cover:", "dim")))
        rows += [row((f"    {launch_name(each)}: {each.message}", "dim")) for each in refused]
    rows += _gaps(report, "launch")
    if not report.launches:
        return rows
    # Those of a safe port are many, and about indices; a proof makes any moot. A hint bears on speed.
    is_brief = report.evidence == "proved" or (report.safe and report.verdict == "passed")
    shown = [each for each in report.ir_differences if each.kind == "hint" or not is_brief]
    rows += [*[data_flow_row(report)] * (report.evidence != "proved"), *difference_rows(shown)]
    if len(shown) < len(report.ir_differences):
        rows.append(row(("  i shows both sides' Tile IR", "dim")))
    return rows


def _gaps(report: "Report", example: str) -> list[Row]:
    """With the times, if there are any."""
    rows = []
    for label, places in (("not ported", report.not_ported), (f"reached by no {example}", report.not_run)):
        if places:
            rows.append(row((f"  {label}: ", "warn"), place_ranges(places), target=Jump(None, places[0])))
    if timing := report.timing:
        times = f"  Python {timing.python_ms:.4g} ms, Rust {timing.rust_ms:.4g} ms"
        rows.append(row(times, ("  t shows more", "dim")))
    return rows


def data_flow_row(report: "Report") -> Row:
    from workbench.verify.render import data_flow_meaning  # not needed for the first paint

    meaning = data_flow_meaning(report)
    return row(("  data flow: ", "dim"), report.ir, (f" ({meaning})" if meaning else "", "dim"))


def difference_rows(differences: Sequence["IrDifference"]) -> list[Row]:
    rows: dict[str, Row] = {}
    for found in differences:
        target = _jump(found)
        line = row((f"    {found.message}", "dim"), _link(target), target=target)
        rows.setdefault(line.text, line)
    return list(rows.values())


def _jump(found: "Diagnostic | IrDifference") -> Jump | None:
    return Jump(found.rust_line, found.python_place) if found.rust_line or found.python_place else None


def _link(target: Jump | None) -> Piece:
    if target and target.rust_line:
        return f"  ↵ Rust line {target.rust_line}", "accent"
    return (f"  ↵ Python line {target.python_place.line}", "accent") if target and target.python_place else ""


def _log(activity: Activity, without: tuple[Diagnostic, ...] = ()) -> list[Row]:
    rows = []
    if activity.dropped:
        rows.append(row((f"{activity.dropped:,} earlier lines are in {activity.log}", "dim")))
    for line in activity.lines:
        if isinstance(line, Output):
            rows.append(_output(line.channel, line.text))
        elif line not in without:
            rows += _diagnostic(line)
    return rows


@lru_cache(maxsize=2 * KEPT_LINES)
def _output(channel: str, text: str) -> Row:
    return row((f"{channel:<8} ", "dim"), text)


def _diagnostic(found: Diagnostic) -> list[Row]:
    target = _jump(found)
    sign, style = ("✗", "bad") if found.severity == "error" else ("!", "warn")
    head, *rest = (found.detail or found.message).rstrip().split("\n")
    # rustc's own headline has the code in another place.
    if re.sub(r"^\[E\d+\] ", "", found.message).partition("\n")[0] not in head:
        head, rest = found.message, rest if head in found.message else [head, *rest]
    title = row((f"{sign} {found.channel}: {head}", style), _link(target), target=target)
    return [title, *(row("  ", line, target=target) for line in rest)]
