"""The CPU check of one launch: both sides in the interpreter, on the same seeded inputs."""

import time
from dataclasses import dataclass, replace

import numpy as np

from workbench.base.errors import Place, TileportError
from workbench.model.element_types import FLOATS
from workbench.runner.numbers.bit_formats import bits_type, decode
from workbench.runner.numbers.seeded_data import covers, named_arrays, span
from workbench.tileir.errors import MalformedBytecode, OutOfTime, UnknownOperation
from workbench.verify.array_contents import buffers_of, poisoned
from workbench.verify.cpu.agreement import compare_runs
from workbench.verify.cpu.first_difference import find_parting, rust_line, store_place
from workbench.verify.cpu.padding import Taint, find_taint
from workbench.verify.cpu.sampling import SECONDS, CannotSample, Side, SideRun, run_original, run_port
from workbench.verify.cpu.seeded_memory import Region, SeededMemory, among, distinct_elements, written_region
from workbench.verify.cpu_cases import Aim, Case, CpuAnswer, Profile
from workbench.verify.render import describe_launch, mismatch_headline, short_place
from workbench.verify.thresholds import thresholds

_KEPT_ELEMENTS = 4_000_000
_KEPT_BASELINES = 64
_FEW_BLOCKS = 24
_SEARCH_FOR_A_WRITER = 20_000_000


@dataclass(frozen=True)
class _Baseline:
    """The original's half of a case."""

    run: SideRun
    taint: Taint
    profile: Profile
    elements: int


# An edit changes only the port, so the original's runs are kept, the most recently used last.
_baselines: dict[str, _Baseline] = {}


def check_case(case: Case) -> CpuAnswer:
    started = time.monotonic()
    with np.errstate(all="ignore"):
        finding = _check(case)
    return replace(finding, repeatable=finding.verdict == "passed" or time.monotonic() - started < SECONDS)


def _check(case: Case) -> CpuAnswer:
    try:
        side = Side(case.original)
    except (MalformedBytecode, UnknownOperation) as error:
        return _unchecked("the interpreter cannot run the original", error, Profile())
    static = Profile(
        side.interpreter.read_arrays, side.interpreter.written_arrays, lines=side.interpreter.lines
    )
    if side.interpreter.order_dependent:
        static = replace(static, order_dependent=static.written)
    try:
        baseline = _baseline(case, side, static)
    except OutOfTime as error:
        return _unchecked(
            "the original was stopped: it never ends, or is too slow for the CPU", error, static
        )
    except (MalformedBytecode, UnknownOperation) as error:
        return _unchecked("the interpreter cannot run the original", error, static)
    if hazards := baseline.run.outcome.hazards:
        return CpuAnswer(
            "original-fails",
            _placed(hazards[0].place, hazards[0].message),
            hazards[0].place,
            profile=baseline.profile,
        )
    try:
        finding = _check_port(case, baseline)
    except OutOfTime as error:
        message = "the port was stopped: it runs far longer than the original, and may never end"
        finding = CpuAnswer("failed", message, rust_line=rust_line(error.place))
    except (MalformedBytecode, UnknownOperation) as error:
        # Whether Tile IR is valid is for the assembler to say.
        message = f"the interpreter cannot run the port: {error.cause}"
        finding = CpuAnswer("unchecked", message, rust_line=rust_line(error.place))
    except CannotSample as error:
        finding = CpuAnswer("unchecked", f"too large for the CPU: {error}")
    return replace(finding, sampled=baseline.run.blocks is not None, profile=baseline.profile)


def _unchecked(what: str, error: TileportError, profile: Profile) -> CpuAnswer:
    return CpuAnswer(
        "unchecked", f"{what}. {_placed(error.place, error.cause)}", error.place, profile=profile
    )


def _placed(place: Place | None, text: str) -> str:
    return f"{short_place(place)}: {text}" if place else text


