"""Proves the instances that the search compiles, and those that the launcher admits besides.

A proof decides how hard the port is searched, and what a pass is worth. It never fails a port by itself.
"""

import contextlib
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from workbench.base.errors import BadInput, Place
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.model.reports import IrDifference, ProofReport
from workbench.source.problems import OriginalFails
from workbench.toolchain.results import Plan, Problem
from workbench.verify.checks.plans import DrawnPlans
from workbench.verify.checks.searching import Search
from workbench.verify.cpu.worker_pool import run_proof
from workbench.verify.cpu_cases import Aim
from workbench.verify.examination import LEFT_OUT, Examination, Trial
from workbench.verify.proof.questions import GapCase, InstanceCase, ProofAnswer
from workbench.verify.proof.results import UNDEFINED, NotProved, Packing
from workbench.verify.render import describe_scope, launch_name
from workbench.verify.search import fitted
from workbench.verify.search.accidents import Accidents

_ROUNDS: tuple[Packing, ...] = ("all", "arrays", "", "", "", "", "")
_MOST_GAPS, _MOST_GENERAL = 24, 3


class Proving:
    """The proof of one port. It stops at the first obstacle, since the port is then `tested` at best."""

    def __init__(self, session: Examination, search: Search, given: Sequence[Trial]) -> None:
        self._session, self._search, self._arch = session, search, session.archs[0]
        self._given = [each for each in given if not each.launch.witness]
        # Each is a launch and an architecture. One side or the other rejects those that are excused.
        self._proved: list[tuple[Launch, str]] = []
        self._excused: list[tuple[Launch, str]] = []
        self._obstacle: NotProved | None = None
        self._suspect: Trial | None = None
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
        with contextlib.closing(search.compile_instances()) as instances:
            for trial in instances:
                self._take_given()
                if not self._obstacle:
                    self._take(trial, self._arch, prove_trial(session, trial, self._arch))
        if not session.has_failed:
            self._finish()
        if session.has_failed:
            return ProofReport()
        if self._obstacle is None:
            search.glance()
            scope = describe_scope(session.facts, [launch for launch, _ in self._proved])
            if unfinished := _unfinished(self._given):
                return ProofReport(False, scope, _as_difference(NotProved(unfinished)))
            return ProofReport(True, scope)
        search.dig(self._suspect, _places(self._obstacle))
        drawn = [each.launch for each in search.domain.tried if each.report.verdict == "passed"]
        scope = describe_scope(session.facts, [*search.domain.recorded, *drawn])
        return ProofReport(False, scope, _as_difference(self._obstacle))

    def _take_given(self) -> None:
        """The given launches are proved beside the search."""
        while self._ahead:
            waiting = self._ahead.pop(given := next(iter(self._ahead)))
            if self._obstacle:
                waiting.cancel()
            else:
                self._take(given, self._arch, waiting.result())

    def _finish(self) -> None:
        session = self._session
        self._take_given()
        plans = DrawnPlans(self._search)
        disagreement = None if self._obstacle else self._beside.submit(run_proof, plans.case(), session.job)
        plans.try_suspects()
        for step in (self._generalise, self._close_gaps):
            if not (self._obstacle or session.has_failed):
                step()
        if disagreement and not self._obstacle:
            self._obstacle = disagreement.result().obstacle

    def _generalise(self) -> None:
        """Constants and extents of 1 are compiled in. So each flag's values are proved without accidents."""
        domain, instances = self._search.domain, self._search.instances
        accidents = Accidents(domain, domain.chooser("general"))
        used = frozenset[str]().union(*(each.used for each in instances))
        covered = set[Hashable]().union(*(accidents.ruled_out(launch, used) for launch, _ in self._proved))
        by_flags = {repr(accidents.steering(each.launch)): each for each in instances}
        spare = _MOST_GENERAL
        for trial in by_flags.values():
            if not spare or self._obstacle or accidents.could_rule_out(trial.launch, used) <= covered:
                continue
            general = fitted.with_constants(domain, trial, accidents.integers_apart(trial.launch))
            if general and not (lacking := accidents.ruled_out(general.launch, used)) <= covered:
                covered |= lacking
                spare -= 1
                self._close(general, self._arch)

    def _take(self, trial: Trial, arch: str, answer: ProofAnswer) -> None:
        if answer.obstacle is None:
            self._proved.append((replace(trial.launch, origin=None), arch))
        elif answer.obstacle.reason == UNDEFINED and trial.is_drawn:
            self._excused.append((replace(trial.launch, origin=None), arch))
        else:
            reason = f"{launch_name(trial.report)}: {answer.obstacle.reason}"
            self._obstacle = replace(answer.obstacle, reason=reason)
            if arch == self._arch:
                self._suspect = trial
                if trial.profile is None:
                    self._search.try_suspect(trial.launch, trial)
                for each in answer.obstacle.candidates:
                    aim = Aim((each.original_block, each.port_block), each.element)
                    self._search.try_suspect(each.launch, trial, aim)

    def _close_gaps(self) -> None:
        session, domain, spare = self._session, self._search.domain, _MOST_GAPS
        # The search packs its changes, as the first round does.
        self._excused = []
        for turn, packs in enumerate(_ROUNDS, 1):
            known, most = (tuple(self._proved), tuple(self._excused)), spare * (turn < len(_ROUNDS))
            case = GapCase(session.rust, session.facts.parameters, *known, most, packs)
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
        (port,) = session.lower([trial.plan], arch)
        if isinstance(port, Program):
            trial.port = port
            self._take(trial, arch, prove_trial(self._session, trial, arch))
        elif port.misfit:
            session.decline(trial, port)
            self._search.domain.tried.append(trial)
            self._obstacle = NotProved(port.message)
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


def _unfinished(given: Sequence[Trial]) -> str:
    if any(each.report.message == LEFT_OUT for each in given):
        return "the large launches are still to be checked"
    is_left = any(each.original and not each.port and each.report.verdict == "unchecked" for each in given)
    return "a given launch has no port to prove" if is_left else ""


def _places(obstacle: NotProved) -> list[Place]:
    return [site.place for site in (obstacle.original, obstacle.port) if site and site.place]


def _is_refusal(plan: Plan | Problem, problem: Problem) -> bool:
    """By the tile compiler. One by the launcher would show that the proof has misread it."""
    return isinstance(plan, Plan) and problem.verdict == "unsupported"


def _as_difference(obstacle: NotProved) -> IrDifference:
    python, rust = (site.place if site else None for site in (obstacle.original, obstacle.port))
    return IrDifference(str(obstacle), python, rust.line if rust else None)
