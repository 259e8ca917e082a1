"""Checks the interpreter against a GPU, on the originals of the given launches.

    python -m benchmarks.interpreter_agreement prepare WORK LAUNCH_FILE... [--python EXE]
    python -m benchmarks.gpu_results WORK RESULTS                          (on the GPU's host)
    python -m benchmarks.interpreter_agreement compare WORK RESULTS

A launch runs whole in the interpreter if that takes no more than --work; of others, some blocks run.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.gpu_results import SEED, Task, load, save
from workbench.base.errors import TileportError
from workbench.model.element_types import FLOATS, item_size
from workbench.model.facts import KernelRef
from workbench.runner.numbers.bit_formats import bits_type, decode
from workbench.runner.numbers.bounds import Bound, bound_for, excess
from workbench.source.launch_files import read_launches
from workbench.source.loader import KernelLoader
from workbench.source.signature import check_launch
from workbench.tileir.dtypes import Array, Indices
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.outcome import RunOutcome
from workbench.tileir.state import Limits
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.cpu.seeded_memory import SeededMemory

_LIMITS = Limits(seconds=600)
_SAMPLED_WORK = 20_000_000
_STRETCH = 64
_SENSITIVITY_FACTOR = 4


def _blocks(interpreter: Interpreter, memory: SeededMemory, work: int) -> Indices | None:
    """None for all blocks; no blocks if even one is too much."""
    count = interpreter.block_count
    try:
        one, two = (
            interpreter.run(memory.inputs, picks, limits=Limits(600, work)).work
            for picks in ([count // 2], [count // 2, max(count // 2 - 1, 0)])
        )
    except TileportError:
        return np.empty(0, np.int64)
    if one + max(two - one, one // 100) * (count - 1) <= work:
        return None
    extra = np.random.default_rng(SEED).integers(0, count, _SAMPLED_WORK // one)
    return np.unique([count // 2, count - 1, *extra])


def _thinned(elements: Indices, most: int) -> Indices:
    if elements.size <= most:
        return elements
    starts = np.linspace(0, elements.size - _STRETCH, most // _STRETCH).astype(np.int64)
    return elements[np.unique(starts[:, None] + np.arange(_STRETCH))]


def prepare(options: argparse.Namespace) -> None:
    tasks, choices, toolchain = [], {}, Toolchain()
    with KernelLoader(options.python) as loader:
        for launch in (launch for path in options.launches for launch in read_launches(path)):
            assert launch.origin
            name = f"{Path(launch.origin.file).name}:{launch.origin.line} {launch.kernel.rpartition('.')[2]}"
            try:
                facts = loader.facts(KernelRef(launch.kernel))
                program = loader.compile(facts, check_launch(facts, launch), options.arch)
                cubin = toolchain.assemble(program.bytecode, options.arch)
            except TileportError as error:
                print(f"{name}: left out: {error.cause.splitlines()[0]}")
                continue
            interpreter, memory = Interpreter(program), SeededMemory(launch, SEED)
            blocks = _blocks(interpreter, memory, options.work)
            if blocks is None:
                numbers = {n for array in interpreter.written_arrays for n in memory.inputs.buffers_of(array)}
                region = {
                    n: np.arange(memory.buffers[n].size // item_size(memory.dtypes[n])) for n in numbers
                }
            else:
                writes = interpreter.run(memory.inputs, blocks, limits=_LIMITS).writes
                region = {n: each.elements[~each.atomic] for n, each in writes.items()}
            if not any(elements.size for elements in region.values()):
                print(f"{name}: left out: too large for the interpreter, or it writes nothing")
                continue
            wanted = {
                number: (
                    bits_type(memory.dtypes[number]),
                    np.diff(_thinned(elements, options.elements), prepend=0),
                )
                for number, elements in region.items()
            }
            tasks.append(Task(name, replace(launch, origin=None), program, cubin, wanted))
            choices[name] = blocks, all(elements.size <= options.elements for elements in region.values())
    save(options.work_file, tasks)
    save(options.work_file.with_suffix(".blocks"), choices)
    print(f"{len(tasks)} launches, {sum(blocks is None for blocks, _ in choices.values())} of them whole")


def _worst(
    task: Task, outcome: RunOutcome, memory: SeededMemory, found: dict[int, bytes], slack: dict[int, Array]
) -> float:
    """The largest error over the product's own bound, widened by `slack`; -1 if all bits are equal."""
    worst = -1.0
    for number, (kind, steps) in task.wanted.items():
        ours, theirs = memory.after(outcome, number, np.cumsum(steps)), np.frombuffer(found[number], kind)
        if not np.array_equal(ours, theirs):
            dtype, writes = memory.dtypes[number], outcome.writes.get(number)
            bound = bound_for(np, dtype, theirs, order_dependent=bool(writes and writes.atomic.any()))
            bound = Bound(bound.relative, bound.absolute + slack.get(number, 0))
            worst = max(worst, float(excess(np, dtype, theirs, ours, bound).max()))
    return worst


