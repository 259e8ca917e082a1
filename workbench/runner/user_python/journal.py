"""What a process under `tileport capture` has to tell. `intake/capture/command.py` reads it.

Each process appends to a file of its own, a line at a time, so a crash loses nothing.
"""

import contextlib
import functools
import json
import os
from pathlib import Path
from typing import Any

FOLDER_VARIABLE = "TILEPORT_CAPTURE_FOLDER"

# Read at once, since a test may clear its environment.
FOLDER = Path(os.getenv(FOLDER_VARIABLE, ""))


def write(topic: str, content: Any) -> None:
    # A process that outlives the command finds the folder gone.
    with contextlib.suppress(OSError), (FOLDER / f"{os.getpid()}.jsonl").open("a") as file:
        file.write(json.dumps([topic, content]) + "\n")


@functools.cache
def warn(text: str) -> None:
    write("warning", text)
