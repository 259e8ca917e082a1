"""What may be approved and exported once something has changed, through the commands themselves."""

import json
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.commands import clone_of, files_under, git, tileport
from tests.support.workspaces import KERNEL, ON_CPU, Project, launch_line, replace_in
from workbench.base.errors import BadInput
from workbench.model.reports import LaunchReport
from workbench.pipeline import review
from workbench.pipeline.checks import is_current
from workbench.pipeline.failures import keep_failure
from workbench.source.launch_files import parse_launches
from workbench.workspace import timeline
from workbench.workspace.store import Outdated
from workbench.workspace.workspace import Workspace

# Made by tileport 0.1.0: `port`, an edit of the Rust, `check` and `approve`, without the generated files.
STORED_BY_0_1 = Path(__file__).with_name("stored_by_0.1.tar.xz")


def export(project, *flags):
    """Why the kernel was left out; None if it was exported."""
    crate = project.root.with_name("crate")
    before = files_under(crate)
    status, answer = tileport("export", project.root, "-o", crate, *flags)
    if status == 0:
        return None
    assert (status, answer["exported"], files_under(crate)) == (1, [], before)
    return answer["left"][0]["message"]


@pytest.fixture
def approved(own_project):
    assert tileport("approve", own_project.root)[0] == 0
    return own_project


@pytest.fixture
def released(toolchain, tmp_path):
    with tarfile.open(STORED_BY_0_1) as archive:
        archive.extractall(tmp_path / "first", filter="data")
    return Project(tmp_path / "first/ports", tmp_path / "first/sources")


def test_a_value_from_anywhere_is_loaded_afresh(own_project, tmp_path_factory):
    gain = tmp_path_factory.mktemp("outside") / "gain.txt"
    gain.write_text("0.5")
    shading = own_project.sources / "shading.py"
    shading.write_text(
        f"GAIN = float(open({str(gain)!r}).read())\n" + shading.read_text().replace("0.5", "GAIN")
    )
    assert tileport("port", "--out", own_project.root)[0] == tileport("approve", own_project.root)[0] == 0
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        workspace.analyse(KERNEL)
        gain.write_text("0.25")
        with pytest.raises(Outdated, match="source changed"):
            review.approve_afresh(workspace, [workspace.status(KERNEL)])
    assert "source changed" in export(own_project)
    assert tileport("check", own_project.root)[1]["kernels"][0]["verdict"] == "failed"


def test_comments_and_docstrings_leave_the_port_approved_and_its_lines_linked(approved):
    rust = approved.rust.read_text()
    replace_in(approved.sources / "blend.py", "out):\n", 'out):\n    """Blends.\n\n    At length."""\n')
    replace_in(approved.sources / "shading.py", "def darken", "# A remark.\nUNUSED = 1\ndef darken")
    assert tileport("port", "--out", approved.root)[1]["kernels"][0]["approved"]
    assert (export(approved), approved.rust.read_text()) == (None, rust)
    with Workspace.open(approved.root, ON_CPU) as workspace:
        workspace.analyse(KERNEL)
        line = next(number for number, text in enumerate(rust.split("\n"), 1) if "left + right" in text)
        place = workspace.status(KERNEL).line_map[line]
    assert "left + right" in Path(place.file).read_text().split("\n")[place.line - 1]

    replace_in(approved.sources / "shading.py", "0.5", "0.25")
    assert "source changed" in export(approved) and "source changed" in export(approved, "--unapproved")


HOST = """

def run(a, b, out):
    ct.launch(0, (ct.cdiv(a.shape[0], 16),), blend, (a, b, out))
"""


def test_a_change_of_the_host_code_must_reach_launch_auto(own_project):
    source = own_project.sources / "blend.py"
    source.write_text(source.read_text() + HOST)
    assert tileport("port", "--out", own_project.root)[0] == tileport("approve", own_project.root)[0] == 0
    replace_in(source, "    ct.launch", "    # A remark.\n    ct.launch")
    assert tileport("check", own_project.root, "--approved")[0] == 0
    replace_in(source, "# A remark.", "assert a.shape[0] <= 4096")
    assert tileport("check", own_project.root, "--approved")[0] == 1
    assert "no longer follows the host code" in export(own_project)
    assert not tileport("port", "--out", own_project.root)[1]["kernels"][0]["approved"]
    assert "4096" in own_project.rust.read_text()


