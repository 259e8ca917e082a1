"""Runs a port beyond its given launches, on the CPU: a few instances, and many draws within each.

Only a wrong result or a hazard in the port counts against it. What the original rejects is dropped,
and what the port declines is listed.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.base.errors import Place
from workbench.model.launches import Launch
from workbench.toolchain.results import Problem
from workbench.verify.array_contents import VARIED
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
_SPARE_LOWERINGS = 3
_MOST_THRESHOLDS = 3
_PLANNED_AT_ONCE = 8


@dataclass(frozen=True)
class Effort:
    """How hard an instance is searched: `share` times the usual, aimed at `numbers` and those at `places`."""

    share: float = 1.0
    numbers: Sequence[int | float] = ()
    places: Collection[Place] = ()


class Search:
    """The search around the given launches that passed. It stops at the first failure."""

    def __init__(self, session: Examination, passed: Sequence[Trial]) -> None:
        self.domain = Domain(session, passed)
        # Each has its launch, its original and its port. The given ones come first.
        self.instances = list(passed)
        self._session, self._spare_lowerings = session, _SPARE_LOWERINGS
        self._crossed: set[int] = set()
        self._has_led = False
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
        if self._session.has_failed:
            return
        share, spent = effort.share * (_LEAD_SHARE if is_lead else 1), 0
        least = share * (_LEAST_DRAWS if cost_of(instance) <= BUDGET.whole else 2)
        for done, trial in enumerate(self._draws(instance, effort, is_lead), 1):
            self._judge(trial)
            spent += cost_of(trial) + (_DRAW if trial.original is instance.original else _BINDING)
            if self._session.has_failed or (spent > share * _ALLOWANCE and done >= least):
                return

    def _draws(self, instance: Trial, effort: Effort, is_lead: bool) -> Iterator[Trial]:
        """Other contents take turns with other arguments. A greater effort goes round several times."""
        assert instance.original and instance.port
        numbers = [*effort.numbers, *thresholds(instance.original, instance.port, effort.places)]
        own = {*effort.numbers, *one_sided(instance.original, instance.port)}
        aims = [each for each in numbers if each in own or effort.places]
        aims += integers_in(self._session.rust) if is_lead else []
        for turn in range(math.ceil(effort.share)):
            chooser = self.domain.chooser((self.domain.key(instance.launch), turn))
            contents = Contents([each for each in numbers if isinstance(each, float)], chooser)
            draws, is_first = Draws(self.domain, instance, chooser), is_lead and not turn
            usual = draws.usual()
            usual[2:] = usual[2:] if is_first else chooser.sample(usual[2:], len(usual[2:]))
            # The first instance that is met is a given one, and the lead is a better place to aim.
            crossed = (
                self._not_yet_crossed(instance, aims)
                if is_lead or self._has_led or effort != Effort()
                else []
            )
            self._has_led |= is_lead
            aimed = [change for each in crossed for change in draws.across(each)]
            changes = [
                *usual[:2],
                *(draws.far() if is_first else ()),
                *aimed[:2],
                *usual[2:5],
                *aimed[2:],
                *usual[5:],
            ]
            long_rows = itertools.islice(self._sound(instance, list(draws.long_rows())), 1)
            on_arguments = itertools.chain(
                (self._on(each, contents, POSITIVE, in_all=True) for each in long_rows),
                self._sound(instance, changes),
            )
            for pair in itertools.zip_longest(self._on_data(instance, contents, is_first), on_arguments):
                yield from filter(None, pair)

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
