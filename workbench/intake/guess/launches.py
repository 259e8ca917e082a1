"""Proposes launches, and keeps those that the original runs cleanly."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from workbench.base.errors import TileportError
from workbench.base.jobs import Job
from workbench.intake.guess.host import find_host_call
from workbench.intake.guess.uses import Reach, Uses, read_uses
from workbench.model.facts import KernelFacts
from workbench.model.launches import Argument, ArraySpec, Fill, Grid, Launch, Number, contiguous_strides
from workbench.source.loader import KernelLoader
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.state import Limits
from workbench.verify.cpu.seeded_memory import SeededMemory

# Which axes end in a partial tile: all, those that several tiles cover, or none.
Raggedness = Literal["all", "tiled", "none"]

_DEFAULT_SIZE = 32
_DTYPES = ("float32", "float16", "int32")
_MAX_ELEMENTS = 1 << 21
_LIMITS = Limits(seconds=10, work=200_000_000)
_SOUNDS_FRACTIONAL = re.compile(r"eps|scale|alpha|beta|gamma|rate|prob|factor|^(lr|p)$", re.IGNORECASE)


class NoGuess(Exception):
    """The failure to guess any launch. The text says what stood in the way of the first attempt."""


def guess_launches(loader: KernelLoader, facts: KernelFacts, job: Job) -> list[Launch]:
    """One launch of whole tiles, a ragged one, and one with each flag flipped: those that run cleanly.

    Raises NoGuess if none does.
    """
    try:
        return _search(_Guesser(loader, facts, job))
    except (TypeError, LookupError, AttributeError, ValueError, ArithmeticError, RecursionError) as error:
        # The source is read roughly, and may be no valid kernel at all.
        raise NoGuess("its use of its parameters is not understood") from error


def _search(guesser: "_Guesser") -> list[Launch]:
    for dtype, follow_host in itertools.product(_DTYPES, (True, False) if guesser.host else (False,)):
        even = guesser.attempt(dtype, "none", follow_host)
        ragged = guesser.attempt(dtype, "all", follow_host) or guesser.attempt(dtype, "tiled", follow_host)
        if base := ragged or even:
            flags = [name for name, value in base.args.items() if isinstance(value, bool)]
            flipped = [replace(base, args={**base.args, name: not base.args[name]}) for name in flags[:4]]
            found = [even, None if ragged == even else ragged, *filter(guesser.written_by, flipped)]
            return [launch for launch in found if launch]
    raise NoGuess(guesser.obstacles[0] if guesser.obstacles else "it wrote nothing")


class _Guesser:
    def __init__(self, loader: KernelLoader, facts: KernelFacts, job: Job) -> None:
        self._loader, self._facts, self._job = loader, facts, job
        self.obstacles: list[str] = []
        self.host = find_host_call(facts)
        self._outline = read_uses(facts, {})

    def attempt(self, dtype: str, raggedness: Raggedness, follow_host: bool) -> Launch | None:
        host = self.host if follow_host else None
        names = [parameter.name for parameter in self._facts.parameters]
        numbers: dict[str, Number] = {}
        for name in names:
            if name not in self._outline.axes:
                told = host.number(name, {}) if host else None
                numbers[name] = self._default(name) if told is None else told
        uses = read_uses(self._facts, {p.name: numbers[p.name] for p in self._facts.parameters if p.constant})
        args: dict[str, Argument] = {}
        for buffer, name in enumerate(names):
            args[name] = numbers[name] if name in numbers else _array(uses, name, dtype, raggedness, buffer)
        if any(isinstance(a, ArraySpec) and math.prod(a.shape) > _MAX_ELEMENTS for a in args.values()):
            self.obstacles.append("its tiles are too large")
            return None
        # Sizes, strides and the grid follow from the arrays, where the call shows how.
        for name in numbers:
            if host and (told := host.number(name, args)) is not None:
                args[name] = told
        grids = [told_grid] if host and (told_grid := host.grid(args)) else _grids(uses)
        launches = [Launch(self._facts.kernel, grid, args, guessed=True) for grid in grids]
        written, best = max(((self.written_by(each), each) for each in launches), key=lambda pair: pair[0])
        return best if written else None

    def written_by(self, launch: Launch) -> int:
        """How many elements the original writes; 0 unless it compiles and runs without any hazard."""
        inputs = SeededMemory(launch, seed=0).inputs
        try:
            interpreter = Interpreter(self._loader.compile(self._facts, launch, job=self._job))
            outcome = interpreter.run(inputs, limits=_LIMITS, job=self._job)
            if outcome.hazards:
                self.obstacles.append(str(outcome.hazards[0]))
                return 0
            if outcome.undetermined:
                poisoned = interpreter.run(inputs, poison=True, limits=_LIMITS, job=self._job).writes
                for buffer, writes in outcome.writes.items():
                    if buffer not in poisoned or poisoned[buffer].values.tobytes() != writes.values.tobytes():
                        self.obstacles.append("undetermined padding reaches its output")
                        return 0
        except TileportError as error:
            self.obstacles.append(str(error).partition("\n")[0])
            return 0
        return sum(writes.elements.size for writes in outcome.writes.values())

    def _default(self, name: str) -> Number:
        annotation = self._outline.annotations.get(name, "").lower()
        if "bool" in annotation or name in self._outline.conditions:
            return False
        constant = any(parameter.constant for parameter in self._facts.parameters if parameter.name == name)
        counts = "int" in annotation or name in self._outline.indices
        if "float" in annotation or not (counts or (constant and not _SOUNDS_FRACTIONAL.search(name))):
            return 1e-5 if "eps" in name.lower() else 0.75
        return _DEFAULT_SIZE


def _tile_count(moves: frozenset[int]) -> int:
    """Unequal along different grid axes, so that swapped axes show."""
    return 2 if moves in ({1}, {2}) else 3


def _extent(reach: Reach, raggedness: Raggedness) -> int:
    whole = reach.size * (_tile_count(reach.moves) if reach.moves else reach.first + 1)
    ragged = raggedness == "all" or (raggedness == "tiled" and reach.moves)
    return whole - reach.size // 3 if ragged else whole


def _array(uses: Uses, name: str, dtype: str, raggedness: Raggedness, buffer: int) -> ArraySpec:
    axes = uses.axes.get(name, {})
    shape = tuple(
        max((_extent(reach, raggedness) for reach in axes.get(axis, ())), default=_DEFAULT_SIZE)
        for axis in range(max(axes, default=0) + 1)
    )
    if name in uses.indices:
        return ArraySpec("int32", shape, contiguous_strides(shape), buffer, fill=Fill(range=(0, 2)))
    return ArraySpec(dtype, shape, contiguous_strides(shape), buffer)


def _grids(uses: Uses) -> Iterator[Grid]:
    """A block for each tile, or for each of a plane of tiles, or fewer."""
    counts = [
        dict.fromkeys((_tile_count(frozenset([axis])), 3, 9, 1)) if axis in uses.grid_axes else (1,)
        for axis in range(3)
    ]
    return ((x, y, z) for x, y, z in itertools.product(*counts))
