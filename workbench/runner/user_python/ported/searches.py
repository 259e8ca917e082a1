"""In a trial, the Python's search takes the configuration that the Rust takes: no other is compiled.

For `bench --tune` it really searches.
"""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from typing import Any

import cuda.tile as ct

from .. import tile_internals
from ..recorder import search_record, trial_of

_recorded: list[dict[str, Any]] = []
# While searches are real, it holds the list of their records.
_winners: list[list[dict[str, Any]]] = []


def expect(searches: list[dict[str, Any]]) -> None:
    """Those of the call's record."""
    _recorded[:] = searches


@contextlib.contextmanager
def really() -> Iterator[list[dict[str, Any]]]:
    """Gives the records of the searches that are made meanwhile."""
    _winners.append([])
    try:
        yield _winners[-1]
    finally:
        _winners.pop()


@functools.cache
def install() -> None:
    real = ct.tune.exhaustive_search

    @functools.wraps(real)
    def exhaustive_search(*args: Any, **keywords: Any) -> Any:
        bound = inspect.signature(real).bind(*args, **keywords)
        search = bound.arguments
        space = search["search_space"] = [*search["search_space"]]
        if _winners:
            result = real(*bound.args, **bound.kwargs)
            _winners[-1].append(
                search_record(trial_of(search, result.best.config), space, result.best.config)
            )
            return result
        arch = tile_internals.device_arch()
        fitting = (each for each in _recorded if (each["arch"], each["count"]) == (arch, len(space)))
        config = space[next((each["choice"] for each in fitting), 0)]
        best = ct.tune.Measurement(config=config, mean_us=1.0, num_samples=1, error_margin_us=0.0)
        return ct.tune.TuningResult(best=best, successes=(best,), failures=())

    tile_internals.replace_function("exhaustive_search", exhaustive_search)
