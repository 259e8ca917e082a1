"""Tuned settings in the plan, and in drafted, edited and hand-written Rust, through the real compilers."""

import tomllib
from dataclasses import replace

import pytest

from tests.support.ports import ADD, add
from tests.support.workspaces import KERNEL, copy_of_ported, replace_in
from workbench.base.errors import BadInput, Unsupported
from workbench.base.jobs import Job
from workbench.model.launches import map_arrays
from workbench.pipeline import review
from workbench.pipeline.checks import launches_of
from workbench.pipeline.drafting import redraft, run_rules
from workbench.pipeline.tuning_changes import can_tune_accesses, tuned_change
from workbench.runner.tuning.candidates import Candidate, Tiling
from workbench.runner.tuning.stencil import Hints
from workbench.tileir.reader import read_entry
from workbench.translate.rust.tuned_launcher import with_branch
from workbench.translate.tuned_settings import TunedBranch
from workbench.workspace.workspace import Workspace

LAUNCH = replace(add(), hints={"occupancy": 2})
USUAL = {"dtypes": {"a": LAUNCH.args["a"].dtype}, "values": {"TILE": LAUNCH.args["TILE"]}}
ALL = Hints(occupancy=4, latency=3, store_tma=False)


def tuned(rust, arch, when=(), **settings):
    branch = TunedBranch(when={"arch": arch, **USUAL, **dict(when)}, **settings)
    return with_branch(rust, list(LAUNCH.args), branch)


@pytest.fixture
def project(toolchain, tmp_path_factory, tmp_path):
    return copy_of_ported(tmp_path_factory, tmp_path)


@pytest.fixture
def workspace(project):
    with Workspace.open(project.root) as opened:
        opened.analyse(KERNEL)
        yield opened


def accept(workspace, hints, arch="sm_90", grid=None):
    status = workspace.status(KERNEL)
    (launch,) = launches_of(status)
    change = tuned_change(status, launch, Candidate(Tiling(grid or launch.grid), hints), arch, "a card.")
    review.offer(workspace, KERNEL, change)
    review.accept(workspace, KERNEL, change)
    return workspace.status(KERNEL)


def drafted(workspace, form=None):
    status = workspace.status(KERNEL)
    redraft(workspace.store(KERNEL), status, launches_of(status), Job(), merging=not form, form=form)
    return workspace.status(KERNEL)


def test_each_architecture_gets_its_own_settings_and_other_launches_keep_theirs(toolchain):
    tile, (length,) = LAUNCH.args["TILE"] // 2, LAUNCH.args["out"].shape
    grid, very = (-(-length // tile), 1, 1), {"grid": LAUNCH.grid, "shapes": {"out": [length]}}
    rust = ADD.replace("    tile: i32", "    mut tile: i32").replace("let same_", "tile *= 1; let same_")
    rust = tuned(rust, "sm_90", very, grid=grid, sizes={"TILE": tile}, occupancy=8)
    other = map_arrays(LAUNCH, lambda spec: replace(spec, shape=(length - 1,)))
    build = toolchain.build(tuned(rust, "sm_100", occupancy=4), [LAUNCH, other])
    assert build.ok and build.safe and not build.diagnostics

    def planned(arch):
        programs = toolchain.lower(build, arch)
        return [
            (each.grid, read_entry(each.bytecode, each.symbol).hints[arch]["occupancy"]) for each in programs
        ]

    assert planned("sm_90") == [(grid, 8), (LAUNCH.grid, 2)]
    assert planned("sm_100") == [(LAUNCH.grid, 4)] * 2
    assert planned("sm_80") == [(LAUNCH.grid, 2)] * 2


def test_tuning_again_replaces_the_earlier_branch():
    assert tuned(tuned(ADD, "sm_90", occupancy=4), "sm_90", num_ctas=2) == tuned(ADD, "sm_90", num_ctas=2)


def test_settings_survive_a_redraft_and_freeze_nothing_else(workspace):
    accept(workspace, Hints(occupancy=2))
    accept(workspace, Hints(num_ctas=2), "sm_100", grid=(4, 1, 1))
    status = accept(workspace, ALL)
    assert status.follows_its_inputs and drafted(workspace).snapshot.texts == status.snapshot.texts
    table = tomllib.loads(status.snapshot.plan)["tuned"]
    assert [each["when"]["arch"] for each in table["branches"]] == ["sm_100", "sm_90"]

    files = drafted(workspace, "literal").snapshot
    assert (files.author_of("plan"), files.author_of("rust"), files.proposal) == ("rules", "rules", None)
    assert tomllib.loads(files.plan)["tuned"] == table and "unsafe fn launch_untuned" in files.rust
    expected = {".latency::<3>()": 2, ".allow_tma(false)": 1, ".occupancy(": 1, "((4, 1, 1), a, b, out)": 1}
    assert {text: files.rust.count(text) for text in expected} == expected
    build = workspace.toolchain.build(files.rust, launches_of(status))
    assert build.ok and not build.diagnostics


def test_edits_of_the_rust_and_the_plan_are_kept(project, workspace):
    project.plan.write_text(f"# Mine.\n{project.plan.read_text()}")
    drafted(workspace)
    replace_in(project.rust, "left + right", "right + left")
    project.rust.write_bytes(b"\xef\xbb\xbf" + project.rust.read_bytes().replace(b"\n", b"\r\n"))
    assert can_tune_accesses(workspace.status(KERNEL))
    accept(workspace, Hints(latency=7))
    status = accept(workspace, ALL)
    rust, plan = status.snapshot.rust, status.snapshot.plan
    assert "right + left" in rust and rust.count(".latency::<3>()") == 2 and rust.count("runs_on") == 1
    assert rust.startswith("\ufeff") and rust.count("\n") == rust.count("\r\n")
    assert plan.startswith("# Mine.") and status.snapshot.author_of("plan") == "person"
    assert status.follows_its_inputs and drafted(workspace).snapshot.texts == status.snapshot.texts


def test_a_branch_that_only_the_rust_has_is_kept(project, workspace):
    branch = TunedBranch(when={"arch": "sm_80"}, occupancy=6)
    project.rust.write_text(with_branch(project.rust.read_text(), ["a", "b", "out"], branch))
    accept(workspace, ALL)
    rust = drafted(workspace).snapshot.rust
    assert ".occupancy(6)" in rust and ".occupancy(4)" in rust and rust.count("fn launch_untuned") == 1


def test_hand_written_rust_takes_a_branch_but_no_latency(project, workspace):
    project.rust.write_text(ADD.replace("    tile: i32,\n", ""))
    assert not can_tune_accesses(workspace.status(KERNEL))
    with pytest.raises(Unsupported, match="by hand"):
        accept(workspace, ALL)
    files = accept(workspace, Hints(occupancy=4)).snapshot
    assert "load_tile" in files.rust and ".occupancy(4)" in files.rust and "occupancy = 4" in files.plan


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[tuned]\nlatency = 11", "plan.toml:2: `tuned.latency`"),
        ("[[tuned.branches]]\nwhen.arch = 'sm_90\")'", "tuned.branches.0.when.arch"),
        ("[[tuned.branches]]\nwhen.arch = 'sm_90'\nsizes = { TILE = 8 }", "sm_90 has `TILE`"),
    ],
)
def test_a_faulty_table_is_named(workspace, table, message):
    status = workspace.status(KERNEL)
    with pytest.raises(BadInput, match=message):
        run_rules(status.facts, launches_of(status), table)
