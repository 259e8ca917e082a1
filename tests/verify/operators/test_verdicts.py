from pathlib import Path

import pytest
from pydantic import TypeAdapter

from workbench.base.errors import Place
from workbench.model.reports import Report
from workbench.toolchain import glue
from workbench.toolchain.operators import recording
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.operators.interpreting import Launcher
from workbench.verify.operators.joining import lacking
from workbench.verify.operators.render import render_operator_report
from workbench.verify.options import Options

pytestmark = pytest.mark.slow
WRAPPERS = Path(__file__).with_name("wrappers.py")
GIVEN_ONLY, TRACES_ONLY = Options(quick=True, derive=False), Options(quick=True)
START = "    let mut out"


def line_of(text, part):
    (number,) = [number for number, line in enumerate(text.split("\n"), 1) if part in line]
    return number


def place_of(part):
    return Place(str(WRAPPERS), line_of(WRAPPERS.read_text(), part))


def call(**args):
    usual = {"x": {"dtype": "float32", "shape": [4, 8]}, "weight": {"dtype": "float32", "shape": [8]}}
    return {"operator": "wrappers:scale_rows", "args": usual | args}


@pytest.mark.parametrize("name", ["scale_rows", "project"])
def test_a_right_port_passes_on_every_line_and_on_numbers(operators, name):
    report = operators.judge(name)
    assert (report.verdict, report.not_run, report.not_ported, report.warnings) == ("passed", (), (), ())
    assert report.safe and report.evidence == "tested" and not report.diagnostics
    assert "run to the end on numbers" in report.claim
    assert {each.launch.kernel for each in report.made} >= set(glue.KERNELS.values())


def test_lists_dictionaries_and_keywords_go_in_and_a_struct_comes_out(operators):
    report = operators.judge("configured")
    assert report.verdict == "passed", render_operator_report(report)
    assert "no glue" in report.claim


def test_glue_that_computes_wrongly_fails_on_numbers(operators, monkeypatch, tmp_path):
    def run(launcher, event, memory):
        is_sum = event["kernel"] == glue.KERNELS["reduce"]
        return real(launcher, {**event, "args": [*event["args"][:-1], 2]} if is_sum else event, memory)

    real, toolchain = Launcher.run, Toolchain()
    monkeypatch.setattr(Launcher, "run", run)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    report = operators.judge("scale_rows", toolchain=toolchain)
    assert (report.verdict, report.mismatch.array) == ("failed", "the result[1]")
    assert float(report.mismatch.expected) == pytest.approx(2 * float(report.mismatch.actual), rel=1e-3)


def test_a_difference_names_its_cause_on_both_sides_and_can_be_stored(operators):
    edit = "0.5 + bias", "0.25 + bias"
    report, rust = (
        operators.judge("scale_rows", *edit, options=TRACES_ONLY),
        operators.rust("scale_rows", *edit),
    )
    difference = report.difference
    assert (difference.python_place, difference.rust_line) == (
        place_of("* 0.5 + bias"),
        line_of(rust, "0.25"),
    )
    assert difference.python_rows[difference.python_at].text.startswith("returns")
    assert any("launch scale_kernel(" in row.text for row in difference.rust_rows)
    text = render_operator_report(report, rust, {str(WRAPPERS): WRAPPERS.read_text()})
    assert "out.float() * 0.5 + bias" in text and "* 0.25 + bias" in text
    adapter = TypeAdapter(Report)
    assert adapter.validate_json(adapter.dump_json(report)).difference == difference


def test_the_witness_is_small_and_fails_again(operators):
    edit = "])?.contiguous(gpu)?", "])?"
    witness = operators.judge("scale_rows", *edit, options=TRACES_ONLY).witness
    rows, width = witness["args"]["x"]["shape"]
    assert rows * width <= 64
    again = operators.judge("scale_rows", *edit, calls=[witness], options=GIVEN_ONLY)
    assert [each.verdict for each in again.launches] == ["failed"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("let _: i64 = eps;", "mismatched types"),
        ('let _ = std::fs::read("x");', "`std::fs::read` is outside"),
        ("let _ = x.storage();", "for a device's own code"),
        ("static CALLS: i64 = 0;", "`static` is not allowed"),
    ],
)
def test_rust_that_is_not_built_has_its_line(operators, line, said):
    edit = START, f"{line}\n{START}"
    report = operators.judge("scale_rows", *edit)
    assert (report.verdict, report.checks["cargo"]) == ("failed", "failed")
    assert report.message.startswith(f"Rust line {line_of(operators.rust('scale_rows', *edit), line)}: ")
    assert said in report.message


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("    eps: f64,", "    eps: f64,\n    _beta: f64,", "no parameter for `_beta`"),
        ("eps: f64", "eps: f32", "`eps` has the type `f32`"),
        ("fn next_power_of_2", "pub fn next_power_of_2", "needs one `pub fn`"),
    ],
)
def test_a_signature_that_does_not_fit_is_explained(operators, old, new, said):
    assert said in operators.judge("scale_rows", old, new).message


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("let _ = width * i64::MAX;", "panics: attempt to multiply with overflow"),
        ("while width > 0 { gpu.zeros([1], Dtype::F32)?; }", "goes on far longer than the Python"),
        ("rows.view([7])?;", "fails: the shape [7] does not fit"),
        ("while width > 0 {}", "does not return"),
    ],
)
def test_an_error_a_panic_or_an_endless_run_is_a_result(operators, monkeypatch, line, said):
    monkeypatch.setattr(recording, "_SECONDS", 0.5)
    edit = START, f"{line}\n{START}"
    report = operators.judge("scale_rows", *edit)
    assert report.verdict == "failed" and said in report.message
    if "return" not in said:
        assert report.difference.rust_line == line_of(operators.rust("scale_rows", *edit), line)


