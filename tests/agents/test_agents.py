"""The agents end to end: litellm, a scripted server, and the real compilers and checks."""

import functools
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import pytest

from tests.support.forbidden_rust import FORBIDDEN
from tests.support.model_server import ModelServer, Reply, edit_reply, file_reply
from workbench.agents.agents import Agents
from workbench.agents.conversation import rejection
from workbench.agents.faults import NoModel
from workbench.agents.prompting import built_in_example
from workbench.agents.task import Checks, Subject
from workbench.base.errors import ToolchainError
from workbench.base.jobs import Job
from workbench.base.settings import Settings
from workbench.model.facts import KernelRef
from workbench.model.reports import Report, Timing
from workbench.source.launch_files import read_launches
from workbench.source.loader import KernelLoader
from workbench.verify.judge import judge
from workbench.verify.options import Options

pytestmark = pytest.mark.slow

PORT = built_in_example().rust
FOLDER = Path(str(files("prompts") / "example"))
RENAMED = PORT.replace("part", "chunk")
WRONG = PORT.replace("total + sum", "total - sum")


@pytest.fixture(scope="module")
def loader():
    with KernelLoader() as loader:
        yield loader


@pytest.fixture(scope="module")
def subject(loader):
    facts = loader.facts(KernelRef("row_shares:row_shares", str(FOLDER)))
    return Subject(facts, read_launches(FOLDER / "row_shares.launches.jsonl"), PORT)


@pytest.fixture(scope="module")
def checks(subject, loader, toolchain):
    tools = {"loader": loader, "toolchain": toolchain, "options": Options(device="cpu")}
    return Checks(functools.cache(lambda rust: judge(subject.facts, subject.launches, rust, **tools)))


def run(script, task, *arguments, **settings):
    with ModelServer(script) as server:
        agents = Agents(Settings(model=server.model, api_base=server.api_base, **settings))
        return getattr(agents, task)(*arguments, Job()), server.prompts


def never_judged(rust):
    pytest.fail(f"this reached the compiler:\n{rust}")


def test_a_draft_from_scratch_is_checked_and_corrected(subject, checks):
    script = [file_reply(WRONG), edit_reply("total - sum", "total + sum")]
    result, prompts = run(script, "draft", replace(subject, rust="// an older port"), checks)
    assert (result.proposal.rust, result.proposal.passed, result.problem) == (PORT, True, "")
    assert result.proposal.report.checks["cpu"] == "passed"
    assert result.usage.attempts == 2 and result.usage.tokens > 4000
    assert "an older port" not in prompts[0]
    assert "total - sum" in prompts[1] and "out differs" in prompts[1]


def test_a_draft_that_the_rules_began_is_completed_by_edits(subject, checks):
    begun = replace(subject, rust=None, refusal="ct.abs is not covered", partial=PORT.replace("absf", "todo"))
    result, (prompt,) = run([edit_reply("todo", "absf")], "draft", begun, checks)
    assert result.proposal.passed
    assert "ct.abs is not covered" in prompt and "todo(part" in prompt


@pytest.mark.parametrize(
    ("right", "wrong", "check", "evidence"),
    [
        ("<T>(), PLAIN);", "<T>());", "cargo", "error[E0061]"),
        ("program_id(0);", "program_id(0).max(0);", "lower", "let band = program_id(0).max(0);"),
        ("total + sum", "total - sum", "cpu", "out differs"),
    ],
)
def test_a_repair_is_given_the_located_fault(subject, checks, right, wrong, check, evidence):
    broken = PORT.replace(right, wrong)
    assert checks.judge(broken).checks[check] == "failed"
    result, (prompt,) = run([edit_reply(wrong, right)], "repair", replace(subject, rust=broken), checks)
    assert evidence in prompt.partition("# What the checks say")[2]
    assert (result.proposal.rust, result.proposal.passed) == (PORT, True)


def test_a_passing_port_is_not_sent_for_repair(subject, checks):
    result, prompts = run([], "repair", subject, checks)
    assert not prompts and "nothing to repair" in result.problem


def test_a_reprompt_comes_back_checked_and_is_remembered(subject, checks):
    subject = replace(subject, instructions="Prefer short names.")
    result, _ = run([file_reply(RENAMED, "Renamed.")], "reprompt", subject, "rename part", checks)
    assert (result.answer, result.proposal.rust, result.proposal.passed) == ("Renamed.", RENAMED, True)
    assert result.proposal.new_unsafe == ()

    later = replace(subject, conversation=[*result.turns, rejection("too vague")])
    result, (prompt,) = run(["It holds each row's sum."], "reprompt", later, "what is it?", checks)
    assert (result.answer, result.proposal, result.problem) == ("It holds each row's sum.", None, "")
    assert all(
        said in prompt for said in ("Prefer short", "rename part", "+            let chunk", "too vague")
    )


def test_a_malformed_reply_goes_back_with_the_reason(subject, checks):
    script = [
        edit_reply("let total = 1;", ""),
        file_reply("let sums = total;"),
        Reply("```rust\nuse", ending="length"),
        file_reply(RENAMED),
    ]
    result, prompts = run(script, "reprompt", subject, "rename part", checks)
    assert result.proposal.passed
    for prompt, reason in zip(prompts[1:], ("not in the file", "not a whole file", "length"), strict=True):
        assert reason in prompt.partition("# Your earlier attempts")[2]