def test_a_plan_that_changed_must_reach_the_rust_and_be_approved(approved):
    replace_in(approved.plan, 'form = "auto"', 'form = "literal"')
    status, answer = tileport("check", approved.root, "--approved")
    assert (status, answer["kernels"][0]["verdict"], answer["kernels"][0]["approved"]) == (1, "passed", False)
    assert "tileport port" in export(approved) == tileport("approve", approved.root)[1]["left"][0]["message"]


def test_an_upstream_change_that_no_launch_shows_must_be_merged(approved):
    replace_in(approved.rust, "mixed * mixed", "(mixed) * mixed")
    replace_in(approved.sources / "blend.py", "mixed * mixed", "ct.abs(mixed * mixed)")
    assert tileport("check", approved.root)[0] == 0
    assert "tileport port" in tileport("approve", approved.root)[1]["left"][0]["message"]
    assert tileport("port", "--out", approved.root)[0] == 0
    assert "merge" in tileport("approve", approved.root)[1]["left"][0]["message"]
    assert "merge" in export(approved, "--unapproved")
    with Workspace.open(approved.root, ON_CPU) as workspace:
        workspace.analyse(KERNEL)
        status = workspace.status(KERNEL)
        with pytest.raises(BadInput, match="merge"):
            review.approve(workspace, status, reason="in a hurry")
        review.reject(workspace, KERNEL, status.snapshot.proposal)
    assert tileport("approve", approved.root)[0] == 0
    assert export(approved) is None


def test_a_failing_launch_stays_with_its_kernel_until_it_is_removed(own_project, tmp_path):
    stored = own_project.launches.read_text()
    replace_in(own_project.rust, "left + right", "left - right")
    (tmp_path / "other.jsonl").write_text(
        launch_line(64).replace('{"version', '{"source": "/a/b.py", "version')
    )
    for _ in range(2):
        assert tileport("check", own_project.root, "--launches", tmp_path / "other.jsonl")[0] == 1
    kept = own_project.launches.read_text()
    assert parse_launches(kept, "kept") == parse_launches(stored + launch_line(64), "expected")
    assert "/a/b.py" not in kept


@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
def test_a_witness_is_kept_and_disturbs_neither_the_draft_nor_the_approval(own_project, ending):
    given = launch_line().strip() + ending
    own_project.launches.write_bytes(given.encode())
    assert tileport("port", "--out", own_project.root)[0] == tileport("approve", own_project.root)[0] == 0
    right = own_project.rust.read_text()
    replace_in(
        own_project.rust, "left + right", "left + max_tile(right, splat(literal::<T>(-20.0), shape![16]))"
    )
    (first,), (second,) = (tileport("check", own_project.root)[1]["kernels"] for _ in range(2))
    assert [each["verdict"] for each in first["launches"]] == ["passed"] and first["verdict"] == "failed"
    assert [each["verdict"] for each in second["launches"]] == ["passed", "failed"]
    kept = own_project.launches.read_bytes().decode()
    assert (
        kept.startswith(given)
        and json.loads(kept.removeprefix(given)) == first["witness"] == second["witness"]
    )

    own_project.rust.write_text(right)
    status, answer = tileport("check", own_project.root, "--approved")
    assert (status, answer["kernels"][0]["witness"]) == (0, None)
    assert tileport("port", "--out", own_project.root)[0] == 0 and own_project.rust.read_text() == right
    assert own_project.launches.read_bytes().decode() == kept


def test_a_port_may_decline_a_kept_witness(own_project):
    right = own_project.rust.read_text()
    replace_in(own_project.rust, "left + right", "if program_id(0) > 100 { left } else { left + right }")
    assert tileport("check", own_project.root)[1]["kernels"][0]["witness"]["grid"][0] > 100
    own_project.rust.write_text(right)
    replace_in(
        own_project.rust,
        "    Launch::new(",
        '    require(grid.0 < 100, "too many blocks")?;\n    Launch::new(',
    )
    (kernel,) = tileport("check", own_project.root)[1]["kernels"]
    assert (kernel["verdict"], kernel["message"], kernel["launches"][1]["verdict"]) == (
        "passed",
        "",
        "unsupported",
    )


def test_a_guess_that_has_failed_outlives_real_launches(own_project, tmp_path):
    own_project.launches.write_text("")
    (guess,) = parse_launches(launch_line(), "guess")
    replace_in(own_project.rust, "left + right", "left - right")
    (tmp_path / "same.jsonl").write_text(launch_line())
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        workspace.add_examples(KERNEL, [replace(guess, guessed=True)], again=True)
    assert tileport("check", own_project.root, "--launches", tmp_path / "same.jsonl")[0] == 1
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        workspace.add_examples(KERNEL, parse_launches(launch_line(64), "captured"))
    assert guess in parse_launches(own_project.launches.read_text(), "kept")


