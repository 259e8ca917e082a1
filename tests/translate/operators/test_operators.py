"""The rules' drafts of operators, held against real torch by the real check."""

import dataclasses
import re
from pathlib import Path

import pytest

from workbench.base.errors import Unsupported
from workbench.base.jobs import Job
from workbench.export.number_classes import exact_classes
from workbench.model.calls import Search
from workbench.model.experiments import Experiment
from workbench.model.facts import KernelRef
from workbench.model.operators import KernelUse
from workbench.source.call_records import call_from_json
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer
from workbench.translate.operators.translator import translate_operator
from workbench.verify.operators.judge import judge_operator
from workbench.verify.operators.study import Study
from workbench.verify.options import Options

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("torch_wrappers.py")
SCALE, SHIFT = "torch_wrappers:scale_kernel", "torch_wrappers:shift_kernel"
KERNELS = {SCALE: KernelUse("SCALE", True), SHIFT: KernelUse("SHIFT", True)}


def array(*shape, dtype="float16", **more):
    return {"dtype": dtype, "shape": list(shape), **more}


X = array(4, 6)
# It is wrong only for the first size that takes it, which is near no constant.
OWN_PATH = 'if x.numel() * 3 > 2000 { gpu.zeros([1], Dtype::F32)?; ensure(x.numel() * 3 > 2001, "")?; }'
CALLS = {
    "integers": {"x": X, "a": 11, "b": 4},
    "branches": {"x": X},
    "loops": {"x": X, "rounds": 6},
    "views": {"x": X},
    "glue": {"x": X, "weight": array(6)},
    "reads": {"x": X, "ids": array(5, dtype="int64", fill={"range": [0, 3]})},
    "supplied": {"x": X, "weight": array(3, 6)},
    "products": {"x": X, "weight": array(3, 6)},
    "convolved": {"x": array(2, 3, 5, dtype="float32"), "weight": array(3, 3, 1, dtype="float32")},
    "indexing": {"x": X, "ids": array(4, dtype="int64", fill={"range": [0, 3]})},
    "parts": {"x": X},
    "screened": {"x": array(2, 6)},
    "forking": {"x": X},
    "choosing": {"x": X},
    "reordering": {"x": X},
    "objects": {"x": X, "kind": 1, "settings": {"dict": {"tile": 64, "amount": 0.5}}},
    "tuned": {"x": X},
    "Scale.backward": {"x": X, "weight": array(6, requires_grad=True), "factor": 2.0},
    "either_pass": {"x": X, "weight": array(6)},
}


class Wrappers:
    def __init__(self, loader, tracer):
        self.tools = {"loader": loader, "tracer": tracer}

    def subject(self, name, args=None):
        operator = f"torch_wrappers:{name}"
        record = {"operator": operator, "args": args or CALLS.get(name, {"x": X})}
        call = call_from_json(record | ({"gradients": [X]} if name.endswith("backward") else {}))
        return self.tools["loader"].operator_facts(KernelRef(operator, str(SOURCE.parent))), [call]

    def draft(self, name, kernels=KERNELS):
        return translate_operator(*self.subject(name), kernels)

    def judge(self, name, kernels=KERNELS):
        draft = self.draft(name, kernels)
        more = {"line_map": draft.line_map, "options": Options(quick=True), **self.tools}
        return judge_operator(*self.subject(name), draft.rust, kernels, **more)


@pytest.fixture(scope="module")
def wrappers(torch_python):
    with KernelLoader(torch_python) as loader, Tracer(torch_python) as tracer:
        yield Wrappers(loader, tracer)


def text_at(place):
    return SOURCE.read_text().splitlines()[place.line - 1].strip()


@pytest.mark.parametrize("name", CALLS)
def test_a_draft_from_one_call_does_what_the_python_does_on_every_branch(wrappers, name):
    report = wrappers.judge(name)
    assert (report.verdict, report.safe) == ("passed", True), (
        report.message,
        report.difference and report.difference.call,
    )
    assert not (report.diagnostics or report.not_ported)


def test_operators_are_the_public_functions_that_launch(wrappers):
    found = wrappers.tools["loader"].operators_in(str(SOURCE.parent), "torch_wrappers")
    names = {name.partition(":")[2] for name in found}
    assert names >= CALLS.keys()
    assert names.isdisjoint({"main", "make_operator", "without_a_launch", "_scaled", "Scale.forward"})