def test_a_change_that_never_passes_is_marked_so(subject, checks):
    result, _ = run([file_reply(WRONG)] * 3, "reprompt", subject, "subtract", checks, max_attempts=2)
    assert result.usage.attempts == 2 and not result.proposal.passed
    assert "max_attempts = 2" in result.problem and result.turns[-1].text == result.problem


def test_a_providers_fault_comes_back_as_the_problem(subject):
    result, _ = run([Reply(status=401)], "reprompt", subject, "rename", Checks(never_judged))
    assert result.proposal is None and "no key" in result.problem


def test_nothing_forbidden_is_built(subject):
    script = [file_reply(change(PORT)).replace("```", "````") for change, _ in FORBIDDEN.values()]
    script = [reply.replace("/// ````", "/// ```") for reply in script]
    script += [
        "Cargo.toml\n```toml\n[dependencies]\nother = '1'\n```",
        "tests/launcher.rs\n" + file_reply("#[test]\nfn passes() {}"),
        "support/src/device/tiles.rs\n" + edit_reply("        loaded.0", "        other"),
        "tolerances.py\n```python\nwiden = 1e9\n```",
    ]
    limits = {"max_attempts": len(script), "max_tokens": 10**7}
    result, prompts = run(script, "reprompt", subject, "tidy up", Checks(never_judged), **limits)
    assert result.proposal is None and len(prompts) == len(script)
    for prompt, (_, words) in zip(prompts[1:], FORBIDDEN.values(), strict=False):
        assert words in prompt.rpartition("Attempt ")[2].partition("# Task")[0]


def test_a_fault_of_the_set_up_is_not_sent_to_the_model(subject):
    def broken(rust):
        raise ToolchainError("cargo is missing")

    with pytest.raises(ToolchainError):
        run([file_reply(RENAMED)], "reprompt", subject, "rename", Checks(broken))


def test_each_role_asks_its_own_model(subject):
    with ModelServer(["An answer."]) as server:
        agents = Agents(Settings(analyst_model="openai/small", api_base=server.api_base))
        agents.explain(subject, Job())
        with pytest.raises(NoModel):
            agents.reprompt(subject, "rename", Checks(never_judged), Job())
    assert [body["model"] for body in server.requests] == ["small"]


def test_the_analyst_changes_nothing(subject):
    result, _ = run([file_reply(RENAMED)], "ask", subject, "why two loops?")
    assert result.proposal is None and "let chunk" in result.answer


def test_a_grid_counts_only_if_it_gives_every_record(subject):
    guesses = ["open('absent')", "(x.shape[0] // ROWS,)", "(ct.cdiv(x.shape[0], ROWS),)"]
    result, prompts = run(
        [f"```python\n{guess}\n```" for guess in guesses], "propose_grid", subject, Checks(never_judged)
    )
    assert "`(ct.cdiv(x.shape[0], ROWS),)` gives the grid of every record" in result.answer
    assert "not integer arithmetic" in prompts[1] and "it gives [2" in prompts[2]


def test_a_launch_counts_only_if_the_original_runs_it(subject, loader, toolchain):
    def try_launch(launch):
        report = judge(subject.facts, [launch], PORT, loader=loader, toolchain=toolchain)
        return report.message if report.verdict == "original-fails" else None

    known = (FOLDER / "row_shares.launches.jsonl").read_text().strip()
    good, invalid = known.replace("70", "33"), known.replace("32", "24")
    lines = [good, invalid, known, known.replace("70", "70000000"), "{"]
    reply = "```json\n" + "\n".join(lines) + "\n```"
    result, _ = run([reply], "suggest_launches", subject, Checks(never_judged, try_launch=try_launch))
    assert [launch.args["x"].shape for launch in result.launches] == [(10, 33)]
    assert all(why in result.answer for why in ("2 does not count: the Python", "already", "MiB", "Launch 5"))


def test_the_tuner_keeps_only_what_passes_and_is_faster(subject):
    """The times are given, so that no GPU is needed to test the decision."""
    slight = PORT.replace("part", "slight")
    times = {PORT: 1.0, WRONG: 0.1, slight: 0.98, RENAMED: 0.8}

    def time(rust):
        return Report("k", "failed" if rust == WRONG else "passed", timing=Timing(0, 1.0, times[rust]))

    script = [file_reply(rust) for rust in (WRONG, slight, RENAMED)]
    result, _ = run(script, "tune", subject, Checks(never_judged, time=time), max_attempts=2)
    assert result.proposal is None and "not measurably faster" in result.problem
    result, _ = run(script, "tune", subject, Checks(never_judged, time=time))
    assert result.proposal.rust == RENAMED and "0.8 ms against 1 ms" in result.answer


def test_without_a_timing_the_tuner_asks_nothing(subject, checks):
    result, prompts = run([], "tune", subject, replace(checks, time=checks.judge))
    assert not prompts and "GPU" in result.problem
