"""Plausible mistakes must fail, with a message that says what differs. Honest rewrites must pass."""

import pytest

from workbench.verify.operators.render import render_operator_report
from workbench.verify.options import Options

pytestmark = pytest.mark.slow
TRACES_ONLY = Options(quick=True)

MISTAKES = {
    "a threshold that is off by one": (
        "scale_rows",
        "size() > 4",
        "size() >= 4",
        "launches wide_kernel where",
    ),
    "a threshold in elements": (
        "scale_rows",
        "width * x.dtype().size() > 4 * WIDE",
        "width > WIDE",
        "where the Python launches",
    ),
    "a grid that is rounded down": (
        "scale_rows",
        "ceil_div(width",
        "floor_div(width",
        "the grid of wide_kernel",
    ),
    "the other extent of a square": (
        "scale_rows",
        "launch([count], ",
        "launch([width], ",
        "the grid of scale_kernel",
    ),
    "a missed zeroing": (
        "scale_rows",
        "gpu.zeros(",
        "gpu.empty(",
        "holds nothing yet in the Rust and 0 in the Python",
    ),
    "a missed contiguous": ("scale_rows", "])?.contiguous(gpu)?", "])?", "strides"),
    "a missed contiguous in a rare branch": (
        "scale_rows",
        "&weight.contiguous(gpu)?, &out",
        "weight, &out",
        "`weight` of wide_kernel",
    ),
    "swapped outputs": (
        "scale_rows",
        "&rows, &weight, &out",
        "&out, &weight, &rows",
        "`x` of scale_kernel holds nothing yet",
    ),
    "a hard-coded parameter": ("scale_rows", "&eps,", "&1e-6,", "`eps` of scale_kernel is 1e-06 in the Rust"),
    "a wrong row of a table": (
        "scale_rows",
        '"doubled" => 2',
        '"doubled" => 1',
        "`gain` of scale_kernel is 1",
    ),
    "a wrong configuration": ("scale_rows", "8, 12]", "8, 16]", "the hint `occupancy` of scale_kernel is 16"),
    "a wrong architecture": ("scale_rows", ">= 10", "> 10", "`TILE` of wide_kernel is 1024"),
    "an added wait": (
        "scale_rows",
        "    if let Some",
        "    totals.sum(gpu, ALL)?.item(gpu)?;\n    if let Some",
        "the Rust waits",
    ),
    "a wrong message": ("scale_rows", "does not fit", "is too long", "is too long"),
    "a wrong class": ("scale_rows", "ValueError", "KeyError", "KeyError"),
    "a dropped check": ("scale_rows", "weight.size(0)? == x.size(-1)?", "true", "the Rust succeeds"),
    "an added limit": (
        "scale_rows",
        "    let mut out",
        '    ensure(count % 1000 != 0, "")?;\n    let mut out',
        "the Python succeeds",
    ),
    "a missed cast": ("scale_rows", "?.to(gpu, x.dtype())?", "?", "the result[0] is float"),
    "a wrong formula for an option": ("scale_rows", "0.5 + bias", "0.5 - bias", "the result[0] holds"),
    "work in place": (
        "scale_rows",
        "gpu.empty_like(&rows)?",
        "rows.clone()",
        "share memory only in the Rust",
    ),
    "a missed guard of a read": ("project", "max(kept, 1)", "kept", "the gradient of `weight` holds"),
    "swapped operands of a supplied function": (
        "project",
        "matmul(x, matrix)",
        "matmul(matrix, x)",
        "argument 0 of matmul",
    ),
    "padding in front": (
        "project",
        "[0, 0, 0, floor_mod(-product.size(0)?, 8)?]",
        "[0, 0, floor_mod(-product.size(0)?, 8)?, 0]",
        "`x` of wide_kernel holds",
    ),
    "a forward that keeps its padding": (
        "project",
        "out.slice(0, ..x.size(0)?)?",
        "out",
        "forward's result is",
    ),
    "the wrong column": ("project", "select(1, -1)", "select(1, 0)", "the gradient of `x` holds"),
    "a sum over the other axis": (
        "project",
        "sum(gpu, [0])",
        "sum(gpu, [1])",
        "the gradient of `weight` holds",
    ),
    "a gradient that nobody asked for": (
        "project",
        "ctx.weight.requires_grad()",
        "true",
        "None in the Python",
    ),
    "a refusal in the wrong pass": (
        "project",
        "    let kept",
        'if limit.is_some() { return Err(raise("NotImplementedError", "no gradient…")); }let kept',
        "the Python's forward succeeds",
    ),
    "a key of a dictionary that is ignored": (
        "configured",
        "config.dtype.unwrap_or(x.dtype())",
        "x.dtype()",
        "`out` of",
    ),
    "a keyword that is ignored": ("configured", "factor.unwrap_or(1)", "1", "`TILE` of wide_kernel"),
    "a list that is ignored": (
        "configured",
        "order.filter(|order| !order.is_empty()).unwrap_or(&all)",
        "&all",
        "Python",
    ),
}
STEPS = "gpu.compute(&out.to(gpu, Dtype::F32)? * 0.5 + bias)?.to(gpu, x.dtype())?"
REWRITES = {
    "one fused chain": (
        "scale_rows",
        STEPS,
        "gpu.compute((bias + 0.5 * out.expr().cast(Dtype::F32)).cast(x.dtype()))?",
    ),
    "a temporary for each step": (
        "scale_rows",
        "&out.to(gpu, Dtype::F32)? * 0.5",
        "&gpu.compute(&out.to(gpu, Dtype::F32)? * 0.5)?.copy(gpu)?",
    ),
    "other temporaries, and zeros where anything will do": (
        "scale_rows",
        *("gpu.empty_like(&rows)?", "gpu.zeros_like(&rows)?"),
        *("gpu.zeros([count], Dtype::F32)?", "gpu.full([1, count], 0.0, Dtype::F32)?.select(0, 0)?"),
        *(
            "x.reshape(gpu, [-1, x.size(-1)?])?.contiguous(gpu)?",
            "x.reshape(gpu, [-1, x.size(-1)?])?.packed(gpu)?",
        ),
    ),
    "a product of transposes": (
        "project",
        "gpu.compute(dy * &ctx.product)?.sum(gpu, [0])?",
        "gpu.compute(&dy.reversed() * &ctx.product.reversed())?.sum(gpu, [-1])?",
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_fails(operators, mistake):
    name, old, new, said = MISTAKES[mistake]
    report = operators.judge(name, old, new, options=TRACES_ONLY)
    assert (report.verdict, report.checks["cargo"]) == ("failed", "passed"), render_operator_report(report)
    assert said in report.message, render_operator_report(report)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_an_honest_rewrite_passes(operators, rewrite):
    report = operators.judge(*REWRITES[rewrite], options=TRACES_ONLY)
    assert report.verdict == "passed", render_operator_report(report)


def test_a_given_integer_is_drawn_beyond_32_bits(operators):
    args = {"xs": [{"dtype": "float32", "shape": [4, 16]}], "config": {"dict": {"TILE": 16}}, "factor": 3}
    edit = "factor.unwrap_or(1)", "min(factor.unwrap_or(1), u32::MAX.into())"
    calls = [{"operator": "wrappers:configured", "args": args}]
    assert "`TILE` of wide_kernel" in operators.judge("configured", *edit, calls=calls).message
