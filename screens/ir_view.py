"""The original's Tile IR beside the port's."""

from itertools import cycle
from typing import ClassVar

from textual.binding import Binding, BindingType

from screens.content.evidence import IR_DETAILS, Pair, align, ir_rows
from screens.dialogs import View
from screens.engine import Engine
from screens.rows import Row, paragraph, row
from workbench.errors import TileportError
from workbench.jobs import Job
from workbench.workspace.listings import ir_listings
from workbench.workspace.status import KernelStatus


class IrView(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "launch(1)", id="ir.next", priority=True),
        Binding("p", "launch(-1)", id="ir.previous", priority=True),
        Binding("w", "detail", id="ir.whole", priority=True),
    ]

    def __init__(self, engine: Engine, status: KernelStatus) -> None:
        super().__init__(
            "Tile IR",
            self._rows,
            [("n", "next launch"), ("p", "previous"), ("w", "more detail")],
        )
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
