"""A child in the user's Python, with a scratch folder that lasts as long as it does."""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from workbench.base.errors import BadInput
from workbench.base.processes import CannotStart
from workbench.base.workers import Worker
from workbench.runner import user_python

BOOT = Path(user_python.__file__).with_name("boot.py")


class UnfitPython(BadInput):
    """An interpreter that can load no kernel at all."""


class UserChild:
    """`prepare` gets each new scratch folder, and gives more variables for the environment."""

    def __init__(
        self, python: str, *arguments: str, prepare: Callable[[str], Mapping[str, str]] = lambda _: {}
    ) -> None:
        self._command, self._prepare = [python, str(BOOT), *arguments], prepare
        self._worker: Worker | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    @property
    def running(self) -> Worker | None:
        return self._worker if self._worker and self._worker.running else None

    def start(self) -> Worker:
        """In the place of any earlier one."""
        self.stop()
        # cuda.tile would make a folder of its own, which only a normal exit removes.
        self._scratch = tempfile.TemporaryDirectory(prefix="tileport-", ignore_cleanup_errors=True)
        folder = self._scratch.name
        environment = {**os.environ, **self._prepare(folder), "CUDA_TILE_TEMP_DIR": folder}
        try:
            self._worker = Worker(self._command, env=environment, plain=True)
        except CannotStart as error:
            raise UnfitPython(error.cause, "Give --python the path of a Python interpreter.") from None
        return self._worker

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()
        if self._scratch:
            self._scratch.cleanup()
        self._worker = self._scratch = None
