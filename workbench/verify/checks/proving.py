"""Proves the instances that the search compiles, and those that the launcher admits besides.

A proof decides how hard the port is searched, and what a pass is worth. It never fails a port by itself.
"""

import contextlib
import itertools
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
from workbench.verify.checks.plans import DrawnPlans
from workbench.verify.checks.searching import Search
from workbench.verify.cpu.worker_pool import run_proof
from workbench.verify.cpu_cases import Aim
from workbench.verify.examination import LEFT_OUT, Examination, Trial
from workbench.verify.proof.questions import GapCase, InstanceCase, ProofAnswer
from workbench.verify.proof.results import UNDEFINED, NotProved, Packing
from workbench.verify.render import describe_doubt, describe_extents, describe_scope, launch_name
from workbench.verify.search.general import BeyondTiles, GeneralInstances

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
        self._free: set[str] = set()
        self._obstacle: NotProved | None = None
        self._suspect: Trial | None = None
        self._doubt = ""
        self._beside = ThreadPoolExecutor(1)
        comparable = [each for each in self._given if each.comparable]
        self._ahead: Future[dict[Trial, ProofAnswer]] | None = self._beside.submit(self._prove, comparable)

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
            scope = describe_scope(session.facts, [launch for launch, _ in self._proved], self._free)
            if unfinished := _unfinished(self._given):
                return ProofReport(False, scope, _as_difference(NotProved(unfinished)))
            return ProofReport(True, scope)
        search.dig(self._suspect, _places(self._obstacle))
        drawn = [each.launch for each in search.domain.tried if each.report.verdict == "passed"]
        tested = [*search.domain.recorded, *drawn]
        scope = f"{describe_scope(session.facts, tested)}; {describe_extents(tested)}"
        return ProofReport(False, scope, _as_difference(self._obstacle, self._doubt))

    def _prove(self, given: Sequence[Trial]) -> dict[Trial, ProofAnswer]:
        answers = {}
        for trial in itertools.takewhile(lambda _: not self._session.has_failed, given):
            answers[trial] = prove_trial(self._session, trial, self._arch)
            if answers[trial].obstacle:
                break
        return answers

    def _take_given(self) -> None:
        """The given launches are proved beside the search."""
        waiting, self._ahead = self._ahead, None
        for trial, answer in waiting.result().items() if waiting else ():
            self._take(trial, self._arch, answer)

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
        self._prove_general(GeneralInstances, _MOST_GENERAL)
        self._prove_general(BeyondTiles, 1)

    def _prove_general(self, kind: type[GeneralInstances], spare: int) -> None:
        """With free constants while that can be proved, and else with the values that were fitted."""
        search = self._search
        general = kind(search.domain, search.instances, (launch for launch, _ in self._proved))
        while spare and not (self._obstacle or self._session.has_failed):
            if (found := general.next(search.freeing.names)) is None:
                return
            trial, free = found
            while free and not self._holds_when_free(trial) and not self._obstacle:
                search.freeing.give_up(free)
                free = search.freeing.names(trial)
            if not self._obstacle and general.take(trial, free) and not free:
                self._close(trial, self._arch)
            spare -= 1

    def _holds_when_free(self, trial: Trial) -> bool:
        """The values for which the sides seem to differ are compiled in, and get a proof of their own."""
        domain = self._search.domain
        if (case := self._search.freeing.case(trial)) is None:
            return False
        if (obstacle := run_proof(case, self._session.job).obstacle) is None:
            self._free.update(case.free.names)
            return True
        launches = [each.launch for each in obstacle.candidates]
        for launch, plan in domain.planned([launches])[0]:
            if isinstance(plan, Plan):
                self._close(domain.trial(trial, launch, plan), self._arch)
        return False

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
                    ran = self._search.try_suspect(each.launch, trial, aim)
                    self._doubt = self._doubt or describe_doubt(each.launch, was_run=ran is not None)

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


def _as_difference(obstacle: NotProved, doubt: str = "") -> IrDifference:
    python, rust = (site.place if site else None for site in (obstacle.original, obstacle.port))
    return IrDifference(f"{obstacle}\n{doubt}".rstrip(), python, rust.line if rust else None)
