import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.operator_workspaces import OPERATOR, copy_with_operator
from tests.support.workspaces import KERNEL, ON_CPU, port, replace_in
from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.model.plans import Wording, plan_text
from workbench.pipeline import plan_steps, review
from workbench.pipeline.steps import Run, advance
from workbench.workspace import timeline
from workbench.workspace.approved_python import python_changes
from workbench.workspace.history import Author, person
from workbench.workspace.plan.overview import overview, overview_text
from workbench.workspace.plan.steps import steps_of
from workbench.workspace.store import Outdated
from workbench.workspace.workspace import Workspace

MODEL = Author("model", "some-model")


def plan(workspace, name=KERNEL):
    workspace.analyse(name)
    return {step.key: step for step in steps_of(workspace.status(name))}


def reviews(workspace):
    return {key: step.review for key, step in plan(workspace).items() if step.review != "open"}


def python_of(step):
    return " ".join(Path(place.file).read_text().split("\n")[place.line - 1] for place in step.python)


def test_the_rules_write_numbered_steps_with_choices_risks_and_lines_on_both_sides(workspace, project):
    steps = plan(workspace)
    assert [(step.number, step.title) for step in steps.values()] == [
        (1, "Take the arguments"),
        (2, "Find each block's share of the work"),
        (3, "Read `a` and `b`"),
        (4, "Compute `mixed` and `squared`"),
        (5, "Write `out` in safe Rust"),
        (6, "Leave the grid to the caller"),
        (7, "Check the Rust against the Python"),
    ]
    assert {step.progress for step in steps.values()} == {"checked"}
    rust = project.rust.read_text().split("\n")
    assert "tile * 0.5" in python_of(steps["compute"]) and "ct.load" not in python_of(steps["compute"])
    assert all("load_at" in rust[line - 1] for line in steps["read"].rust) and steps["read"].rust
    form = steps["write"].choices[0]
    assert (form.setting, "no two blocks" in form.why) == ("form", True)
    assert "No GPU has run it." in steps["check"].risks
    assert str(project.root.parent) not in plan_text(steps.values())


def test_a_refused_kernel_has_a_plan_that_shows_where_the_rules_stop(toolchain, own_project):
    source = own_project.sources / "blend.py"
    replace_in(source, "mixed = left + right", "mixed = left + ct.sum(right.reshape((2, 2, 2, 2, 1, 1, 1)))")
    port(root := own_project.root.with_name("fresh"), source)
    with Workspace.open(root, ON_CPU) as workspace:
        steps = plan(workspace)
    assert (steps["read"].progress, steps["compute"].progress) == ("to do", "failing")
    assert "rank 7" in steps["compute"].risks[0] and steps["write"].title == "Write `out`"


def test_a_steps_approval_outlasts_moved_lines_but_not_a_change_of_its_own(own_project):
    source = own_project.sources / "blend.py"
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        steps, shown = plan(workspace), workspace.status(KERNEL)
        for key in ("read", "compute"):
            plan_steps.approve(workspace, shown, steps[key])
        replace_in(source, "@ct.kernel", "# A remark.\n@ct.kernel")
        replace_in(source, "mixed * mixed", "mixed * left")
        assert reviews(workspace) == {"read": "approved", "compute": "stale"}
        with pytest.raises(Outdated):
            plan_steps.approve(workspace, shown, steps["compute"])
        assert not workspace.status(KERNEL).steps["plan"].approved


def test_a_model_extends_and_revises_but_hides_nothing_and_overrules_nobody(workspace):
    review.approve(workspace, workspace.status(KERNEL))
    assert (
        plan_steps.add(workspace, KERNEL, MODEL, Wording("Fuse it", "In one go."), after=3, lines=[10]) == 4
    )
    plan_steps.revise(workspace, KERNEL, MODEL, 6, Wording(what="Write twice.", risks=("It is slower.",)))
    steps = plan(workspace)
    added, write = steps["added-1"], steps["write"]
    assert (added.number, added.progress, added.review, bool(added.rust)) == (4, "to do", "open", True)
    assert (write.what, write.review, write.choices[0].setting) == ("Write twice.", "open", "form")
    assert steps["read"].review == "approved" and workspace.status(KERNEL).approved
    plan_steps.finish(workspace, KERNEL, MODEL, 4)
    assert plan(workspace)["added-1"].progress == "done"
    plan_steps.revise(workspace, KERNEL, MODEL, 6, Wording(choices=("It is literal now.",)))
    assert [each.text for each in plan(workspace)["write"].choices] == ["It is literal now."]

    plan_steps.skip(workspace, KERNEL, plan(workspace)["added-1"])
    plan_steps.revise(workspace, KERNEL, person(), 3, Wording("Mine"))
    for refused in [
        lambda: plan_steps.revise(workspace, KERNEL, MODEL, 4, Wording("After all")),
        lambda: plan_steps.withdraw(workspace, KERNEL, MODEL, 4),
        lambda: plan_steps.revise(workspace, KERNEL, MODEL, 3, Wording("Not yours")),
        lambda: plan_steps.withdraw(workspace, KERNEL, MODEL, 3),
        lambda: plan_steps.finish(workspace, KERNEL, MODEL, 8),
        lambda: plan_steps.revise(workspace, KERNEL, MODEL, 0, Wording("None")),
        lambda: plan_steps.add(workspace, KERNEL, MODEL, Wording("Long", "x" * 5000)),
        lambda: plan_steps.add(workspace, KERNEL, MODEL, Wording("Far"), lines=[999]),
        lambda: plan_steps.skip(workspace, KERNEL, steps["check"]),
    ]:
        with pytest.raises(BadInput):
            refused()
    review.approve(workspace, workspace.status(KERNEL), "plan")
    assert reviews(workspace) == dict.fromkeys(steps, "approved") | {"added-1": "skipped"}


