"""Ports that agree on the given launch and nowhere near all others, and ports that are right."""

import pickle
from dataclasses import replace

import pytest

from tests.support.tile_kernels import array
from workbench.verify.proof.results import NotProved, Proved

SCALE = """
    v = ct.load(x, ct.bid(0), 8, padding_mode=ct.PaddingMode.ZERO)
    v = v * v * s
    ct.store(out, ct.bid(0), v - ct.sum(v))
"""
LANES = """
    i = ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32)
    ct.scatter(out, i, ct.gather(x, i))
"""
ROWS = """
    total, most = ct.zeros(8, ct.float32), ct.zeros(8, ct.float32)
    i = ct.arange(8, dtype=ct.int32)
    for step in range(0, n):
        v = ct.gather(x, i)
        total, most = total + v, ct.maximum(most, v)
        i += 8
    ct.store(out, ct.bid(0), total - most)
"""
WHILE = """
    v, left = ct.gather(x, ct.arange(8, dtype=ct.int32)), n
    while left > 0:
        v, left = v * s, left // 2
    ct.store(out, ct.bid(0), v)
"""
TWICE = """
    v = ct.load(out, ct.bid(0), 8, padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, ct.bid(0), v + s)
    w = ct.load(out, ct.bid(0), 8, padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, ct.bid(0), v * w)
"""
HEADS = """
    batch, head = ct.bid(0) // y.shape[2], ct.bid(0) % y.shape[2]
    shared = head // (y.shape[2] // x.shape[2])
    state = ct.zeros((1, 1, 1, 16), ct.float32)
    for step in range(n):
        for source, at in ct.static_iter(((x, shared), (z, shared), (y, head), (w, head))):
            state += ct.load(source, (batch, step, at, 0), (1, 1, 1, 16), padding_mode=ct.PaddingMode.ZERO)
        ct.store(out, (batch, step, head, 0), state - ct.sum(state))
"""
ATOMIC = "ct.atomic_add(out, ct.bid(0), s, memory_order=ct.MemoryOrder.ACQ_REL)"


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        (SCALE, "v * v * s", "s * (v * v)"),
        (SCALE, "8, padding", "8, latency=3, allow_tma=False, padding"),
        (
            SCALE,
            "ct.load(x, ct.bid(0), 8, padding_mode=ct.PaddingMode.ZERO)",
            "ct.gather(x, ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32))",
        ),
        (LANES, "ct.gather(x, i))", "ct.gather(x, i, mask=i < out.shape[0]))"),
        (LANES, "ct.bid(0) * 8", "(ct.bid(0) << 3)"),
        (ROWS, "ct.gather(x, i)", "ct.gather(x, ct.arange(8, dtype=ct.int32) + 8 * step)"),
        (ROWS, "range(0, n)", "range(-1, n - 1 if n > 0 else -1)"),
        (ROWS, "total", "a_total"),
        (WHILE, "left > 0", "left >= 1"),
        (TWICE, "v * w", "w * v"),
        (ATOMIC, "ct.bid(0)", "ct.bid(0) + n - n"),
    ],
)
def test_proves_another_way_to_do_the_same(pair, body, old, new):
    assert isinstance(pair(body, old, new).prove(), Proved)


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        (SCALE, "* s", "* 0.5"),
        (SCALE, "ct.store(out", "if ct.bid(0) < 300:\n    ct.store(out"),
        (SCALE, "ZERO", "NAN"),
        (LANES, "ct.gather(x, i))", "ct.gather(x, i, check_bounds=False))"),
        (LANES, "ct.gather(x, i))", "ct.gather(x, i), mask=i < x.shape[0])"),
        (LANES, "ct.gather(x, i))", "ct.gather(x, i, padding_value=1))"),
        (LANES, "ct.gather(x, i)", "x.get_raw_memory().load_offset(i, mask=i < 21, padding_value=0)"),
        (LANES, "ct.gather(x, i))", "ct.gather(x, i))\nif n > 40:\n    ct.scatter(out, i, s)"),
        (LANES, "ct.scatter", "ct.assert_(n != 9)\nct.scatter"),
        (ROWS, "range(0, n)", "range(0, 5)"),
        (ROWS, "range(0, n)", "range(0, ct.assume_divisible_by(n - 1, 4) + 1)"),
        (ROWS, "i += 8", "i += n + 3"),
        (ROWS, "total - most", "most - total"),
        (WHILE, "left // 2", "left - 2"),
        (TWICE, "v * w", "v * v"),
    ],
)
def test_finds_a_launch_on_which_a_wrong_port_differs(pair, body, old, new):
    kernels = pair(body, old, new)
    result = kernels.prove()
    assert isinstance(result, NotProved)
    assert any(kernels.differs_on(candidate.launch) for candidate in result.candidates), result


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        (SCALE, "v * v * s", "v * (v * s)"),
        (SCALE, "v * v * s", "ct.mul(v * v, s, flush_to_zero=True)"),
        (SCALE, "v * v * s", "ct.mul(v * v, s, rounding_mode=ct.RoundingMode.RZ)"),
        (SCALE, ", padding_mode=ct.PaddingMode.ZERO", ""),
        (ATOMIC, "ACQ_REL", "RELAXED"),
        (ATOMIC, "ACQ_REL", "ACQ_REL, memory_scope=ct.MemoryScope.BLOCK"),
        (ATOMIC, "atomic_add", "atomic_xchg"),
    ],
)
def test_keeps_apart_what_can_change_a_bit(pair, body, old, new):
    assert isinstance(pair(body, old, new).prove(), NotProved)


