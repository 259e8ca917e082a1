"""Checking again, and the views of what the checks found."""

from screens.controllers.base import Controller
from screens.messages import GoToCode, GoToPane
from screens.text.rows import Row, heading, paragraph, row
from screens.text.traces import trace_rows
from screens.views.dialogs import FullView
from screens.views.error_map import error_map_rows
from screens.views.tile_ir import IrView
from workbench.session.interactive import AFRESH

_STYLES = {"information": "", "warning": "warn", "error": "bad"}


class EvidenceController(Controller):
    def check(self) -> None:
        if self.state.card and self.engine.live:
            self.engine.live.check(self.state.place.kernel, AFRESH)
            self.post(GoToPane("output"))

    def tile_ir(self) -> None:
        if self.state.card and self.state.card.is_operator:
            self.show(FullView("Traces", self._traces), lambda target: self.post(GoToCode(target)))
        elif self.state.status:
            self.show(IrView(self.engine, self.state.status), lambda target: self.post(GoToCode(target)))

    def _traces(self, width: int) -> list[Row]:
        report = self.state.status.report if self.state.status else None
        if not (report and (difference := report.difference)):
            verdict = report.verdict if report else "unchecked"
            return paragraph(f"The traces are not known to differ; the verdict is {verdict}.", "dim")
        said = [*paragraph(difference.message, "bad"), row((f"On the call {difference.call}", "dim"))]
        return [*said, Row(), *trace_rows(difference, width)]

    def error_map(self) -> None:
        def content(width: int) -> list[Row]:
            return error_map_rows(self.state.status.report) if self.state.status else []

        self.show(FullView("Error map", content), lambda target: self.post(GoToCode(target)))

    def problems(self) -> None:
        board = self.state.board
        rows = [*paragraph(board.toolchain_problem, "bad"), Row()] if board.toolchain_problem else []
        for notice in reversed(board.messages):
            text = paragraph(notice.text, _STYLES[notice.severity])
            rows += [heading(notice.kernel or notice.severity), *text, Row()]
        board.unread = 0
        self.show(FullView("Problems, newest first", lambda width: rows or [row(("None.", "dim"))]))