def test_a_branch_that_is_not_ported_is_a_gap_until_a_call_takes_it(operators):
    edit = "    if let Some", '    if bias.is_some() { return Err(not_ported("a bias")); }\n    if let Some'
    report = operators.judge("scale_rows", *edit, options=TRACES_ONLY)
    assert (report.verdict, report.not_ported) == ("passed", (place_of("* 0.5 + bias"),))
    assert "has not ported a bias" in report.warnings[0]
    calls = [call(), call(bias={"dtype": "float32", "shape": [8]})]
    report = operators.judge("scale_rows", *edit, calls=calls)
    assert (report.verdict, [each.verdict for each in report.launches]) == (
        "unsupported",
        ["passed", "unsupported"],
    )


def test_a_parameter_that_was_always_none_may_be_left_out(operators):
    edit = "    bias: Option<&DynTensor>,\n", "", "Some(bias) = bias", "Some(bias) = None::<&DynTensor>"
    report = operators.judge("scale_rows", *edit, options=TRACES_ONLY)
    assert (report.verdict, report.not_run) == ("passed", (place_of("* 0.5 + bias"),))
    assert report.warnings == (
        "the Rust has no parameter for `bias`, and takes it as None",
        f"no call ran wrappers.py:{report.not_run[0].line}, so the Rust for that is unchecked",
    )


@pytest.mark.parametrize(
    ("calls", "verdict", "said"),
    [
        ([], "unchecked", "has no call"),
        ([call(mode=3)], "unsupported", "`mode` is 3, which the Rust's `&str` cannot hold"),
        ([call(mode="other")], "original-fails", "raises on every given call"),
        ([call(), call(weight={"dtype": "float32", "shape": []})], "passed", "nothing could compare call 1"),
    ],
)
def test_given_calls_that_compare_nothing(operators, calls, verdict, said):
    report = operators.judge("scale_rows", calls=calls, options=GIVEN_ONLY)
    assert report.verdict == verdict and said in report.message


def test_a_python_that_keeps_state_is_unsupported(operators):
    report = operators.judge("counting")
    assert report.verdict == "unsupported" and "keeps state" in report.message
    assert "wrappers.py:94" in report.message


def test_nothing_is_traced_again_when_nothing_has_changed(operators, monkeypatch):
    first = operators.judge("scale_rows", options=TRACES_ONLY)
    monkeypatch.setattr(operators.tools["tracer"], "trace", None)
    assert operators.judge("scale_rows", options=TRACES_ONLY).claim == first.claim
    assert (
        operators.judge("scale_rows", START, f"    // A comment.\n{START}", options=TRACES_ONLY).claim
        == first.claim
    )


def test_exploring_finds_a_small_launch_of_a_kernel_that_no_call_reached(operators):
    found = operators.explore("scale_rows")
    given, drawn = found.made
    assert found.kernels == ["wrappers:scale_kernel", "wrappers:wide_kernel"]
    assert (given.call, given.launch.kernel, given.launch.args["totals"].fill.constant) == (
        0,
        "wrappers:scale_kernel",
        0,
    )
    assert (drawn.call, drawn.launch.kernel, drawn.launch.guessed) == (None, "wrappers:wide_kernel", True)
    rows, width = drawn.launch.args["x"].shape
    assert width > 4096 and rows <= 16
    assert lacking(found.launches, [given.launch]) == [drawn.launch]


def test_a_supplied_function_fails_where_the_python_s_did(operators):
    shapes = {"x": [4, 8], "matrix": [9, 16], "weight": [16], "keep": [4]}
    args = {name: {"dtype": "float32", "shape": shape} for name, shape in shapes.items()}
    report = operators.judge("project", calls=[{"operator": "wrappers:Project.backward", "args": args}])
    assert report.verdict == "original-fails", render_operator_report(report)