def test_finds_a_launch_whose_output_shows_a_wrong_head(pair):
    arrays = {name: array("float32", 2, 16, 4, 16) for name in ("x", "y", "z", "w", "out")}
    kernels = pair(HEADS, "head // (y.shape[2] // x.shape[2])", "head % x.shape[2]", grid=8, **arrays)
    candidates = kernels.prove().candidates
    assert candidates and all(
        kernels.differs_on(each.launch, [each.original_block[0]]) for each in candidates
    )


def test_names_the_operations_that_differ(pair):
    result = pair(SCALE, "v * v * s", "v * s").prove()
    assert [(site.operation, site.place.line) for site in (result.original, result.port)] == [("mulf", 4)] * 2
    assert "`mulf` in Python line 4" in str(result)


def test_sees_a_stride_taken_as_one_only_where_it_is_not(pair):
    raw = "x.get_raw_memory().load_offset(i, mask=(i >= 0) & (i < x.shape[0]), padding_value=0)"
    assert isinstance(pair(LANES, "ct.gather(x, i)", raw).prove(), Proved)
    strided = pair(LANES, "ct.gather(x, i)", raw, x=array("float32", 21, strides=(3,)))
    assert strided.differs_on(strided.prove().candidates[0].launch)


def test_sees_overflow_that_only_the_port_has(pair):
    body = "ct.scatter(out, ct.bid(0), ct.gather(x, ct.astype(ct.bid(0), ct.int64) * n))"
    kernels = pair(body, "ct.astype(ct.bid(0), ct.int64)", "ct.bid(0)")
    candidate = kernels.prove().candidates[0]
    assert abs(candidate.original_block[0] * candidate.launch.args["n"]) >= 2**31


def test_does_not_take_a_hash_to_be_free_of_overflow(pair):
    body = "ct.scatter(out, ct.bid(0), ct.gather(x, (ct.bid(0) * 1103515245) % 7))"
    assert isinstance(pair(body, "(ct.bid(0) *", "(ct.astype(ct.bid(0), ct.int64) *").prove(), NotProved)
    assert isinstance(pair(body).prove(), Proved)


def test_counts_empty_arrays_in(pair):
    body = "ct.scatter(out, ct.bid(0), ct.gather(x, 0))"
    kernels = pair(body, "ct.gather(x, 0)", "ct.load(x, 0, ())")
    assert kernels.prove().candidates[0].launch.args["x"].shape == (0,)
    assert isinstance(kernels.prove('require(x.shape()[0] > 0, "")?;'), Proved)


def test_lets_a_port_check_what_python_leaves_unchecked_but_not_a_raw_offset(pair):
    rows = {"x": array("float32", 3, 7)}
    gather = "ct.scatter(out, ct.bid(0), ct.gather(x, (ct.bid(0), n), check_bounds=False))"
    assert isinstance(pair(gather, "False", "True", **rows).prove(), Proved)
    raw = "x.get_raw_memory().load_offset(ct.bid(0) * x.strides[0] + n)"
    running_on = pair(f"ct.scatter(out, ct.bid(0), {raw})", raw, "ct.gather(x, (ct.bid(0), n))", **rows)
    assert isinstance(running_on.prove(), NotProved)