def test_a_model_cannot_withdraw_an_approved_step_by_revising_it_first(workspace):
    number = plan_steps.add(workspace, KERNEL, MODEL, Wording("Fuse it"))
    plan_steps.approve(workspace, workspace.status(KERNEL), plan(workspace)["added-1"])
    plan_steps.revise(workspace, KERNEL, MODEL, number, Wording("Or not"))
    with pytest.raises(BadInput, match="so it stays"):
        plan_steps.withdraw(workspace, KERNEL, MODEL, number)


def test_an_edit_of_a_step_is_kept_undone_and_withdrawn(workspace):
    def text():
        return plan_steps.editable_text(plan(workspace)["read"], workspace.status(KERNEL).snapshot)

    before, mine = text(), "\ufeffRead once\r\n\r\nShare one load.\r\nrisk: It may spill.\r\n"
    assert review.save_text(workspace, KERNEL, "step:read", before, mine)
    step = plan(workspace)["read"]
    assert (step.title, step.what, step.risks) == ("Read once", "Share one load.", ("It may spill.",))
    assert not review.save_text(workspace, KERNEL, "step:read", before, "From an older text")
    assert review.save_text(workspace, KERNEL, "step:read", text(), "") and text() == before
    timeline.undo(workspace, KERNEL)
    assert plan(workspace)["read"] == step


def test_skipping_the_grid_takes_launch_auto_out_until_it_is_taken_up(workspace, project):
    def skipped():
        plan_steps.skip(workspace, KERNEL, plan(workspace)["grid"])
        assert advance(workspace, KERNEL, Run(draft=True), Job()).status.verdict == "passed"
        return plan(workspace)["grid"].review, "launch_auto" in project.rust.read_text()

    replace_in(project.plan, "grid = []", 'grid = ["cdiv(a.shape[0], 16)"]')
    advance(workspace, KERNEL, Run(draft=True), Job())
    assert (skipped(), skipped()) == (("skipped", False), ("open", True))


def test_a_draft_without_remarks_has_steps_that_point_to_the_settings(workspace):
    status = workspace.status(KERNEL)
    draft = json.loads(status.snapshot.texts["draft"])
    del draft["remarks"]
    steps = steps_of(replace(status, snapshot=status.snapshot.changed({"draft": json.dumps(draft)})))
    assert len(steps) == 7 and "earlier tileport" in steps[0].choices[0].text


def test_a_stale_approval_has_the_python_that_it_was_about(own_project):
    helper = own_project.sources / "shading.py"
    helper.write_text("HALF = 0.5\n\n\ndef darken(tile):\n    return tile * HALF\n")
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        workspace.analyse(KERNEL)
        review.approve(workspace, workspace.status(KERNEL), "analyse")
        assert python_changes(workspace.status(KERNEL)) == []
        helper.write_text("HALF = 0.25\n\n\ndef darken(tile):\n    return tile / HALF\n")
        workspace.analyse(KERNEL)
        code, values = python_changes(workspace.status(KERNEL))
    assert (code.title, code.old.split("\n")[4]) == ("darken in shading.py", "    return tile * HALF")
    assert (values.old, values.new) == ("HALF = 0.5\n", "HALF = 0.25\n")


def test_an_operator_has_a_plan_and_waits_for_its_kernel_in_the_overview(
    toolchain, tmp_path_factory, tmp_path
):
    with Workspace.open(copy_with_operator(tmp_path_factory, tmp_path).root, ON_CPU) as workspace:
        steps = plan(workspace, OPERATOR)
        assert list(steps) == ["arguments", "refuse", "sizes", "arrays", "launch", "check"]
        assert steps["launch"].title == "Launch `blend` in safe Rust" and steps["launch"].rust
        assert "`a: &DynTensor`" in steps["arguments"].choices[0].text
        assert "raise" in python_of(steps["refuse"]) and "empty_like" in steps["arrays"].what

        def statuses():
            return [workspace.status(name) for name in (OPERATOR, KERNEL)]

        kernel, operator = overview(statuses())
        assert (kernel.phase, kernel.blocks) == ("To review", (OPERATOR,))
        assert (operator.phase, operator.waits_for) == ("Waiting", (KERNEL,))
        assert f"Blocks: {OPERATOR}" in overview_text(statuses())
        review.approve(workspace, workspace.status(KERNEL))
        assert [(task.name, task.phase) for task in overview(statuses())] == [
            (OPERATOR, "To review"),
            (KERNEL, "Approved"),
        ]
