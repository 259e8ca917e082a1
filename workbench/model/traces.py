"""Where the traces of an operator's Python and of its Rust part, ready to be shown side by side."""

from dataclasses import dataclass

from workbench.base.errors import Place


@dataclass(frozen=True)
class TraceRow:
    """One event in words. A row of the Python has a `place`, and one of the Rust a `rust_line`, if known."""

    text: str
    place: Place | None = None
    rust_line: int | None = None


@dataclass(frozen=True)
class TraceDifference:
    """The first difference on the call that `call` describes. `message` says it in plain words.

    `python_at` and `rust_at` index the rows at which it shows. The two lines are those to look at.
    """

    call: str
    message: str
    python_place: Place | None
    rust_line: int | None
    python_rows: tuple[TraceRow, ...]
    rust_rows: tuple[TraceRow, ...]
    python_at: int
    rust_at: int
