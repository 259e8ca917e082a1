import json
from dataclasses import replace

import pytest

from tests.support.workspaces import KERNEL, ON_CPU, launch_line, replace_in
from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.pipeline import review
from workbench.pipeline.checks import launches_of
from workbench.pipeline.drafting import redraft
from workbench.source.launch_files import parse_launches
from workbench.workspace import records, timeline
from workbench.workspace.history import RULES
from workbench.workspace.store import Outdated
from workbench.workspace.workspace import Workspace


def stale_steps(workspace):
    return {step: found.stale for step, found in workspace.status(KERNEL).steps.items() if found.stale}


def draft_again(workspace):
    workspace.analyse(KERNEL)
    status = workspace.status(KERNEL)
    redraft(workspace.store(KERNEL), status, launches_of(status), Job(), merging=True)
    return workspace.status(KERNEL)


def test_an_approval_goes_stale_with_the_bytes_and_returns_with_them(project, workspace):
    review.approve(workspace, workspace.status(KERNEL))
    assert workspace.status(KERNEL).approved

    replace_in(project.rust, "left + right", "left  + right")
    assert stale_steps(workspace) == dict.fromkeys(("generate", "build", "verify"), "the Rust changed")
    replace_in(project.rust, "left  + right", "left + right")
    assert workspace.status(KERNEL).approved

    project.launches.write_text(launch_line(64))
    assert set(stale_steps(workspace).values()) == {"the launches changed"}
    assert not workspace.status(KERNEL).approved


def test_what_changed_after_it_was_shown_is_not_approved(project, workspace):
    shown = workspace.status(KERNEL)
    replace_in(project.rust, "left + right", "left - right")
    with pytest.raises(Outdated):
        review.approve(workspace, shown)
    assert not workspace.status(KERNEL).snapshot.record.approvals


def test_approving_what_has_not_passed_needs_a_reason(project, workspace):
    replace_in(project.rust, "left + right", "left - right")
    with pytest.raises(BadInput, match="reason"):
        review.approve(workspace, workspace.status(KERNEL))
    review.approve(workspace, workspace.status(KERNEL), reason="the Python has the bug")
    assert workspace.status(KERNEL).steps["verify"].approval.reason == "the Python has the bug"
    assert "the Python has the bug" in timeline.commits(workspace, KERNEL)[0].body


def test_undo_walks_back_through_a_restart_and_a_rewind_can_be_undone(project):
    drafted = project.rust.read_text()
    with Workspace.open(project.root, ON_CPU) as workspace:
        workspace.analyse(KERNEL)
        review.approve(workspace, workspace.status(KERNEL))
        review.save_edit(workspace, KERNEL, "rust", drafted, drafted + "// one\n")
        project.rust.write_text(drafted + "// two\n")
        timeline.undo(workspace, KERNEL)
        assert project.rust.read_text() == drafted + "// one\n"
    with Workspace.open(project.root, ON_CPU) as workspace:
        workspace.analyse(KERNEL)
        timeline.undo(workspace, KERNEL)
        status = workspace.status(KERNEL)
        assert (status.snapshot.rust, status.drafted_by, status.approved) == (drafted, "rules", True)
        assert timeline.undo(workspace, KERNEL).subject == "Approve verify"
        with pytest.raises(BadInput, match="nothing to undo"):
            timeline.undo(workspace, KERNEL)

        second_edit = next(
            each for each in timeline.commits(workspace, KERNEL) if each.subject == "Edit the Rust"
        )
        timeline.rewind(workspace, KERNEL, second_edit)
        assert project.rust.read_text() == drafted + "// two\n"
        timeline.undo(workspace, KERNEL)
        assert project.rust.read_text() == drafted


def test_an_edit_merges_with_a_save_made_meanwhile_unless_they_clash(project, workspace):
    base = project.rust.read_text()
    replace_in(project.rust, "left + right", "right + left")
    review.save_edit(workspace, KERNEL, "rust", base, base + "// mine\n")
    assert project.rust.read_text() == base.replace("left + right", "right + left") + "// mine\n"
    with pytest.raises(Outdated):
        review.save_edit(workspace, KERNEL, "rust", base, base.replace("left + right", "left * right"))


