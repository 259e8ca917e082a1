"""The order of the draws around one launch: other contents take turns with other arguments."""

import itertools
import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from workbench.base.errors import Place
from workbench.toolchain.results import Plan
from workbench.verify.examination import Trial
from workbench.verify.search.changes import Change
from workbench.verify.search.contents import POSITIVE, Contents
from workbench.verify.search.domain import Domain, profile_of
from workbench.verify.search.draws import Draws
from workbench.verify.search.sizes import sizes_of
from workbench.verify.thresholds import integers_in, one_sided, thresholds

_Item = TypeVar("_Item")

_SPARE_LOWERINGS = 5
_MOST_THRESHOLDS = 3
_PLANNED_AT_ONCE = 4
_ALWAYS = 4


class Exploring:
    def __init__(self, domain: Domain) -> None:
        self._domain, self._spare_lowerings = domain, _SPARE_LOWERINGS

    def beside_a_proof(self, instance: Trial) -> Iterator[Trial]:
        draws, contents = (
            Draws(self._domain, instance, chooser := self._chooser(instance)),
            Contents((), chooser),
        )
        changes = _in_turn(draws.negative_constants(), draws.usual()[:3])
        on_data = itertools.islice(self._on_data(instance, contents), 3)
        return _in_turn(self._sound(instance, list(changes)), on_data)

    def around(self, instance: Trial, places: Collection[Place], goes_far: bool) -> Iterator[Trial]:
        """The numbers that the programs hold at `places` are aimed at first."""
        assert instance.original and instance.port
        draws = Draws(self._domain, instance, chooser := self._chooser(instance))
        numbers = thresholds(instance.original, instance.port, places)
        contents = Contents([each for each in numbers if isinstance(each, float)], chooser)
        changes = draws.usual()
        if goes_far:
            own = one_sided(instance.original, instance.port)
            aims = [
                *(each for each in numbers if each in own or places),
                *integers_in(self._domain.session.rust),
            ]
            aimed = [change for each in _worth_crossing(instance, aims) for change in draws.across(each)]
            changes = [*changes[:2], *draws.far(), *aimed[:2], *changes[2:5], *aimed[2:], *changes[5:]]
        else:
            changes[1:] = chooser.sample(changes[1:], len(changes[1:]))
        long_rows = itertools.islice(self._sound(instance, list(draws.long_rows())), 1)
        on_arguments = itertools.chain(
            (self._on(each, contents, POSITIVE, in_all=True) for each in long_rows),
            self._sound(instance, changes),
        )
        on_data = self._on_data(instance, contents)
        return itertools.chain(itertools.islice(on_data, _ALWAYS), _in_turn(on_arguments, on_data))

    def _chooser(self, instance: Trial) -> random.Random:
        return self._domain.chooser((self._domain.key(instance.launch), len(self._domain.tried)))

    def _on_data(self, instance: Trial, contents: Contents) -> Iterator[Trial]:
        """The first kinds depend most on the types and flags. Of the others, the least tried go first."""
        kinds = contents.kinds(instance.launch, profile_of(instance).read)
        met = Counter(each.contents for each in self._domain.tried)
        for rank, kind in enumerate([*kinds[:_ALWAYS], *sorted(kinds[_ALWAYS:], key=met.__getitem__)]):
            trial = self._on(instance, contents, kind, in_all=rank < _ALWAYS or met[kind] % 2 == 0)
            if trial.launch != instance.launch:
                yield trial

    def _on(self, trial: Trial, contents: Contents, kind: str, in_all: bool) -> Trial:
        launch = contents.of_kind(kind, trial.launch, profile_of(trial).read, in_all)
        refilled = self._domain.trial(trial, launch, trial.plan, kind if launch != trial.launch else "")
        return replace(refilled, original=trial.original, port=trial.port)

    def _sound(self, instance: Trial, changes: Sequence[Change]) -> Iterator[Trial]:
        """Other constants have the original compiled again, which costs far less than lowering the port."""
        domain = self._domain
        for start in range(0, len(changes), _PLANNED_AT_ONCE):
            some = changes[start : start + _PLANNED_AT_ONCE]
            groups = domain.planned([domain.readings(instance, [change]) for change in some])
            for change, planned in zip(some, groups, strict=True):
                may_lower = change.may_compile and self._spare_lowerings
                affordable = [each for each in planned if may_lower or domain.is_lowered(*each)]
                if change.long_shot:
                    affordable = [each for each in affordable if isinstance(each[1], Plan)]
                if (trial := next(domain.sound(instance, affordable, change.may_leave), None)) and trial.plan:
                    self._spare_lowerings -= not domain.is_lowered(trial.launch, trial.plan)
                    yield trial


def _in_turn(*series: Iterable[_Item]) -> Iterator[_Item]:
    ends = [iter(each) for each in series]
    while ends:
        if (item := next(source := ends.pop(0), None)) is not None:
            ends.append(source)
            yield item


def _worth_crossing(instance: Trial, numbers: Sequence[int | float]) -> list[int]:
    known = set(sizes_of(instance.launch).values())
    integers = (each for each in dict.fromkeys(numbers) if isinstance(each, int))
    return [each for each in integers if 8 <= each < 2**31 - 1 and each not in known][:_MOST_THRESHOLDS]
