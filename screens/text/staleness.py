"""What has changed since an approval, as diffs."""

from functools import lru_cache
from typing import TYPE_CHECKING

from screens.text.diff import diff_rows
from screens.text.rows import Row, heading, paragraph
from screens.text.syntax import LANGUAGES
from workbench.workspace.approved_python import python_changes

if TYPE_CHECKING:
    from workbench.workspace.status import KernelStatus
    from workbench.workspace.store import Snapshot

_NOT_KEPT = "An earlier tileport gave this approval, and kept no copy of the Python. Your git history has it."
_NOT_SHOWN = "Its functions read the same, so something else that they use has changed, such as an object."


def python_rows(status: "KernelStatus") -> list[Row]:
    """Empty if the approvals are about this very Python."""
    approvals = status.snapshot.record.approvals.values()
    if status.facts is None or all(each.basis.source == status.basis.source for each in approvals):
        return []
    if not (changes := python_changes(status)):
        return paragraph(_NOT_KEPT if changes is None else _NOT_SHOWN, "dim")
    return [
        each
        for change in changes
        for each in (heading(f"Python: {change.title}"), *_python_diff(change.old, change.new))
    ]


@lru_cache(maxsize=16)
def _python_diff(old: str, new: str) -> list[Row]:
    return diff_rows(old, new, "python")


def file_rows(then: "Snapshot", now: "Snapshot") -> list[Row]:
    rows = []
    for part in ("rust", "plan", "launches"):
        if changes := diff_rows(then.texts[part] or "", now.texts[part] or "", LANGUAGES[part]):
            rows += [Row(), heading(now.layout.label(part).capitalize()), *changes]
    return rows
