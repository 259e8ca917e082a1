"""The help, which lists the keys."""

from screens.keys import GROUPS
from screens.text.rows import Row, heading, paragraph, row
from screens.views.dialogs import FullView

_PANE_HELP = {
    "Kernels": "Each kernel with its verdict, the stage that you have reached, its safety and its speed.\n"
    "An operator is written name(), with its kernels under it.",
    "Python": "Moving here marks (▌) the Rust that a line became, and Enter goes there.\n"
    "Beside a line: ✗ an error, ∅ not ported, ? reached by no launch.",
    "Rust": "Moving here marks (▌) the Python that a line came from, and Enter goes there.\n"
    "A save in any editor is checked at once.",
    "Plan": "The plan's numbered steps. Moving to one opens it, and marks (▌) its Python and its Rust.\n"
    "On a step: a approves, e edits, s skips, r re-prompts, and Enter goes to its code.\n"
    "Below are the stages, the launches, the settings and the model's replies.\n"
    "A stage is provisional while one before it is not approved.",
    "Output": "The tools' output as it comes, then the verdict. Enter on a line with ↵ goes to the code.",
}
_WAY = (
    "The second line has the five stages of a review. a approves the one in [brackets], with those before "
    "it, and goes to the next. At plan you may also go through its numbered steps, and approve each. "
    "After verify the port is approved, and x exports it."
)
_SIGNS = " ★ approved   ! approval stale   ✓ passed   ✗ failed   ∅ unsupported   ? unchecked   … running"
_PENDING = " ☆ an operator's approval, which waits for those of its kernels"


def help_view(pane: str) -> FullView:
    moves = ("j k", "key"), " or arrows move, ", ("PgUp PgDn", "key"), " page, ", ("g G", "key")
    rows = [
        heading("From a plan to a crate"),
        *paragraph(_WAY),
        Row(),
        heading(pane),
        *paragraph(_PANE_HELP[pane]),
        row(*moves, " go to the ends"),
    ]
    for name, actions in GROUPS.items():
        rows += [Row(), heading(name), *(row((f" {each.key:<10}", "key"), each.title) for each in actions)]
    rows += [row((" ctrl+p    ", "key"), "Find any of these by name"), Row(), heading("Signs"), row(_SIGNS)]
    rows.append(row(_PENDING))
    return FullView("Help", lambda width: rows)
