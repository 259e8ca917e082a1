"""An operator as a unit of a workspace, through the commands themselves."""

import json
import re

import pytest

from tests.support.commands import clone_of, files_under, git, tileport
from tests.support.model_server import ModelServer, file_reply
from tests.support.operator_workspaces import BLOCKS, MIXING, OPERATOR, call_line, copy_with_operator
from tests.support.workspaces import KERNEL, ON_CPU, replace_in
from workbench.workspace import timeline
from workbench.workspace.workspace import Workspace

UNPORTABLE = "    cp.fft.fft(a)\n    out = cp.empty_like(a)\n"


@pytest.fixture
def project(toolchain, tmp_path_factory, tmp_path):
    return copy_with_operator(tmp_path_factory, tmp_path)


@pytest.fixture
def only_found(project):
    """The kernel is approved, and its wrapper has no call and is not in the workspace yet."""
    assert tileport("remove", project.root, "--operator", "mix")[1]["removed_operators"] == [OPERATOR]
    (project.sources / "mixing.launches.jsonl").unlink()
    assert tileport("approve", project.root)[0] == 0
    return project


def port(project, *more):
    return tileport("port", project.sources, "--out", project.root, *more)


def names(answer):
    return [each["kernel"] for each in answer["kernels"]], [each["operator"] for each in answer["operators"]]


def kernel_files(project):
    return project.rust.read_text(), project.plan.read_text(), project.launches.read_text()


def test_the_json_has_operators_beside_kernels_unless_an_option_narrows(project):
    status, answer = port(project)
    [operator] = answer["operators"]
    assert (status, operator["verdict"], operator["safe"], operator["drafted_by"]) == (
        0,
        "passed",
        True,
        "rules",
    )
    assert (operator["rust"], operator["kernels"]) == ("operators/mixing_mix.rs", [KERNEL])
    assert [(call["index"], call["verdict"]) for call in operator["calls"]] == [(0, "passed")]
    assert names(port(project, "--kernel", "blend")[1]) == ([KERNEL], [])
    assert names(tileport("port", "--out", project.root, "--operator", "mix")[1]) == ([KERNEL], [OPERATOR])
    status, answer = tileport("check", project.root, "--operator", "other")
    assert status == 2 and "No operator in this workspace matches other" in answer["problems"][0]


def test_a_wrong_edit_fails_with_a_witness_that_is_kept_and_can_be_undone(project):
    replace_in(project.operator_rust, BLOCKS, "max(floor_div(a.size(0)?, 16)?, 1)")
    status, answer = tileport("check", project.root)
    [operator] = answer["operators"]
    assert (status, operator["verdict"], operator["drafted_by"]) == (1, "failed", "person")
    assert "grid" in operator["message"] and answer["kernels"][0]["verdict"] == "passed"
    assert json.loads(project.calls.read_text().splitlines()[-1]) == operator["witness"]
    assert tileport("approve", project.root)[1]["left_operators"][0]["operator"] == OPERATOR
    with Workspace.open(project.root, ON_CPU) as workspace:
        assert timeline.undo(workspace, OPERATOR).subject == "Edit the Rust"
    assert BLOCKS in project.operator_rust.read_text()


def test_its_verdict_and_its_approval_rest_on_its_kernel(project, tmp_path_factory):
    assert tileport("approve", project.root, "--operator", "mix")[1]["approved_operators"] == [OPERATOR]
    clone = clone_of(project, tmp_path_factory.mktemp("clone"))
    assert not any(
        str(project.root.parent) in (clone.root / path).read_text()
        for path in git(clone.root, "ls-files").split()
    )
    clone.rust.write_text(clone.rust.read_text() + "// A remark.\n")
    status, answer = tileport("check", clone.root, "--approved")
    assert (status, answer["operators"][0]["verdict"], answer["operators"][0]["approved"]) == (
        1,
        "passed",
        False,
    )
    assert tileport("approve", clone.root, "--kernel", "blend")[0] == 0
    assert tileport("check", clone.root, "--approved")[0] == 0

    replace_in(clone.rust, "left + right", "left - right")
    [operator] = tileport("check", clone.root)[1]["operators"]
    assert operator["verdict"] == "failed"
    assert re.search(rf"{KERNEL} \(.*\.py:\d+\) has the verdict failed", operator["message"])


