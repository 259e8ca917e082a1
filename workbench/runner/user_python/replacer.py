"""Inside a program under `tileport run`: puts the ports in place of their operators and kernels."""

import functools
from typing import Any

import cuda.tile as ct

from . import tile_internals
from .operators.hooking import ModuleWatch
from .ported.calls import Calls
from .ported.launches import Launches
from .ported.library import Library


def install() -> None:
    library, real_launch = Library(), ct.launch
    launches, calls = Launches(library), Calls(library)

    @functools.wraps(real_launch)
    def launch(*args: Any, **keywords: Any) -> Any:
        calls.note_launch()
        if len(args) >= 3 and isinstance(args[2], ct.kernel) and launches.launch(args, keywords):
            return None
        return real_launch(*args, **keywords)

    tile_internals.replace_function("launch", launch)
    if library.settings["operators"]:
        ModuleWatch(calls.on_operator).start()
