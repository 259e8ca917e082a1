"""Device times as bars with their intervals: the last measurement of each form of each kernel."""

from collections.abc import Iterable

from screens.text.labels import short_name
from screens.text.rows import Piece, Row, heading, paragraph, row
from workbench.workspace.records import Speed
from workbench.workspace.status import KernelStatus

_BESIDE_A_BAR = 46


def timing_rows(statuses: Iterable[KernelStatus], width: int) -> list[Row]:
    rows = [each for status in statuses for each in _kernel(status, width)]
    if not rows:
        return paragraph(
            "Nothing has been timed. b times this kernel if there is a GPU, and S both of its forms.\n"
            "Without one, `tileport bundle` takes the work to a host that has one.",
            "dim",
        )
    return [*rows, row(("█ below the 95% interval   ▒ inside it   ┃ the median", "dim"))]


def measured(speed: Speed | None, status: KernelStatus) -> list[Piece]:
    """The speed over Python's, and what it was measured on."""
    if speed is None:
        return [("not timed", "dim")]
    timing = speed.timing
    interval = " ({:.2f} to {:.2f})".format(*timing.speedup_interval) if timing.speedup_interval else ""
    noise = ", within the noise" if timing.inconclusive else ""
    if speed.source != status.basis.source:
        about = ("  of an older source", "warn")
    else:
        about = ("  this Rust", "accent") if speed == status.speed else ("  other Rust", "dim")
    return [(f"{speed.speedup:.2f}x", "bold"), interval + noise, about]


def _kernel(status: KernelStatus, width: int) -> list[Row]:
    safe, literal = status.speeds.safe, status.speeds.literal
    forms = {name: speed for name, speed in (("safe", safe), ("literal", literal)) if speed}
    if not forms:
        return []
    longest = max(interval[1] for speed in forms.values() for _, _, interval in _sides(speed))
    cells_per_ms = max(10, width - _BESIDE_A_BAR) / (longest or 1.0)
    rows, told = [heading(short_name(status.kernel))], None
    for name, speed in forms.items():
        if (speed.device, speed.launch) != told:
            told = speed.device, speed.launch
            rows.append(row((f"  {speed.device}, launch {speed.timing.index}: {speed.launch}", "dim")))
        rows.append(row(f"  {name:<9}", *measured(speed, status)))
        for side, time, (low, high) in _sides(speed):
            figures = f" {time:.4g} ms" + (f" ({low:.4g} to {high:.4g})" if low < high else "")
            bar = _bar(low, time, high, cells_per_ms, "accent" if side == "Rust" else "dim")
            rows.append(row(f"    {side:<7}", *bar, figures))
    return [*rows, *([row(f"  {_cost(safe, literal)}")] if safe and literal else []), Row()]


def _sides(speed: Speed) -> list[tuple[str, float, tuple[float, float]]]:
    timing = speed.timing
    return [
        ("Python", timing.python_ms, timing.python_interval or (timing.python_ms,) * 2),
        ("Rust", timing.rust_ms, timing.rust_interval or (timing.rust_ms,) * 2),
    ]


def _cost(safe: Speed, literal: Speed) -> str:
    """Each is taken relative to the Python beside it, since the GPU's load may have differed."""
    if (safe.source, safe.device, safe.launch) != (literal.source, literal.device, literal.launch):
        return "The two were not measured alike; S times both."
    ours, theirs = (each.timing.speedup_interval or (each.speedup,) * 2 for each in (safe, literal))
    if ours[0] <= theirs[1] and theirs[0] <= ours[1]:
        return "The two forms are within the noise of each other."
    extra = literal.speedup / safe.speedup - 1
    more = "more" if extra > 0 else "less"
    return f"The safe form takes {abs(extra):.1%} {more} time than the literal one."


def _bar(low: float, median: float, high: float, cells_per_ms: float, style: str) -> list[Piece]:
    start, middle, stop = (round(value * cells_per_ms) for value in (low, median, high))
    return [("█" * start + "▒" * (middle - start), style), ("┃", "bold"), ("▒" * (stop - middle), style)]
