"""Replies that a real model wrote still go through the parser, the guard and the checks."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.hard_tasks.scoring import score
from benchmarks.hard_tasks.tasks import WARM_UPS
from benchmarks.hard_tasks.ways_in import run_loop
from tests.support.mcp_clients import as_a_command, call
from tests.support.model_server import ModelServer, calling
from tests.support.workspaces import ON_CPU
from workbench.agents.agents import Agents
from workbench.agents.trial_scores import run_trial, sample_specimens
from workbench.agents.trials import REQUESTS, ModelTrial
from workbench.base.jobs import Job
from workbench.base.settings import Settings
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


def replies_with_tools(name):
    """Each is its text and its calls."""
    path = Path(__file__).with_name("model_written") / "tools" / f"{name}.json"
    return [
        (reply.get("text", ""), [(each["name"], each["arguments"]) for each in reply.get("calls", ())])
        for reply in json.loads(path.read_text())["replies"]
    ]


def test_a_model_written_repair_passes_in_the_loop(toolchain, tmp_path):
    task = WARM_UPS["peak"]
    root = task.set_up(tmp_path)
    assert score(task, tmp_path).lack == "nothing is proposed"
    script = [calling(*calls, text=text) if calls else text for text, calls in replies_with_tools("peak")]
    with ModelServer(script) as server:
        assert run_loop(task, root, server.model, server.api_base) == ""
    assert "witness: grid" in server.prompts[0]
    found = score(task, tmp_path)
    assert (found.is_solved, found.evidence, found.steps, server.script) == (True, "proved", 2, [])


async def test_a_model_written_operator_passes_through_mcp(toolchain, tmp_path):
    operator = WARM_UPS["chaining"].unit
    async with as_a_command(WARM_UPS["chaining"].set_up(tmp_path)) as client:
        for _, calls in replies_with_tools("chaining"):
            for tool, arguments in calls:
                assert not (said := await call(client, tool, **arguments)).startswith("✗"), said
        python, rust = (await call(client, "run", unit=operator)).split("\nRust:\n")
    assert python.count("blend") == rust.count("blend") > 0
    with Workspace.open(tmp_path / "ports", ON_CPU) as workspace:
        files = workspace.status(operator).snapshot
    assert (files.rust, files.proposal.verdict) == (None, "passed")
