"""Under `tileport run`: launches each ported kernel through its Rust."""

import contextlib
from typing import Any

from .. import tile_internals
from ..describe import describe_kernel
from ..launching import hints_in_force, home_of
from ..naming import Nameless
from ..refusal import Refusal
from ..structure import Structured, take_apart
from .library import Library
from .operator import DIFFERS

_HINTS = ("occupancy", "num_ctas", "num_worker_warps")


class Launches:
    def __init__(self, library: Library) -> None:
        self._library, self._ports = library, library.settings["ports"]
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
                self._library.module.KERNELS[port](args[0], args[1], tuple(flat), **hints)
            except self._library.module.LaunchError as error:
                reason = str(error).partition("\n")[0]
        self._library.count("launches", name, reason)
        return not reason

    def _port_of(self, structured: Structured) -> tuple[str, str | None, str]:
        """The kernel's name, its function in the library, and the reason if it has none."""
        function = tile_internals.kernel_function(structured.kernel)
        try:
            home = home_of(structured)
        except Nameless as error:
            return function.__name__, None, f"it depends on {error}"
        name, reason = f"{home['module']}:{home['name']}", "it has no port that has passed"
        # Not by module, since that may be `__main__` here, or another copy of the package.
        namesakes = [port for port in self._ports if port["kernel"].partition(":")[2] == home["name"]]
        if namesakes and (function, name) not in self._changed:
            # At each launch, since the program may change a value that the kernel reads.
            with contextlib.suppress(Refusal):
                now = describe_kernel(structured)["fingerprint"]
                for port in namesakes:
                    if port["fingerprint"] == now:
                        return port["kernel"], port["function"], ""
            self._changed.add((function, name))
        if any(port["kernel"] == name for port in namesakes):
            reason = DIFFERS
        return name, None, reason