def test_a_new_draft_merges_into_edited_rust_and_a_conflict_waits_for_a_person(own_project):
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        replace_in(own_project.rust, "left + right;", "right + left; // mine")
        replace_in(own_project.sources / "shading.py", "0.5", "0.25")
        status = draft_again(workspace)
        assert "0.25" in status.snapshot.rust and "// mine" in status.snapshot.rust
        assert status.drafted_by == "person"
        mine = status.snapshot.rust.split("\n").index(
            next(each for each in status.snapshot.rust.split("\n") if "// mine" in each)
        )
        assert status.line_map[mine + 1].line == 10

        before = own_project.rust.read_text()
        replace_in(own_project.sources / "blend.py", "left + right", "left * right")
        replace_in(own_project.sources / "shading.py", "0.25", "0.125")
        proposal = draft_again(workspace).snapshot.proposal
        assert own_project.rust.read_text() == before
        [conflict] = proposal.conflicts

        review.accept(workspace, KERNEL, proposal, [1 - conflict])
        assert own_project.rust.read_text() == before.replace("0.25", "0.125")
        assert draft_again(workspace).snapshot.proposal is None


def test_a_deleted_launch_stays_deleted(project, workspace):
    launches = launches_of(workspace.status(KERNEL))
    project.launches.write_text(launch_line(64))
    workspace.add_examples(KERNEL, launches)
    assert project.launches.read_text() == launch_line(64)
    workspace.add_examples(KERNEL, launches, again=True)
    assert launches_of(workspace.status(KERNEL))[1:] == launches


def test_an_approval_does_not_outlive_a_build_that_fails_on_the_same_bytes(workspace):
    review.approve(workspace, workspace.status(KERNEL))
    store = workspace.store(KERNEL)
    failed = replace(store.finding.report, verdict="failed")
    store.keep(replace(store.finding, report=failed, stopped_at="build"))
    assert stale_steps(workspace) == dict.fromkeys(("build", "verify"), "it no longer passes")


def test_undo_passes_over_an_edit_that_was_taken_back_by_hand(project, workspace):
    review.approve(workspace, workspace.status(KERNEL))
    for old, new in (("left + right", "left - right"), ("left - right", "left + right")):
        replace_in(project.rust, old, new)
        workspace.store(KERNEL).notice_edits()
    assert timeline.undo(workspace, KERNEL).subject == "Approve verify"
    assert not workspace.status(KERNEL).approved


def test_a_proposals_verdict_holds_only_for_what_it_was_checked_on(project, workspace):
    status = workspace.status(KERNEL)
    rust = status.snapshot.rust + "// faster\n"
    proposal = records.Proposal("person", "tuner", "Tune", "", rust, verdict="passed", basis=status.basis)
    review.offer(workspace, KERNEL, proposal)
    assert workspace.status(KERNEL).proposal_is_checked
    project.launches.write_text(launch_line(64))
    assert not workspace.status(KERNEL).proposal_is_checked


def test_a_proposed_plan_does_not_replace_one_that_was_edited_since(project, workspace):
    status, store = workspace.status(KERNEL), workspace.store(KERNEL)
    rust = status.snapshot.rust
    proposal = records.Proposal("model", "m", "Replan", rust, rust, plan="# theirs\n", basis=status.basis)
    with store.changing() as now:
        store.save(now, {"proposal": records.dump(proposal)}, "Propose", RULES)
    project.plan.write_text("# mine\n")
    with pytest.raises(BadInput, match="plan has changed"):
        review.accept(workspace, KERNEL, proposal)
    assert project.plan.read_text() == "# mine\n"


@pytest.mark.parametrize("form", ["{}", "[{}]", "\ufeff{}\r\n"])
def test_launches_are_added_once_to_a_file_in_any_form(project, workspace, form):
    launches = parse_launches(launch_line() + launch_line(64), "given")
    project.launches.write_text(form.format(json.dumps(json.loads(launch_line()), indent=2)))
    workspace.add_examples(KERNEL, launches, again=True)
    assert launches_of(workspace.status(KERNEL)) == launches


def test_a_deleted_launch_file_is_filled_again(project, workspace):
    launches = launches_of(workspace.status(KERNEL))
    project.launches.unlink()
    workspace.add_examples(KERNEL, launches)
    assert launches_of(workspace.status(KERNEL)) == launches


def test_a_conversation_is_read_as_it_was_stored_unless_newer_or_damaged(workspace):
    store, turn = workspace.store(KERNEL), {"speaker": "model", "text": "Hello.", "diff": ""}
    path = store.layout.path("conversation")
    path.write_text(json.dumps({"version": 1, "turns": [turn]}))
    assert [vars(each) for each in store.read().conversation] == [turn]
    for version, turns, words in ((2, [], "newer"), (1, [{}], "damaged")):
        path.write_text(json.dumps({"version": version, "turns": turns}))
        with pytest.raises(BadInput, match=words):
            _ = store.read().conversation
