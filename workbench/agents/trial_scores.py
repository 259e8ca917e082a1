"""Runs trials against a model, and adds up how it did."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from workbench.agents.agents import Agents
from workbench.agents.task import Checks, Subject
from workbench.agents.trials import Kind, ModelTrial, Specimen
from workbench.agents.usage import Usage
from workbench.base.errors import Unsupported
from workbench.base.jobs import Job
from workbench.intake.collect import collect
from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch
from workbench.model.reports import Report
from workbench.source.loader import KernelLoader
from workbench.toolchain.toolchain import Toolchain
from workbench.translate.translator import translate
from workbench.verify.judge import judge
from workbench.verify.options import Options


@dataclass(frozen=True)
class TrialOutcome:
    kind: Kind
    kernel: str
    name: str
    passed: bool
    problem: str
    usage: Usage


@dataclass(frozen=True)
class Score:
    kind: Kind
    passed: int
    trials: int
    usage: Usage


def sample_specimens(loader: KernelLoader, patterns: Sequence[str], job: Job) -> list[Specimen]:
    samples = collect(loader, samples=True, patterns=patterns, job=job)
    if samples.problems:
        raise samples.problems[0]
    toolchain = Toolchain()
    toolchain.ready(job)
    return [
        _specimen(loader.facts(each.ref, job), each.launches, loader, toolchain) for each in samples.kernels
    ]


def _specimen(
    facts: KernelFacts, launches: Sequence[Launch], loader: KernelLoader, toolchain: Toolchain
) -> Specimen:
    """Judged on the CPU alone, so that a result does not depend on the machine."""
    try:
        draft = translate(facts, launches)
    except Unsupported:
        draft = None
    options = Options(device="cpu")

    @functools.cache
    def judge_rust(rust: str) -> Report:
        return judge(facts, launches, rust, loader=loader, toolchain=toolchain, options=options)

    subject = Subject(facts, launches, draft.rust if draft else None, draft.plan if draft else "")
    return Specimen(subject, Checks(judge_rust))


def run_trial(agents: Agents, trial: ModelTrial, job: Job) -> TrialOutcome:
    if trial.request:
        result = agents.reprompt(trial.subject, trial.request.text, trial.checks, job)
    elif trial.kind == "repair":
        result = agents.repair(trial.subject, trial.checks, job)
    else:
        result = agents.draft(trial.subject, trial.checks, job)
    problem = result.problem
    if not problem and not result.proposal:
        problem = "the model proposed no change"
    elif not problem and result.proposal and trial.request:
        is_done = trial.request.is_carried_out(result.proposal.rust)
        problem = "" if is_done else "the change passes, but is not what was asked"
    return TrialOutcome(
        trial.kind, trial.subject.facts.kernel, trial.name, not problem, problem, result.usage
    )


def scores(outcomes: Sequence[TrialOutcome]) -> list[Score]:
    by_kind = {kind: [each for each in outcomes if each.kind == kind] for kind in get_args(Kind)}
    return [
        Score(kind, sum(each.passed for each in ran), len(ran), sum((each.usage for each in ran), Usage()))
        for kind, ran in by_kind.items()
        if ran
    ]


def outcomes_to_json(outcomes: Sequence[TrialOutcome]) -> dict[str, Any]:
    return {
        "scores": {
            score.kind: {"passed": score.passed, "trials": score.trials, **_spent(score.usage)}
            for score in scores(outcomes)
        },
        "trials": [
            {"kind": each.kind, "kernel": each.kernel, "name": each.name, "passed": each.passed}
            | {"problem": each.problem, **_spent(each.usage)}
            for each in outcomes
        ],
    }


def _spent(usage: Usage) -> dict[str, int | float | None]:
    return {"attempts": usage.attempts, "steps": usage.steps, "tokens": usage.tokens, "cost": usage.cost}
