"""The folder that `runner/library.py` sets up: the ports' Python module, their settings, and the counts."""

import contextlib
import functools
import hashlib
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

FOLDER_VARIABLE = "TILEPORT_RUN_FOLDER"
NAME = "tileport_ports"
# In a trial, the bytes of new arrays: for both sides, and for a second run of the Python.
BLANKS = 0xFF, 0xFE


class Library:
    def __init__(self) -> None:
        self._folder = Path(os.environ[FOLDER_VARIABLE])
        self.settings = json.loads((self._folder / "settings.json").read_text())

    @functools.cached_property
    def module(self) -> Any:
        spec = importlib.util.spec_from_file_location(NAME, self._folder / NAME / "__init__.py")
        assert spec and spec.loader
        module = sys.modules[NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        module.enable_disk_cache(self.settings["disk_cache"])
        return module

    @functools.cached_property
    def ops(self) -> Any:
        return importlib.import_module(f"{self.module.__name__}.ops")

    def count(self, what: str, name: str, reason: str = "") -> None:
        """One of the `launches` or `calls`. With a reason it did not run in Rust, so --strict raises.

        It adds a byte to the file of its outcome, so the counts outlive a crash and add up across processes.
        """
        outcome = json.dumps([what, name, reason])
        path = self._folder / hashlib.sha256(outcome.encode()).hexdigest()[:16]
        # Opened anew each time, since reasons can be many and a program may close our descriptors.
        # A process that outlives the command finds the folder gone.
        with contextlib.suppress(OSError), path.with_suffix(".count").open("ab", buffering=0) as counter:
            if not counter.tell():
                path.with_suffix(".outcome").write_text(outcome)
            counter.write(b".")
        if reason and self.settings["strict"]:
            raise RuntimeError(f"tileport run --strict: {name} cannot run in Rust: {reason}")