def test_names_comments_and_helpers_are_kept_and_lines_lead_back(wrappers):
    draft = wrappers.draft("integers")
    lines = [line.strip() for line in draft.rust.splitlines()]
    assert "/// Python's arithmetic, with signs." in lines
    assert lines[lines.index("// Rounds towards minus infinity.") + 1] == "let quotient = floor_div(a, b)?;"
    assert "fn scaled(" in draft.rust
    launch = next(number for number, line in enumerate(lines, 1) if line.startswith("gpu.launch("))
    assert text_at(draft.line_map[launch]).startswith("ct.launch(")


def test_parameters_that_were_only_none_get_their_types_from_their_use(wrappers):
    signature = re.search(r"pub fn branches\((.*?)\) ->", wrappers.draft("branches").rust, re.DOTALL)[1]
    assert [each.strip() for each in signature.strip(" \n,").split(",")] == [
        *("gpu: &dyn Device", "x: &DynTensor", "mode: &str"),
        *("bias: Option<&DynTensor>", "scale: Option<f64>", "strict: bool"),
    ]


def test_arms_for_other_classes_are_named_and_a_default_of_another_class_is_declined(wrappers):
    facts, calls = wrappers.subject("by_class", {"x": X, "level": 0.5})
    draft = translate_operator(facts, calls, KERNELS)
    assert {*map(text_at, draft.not_ported)} >= {"level = level.item()", "level = level / 16", "x = x.half()"}
    assert not any("raise" in text_at(place) for place in draft.not_ported)
    assert "takes `level` only as `f64`" in draft.rust.partition("\nuse ")[0]
    assert "bias: Option<&DynTensor>" in draft.rust and "gain: f64" in draft.rust
    calls += wrappers.subject("by_class")[1]
    options = {"options": Options(quick=True, derive=False), **wrappers.tools}
    report = judge_operator(facts, calls, draft.rust, KERNELS, **options)
    assert [each.verdict for each in report.launches] == ["passed", "unsupported"]


def test_numbers_whose_class_shows_in_the_result_are_found_without_a_test_for_it(wrappers):
    facts, calls = wrappers.subject("by_promotion", {"x": X, "gain": 0.5, "spec": {"dict": {"start": 0.5}}})
    study = Study(facts, calls, **wrappers.tools, arch="sm_90", seed=0, job=Job())
    parameters = "x: &DynTensor, gain: f64, spec: Spec, amount: Option<f64>, count: i64, rounds: i64"
    rust = f"pub struct Spec {{ pub start: f64 }} pub fn f(gpu: &dyn Device, {parameters}) -> Result<()> {{}}"
    assert exact_classes(rust, study) == {"gain": ["float"], "spec": ["float"], "count": ["int"]}


def test_the_struct_of_a_returned_dictionary_is_named_as_a_result(wrappers):
    assert "-> Result<Output>" in wrappers.draft("screened").rust


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("1500", "1_500", "passed"),
        ("range(0, x.size(0)?,", "range(0, max(x.size(0)? - 1, 1),", "failed"),
        ("0.0 < rate && rate < 4.0", "!(rate <= 0.0 || rate >= 4.0)", "failed"),
        ('mode.starts_with("lin")', 'matches!(mode, "lin" | "linear")', "failed"),
        ("for start in", f"{OWN_PATH} for start in", "failed"),
        ("!f64::is_finite(", "f64::is_nan(", "failed"),
    ],
)
def test_calls_are_drawn_at_the_edges_of_loops_floats_and_texts(wrappers, old, new, verdict):
    facts, calls = wrappers.subject("at_the_edges", {"x": array(8)})
    rust = translate_operator(facts, calls, KERNELS).rust
    assert old in rust
    options = {"options": Options(quick=True), **wrappers.tools}
    report = judge_operator(facts, calls, rust.replace(old, new), KERNELS, **options)
    assert (report.verdict, report.checks["cargo"]) == (verdict, "passed"), report.message


def test_a_chain_of_element_wise_work_is_computed_once(wrappers):
    assert wrappers.draft("reads").rust.count("gpu.compute(") == 3
    # `gated` is read twice, so it is an array of its own.
    assert wrappers.draft("glue").rust.count("gpu.compute(") == 2


