"""A re-prompt at the plan step: the model edits the plan, and the real rules write the Rust."""

import re
from dataclasses import replace

import pytest

from tests.support.model_server import ModelServer, plan_reply
from workbench.agents.agents import Agents
from workbench.agents.trial_scores import sample_specimens
from workbench.base.jobs import Job
from workbench.base.settings import Settings
from workbench.source.loader import KernelLoader
from workbench.translate.translator import translate

pytestmark = pytest.mark.slow


def test_a_plan_that_the_rules_refuse_goes_back_and_a_good_one_is_redrafted_and_checked():
    with KernelLoader() as loader:
        (specimen,) = sample_specimens(loader, ["vector_add:*"], Job())
        subject = specimen.subject
        checks = replace(
            specimen.checks, redraft=lambda plan: translate(subject.facts, subject.launches, plan)
        )
        renamed = re.sub(r"(?m)^name = .*", 'name = "plus_kernel"', subject.plan)
        with ModelServer([plan_reply(f"tolerance = 9\n{subject.plan}"), plan_reply(renamed)]) as server:
            agents = Agents(Settings(model=server.model, api_base=server.api_base))
            result = agents.reprompt(subject, "call the entry plus_kernel", checks, Job(), "plan")
    assert "The rules cannot follow that plan" in server.prompts[1]
    assert result.proposal.passed and "fn plus_kernel<" in result.proposal.rust
    assert 'name = "plus_kernel"' in result.proposal.plan and result.proposal.draft.line_map
