"""Which candidates to try next."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from workbench.runner.tuning.candidates import Candidate, Space

# In each, the values that pay most often come first.
_OCCUPANCIES = (4, 8, 2, 16, 1, 6, 3, 12)
_WARPS = (8, 4, 2, 16, 1)
_LATENCIES = (1, 10, 4)
# Matrix products need the registers and the shared memory of a whole multiprocessor, or nearly.
_PRODUCT_OCCUPANCIES = (1, 2, 3, 4)
_PRODUCT_WARPS = (8, 4)
_CLUSTERS = (1, 2, 4)


def neighbours(space: Space, best: Candidate) -> list[Candidate]:
    """Those with another tiling or one other hint, the likeliest first."""
    tilings = [replace(best, tiling=tiling) for tiling in space.ports if tiling != best.tiling]
    if space.case.multiplies:
        # A larger tile seldom fits the occupancy that a smaller one had.
        tilings += [each.with_hints(occupancy=1) for each in tilings if each.tiling.sizes]
    rows = [[best.with_hints(**{name: value}) for value in values] for name, values in _options(space, best)]
    hints = [row[rank] for rank in range(max(map(len, rows))) for row in rows if rank < len(row)]
    return [*tilings, *hints]


def pairs(space: Space, best: Candidate) -> list[Candidate]:
    """Occupancy and warps share the registers, so a change of one may pay only with the other."""
    options = dict(_options(space, best))
    return [
        best.with_hints(occupancy=occupancy, num_worker_warps=warps)
        for occupancy in options["occupancy"][:4]
        for warps in options["num_worker_warps"][:3]
    ]


def blends(start: Candidate, gains: Mapping[Candidate, float]) -> Iterator[Candidate]:
    """The best change from `start` with the second best, then with the third as well, and so on."""
    blend = start
    for gaining in sorted(gains, key=gains.__getitem__, reverse=True):
        changes = {
            name: value
            for name, value in vars(gaining.hints).items()
            if getattr(blend.hints, name) == getattr(start.hints, name)
        }
        tiling = gaining.tiling if blend.tiling == start.tiling else blend.tiling
        blend = replace(blend.with_hints(**changes), tiling=tiling)
        yield blend


def _options(space: Space, best: Candidate) -> Iterator[tuple[str, tuple[int, ...]]]:
    multiplies, holes = space.case.multiplies, space.ports[best.tiling].stencil.holes
    yield "occupancy", _PRODUCT_OCCUPANCIES if multiplies else _OCCUPANCIES
    yield "num_worker_warps", _PRODUCT_WARPS if multiplies else _WARPS
    for name, is_load in (("load_tma", True), ("store_tma", False)):
        views = [hole for hole in holes if hole.tma_settable and hole.is_load == is_load]
        yield name, tuple(sorted({not hole.allows_tma for hole in views}))
    if any(hole.is_load for hole in holes):
        yield "latency", _LATENCIES
    yield "num_ctas", _CLUSTERS if multiplies else (1,) if best.hints.num_ctas else (2,)