def test_lets_a_read_pass_a_write_only_if_the_arrays_cannot_overlap(pair):
    body = """
        v = ct.gather(x, ct.bid(0))
        ct.scatter({0}, ct.bid(0), s)
        ct.scatter(out2, ct.bid(0), v)
    """
    first = "v = ct.gather(x, ct.bid(0))\nct.scatter({0}, ct.bid(0), s)"
    for name, outcome in (("out", Proved), ("shared", NotProved)):
        arrays = {"out": None, name: array("float32", 21), "out2": array("float32", 21)}
        moved = "\n".join(reversed(first.split("\n")))
        kernels = pair(body.format(name), first.format(name), moved.format(name), **arrays)
        assert isinstance(kernels.prove(), outcome)


def test_proves_nothing_of_an_original_that_is_never_defined(pair):
    result = pair("ct.assert_(n > 5)\nct.assert_(n < 5)\nct.scatter(out, 0, s)").prove()
    assert "not defined" in result.reason


def test_uses_only_what_the_launcher_really_requires(pair):
    kernels = pair(ROWS, "range(0, n)", "range(0, 5)")
    for line in (
        'require(n == 5, "")?;',
        "if n != 5 { return Err(refusal()); }",
        "five(n)?;",
        'require(int_mul(n, 4)? == 20, "")?;',
    ):
        top = 'fn five(n: i32) -> Result<(), LaunchError> { require(n > 4, "")?; require(n < 6, "") }'
        assert isinstance(kernels.prove(line, top), Proved), line
    for line in (
        'let _ = require(n == 5, "");',
        "let _ = five(n);",
        'if s > 0.0 { require(n == 5, "")?; }',
        'require(n as i8 == 5, "")?;',
        'require(n * 4 == 20, "")?;',
        '{ let n = 5; require(n == 5, "")?; }',
    ):
        assert "equally often" in kernels.prove(line, top).reason, line


@pytest.mark.parametrize(
    ("line", "top"),
    [
        ("", "fn require(_: bool, _: &str) -> Result<(), LaunchError> { Ok(()) }"),
        ("", "fn r#require(_: bool, _: &str) -> Result<(), LaunchError> { Ok(()) }"),
        ("", "use std::hint::black_box as floor_div;"),
        ("", "const WHOLE: i32 = 1;"),
        ("", "type i32 = i8;"),
        ("", "#[cfg(debug_assertions)] fn check() {}"),
        ("", "macro_rules! nothing { () => {} }"),
        ("let require = |_| Ok(()); require(true)?;", ""),
        ("if n > 9 { fn inner() {} }", ""),
        ('#[cfg(debug_assertions)] require(n == 5, "")?;', ""),
        ("debug_assert!(n == 5);", ""),
        ("let mut n = n; n += 0;", ""),
        ("let n = std::env::args().len() as i32;", ""),
        ("let n = again(n);", "fn again(n: i32) -> i32 { again(n) }"),
    ],
)
def test_refuses_rust_outside_the_subset(pair, line, top):
    result = pair(LANES).prove(line, top)
    assert "cannot read" in result.reason
    assert result.port.place.line == (8 if top else 5)


def test_sees_what_a_launcher_does_to_the_grid_and_the_scalars(pair):
    kernels = pair(SCALE)
    assert isinstance(kernels.prove("let grid = (grid.0.max(1), grid.1, grid.2);"), Proved)
    assert (
        kernels.prove("let grid = (grid.0.min(65535), grid.1, grid.2);").candidates[0].launch.grid[0] > 65535
    )
    assert kernels.prove("let s = 0.5f32;").candidates[0].launch.args["s"] != 0.5
    assert "another plan" in kernels.prove("let s = 0.25f32;").reason
    assert "not bound" in replace(kernels, launch=replace(kernels.launch, grid=(2, 1, 1))).prove().reason


def test_gives_up_when_its_steps_are_spent(pair):
    assert "budget" in pair(ROWS).prove(steps=100).reason


def test_gives_the_same_answer_each_time_and_in_a_form_that_travels(pair):
    right, wrong = pair(ROWS), pair(ROWS, "i += 8", "i += n + 3")
    first = right.prove(), wrong.prove()
    assert pickle.loads(pickle.dumps(first)) == (right.prove(), wrong.prove())


def test_a_port_may_divide_by_zero_only_where_the_original_does(pair):
    body = LANES.replace("ct.gather(x, i)", "ct.gather(x, i + (i // n) * (n - n))")
    assert isinstance(pair(body).prove(), Proved)
    assert "a divisor is not 0" in pair(body, "i // n", "n // i").prove().reason
