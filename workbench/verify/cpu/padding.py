"""Undetermined padding reads as zero in the comparison; a second run poisons it to see where it goes."""

from dataclasses import dataclass

import numpy as np

from workbench.base.errors import Place
from workbench.runner.numbers.bit_formats import decode
from workbench.tileir.errors import OutOfTime
from workbench.tileir.outcome import RunOutcome
from workbench.verify.cpu.sampling import SideRun
from workbench.verify.cpu.seeded_memory import Positions, Region, difference, union, written_region


@dataclass(frozen=True)
class Taint:
    """The results that change with the padding, and the loads that it comes from."""

    region: Region
    loads: tuple[Place, ...] = ()


def find_taint(
    run: SideRun, within: Region | None = None, excused: Region | None = None, blames: bool = True
) -> Taint:
    """Looks at the elements `within` a region (by default all that the run wrote) that are not `excused`.

    Telling the guilty loads from the others takes a run for each, and is left out unless it `blames`.
    """

    def changed(loads: bool | set[Place]) -> Region:
        try:
            poisoned = run.again(poison=loads)
        except OutOfTime:
            # Poison reached a loop's bound, so every result may depend on it.
            region = written_region(run.outcome)
        else:
            region = _changed(run, poisoned)
        if within is not None:
            region = difference(region, difference(region, within))
        return difference(region, excused or {})

    suspects = sorted(run.outcome.undetermined)
    if not suspects or not (region := changed(True)):
        return Taint({})
    guilty = [load for load in suspects if len(suspects) == 1 or not blames or changed({load})]
    return Taint(region, tuple(guilty or suspects))


def _changed(run: SideRun, poisoned: RunOutcome) -> dict[int, Positions]:
    changed = {}
    for number, positions in union(written_region(run.outcome), written_region(poisoned)).items():
        plain, tainted = (run.memory.after(outcome, number, positions) for outcome in (run.outcome, poisoned))
        if not np.array_equal(plain, tainted):
            first, second = (decode(np, run.memory.dtypes[number], bits) for bits in (plain, tainted))
            changed[number] = positions[(first != second) & ((first == first) | (second == second))]
    return changed
