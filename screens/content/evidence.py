"""The views of a verdict's evidence: the error map, and both sides' Tile IR."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import groupby, zip_longest

from screens.content.output import Jump, data_flow_row, difference_rows
from screens.rows import Row, fitted, heading, plain, row, wrap
from workbench.verify.compare import LEGEND
from workbench.verify.render import launch_name, mismatch_headline
from workbench.verify.report import Mismatch, Report

Pair = tuple[str, str, bool]
"""A line of each side, and whether they are the same operation on the same types."""

# A safe port computes other indices than the Python, which would bury the rest.
IR_DETAILS = ("floats, accesses and control flow", "also integers and addresses", "everything")

_LONG_LISTING = 2000
_PARAMETERS = re.compile(r"(entry @\S+?)\([^()]*\)")
_OPERATION = re.compile(r"\s*%[^=]* = (\w+)")
_BOOKKEEPING = re.compile(r"constant|assume|make_token|join_tokens|reshape|broadcast|make_\w+_view")
_STRUCTURE = re.compile(r"for$|if$|loop|load|store|atomic|reduce|scan")
_FLOAT_TILE = re.compile(r"tile<(\d+x)*[bt]?f\d")
_CELL_STYLES = {"#": "bad-badge", "x": "warn-badge", ".": "good"}


def error_map_rows(report: Report) -> list[Row]:
    rows: list[Row] = []
    for launch in (*report.launches, *report.derived):
        if launch.mismatch:
            rows += [heading(f"{launch_name(launch)}: {mismatch_headline(launch.mismatch)}")]
            rows += [*_mismatch(launch.mismatch), Row()]
    return rows or [row((f"No numbers are known to differ; the verdict is {report.verdict}.", "dim"))]


def _mismatch(found: Mismatch) -> list[Row]:
    rows = [
        row((found.launch, "dim")),
        row(
            f"worst: {found.array}{list(found.worst)} is ",
            (found.actual, "bad"),
            " in Rust and ",
            (found.expected, "good"),
            f" in Python (allowed error {found.allowed})",
        ),
    ]
    if parting := found.parting:
        target = Jump(parting.rust_line, parting.python_place)
        rows.append(row(f"first parting: {parting.note}", ("  ↵ go there", "accent"), target=target))
    if found.picture:
        rows += [Row(), row(f"{found.array}{list(found.shape)}", (f"  {LEGEND}", "dim"))]
    for line in found.picture:
        runs = (("".join(cells), _CELL_STYLES.get(cell, "")) for cell, cells in groupby(line))
        rows.append(row(("│", "dim"), *runs, ("│", "dim")))
    return rows


def align(python: str, rust: str, detail: str) -> list[Pair]:
    """`detail` is one of IR_DETAILS."""
    if detail != IR_DETAILS[2]:
        python, rust = (_PARAMETERS.sub(r"\1(…)", text) for text in (python, rust))
    sides = (plain(text).rstrip().split("\n") for text in (python, rust))
    left, right = ([line for line in side if _is_shown(line, detail)] for side in sides)
    shapes = [[re.sub(r"[%@][\w.#$-]+", "%", line).strip() for line in side] for side in (left, right)]
    pairs: list[Pair] = []
    matcher = SequenceMatcher(None, shapes[0], shapes[1], autojunk=len(right) > _LONG_LISTING)
    for kind, start, stop, other_start, other_stop in matcher.get_opcodes():
        both = zip_longest(left[start:stop], right[other_start:other_stop], fillvalue="")
        pairs += [(ours, theirs, kind == "equal") for ours, theirs in both]
    return pairs


def _is_shown(line: str, detail: str) -> bool:
    if detail == IR_DETAILS[2] or not (operation := _OPERATION.match(line)):
        return True
    if _BOOKKEEPING.fullmatch(operation[1]):
        return False
    return detail == IR_DETAILS[1] or bool(_STRUCTURE.match(operation[1]) or _FLOAT_TILE.search(line))


def ir_rows(report: Report, pairs: Iterable[Pair], width: int) -> list[Row]:
    half = (width - 3) // 2
    rows = [data_flow_row(report), row(("  ≠ compares the text alone, apart from names", "dim")), Row()]
    rows += [row((fitted("Python", half), "heading"), (" │ ", "dim"), ("Rust", "heading"))]
    for python, rust, same in pairs:
        sides = [
            [" " * indent + text[start:stop] for start, stop, indent in wrap(text, half)]
            for text in (python, rust)
        ]
        for number, (left, right) in enumerate(zip_longest(*sides, fillvalue="")):
            style = "dim" if same else ""
            rows.append(
                row(
                    (fitted(left, half), style),
                    (" │ ", "dim") if same or number else (" ≠ ", "warn"),
                    (right, style),
                )
            )
    if differences := difference_rows(report.ir_differences):
        rows += [Row(), heading("Where the data flows part"), *differences]
    return rows
