"""Inside a program under `tileport capture`: records each new kind of launch that goes through."""

import functools
import inspect
import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import cuda.tile as ct

from . import journal, tile_internals
from .arguments import Arguments, UnfitArguments
from .arrays import MAX_WHOLE_ELEMENTS, DescribedArray, fill_of
from .launching import hints_in_force, home_of, wait_for
from .naming import Nameless
from .operators import capturing
from .repeats import SeenLaunches

MAX_LAUNCHES = 100


def install() -> None:
    """For a program that has a GPU."""
    recorder, seen = Recorder(), SeenLaunches()
    real_launch, real_search = ct.launch, ct.tune.exhaustive_search

    @functools.wraps(real_launch)
    def launch(*args: Any, **keywords: Any) -> Any:
        if len(args) != 4 or seen.has(args[1], args[2], args[3]):
            return real_launch(*args, **keywords)
        is_readable = wait_for(args[0])
        note = recorder.note(args[1], args[2], args[3], is_readable)
        result = real_launch(*args, **keywords)
        recorder.keep(note)
        if is_readable or note is None:
            seen.add(*args[1:])
        return result

    # A search's trials do not pass through `launch`.
    @functools.wraps(real_search)
    def exhaustive_search(*args: Any, **keywords: Any) -> Any:
        result = real_search(*args, **keywords)
        try:
            search = inspect.signature(real_search).bind(*args, **keywords).arguments
            winner = trial_of(search, result.best.config)
            recorder.keep(recorder.note(*winner, wait_for(search["stream"])))
            capturing.note_search(search_record(winner, [*search["search_space"]], result.best.config))
        except Exception as error:
            journal.warn(f"The winner of a search was not recorded: {error!r}.")
        return result

    tile_internals.replace_function("launch", launch)
    tile_internals.replace_function("exhaustive_search", exhaustive_search)
    capturing.install()


def search_record(winner: tuple[Any, Any, Any], space: list[object], best: object) -> dict[str, Any]:
    arguments = Arguments(*winner[1:])
    return {
        "kernel": home_of(arguments.structured),
        "arch": tile_internals.device_arch(),
        "shape": arguments.arrays[0].record["shape"] if arguments.arrays else [],
        "choice": space.index(best),
        "count": len(space),
    }


def trial_of(search: dict[str, Any], config: object) -> tuple[Any, Any, Any]:
    """The grid, kernel and arguments of one configuration. `search` has those of `exhaustive_search`."""
    kernel, hints_of = search["kernel"], search.get("hints_fn")
    kernel = kernel if isinstance(kernel, ct.kernel) else kernel(config)
    kernel = kernel.replace_hints(**hints_of(config)) if hints_of else kernel
    return search["grid_fn"](config), kernel, search["args_fn"](config)


@dataclass(frozen=True)
class NewLaunch:
    """A launch of a kind that has no record yet, with its arrays' contents before it if they are real."""

    home: dict[str, str]
    kind: str
    record: dict[str, Any]
    is_real: bool


class Recorder:
    """A process's records. Each is noted before its launch, and kept if that does not raise."""

    def __init__(self) -> None:
        # By kernel and kind, whether the record's contents are real.
        self._kinds: dict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
        journal.write("hooked", True)

    def note(
        self, grid: Any, kernel: Any, args: Any, is_readable: bool = True, is_real: bool = True
    ) -> NewLaunch | str | None:
        """The record, or why there is none, or None for a repeat. Never raises: the launch must go ahead."""
        if not isinstance(kernel, ct.kernel):
            return None
        name = tile_internals.kernel_function(kernel).__name__
        try:
            note = self._note(grid, Arguments(kernel, args), is_readable, is_real)
        except Nameless as error:
            return f"{name} was not recorded: it depends on {error}, which a record cannot name."
        except Exception as error:
            note = str(error) if isinstance(error, UnfitArguments) else repr(error)
        return f"A launch of {name} was not recorded: {note}." if isinstance(note, str) else note

    def keep(self, note: NewLaunch | str | None) -> None:
        if isinstance(note, str):
            journal.warn(note)
        elif note:
            self._kinds[note.home["file"], note.home["name"]][note.kind] = note.is_real
            journal.write("launch", note.home | vars(note))

    def _note(
        self, grid: Any, arguments: Arguments, is_readable: bool, is_real: bool
    ) -> NewLaunch | str | None:
        home, hints = home_of(arguments.structured), hints_in_force(arguments.structured.kernel)
        record = {"grid": [*map(int, grid), 1, 1][:3], "hints": hints, "args": arguments.records}
        kind, known = json.dumps(record), self._kinds[home["file"], home["name"]]
        if kind in known and known[kind] >= is_real:
            return None
        if kind not in known and len(known) >= MAX_LAUNCHES:
            return f"a process records at most {MAX_LAUNCHES} different launches of a kernel"
        if arguments.arrays and not is_readable:
            return "its data cannot be read while a CUDA graph is captured"
        for array in arguments.arrays if is_real else ():
            self._add_fill(array, home["name"])
        return NewLaunch(home, kind, record, is_real)

    def _add_fill(self, array: DescribedArray, kernel: str) -> None:
        array.record["fill"] = fill = fill_of(array)
        if "range" in fill and "mean" not in fill:
            limit = f"over {MAX_WHOLE_ELEMENTS} elements"
            journal.warn(f"Of an integer array of {kernel} with {limit}, only the range is kept.")
