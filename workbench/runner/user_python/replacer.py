"""Inside a program under `tileport run`: launches each ported kernel through its Rust library.

Each launch adds a byte to the file of its outcome, so the counts outlive a crash and add up across processes.
"""

import contextlib
import functools
import hashlib
import importlib.util
import json
import os
from pathlib import Path
from typing import Any

import cuda.tile as ct

from . import tile_internals
from .describe import describe_kernel
from .launching import hints_in_force, home_of
from .naming import Nameless
from .refusal import Refusal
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
        # Python keeps what it has compiled, so a value that is put back may still be in force.
        self._changed: set[tuple[object, str]] = set()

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
        name, reason = f"{home['module']}:{home['name']}", "it has no port that has passed"
        # Not by module, since that may be `__main__` here, or another copy of the package.
        namesakes = [
            port for port in self._settings["ports"] if port["kernel"].partition(":")[2] == home["name"]
        ]
        if namesakes and (function, name) not in self._changed:
            # At each launch, since the program may change a value that the kernel reads.
            with contextlib.suppress(Refusal):
                now = describe_kernel(structured)["fingerprint"]
                for port in namesakes:
                    if port["fingerprint"] == now:
                        return port["kernel"], port["function"], ""
            self._changed.add((function, name))
        if any(port["kernel"] == name for port in namesakes):
            reason = "its code, or a value that it reads, differs from what was ported"
        return name, None, reason

    def _count(self, kernel: str, reason: str) -> None:
        # Opened anew each time, since reasons can be many and a program may close our descriptors.
        outcome = json.dumps([kernel, reason])
        path = self._folder / hashlib.sha256(outcome.encode()).hexdigest()[:16]
        # A process that outlives the command finds the folder gone.
        with contextlib.suppress(OSError), path.with_suffix(".count").open("ab", buffering=0) as counter:
            if not counter.tell():
                path.with_suffix(".outcome").write_text(outcome)
            counter.write(b".")
