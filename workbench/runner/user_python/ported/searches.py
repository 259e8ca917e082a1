"""In a trial, the Python's search takes the configuration that the Rust takes: no other is compiled."""

import functools
import inspect
from typing import Any

import cuda.tile as ct

from .. import tile_internals

_recorded: list[dict[str, Any]] = []


def expect(searches: list[dict[str, Any]]) -> None:
    """Those of the call's record."""
    _recorded[:] = searches


@functools.cache
def install() -> None:
    signature = inspect.signature(ct.tune.exhaustive_search)

    @functools.wraps(ct.tune.exhaustive_search)
    def exhaustive_search(*args: Any, **keywords: Any) -> Any:
        space, arch = (
            [*signature.bind(*args, **keywords).arguments["search_space"]],
            tile_internals.device_arch(),
        )
        fitting = (each for each in _recorded if (each["arch"], each["count"]) == (arch, len(space)))
        config = space[next((each["choice"] for each in fitting), 0)]
        best = ct.tune.Measurement(config=config, mean_us=1.0, num_samples=1, error_margin_us=0.0)
        return ct.tune.TuningResult(best=best, successes=(best,), failures=())

    tile_internals.replace_function("exhaustive_search", exhaustive_search)
