"""Every action of the workbench, once: the bindings, the footer, the help and the palette come from it."""

from dataclasses import dataclass

from textual.binding import Binding, BindingType

from screens.rows import Row, heading, row

_KEY_NAMES = {
    "[": "left_square_bracket",
    "]": "right_square_bracket",
    "/": "slash",
    ";": "semicolon",
    "?": "question_mark,f1",
    "!": "exclamation_mark",
}
_SHARED = ("escape", "tab", "shift+tab")


@dataclass(frozen=True)
class Action:
    """`hint` is its word in the footer, if it has a place there."""

    key: str
    action: str
    title: str
    hint: str = ""


GROUPS = {
    "Review": (
        Action("a", "approve", "Approve this step, and those before it", "approve"),
        Action("e", "edit", "Edit in place what the pane or the step shows", "edit"),
        Action("r", "reprompt", "Re-prompt: ask the model for a change at this step", "re-prompt"),
        Action("]", "step(1)", "Next step", "step"),
        Action("[", "step(-1)", "Previous step"),
        Action("n", "kernel(1)", "Next kernel", "next"),
        Action("p", "kernel(-1)", "Previous kernel"),
        Action("d", "diff", "Review the proposal, or see the edits since the rules' draft", "diff"),
        Action("E", "edit_outside", "Edit in $VISUAL or $EDITOR", "$EDITOR"),
        Action("L", "edit('launches')", "Edit the launches"),
        Action("A", "approve_all", "Approve all kernels that have passed, after a summary", "approve all"),
        Action("u", "undo", "Undo the last edit, approval or model change", "undo"),
        Action("h", "history", "History: see each change, and rewind", "history"),
    ),
    "Evidence": (
        Action("i", "ir", "Tile IR of both sides", "IR"),
        Action("m", "error_map", "Error map: where the numbers differ", "error map"),
        Action("c", "check", "Check again, large launches included", "check"),
        Action("!", "problems", "Problems and messages so far"),
    ),
    "Speed": (
        Action("S", "form", "Choose the safe or the literal form, and see what each costs", "form"),
        Action("t", "timings", "Timings of each form, with their intervals", "timings"),
        Action("b", "bench", "Time both sides on the GPU"),
        Action("O", "tune", "Tune on the GPU; a winner comes back as a proposal"),
        Action("U", "choose_gpu", "Choose the GPU"),
    ),
    "Model": (
        Action("w", "ask", "Ask the model why; changes nothing (empty: explain the kernel)"),
        Action("R", "consult('repair')", "Have the model repair or draft this port"),
        Action("B", "tune_by_model", "Have the model make this port faster"),
        Action("N", "consult('launches')", "Have the model add test launches that the original runs cleanly"),
        Action("F", "consult('grid')", "Have the model put the formula of the grid in the plan"),
        Action("I", "edit('instructions')", "Edit the standing instructions for every prompt"),
        Action("escape", "cancel", "Clear messages or the search; stop the model or the check"),
    ),
    "Screen": (
        Action("/", "search", "Search the kernels", "search"),
        Action("f", "filter", "Filter the kernels: to review, not passed, stale…", "filter"),
        Action("ctrl+f", "find", "Find text in this pane"),
        Action(";", "find_again", "Find the next"),
        Action("tab", "cycle(1)", "Next pane; 1 to 5 go straight to one"),
        Action("shift+tab", "cycle(-1)", "Previous pane"),
        Action("o", "other_source", "Next of the kernel's source files"),
        Action("z", "zoom", "Zoom to two panes side by side, to one, and back", "zoom"),
        Action("T", "switch_theme", "Light or dark theme"),
        Action("?", "help", "Help"),
        Action("q", "app.quit", "Quit; the next start resumes here"),
    ),
}
ACTIONS = [action for group in GROUPS.values() for action in group]
HINTS = [(action.key, action.hint) for action in ACTIONS if action.hint]

# With priority, keys that arrive in a burst are acted on in order. Those for an editor lack it.
BINDINGS: list[BindingType] = [
    *(
        Binding(
            _KEY_NAMES.get(each.key, each.key), each.action, id=each.action, priority=each.key not in _SHARED
        )
        for each in ACTIONS
    ),
    *(Binding(str(pane + 1), f"pane({pane})", id=f"pane({pane})", priority=True) for pane in range(5)),
    Binding("right", "step(1)", priority=True),
    Binding("left", "step(-1)", priority=True),
    Binding("ctrl+s", "save", id="save"),
]

PANE_HELP = {
    "queue": "Each kernel with its verdict, the step that you have reached, its safety and its speed.",
    "python": "Moving here marks (▌) the Rust that a line became, and Enter goes there.\n"
    "Beside a line: ✗ an error, ∅ not ported, ? reached by no launch.",
    "rust": "Moving here marks (▌) the Python that a line came from, and Enter goes there.\n"
    "A save in any editor is checked at once.",
    "plan": "The steps, the launches, the plan and the model's replies. Enter edits a line.",
    "output": "The tools' output as it comes, then the verdict. Enter on a line with ↵ goes to the code.",
}


def help_rows(title: str, pane: str) -> list[Row]:
    rows = [heading(title), *(row(line) for line in PANE_HELP[pane].split("\n"))]
    rows.append(
        row(
            ("j k", "key"),
            " or arrows move, ",
            ("PgUp PgDn", "key"),
            " page, ",
            ("g G", "key"),
            " go to the ends",
        )
    )
    for name, actions in GROUPS.items():
        rows += [Row(), heading(name), *(row((f" {each.key:<10}", "key"), each.title) for each in actions)]
    rows.append(row((" ctrl+p    ", "key"), "Find any of these by name"))
    signs = "★ approved   ! approval stale   ✓ passed   ✗ failed   ∅ unsupported   ? unchecked   … running"
    return [*rows, Row(), heading("Signs"), row(f" {signs}")]
