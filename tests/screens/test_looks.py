"""The screen over a fixed state, so that no change to the translator or the checks moves these."""

import inspect
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual import actions
from textual.geometry import Region

from screens import keys
from screens.engine import Engine
from screens.messages import ScreenMessage
from screens.panes.output import output_rows
from screens.text.rows import plain, wrap
from screens.views.proposal import ProposalView
from screens.views.tile_ir import ir_rows
from screens.views.timings import timing_rows
from tests.support.pilots import driving
from tests.support.workspaces import BLEND, ON_CPU, launch_line
from workbench.base.errors import Place
from workbench.base.jobs import Diagnostic, Output, Progress
from workbench.model.facts import KernelFacts, PythonFunction, Symbol
from workbench.model.plans import Remark
from workbench.model.reports import CHECKS, IrDifference, LaunchReport, Report, Timing
from workbench.pipeline.ir_listings import IR_DETAILS, align
from workbench.session.board import Card
from workbench.workspace import records
from workbench.workspace.directory import Directory
from workbench.workspace.layout import PARTS, KernelLayout
from workbench.workspace.options import Intake
from workbench.workspace.plan.steps import steps_of
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import Snapshot

RUST = """#[cutile::entry]
fn blend(a: &Tensor<f32, { [-1] }>, b: &Tensor<f32, { [-1] }>, out: &mut Tensor<f32, { [16] }>) {
    let mixed = a[i] - b[i]; // [bold]\x1b[31m
}
"""
NAMES = {f"ct.{name}": Symbol("api", name) for name in ("load", "store")}
FACTS = KernelFacts(
    "blend:blend",
    "blend",
    (),
    {"blend": PythonFunction("blend", "blend", "blend.py", 5, BLEND.split("\n\n\n")[1], NAMES)},
    {},
    {"blend.py": BLEND},
)
PASSED = Report(
    "",
    "passed",
    safe=True,
    checks=dict.fromkeys(CHECKS, "passed"),
    timing=Timing(0, 2.0, 1.0, (1.8, 2.4), (0.9, 1.1), (1.7, 2.5)),
)
FAILED = Report(
    "",
    "failed",
    checks=dict.fromkeys(CHECKS, "skipped") | {"cargo": "failed"},
    diagnostics=(
        Diagnostic("cargo", "error", "no `i`", 3, Place("blend.py", 10), "error[E0425]: no `i`\n3 | a[i]"),
    ),
)


def card(root, kernel, report):
    layout = KernelLayout(root, "blend")
    draft = records.RulesDraft(
        "", "", RUST, {3: ("blend", 10)}, (), remarks=(Remark("Be safe.", "It can be.", step="write"),)
    )
    texts = {
        "rust": RUST,
        "plan": '# One entry\nname = "blend"\n',
        "launches": launch_line(),
        "draft": records.dump(draft),
    }
    status = KernelStatus(kernel, FACTS, Snapshot(layout, dict.fromkeys(PARTS) | texts), None)
    finding = report and records.Finding(status.basis, report, None if report is PASSED else "build")
    status = replace(status, last_finding=finding)
    return Card(kernel, status=status, sources=FACTS.files, plan=steps_of(status), queued=not report)


class StillEngine(Engine):
    idle = property(lambda self: self.board.opened)

    def start(self, pinned):
        reports = {"blend:blend": FAILED, "deep.package.norms:layer_norm": PASSED, "norms:rms_norm": None}
        self.board.cards = {
            kernel: card(self.directory.root, kernel, report) for kernel, report in reports.items()
        }
        self.board.setup.take(Progress("Building the Rust toolchain", 30, 120))
        self.board.opened = True
        self.board.touch()


def still(tmp_path, size):
    return driving(StillEngine(Directory(tmp_path / "ports", create=True), Intake(), ON_CPU), size)


@pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["80x24", "200x50"])
async def test_the_queue_and_a_jump_to_an_error(tmp_path, size, snapshot):
    async with still(tmp_path, size) as user:
        assert "30/120" in user.screen and "a approve  e edit  r re-prompt" in user.screen
        assert user.screen == snapshot(name="queue")
        await user.press("5", "enter")
        await user.settle()
        assert "a[i] - b[i]; // [bold]␛[31m" in user.screen
        assert user.screen == snapshot(name="error")
        await user.press("4", *"j]]]")
        user.state.board.tell("A message takes its own room.", "error", "blend:blend")
        await user.settle()
        assert (user.panes.code.python.linked, user.panes.code.rust.linked) == ({10, 12, 13}, {3})
        assert user.screen == snapshot(name="step")
        await user.press("enter", "escape", "j")
        assert (user.state.place.pane, user.state.plan_key) == ("plan", "write")


