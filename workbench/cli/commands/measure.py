"""`tileport measure`: how well a model drafts, repairs and follows requests on the samples."""

from itertools import chain
from typing import Annotated

import typer

from workbench.agents import trial_scores, trials
from workbench.agents.agents import Agents
from workbench.agents.faults import required_model
from workbench.agents.trial_scores import TrialOutcome
from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.base.settings import load_settings
from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.cli.terminal import Terminal, indented, labelled, plain
from workbench.source.loader import KernelLoader


def measure(
    model: flags.Model = None,
    api_base: flags.ApiBase = None,
    drafts: Annotated[int, typer.Option("--drafts", min=0, help="Samples to draft from scratch.")] = 6,
    repairs: Annotated[int, typer.Option("--repairs", min=0, help="Planted faults to repair.")] = 10,
    reprompts: Annotated[int, typer.Option("--reprompts", min=0, help="Requests to carry out.")] = 5,
    seed: Annotated[int, typer.Option("--seed", help="Chooses where the faults are planted.")] = 0,
    kernels: flags.Kernels = None,
    as_json: flags.Json = False,
) -> None:
    with reporting(as_json, "measure") as terminal, KernelLoader() as loader:
        agents = Agents(load_settings(model, api_base))
        models = {
            "translator": required_model(agents.settings, "translator") if drafts or reprompts else None,
            "repairer": required_model(agents.settings, "repairer") if repairs else None,
        }
        terminal.result(plain(agents.settings.destination()))
        job = Job(lambda event: terminal.event("", event))
        specimens = trial_scores.sample_specimens(loader, kernels or (), job)
        outcomes = []
        for trial in chain(
            trials.draft_trials(specimens, drafts),
            trials.repair_trials(specimens, repairs, seed),
            trials.reprompt_trials(specimens, reprompts),
        ):
            outcomes.append(trial_scores.run_trial(agents, trial, Job()))
            _show(terminal, outcomes[-1])
        if not outcomes:
            raise BadInput(
                "There is no trial to run.", "Check --kernel, --drafts, --repairs and --reprompts."
            )
        for score in trial_scores.scores(outcomes):
            spent = f"{score.usage.attempts} attempts, {score.usage}"
            terminal.result(plain(f"{score.kind}: {score.passed} of {score.trials} passed; {spent}"))
        terminal.json({"models": models, **trial_scores.outcomes_to_json(outcomes)})
        raise typer.Exit(0 if all(outcome.passed for outcome in outcomes) else 1)


def _show(terminal: Terminal, outcome: TrialOutcome) -> None:

    spent = f"attempts: {outcome.usage.attempts}, {outcome.usage}"
    headline = f"{outcome.kind} {outcome.kernel}, {outcome.name}; {spent}"
    reasons = [] if outcome.passed else [indented(outcome.problem)]
    terminal.result(labelled("passed" if outcome.passed else "failed", headline), *reasons)
