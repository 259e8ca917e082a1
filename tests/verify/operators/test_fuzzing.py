"""The search on the Rust finds what lies behind a tie of several numbers, and only the Python decides."""

import pytest

from workbench.base.jobs import Job
from workbench.model.operators import KernelUse
from workbench.toolchain.operators import building, recording
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.operators import examination
from workbench.verify.options import Options

pytestmark = pytest.mark.slow
EDGE = "> 16", ">= 16"


@pytest.mark.parametrize("has_draft", [True, False])
def test_a_mistake_behind_a_tie_and_three_conditions_fails(operators, has_draft):
    report = operators.judge("heads", *EDGE, draft=operators.rust("heads") if has_draft else None)
    assert report.verdict == "failed" and "is 128 in the Rust and 16 in the Python" in report.message
    args = report.witness["args"]
    assert args["x"]["shape"] == [16, (args["queries"] + 2) * args["size"]]


def test_a_right_port_passes_beside_a_wrong_draft(operators):
    report = operators.judge(
        "heads", draft=operators.rust("heads", "{ 16 }", "{ 32 }"), options=Options(quick=True)
    )
    assert (report.verdict, report.warnings) == ("passed", ())


def test_a_port_with_a_warning_still_tells_what_it_compares(operators):
    rust = operators.rust("heads", "    let out", "    let unused = 1;\n    let out")
    kernels = {"wrappers:wide_kernel": KernelUse("WIDE", True)}
    build = building.build(rust, kernels, False, Toolchain().cache, Job())
    assert [(each.severity, each.rust_line) for each in build.diagnostics] == [("warning", 8)]
    request = recording.Request("0 float32 0 2 3 60 2 60 1 0 4 2 8", (9, 0), 132, 0, (), (), 1, 10)
    [sketch] = recording.sketch(build, [recording.line_of(request)], Job())
    [(watch, *numbers)] = sketch.pairs
    assert (sketch.ending, build.watches[watch].line, numbers) == ("raised", 5, [60, 64])


@pytest.fixture
def judge_edit(operators, monkeypatch):
    """With few random calls, since these finds must not need luck."""
    monkeypatch.setattr(examination, "_FUZZING_AN_EDIT", (600, 24))
    draft, options = operators.rust("pieces"), Options(quick=True)
    return lambda *edits: operators.judge("pieces", *edits, draft=draft, options=options)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("zeros_like(x)", "zeros(x.shape(), x.dtype())", "strides"),
        ("16)? {", "16)?.into_iter().take(256) {", "fill_kernel"),
        ("in extras", "in extras.iter().take(32)", "the Rust has ended"),
        ("extra, &gain, &gain", "extra, &gain, &(gain as f32 as f64)", "`SHIFT` of fill_kernel"),
    ],
    ids=["a layout behind a NaN", "a count of rounds", "a count of items", "a narrowed constant"],
)
def test_a_mistake_in_an_edit_fails(judge_edit, old, new, said):
    report = judge_edit(old, new)
    assert report.verdict == "failed" and said in report.message


def test_a_narrowed_float_passes_and_a_count_beyond_the_limit_warns(judge_edit):
    narrowed = "extra, &gain", "extra, &(gain as f32 as f64)"
    report = judge_edit(*narrowed, "in extras", "in extras.iter().take(5000)")
    assert report.verdict == "passed", report.message
    assert any("the literal 5000" in each for each in report.warnings)
