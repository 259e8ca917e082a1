"""The error map: where the numbers of the two sides differ."""

from itertools import groupby

from screens.text.rows import Jump, Row, heading, row
from workbench.model.reports import Mismatch, Report
from workbench.runner.numbers.bounds import LEGEND
from workbench.verify.render import launch_name, mismatch_headline

_CELL_STYLES = {"#": "bad-badge", "x": "warn-badge", ".": "good"}


def error_map_rows(report: Report) -> list[Row]:
    rows: list[Row] = []
    for launch in (*report.launches, *report.derived):
        if launch.mismatch:
            rows += [heading(f"{launch_name(launch)}: {mismatch_headline(launch.mismatch)}")]
            rows += [*_mismatch(launch.mismatch), Row()]
    return rows or [row((f"No numbers are known to differ; the verdict is {report.verdict}.", "dim"))]


def _mismatch(found: Mismatch) -> list[Row]:
    values = (found.actual, "bad"), " in Rust and ", (found.expected, "good"), " in Python"
    worst = row(f"worst: {found.array}{list(found.worst)} is ", *values, f" (allowed error {found.allowed})")
    rows = [row((found.launch, "dim")), worst]
    if parting := found.parting:
        target = Jump(parting.rust_line, parting.python_place)
        rows.append(row(f"first parting: {parting.note}", ("  ↵ go there", "accent"), target=target))
    if found.picture:
        rows += [Row(), row(f"{found.array}{list(found.shape)}", (f"  {LEGEND}", "dim"))]
    for line in found.picture:
        runs = (("".join(cells), _CELL_STYLES.get(cell, "")) for cell, cells in groupby(line))
        rows.append(row(("│", "dim"), *runs, ("│", "dim")))
    return rows
