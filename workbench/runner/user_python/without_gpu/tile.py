"""cuda.tile's launches, searches and device queries, with no GPU."""

import functools
import inspect
import time
from typing import Any

import cuda.tile as ct

from .. import journal, tile_internals
from ..compiler import signature_of
from ..operators import capturing
from ..recorder import Recorder, trial_of
from .device import CUDA_VERSION, GPU, Tape, always
from .launcher import CpuLauncher, checked_arguments, checked_grid


def install() -> None:
    recorder, launcher, real_search = Recorder(), CpuLauncher(), ct.tune.exhaustive_search

    @functools.wraps(ct.launch)
    def launch(
        stream: object, grid: Any, kernel: Any, args: Any, /, *, programmatic_dependent_launch: bool = False
    ) -> None:
        if stream is None:
            raise TypeError("Stream is required, got None")
        counts, arguments = checked_grid(grid), checked_arguments(kernel, args)
        if Tape.capturing:
            Tape.capturing.steps.append(functools.partial(launch, stream, grid, kernel, args))
        else:
            is_real = not launcher.unreal.may_reach(arguments.arrays)
            note = recorder.note(counts, kernel, args, is_real=is_real)
            launcher.launch(counts, arguments)
            recorder.keep(note)

    @functools.wraps(real_search)
    def exhaustive_search(*args: Any, **keywords: Any) -> Any:
        search = inspect.signature(real_search).bind(*args, **keywords).arguments
        failures = []
        for config in search["search_space"]:
            grid, kernel, trial_args = trial_of(search, config)
            began = time.perf_counter()
            try:
                launch(search["stream"], grid, kernel, trial_args)
            except Exception as error:
                failures.append((config, type(error), str(error)))
                continue
            journal.write("search", tile_internals.kernel_function(kernel).__name__)
            took = (time.perf_counter() - began) * 1e6
            best = ct.tune.Measurement(config=config, mean_us=took, num_samples=1, error_margin_us=0.0)
            return ct.tune.TuningResult(best=best, successes=(best,), failures=tuple(failures))
        if not failures:
            raise ValueError("Search space is empty.")
        config, kind, message = failures[0]
        raise ValueError(
            f"No valid config found in search space.\nConfig: {config}\n{kind.__name__}: {message}"
        )

    def parameter_constraints(kernel: Any, args: Any, convention: object) -> list[Any]:
        arguments = checked_arguments(kernel, tuple(args))
        return list(signature_of(arguments.structured, launcher.constraints(arguments), "any").parameters)

    answer_device_queries()
    tile_internals.replace_function("launch", launch)
    tile_internals.replace_function("exhaustive_search", exhaustive_search)
    tile_internals.replace_function("get_parameter_constraints_from_pyargs", parameter_constraints)
    capturing.install(lambda arrays: not launcher.unreal.may_reach(arrays))


def answer_device_queries() -> None:
    tile_internals.hide_driver()
    tile_internals.replace_function("get_compute_capability", lambda *device: GPU.model.capability)
    tile_internals.replace_function("get_driver_version", always(CUDA_VERSION))
