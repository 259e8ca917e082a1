"""The workbench under Textual's pilot."""

import asyncio
import contextlib
import time

from textual.events import Key

from screens.app import WorkbenchApp
from screens.engine import Engine
from tests.support.workspaces import ON_CPU
from workbench.workspace.directory import Directory
from workbench.workspace.options import Intake


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main

    @property
    def status(self):
        return self.main.status

    @property
    def screen(self):
        """The text on the terminal."""
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    def burst(self, *keys):
        """All at once, as after a stall of the connection."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))

    async def until(self, holds, seconds=180):
        deadline = time.monotonic() + seconds
        while not holds():
            assert time.monotonic() < deadline, f"it never came about:\n{self.screen}"
            await asyncio.sleep(0.03)

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def settle(self):
        await self.until(lambda: self.app.engine.idle)
        await asyncio.sleep(0.15)
        await self.pilot.pause()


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
