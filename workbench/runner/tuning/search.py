"""Searches many launches at once: the processors assemble while the GPU times.

Each launch climbs from its own settings, a round of neighbours at a time. The rounds of all launches share
one queue, so the time that one does not need goes to those that still gain.
This travels in bundles: it may import no other library.
"""

import contextlib
import dataclasses
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Protocol

from workbench.base.content_store import digest
from workbench.base.jobs import Cancelled, Job, Progress
from workbench.runner.device.cases import DeviceTiming, Entrant, Heat, Interval, Lap
from workbench.runner.tileiras import run_assembler
from workbench.runner.tuning import moves
from workbench.runner.tuning.candidates import (
    WORTHWHILE,
    Candidate,
    Searched,
    Space,
    Tiling,
    TunedSide,
    Winner,
)

# A candidate that takes the assembler longer has nearly always run out of registers.
ASSEMBLER_SECONDS = 20.0
# What a candidate must gain to become the best; less is noise.
_STEP = 1.01
_POLL_SECONDS = 0.1


class Track(Protocol):
    """Where heats are run. A string is the reason why one could not be."""

    def race(self, heat: Heat, job: Job | None = None) -> list[Lap] | str: ...

    def restart(self) -> None: ...


class _Climb:
    def __init__(self, space: Space, tileiras: Path | None) -> None:
        self.space, self._tileiras = space, tileiras
        self.best = space.start
        self.leader = self.incumbent = Entrant(space.case.port, space.case.port_cubin)
        self.rounds = self.tried = 0
        self.stalled = False
        self.message = ""
        self._cubins: dict[str, bytes | None] = dict(space.cubins)
        self._seen: set[Candidate] = set()
        self._raced = {self.leader}
        self._wrong: set[Tiling] = set()
        self.waiting = self._new([space.start, *moves.neighbours(space, space.start)])

    def enter(self, side: TunedSide, candidate: Candidate, job: Job) -> Entrant | None:
        """None if the assembler refuses it, or if there is none and the bundle has no cubin for it."""
        bytecode = side.stencil.fill(candidate.hints)
        if (key := digest(bytecode)) not in self._cubins and self._tileiras:
            arch, level = self.space.case.arch, side.program.opt_level
            self._cubins[key] = run_assembler(bytecode, arch, job, self._tileiras, ASSEMBLER_SECONDS, level)[
                1
            ]
        cubin = self._cubins.get(key)
        return Entrant(side.program, cubin) if cubin else None

    def assemble_round(self, pool: Executor, in_time: Job) -> dict[Entrant, Candidate]:
        """Leaves out what gives the same code as an earlier candidate, and what the time does not allow."""

        def enter(candidate: Candidate) -> Entrant | None:
            try:
                return self.enter(self.space.ports[candidate.tiling], candidate, in_time)
            except Cancelled:
                self.message = "the time ran out"
                return None

        field: dict[Entrant, Candidate] = {}
        for candidate, entrant in zip(self.waiting, pool.map(enter, self.waiting), strict=True):
            if entrant and entrant not in self._raced:
                self._raced.add(entrant)
                field[entrant] = candidate
        return field

    def take(self, field: dict[Entrant, Candidate], laps: Sequence[Lap]) -> None:
        """`laps` begins with the leader's."""
        start, gains, best_gain = self.best, {}, _STEP
        for (entrant, candidate), lap in zip(field.items(), laps[1:], strict=True):
            self.tried += 1
            if lap.agrees is False and candidate.tiling != start.tiling:
                self._wrong.add(candidate.tiling)
            gain = median(laps[0].times) / median(lap.times) if lap.times else 0.0
            if gain > _STEP and lap.agrees is not False:
                gains[candidate] = gain
            if gain > best_gain and lap.agrees:
                self.best, self.leader, best_gain = candidate, entrant, gain
        self.rounds += 1
        self.stalled = self.best == start
        self.waiting = self._new([*moves.blends(start, gains), *moves.neighbours(self.space, self.best)])
        self.waiting = self.waiting or self._new(moves.pairs(self.space, self.best))

    def _new(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        new = [each for each in dict.fromkeys(candidates) if each not in self._seen]
        self._seen.update(new)
        return [each for each in new if each.tiling not in self._wrong]


def search(
    spaces: Sequence[Space], seconds: float, track: Track, tileiras: Path | None, job: Job
) -> Iterator[Searched]:
    """`seconds` is the budget for each space. The fresh run of each winner comes on top."""
    climbs = [_Climb(space, tileiras) for space in spaces]
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) - 1)) as pool:
        _climb_all(climbs, seconds * len(climbs), track, pool, job)
        pythons = list(pool.map(lambda climb: _python_tuned(climb, job), climbs))
    track.restart()
    job.emit(Progress("Timing the winners", 0, len(climbs)))
    for done, (climb, python) in enumerate(zip(climbs, pythons, strict=True), 1):
        yield _final(climb, python, track, job)
        job.emit(Progress("Timing the winners", done, len(climbs)))


