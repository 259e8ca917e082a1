import itertools
import json

from workbench.base.errors import Place
from workbench.base.jobs import Diagnostic
from workbench.model.reports import (
    Conditions,
    LaunchReport,
    Mismatch,
    Parting,
    Report,
    Timing,
    leading_verdict,
)
from workbench.verify.render import render_mismatch
from workbench.workspace import records

PLACE = Place("/home/me/kernel.py", 2)
MISMATCH = Mismatch(
    "grid (2, 1, 1)",
    "CPU",
    "out",
    (8,),
    4,
    8,
    (7,),
    "nan",
    "0",
    "0",
    ("....####",),
    Parting(PLACE, 1, "`subf`"),
)
REPORT = Report(
    "kernel:add",
    "failed",
    launches=(LaunchReport(0, "failed", mismatch=MISMATCH),),
    not_run=(PLACE,),
    diagnostics=(Diagnostic("cpu", "error", "wrong", 1, PLACE),),
    timing=Timing(0, 2.0, 1.0, speedup_interval=(1.9, 2.1)),
    conditions=Conditions({"cutile": "0.5.0"}, "cpu", 0),
)


def test_verdicts_take_precedence_in_the_order_of_the_contract():
    order = ["failed", "compiler-fault", "unsupported", "passed", "original-fails", "unchecked"]
    for first, second in itertools.combinations(order, 2):
        assert leading_verdict([second, first]) == first
    assert leading_verdict([]) == "unchecked"


def test_the_json_has_the_keys_of_the_contract():
    entry = json.loads(json.dumps(REPORT.to_contract("kernels/add/src/lib.rs", "rules"), allow_nan=False))
    keys = (
        "kernel verdict message warnings rust safe drafted_by checks launches not_ported not_run ir speedup"
    )
    assert {*keys.split(), "seconds", "tokens"} <= set(entry)
    assert list(entry["checks"]) == ["cargo", "lower", "assemble", "cpu", "gpu", "launcher"]
    assert entry["launches"][0].items() >= {"index": 0, "verdict": "failed", "sampled": False}.items()
    assert (entry["not_run"], entry["speedup"]) == ([2], 2.0)


def test_a_stored_report_comes_back_equal(tmp_path):
    assert records.load(Report, records.dump(REPORT), tmp_path) == REPORT


def test_a_mismatch_shows_launch_element_picture_and_both_lines():
    text = render_mismatch(MISMATCH, "let c = a[i] - b;\n", {PLACE.file: "def add():\n    c = a[i] + b\n"})
    for part in ("grid (2, 1, 1)", "out[7] is 0 in Rust and nan in Python", "|....####|"):
        assert part in text
    assert "Python kernel.py:2: c = a[i] + b" in text
    assert "Rust line 1: let c = a[i] - b;" in text
