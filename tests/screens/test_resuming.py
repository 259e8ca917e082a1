"""An unsaved edit survives whatever the other threads are doing."""

import threading

import pytest

from screens.bookmark import Bookmark
from tests.support.pilots import workbench


async def test_a_write_that_waits_behind_other_work_neither_delays_nor_undoes_the_last_one(project):
    def stored():
        return Bookmark.read(project.root / ".tileport/screen.json").edit.text

    async with workbench(project.root) as user:
        slow_disk = threading.Event()
        user.app.engine.do(slow_disk.wait)
        try:
            await user.press("3", "e", *"older ")
            user.app._keep_place()
            user.app.save_place()
            assert "older " in stored()
            await user.press(*"newer")
            user.app.save_place()
        finally:
            slow_disk.set()
        await user.settle()
        assert "older newer" in stored()


@pytest.mark.parametrize(("keys", "typed"), [("y", "xy"), (["backspace"], "")])
async def test_a_second_save_behind_the_first_leaves_the_editors_text(project, keys, typed):
    drafted = project.rust.read_text()
    async with workbench(project.root) as user:
        slow_disk = threading.Event()
        user.app.engine.do(slow_disk.wait)
        try:
            await user.press("3", "g", "e", "x", "ctrl+s", *keys, "ctrl+s", "escape")
        finally:
            slow_disk.set()
        await user.settle()
        assert project.rust.read_text() == typed + drafted
        assert (user.panes.code.editor, user.app.screen) == (None, user.main)


async def test_an_edit_opens_while_the_panes_are_still_behind_the_bars(project):
    async with workbench(project.root) as user:
        await user.press("3")
        user.state.status = None
        await user.press("e")
        assert user.state.place.edit.text == project.rust.read_text()