def _climb_all(climbs: Sequence[_Climb], seconds: float, track: Track, pool: Executor, job: Job) -> None:
    queue, choosing, racing = list(climbs), threading.Lock(), threading.Lock()
    in_time = Job()

    def drive() -> None:
        while not in_time.stop.is_set():
            with choosing:
                if not queue:
                    return
                climb = min(queue, key=lambda each: (each.stalled, each.rounds))
                queue.remove(climb)
            field = climb.assemble_round(pool, in_time)
            with racing:
                laps = track.race(Heat(climb.space.case, (climb.leader, *field)), job) if field else [Lap()]
            if isinstance(laps, str):
                climb.message, climb.waiting = laps, []
                continue
            climb.take(field, laps)
            with choosing:
                queue.extend([climb] if climb.waiting else [])

    count = max(2, len(os.sched_getaffinity(0)) // 2)
    with ThreadPoolExecutor(count) as drivers, contextlib.ExitStack() as on_leaving:
        on_leaving.callback(in_time.cancel)
        running = [drivers.submit(drive) for _ in range(count)]
        _wait(lambda: all(each.done() for each in running), seconds, job)
    for each in running:
        each.result()
    for climb in queue:
        climb.message = "the time ran out"


def _wait(done: Callable[[], bool], seconds: float, job: Job) -> None:
    started, shown = time.monotonic(), -1
    while not done() and (spent := time.monotonic() - started) < seconds:
        job.raise_if_cancelled()
        if int(spent) > shown:
            job.emit(Progress("Tuning", shown := int(spent), int(seconds) + 1))
        time.sleep(_POLL_SECONDS)
    job.emit(Progress("Tuning", 1, 1))


def _python_tuned(climb: _Climb, job: Job) -> Entrant | None:
    if climb.leader == climb.incumbent:
        return None
    return climb.enter(climb.space.originals[climb.best.tiling], climb.best, job)


def _final(climb: _Climb, python_tuned: Entrant | None, track: Track, job: Job) -> Searched:
    """The best of many noisy times is too good, so only this run's figures are kept."""
    case = climb.space.case
    if climb.leader == climb.incumbent:
        return Searched(climb.tried, None, climb.message)
    field = (Entrant(case.original, case.original_cubin), climb.incumbent, climb.leader)
    laps = track.race(Heat(case, (*field, *filter(None, [python_tuned])), final=True), job)
    if isinstance(laps, str):
        return Searched(climb.tried, None, laps)
    python, before, after, *rest = laps
    if not all(lap.agrees for lap in (python, before, after)):
        return Searched(climb.tried, None, "the results differed in the fresh run")
    gain = Interval.of_ratio(before.times, after.times)
    if gain.median < WORTHWHILE or gain.low <= 1:
        return Searched(climb.tried, None, climb.message)
    if climb.best.tiling != climb.space.start.tiling and not _holds_on_other_inputs(climb, track, job):
        return Searched(climb.tried, None, "the fastest tile sizes gave other results on varied inputs")
    key = dataclasses.replace(case, port=climb.leader.program, port_cubin=climb.leader.cubin).key
    timing = DeviceTiming.of(python.times, after.times, case.size)
    python_gain = next((Interval.of_ratio(python.times, lap.times) for lap in rest if lap.agrees), None)
    winner = Winner(climb.best, key, after.bit_equal, timing, gain, python_gain)
    return Searched(climb.tried, winner, climb.message)


def _holds_on_other_inputs(climb: _Climb, track: Track, job: Job) -> bool:
    """Where the untuned port disagrees too, the inputs are to blame."""
    space = climb.space
    if space.varied == space.case.launch:
        return True
    heat = Heat(dataclasses.replace(space.case, launch=space.varied), (climb.incumbent, climb.leader), True)
    laps = track.race(heat, job)
    return not isinstance(laps, str) and bool(laps[1].agrees or not laps[0].agrees)
