"""Every key of the main screen, once: the bindings, the footer, the help and the palette come from here.

To add a key, add an entry to `GROUPS`, and the method that it names: `review.undo` is `undo` in
`controllers/review.py`.
"""

from typing import NamedTuple

from textual.binding import Binding, BindingType

from screens.state import PANES

# With priority, keys that arrive in a burst are acted on in order. These lack it, to reach an editor first.
_SHARED = ("escape", "tab", "shift+tab", "ctrl+s")


class Key(NamedTuple):
    """A key, and the method of a controller that it calls."""

    key: str
    action: str
    title: str = ""  # in the help and the palette
    hint: str = ""  # in the footer
    always: bool = False  # whether it also works while an edit is open


GROUPS = {
    "Review": (
        Key(
            "a", "review.approve", "Approve this stage and those before it, or a step of the plan", "approve"
        ),
        Key("e", "editing.edit", "Edit in place what the pane or the stage shows", "edit"),
        Key(
            "r", "model.reprompt", "Re-prompt: ask the model for a change at this stage or step", "re-prompt"
        ),
        Key("]", "navigation.next_step(1)", "Next stage, or next step of the plan", "stage"),
        Key("[", "navigation.next_step(-1)", "Previous stage or step"),
        Key("n", "navigation.next_kernel(1)", "Next kernel", "next"),
        Key("p", "navigation.next_kernel(-1)", "Previous kernel"),
        Key("d", "review.diff", "Review the proposal, what made an approval stale, or the edits", "diff"),
        Key("E", "editing.edit_outside", "Edit in $VISUAL or $EDITOR", "$EDITOR"),
        Key("L", "editing.edit('launches')", "Edit the launches, or an operator's calls"),
        Key(
            "A", "review.approve_all", "Approve all kernels that have passed, after a summary", "approve all"
        ),
        Key("x", "exporting.export", "Export the approved ports as a crate", "export"),
        Key("u", "review.undo", "Undo the last edit, approval or model change", "undo"),
        Key("h", "review.history", "History: see each change, and rewind", "history"),
    ),
    "Plan": (
        Key("s", "plan.skip", "Skip this numbered step, or take it up again"),
        Key("+", "plan.add", "Add a step of your own"),
        Key("space", "plan.tick", "Tick off a step that you or a model wrote"),
        Key("0", "plan.overview", "Overview: the order of work, and what blocks what", "overview"),
    ),
    "Evidence": (
        Key("i", "evidence.tile_ir", "Tile IR of both sides, or an operator's two traces", "IR"),
        Key("m", "evidence.error_map", "Error map: where the numbers differ", "error map", always=True),
        Key("c", "evidence.check", "Check again, large launches included", "check"),
        Key("!", "evidence.problems", "Problems and messages so far", always=True),
    ),
    "Speed": (
        Key("S", "speed.form", "Choose the safe or the literal form, and see what each costs", "form"),
        Key("t", "speed.timings", "Timings of each form, with their intervals", "timings"),
        Key("b", "speed.bench", "Time both sides on the GPU"),
        Key("O", "speed.tune", "Tune on the GPU; a winner comes back as a proposal"),
        Key("U", "speed.choose_gpu", "Choose the GPU"),
    ),
    "Model": (
        Key("w", "model.ask", "Ask the model why; changes nothing (empty: explain the kernel)"),
        Key("R", "model.consult('repair')", "Have the model repair or draft this port"),
        Key("B", "speed.tune_by_model", "Have the model make this port faster"),
        Key(
            "N",
            "model.consult('launches')",
            "Have the model add test launches that the original runs cleanly",
        ),
        Key("F", "model.consult('grid')", "Have the model put the formula of the grid in the plan"),
        Key("M", "agent.message", "Correct the agent that is at work, or answer its question"),
        Key(">", "agent.switch_pace", "Have agents wait before each call, or let them run"),
        Key(".", "agent.go_on", "Run the agent's next call, or go on with a task that was stopped"),
        Key("V", "agent.sent", "See all that was sent to the agent"),
        Key("I", "editing.edit('instructions')", "Edit the standing instructions for every prompt"),
        Key(
            "escape",
            "navigation.cancel",
            "Clear messages or the search; stop the model or the check",
            always=True,
        ),
    ),
    "Screen": (
        Key("/", "search.kernels", "Search the kernels", "search"),
        Key("f", "search.filter", "Filter the kernels: to review, not passed, stale…", "filter"),
        Key("ctrl+f", "search.find", "Find text in this pane"),
        Key(";", "search.find_again", "Find the next"),
        Key("tab", "navigation.next_pane(1)", "Next pane; 1 to 5 go straight to one", always=True),
        Key("shift+tab", "navigation.next_pane(-1)", "Previous pane", always=True),
        Key("o", "navigation.next_source", "Next of the kernel's source files", always=True),
        Key("z", "navigation.zoom", "Zoom to two panes side by side, to one, and back", "zoom", always=True),
        Key("T", "navigation.switch_theme", "Light or dark theme"),
        Key("?", "navigation.help", "Help", always=True),
        Key("q", "navigation.quit", "Quit; the next start resumes here"),
    ),
}
LISTED = [each for group in GROUPS.values() for each in group]
KEYS = [
    *LISTED,
    *(Key(str(n), f"navigation.pane({pane!r})", always=True) for n, pane in enumerate(PANES, 1)),
    Key("right", "navigation.next_step(1)"),
    Key("left", "navigation.next_step(-1)"),
    Key("f1", "navigation.help", always=True),
    Key("ctrl+s", "editing.save", always=True),
]
HINTS = [(each.key, each.hint) for each in LISTED if each.hint]
WHILE_EDITING = {each.action for each in KEYS if each.always}
BINDINGS: list[BindingType] = [
    Binding(each.key, f"perform({each.action!r})", id=each.action, priority=each.key not in _SHARED)
    for each in KEYS
]
