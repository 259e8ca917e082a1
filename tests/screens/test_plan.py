import threading
from dataclasses import replace

import pytest

from screens.escape_key import EscapeFirstParser
from tests.support.model_server import ModelServer
from tests.support.pilots import workbench
from tests.support.workspaces import ON_CPU, replace_in


async def test_from_the_plans_steps_to_an_exported_crate_and_a_stale_approval(own_project, tmp_path):
    async with workbench(own_project.root, size=(80, 24)) as user:
        assert "4 read its plan (7 steps" in user.screen
        await user.press("a", "j")
        assert "a approve step 1" in user.screen
        await user.press(*"aa")
        python = user.panes.code.python
        assert all("ct.load" in python.rows[line - 1].text for line in python.linked) and python.linked

        await user.press("s")
        await user.sees("Step 3 is skipped")
        user.burst("]", "e", *"Now ", "ctrl+s", "escape", "+", *"Tidy up", "enter")
        await user.sees("Tidy up  to do")
        assert "Now Compute mixed and squared  to do" in user.screen
        user.burst(*"aaaaa")
        await user.until(lambda: user.status.steps["plan"].approved)
        assert [step.review for step in user.state.plan].count("approved") == 7

        await user.press(*"aaa")
        assert "step 4 is still to do: Now Compute" in user.screen and not user.status.approved
        await user.press("y")
        await user.sees("x export")
        await user.press("x", *str(tmp_path / "crate"), "enter")
        await user.sees("Exported 1 port")
        assert "step 5 is still to do: Tidy up" in user.screen
        assert (tmp_path / "crate/Cargo.toml").exists()

        await user.press("escape", "4")
        replace_in(own_project.sources / "blend.py", "mixed * mixed", "mixed * left")
        await user.sees("+     squared = mixed * left")
        assert "-     squared = mixed * mixed" in user.screen
        await user.until(lambda: "mixed * left" in user.status.snapshot.rust)
        await user.press("d")
        await user.sees("let squared = mixed * mixed")
        await user.press("escape", "0")
        await user.sees("Overview")
        await user.sees("Its approval is stale")


async def test_a_step_is_reprompted_with_its_lines(project):
    with ModelServer(["Nothing needs to change."] * 2) as server:
        options = replace(ON_CPU, model=server.model, api_base=server.api_base)
        async with workbench(project.root, options=options) as user:
            await user.press(*"4j]]r", *"pad it", "enter")
            await user.sees("Nothing needs to change.")
    assert "Step 3 of the plan, Read `a` and `b` (blend.py:8-9; Rust" in server.prompts[0]


async def test_letters_after_escape_wait_for_a_slow_save_and_stay_out_of_the_editor(project):
    drafted = project.rust.read_text()
    async with workbench(project.root) as user:
        slow_disk = threading.Event()
        user.app.engine.do(slow_disk.wait)
        threading.Timer(0.3, slow_disk.set).start()
        user.burst("3", "g", "e", "/", "/", "ctrl+s", "escape", "z", "z", "z")
        await user.until(lambda: project.rust.read_text() == "//" + drafted and not user.state.place.edit)
        user.burst("e", "escape", "5")
        await user.until(lambda: user.state.place.pane == "output")
        assert (user.state.place.edit, user.app.screen) == (None, user.main)
        user.burst("3", "e", "alt+a", "alt+a")
        await user.sees("Alt+a is no key here.")
        await user.settle()
        assert not (user.state.place.edit or user.status.steps["analyse"].approved)


@pytest.mark.parametrize(
    ("sent", "keys"),
    [
        (["\x1bqb"], ["escape", "q", "b"]),
        (["x\x1bb\x1b\r"], ["x", "escape", "b", "escape", "enter"]),
        (["\x1b", "a"], ["escape", "a"]),
        (["\x1ba", "a"], ["alt+a", "a"]),
        (["\x1bb\x1bb", "\x1bf"], ["ctrl+left", "ctrl+left", "ctrl+right"]),
        (["\x1b[A\x1bOP"], ["up", "f1"]),
        (["\x1b[", "A"], ["up"]),
    ],
)
def test_escape_and_a_letter_are_alt_only_as_a_packet_of_their_own(sent, keys):
    parser = EscapeFirstParser()
    assert [event.key for packet in sent for event in parser.feed(packet)] == keys
