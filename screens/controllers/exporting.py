"""Exporting the approved ports from the screen."""

import os
from functools import partial
from pathlib import Path

from screens.controllers.base import Controller
from screens.text.labels import short_name
from screens.text.plan_rows import prose
from screens.text.rows import Row, heading, paragraph, row
from screens.views.dialogs import FullView, PromptDialog
from workbench.session.exporting import Exported


class ExportController(Controller):
    def export(self) -> None:
        place, root = self.state.place, self.engine.directory.root

        def start(typed: str) -> None:
            folder = Path(typed).expanduser().absolute()
            place.crate = str(folder)
            if live := self.engine.live:
                # Behind any approval that is still being written.
                self.engine.do(partial(live.export, folder, partial(self.engine.to_screen, self._report)))

        if self.engine.live:
            rows = [row("The approved ports become a Rust crate that builds with cargo alone. Its folder:")]
            folder = _shortest(Path(place.crate) if place.crate else root.with_name(f"{root.name}_crate"))
            self.show(PromptDialog("Export", rows, "export", folder, required=True), start)

    def _report(self, result: Exported) -> None:
        count, folder = len(result.exported), _shortest(result.folder)
        title = f"Exported {count} port{'s' * (count > 1)} to {folder}" if count else "Nothing was exported"
        if self.screen.is_active and not self.state.place.edit:
            rows = _export_rows(result, folder)
            self.show(FullView(title, lambda width: rows))
        else:
            left = [f"{name}: {why}" for name, why in result.left.items()]
            said = [*left, *result.warnings]
            self.state.board.tell(
                "\n".join([f"{title}.", *said]), "warning" if said or not count else "information"
            )


def _export_rows(result: Exported, folder: str) -> list[Row]:
    rows = [row(("✓ ", "good"), short_name(name)) for name in result.exported]
    for name, why in result.left.items():
        rows += [row(("✗ ", "bad"), short_name(name)), *paragraph(why, "dim", 2)]
    rows += [row((f"! {warning}", "warn")) for warning in result.warnings]
    if count := len(result.unapproved):
        who = f"{short_name(result.unapproved[0])} is" if count == 1 else f"{count} ports are"
        others = f"{who} not approved, and so left out."
        rows.append(row((f"{others} On a port, a approves each stage up to verify; A approves all.", "dim")))
    if result.exported:
        rows += [
            Row(),
            heading("Next"),
            row(*prose(f"Run `cargo build` in {folder}. Its README.md shows the calls.")),
        ]
    return rows


def _shortest(path: Path) -> str:
    return min(str(path), os.path.relpath(path), key=len)
