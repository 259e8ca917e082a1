"""Inside a program under `tileport run`: launches each ported kernel through its Rust library.

Each launch adds a byte to the file of its outcome, so the counts outlive a crash and add up across processes.
"""

import contextlib
import filecmp
import functools
import hashlib
import importlib.util
import json
import os
from pathlib import Path
from typing import Any

import cuda.tile as ct

from . import tile_internals
from .launching import hints_in_force, home_of
from .naming import Nameless
from .structure import Structured, take_apart

FOLDER_VARIABLE = "TILEPORT_RUN_FOLDER"

_HINTS = ("occupancy", "num_ctas", "num_worker_warps")


def install() -> None:
    replacer, real_launch = _Replacer(Path(os.environ[FOLDER_VARIABLE])), ct.launch

    @functools.wraps(real_launch)
    def launch(*args: Any, **keywords: Any) -> Any:
        if len(args) >= 3 and isinstance(args[2], ct.kernel) and replacer.launch(args, keywords):
            return None
        return real_launch(*args, **keywords)

    tile_internals.replace_function("launch", launch)


class _Replacer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settings = json.loads((folder / "settings.json").read_text())
        self._ports: dict[object, tuple[str, str | None, str]] = {}

    def launch(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        """False if Python has to do it."""
        kernel = args[2]
        structured, flat = take_apart(kernel, args[3] if len(args) == 4 else ())
        name, port, reason = self._port_of(structured)
        if port and (len(args) != 4 or any(keywords.values())):
            reason = "the launch has options that a port does not take"
        elif port:
            hints = {hint: value for hint, value in hints_in_force(kernel).items() if hint in _HINTS}
            try:
                self._library.KERNELS[port](args[0], args[1], tuple(flat), **hints)
            except self._library.LaunchError as error:
                reason = str(error).partition("\n")[0]
        self._count(name, reason)
        if reason and self._settings["strict"]:
            raise RuntimeError(f"tileport run --strict: {name} cannot run in Rust: {reason}")
        return not reason

    @functools.cached_property
    def _library(self) -> Any:
        spec = importlib.util.spec_from_file_location("tileport_ports", self._folder / "tileport_ports.py")
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        module.enable_disk_cache(self._settings["disk_cache"])
        return module

    def _port_of(self, structured: Structured) -> tuple[str, str | None, str]:
        """The kernel's name, its function in the library, and the reason if it has none."""
        function = tile_internals.kernel_function(structured.kernel)
        try:
            home = home_of(structured)
        except Nameless as error:
            return function.__name__, None, f"it depends on {error}"
        if (key := (function, home["name"])) not in self._ports:
            self._ports[key] = self._find(home, function)
        return self._ports[key]

    def _find(self, home: dict[str, str], function: Any) -> tuple[str, str | None, str]:
        reason = "it has no port that has passed"
        for port in self._settings["ports"]:
            if port["kernel"].partition(":")[2] == home["name"]:
                # By content, since the module may be `__main__` here, or another copy of the package.
                with contextlib.suppress(OSError):
                    if filecmp.cmp(port["file"], function.__code__.co_filename, shallow=False):
                        return port["kernel"], port["function"], ""
                if port["kernel"].partition(":")[0] == home["module"]:
                    reason = "its source differs from the one that was ported"
        return f"{home['module']}:{home['name']}", None, reason

    def _count(self, kernel: str, reason: str) -> None:
        # Opened anew each time, since reasons can be many and a program may close our descriptors.
        outcome = json.dumps([kernel, reason])
        path = self._folder / hashlib.sha256(outcome.encode()).hexdigest()[:16]
        # A process that outlives the command finds the folder gone.
        with contextlib.suppress(OSError), path.with_suffix(".count").open("ab", buffering=0) as counter:
            if not counter.tell():
                path.with_suffix(".outcome").write_text(outcome)
            counter.write(b".")
