import json
from pathlib import Path

import pytest

from tests.support.terminal import Terminal
from tests.support.workspaces import wait_until


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("controlling", [True, False], ids=["signalled", "end of input"])
def test_a_hang_up_ends_everything_and_the_next_start_resumes_the_edit(own_project, controlling):
    project = own_project  # no cache knows its source, so a worker is started, and it stays
    arguments = ("--out", project.root, "--device", "cpu")
    with Terminal(*arguments, size=(80, 24), controlling=controlling) as terminal:
        terminal.wait_for("✓ passed")
        terminal.press("c3e// not yet saved")
        terminal.wait_for("not yet saved")
        family = terminal.wait_for_children()
        terminal.hang_up()
        wait_until(lambda: not any(map(is_running, family)))
    assert "not yet saved" not in project.rust.read_text()
    assert "not yet saved" in json.loads((project.root / ".tileport/screen.json").read_text())["edit"]["text"]
    if controlling:
        with Terminal(*arguments, size=(80, 24)) as terminal:
            terminal.wait_for("not yet saved")
            terminal.press("\x13")
            terminal.wait_until(lambda: "not yet saved" in project.rust.read_text())


def test_the_users_editor_is_followed_and_a_second_workbench_is_turned_away(project):
    environment = {"VISUAL": "sed -i 's/left + right/left - right/'", "NO_COLOR": "1"}
    with Terminal(project.root, "--device", "cpu", environment=environment) as terminal:
        terminal.wait_for("✓ passed")
        terminal.press("3E")
        terminal.wait_for("✗ failed")
        with Terminal("--out", project.root) as second:
            second.wait_for(rf"held\s+by.*process\s+{terminal.process.pid}")
            assert second.wait_for_exit() == 2
        with Terminal("check", project.root, "--device", "cpu") as guest:
            guest.wait_for("1 failed")
        terminal.press("e\x1bq")
        assert terminal.wait_for_exit() == 0
