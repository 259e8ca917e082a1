"""A report in plain words: the same text for the screen, the command line and the repair agent."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

from workbench.base.errors import Place
from workbench.model.facts import KernelFacts
from workbench.model.launches import Argument, ArraySpec, Launch, contiguous_strides
from workbench.model.reports import LaunchReport, Mismatch, Report
from workbench.runner.numbers.bounds import LEGEND
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.source.launch_records import launch_from_json

_LISTED_DIFFERENCES = 8
_NAMED_ARRAYS = 3


def describe_launch(launch: Launch) -> str:
    arguments = ", ".join(f"{name}={_argument(value)}" for name, value in launch.args.items())
    return f"grid {launch.grid}, {arguments}"


def describe_change(base: Launch, launch: Launch, contents: str) -> str:
    """How a drawn launch differs from the given one that it came from. `contents` tells of its data."""
    old, new = named_arrays(base), named_arrays(launch)
    pairs = [(name, old.get(name, spec), spec) for name, spec in new.items()]
    unlike = [(name, now) for name, was, now in pairs if (was.dtype, was.shape) != (now.dtype, now.shape)]
    parts = [f"{name}={_argument(spec)}" for name, spec in unlike]
    numbers = ((name, value) for name, value in launch.args.items() if isinstance(value, int | float))
    parts[_NAMED_ARRAYS:] = [f"{len(parts) - _NAMED_ARRAYS} more such arrays"] * (len(parts) > _NAMED_ARRAYS)
    parts += [
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in numbers
        if repr(value) != repr(base.args[name])
    ]
    if laid := [name for name, was, now in pairs if _layout(now) and _layout(was) != _layout(now)]:
        parts.append(f"other strides or offsets for {', '.join(laid)}")
    if launch.grid != base.grid:
        parts.append(f"the grid {launch.grid}")
    return ", ".join([*parts, *filter(None, [contents])]) or "other contents or memory"


def describe_scope(facts: KernelFacts, launches: Sequence[Launch], free: Collection[str] = ()) -> str:
    """The element types, constants and strides that these launches have between them.

    The constants that were `free` in a proof are named as such.
    """
    specs = [(name.partition("[")[0], spec) for each in launches for name, spec in named_arrays(each).items()]
    alike: dict[str, list[str]] = {}
    for name in dict(specs):
        alike.setdefault(", ".join(sorted({spec.dtype for n, spec in specs if n == name})), []).append(name)
    parts = [f"{', '.join(names)} of {types}" for types, names in alike.items()]
    for name in (each.name for each in facts.parameters if each.constant):
        values = sorted({value for each in launches if isinstance(value := each.args[name], int | float)})
        parts.append(f"{name} = {', '.join(f'{n:.4g}' if isinstance(n, float) else str(n) for n in values)}")
    if freed := [each.name for each in facts.parameters if each.name in free]:
        parts.append(f"also with {', '.join(freed)} passed at run time")
    strided = {name for name, spec in specs if spec.strides != contiguous_strides(spec.shape)}
    names = [name for name in dict(specs) if name in strided]
    which = "every array" if len(names) == len(dict(specs)) else ", ".join(names)
    return "; ".join([*parts, f"contiguous and other strides for {which}" if names else "contiguous arrays"])


def describe_extents(launches: Sequence[Launch]) -> str:
    """The least and the most along each axis, such as `extents of 1 to 40 by 8 to 4,096 for x, out`."""
    axes: dict[str, dict[int, list[int]]] = {}
    for name, spec in (item for each in launches for item in named_arrays(each).items()):
        for axis, extent in enumerate(spec.shape):
            axes.setdefault(name.partition("[")[0], {}).setdefault(axis, []).append(extent)
    alike: dict[str, list[str]] = {}
    for name, extents in axes.items():
        ends = (dict.fromkeys(f"{end(each):,}" for end in (min, max)) for each in extents.values())
        alike.setdefault(" by ".join(map(" to ".join, ends)), []).append(name)
    parts = [f"{ranges} for {', '.join(names)}" for ranges, names in alike.items()]
    return f"extents of {' and '.join(parts)}" if parts else "no extents"


def describe_doubt(launch: Launch, was_run: bool) -> str:
    """The solver's example against a port that has passed."""
    outcome = (
        "a run there shows no difference"
        if was_run
        else "that launch is undefined in Python, declined, or too slow to run"
    )
    return f"the solver's doubt is at {describe_launch(launch)}; {outcome}"


def data_flow_meaning(report: Report) -> str:
    if report.ir != "differs":
        return "so equal for all inputs of these launches' kind" if report.ir == "same" else ""
    cause = "a safe port always computes other indices" if report.safe else ""
    weight = "some of these may be the mistake" if report.verdict == "failed" else "it decides nothing"
    weight = "the proof shows that the results are equal" if report.evidence == "proved" else weight
    return "; ".join(filter(None, [cause, weight]))


def evidence_lines(report: Report) -> list[str]:
    obstacle = report.proof.obstacle
    return [report.claim, *([f"not proved: {obstacle.message}"] if obstacle else [])] if report.claim else []


def describe_witness(record: Mapping[str, object]) -> str:
    launch = launch_from_json(record)
    layouts = [f"{name} has{_layout(spec)}" for name, spec in named_arrays(launch).items() if _layout(spec)]
    return "; ".join([f"witness: {describe_launch(launch)}", *layouts])


def _layout(spec: ArraySpec) -> str:
    strides = f" strides {list(spec.strides)}" * (spec.strides != contiguous_strides(spec.shape))
    return strides + f" offset {spec.offset}" * bool(spec.offset)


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
                f"    Python {short_place(place)}{quote((sources or {}).get(place.file), place.line)}"
            )
        if parting.rust_line:
            lines.append(f"    Rust line {parting.rust_line}{quote(rust, parting.rust_line)}")
    return "\n".join(lines)


def render_report(report: Report, rust: str = "", sources: Mapping[str, str] | None = None) -> str:
    lines = [f"{report.kernel}: {report.verdict}"]
    lines += [report.message] if report.message else []
    lines += evidence_lines(report)
    lines.append("checks: " + ", ".join(f"{check} {state}" for check, state in report.checks.items()))
    lines += [launch_line(launch) for launch in report.launches]
    lines += [launch_line(launch) for launch in report.derived if launch.verdict != "passed"]
    if report.derived_passed:
        lines.append(f"derived launches and inputs: {report.derived_passed} passed")
    if report.mismatch:
        lines.append(render_mismatch(report.mismatch, rust, sources))
    lines += [describe_witness(report.witness)] if report.witness else []
    lines += [
        found.detail for found in report.diagnostics if found.severity == "error" and found.channel != "cpu"
    ]
    meaning = data_flow_meaning(report)
    lines.append(f"data flow: {report.ir}" + f" ({meaning})" * bool(meaning))
    # A proof makes them moot, but a hint bears on speed.
    differences = [
        each for each in report.ir_differences if each.kind == "hint" or report.evidence != "proved"
    ]
    for difference in differences[:_LISTED_DIFFERENCES]:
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


def quote(text: str | None, number: int) -> str:
    lines = (text or "").split("\n")
    return f": {lines[number - 1].strip()}" if text and 0 < number <= len(lines) else ""