def _moves(task: Task, runs: list[tuple[SeededMemory, RunOutcome]]) -> dict[int, Array]:
    """How far each float result differs between two runs; infinite where only one is finite."""
    moves = {}
    for number, (_, steps) in task.wanted.items():
        if (dtype := runs[0][0].dtypes[number]) in FLOATS:
            first, second = (
                decode(np, dtype, m.after(outcome, number, np.cumsum(steps))) for m, outcome in runs
            )
            finite = np.isfinite(first) & np.isfinite(second)
            moves[number] = np.where(finite, np.abs(first - second), np.where(np.isfinite(first), np.inf, 0))
    return moves


def _judge(task: Task, blocks: Indices | None, found: dict[int, bytes]) -> tuple[str, float]:
    interpreter, memory = Interpreter(task.program), SeededMemory(task.launch, SEED)
    outcome = interpreter.run(memory.inputs, blocks, limits=_LIMITS)
    if outcome.hazards:
        return f"hazard: {outcome.hazards[0]}", 0
    worst = _worst(task, outcome, memory, found, {})
    if worst <= 1:
        return ("bit-equal" if worst < 0 else "within the bound"), worst
    nudged = SeededMemory(task.launch, SEED, nudged=True)
    moves = _moves(
        task, [(memory, outcome), (nudged, interpreter.run(nudged.inputs, blocks, limits=_LIMITS))]
    )
    slack = {n: _SENSITIVITY_FACTOR * move[np.isfinite(move)].max(initial=0) for n, move in moves.items()}
    if _worst(task, outcome, memory, found, slack) <= 1:
        return "within four times what inputs off by one unit change", worst
    return "DISAGREES", worst


def compare(options: argparse.Namespace) -> None:
    device, results = load(options.results)
    choices = load(options.work_file.with_suffix(".blocks"))
    tally: Counter[tuple[str, str]] = Counter()
    for task in load(options.work_file):
        (blocks, complete), found = choices[task.name], results[task.name]
        with np.errstate(all="ignore"):
            verdict, worst = (
                (f"GPU fault: {found}", 0.0) if isinstance(found, str) else _judge(task, blocks, found)
            )
        extent = "some blocks" if blocks is not None else "whole" if complete else "whole, part compared"
        tally[extent, verdict.partition(":")[0]] += 1
        if worst > 1 or ":" in verdict:
            print(f"{task.name} ({extent}): {verdict}; {worst:.3g} times the bound", flush=True)
    print(
        device,
        *(f"{count:4} {extent}: {verdict}" for (extent, verdict), count in sorted(tally.items())),
        sep="\n",
    )
    raise SystemExit(any(verdict == "DISAGREES" for _, verdict in tally))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    steps = parser.add_subparsers(required=True)
    first, last = steps.add_parser("prepare"), steps.add_parser("compare")
    for step, action in ((first, prepare), (last, compare)):
        step.add_argument("work_file", type=Path)
        step.set_defaults(action=action)
    first.add_argument("launches", type=Path, nargs="+")
    first.add_argument("--python")
    first.add_argument("--arch", default="sm_90")
    first.add_argument("--work", type=int, default=500_000_000, help="elements computed for one launch")
    first.add_argument("--elements", type=int, default=1 << 17, help="elements compared in one buffer")
    last.add_argument("results", type=Path)
    options = parser.parse_args()
    options.action(options)


if __name__ == "__main__":
    main()