def test_calls_with_other_keywords_get_their_own_supplied_functions(wrappers):
    assert len(set(re.findall(r"(addmm\w*): &dyn Fn", wrappers.draft("products").rust))) == 2


def test_drawn_calls_take_many_turns_of_a_loop_but_not_thousands(wrappers):
    study = Study(*wrappers.subject("chunked"), **wrappers.tools, arch="sm_90", seed=0, job=Job())
    calls = (wrappers.subject("chunked", {"x": array(rows, 6)})[1][0] for rows in (100, 1000))
    many, too_many = study.trace([*map(Experiment, calls)])
    assert (len(many.events), many.failure) == (100, None)
    assert too_many.failure.kind == "limit" and len(too_many.events) < 300


def test_a_size_that_only_large_calls_launch_with_is_not_bisected_without_end(wrappers):
    report = wrappers.judge("late_launch")
    assert report.verdict == "passed" and not report.not_run
    assert int(report.proof.scope.split()[0]) < 1000


def test_a_backward_pass_gets_only_what_it_reads(wrappers):
    rust = wrappers.draft("Scale.backward").rust
    fields = [
        re.findall(r"pub (\w+):", body) for body in re.findall(r"pub struct \w+ \{(.*?)\}", rust, re.DOTALL)
    ]
    assert sorted(map(sorted, fields)) == [["factor", "needs_input_grad", "weight", "x"], ["weight", "x"]]


def test_a_real_search_fills_the_table_and_its_scratch_array_is_left_out(wrappers):
    facts, [call] = wrappers.subject("tuned")
    call = dataclasses.replace(call, searches=(Search(SCALE, "sm_90", (24,), 1, 2),))
    draft = translate_operator(facts, [call], KERNELS)
    assert "Tuned { capability: (9, 0), shape: &[24], choice: 1, count: 2 }" in draft.rust
    assert "zeros_like" not in draft.rust
    assert "does not read TILEPORT_TEST_NEVER_SET" in draft.rust
    options = {"options": Options(quick=True, derive=False), **wrappers.tools}
    assert judge_operator(facts, [call], draft.rust, KERNELS, **options).verdict == "passed"


def test_an_unsafe_kernel_makes_its_callers_unsafe(wrappers):
    kernels = KERNELS | {SCALE: KernelUse("SCALE", False)}
    assert "pub unsafe fn views(" in wrappers.draft("views", kernels).rust
    report = wrappers.judge("views", kernels)
    assert (report.verdict, report.safe, report.diagnostics) == ("passed", False, ())


def test_a_branch_outside_the_rules_is_a_gap_with_its_line(wrappers):
    assert [*map(text_at, wrappers.draft("with_a_gap").not_ported)] == ["x = torch.linalg.inv(x)"]
    report = wrappers.judge("with_a_gap")
    assert report.verdict == "passed"
    assert "torch.linalg.inv" in " ".join(report.warnings)


def test_a_kernel_without_a_port_is_a_gap_in_its_branch_alone(wrappers):
    [gap] = wrappers.draft("objects", {SCALE: KERNELS[SCALE]}).not_ported
    assert text_at(gap).startswith("kernel = scale_kernel if")


@pytest.mark.parametrize(
    ("name", "cause", "line"),
    [
        ("with_a_second_stream", "a second stream", "ct.launch(torch.cuda.Stream()"),
        ("with_a_kept_array", "kept from one call to the next", '_scratch["out"] ='),
        ("with_a_handler", "`try:`", "try:"),
        ("with_a_made_kernel", "a kernel that a function defines", "def made("),
        ("with_a_rebound_global", "`_gain`, which `configure` changes", "return _scaled(x, _gain)"),
        ("with_an_altered_table", "`_limits`, which `configure` changes", "return _scaled(x, tile="),
        ("with_a_filled_table", "`_chosen`, which `configure` changes", "return _scaled(x, _chosen"),
        ("with_a_set_variable", "TILEPORT_TEST_GAIN, which `configure ", "return _scaled(x, float(os"),
        ("with_recursion", "calls itself", "return _scaled(with_recursion"),
    ],
)
def test_a_refusal_names_its_line_and_cause(wrappers, name, cause, line):
    with pytest.raises(Unsupported, match=cause) as refusal:
        wrappers.draft(name)
    assert text_at(refusal.value.place).startswith(line)
