"""Runs a port beyond its given launches, on the CPU.

Only a wrong result or a hazard in the port counts against it. What the original rejects is dropped,
and what the port declines is listed.
"""

import itertools
from collections.abc import Collection, Generator, Iterable, Sequence
from functools import cached_property

from workbench.base.errors import Place
from workbench.model.launches import Launch
from workbench.toolchain.results import Problem
from workbench.verify.array_contents import VARIED
from workbench.verify.checks.compiling import lowering_ahead
from workbench.verify.cpu_cases import Aim, Budget, CpuAnswer
from workbench.verify.examination import Examination, Trial
from workbench.verify.search.domain import Domain, cost_of
from workbench.verify.search.exploring import Exploring
from workbench.verify.search.freeing import Freeing
from workbench.verify.search.instances import InstanceChoice, starts_of
from workbench.verify.search.sites import search_sites
from workbench.verify.search.witness import Shrinking

# In the interpreter's units of work: one share, what a draw costs besides its run, and a byte of a program
# that is compiled for it.
_SHARE, _DRAW, _BYTE = 40_000_000, 2_000_000, 300
_LEAST_DRAWS = 3


class Search:
    """The search around the given launches that passed. It stops at the first failure."""

    def __init__(self, session: Examination, passed: Sequence[Trial]) -> None:
        self.domain = Domain(session, passed)
        # Each has its launch, its original and its port. The given ones come first.
        self.instances = list(passed)
        self._session, self._exploring = session, Exploring(self.domain)
        self._starts = starts_of(self.domain)
        self.lead = self._starts[0]
        for trial in passed:
            self.domain.take_port(trial, trial.port)

    @cached_property
    def freeing(self) -> Freeing:
        return Freeing(self.domain)

    def compile_instances(self) -> Generator[Trial]:
        """Gives each further instance once it has passed its own launch."""
        domain, first = self.domain, self._starts[0]
        if first.launch != domain.base_of(first).launch:
            self.try_launch(first.launch, first, contents=VARIED)
        if self._session.has_failed:
            return
        choice = InstanceChoice(
            domain, self._starts, self.freeing.names(first) if len(domain.flags) > 1 else ()
        )
        chosen = choice.choose()
        with lowering_ahead(self._session, [trial.plan for trial in chosen if trial.plan]) as ports:
            for packed in itertools.takewhile(lambda _: not self._session.has_failed, chosen):
                trial = packed if domain.take_port(packed, next(ports)) else choice.unpacked(packed)
                if trial not in self._starts and self._judge(trial) and not self._session.has_failed:
                    self.instances.append(trial)
                    self.lead = trial if packed is choice.lead else self.lead
                    yield trial

    def glance(self) -> None:
        """A few draws beside a proof. They would show a fault of the prover, and try other constants."""
        self._spend(self.lead, self._exploring.beside_a_proof(self.lead), shares=1)

    def dig(self, suspect: Trial | None = None, places: Collection[Place] = ()) -> None:
        """The whole search, for a port whose proof ended at these places, in the instance `suspect`."""
        instances = [*self._starts[:3], *(each for each in self.instances if each.is_drawn)]
        sites = search_sites(self.domain, instances, suspect or self.lead, places)
        while not self._session.has_failed and (site := next(sites, None)):
            if site.trial.port or self._judge(site.trial):
                self._spend(
                    site.trial, self._exploring.around(site.trial, places, site.goes_far), site.shares
                )

    def try_launch(
        self, launch: Launch, near: Trial | None = None, aim: Aim | None = None, contents: str = ""
    ) -> Trial | None:
        """Runs a candidate. A failure is shrunk and reported. None if the launch is outside the domain."""
        trial = self.domain.trial(
            near or self.domain.given[0], launch, self.domain.build([launch]).plans[0], contents
        )
        self._session.compile_original(trial)
        return self._judge(trial, aim) if trial.original else None

    def try_suspect(self, launch: Launch, near: Trial, aim: Aim | None = None) -> Trial | None:
        """Nobody has vouched for such a launch, so the original runs it first."""
        if not self._session.has_failed and self.domain.is_defined_on(self.domain.trial(near, launch, None)):
            return self.try_launch(launch, near, aim)
        return None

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

    def _spend(self, instance: Trial, draws: Iterable[Trial], shares: int) -> None:
        assert instance.original
        spent = 0
        for done, trial in enumerate(() if self._session.has_failed else draws, 1):
            self._judge(trial)
            is_compiled = trial.original and trial.original.bytecode != instance.original.bytecode
            spent += cost_of(trial) + _DRAW + _BYTE * len(instance.original.bytecode) * bool(is_compiled)
            is_enough = spent > shares * _SHARE and done >= _LEAST_DRAWS + shares
            if self._session.has_failed or is_enough:
                return


def shrunk(session: Examination, failed: Trial) -> Launch:
    """A given launch that fails, made as small as it can be without compiling."""
    if not (failed.port and failed.profile):
        return failed.launch
    domain = Domain(session, [failed])
    domain.take_port(failed, failed.port)
    finding = CpuAnswer("failed")
    return Shrinking(domain, failed, finding, None, plainer=False).trial.launch
