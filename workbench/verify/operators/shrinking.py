"""Makes a drawn call small, while it keeps what it was picked for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from workbench.verify.operators.draws import Change, Draw, tied_extents
from workbench.verify.operators.paths import values_of
from workbench.verify.operators.tried import Tracing, Tried, trace_draws

Keeping = Callable[[Sequence[Tried]], Sequence[Tried]]
_ROUNDS = 8


def plainest(tried: Tried, keeping: Keeping, tracing: Tracing) -> Tried:
    """Without the changes that it can do without. `keeping` picks the candidates that will do."""
    for _ in range(4 * _ROUNDS):
        changes = tried.draw.changes
        size = max(len(changes) // 4, 1)
        cuts = [(at, at + count) for count in {size, 1} for at in range(0, len(changes), count)]
        draws = [replace(tried.draw, changes=changes[:start] + changes[end:]) for start, end in cuts]
        if not (kept := keeping(trace_draws(draws, tracing))):
            break
        tried = min(kept, key=lambda each: len(each.draw.changes))
    return tried


def smallest(tried: Tried, keeping: Keeping, tracing: Tracing, elements: int, least_extent: int) -> Tried:
    """With at most so many elements, if it can. Extents are halved, so most of their divisors stay."""
    for _ in range(_ROUNDS):
        if tried.elements <= elements:
            break
        draws, untied = list[Draw](), list[Draw]()
        for extent, sites in tied_extents(values_of(tried.experiment.call)).items():
            halves = [
                half
                for shift in range(1, extent.bit_length())
                if (half := -(-extent >> shift)) >= least_extent
            ]
            halves = list(dict.fromkeys([*halves[:2], *halves[-4:]]))
            draws += [tried.draw.then(Change("extent", sites, half)) for half in halves]
            # The sides of a square are most often equal by accident.
            sides = [site for site in sites if sum(other[0] == site[0] for other in sites) > 1]
            untied += [tried.draw.then(Change("extent", (site,), half)) for site in sides for half in halves]
        if not (kept := keeping(trace_draws(draws, tracing)) or keeping(trace_draws(untied, tracing))):
            break
        sized = [(each.elements, each) for each in kept]
        tried = min(sized, key=lambda pair: (max(pair[0], elements), -pair[0]))[1]
    return tried
