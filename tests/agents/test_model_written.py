"""Replies that a real model wrote still go through the parser, the guard and the checks."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import hard_tasks
from tests.support.mcp_clients import as_a_command, call
from tests.support.model_server import ModelServer, calling
from tests.support.workspaces import ON_CPU
from workbench.agents.agents import Agents
from workbench.agents.trial_scores import run_trial, sample_specimens
from workbench.agents.trials import REQUESTS, ModelTrial
from workbench.base.jobs import Job
from workbench.base.settings import Settings
from workbench.pipeline.model_requests import consult
from workbench.source.loader import KernelLoader
from workbench.workspace.workspace import Workspace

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


def replies_with_tools(task):
    """Each is its text and its calls."""
    path = Path(__file__).with_name("model_written") / "tools" / f"{task.__name__}.json"
    return [
        (reply.get("text", ""), [(each["name"], each["arguments"]) for each in reply.get("calls", ())])
        for reply in json.loads(path.read_text())["replies"]
    ]


def test_a_model_written_repair_passes_in_the_loop(toolchain, tmp_path):
    task = hard_tasks.wrong_padding
    kernel = task(tmp_path)
    script = [calling(*calls, text=text) if calls else text for text, calls in replies_with_tools(task)]
    with ModelServer(script) as server:
        options = replace(ON_CPU, model=server.model, api_base=server.api_base)
        with Workspace.open(tmp_path / "ports", options) as workspace:
            result = consult(workspace, kernel, "repair", "", "generate", Job())
    assert "witness: grid" in server.prompts[0]
    assert (result.problem, result.proposal.report.evidence, server.script) == ("", "proved", [])


async def test_a_model_written_operator_passes_through_mcp(toolchain, tmp_path):
    task = hard_tasks.refused_operator
    operator = task(tmp_path)
    async with as_a_command(tmp_path / "ports") as client:
        for _, calls in replies_with_tools(task):
            for tool, arguments in calls:
                assert not (said := await call(client, tool, **arguments)).startswith("✗"), said
        python, rust = (await call(client, "run", unit=operator)).split("\nRust:\n")
    assert python.count("blend") == rust.count("blend") > 0
    with Workspace.open(tmp_path / "ports", ON_CPU) as workspace:
        files = workspace.status(operator).snapshot
    assert (files.rust, files.proposal.verdict) == (None, "passed")
