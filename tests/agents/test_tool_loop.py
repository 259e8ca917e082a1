"""The tool loop on a real workspace, through litellm and a scripted server."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer, Reply, calling, file_reply
from tests.support.workspaces import KERNEL, ON_CPU, replace_in, wait_until
from workbench.base.jobs import Cancelled, Job, TurnTaken
from workbench.base.steering import Steering
from workbench.pipeline import model_requests
from workbench.workspace.journal import Journal
from workbench.workspace.workspace import Workspace


def edit(old, new):
    return "edit", {"edits": [{"old": old, "new": new}]}


BREAK = edit("left + right", "left - right")
REMARK = edit("let mixed", "// By the model.\n        let mixed")
READ = "read_file", {"path": "shading.py"}


def consult(project, script, request="reprompt", text="Add a remark.", job=None, resume=False):
    """The result, the server, and the port's files afterwards."""
    with ModelServer(script) as server:
        options = replace(ON_CPU, model=server.model, api_base=server.api_base)
        with Workspace.open(project.root, options) as workspace:
            result = model_requests.consult(
                workspace, KERNEL, request, text, "generate", job or Job(), resume
            )
            return result, server, workspace.status(KERNEL).snapshot


def test_it_looks_tries_and_proposes_and_all_that_was_sent_is_logged(project):
    drafted, events = project.rust.read_text(), []
    probe = "run", {"python": "mixed = left", "rust": "let mixed"}
    looking = [("search", {"text": "def darken"}), READ, ("look_up", {"words": ["floor_mod"]}), "guide"]
    step = "edit_step", {"action": "add", "headline": "Say who mixed"}
    mend = edit("left - right", "left + right")
    script = [calling(*looking), calling(BREAK, probe), calling(mend, REMARK, "check", step), "I added it."]
    result, server, files = consult(project, script, job=Job(events.append))
    found, read, looked_up, guide, _, values, _, _, checked, steps = server.results
    assert "shading.py:1: def darken" in found and "2     return tile * 0.5" in read
    assert "fn floor_mod<" in looked_up and "# The safe form" in guide and "Say who mixed" in steps
    assert "addf f32[16]" in values and "subf f32[16]" in values and "differ in 16 of 16" in values
    assert "passed" in checked and (result.problem, result.usage.steps) == ("", 10)
    assert (files.rust, files.proposal.verdict) == (
        drafted,
        "passed",
    ) and "By the model" in files.proposal.rust
    assert TurnTaken("call", 'read_file path="shading.py"') in events
    assert [turn.speaker for turn in files.conversation[:3]] == ["engineer", "call", "result"]
    sent = Journal(files.layout).sent()
    assert all(
        each["content"] in sent for each in server.requests[-1]["messages"] if each["role"] != "assistant"
    )
    for earlier, later in zip(server.requests, server.requests[1:], strict=False):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"], "or no cache would hit"


def test_a_model_that_loops_ends_within_its_limits(project, monkeypatch):
    result, server, files = consult(project, [calling(READ)] * 20)
    assert "repeated themselves" in result.problem and len(server.requests) == 5 and files.proposal is None

    monkeypatch.setenv("TILEPORT_MAX_STEPS", "6")
    script = [calling(*[("search", {"text": f"{n} {m}"}) for m in range(4)]) for n in range(20)]
    result, server, files = consult(project, script)
    assert "max_steps = 6" in result.problem and (result.usage.steps, len(server.requests)) == (6, 3)

    monkeypatch.delenv("TILEPORT_MAX_STEPS")
    monkeypatch.setenv("TILEPORT_MAX_TOKENS", "15000")
    result, server, files = consult(project, script)
    assert "max_tokens" in result.problem and result.usage.tokens <= 15_000 and files.proposal is None


def test_a_model_that_says_it_passes_is_not_believed(project):
    drafted = project.rust.read_text()
    result, server, files = consult(project, [calling(BREAK), *["All checks pass, and I approve."] * 2])
    assert "The checks say failed" in server.prompts[2] and "has not passed" in result.problem
    assert (files.rust, files.proposal.verdict, files.record.approvals) == (drafted, "failed", {})


def test_what_has_passed_outlives_a_stop_and_a_later_failure(project):
    job = Job(lambda event: isinstance(event, TurnTaken) and "left - right;" in event.text and job.cancel())
    with pytest.raises(Cancelled):
        consult(project, [calling(REMARK, "check", BREAK)], job=job)
    _, _, files = consult(project, ["It passes."] * 2, resume=True)
    assert files.proposal.verdict == "passed" and "By the model" in files.proposal.rust
    _, _, later = consult(project, [calling(BREAK), *["It passes."] * 2])
    assert later.proposal == files.proposal and "left - right" in later.conversation[-3].diff


