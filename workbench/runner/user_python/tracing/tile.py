"""cuda.tile's launches and searches, as events."""

import functools
import inspect
from typing import Any

import cuda.tile as ct

from .. import tile_internals
from ..launching import hints_in_force, home_of
from ..naming import Nameless
from ..structure import Structured, take_apart
from ..without_gpu.launcher import checked_grid
from ..without_gpu.tile import answer_device_queries
from .library import view_of
from .recording import View, current, outside


@functools.cache
def install() -> None:
    signature = inspect.signature(ct.tune.exhaustive_search)

    @functools.wraps(ct.tune.exhaustive_search)
    def exhaustive_search(*args: Any, **keywords: Any) -> Any:
        space = list(signature.bind(*args, **keywords).arguments["search_space"])
        if not space:
            raise ValueError("Search space is empty.")
        config = space[current().choose(len(space))]
        best = ct.tune.Measurement(config=config, mean_us=1.0, num_samples=1, error_margin_us=0.0)
        return ct.tune.TuningResult(best=best, successes=(best,), failures=())

    answer_device_queries()
    tile_internals.replace_function("launch", functools.wraps(ct.launch)(_launch))
    tile_internals.replace_function("exhaustive_search", exhaustive_search)


def _launch(
    stream: object, grid: Any, kernel: Any, args: Any, /, *, programmatic_dependent_launch: bool = False
) -> None:
    if stream is None:
        raise TypeError("Stream is required, got None")
    counts = checked_grid(grid)
    if not isinstance(kernel, ct.kernel) or not isinstance(args, tuple):
        raise TypeError("launch expects a tile kernel, and a tuple of its arguments")
    names = tile_internals.parameter_names(kernel)
    if len(args) != len(names):
        raise TypeError(f"The kernel takes {len(names)} arguments, got {len(args)}")
    structured, values = Structured(kernel), [_argument(each) for each in args]
    if None in values:
        structured, flat = take_apart(kernel, args)
        names, values = [each["name"] for each in structured.flatten()[0]], [_argument(each) for each in flat]
        if None in values:
            raise TypeError(
                f"Invalid kernel argument `{names[values.index(None)]}`: no number, and no array on the GPU"
            )
    try:
        home = home_of(structured)
    except Nameless as error:
        outside(f"a kernel that depends on {error}")
    recording = current()
    event = recording.add("launch", grid=counts, hints=hints_in_force(kernel), args=values)
    event.update(kernel=home, parameters=names)
    if recording.launch_for_real:
        views = (view for each in values for view in (each if isinstance(each, list) else [each]))
        buffers = {view.buffer for view in views if isinstance(view, View)}
        recording.launch_for_real(
            event, {recording.numbers[each]: recording.memory_of(each) for each in buffers}
        )


def _argument(value: object) -> Any:
    if isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, list):
        views = [view_of(each) for each in value]
        return views if views and None not in views else None
    return view_of(value)
