"""The workbench under Textual's pilot."""

import asyncio
import contextlib
import time

from textual.events import Key
from textual.keys import _character_to_key

from screens.app import WorkbenchApp
from screens.engine import Engine
from tests.support.workspaces import ON_CPU
from workbench.workspace.directory import Directory
from workbench.workspace.options import Intake

_CHARACTERS = {"space": " ", "enter": "\r", "tab": "\t", "escape": "\x1b"}


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main
        self.state, self.panes = self.main.state, self.main.panes

    @property
    def status(self):
        return self.state.status

    @property
    def screen(self):
        """The text on the terminal."""
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    async def press(self, *keys):
        """Each key is acted on and drawn before the next. What it starts on another thread is not awaited."""
        for key in keys:
            self.burst(key)
            await self.drawn()

    def burst(self, *keys):
        """All at once, as after a stall of the connection."""
        for key in keys:
            name = _character_to_key(key) if len(key) == 1 else key
            self.app.post_message(Key(name, key if len(key) == 1 else _CHARACTERS.get(key)))

    async def until(self, holds, seconds=180):
        deadline = time.monotonic() + seconds
        while not holds():
            assert time.monotonic() < deadline, f"it never came about:\n{self.screen}"
            await asyncio.sleep(0.03)

    async def drawn(self):
        """Waits for the messages under way, and for those that they cause."""
        quiet_rounds = 0
        while quiet_rounds < 2 and self.app.is_running:
            await self.pilot.pause(0)
            screen = self.app.screen
            nodes = [self.app, self.main, *screen.walk_children(with_self=True)]
            busy = screen._callbacks or any(node.message_queue_size or node._next_callbacks for node in nodes)
            quiet_rounds = 0 if busy else quiet_rounds + 1

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def settle(self):
        """Waits until no work is left, and the screen shows all of it."""
        engine = self.app.engine
        await self.until(lambda: engine.idle and not engine.board._changed)
        await self.drawn()


@contextlib.asynccontextmanager
async def driving(engine, size):
    app = WorkbenchApp(engine)
    with contextlib.closing(engine):
        async with app.run_test(size=size, notifications=True) as pilot:
            driver = Driver(pilot)
            await driver.settle()
            yield driver
            app.save_place()


def workbench(root, *sources, options=ON_CPU, size=(160, 44)):
    return driving(Engine(Directory(root, create=True), Intake(tuple(map(str, sources))), options), size)
