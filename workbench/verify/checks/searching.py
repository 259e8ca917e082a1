"""Runs a port beyond its given launches, on the CPU: a few instances, and many draws within each.

Only a wrong result or a hazard in the port counts against it. What the original rejects is dropped,
and what the port declines is listed.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.base.errors import Place
from workbench.model.launches import Launch
from workbench.toolchain.results import Problem
from workbench.verify.array_contents import VARIED, varied
from workbench.verify.checks.compiling import lowering_ahead
from workbench.verify.cpu_cases import Aim, Budget, CpuAnswer
from workbench.verify.examination import Examination, Trial
from workbench.verify.search.changes import Change
from workbench.verify.search.contents import POSITIVE, Contents
from workbench.verify.search.domain import BUDGET, Domain, cost_of, profile_of
from workbench.verify.search.draws import Draws
from workbench.verify.search.instances import InstanceChoice, starts_of
from workbench.verify.search.sizes import sizes_of
from workbench.verify.search.witness import Shrinking
from workbench.verify.thresholds import integers_in, one_sided, thresholds

# In the interpreter's units of work: an instance's usual share, and what a draw costs besides its run.
_ALLOWANCE, _DRAW, _BINDING = 30_000_000, 600_000, 3_000_000
_LEAD_SHARE = 5
_LEAST_DRAWS = 4
_DRAWS_WHEN_PROVED, _SHARE_WHEN_PROVED = 2, 0.25
_SPARE_LOWERINGS = 3
_MOST_THRESHOLDS = 3
_PLANNED_AT_ONCE = 4


@dataclass(frozen=True)
class Effort:
    """How hard an instance is searched. The numbers at `places` are aimed at first.

    Draws add nothing to a proof that is sound, so an instance that `is_proved` gets only a few.
    """

    is_proved: bool = False
    places: Collection[Place] = ()


class Search:
    """The search around the given launches that passed. It stops at the first failure."""

    def __init__(self, session: Examination, passed: Sequence[Trial]) -> None:
        self.domain = Domain(session, passed)
        # Each has its launch, its original and its port. The given ones come first.
        self.instances = list(passed)
        self._session, self._spare_lowerings = session, _SPARE_LOWERINGS
        self._crossed: set[int] = set()
        self._led: set[Hashable] = set()
        for trial in passed:
            self.domain.take_port(trial, trial.port)

    def run(self, effort_for: Callable[[Trial], Effort] = lambda _: Effort()) -> None:
        domain, starts = self.domain, starts_of(self.domain)
        if starts[0].launch != domain.base_of(starts[0]).launch:
            self.try_launch(starts[0].launch, starts[0], contents=VARIED)
        if self._session.has_failed:
            return
        choice = InstanceChoice(domain, starts)
        chosen = choice.choose()
        with lowering_ahead(self._session, [trial.plan for trial in chosen if trial.plan]) as ports:
            self._explore(starts[0], effort_for(starts[0]), is_lead=not choice.lead)
            for packed in itertools.takewhile(lambda _: not self._session.has_failed, chosen):
                trial = packed if domain.take_port(packed, next(ports)) else choice.unpacked(packed)
                if trial not in starts and self._judge(trial) and not self._session.has_failed:
                    self.instances.append(trial)
                    self._explore(trial, effort_for(trial), is_lead=packed is choice.lead)
        for start in starts[1:3] if not self._session.has_failed else ():
            self._explore(start, effort_for(start), is_lead=False)

    def try_launch(
        self, launch: Launch, near: Trial | None = None, aim: Aim | None = None, contents: str = ""
    ) -> Trial | None:
        """Runs a candidate. A failure is shrunk and reported. None if the launch is outside the domain."""
        trial = self.domain.trial(
            near or self.domain.given[0], launch, self.domain.build([launch]).plans[0], contents
        )
        self._session.compile_original(trial)
        return self._judge(trial, aim) if trial.original else None

    def try_suspect(self, launch: Launch, near: Trial, aim: Aim | None = None) -> None:
        """Nobody has vouched for such a launch, so the original runs it first."""
        if not self._session.has_failed and self.domain.is_defined_on(self.domain.trial(near, launch, None)):
            self.try_launch(launch, near, aim)

    def look_closely(self, trial: Trial, places: Collection[Place]) -> None:
        """Gives the instance at which a proof ended as much effort as the lead."""
        if not self._session.has_failed and (trial.profile or self.domain.is_defined_on(trial)):
            launch = replace(varied(trial.launch, profile_of(trial).read), origin=None)
            self._explore(replace(trial, launch=launch), Effort(places=places), is_lead=True)

    def repeat(self, kept: Trial) -> None:
        """A witness that was kept is judged as it was found, as a draw."""
        if isinstance(kept.plan, Problem):
            kept.conclude("unsupported", kept.plan.message)
        elif kept.original and (finding := self.domain.answer(kept, budget=Budget())):
            self._session.take_finding(kept, finding, Budget())

    def _judge(self, trial: Trial, aim: Aim | None = None) -> Trial | None:
        """Gives what is reported, if the launch counts."""
        if (finding := self.domain.answer(trial, aim)) is None:
            return None
        if finding.verdict == "failed":
            trial.profile = finding.profile
            smallest = Shrinking(self.domain, trial, finding, aim, plainer=True)
            trial, finding = smallest.trial, smallest.finding
        self._session.take_finding(trial, finding, self.domain.budget)
        self.domain.tried.append(trial)
        return trial

    def _explore(self, instance: Trial, effort: Effort, is_lead: bool) -> None:
        """The lead is ragged and has the given types, so most of the effort goes there."""
        if self._session.has_failed or self._key_of(instance) in self._led:
            return
        if is_lead and not effort.is_proved:
            self._led.add(self._key_of(instance))
            self._crossed.clear()
        share: float
        share, spent = _LEAD_SHARE if is_lead else 1, 0
        least = share * (_LEAST_DRAWS if cost_of(instance) <= BUDGET.whole else 2)
        draws = self._draws(instance, effort, is_lead)
        if effort.is_proved:
            draws, least = itertools.islice(draws, share * _DRAWS_WHEN_PROVED), 1
            share *= _SHARE_WHEN_PROVED
        for done, trial in enumerate(draws, 1):
            self._judge(trial)
            spent += cost_of(trial) + (_DRAW if trial.original is instance.original else _BINDING)
            if self._session.has_failed or (spent > share * _ALLOWANCE and done >= least):
                return

    def _draws(self, instance: Trial, effort: Effort, is_lead: bool) -> Iterator[Trial]:
        """Other contents take turns with other arguments."""
        assert instance.original and instance.port
        chooser = self.domain.chooser(self.domain.key(instance.launch))
        draws = Draws(self.domain, instance, chooser)
        changes = draws.usual()
        changes[2:] = changes[2:] if is_lead else chooser.sample(changes[2:], len(changes[2:]))
        if effort.is_proved:
            contents, on_arguments = Contents((), chooser), self._sound(instance, changes)
        else:
            numbers = thresholds(instance.original, instance.port, effort.places)
            contents = Contents([each for each in numbers if isinstance(each, float)], chooser)
            own = one_sided(instance.original, instance.port)
            aims = [each for each in numbers if each in own or effort.places]
            aims += integers_in(self._session.rust) if is_lead else []
            aimed = [change for each in self._not_yet_crossed(instance, aims) for change in draws.across(each)]
            far = draws.far() if is_lead else ()
            changes = [*changes[:2], *far, *aimed[:2], *changes[2:5], *aimed[2:], *changes[5:]]
            long_rows = itertools.islice(self._sound(instance, list(draws.long_rows())), 1)
            on_arguments = itertools.chain(
                (self._on(each, contents, POSITIVE, in_all=True) for each in long_rows),
                self._sound(instance, changes),
            )
        for pair in itertools.zip_longest(self._on_data(instance, contents, is_lead), on_arguments):
            yield from filter(None, pair)

    def _key_of(self, instance: Trial) -> Hashable:
        """Flags that are no constants are not in the instance's own key."""
        flags = [value for value in instance.launch.args.values() if isinstance(value, int)]
        return self.domain.key(instance.launch), *flags

    def _not_yet_crossed(self, instance: Trial, numbers: Sequence[int | float]) -> list[int]:
        known = {*self._crossed, *sizes_of(instance.launch).values()}
        fresh = [
            n for n in dict.fromkeys(numbers) if isinstance(n, int) and 8 <= n < 2**31 - 1 and n not in known
        ]
        self._crossed.update(fresh[:_MOST_THRESHOLDS])
        return fresh[:_MOST_THRESHOLDS]

    def _on_data(self, instance: Trial, contents: Contents, in_all: bool) -> Iterator[Trial]:
        """The first kinds depend most on the types and flags. The instances share the others."""
        kinds = contents.kinds(instance.launch, profile_of(instance).read)
        met = Counter(each.contents for each in self.domain.tried)
        for rank, kind in enumerate([*kinds[:2], *sorted(kinds[2:], key=met.__getitem__)]):
            trial = self._on(instance, contents, kind, in_all or rank < 2 or not met[kind])
            if trial.launch != instance.launch:
                yield trial

    def _on(self, trial: Trial, contents: Contents, kind: str, in_all: bool) -> Trial:
        launch = contents.of_kind(kind, trial.launch, profile_of(trial).read, in_all)
        refilled = self.domain.trial(trial, launch, trial.plan, kind if launch != trial.launch else "")
        return replace(refilled, original=trial.original, port=trial.port)

    def _sound(self, instance: Trial, changes: Sequence[Change]) -> Iterator[Trial]:
        domain, key = self.domain, self.domain.key(instance.launch)
        for start in range(0, len(changes), _PLANNED_AT_ONCE):
            some = changes[start : start + _PLANNED_AT_ONCE]
            groups = [
                [
                    each
                    for each in domain.readings(instance, [change])
                    if change.may_compile or domain.key(each) == key
                ]
                for change in some
            ]
            for change, planned in zip(some, domain.planned(groups), strict=True):
                affordable = [each for each in planned if self._spare_lowerings or domain.is_lowered(*each)]
                if (trial := next(domain.sound(instance, affordable, change.may_leave), None)) and trial.plan:
                    self._spare_lowerings -= not domain.is_lowered(trial.launch, trial.plan)
                    yield trial


def shrunk(session: Examination, failed: Trial) -> Launch:
    """A given launch that fails, made as small as it can be without compiling."""
    if not (failed.port and failed.profile):
        return failed.launch
    domain = Domain(session, [failed])
    domain.take_port(failed, failed.port)
    finding = CpuAnswer("failed")
    return Shrinking(domain, failed, finding, None, plainer=False).trial.launch
