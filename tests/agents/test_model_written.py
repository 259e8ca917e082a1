"""Replies that a real model wrote still go through the parser, the guard and the checks."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer
from workbench.agents.agents import Agents
from workbench.agents.trial_scores import run_trial, sample_specimens
from workbench.agents.trials import REQUESTS, ModelTrial
from workbench.base.jobs import Job
from workbench.base.settings import Settings
from workbench.source.loader import KernelLoader

pytestmark = pytest.mark.slow

FIXTURES = sorted(Path(__file__).with_name("model_written").glob("*.json"))


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_model_written_replies_pass(path):
    fixture = json.loads(path.read_text())
    request = next((each for each in REQUESTS if each.text == fixture["request"]), None)
    with KernelLoader() as loader, ModelServer(fixture["replies"]) as server:
        (specimen,) = sample_specimens(loader, [fixture["kernel"]], Job())
        subject = replace(specimen.subject, rust=fixture["rust"])
        trial = ModelTrial(fixture["kind"], path.stem, subject, specimen.checks, request)
        outcome = run_trial(Agents(Settings(model=server.model, api_base=server.api_base)), trial, Job())
    assert outcome.passed, outcome.problem
