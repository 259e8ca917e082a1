"""Where a port with no proof is searched: launches with small tiles and no accidents, and the instances."""

import itertools
import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.base.errors import Place
from workbench.model.launches import Launch
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.array_contents import varied
from workbench.verify.examination import Trial
from workbench.verify.search import fitted
from workbench.verify.search.accidents import Accidents
from workbench.verify.search.changes import Change, retyped
from workbench.verify.search.domain import Domain, profile_of
from workbench.verify.search.flags import other_values, with_flags
from workbench.verify.search.layouts import laid_out, longer, strided

_MIXTURES, _MOST_FOR_LINES = 2, 3


@dataclass(frozen=True)
class SearchSite:
    """A launch to draw around, with its shares of the effort. Few of them go far beyond their sizes."""

    trial: Trial
    shares: int
    goes_far: bool = False


def search_sites(
    domain: Domain, instances: Sequence[Trial], suspect: Trial, places: Collection[Place]
) -> Iterator[SearchSite]:
    """Those like the `suspect` come first. Each is made only when it is wanted."""
    chooser, reached = domain.chooser("sites"), set[Place]()

    def plain(trial: Trial, turn: int) -> Trial:
        trial = _plain(domain, trial, turn, chooser)
        reached.update(profile_of(trial).reached)
        return trial

    origin = _like(domain, instances[0], suspect)
    # The proof may have ended because of the very constants of a launch that was made for it.
    for keeps_ties in (True, False) if suspect.report.verdict != "passed" and suspect.original else ():
        if sized := fitted.with_sizes(domain, origin, suspect, keeps_ties, chooser):
            yield SearchSite(sized, 2)
    yield SearchSite(origin, 3, goes_far=True)
    yield SearchSite(plain(origin, 0), 5, goes_far=True)
    yield SearchSite(plain(origin, 1), 4)
    yield from (SearchSite(each, 1) for each in instances if each.launch != origin.launch)
    yield from (SearchSite(each, 0) for each in _partly_strided(domain, instances[0]))
    for turn in range(_MIXTURES if domain.flags else 1):
        mixed = _with_other_flags(domain, origin, places, turn, chooser)
        yield SearchSite(plain(mixed, turn if domain.flags else 2), 3)
    with_other_lines = (each for each in instances if not profile_of(each).reached <= reached)
    yield from (SearchSite(plain(each, 0), 1) for each in itertools.islice(with_other_lines, _MOST_FOR_LINES))


def _partly_strided(domain: Domain, start: Trial) -> Iterator[Trial]:
    """Some arrays and not their neighbours, which shows one array's layout that is taken for another's."""
    names = [name for name in start.launch.args if name in start.used]
    for bit, side in itertools.product((1, 2) if len(names) > 3 else (1,), (True, False)):
        some = [name for number, name in enumerate(names) if bool(number & bit) == side]
        # Of a large launch, a sample may not tell whether the outputs are written whole.
        change = replace(laid_out(strided, some), may_leave=True)
        if (trial := domain.changed(start, [change])) is not start:
            yield trial


def _like(domain: Domain, start: Trial, suspect: Trial) -> Trial:
    """The launch of a gap has the flags and types that matter, but sizes that no program would pass."""
    if suspect.report.verdict != "passed":
        types = {name: spec.dtype for name, spec in named_arrays(suspect.launch).items()}
        flags = {name: suspect.launch.args[name] for name in domain.flags}
        like = domain.changed(
            start, [with_flags(start, flags), Change(lambda launch: [retyped(launch, types)])]
        )
        if flags.items() <= like.launch.args.items() or not domain.is_defined_on(suspect):
            return like
    return replace(suspect, launch=replace(varied(suspect.launch, profile_of(suspect).read), origin=None))


def _plain(domain: Domain, trial: Trial, turn: int, chooser: random.Random) -> Trial:
    """Small tiles make it cheap to have several of them along each axis."""
    accidents = Accidents(domain, chooser)
    if fixed := fitted.with_constants(domain, trial, accidents.small_integers(trial.launch, turn)):
        for keeps_ties in (turn % 2 == 0, turn % 2 == 1):
            if sized := fitted.with_sizes(domain, trial, fixed, keeps_ties, chooser):
                return domain.changed(sized, [*accidents.floats_apart(sized)])
    # The solver does not follow this kernel or its launcher, so the sizes are guessed.
    trial = domain.changed(trial, [*accidents.across_tiles(trial, turn), *accidents.several(trial)])
    trial = domain.changed(trial, [*accidents.small_tiles(trial, turn)])
    trial = domain.changed(trial, [*accidents.numbers_apart(trial)])
    inputs = sorted(trial.used - profile_of(trial).written)
    return domain.changed(trial, [laid_out(longer, inputs, following=False)] if turn % 2 else [])


def _with_other_flags(
    domain: Domain,
    origin: Trial,
    places: Collection[Place],
    turn: int,
    chooser: random.Random,
) -> Trial:
    """All flags change, or else some, as far as the lines at which the proof ended are still reached."""

    def other(launch: Launch, name: str) -> Change:
        now = launch.args[name]
        values = other_values(domain.flags, name, now)
        values = values[turn % len(values) :] if values else []
        return with_flags(origin, {name: type(now)(values[0]) if values and isinstance(now, int) else now})

    names = [name for name in domain.flags if not turn or len(domain.flags) < 3 or chooser.random() < 0.5]
    needed = profile_of(origin).reached.intersection(places)
    return domain.changed(origin, [other(origin.launch, name) for name in names], reaching=needed)
