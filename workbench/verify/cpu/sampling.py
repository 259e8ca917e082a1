"""Which blocks of each side run, and which elements that lets us compare.

A large launch is sampled by output region: after a rewrite, block k of the port need not write
what block k of the original writes.
"""

import contextlib
import functools
import itertools
import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from workbench.base.errors import Place
from workbench.model.launches import Grid
from workbench.model.programs import Program
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.tileir.errors import OutOfTime
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.outcome import RunOutcome
from workbench.tileir.state import Limits
from workbench.verify.array_contents import buffers_of
from workbench.verify.cpu.seeded_memory import (
    Positions,
    Region,
    SeededMemory,
    difference,
    union,
    written_region,
)
from workbench.verify.cpu_cases import Aim, Budget

# The clock is a last resort; limits of work decide.
SECONDS = 90.0
# How much more work than the original a port may take before it counts as never ending.
_PORT_FACTOR, _PORT_ALLOWANCE = 30, 300_000_000
_FEW_SAMPLED_BLOCKS, _MOST_SAMPLED_BLOCKS = 5, 64
_KEPT_PROGRAMS = 48

Blocks = list[int] | None


class CannotSample(Exception):
    """The launch is too large for the CPU, through no fault of the port."""


@functools.lru_cache(_KEPT_PROGRAMS)
def _interpreter(program: Program, _arguments: str) -> Interpreter:
    """Preparing a program takes longer than most runs. As text, 0.0 and -0.0 are different arguments."""
    return Interpreter(program)


class Side:
    def __init__(self, program: Program) -> None:
        self.interpreter = _interpreter(program, repr(program.arguments))
        self.grid = program.grid
        self.block_count = self.interpreter.block_count

    def run(self, memory: SeededMemory, blocks: Blocks, work: int) -> "SideRun":
        outcome = self.interpreter.run(memory.inputs, blocks, limits=Limits(SECONDS, work))
        return SideRun(self, memory, blocks, outcome)

    def writers(self, memory: SeededMemory, region: Region, work: int) -> Blocks:
        """The blocks that write any of the region, or None if that cannot be told in time."""
        try:
            found = self.interpreter.blocks_writing(memory.inputs, region, limits=Limits(SECONDS, work))
        except OutOfTime:
            return None
        return None if found is None else [int(block) for block in found]


@dataclass(frozen=True)
class SideRun:
    """One side's run in the interpreter. `blocks` is None for a whole launch."""

    side: Side
    memory: SeededMemory
    blocks: Blocks
    outcome: RunOutcome

    @property
    def work_per_block(self) -> int:
        return self.outcome.work // max(self.side.block_count if self.blocks is None else len(self.blocks), 1)

    def again(
        self, poison: bool | Collection[Place] = False, interpreter: Interpreter | None = None
    ) -> RunOutcome:
        limits = Limits(SECONDS, 4 * self.outcome.work + _PORT_ALLOWANCE)
        interpreter = interpreter or self.side.interpreter
        return interpreter.run(self.memory.inputs, self.blocks, poison=poison, limits=limits)


@dataclass(frozen=True)
class Pair:
    """Both sides' runs. On each, every block that writes an element of `region` has run."""

    original: SideRun
    port: SideRun
    region: Region


