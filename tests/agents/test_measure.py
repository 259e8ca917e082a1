"""`tileport measure` and `tileport port --drafter model`, as commands against a scripted server."""

import json
import sys

import pytest

from tests.support.model_server import ModelServer, edit_reply, file_reply
from workbench.agents.trial_scores import sample_specimens
from workbench.agents.trials import REQUESTS, repair_trials
from workbench.base.jobs import Job
from workbench.cli import main
from workbench.source.loader import KernelLoader


@pytest.fixture(scope="module")
def specimen(toolchain):
    with KernelLoader() as loader:
        yield sample_specimens(loader, ["vector_add:*"], Job())[0]


@pytest.fixture
def tileport(monkeypatch, capsys):
    def run(*arguments, script=None):
        with ModelServer(script or ()) as server, pytest.raises(SystemExit) as ended:
            model = ["--model", server.model, "--api-base", server.api_base] if script else []
            monkeypatch.setattr(sys, "argv", ["tileport", *map(str, arguments), *model, "--json"])
            monkeypatch.setattr(main.signal, "signal", lambda *_: None)
            main.main()
        return ended.value.code, json.loads(capsys.readouterr().out)

    return run


def test_only_a_change_that_passes_and_does_what_was_asked_counts(specimen, tileport, monkeypatch):
    monkeypatch.setenv("TILEPORT_MAX_ATTEMPTS", "2")
    rust = specimen.subject.rust
    script = ["No idea.", file_reply(rust), "No idea.", "None at all.", file_reply(f"// a remark\n{rust}")]
    counts = ["--drafts", 1, "--repairs", 1, "--reprompts", 1]
    status, output = tileport("measure", "--kernel", "vector_add:*", *counts, script=script)
    assert status == 1
    assert [(trial["kind"], trial["passed"], trial["attempts"]) for trial in output["trials"]] == [
        ("draft", True, 2),
        ("repair", False, 2),
        ("reprompt", False, 1),
    ]
    assert "not what was asked" in output["trials"][2]["problem"]
    assert output["scores"]["draft"]["tokens"] > 4000 and output["scores"]["draft"]["cost"] is None


def test_measuring_without_a_model_says_how_to_set_one(tileport):
    status, output = tileport("measure")
    assert status == 2 and "--model" in output["problems"][0]


def test_faults_are_planted_for_each_kind_of_check(specimen):
    reports = [trial.subject.report for trial in repair_trials([specimen], 4, seed=0)]
    failed = {check for report in reports for check, state in report.checks.items() if state == "failed"}
    assert failed == {"cargo", "lower", "cpu"}


def test_a_request_is_not_carried_out_by_a_comment(specimen):
    remarks = "".join(f"// {request.text} occupancy = 3\n" for request in REQUESTS)
    assert not any(request.is_carried_out(specimen.subject.rust + remarks) for request in REQUESTS)


def test_a_failed_draft_never_replaces_a_passing_port(specimen, tileport, monkeypatch, tmp_path):
    monkeypatch.setenv("TILEPORT_MAX_ATTEMPTS", "2")
    monkeypatch.setenv("TILEPORT_API_KEY", key := "sk-test-0123456789abcdefghij")
    port = ["port", "--samples", "--kernel", "vector_add:*", "--device", "cpu", "--out", tmp_path / "ports"]
    _, before = tileport(*port)
    file = tmp_path / "ports" / before["kernels"][0]["rust"]
    rust = file.read_text()
    script = [file_reply(rust.replace("program_id(0)", "0i32"), f"Your key is {key}."), edit_reply("?", "")]
    _, after = tileport(*port, "--drafter", "model", script=script)
    (kernel,) = after["kernels"]
    assert file.read_text() == rust
    assert (kernel["verdict"], kernel["drafted_by"]) == ("passed", "rules") and kernel["tokens"] > 0
    stored = b"".join(path.read_bytes() for path in (tmp_path / "ports").rglob("*") if path.is_file())
    assert b"Your key is [hidden]" in stored and key.encode() not in stored
