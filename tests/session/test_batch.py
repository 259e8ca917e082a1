import subprocess
from dataclasses import replace

import pytest

from tests.support.model_server import ModelServer, file_reply
from tests.support.workspaces import BLEND, KERNEL, ON_CPU, launch_line, port, replace_in
from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.pipeline import drafting
from workbench.pipeline.checks import launches_of
from workbench.session import approving, batch
from workbench.source.launch_files import parse_launches
from workbench.workspace import timeline
from workbench.workspace.workspace import Workspace


def files_of(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file() and path.name != "lock"}


def test_an_unchanged_port_in_a_moved_workspace_does_no_work(project):
    before, events = files_of(project.root), []
    outcome = port(project.root, listener=lambda kernel, event: kernel and events.append(event))
    [entry] = [status.to_json() for status in outcome.statuses]
    assert (entry["verdict"], entry["drafted_by"], entry["approved"]) == ("passed", "rules", False)
    assert project.root / entry["rust"] == project.rust
    assert {event.check for event in events} == {"analyse", "generate"}
    assert files_of(project.root) == before
    assert (project.rust.parents[1] / "tests/launcher.rs").exists()


def test_check_judges_the_rust_on_disk_and_port_keeps_it(project):
    replace_in(project.rust, "left + right", "left - right")
    edited = project.rust.read_text()
    with Workspace.open(project.root, ON_CPU) as workspace:
        assert "Run `tileport check`" in approving.approve(workspace).left[KERNEL]
        [status] = batch.Batch(workspace).check().statuses
        assert (status.verdict, status.drafted_by) == ("failed", "person")
        assert approving.approve(workspace).exit_status == 1
    assert port(project.root).exit_status == 1
    assert project.rust.read_text() == edited


def test_stand_in_launches_that_pass_are_not_kept(project, workspace, tmp_path):
    (tmp_path / "other.jsonl").write_text(launch_line() * 2 + launch_line(kernel="blend:blned"))
    outcome = batch.Batch(workspace, launch_files=[tmp_path / "other.jsonl"]).check()
    assert len(outcome.statuses[0].report.launches) == 2
    assert "blend:blned" in outcome.warnings[0]
    assert project.launches.read_text().count("\n") == len(workspace.status(KERNEL).report.launches) == 1


def test_new_launches_redraft_an_untouched_port_and_only_propose_for_an_edited_one(project, workspace):
    drafted = project.rust.read_text()

    def add(dtype):
        workspace.add_examples(KERNEL, parse_launches(launch_line().replace("float32", dtype), "new"))
        status = workspace.status(KERNEL)
        drafting.redraft(workspace.store(KERNEL), status, launches_of(status), Job(), merging=False)
        return workspace.status(KERNEL)

    assert add("float64").drafted_by == "rules"
    assert project.rust.read_text() != drafted
    timeline.undo(workspace, KERNEL)
    assert project.rust.read_text() == drafted

    project.rust.write_text(drafted + "// mine\n")
    proposal = add("float64").snapshot.proposal
    assert project.rust.read_text() == drafted + "// mine\n"
    assert "f64" in proposal.rust and proposal.rust.endswith("// mine\n")


def test_real_launches_replace_the_guesses_that_nobody_has_corrected(project, workspace):
    project.launches.write_text("")
    guesses = parse_launches(launch_line(48) + launch_line(80), "guesses")
    workspace.add_examples(KERNEL, [replace(each, guessed=True) for each in guesses])
    project.launches.write_text(project.launches.read_text().replace("[80]", "[79]"))
    workspace.add_examples(KERNEL, parse_launches(launch_line(64), "captured"))
    kept = parse_launches(project.launches.read_text(), "kept")
    assert [launch.args["a"].shape for launch in kept] == [(79,), (64,)]


def test_a_faulty_plan_is_bad_input_with_its_file_and_loses_nothing(project):
    drafted = project.rust.read_text()
    project.plan.write_text("name = [\n")
    outcome = port(project.root)
    assert outcome.exit_status == 2
    assert outcome.problems[0].place.file == str(project.plan)
    assert (project.rust.read_text(), project.plan.read_text()) == (drafted, "name = [\n")


