import pytest

from tests.support.workspaces import KERNEL, ON_CPU, launch_line, replace_in
from workbench.errors import BadInput
from workbench.jobs import Job
from workbench.workspace import review, timeline
from workbench.workspace.drafting import redraft
from workbench.workspace.judging import launches_of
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
    workspace.add_launches(KERNEL, launches)
    assert project.launches.read_text() == launch_line(64)
    workspace.add_launches(KERNEL, launches, again=True)
    assert launches_of(workspace.status(KERNEL))[1:] == launches
