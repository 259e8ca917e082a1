"""Inside a program under `tileport capture`: notes each new kind of launch, then lets it go ahead.

Each process appends to a file of its own, a line at a time, so a crash loses nothing.
"""

import contextlib
import functools
import inspect
import json
import math
import os
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

import cuda.tile as ct

from . import tile_internals
from .arrays import MAX_WHOLE_ELEMENTS, DescribedArray, as_array, assign_buffers, fill_of
from .launching import hints_in_force, home_of, wait_for
from .naming import Nameless
from .structure import take_apart

FOLDER_VARIABLE = "TILEPORT_CAPTURE_FOLDER"
MAX_LAUNCHES = 100


class _Unrecordable(Exception):
    pass


def install() -> None:
    recorder = _Recorder(Path(os.environ[FOLDER_VARIABLE]))
    real_launch, real_search = ct.launch, ct.tune.exhaustive_search

    @functools.wraps(real_launch)
    def launch(*args: Any, **keywords: Any) -> Any:
        if len(args) == 4:
            recorder.note(*args)
        return real_launch(*args, **keywords)

    # A search's trials do not pass through `launch`.
    @functools.wraps(real_search)
    def exhaustive_search(*args: Any, **keywords: Any) -> Any:
        result = real_search(*args, **keywords)
        recorder.note_winner(inspect.signature(real_search).bind(*args, **keywords).arguments, result)
        return result

    tile_internals.replace_function("launch", launch)
    tile_internals.replace_function("exhaustive_search", exhaustive_search)


class _Recorder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.RLock()
        self._kinds: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._warned: set[str] = set()

    def note_winner(self, search: dict[str, Any], result: Any) -> None:
        try:
            config, kernel, hints_of = result.best.config, search["kernel"], search.get("hints_fn")
            kernel = kernel if isinstance(kernel, ct.kernel) else kernel(config)
            kernel = kernel.replace_hints(**hints_of(config)) if hints_of else kernel
            self.note(search["stream"], search["grid_fn"](config), kernel, search["args_fn"](config))
        except Exception as error:
            self._warn(f"The winner of a search was not recorded: {error!r}.")

    def note(self, stream: object, grid: Any, kernel: Any, args: Any) -> None:
        """Never raises: the program must run as it does without us."""
        if not isinstance(kernel, ct.kernel):
            return
        name = tile_internals.kernel_function(kernel).__name__
        with self._lock:
            try:
                self._note(stream, grid, kernel, args)
            except Nameless as error:
                self._warn(f"{name} was not recorded: it depends on {error}, which a record cannot name.")
            except _Unrecordable as error:
                self._warn(f"A launch of {name} was not recorded: {error}.")
            except Exception as error:
                self._warn(f"A launch of {name} was not recorded: {error!r}.")

    def _note(self, stream: object, grid: Any, kernel: Any, args: Any) -> None:
        count = len(tile_internals.parameter_names(kernel))
        if len(args) != count:
            raise _Unrecordable(f"it passes {len(args)} arguments for {count} parameters")
        structured, flat = take_apart(kernel, args)
        home, names = home_of(structured), [parameter["name"] for parameter in structured.flatten()[0]]
        arrays: list[DescribedArray] = []
        values = {name: _argument(name, value, arrays) for name, value in zip(names, flat, strict=True)}
        assign_buffers(arrays)
        record = {"grid": [*map(int, grid), 1, 1][:3], "hints": hints_in_force(kernel), "args": values}
        kind, known = json.dumps(record), self._kinds[home["file"], home["name"]]
        if kind in known or 0 in record["grid"]:
            return
        if len(known) >= MAX_LAUNCHES:
            raise _Unrecordable(f"a process records at most {MAX_LAUNCHES} different launches of a kernel")
        if arrays and not wait_for(stream):
            raise _Unrecordable("its data cannot be read while a CUDA graph is captured")
        for array in arrays:
            array.record["fill"] = fill = fill_of(array)
            if "range" in fill and "mean" not in fill:
                limit = f"over {MAX_WHOLE_ELEMENTS} elements"
                self._warn(f"Of an integer array of {home['name']} with {limit}, only the range is kept.")
        known.add(kind)
        self._write({**home, "kind": kind, "record": record})

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._write({"warning": text})

    def _write(self, entry: dict[str, Any]) -> None:
        # A process that outlives the command finds the folder gone.
        with contextlib.suppress(OSError), (self._folder / f"{os.getpid()}.jsonl").open("a") as file:
            file.write(json.dumps(entry) + "\n")


def _argument(name: str, value: Any, arrays: list[DescribedArray]) -> object:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": str(float(value))}
    if isinstance(value, int):
        return value if isinstance(value, bool) else int(value)
    items = [array for item in (value if isinstance(value, list) else [value]) if (array := as_array(item))]
    if len(items) != (len(value) if isinstance(value, list) else 1):
        raise _Unrecordable(f"`{name}` is a {type(value).__name__}, which a record cannot hold")
    arrays += items
    return [item.record for item in items] if isinstance(value, list) else items[0].record
