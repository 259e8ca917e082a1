"""Mistakes that a record hides by accident: one head, one tile, equal constants."""

import pytest

from tests.support.tile_kernels import array, launch
from workbench.model.facts import KernelRef
from workbench.translate.translator import translate
from workbench.verify.judge import judge
from workbench.verify.options import Options
from workbench.verify.render import render_report

SOURCE = """
import cuda.tile as ct

Flag, Int, Real = ct.Constant[bool], ct.Constant[int], ct.Constant[float]


@ct.kernel
def grouped(x, scale, out, SHARED: Flag, GROUP: Int, SEED: Int, MIX: Real, TILE_M: Int, TILE_K: Int):
    rows, head = ct.bid(0), ct.bid(1)
    total = ct.zeros((1, TILE_M), ct.float32)
    for step in range(ct.cdiv(x.shape[2], TILE_K)):
        piece = ct.load(x, (head, rows, step), (1, TILE_M, TILE_K), padding_mode=ct.PaddingMode.ZERO)
        total = total + ct.sum(piece.astype(ct.float32), axis=2)
    factor = ct.gather(scale, 0 if SHARED else head // GROUP).astype(ct.float32)
    if MIX != 0.0:
        factor = factor * (1.0 - MIX)
    ct.store(out, (head, rows), (total * factor + SEED % 7).astype(out.dtype))


def in_band(at, FIRST, SECOND, WIDTH):
    return (at >= FIRST) & (at < min(FIRST + SECOND, WIDTH))


@ct.kernel
def banded(x, out, COUNT: Int, FIRST: Int, SECOND: Int, WIDTH: Int, CUT: Flag, TILE_M: Int, TILE_N: Int):
    total, steps = ct.zeros((TILE_M,), ct.float32), 1
    if CUT:
        steps = ct.cdiv(TILE_M, TILE_N)
    for start in range(0, COUNT, 8):
        total = total + ct.gather(x, start + ct.arange(TILE_M, dtype=ct.int32))
    for step in range(steps):
        total = total + ct.sum(ct.gather(x, step * TILE_N + ct.arange(TILE_N, dtype=ct.int32)))
    at = ct.bid(0) * TILE_M + ct.arange(TILE_M, dtype=ct.int32)
    ct.scatter(out, at, ct.where(in_band(at, FIRST, SECOND, WIDTH), total, 0.0))


@ct.kernel
def shares(x, out, ROWS: Int, WIDTH: Int, TILE: Int):
    for part in range((WIDTH + TILE - 1) // TILE):
        at = ct.arange(TILE, dtype=ct.int32) + part * TILE
        ct.scatter(out, at, ct.gather(x, at) * (1.0 / (ROWS * WIDTH)))


@ct.kernel
def thinned(x, out, SHARE: Real, SEED: Int):
    at = ct.arange(16, dtype=ct.int32)
    chance = ((at * 7919 + SEED) % 65521).astype(ct.float32) / 65521.0
    ct.scatter(out, at, ct.where(chance > SHARE, ct.gather(x, at), 0.0))
"""
ARRAYS = {"x": array("float32", 1, 16, 16), "scale": array("float32", 1), "out": array("float32", 1, 16)}
RECORD = launch("heads:grouped", 1, **ARRAYS, SHARED=False, GROUP=1, SEED=3, MIX=0.5, TILE_M=16, TILE_K=16)
BANDS = {"COUNT": 32, "FIRST": 8, "SECOND": 16, "WIDTH": 48, "CUT": False, "TILE_M": 64, "TILE_N": 16}
BANDED = launch("heads:banded", 2, x=array("float32", 128), out=array("float32", 128), **BANDS)


@pytest.fixture
def judged(tmp_path, twin_loader, toolchain):
    def facts(folder, source, record):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "heads.py").write_text(source)
        return twin_loader.facts(KernelRef(record.kernel, str(tmp_path / folder)))

    def judged(old, new, record=RECORD):
        assert old in SOURCE
        rust = translate(facts("twin", SOURCE.replace(old, new), record), [record]).rust
        tools = {"loader": twin_loader, "toolchain": toolchain, "options": Options(device="cpu")}
        return judge(facts("original", SOURCE, record), [record], rust, **tools)

    return judged


def test_the_true_port_is_proved(judged):
    report = judged("", "")
    assert report.evidence == "proved", render_report(report)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x.shape[2], TILE_K", "x.shape[2], TILE_M"),
        ("total + ct.sum", "ct.sum"),
        ("head // GROUP", "head % GROUP"),
        ("0 if SHARED", "head if SHARED"),
        ("1.0 - MIX", "MIX"),
        ("SEED % 7", "max(SEED, -SEED) % 7"),
    ],
)
def test_the_mistake_is_found(judged, old, new):
    report = judged(old, new)
    assert (report.launches[0].verdict, report.verdict) == ("passed", "failed"), render_report(report)
    assert report.witness


def test_constants_that_shape_nothing_are_proved_for_all_their_values(judged):
    report = judged("", "", BANDED)
    assert report.evidence == "proved", render_report(report)
    assert "also with COUNT, FIRST, SECOND, WIDTH, CUT passed at run time" in report.claim
    assert all(each.verdict == "passed" for each in report.derived), render_report(report)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("range(0, COUNT, 8)", "range(0, COUNT - 1, 8)"),
        ("min(FIRST + SECOND, WIDTH)", "min(FIRST + SECOND, max(WIDTH, min(SECOND, 2 * FIRST - 40)))"),
        ("ct.cdiv(TILE_M, TILE_N)", "TILE_M // TILE_N"),
    ],
)
def test_a_mistake_that_needs_constants_in_some_relation_is_found(judged, old, new):
    report = judged(old, new, BANDED)
    assert (report.launches[0].verdict, report.verdict) == ("passed", "failed"), render_report(report)


def test_a_loop_that_constants_end_after_one_round_is_proved_with_more(judged):
    record = launch(
        "heads:shares", 1, x=array("float32", 8), out=array("float32", 8), ROWS=2, WIDTH=8, TILE=8
    )
    report = judged("ct.gather(x, at) * (1.0", "ct.gather(x, at - 2 * part * TILE) * (1.0", record)
    assert (report.launches[0].verdict, report.verdict) == ("passed", "failed"), render_report(report)


def test_a_tie_that_needs_two_constants_of_zero_is_met(judged):
    record = launch("heads:thinned", 1, x=array("float32", 16), out=array("float32", 16), SHARE=0.2, SEED=77)
    report = judged("chance > SHARE", "chance >= SHARE", record)
    assert (report.launches[0].verdict, report.verdict) == ("passed", "failed"), render_report(report)
