"""Chooses the pair of lines that a failure is shown at."""

from collections.abc import Mapping
from dataclasses import replace

from workbench.errors import Place
from workbench.verify.cases import Finding, Flow
from workbench.verify.report import Parting

# With more differing lines than this the port is a rewrite, and its data flow says little about one fault.
_FEW_LINES = 3
NO_STORE = "the port has no store to this array"


def place_blame(finding: Finding, flow: Flow, rust: str, line_map: Mapping[int, Place]) -> Finding:
    """The values show which difference matters. The data flow also sees loops, grids and missing stores."""
    mismatch = finding.mismatch
    parting = mismatch.parting if mismatch else None
    parting = parting or Parting(finding.python_place, finding.rust_line, finding.message)
    differences = [each for each in flow.differences if each.kind not in ("hint", "token")]
    if parting.note == NO_STORE:
        differences = []
    lines = {each.rust_line for each in differences}
    if (
        differences
        and len(lines) <= _FEW_LINES
        and (parting.rust_line is None or parting.rust_line not in lines)
    ):
        first = next(
            (each for each in differences if each.python_place == parting.python_place), differences[0]
        )
        line = line_with("Launch::new", rust) if first.kind == "grid" else first.rust_line
        parting = Parting(first.python_place, line, first.message)
    # The line map gives the Python line of a Rust line exactly, which a search of values cannot.
    place = line_map.get(parting.rust_line or 0, parting.python_place)
    line = parting.rust_line or rust_line_of(place, line_map)
    if mismatch:
        mismatch = replace(mismatch, parting=Parting(place, line, parting.note))
    return replace(finding, mismatch=mismatch, python_place=place, rust_line=line)


def rust_line_of(place: Place | None, line_map: Mapping[int, Place]) -> int | None:
    return max((line for line, mapped in line_map.items() if mapped == place), default=None)


def line_with(text: str, rust: str) -> int | None:
    return rust.count("\n", 0, rust.index(text)) + 1 if text in rust else None