async def test_search_filter_zoom_theme_and_palette(tmp_path):
    async with still(tmp_path, (200, 50)) as user:
        await user.press("/", *"norm", "enter")
        assert [row.target for row in user.panes.queue.rows] == [
            "deep.package.norms:layer_norm",
            "norms:rms_norm",
        ]
        await user.press("f", "j", "j", "enter")
        assert (len(user.panes.queue.rows), user.state.place.kernel) == (1, "norms:rms_norm")
        await user.press("escape", "2", "ctrl+f", *"CT.LOAD", "enter", ";")
        assert "right = ct.load" in user.panes.code.python.rows[user.panes.code.python.cursor].text
        await user.press("g", "ctrl+f", *"mix ", "enter")
        assert "# Squaring" in user.panes.code.python.rows[user.panes.code.python.cursor].text
        await user.press("3", "z")
        await user.until(lambda: "ct.load" in user.screen and "Output" not in user.screen)
        await user.press("z")
        await user.until(lambda: "[3 Rust]" in user.screen and "ct.load" not in user.screen)
        assert len(user.panes.queue.rows) == 3
        await user.press("ctrl+p", *"dark theme")
        await user.until(lambda: all(search.is_finished for search in user.app.workers))
        await user.drawn()
        assert "Key: T" in user.screen
        await user.press("enter")
        await user.until(lambda: not user.app.current_theme.dark)
        await user.press("?")
        await user.sees("A save in any editor")


async def test_keys_that_arrive_in_a_burst_keep_their_order_and_close_a_dialog_once(tmp_path):
    async with still(tmp_path, (80, 24)) as user:
        user.burst("slash", *"rx", "backspace", *"ms_", "enter", "enter", "f", "escape", "escape", "5")
        await user.until(lambda: user.state.place.pane == "output")
        assert (user.state.place.kernel, user.app.screen) == ("norms:rms_norm", user.main)


async def test_each_key_names_a_method_and_each_message_has_one_handler(tmp_path):
    async with still(tmp_path, (80, 24)) as user:
        controllers = user.main.controllers
    for each in keys.KEYS:
        controller, method, arguments = actions.parse(each.action)
        inspect.signature(getattr(controllers[controller], method)).bind(*arguments)
    assert len({each.key for each in keys.KEYS}) == len(keys.KEYS)
    for message in ScreenMessage.__subclasses__():
        assert sum(hasattr(each, message.handler_name) for each in controllers.values()) == 1, message


async def test_a_key_in_a_burst_waits_for_the_messages_of_the_key_before_it(tmp_path):
    async with still(tmp_path, (80, 24)) as user:
        user.burst("j", "enter", "]", "e", *"typed")
        await user.sees("typed")
        edit = user.state.place.edit
        assert (edit.kernel, edit.part) == ("deep.package.norms:layer_norm", "plan")


async def test_a_closed_editor_can_still_be_drawn_behind_a_dialog(tmp_path):
    async with still(tmp_path, (80, 24)) as user:
        await user.press("L")
        editor = user.panes.code.editor
        await user.press("escape")
        await user.until(lambda: not editor.is_attached)
        assert [strip.text for strip in editor.render_lines(Region(0, 0, 3, 2))] == ["   "] * 2


async def test_a_fault_of_the_screen_is_left_for_the_command_to_report(tmp_path, capsys):
    with pytest.raises(ZeroDivisionError):
        async with still(tmp_path, (80, 24)) as user:
            user.app.call_later(lambda: 1 / 0)
            await user.until(lambda: user.app.failure)
    assert isinstance(user.app.failure, ZeroDivisionError) and "Traceback" not in capsys.readouterr().err


async def test_a_damaged_bookmark_is_dropped_and_the_mouse_moves_and_scrolls(tmp_path):
    (tmp_path / "ports/.tileport").mkdir(parents=True)
    (tmp_path / "ports/.tileport/screen.json").write_text("{[}")
    async with still(tmp_path, (120, 28)) as user:
        lines = user.screen.split("\n")
        y = next(index for index, line in enumerate(lines) if "ct.bid(0)" in line)
        await user.pilot.click(offset=(lines[y].index("ct.bid"), y))
        await user.drawn()
        assert (user.state.place.pane, user.panes.code.python.line) == ("python", 7)
        assert "Take the arguments" in user.screen
        user.panes.plan.on_mouse_scroll_down()
        await user.until(lambda: "Take the arguments" not in user.screen)


def test_lines_that_no_launch_reached_are_given_as_ranges_by_file(tmp_path):
    places = tuple(Place(*each) for each in [("a.py", 3), ("a.py", 4), ("a.py", 5), ("a.py", 9), ("b.py", 2)])
    shown = card(tmp_path, "a:b", replace(PASSED, not_run=places))
    assert "  reached by no launch: a.py:3-5, 9; b.py:2" in [each.text for each in output_rows(shown, 80)]


def test_a_quick_pass_at_rest_names_the_key_for_the_rest_and_silent_work_shows_its_progress(tmp_path):
    shown = card(tmp_path, "a:b", replace(PASSED, quick=True))
    assert "c adds the large launches" in output_rows(shown, 80)[0].text
    shown.activity.begin("tuning")
    shown.activity.take(Progress("Tuning", 3, 31))
    assert output_rows(shown, 80)[0].text.endswith(" 3/31")


