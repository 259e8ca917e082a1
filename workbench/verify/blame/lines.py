"""Chooses the pair of lines that a failure is shown at."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from workbench.base.errors import Place
from workbench.base.rust_syntax import descendants, line_of, parse
from workbench.model.reports import NOT_WRITTEN, IrDifference, Mismatch, Parting
from workbench.verify.cpu_cases import CpuAnswer, FlowAnswer

# With more differing lines than this the port is a rewrite, and its data flow says little about one fault.
_FEW_LINES = 3
NO_STORE = "the port has no store to this array"
SKIPS_A_LOAD = "the port leaves out a load that the original makes"


def place_blame(
    finding: CpuAnswer, flow: FlowAnswer, rust: str, entry: str, line_map: Mapping[int, Place]
) -> CpuAnswer:
    """The values show which difference matters. The data flow also sees loops, grids and missing stores."""
    mismatch = finding.mismatch
    parting = mismatch.parting if mismatch else None
    parting = parting or Parting(finding.python_place, finding.rust_line, finding.message)
    start = entry_line(entry, rust)
    store_lines = {line for line, place in line_map.items() if place == finding.python_place}
    if mismatch and store_lines and store_lines.isdisjoint(finding.port_lines):
        parting = Parting(finding.python_place, None, "the port lacks this store")
    elif cause := _cause(parting, flow, mismatch):
        line = line_with(f'"{entry}"', rust) if cause.kind == "grid" else cause.rust_line
        parting = Parting(cause.python_place, line, cause.message)
    elif parting.note == SKIPS_A_LOAD:
        # After a rewrite, only the values show that a loop runs too few rounds.
        line = rust_line_of(parting.python_place, line_map, start)
        parting = replace(parting, rust_line=_loop_around(line, rust) or line or parting.rust_line)
    # The line map gives the Python line of a Rust line exactly, which a search of values cannot.
    place = line_map.get(parting.rust_line or 0, parting.python_place)
    line = parting.rust_line or _last_in_function(
        store_lines if place == finding.python_place else (), rust, start
    )
    line = line or rust_line_of(place, line_map, start)
    if mismatch:
        mismatch = replace(mismatch, parting=Parting(place, line, parting.note))
    return replace(finding, mismatch=mismatch, python_place=place, rust_line=line)


def entry_line(entry: str, rust: str) -> int:
    return min(filter(None, (line_with(f"fn {entry}{sign}", rust) for sign in "<(")), default=0)


def _cause(parting: Parting, flow: FlowAnswer, mismatch: Mismatch | None) -> IrDifference | None:
    """The difference in data flow that says more than the values did, if there is one."""
    differences = [each for each in flow.differences if each.kind not in ("hint", "token")]
    grids = [each for each in differences if each.kind == "grid"]
    if (
        grids
        and mismatch
        and NOT_WRITTEN in (mismatch.expected, mismatch.actual)
        and parting.note != NO_STORE
    ):
        return grids[0]
    is_rewrite = flow.result == "unknown" or len({each.rust_line for each in differences}) > _FEW_LINES
    if parting.note == NO_STORE or is_rewrite:
        return None
    # An access that differs may only follow from a value that does.
    differences = [each for each in differences if each.kind != "memory"] or differences
    if parting.rust_line and parting.rust_line in [each.rust_line for each in differences]:
        return None
    return min(differences, key=lambda each: each.python_place != parting.python_place, default=None)


def _spans(rust: str, kinds: Collection[str]) -> list[range]:
    """The lines of each such piece of syntax, outer ones first."""
    nodes = (node for node in descendants(parse(rust)) if node.type in kinds)
    return [range(line_of(node), node.end_point[0] + 2) for node in nodes]


def _loop_around(line: int | None, rust: str) -> int | None:
    loops = _spans(rust, ("for_expression", "while_expression"))
    return max((loop.start for loop in loops if line in loop), default=None)


def statement_start(line: int | None, rust: str) -> int | None:
    statements = _spans(rust, ("let_declaration", "expression_statement")) if line else ()
    return max((statement.start for statement in statements if line in statement), default=line)


def _last_in_function(lines: Collection[int], rust: str, start: int) -> int | None:
    """A safe port may begin with lines that belong to a store at its end."""
    function = next((span for span in _spans(rust, ("function_item",)) if start in span), ())
    return max((line for line in lines if line in function), default=None)


def rust_line_of(place: Place | None, line_map: Mapping[int, Place], start: int = 0) -> int | None:
    """The last line of the place's first port from line `start` on: a file may have several entries."""
    lines = sorted(
        (line for line, mapped in line_map.items() if mapped == place), key=lambda n: (n < start, n)
    )
    return next((line for line in lines if line + 1 not in lines), None)


def line_with(text: str, rust: str) -> int | None:
    return rust.count("\n", 0, rust.index(text)) + 1 if text in rust else None
