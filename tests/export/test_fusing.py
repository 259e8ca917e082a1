"""An operator that launches a kernel of its own in the place of two of the Python's."""

import shutil
from pathlib import Path

import pytest

from benchmarks.hard_tasks.scoring import score
from benchmarks.hard_tasks.tasks import ON_CPU, TASKS, edited
from tests.export.engines import build, notes_of
from workbench.agents import guard
from workbench.base.jobs import Job
from workbench.pipeline import review
from workbench.pipeline.checks import Depth, examples_of, judge_rust
from workbench.pipeline.exporting import export_crate
from workbench.pipeline.outside_agents import OutsideCall, serve
from workbench.session.batch import Batch
from workbench.verify.operators.pairing import paired_steps
from workbench.workspace.workspace import Workspace

TASK = TASKS["gating"]
BIAS = "load_checked(gate_bias, [column], shape![64], PLAIN)"
LANES = "(splat(column * 64, shape![64]) + arange::<64>())"
LAST = "splat(gate_bias.shape()[0] - 1, shape![64])"
# It reads the bias by offsets, as if its elements lay side by side.
UNIT_STRIDE = [
    (BIAS, f"unsafe {{ gather(at_offsets(gate_bias, min_tile({LANES}, {LAST})), 0.0f32, PLAIN) }}"),
    ("gpu.launch(grid,", "unsafe { gpu.launch_unsafe(grid,"),
    ("&out, &limit])?;", "&out, &limit]) }?;"),
]
MISTAKES = {
    "a missed tail": ([("ceil_div(half, 64)?", "(half / 64).max(1)")], "the result differs"),
    "a stride taken as 1": (UNIT_STRIDE, "interleaved=True"),
    "a dropped step": ([(f"+ reshape({BIAS}, shape![1, 64])", "")], "call 0: the result differs"),
    "a refused layout": (
        [("let launch = ", 'require_unit_stride("gates", gates, 1)?;\n        let launch = ')],
        "`biased_gate` refuses its launch",
    ),
    "a lost refusal": ([("width % 2 != 0 || ", "")], "the Python raises ValueError"),
    "a result in another layout": (
        [("gpu.empty([rows, half], x.dtype())?", "gpu.empty([half, rows], x.dtype())?.t()?")],
        "strides [1, 8] in the Rust",
    ),
}


@pytest.fixture(scope="module")
def folder(toolchain, tmp_path_factory):
    TASK.set_up(folder := tmp_path_factory.mktemp("fusing"))
    return folder


@pytest.fixture(scope="module")
def judge(folder):
    with Workspace.open(shutil.copytree(folder / "ports", folder / "copy"), ON_CPU) as workspace:
        status = workspace.analysed(TASK.unit, Job())
        yield lambda rust: judge_rust(workspace, status, examples_of(status), Depth(), Job(), rust)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_fusion_fails_with_a_witness(judge, mistake):
    edits, said = MISTAKES[mistake]
    report = judge(edited(TASK.solution, edits))
    assert (report.verdict, said in report.message, bool(report.witness)) == ("failed", True, True), (
        report.message
    )


def test_an_agent_fuses_and_the_approved_kernel_is_exported_with_its_cubins(folder, toolchain, noting):
    with Workspace.open(folder / "ports", ON_CPU) as workspace:

        def use(tool, **arguments):
            return serve(workspace, OutsideCall("Pair", "one", tool, TASK.unit, arguments), Job()).text

        guide = use("guide", fusing=True)
        assert all(part in guide for part in ("# The safe form", "def add_bias", "pub fn add_bias"))
        assert "private" in use("look_up", words=["names_a_piece"], fusing=True)
        assert "pub const WHOLE: i32 = -1;" in use("look_up", words=["WHOLE"], fusing=True)
        use("write", text=TASK.solution)
        assert "`biased_gate` not proved, but run on numbers in" in use("check")
        assert "verdict passed" in use("propose", summary="Fuse the two")
    found = score(TASK, folder)
    assert (found.is_solved, found.evidence, found.note) == (True, "tested", "launches 2 to 1")
    crate = folder / "my_kernels"
    with Workspace.open(folder / "ports", ON_CPU) as workspace:
        review.accept(workspace, TASK.unit, workspace.analysed(TASK.unit, Job()).snapshot.proposal)
        assert Batch(workspace).check().exit_status == 0
        for name in (*workspace.kernels(), TASK.unit):
            review.approve(workspace, workspace.status(name))
        selection, _, warnings = export_crate(
            workspace, (), crate, Job(), archs=(), unapproved=False, with_data=False
        )
    assert (selection.left, warnings) == ({}, [])
    report = (crate / "kernels/gating_biased_glu_biased_gate/REPORT.md").read_text()
    assert "approved. It is **tested**" in report and "No Python kernel" in report
    built = build(toolchain, crate, {"fused": Path(__file__).parent / "programs/fused.rs"})
    assert isinstance(built, Path), built
    [launch] = notes_of(built / "fused", noting)["ragged"]
    assert "grid 5 2 1" in launch


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("let launch = ", "std::process::exit(0); let launch = "),
        ("    #[cutile::module]", "    mod other;\n    #[cutile::module]"),
        ("mod biased_gate", '#[path = "/"]\n// A remark.\nmod biased_gate'),
        ("let half = ", "let _ = cutile::core::program_id(0); let half = "),
    ],
)
def test_the_kernel_and_the_host_code_each_keep_to_their_own_lists(old, new):
    assert not guard.operator_refusals(TASK.solution)
    assert guard.operator_refusals(edited(TASK.solution, [(old, new)]))


@pytest.mark.parametrize(
    ("python", "rust", "pairs"),
    [
        ("abcd", "a*d", [(0, 0), (3, 2)]),
        ("abcabc", "*c*c", [(2, 1), (5, 3)]),
        ("abc", "ab", [(0, 0), (1, 1), (2, None)]),
        ("a?b", "*", [(1, None), (2, None)]),
        ("ab?cd", "*?*", [(2, 1)]),
    ],
)
def test_an_own_kernel_stands_for_launches_and_for_no_wait(python, rust, pairs):
    def events(letters):
        kernels = ("<own>:fused" if each == "*" else each for each in letters)
        return [{"op": "read"} if each == "?" else {"op": "launch", "kernel": each} for each in kernels]

    assert paired_steps(events(python), events(rust)) == pairs