def test_a_changed_wrapper_is_offered_as_a_merge_and_leaves_the_kernel_approved(project):
    project.operator_rust.write_text(edited := project.operator_rust.read_text() + "// Mine.\n")
    assert (
        tileport("check", project.root, "--operator", "mix")[0] == tileport("approve", project.root)[0] == 0
    )
    replace_in(project.wrapper, "of one length", "of the same length")
    status, answer = port(project)
    assert (status, answer["kernels"][0]["approved"], answer["operators"][0]["approved"]) == (1, True, False)
    with Workspace.open(project.root, ON_CPU) as workspace:
        merged = workspace.status(OPERATOR).snapshot.proposal.rust
    assert (
        project.operator_rust.read_text() == edited
        and "of the same length" in merged
        and "// Mine." in merged
    )


def test_a_launch_that_the_kernel_refuses_joins_it_once_and_only_when_drafting(project):
    before = kernel_files(project)
    project.calls.write_text(
        call_line() + call_line(size=64) + call_line("float64") + call_line("float64", 64)
    )
    status, answer = tileport("check", project.root)
    assert (status, answer["operators"][0]["verdict"], kernel_files(project)) == (1, "unsupported", before)
    assert f"launcher of {KERNEL} refuses" in answer["operators"][0]["message"]

    status, answer = port(project)
    assert (status, len(answer["kernels"][0]["launches"])) == (0, 2)
    project.launches.write_text(before[2])
    assert port(project)[1]["operators"][0]["verdict"] == "unsupported" and kernel_files(project) == before


def test_a_wrapper_alone_brings_its_kernel_and_the_glue(project, tmp_path):
    replace_in(project.wrapper, "cp.empty_like(a)", "cp.zeros_like(a)")
    status, answer = tileport("port", project.wrapper, "--out", root := tmp_path / "new")
    assert (status, names(answer)) == (0, ([KERNEL, "tileport_glue:copy_kernel"], [OPERATOR]))
    assert answer["operators"][0]["kernels"] == names(answer)[0]
    assert json.loads((root / "tileport.json").read_text())["kernels"][1]["source"] == ["glue"]


def test_a_found_wrapper_that_does_not_port_fails_nothing_unless_it_is_named(only_found):
    project, before = only_found, kernel_files(only_found)
    replace_in(project.wrapper, "    out = cp.empty_like(a)\n", UNPORTABLE)
    status, answer = port(project)
    [operator] = answer["operators"]
    assert (status, answer["problems"], operator["verdict"], kernel_files(project)) == (
        0,
        [],
        "unsupported",
        before,
    )
    assert f"fft ({project.wrapper}:9)" in operator["message"]
    assert tileport("approve", project.root)[0] == tileport("check", project.root, "--approved")[0] == 0
    assert tileport("port", "--out", project.root, "--operator", "mix")[0] == 1
    assert tileport("remove", project.root, "--kernel", "blend")[1]["removed_operators"] == [OPERATOR]
    assert not files_under(project.root / "calls")


def test_a_found_wrapper_needs_no_approval_but_one_that_it_has_counts_until_it_is_withdrawn(only_found):
    project = only_found
    status, answer = port(project)
    assert (status, answer["operators"][0]["verdict"], answer["kernels"][0]["approved"]) == (
        0,
        "passed",
        True,
    )
    assert tileport("check", project.root, "--approved")[0] == tileport("approve", project.root)[0] == 0
    project.wrapper.write_text(MIXING.replace("    out = cp.empty_like(a)\n", UNPORTABLE))
    assert tileport("check", project.root, "--approved")[0] == 1
    status, answer = port(project)
    assert status == 0 and "approval is withdrawn" in answer["operators"][0]["warnings"][0]
    assert tileport("approve", project.root)[0] == 0


def test_a_model_is_taught_the_runtime_and_held_to_the_guard(project):
    right = project.operator_rust.read_text()
    forbidden = right.replace(BLOCKS, "std::process::id() as i64")
    with ModelServer([file_reply(forbidden), file_reply(right + "// By the model.\n")]) as server:
        model = ["--drafter", "model", "--model", server.model, "--api-base", server.api_base]
        project.rust.write_text(project.rust.read_text() + "// Not the model's to draft.\n")
        status, answer = port(project, *model)
    assert (status, answer["operators"][0]["drafted_by"]) == (0, "model")
    first, second = server.prompts
    assert (
        "fn empty_like(&self, model: &DynTensor)" in first
        and "`BLEND_BLEND` is `blend:blend(a, b, out)`" in first
    )
    assert "fn from_storage" not in first and "`std::process::id` is outside" in second
