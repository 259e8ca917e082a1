"""Runs the user's command with one of the worker's modules hooked into each of its Python processes."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from workbench.base import processes
from workbench.base.errors import BadInput
from workbench.runner import user_python

WORKER = Path(user_python.__file__).parent


def run_hooked(command: Sequence[str], hook: str, variables: Mapping[str, str], worker: Path = WORKER) -> int:
    """The `install()` of the worker's module `hook` is called as soon as a process has imported cuda.tile."""
    search_path = os.pathsep.join(filter(None, [str(worker / "startup"), os.getenv("PYTHONPATH")]))
    environment = {**os.environ, **variables, "PYTHONPATH": search_path, "TILEPORT_HOOK": hook}
    try:
        return processes.run_attached(command, env=environment)
    except processes.CannotStart as error:
        raise BadInput(error.cause, "Check the command after `--`.") from None