def run_original(side: Side, memory: SeededMemory, budget: Budget, aim: Aim) -> SideRun:
    """The whole launch if it fits the budget, else its first, last, edge, aimed-at and some random blocks."""
    count = side.block_count
    if count <= 1:
        return side.run(memory, None, budget.block)
    # The last block goes first: in causal attention it has the most to do.
    probe = side.run(memory, [count - 1], budget.block)
    if whole := _whole_if_it_fits(probe, budget):
        return whole
    each = max(probe.outcome.work, 1)
    if probe.outcome.hazards or (each > 5 * budget.sample and not (aim.blocks or aim.element)):
        return probe
    # Most wrong indices are right in the first block and in the last, so a sample has others if it can.
    least = min(max(budget.whole // each, 2), _FEW_SAMPLED_BLOCKS)
    picks = _pick_blocks(side, memory, min(max(budget.sample // each, least), _MOST_SAMPLED_BLOCKS), budget)
    picks = sorted({*picks, *_aimed_blocks(side, memory, aim, budget)[: max(budget.whole // each, 2)]})
    run = side.run(memory, picks, budget.block)
    # Blocks that run together share the interpreter's overhead, so this estimate is the better one.
    if each * count > budget.whole and (whole := _whole_if_it_fits(run, budget)):
        return whole
    if atomic := _atomic_region(run.outcome):
        run = _with_writers(run, atomic, budget) or run
    return replace(run, blocks=None) if len(run.blocks or ()) == count else run


def _whole_if_it_fits(part: SideRun, budget: Budget) -> SideRun | None:
    if part.work_per_block * part.side.block_count <= budget.whole:
        with contextlib.suppress(OutOfTime):
            return part.side.run(part.memory, None, 4 * budget.whole)
    return None


def _pick_blocks(side: Side, memory: SeededMemory, wanted: int, budget: Budget) -> list[int]:
    edges = _corner_blocks(side.grid)
    if wanted > 2:
        edges += (side.writers(memory, _output_corners(side, memory), budget.sample) or [])[:8]
    chooser = random.Random(memory.seed)
    scattered = [int(chooser.random() * side.block_count) for _ in range(wanted)]
    # Edges and random blocks take turns, so that a small sample has both.
    mixed = itertools.chain.from_iterable(itertools.zip_longest(scattered, edges[2:], fillvalue=0))
    return sorted(list(dict.fromkeys([*edges[:2], *mixed]))[:wanted])


def _aimed_blocks(side: Side, memory: SeededMemory, aim: Aim, budget: Budget) -> list[int]:
    width, height, _ = side.grid
    inside = (
        block
        for block in (*aim.blocks, *aim.likely)
        if all(0 <= at < end for at, end in zip(block, side.grid, strict=True))
    )
    blocks = [x + width * (y + height * z) for x, y, z in inside]
    if aim.element:
        spec = named_arrays(memory.launch)[aim.element[0]]
        region = {spec.buffer: np.array([spec.offset + aim.element[1]], dtype=np.int64)}
        blocks = (side.writers(memory, region, budget.block) or []) + blocks
    return blocks


def run_port(side: Side, original: SideRun, budget: Budget) -> Pair:
    """Raises OutOfTime only if the port is to blame for it."""
    memory = original.memory
    region: Region = written_region(original.outcome)
    allowed = _PORT_FACTOR * original.outcome.work + _PORT_ALLOWANCE
    if original.blocks is None:
        port = side.run(memory, None, allowed)
        return Pair(original, port, union(region, written_region(port.outcome)))
    if side.grid == original.side.grid:
        port = side.run(memory, original.blocks, allowed)
        theirs = written_region(port.outcome)
        if port.outcome.hazards or not (difference(region, theirs) or difference(theirs, region)):
            return Pair(original, port, _settled(region, original, port, budget))
    blocks = side.writers(memory, region, budget.block)
    if blocks is None:
        raise CannotSample("the blocks of the port that write the sampled region could not be found")
    # The port's own first and last blocks show a grid that is too large.
    blocks = sorted({*blocks, *_corner_blocks(side.grid)[:2]})
    estimate = original.work_per_block * original.side.block_count * len(blocks) // side.block_count
    if estimate > budget.block:
        raise CannotSample("the blocks of the port that write the sampled region have too much to do")
    port = side.run(memory, blocks, max(allowed, _PORT_FACTOR * estimate))
    region = _settled(region, original, port, budget)
    extra = difference(written_region(port.outcome), written_region(original.outcome))
    extra = difference(extra, _atomic_region(port.outcome))
    if extra and (wider := _with_writers(original, extra, budget)):
        original, region = wider, union(region, extra)
    return Pair(original, port, region)


def _with_writers(run: SideRun, region: Region, budget: Budget) -> SideRun | None:
    """The run widened to every block that writes the region, if that fits the budget."""
    writers = run.side.writers(run.memory, region, budget.block)
    if writers is None:
        return None
    blocks = sorted({*writers, *(run.blocks or ())})
    if blocks == run.blocks:
        return run
    if len(blocks) * run.work_per_block > max(4 * budget.whole, 4 * run.outcome.work):
        return None
    try:
        return run.side.run(run.memory, blocks, budget.block)
    except OutOfTime:
        return None


def _settled(region: Region, original: SideRun, port: SideRun, budget: Budget) -> Region:
    """The region without the sums of atomics to which some block has yet to add."""
    for run in (original, port):
        for number, positions in _atomic_region(run.outcome).items():
            writers = run.side.writers(run.memory, {number: positions}, budget.block)
            if writers is None or not set(writers) <= set(run.blocks or ()):
                region = difference(region, {number: positions})
    return region


def _atomic_region(outcome: RunOutcome) -> dict[int, Positions]:
    writes = outcome.writes.items()
    return {number: written.elements[written.atomic] for number, written in writes if written.atomic.any()}


def _corner_blocks(grid: Grid) -> list[int]:
    """The last block, the first, then the grid's other corners."""
    corners: Iterable[tuple[int, ...]] = itertools.product(*((0, extent - 1) for extent in grid))
    numbers = [x + grid[0] * (y + grid[1] * z) for x, y, z in corners]
    return list(dict.fromkeys([numbers[-1], *numbers]))


def _output_corners(side: Side, memory: SeededMemory) -> Region:
    outputs = buffers_of(memory.launch, side.interpreter.written_arrays)
    corners: dict[int, set[int]] = {}
    for spec in named_arrays(memory.launch).values():
        if spec.buffer in outputs and 0 not in spec.shape:
            ends = [
                (0, (extent - 1) * stride) for extent, stride in zip(spec.shape, spec.strides, strict=True)
            ]
            corners.setdefault(spec.buffer, set()).update(
                spec.offset + sum(end) for end in itertools.product(*ends)
            )
    return {number: np.array(sorted(positions), dtype=np.int64) for number, positions in corners.items()}
