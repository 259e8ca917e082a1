"""Instances that are only proved: no extent is 1, and constants are free or in no special relation."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence

from workbench.model.launches import Launch
from workbench.verify.examination import Trial
from workbench.verify.search import fitted
from workbench.verify.search.accidents import Accidents
from workbench.verify.search.domain import Domain
from workbench.verify.search.sizes import resized, sizes_of

_MOST_FITTED = 6

_Wishes = Mapping[str, Sequence[int]]


class GeneralInstances:
    """Constants and extents of 1 are compiled in, and what holds of them by accident can hide a mistake."""

    def __init__(self, domain: Domain, instances: Sequence[Trial], proved: Iterable[Launch]) -> None:
        self._domain, self._accidents = domain, Accidents(domain, domain.chooser("general"))
        self._used = frozenset[str]().union(*(each.used for each in instances))
        self._covered = set[Hashable]().union(*(self._ruled_out(launch) for launch in proved))
        starts = list({repr(self._accidents.steering(each.launch)): each for each in instances}.values())
        self._left = [(like, wishes) for like in starts for wishes in self._wishes(like.launch)]
        self._spare = _MOST_FITTED

    def next(self, free_in: Callable[[Trial], Collection[str]]) -> tuple[Trial, Collection[str]] | None:
        """The one that rules out the most, with its free constants."""
        free = {like: free_in(like) for like in dict(self._left)}
        while self._left and self._spare:
            hopes = [
                self._ruled_out(_as_wished(like.launch, wishes), free[like]) - self._covered
                for like, wishes in self._left
            ]
            if not (hope := max(hopes, key=len)):
                break
            like, wishes = self._left.pop(hopes.index(hope))
            self._spare -= 1
            if trial := fitted.with_constants(self._domain, like, wishes):
                names = free[like]
                reached = self._ruled_out(trial.launch, names)
                # The launcher does not admit the rest.
                self._covered |= hope - reached
                if not reached <= self._covered:
                    return trial, names
        return None

    def take(self, trial: Trial, free: Collection[str] = ()) -> bool:
        """Counts it as proved, and says whether it rules out anything new."""
        before = len(self._covered)
        self._covered |= self._ruled_out(trial.launch, free)
        return len(self._covered) > before

    def _ruled_out(self, launch: Launch, free: Collection[str] = ()) -> set[Hashable]:
        return self._accidents.ruled_out(launch, self._used, free)

    def _wishes(self, launch: Launch) -> list[_Wishes]:
        accidents = self._accidents
        return [
            accidents.integers_apart(launch),
            *(accidents.small_integers(launch, turn) for turn in (0, 1)),
        ]


class BeyondTiles(GeneralInstances):
    """A loop over a constant size may run only once in all other instances."""

    def _ruled_out(self, launch: Launch, free: Collection[str] = ()) -> set[Hashable]:
        return self._accidents.exceeding_tiles(launch, free)

    def _wishes(self, launch: Launch) -> list[_Wishes]:
        return [self._accidents.integers_beyond_tiles(launch)]


def _as_wished(launch: Launch, wishes: _Wishes) -> Launch:
    ones = {site: 2 for site, size in sizes_of(launch).items() if size == 1 and site[1] is not None}
    return resized(launch, {**ones, **{(name, None): values[0] for name, values in wishes.items()}})