def test_a_crash_or_a_broken_file_stops_no_other_kernel(project, tmp_path, monkeypatch):
    (tmp_path / "more.py").write_text(BLEND.replace("from shading import darken", "darken = abs"))
    (tmp_path / "broken.py").write_text("import cuda.tile as ct\n@ct.kernel\ndef (")
    rules = drafting.run_rules
    monkeypatch.setattr(
        drafting, "run_rules", lambda facts, *more: rules(facts, *more) if facts.kernel == KERNEL else 1 / 0
    )

    outcome = port(project.root, tmp_path / "broken.py", tmp_path / "more.py", project.sources / "blend.py")

    passed, crashed = outcome.statuses
    assert (passed.verdict, crashed.verdict, crashed.rust) == ("passed", "unchecked", None)
    assert "ZeroDivisionError" in crashed.message
    assert outcome.exit_status == 2 and "broken.py:3" in str(outcome.problems[0])


def test_a_record_from_a_newer_tileport_is_refused_and_kept(project):
    [record] = project.root.glob(".tileport/kernels/*/record.json")
    replace_in(record, '"version": 1', '"version": 9')
    outcome = port(project.root)
    assert outcome.exit_status == 2 and "newer tileport" in outcome.statuses[0].message
    assert '"version": 9' in record.read_text()


@pytest.mark.parametrize(
    ("pattern", "text"),
    [("tileport.json", None), ("tileport.json", '{"vers'), (".tileport/kernels/*/record.json", "")],
)
def test_a_lost_or_damaged_file_comes_with_the_command_that_restores_it(project, pattern, text):
    root = project.root.rename(project.root.with_name("my pörts"))
    [path] = root.glob(pattern)
    before = path.read_text()
    path.unlink() if text is None else path.write_text(text)
    with pytest.raises(BadInput) as raised, Workspace.open(root, ON_CPU) as workspace:
        workspace.status(KERNEL)
    subprocess.run(raised.value.next_step.partition(": ")[2], shell=True, check=True)
    assert path.read_text() == before


def test_a_deleted_source_is_not_read_from_the_project_that_this_one_is_a_copy_of(own_project):
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        workspace.analyse(KERNEL)
        (own_project.sources / "blend.py").unlink()
        with pytest.raises(BadInput, match="blend is no longer here"):
            workspace.analyse(KERNEL)


def test_a_removed_kernel_leaves_only_its_history(project, workspace):
    edited = project.rust.read_text() + "// mine\n"
    project.rust.write_text(edited)
    workspace.remove(KERNEL)
    assert workspace.kernels() == [] and not (project.root / "kernels").exists()

    batch.Batch(workspace).port([str(project.sources / "blend.py")])
    kept = next(each for each in timeline.commits(workspace, KERNEL) if "as they were left" in each.subject)
    timeline.rewind(workspace, KERNEL, kept)
    assert project.rust.read_text() == edited


def test_a_model_drafts_on_request_and_is_credited(project):
    written = project.rust.read_text() + "// by the model\n"
    with pytest.raises(BadInput, match="needs a model"):
        port(project.root, options=replace(ON_CPU, drafter="model"))
    with ModelServer([file_reply(written)]) as server:
        options = replace(ON_CPU, drafter="model", model=server.model, api_base=server.api_base)
        [first], [second] = (port(project.root, options=options).statuses for _ in range(2))
    assert len(server.requests) == 1
    assert (second.verdict, second.drafted_by, project.rust.read_text()) == ("passed", "model", written)
    assert second.to_json()["tokens"] == first.to_json()["tokens"] > 0


def test_a_model_repairs_a_draft_that_fails(project, monkeypatch):
    right, rules = project.rust.read_text(), drafting.run_rules
    project.rust.unlink()
    wrong = right.replace("left + right", "left - right")
    monkeypatch.setattr(drafting, "run_rules", lambda *given: replace(rules(*given), rust=wrong))
    with ModelServer([file_reply(right)]) as server:
        [status] = port(
            project.root, options=replace(ON_CPU, model=server.model, api_base=server.api_base)
        ).statuses
    assert (status.verdict, status.drafted_by, project.rust.read_text()) == ("passed", "model", right)
    assert "differs" in server.prompts[0]