async def test_a_small_screen_keeps_a_long_proposals_verdict_and_the_ports_safety_in_view(tmp_path):
    async with still(tmp_path, (80, 24)) as user:
        await user.press("n")
        assert "safe  ✓ passed" in user.screen
        rust, plan = "// more\n" * 40 + RUST, "# more\n" * 40
        long = records.Proposal("person", "tuner", "Tune", RUST, rust, plan=plan, new_unsafe=("line 1",))
        ProposalView(long, user.status).open(user.app)
        await user.sees("hunk 1 of 1")
        await user.drawn()
        assert "New unsafe at line 1" in user.screen and user.app.screen.body.target == 0


def test_each_forms_last_speed_is_shown_to_scale_with_what_the_safe_one_costs(tmp_path):
    status = card(tmp_path, "a:b", PASSED).status
    safe = status.speed_from(PASSED, RUST)
    faster = replace(PASSED, safe=False, timing=Timing(0, 2.0, 0.5, speedup_interval=(3.9, 4.1)))
    speeds = records.Speeds(safe, status.speed_from(faster, "// other Rust"))
    lines = [each.text for each in timing_rows([replace(status, speeds=speeds)], 70)]
    assert lines[2:9] == [
        "  safe     2.00x (1.70 to 2.50)  this Rust",
        "    Python " + "█" * 18 + "▒▒┃▒▒▒▒ 2 ms (1.8 to 2.4)",
        "    Rust   " + "█" * 9 + "▒┃▒ 1 ms (0.9 to 1.1)",
        "  literal  4.00x (3.90 to 4.10)  other Rust",
        "    Python " + "█" * 20 + "┃ 2 ms",
        "    Rust   " + "█" * 5 + "┃ 0.5 ms",
        "  The safe form takes 100.0% more time than the literal one.",
    ]


def test_the_ir_view_hides_indices_and_bookkeeping_until_asked():
    kept = ["  %t = load_view_tko weak %v[%i] : view -> tile<4xi32>", "  %s = addf %a, %b : tile<4xbf16>"]
    indices = ["  %i = muli %a, %b : tile<i32>", "  %p = offset %q, %i : tile<4xptr<f16>>"]
    listing = "\n".join([*kept, *indices, "  %c = constant <f32: 1.0> : tile<f32>"])
    shown = [[pair[0] for pair in align(listing, listing, detail)] for detail in IR_DETAILS]
    assert shown == [kept, kept + indices, listing.split("\n")]
    entry = "entry @k(%arg0: tile<ptr<f32>>, %arg1: tile<i32>) optimization_hints=<default = {}> {"
    brief = "entry @k(…) optimization_hints=<default = {}> {"
    assert [align(entry, entry, detail)[0][0] for detail in IR_DETAILS] == [brief, brief, entry]


async def test_the_cursor_stays_on_an_error_as_progress_comes_and_goes_above_it(tmp_path):
    async with still(tmp_path, (80, 24)) as user:
        output, activity = user.panes.output, user.state.card.activity
        error, first = output.rows[output.cursor], output.cursor
        activity.begin("cpu")
        activity.take(Output("cpu", "launch 0"))
        user.main.renew({"blend:blend"})
        assert output.cursor > first and output.rows[output.cursor] == error
        activity.end()
        user.main.renew({"blend:blend"})
        assert output.cursor == first


def test_a_safe_pass_leaves_its_other_indices_to_the_ir_view(tmp_path):
    index, hint = IrDifference("Another index."), IrDifference("A latency is lost.", kind="hint")
    refused = LaunchReport(0, "unsupported", "grid[0] is wrong", derivation="the size 129")
    report = replace(
        PASSED, launches=(LaunchReport(0, "passed"),), derived=(refused,), ir_differences=(index, index, hint)
    )

    def text(rows):
        return "\n".join(each.text for each in rows)

    safe, literal = (
        text(output_rows(card(tmp_path, "blend:blend", each), 80))
        for each in (report, replace(report, safe=False))
    )
    assert hint.message in safe and index.message not in safe and literal.count(index.message) == 1
    assert "does not cover:\n    launch 0 with the size 129: grid[0] is wrong" in safe
    listing = text(ir_rows(report, [("addf", "addf", True)], 80))
    assert listing.index("addf") < listing.index(index.message)


async def test_an_approval_is_of_what_was_drawn_not_of_what_the_board_has_by_then(tmp_path):
    async with still(tmp_path, (80, 24)) as user:
        drawn = user.state.card.status
        user.state.card.status = card(tmp_path, "blend:blend", None).status
        assert user.state.status is drawn
        user.app.engine.board.touch("blend:blend")
        await user.until(lambda: user.state.status is user.state.card.status)


def test_a_link_is_wrapped_as_one_word():
    text = "✗ cargo: error: there is no value `i`  ↵ Rust line 3"
    for width in range(14, 60):
        assert any("↵ Rust line 3" in text[start:stop] for start, stop, _ in wrap(text, width)), width


@given(st.text("a 名↵\n\x1b\t", max_size=120), st.integers(2, 40))
def test_wrapping_loses_nothing_and_fits(text, width):
    shown = plain(text)
    lines = wrap(shown, width)
    assert "".join(shown[start:stop] for start, stop, _ in lines) == shown.replace("\n", "")
    assert all(indent + cell_len(shown[start:stop]) <= width for start, stop, indent in lines)
