"""Times many programs for one launch, and checks those that matter against the original."""

from collections.abc import Callable
from statistics import median

import cupy

from workbench.runner.device import timing
from workbench.runner.device.cases import Heat, Lap
from workbench.runner.device.comparing import BoundKernel, DeviceTrial

# An entrant that is slower than the first by more than this in one run is not run again.
_HOPELESS = 1.2
_ROUNDS = timing.Rounds(warm_up=1, fewest=3, most=15, budget_ms=250.0)


def run_heat(heat: Heat, announce: Callable[[str], None], blame: Callable[[int], None]) -> list[Lap]:
    """`blame` is told which entrant is about to run by itself, so that a crash can be laid to it."""
    trial = DeviceTrial(heat.case, announce)
    bench = timing.Bench(trial)
    launches: dict[int, BoundKernel] = {}
    times: dict[int, list[float]] = {}
    for number, entrant in enumerate(heat.entrants):
        blame(number)
        try:
            launch = BoundKernel(entrant.program, entrant.cubin, heat.case.launch, bench.memory)
            times[number] = [min(bench.once(launch) for _ in range(2))]
            launches[number] = launch
        except cupy.cuda.driver.CUDADriverError:
            # A launch that the driver refused has done no harm; after a fault, this raises again.
            cupy.cuda.Device().synchronize()
            if number == 0:
                raise
    announce("timing")
    kept = [number for number in launches if heat.final or times[number][0] < _HOPELESS * times[0][0]]
    rounds = timing.FULL if heat.final else _ROUNDS
    times |= zip(kept, bench.interleave([launches[number] for number in kept], rounds), strict=True)
    del bench, launches, launch

    laps = [Lap(tuple(times.get(number, ()))) for number in range(len(heat.entrants))]
    for number in sorted(kept, key=lambda number: median(times[number])):
        if number == 0 and not heat.final:
            break
        found = trial.check(heat.entrants[number])
        laps[number] = Lap(laps[number].times, found.state == "passed", found.bit_equal)
        if found.state == "passed" and not heat.final:
            break
    return laps
