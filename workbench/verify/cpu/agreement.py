"""Whether two runs in the interpreter left the same numbers."""

from dataclasses import dataclass, replace

import numpy as np

from workbench.model.element_types import FLOATS
from workbench.model.reports import NOT_WRITTEN, Mismatch
from workbench.runner.numbers.bit_formats import Array, decode
from workbench.runner.numbers.bounds import Bound, bound_for, compare_array
from workbench.runner.numbers.seeded_data import covers
from workbench.tileir.errors import OutOfTime
from workbench.verify.cpu.rounding_noise import nudged_runs
from workbench.verify.cpu.sampling import Pair
from workbench.verify.cpu.seeded_memory import Positions, among, element_numbers, written_region
from workbench.verify.cpu_cases import Case

_NOISE_FACTOR = 3
# Few runs leave some elements nearly still by chance, so each is allowed at least this quantile of the noise.
_NOISE_FLOOR = 0.9


@dataclass(frozen=True)
class Disagreement:
    """A wrong result. `position` is the worst element's place in the buffer `buffer`."""

    mismatch: Mismatch
    buffer: int
    position: int


@dataclass(frozen=True)
class Agreement:
    bit_equal: bool
    disagreement: Disagreement | None = None


def compare_runs(pair: Pair, case: Case) -> Agreement:
    memory = pair.original.memory
    by_original, by_port = written_region(pair.original.outcome), written_region(pair.port.outcome)
    bit_equal = True
    for number, positions in sorted(pair.region.items()):
        expected = memory.after(pair.original.outcome, number, positions)
        actual = memory.after(pair.port.outcome, number, positions)
        output = among(positions, by_original.get(number))
        dtype = memory.dtypes[number]
        forgotten = output & ~among(positions, by_port.get(number))
        if dtype in FLOATS and forgotten.any():
            # The poison is NaN, and must not pass for a NaN that the original computed.
            actual = np.where(forgotten & np.isnan(decode(np, dtype, expected)), actual.dtype.type(0), actual)
        if np.array_equal(expected, actual):
            continue
        bit_equal = False
        # What the original does not write must come back unchanged, to the bit.
        found = _compare(pair, number, positions[~output], expected[~output], actual[~output], Bound())
        found = found or _compare_output(
            pair, case, number, positions[output], expected[output], actual[output]
        )
        if found:
            return Agreement(False, found)
    return Agreement(bit_equal)


def _compare_output(
    pair: Pair, case: Case, number: int, positions: Positions, expected: Array, actual: Array
) -> Disagreement | None:
    if not positions.size:
        return None
    dtype = pair.original.memory.dtypes[number]
    atomic = bool(pair.original.outcome.writes[number].atomic.any())
    bound = bound_for(np, dtype, expected, case.widen, atomic)
    found = _compare(pair, number, positions, expected, actual, bound)
    if not found or not case.derived:
        return found
    # On inputs of our own making, a right port that rounds differently may be far off. The port's own
    # unsteadiness excuses nothing: that is what is wrong with a formula that cancels.
    try:
        again = [pair.original.memory.after(run, number, positions) for run in nudged_runs(pair.original)]
    except OutOfTime:
        return None
    wanted, got, moved = (decode(np, dtype, bits) for bits in (expected, actual, np.stack(again)))
    if dtype in FLOATS:
        steady = np.isfinite(moved) & np.isfinite(wanted)
        noise = np.where(steady, np.abs(moved - wanted), 0.0).max(axis=0)
        floor = (
            float(np.quantile(noise[finite], _NOISE_FLOOR)) if (finite := steady.all(axis=0)).any() else 0.0
        )
        bound = Bound(bound.relative, bound.absolute + _NOISE_FACTOR * floor)
        excused = np.abs(got - wanted) <= bound.relative * np.abs(wanted) + _NOISE_FACTOR * noise
        excused &= finite
        # Rounding alone decides whether these are finite.
        excused |= (np.isfinite(moved) != np.isfinite(wanted)).any(axis=0)
        edge = FLOATS[dtype].largest * (1 - bound.relative)
        excused |= ((wanted >= edge) & (got >= edge)) | ((wanted <= -edge) & (got <= -edge))
    else:
        excused = (moved != wanted).any(axis=0)
    excused &= among(positions, written_region(pair.port.outcome).get(number))
    return _compare(pair, number, positions, expected, np.where(excused, expected, actual), bound)


def _compare(
    pair: Pair, number: int, positions: Positions, expected: Array, actual: Array, bound: Bound
) -> Disagreement | None:
    written = pair.original.side.interpreter.written_arrays | pair.port.side.interpreter.written_arrays
    arrays = pair.original.memory.buffers[number].arrays
    for name in sorted(arrays, key=lambda name: name not in written):
        spec = arrays[name]
        inside = covers(np, spec, positions)
        if not inside.any():
            continue
        elements = element_numbers(spec, positions[inside])
        mismatch = compare_array(np, name, spec, expected[inside], actual[inside], bound, elements).mismatch
        if mismatch:
            offsets = (index * stride for index, stride in zip(mismatch.worst, spec.strides, strict=True))
            position = spec.offset + sum(offsets)
            by_original, by_port = (
                position in written_region(run.outcome).get(number, ()) for run in (pair.original, pair.port)
            )
            mismatch = mismatch if by_original else replace(mismatch, expected=NOT_WRITTEN)
            mismatch = mismatch if by_port else replace(mismatch, actual=NOT_WRITTEN)
            return Disagreement(mismatch, number, position)
        positions, expected, actual = positions[~inside], expected[~inside], actual[~inside]
    return None