def test_no_verdict_is_reused_for_a_kernel_that_reads_an_unknown_object(own_project):
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        facts, status = workspace.analyse(KERNEL), workspace.status(KERNEL)
        assert is_current(workspace, status, status.finding)
        shading = own_project.sources / "shading.py"
        shading.write_text("MODES = {'a'}\n" + shading.read_text().replace("0.5", "len(MODES)"))
        assert workspace.analyse(KERNEL).reads_unknown_objects
        unknown = replace(status, facts=replace(facts, reads_unknown_objects=True))
        assert not is_current(workspace, unknown, status.finding)


@pytest.mark.parametrize("check", ["gpu", "cpu"])
def test_a_failure_that_the_stored_launches_do_not_repeat_stands_in_a_clone(
    approved, tmp_path_factory, check
):
    with Workspace.open(approved.root, ON_CPU) as workspace:
        workspace.analyse(KERNEL)
        status = workspace.status(KERNEL)
        message, checks = f"{approved.sources}/blend.py:9: out differs", {**status.checks, "gpu": "failed"}
        failed = replace(status.report, verdict="failed", message=message, checks=checks)
        stand_ins = parse_launches(launch_line(64), "stand-ins")
        keep_failure(
            workspace.store(KERNEL), status, stand_ins, replace(failed, derived=(LaunchReport(0, "failed"),))
        )
    clone = clone_of(approved, tmp_path_factory.mktemp("clone"))
    clone.rust.write_text((rust := clone.rust.read_text()) + "// A remark changes nothing.\n")
    assert "check failed: blend.py:9: out differs" in export(clone, "--unapproved")
    assert tileport("check", clone.root)[0] == tileport("approve", clone.root)[0] == 1
    clone.rust.write_text(rust)
    clone.launches.write_text(clone.launches.read_text().split("\n")[0] + "\n")
    assert tileport("check", clone.root, "--approved")[0] == 0


def test_a_clone_holds_no_path_of_the_machine_and_its_gate_changes_nothing(approved, tmp_path_factory):
    clone = clone_of(approved, tmp_path_factory.mktemp("clone"))
    for path in git(clone.root, "ls-files").split():
        text = (clone.root / path).read_bytes()
        assert bytes(tmp_path_factory.getbasetemp()) not in text and bytes(Path.home()) + b"/" not in text, (
            path
        )
    assert tileport("check", clone.root, "--approved")[0] == 0
    assert git(clone.root, "status", "--porcelain") == ""
    assert tileport("remove", clone.root, "--kernel", KERNEL)[0] == 0
    assert tileport("port", clone.sources / "blend.py", "--out", clone.root)[0] == 0
    assert tileport("check", clone.root, "--approved")[0] == 1


@pytest.mark.parametrize("by_git", [True, False])
def test_a_copy_of_the_project_never_reads_the_first_ones_source(approved, tmp_path_factory, by_git):
    assert tileport("port", approved.sources / "blend.py", "--out", approved.root)[0] == 0
    folder = tmp_path_factory.mktemp("copy")
    clone_of(approved, folder) if by_git else shutil.copytree(
        approved.root.parent, folder, dirs_exist_ok=True
    )
    (folder / "sources/blend.py").rename(folder / "sources/renamed.py")
    assert "blend is no longer here" in export(Project(folder / "ports", folder / "sources"))


def test_a_workspace_of_version_0_1_keeps_its_edit_approval_and_history(released):
    tracked = {path: data for path, data in files_under(released.root).items() if "history" not in path.parts}
    status, answer = tileport("check", released.root, "--approved")
    assert (status, answer["kernels"][0]["drafted_by"]) == (0, "person")
    assert all(path.read_bytes() == data for path, data in tracked.items())

    assert tileport("port", "--out", released.root)[0] == 0
    replace_in(released.sources / "blend.py", "# Squaring", "# Now: squaring")
    assert export(released) is None
    assert "right + left" in (released.root.with_name("crate") / "src/blend.rs").read_text()
    assert "/srv/" not in (released.root / "tileport.json").read_text()
    with Workspace.open(released.root, ON_CPU) as workspace:
        assert {"Edit the Rust", "Approve verify"} <= {
            each.subject for each in timeline.commits(workspace, KERNEL)
        }


def test_an_approval_of_version_0_1_is_stale_for_other_code(released):
    replace_in(released.sources / "shading.py", "(1, 2)", "(1, 3)")
    assert "Its approval is stale: the source changed" in export(released)
