"""The engineer beside an agent: tileport's own, and an outside one."""

import asyncio
from dataclasses import replace
from functools import partial

from tests.support.mcp_clients import call, in_this_process
from tests.support.model_server import ModelServer, calling
from tests.support.pilots import workbench
from tests.support.workspaces import KERNEL, ON_CPU

REMARK = [{"old": "let mixed", "new": "// By the model.\n        let mixed"}]


async def test_the_engineer_steps_answers_stops_and_resumes_the_model(project):
    script = [
        calling(("read_file", {"path": "shading.py"}), ("ask", {"question": "Which words?"})),
        calling(("edit", {"edits": REMARK})),
        "I added it.",
    ]
    with ModelServer(script) as server:
        options = replace(ON_CPU, model=server.model, api_base=server.api_base)
        async with workbench(project.root, options=options) as user:
            await user.press(">", "r", *"note", "enter")
            await user.sees("Next: read_file")
            assert "Check the Rust against the Python" in user.screen
            await user.press(".")
            await user.sees("Next: ask")
            assert "return tile * 0.5" in user.panes.plan.text
            await user.press(".")
            await user.sees("It waits for your answer")
            await user.press("M", *"any", "enter")
            await user.sees("Next: edit")
            assert server.results[1] == "The engineer answers: any"
            await user.press("escape")
            await user.sees("The model was stopped here")
            await user.press("V")
            await user.sees("What was sent")
            await user.press("escape", ">", ".")
            await user.until(lambda: user.status.snapshot.proposal)
            await user.press("d")
            await user.sees("Checked: ✓ passed")
    assert len(server.requests) == 3


async def test_an_outside_agent_is_watched_and_corrected_and_its_change_is_a_proposal(project):
    async with workbench(project.root) as user, in_this_process(project.root) as client:
        use = partial(call, client, unit=KERNEL)
        await user.press("4")
        asking = asyncio.create_task(use("ask", question="Which words?"))
        await user.until(lambda: "It waits for your answer" in user.panes.plan.text)
        await user.press("M", *"any", "enter")
        assert await asking == "The engineer answers: any"
        await user.press("M", *"no", "enter")
        await user.until(lambda: user.state.card.visit.steering.has_words)
        assert "✗ The engineer says: no" in await use("edit", edits=REMARK)
        await use("edit", edits=REMARK)
        await user.until(lambda: "+        // By the model." in user.panes.plan.text)
        assert "verdict passed" in await use("propose", summary="Add a remark")
        await user.until(lambda: user.status.snapshot.proposal)
        await user.press("d")
        await user.sees("Proposal by Pair: Add a remark")
        assert "By the model" not in project.rust.read_text()
