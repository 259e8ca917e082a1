"""The cases for a port's exported tests, with made-up contents in place of those that were recorded.

A stand-in is made from the launch's shapes alone, and counts only where the original runs it cleanly.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.base.errors import TileportError
from workbench.export.ports import ExportedPort
from workbench.gpu.launcher_tests import MOST_BYTES
from workbench.model.element_types import FLOATS, integer_limits, item_size
from workbench.model.launches import ArraySpec, Fill, Launch, map_arrays, without_contents
from workbench.model.reports import LaunchReport
from workbench.runner.numbers.seeded_data import buffers, named_arrays
from workbench.verify.array_contents import buffers_of
from workbench.verify.checks import on_gpu
from workbench.verify.cpu_cases import Budget, Profile
from workbench.verify.examination import Examination, Trial
from workbench.verify.render import launch_name

_MOST_TRIES = 12
_MOST_LISTED = 1 << 16
# Signed values, and then positive ones for a root, a logarithm or a divisor.
_FLOAT_FILLS = (Fill(), Fill(range=(0.5, 1.5)))


class WrongOnStandIn(TileportError):
    """The failure, on other contents, of a port that passed on its records."""


def with_tests(
    port: ExportedPort, session: Examination, given: Sequence[Trial], with_data: bool
) -> ExportedPort:
    """A port that fails on its own launches, and was approved all the same, gets no tests."""
    if session.has_failed:
        return port
    found = {
        trial.report.index: trial if with_data else _stand_in(session, trial)
        for trial in given
        if trial.comparable and sum(each.size for each in buffers(trial.launch).values()) <= MOST_BYTES
    }
    work = on_gpu.prepare(session, list(filter(None, found.values())), (), timed=False, assemble=False)
    untested = tuple(index for index, trial in found.items() if trial is None)
    return replace(port, cases=tuple(case for _, case in work), untested=untested, with_data=with_data)


def _stand_in(session: Examination, base: Trial) -> Trial | None:
    if base.launch == without_contents(base.launch):
        return base
    if base.profile is None:
        return None
    has_indices = bool(_indices(base.launch, base.profile))
    for launch in itertools.islice(_candidates(base.launch, base.profile), _MOST_TRIES):
        # With a derivation, the interpreter judges the port only where the original is well-behaved.
        report = LaunchReport(base.report.index, "unchecked", derivation="made-up contents")
        finding = session.ask_cpu(Trial(launch, report, base.original, base.port), Budget())
        if finding.verdict == "failed":
            raise WrongOnStandIn(
                f"It fails on {launch_name(report)}: {finding.message}",
                "Add a launch without fills, or with other contents, and run `tileport check`.",
            )
        if finding.sampled and has_indices:
            # A sample of the blocks cannot show that no index races or strays.
            return None
        if finding.verdict == "passed" and (finding.profile.lively or not base.profile.lively):
            return replace(base, launch=launch, profile=finding.profile)
    return None


def _indices(launch: Launch, profile: Profile) -> list[ArraySpec]:
    """The integer arrays that are read. Those of one byte are taken for data."""
    read = buffers_of(launch, profile.read)
    arrays = dict.fromkeys(named_arrays(launch).values())
    return [
        spec
        for spec in arrays
        if spec.buffer in read and spec.dtype not in FLOATS and item_size(spec.dtype) > 1
    ]


def _candidates(launch: Launch, profile: Profile) -> Iterator[Launch]:
    indices, written = _indices(launch, profile), buffers_of(launch, profile.written)
    extents = [extent for spec in named_arrays(launch).values() for extent in spec.shape if extent > 1]
    ladders = [_index_fills(spec, min(extents, default=1), spec.buffer in written) for spec in indices]
    in_step = (tuple(ladder[min(rung, len(ladder) - 1)] for ladder in ladders) for rung in range(3))
    mixed = itertools.islice(itertools.product(*ladders), _MOST_TRIES)
    for fills in dict.fromkeys([*in_step, *mixed]):
        for floats in _FLOAT_FILLS:
            yield _refilled(launch, dict(zip(indices, fills, strict=True)), floats)


def _index_fills(spec: ArraySpec, shortest: int, is_written: bool) -> list[Fill]:
    """Within every axis; all different and rising, for a scatter or for offsets; ones, for lengths."""
    if is_written and spec.fill == Fill(constant=0):
        # A lock or a counter. From any other value, the kernel may wait for ever.
        return [spec.fill]
    count, largest = math.prod(spec.shape), integer_limits(spec.dtype)[1]
    rising = [Fill(data=tuple(range(count)))] if count <= min(_MOST_LISTED, largest) else []
    return [Fill(range=(0, min(shortest - 1, largest))), *rising, Fill(constant=1)]


def _refilled(launch: Launch, indices: dict[ArraySpec, Fill], floats: Fill) -> Launch:
    return map_arrays(
        launch, lambda spec: replace(spec, fill=indices.get(spec, floats if spec.dtype in FLOATS else Fill()))
    )