def _check_port(case: Case, baseline: _Baseline) -> CpuAnswer:
    if case.port is None:
        return CpuAnswer("unchecked", "there is no port to compare")
    pair = run_port(Side(case.port), baseline.run, case.budget)
    agreement = compare_runs(pair, case)
    # Tile IR forbids even a division by zero that is discarded, so a port may not bring one in.
    hazards = pair.port.outcome.hazards
    hazards += () if pair.original.outcome.discarded else pair.port.outcome.discarded
    if found := agreement.disagreement:
        parting = find_parting(pair, found)
        mismatch = replace(found.mismatch, launch=describe_launch(case.launch), device="CPU", parting=parting)
        message = mismatch_headline(mismatch) + (f". In the port: {hazards[0].message}" if hazards else "")
        line = rust_line(hazards[0].place) if hazards else None
        lines = frozenset(filter(None, map(rust_line, pair.port.side.interpreter.lines)))
        return CpuAnswer(
            "failed", message, store_place(pair.original, found), line, mismatch=mismatch, port_lines=lines
        )
    if hazards:
        return CpuAnswer(
            "failed", f"in the port: {hazards[0].message}", rust_line=rust_line(hazards[0].place)
        )
    if not any(positions.size for positions in pair.region.values()):
        return CpuAnswer("unchecked", "the blocks that ran wrote nothing to compare")
    excused = baseline.taint if pair.original is baseline.run else find_taint(pair.original, blames=False)
    if loads := find_taint(pair.port, pair.region, excused.region).loads:
        message = "undetermined padding reaches an output of the port, and not of the original"
        return CpuAnswer("failed", message, rust_line=rust_line(loads[0]))
    share = 1.0 if pair.original.blocks is None else _share(pair.region, pair.original.memory)
    return CpuAnswer("passed", share=share, bit_equal=agreement.bit_equal)


def _baseline(case: Case, side: Side, static: Profile) -> _Baseline:
    aim = _aim(case)
    key = repr((case.launch, case.original, case.seed, case.budget, aim, case.derived))
    baseline = _baselines.pop(key, None)
    if baseline is None:
        memory = SeededMemory(poisoned(case.launch, static.read, static.written), case.seed)
        run = run_original(side, memory, case.budget, aim)
        taint = Taint({}) if run.outcome.hazards else find_taint(run, blames=not case.derived)
        elements = sum(map(distinct_elements, named_arrays(case.launch).values()))
        baseline = _Baseline(run, taint, _profile(run, taint, static), elements)
    if baseline.elements <= _KEPT_ELEMENTS:
        _baselines[key] = baseline
    while (
        len(_baselines) > _KEPT_BASELINES
        or sum(each.elements for each in _baselines.values()) > _KEPT_ELEMENTS
    ):
        del _baselines[next(iter(_baselines))]
    return baseline


def _aim(case: Case) -> Aim:
    """Adds the blocks around the numbers that either program holds, which a random sample would miss."""
    grid = case.original.grid
    if max(grid) <= _FEW_BLOCKS:
        return case.aim
    numbers = [each for each in thresholds(case.original, case.port) if isinstance(each, int)]
    places = [at for each in numbers if _FEW_BLOCKS <= each < max(grid) for at in (each, each + 1, each - 1)]
    axis = grid.index(max(grid))
    blocks = [(at * (axis == 0), at * (axis == 1), at * (axis == 2)) for at in places[:_FEW_BLOCKS]]
    return replace(case.aim, likely=tuple(blocks))


def _profile(run: SideRun, taint: Taint, static: Profile) -> Profile:
    memory, writes = run.memory, run.outcome.writes
    arrays = named_arrays(memory.launch)
    outputs = buffers_of(memory.launch, static.written) & writes.keys()

    def is_lively(number: int) -> bool:
        dtype = memory.dtypes[number]
        values = decode(np, dtype, writes[number].values.view(bits_type(dtype)))
        return bool((np.isfinite(values) & (values != 0)).any())

    def is_complete(name: str) -> bool:
        spec = arrays[name]
        if run.blocks is not None:
            ends = (np.array([end], dtype=np.int64) for end in (span(spec)[0], span(spec)[1] - 1))
            unseen = (end for end in ends if not among(end, writes[spec.buffer].elements).all())
            return all(run.side.writers(memory, {spec.buffer: end}, _SEARCH_FOR_A_WRITER) for end in unseen)
        return int(covers(np, spec, writes[spec.buffer].elements).sum()) >= distinct_elements(spec)

    names = [name for name, spec in arrays.items() if spec.buffer in outputs]
    atomic = [
        name for name in names if arrays[name].dtype in FLOATS and writes[arrays[name].buffer].atomic.any()
    ]
    complete = frozenset(filter(is_complete, names))
    reached: frozenset[Place] = run.outcome.reached
    return replace(
        static,
        order_dependent=frozenset(atomic),
        complete=complete,
        partial=frozenset(name for name in names if writes[arrays[name].buffer].elements.size) - complete,
        tainted=frozenset(name for name in names if arrays[name].buffer in taint.region),
        padding=taint.loads,
        strays=run.outcome.strays,
        reached=reached,
        work=run.work_per_block * run.side.block_count,
        lively=any(map(is_lively, written_region(run.outcome))),
    )


def _share(region: Region, memory: SeededMemory) -> float:
    total = sum(max(map(distinct_elements, memory.buffers[number].arrays.values())) for number in region)
    return min(sum(positions.size for positions in region.values()) / total, 1.0)