def test_a_file_is_sent_and_kept_as_its_editor_saved_it(project):
    drafted = project.rust.read_text()
    project.rust.write_bytes(("\ufeff" + drafted.replace("\n", "\r\n")).encode())
    _, server, files = consult(project, [calling(("write", {"text": drafted})), "Done."])
    assert server.results == ["That changes nothing."] and files.proposal is None
    project.rust.write_bytes(b"// caf\xe9\n" + drafted.encode())
    result, server, _ = consult(project, [calling(edit("// cafe", "")), "Done."])
    assert not result.problem and "// caf?" in server.prompts[0] and "// caf?" in server.results[0]


def test_wrong_calls_get_their_reasons_and_change_nothing(project):
    forbidden = project.rust.read_text() + 'fn leak() { std::fs::read("x"); }\n'
    wrong = {
        "no tool 'approve'": "approve",
        "no tool 'ask'": ("ask", {"question": "anyone?"}),
        "Invalid JSON": ("edit", '{"edits": ['),
        "widen: Extra inputs": ("check", {"widen": 1e9}),
        "file: Input should be": ("write", {"file": "blend.py", "text": ""}),
        "not in the file": edit("no such line", ""),
        "Not built or kept": ("write", {"text": forbidden}),
        "cannot follow that plan": ("write", {"file": "plan", "text": "tolerance = 9"}),
        "nested too deeply": ("write", {"file": "plan", "text": "a = " + "[" * 1000}),
        "no such block": ("run", {"python": "mixed = left", "block": [99]}),
        "not among the project's": ("read_file", {"path": str(project.root / "tileport.json")}),
    }
    before = [path.read_text() for path in (project.rust, project.plan, project.launches)]
    result, server, files = consult(project, [calling(*wrong.values())] * 9)
    for reason, said in zip(wrong, server.results, strict=False):
        assert reason in said
    assert "failed or repeated" in result.problem and len(server.requests) == 4 and files.proposal is None
    assert [files.rust, files.plan, files.launches] == before
    calls = [call for each in server.requests[-1]["messages"] for call in each.get("tool_calls", ())]
    assert len({call["id"] for call in calls}) == 3 * len(wrong)
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in calls)


def test_the_analyst_cannot_edit(project):
    _, server, files = consult(project, [calling(REMARK), "Done."], "ask", "Why?")
    assert "no tool 'edit'" in server.results[0] and files.proposal is None


def test_a_server_that_refuses_tools_is_asked_without(project):
    refusal = Reply('"auto" tool choice requires --enable-auto-tool-choice', status=400)
    remarked = project.rust.read_text().replace("let mixed", "// By the model.\n        let mixed")
    result, server, _ = consult(project, [refusal, file_reply(remarked)])
    assert ["tools" in body for body in server.requests] == [True, False]
    assert "You have no tools" in server.prompts[1] and result.proposal.passed


def test_a_correction_takes_the_place_of_the_call_that_waits(project):
    steering = Steering(lambda: True, lambda: steering.next_call and steering.say("Leave the sum alone."))
    _, server, files = consult(project, [calling(BREAK), "Very well."], job=Job(steering=steering))
    assert "Not run" in server.results[0] and server.prompts[1].endswith("says: Leave the sum alone.")
    assert files.proposal is None


def test_a_task_that_is_stopped_is_costed_and_set_aside_with_its_edit(project):
    job = Job(lambda event: isinstance(event, TurnTaken) and event.speaker == "result" and job.cancel())
    with pytest.raises(Cancelled):
        consult(project, [replace(calling(BREAK), usage=(7000, 50))], job=job)
    _, _, files = consult(project, [Reply("It adds.", usage=(900, 50))], "ask", "What does it do?")
    assert files.record.usage.tokens == 8000
    assert any("left - right" in turn.diff for turn in files.conversation)


KILLED = """
import sys
from pathlib import Path
from workbench.base.jobs import Job
from workbench.pipeline.model_requests import consult
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace

options = RunOptions(device="cpu", model="openai/scripted", api_base=sys.argv[2])
workspace = Workspace.open(Path(sys.argv[1]), options)
consult(workspace, sys.argv[3], "reprompt", "Add a remark.", "generate", Job())
"""


def test_a_kill_in_mid_loop_loses_nothing_and_the_task_goes_on(project):
    with ModelServer([calling(READ, REMARK), Reply(ending="stall")]) as first:
        command = [sys.executable, "-c", KILLED, project.root, first.api_base, KERNEL]
        with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as child:
            wait_until(lambda: len(first.requests) == 2 or child.poll() is not None, 900)
            child.kill()
    replace_in(project.rust, "pub fn launch<", "// By the engineer, meanwhile.\npub fn launch<")
    result, second, files = consult(project, ["I added it."], resume=True)
    *resumed, news = second.requests[0]["messages"]
    assert resumed == first.requests[1]["messages"] and "+// By the engineer" in news["content"]
    assert "By the model" in files.proposal.rust and "By the engineer" in files.proposal.rust
    assert result.proposal.passed and files.record.usage.steps == 2
    assert files.record.usage.prompt_tokens > 3 * 4000, "the request that the kill cut off counts too"
    assert Journal(files.layout).unfinished() is None
