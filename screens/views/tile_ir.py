"""The original's Tile IR beside the port's."""

from collections.abc import Iterable
from itertools import cycle, zip_longest
from typing import ClassVar

from textual.binding import Binding, BindingType

from screens.engine import Engine
from screens.panes.output import data_flow_row, difference_rows
from screens.text.rows import Row, fitted, heading, paragraph, row, wrap
from screens.views.dialogs import FullView
from workbench.base.errors import TileportError
from workbench.base.jobs import Job
from workbench.model.reports import Report
from workbench.pipeline.ir_listings import IR_DETAILS, Pair, align, ir_listings
from workbench.workspace.status import KernelStatus


class IrView(FullView):
    """The Tile IR of both sides, for one launch at a time."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "launch(1)", "next launch", id="ir.next", priority=True),
        Binding("p", "launch(-1)", "previous", id="ir.previous", priority=True),
        Binding("w", "detail", "more detail", id="ir.whole", priority=True),
    ]

    def __init__(self, engine: Engine, status: KernelStatus) -> None:
        super().__init__("Tile IR", self._rows)
        self._engine, self._status = engine, status
        self._index = 0
        self._details = cycle(IR_DETAILS)
        self._detail = next(self._details)
        self._note = "Compiling both sides…"
        self._pairs: list[Pair] = []
        self._job = Job()

    def on_mount(self) -> None:
        self.action_launch(0)

    def on_unmount(self) -> None:
        self._job.cancel()

    def action_detail(self) -> None:
        self._detail = next(self._details)
        self.action_launch(0)

    def action_launch(self, step: int) -> None:
        self._job.cancel()
        self._job = job = Job()
        self._index = index = self._index + step

        def compile_both() -> tuple[str, str, list[Pair]]:
            try:
                found = ir_listings(self._engine.workspace, self._status, index, job)
            except TileportError as error:
                return "Tile IR", str(error), []
            title = f"Tile IR of launch {found.index} (0 to {found.count - 1}): {self._detail}"
            return title, found.launch, align(found.python, found.rust, self._detail)

        def show(result: tuple[str, str, list[Pair]]) -> None:
            if not job.stop.is_set():
                self.heading, self._note, self._pairs = result
                self.renew()

        self._engine.aside(compile_both, show)

    def _rows(self, width: int) -> list[Row]:
        if not self._pairs:
            return paragraph(self._note, "dim")
        return [row((self._note, "dim")), *ir_rows(self._status.report, self._pairs, width)]


def ir_rows(report: Report, pairs: Iterable[Pair], width: int) -> list[Row]:
    half = (width - 3) // 2
    rows = [data_flow_row(report), row(("  ≠ compares the text alone, apart from names", "dim")), Row()]
    rows += [row((fitted("Python", half), "heading"), (" │ ", "dim"), ("Rust", "heading"))]
    for python, rust, same in pairs:
        sides = ([" " * pad + side[i:j] for i, j, pad in wrap(side, half)] for side in (python, rust))
        for number, (left, right) in enumerate(zip_longest(*sides, fillvalue="")):
            style = "dim" if same else ""
            middle = (" │ ", "dim") if same or number else (" ≠ ", "warn")
            rows.append(row((fitted(left, half), style), middle, (right, style)))
    if differences := difference_rows(report.ir_differences):
        rows += [Row(), heading("Where the data flows part"), *differences]
    return rows
