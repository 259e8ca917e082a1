"""Proves the instances that the search compiles, and those that the launcher admits besides.

A proof decides how hard an instance is searched, and what a pass is worth. It never fails a port by itself.
"""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from workbench.base.errors import BadInput, Place
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.model.reports import IrDifference, ProofReport
from workbench.source.problems import OriginalFails
from workbench.toolchain.results import Plan, Problem
from workbench.verify.checks.compiling import lower_plans
from workbench.verify.checks.plans import DrawnPlans
from workbench.verify.checks.searching import Effort, Search
from workbench.verify.cpu.worker_pool import run_proof
from workbench.verify.cpu_cases import Aim, GapCase, InstanceCase, ProofAnswer
from workbench.verify.examination import LEFT_OUT, Examination, Trial
from workbench.verify.proof.results import UNDEFINED, NotProved
from workbench.verify.render import describe_scope, launch_name

_MOST_ROUNDS, _MOST_GAPS = 5, 24


class Proving:
    """The proof of one port. It stops at the first obstacle, since the port is then `tested` at best."""

    def __init__(self, session: Examination, search: Search, given: Sequence[Trial]) -> None:
        self._session, self._search, self._arch = session, search, session.archs[0]
        self._given = [each for each in given if not each.launch.witness]
        # Each is a launch and an architecture. One side or the other rejects those that are excused.
        self._proved: list[tuple[Launch, str]] = []
        self._excused: list[tuple[Launch, str]] = []
        self._obstacle: NotProved | None = None
        self._beside = ThreadPoolExecutor(1)
        self._ahead: dict[Trial, Future[ProofAnswer]] = {}
        for trial in (each for each in self._given if each.comparable):
            self._ahead[trial] = self._beside.submit(prove_trial, session, trial, self._arch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._beside.shutdown(cancel_futures=True)

    def run(self) -> ProofReport:
        """Runs the search too. The report means nothing once the port has failed."""
        session, search = self._session, self._search
        search.run(self._effort_for)
        if session.has_failed:
            return ProofReport()
        plans = DrawnPlans(search)
        disagreement = None if self._obstacle else self._beside.submit(run_proof, plans.case(), session.job)
        plans.try_suspects()
        if any(each.report.message == LEFT_OUT for each in self._given):
            self._obstacle = self._obstacle or NotProved("the large launches are still to be checked")
        elif any(
            each.original and not each.port and each.report.verdict == "unchecked" for each in self._given
        ):
            self._obstacle = self._obstacle or NotProved("a given launch has no port to prove")
        if not (self._obstacle or session.has_failed):
            self._close_gaps()
        if disagreement and not self._obstacle:
            self._obstacle = disagreement.result().obstacle
        if self._obstacle:
            drawn = [each.launch for each in search.domain.tried if each.report.verdict == "passed"]
            scope = describe_scope(session.facts, [*search.domain.recorded, *drawn])
            return ProofReport(False, scope, _as_difference(self._obstacle))
        return ProofReport(True, describe_scope(session.facts, [launch for launch, _ in self._proved]))

    def _effort_for(self, trial: Trial) -> Effort:
        while self._ahead and not self._obstacle:
            given = next(iter(self._ahead))
            self._take(given, self._arch, self._ahead.pop(given).result())
        if not self._obstacle and trial.is_drawn:
            self._take(trial, self._arch, prove_trial(self._session, trial, self._arch))
        if not self._obstacle:
            return Effort(is_proved=True)
        for waiting in self._ahead.values():
            waiting.cancel()
        return Effort(places=_places(self._obstacle))

    def _take(self, trial: Trial, arch: str, answer: ProofAnswer) -> None:
        if answer.obstacle is None:
            self._proved.append((replace(trial.launch, origin=None), arch))
        elif answer.obstacle.reason == UNDEFINED and trial.is_drawn:
            self._excused.append((replace(trial.launch, origin=None), arch))
        else:
            reason = f"{launch_name(trial.report)}: {answer.obstacle.reason}"
            self._obstacle = replace(answer.obstacle, reason=reason)
            if arch == self._arch:
                self._pursue(trial, answer.obstacle)

    def _pursue(self, trial: Trial, obstacle: NotProved) -> None:
        if trial.profile is None:
            self._search.try_suspect(trial.launch, trial)
        for each in obstacle.candidates:
            aim = Aim((each.original_block, each.port_block), each.element)
            self._search.try_suspect(each.launch, trial, aim)
        self._search.look_closely(trial, _places(obstacle))

    def _close_gaps(self) -> None:
        session, domain, spare = self._session, self._search.domain, _MOST_GAPS
        # The search packs its changes, as the first round does.
        self._excused = []
        for turn in range(_MOST_ROUNDS + 1):
            known, most = (tuple(self._proved), tuple(self._excused)), spare * (turn < _MOST_ROUNDS)
            case = GapCase(session.rust, session.facts.parameters, *known, most, packs=turn == 0)
            answer = run_proof(case, session.job)
            self._obstacle = answer.obstacle
            if self._obstacle or not answer.gaps:
                return
            spare -= len(answer.gaps)
            plans = domain.build([launch for launch, _ in answer.gaps]).plans
            for (launch, arch), plan in zip(answer.gaps, plans, strict=True):
                self._close(domain.trial(domain.given[0], launch, plan), arch)
                if self._obstacle:
                    return
            # Nothing says which of a packed launch's changes was refused.
            self._excused = [] if case.packs else self._excused

    def _close(self, trial: Trial, arch: str) -> None:
        session = self._session
        assert trial.plan
        try:
            trial.original = session.loader.compile(session.facts, trial.launch, arch, session.job)
        except (OriginalFails, BadInput):
            self._excused.append((trial.launch, arch))
            return
        (port,) = lower_plans(session, [trial.plan], arch)
        if isinstance(port, Program):
            trial.port = port
            self._take(trial, arch, prove_trial(self._session, trial, arch))
        elif _is_refusal(trial.plan, port):
            self._excused.append((trial.launch, arch))
        else:
            self._obstacle = NotProved(
                f"{launch_name(trial.report)}: there is no port to prove: {port.message}"
            )


def prove_trial(session: Examination, trial: Trial, arch: str) -> ProofAnswer:
    assert trial.original and trial.port
    launch = replace(trial.launch, origin=None)
    case = InstanceCase(session.rust, session.facts.parameters, launch, arch, trial.original, trial.port)
    return run_proof(case, session.job)


def _places(obstacle: NotProved) -> list[Place]:
    return [site.place for site in (obstacle.original, obstacle.port) if site and site.place]


def _is_refusal(plan: Plan | Problem, problem: Problem) -> bool:
    """By the tile compiler. One by the launcher would show that the proof has misread it."""
    return isinstance(plan, Plan) and problem.verdict == "unsupported"


def _as_difference(obstacle: NotProved) -> IrDifference:
    python, rust = (site.place if site else None for site in (obstacle.original, obstacle.port))
    return IrDifference(str(obstacle), python, rust.line if rust else None)
