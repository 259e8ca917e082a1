"""Both sides are Python here: a kernel against a copy in which one piece of text is replaced."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from tests.support.tile_builder import FILE, bc, build
from tests.support.tile_kernels import Prepared, array, compiled, launch
from workbench.base.errors import Place
from workbench.tileir.dataflow.compare import compare

SOURCE = """import cuda.tile as ct


@ct.kernel(occupancy=2)
def kernel(x, y, out, scale, n, m, TILE: ct.Constant[int]):
    row = ct.bid(0)
    if row >= n:
        return
    total = ct.zeros((TILE, TILE), ct.float32)
    peak = ct.full((TILE, TILE), -1.0, ct.float32)
    for k in range(0, ct.cdiv(x.shape[1], TILE)):
        a = ct.load(x, (row, k), (TILE, TILE), padding_mode=ct.PaddingMode.ZERO, latency=3)
        b = ct.load(y, (k, row), (TILE, TILE), padding_mode=ct.PaddingMode.ZERO)
        if k >= m - 1:
            a = a / 4
        total = total + (a - b)
        peak = ct.maximum(peak, a)
    rounds = 0
    while rounds < row:
        rounds += 2
    lanes = ct.arange(TILE, dtype=ct.int32)
    sums = ct.sum(total, 1, keepdims=True) / scale
    ct.store(out, (row, 0), peak + sums)
    ct.scatter(out, (row * TILE, lanes), ct.full((TILE,), rounds, ct.float32), mask=lanes < 2)
"""
ARGS = {name: array("float32", 10, 10) for name in ("x", "y", "out")} | {
    "scale": 3.0,
    "n": 2,
    "m": 2,
    "TILE": 4,
}
LAUNCH = launch("", 3, **ARGS)

HARMLESS = [
    ("peak + sums", "sums + peak"),
    ("peak + sums", "peak + ct.broadcast_to(sums.reshape((TILE,))[:, None], (TILE, TILE))"),
    ("peak + sums", "ct.transpose(ct.transpose(peak)) + sums"),
    ("ct.maximum(peak, a)", "ct.maximum(a, peak)"),
    ("if row >= n:", "if not row < n:"),
    ("rounds < row", "row > rounds"),
    ("row * TILE", "(row * 1 + 0) * (2 + 2)"),
    ("ct.full((TILE, TILE), -1.0, ct.float32)", "ct.full((TILE, TILE), -1, ct.int32).astype(ct.float32)"),
    ("rounds += 2", "rounds += 2; scale = scale if rounds > 1 else scale"),
    (
        "total = total + (a - b)\n        peak = ct.maximum(peak, a)",
        "peak = ct.maximum(peak, a)\n        total += a - b",
    ),
    # The compiler splits the first loop in two, but not this one.
    ("if k >= m - 1:", "if not k < m - 1:"),
    ("row = ct.bid(0)", "row = ct.assume_divisible_by(ct.bid(0), 1)"),
]
HARMFUL = [
    ("a - b", "b - a"),
    ("a - b", "a + b"),
    ("a / 4", "a / 5"),
    ("row >= n", "row > n"),
    ("row >= n", "row >= n - 1"),
    ("k >= m - 1", "k >= m - 2"),
    ("range(0,", "range(1,"),
    ("ct.cdiv(x.shape[1], TILE)", "x.shape[1] // TILE"),
    ("(k, row)", "(row, k)"),
    ("ct.load(y", "ct.load(x"),
    ("ZERO, latency", "NEG_INF, latency"),
    ("ct.sum(total, 1", "ct.sum(total, 0"),
    ("ct.sum(total, 1", "ct.max(total, 1"),
    ("peak + sums", "peak + ct.transpose(sums)"),
    ("-1.0", "1.0"),
    ("rounds += 2", "rounds += 1"),
    ("rounds < row", "rounds <= row"),
    ("lanes < 2", "lanes < 3"),
    ("ct.maximum(peak, a)", "ct.maximum(total, a)"),
    ("total + (a - b)", "total + (a - b).astype(ct.float16).astype(ct.float32)"),
]


@pytest.fixture(scope="module")
def variant(tile_loader, tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("variants"), itertools.count()

    def variant(before="", after=""):
        assert not before or SOURCE.count(before) == 1
        module = f"variant_{next(numbers)}"
        (folder / f"{module}.py").write_text(SOURCE.replace(before, after))
        return compiled(tile_loader, replace(LAUNCH, kernel=f"{module}:kernel"), folder=folder)

    return variant


@pytest.fixture(scope="module")
def original(variant):
    return variant()


def line(text):
    return SOURCE[: SOURCE.index(text)].count("\n") + 1


def same_results(original, other):
    first, second = (Prepared(LAUNCH, program).written("out") for program in (original, other))
    return np.array_equal(first, second)


@pytest.mark.parametrize(("before", "after"), HARMLESS)
def test_another_way_to_say_the_same_is_same(original, variant, before, after):
    other = variant(before, after)
    assert compare(original, other, LAUNCH.args).result == "same"
    assert same_results(original, other)


@pytest.mark.parametrize(("before", "after"), HARMFUL)
def test_a_change_of_results_differs_and_its_line_is_named(original, variant, before, after):
    other = variant(before, after)
    comparison = compare(original, other, LAUNCH.args)
    assert not same_results(original, other)
    assert comparison.result == "differs"
    assert line(before) in [difference.port.line for difference in comparison.differences]


@pytest.mark.parametrize(("before", "after"), [("x.shape[1]", "x.shape[0]"), ("row >= n", "row >= m")])
def test_a_change_that_only_this_launch_s_equal_numbers_hide_differs(original, variant, before, after):
    other = variant(before, after)
    assert same_results(original, other)
    assert compare(original, other, LAUNCH.args).result == "differs"


def test_a_dropped_store_is_named_in_the_original(original, variant):
    store = "ct.store(out, (row, 0), peak + sums)"
    (difference,) = compare(original, variant(store, "pass"), LAUNCH.args).differences
    assert (difference.kind, difference.original.line) == ("memory", line(store))
    assert "which the port lacks" in difference.message


@pytest.mark.parametrize(
    ("name", "rows", "result"),
    [("x", 1, "same"), ("x", 10, "differs"), ("out", 1, "differs")],
    ids=["no step", "steps", "pointers are made of it"],
)
def test_another_stride_is_ignored_only_where_a_view_never_steps_along_it(original, name, rows, result):
    args = {**LAUNCH.args, name: replace(LAUNCH.args[name], shape=(rows, 10))}
    pointer = 5 * list(args).index(name)

    def with_stride(stride):
        arguments = list(original.arguments)
        for place, value in ((pointer + 1, rows), (pointer + 3, stride)):
            arguments[place] = replace(arguments[place], value=value)
        return replace(original, arguments=tuple(arguments))

    assert compare(with_stride(10), with_stride(16), args).result == result


def test_another_grid_or_binding_differs(original):
    regridded = compare(original, replace(original, grid=(2, 1, 1)), LAUNCH.args)
    assert (regridded.result, [difference.kind for difference in regridded.differences]) == (
        "differs",
        ["grid"],
    )
    x, y, rest = original.arguments[:5], original.arguments[5:10], original.arguments[10:]
    assert compare(original, replace(original, arguments=y + x + rest), LAUNCH.args).result == "differs"
    rescaled = (
        *original.arguments[:-3],
        replace(original.arguments[-3], value=3.5),
        *original.arguments[-2:],
    )
    assert compare(original, replace(original, arguments=rescaled), LAUNCH.args).result == "differs"


@pytest.mark.parametrize(
    ("before", "after", "name"), [(", latency=3", "", "latency"), ("occupancy=2", "", "occupancy")]
)
def test_a_lost_hint_is_listed_but_the_flow_is_the_same(original, variant, before, after, name):
    comparison = compare(original, variant(before, after), LAUNCH.args)
    (difference,) = comparison.differences
    assert (comparison.result, difference.kind) == ("same", "hint")
    assert f"`{name}`" in difference.message
    assert "not set in the port" in difference.message


def two_stores(ordered, second):
    def emit(builder, *arrays):
        token = builder.at(2).store(arrays[0], "i32", 4, builder.constant(1, "i32", 4))
        builder.at(3).store(
            arrays[second], "i32", 4, builder.constant(2, "i32", 4), token if ordered else None
        )

    return build(emit, ("int32", 4), ("int32", 4))


@pytest.mark.parametrize(
    ("second", "ordered", "result"), [(0, (True, False), "differs"), (1, (False, True), "same")]
)
def test_a_lost_token_differs_and_an_extra_one_is_listed(second, ordered, result):
    (record, original), (_, port) = (two_stores(flag, second) for flag in ordered)
    comparison = compare(original, port, record.args)
    assert comparison.result == result
    assert [(each.kind, each.port) for each in comparison.differences] == [("token", Place(FILE, 3))]


def test_a_flag_may_stand_for_an_early_return():
    def program(flagged):
        def emit(builder, x):
            def when(condition, number):
                branch = builder.IfOp([], condition)
                with branch.new_block([]):
                    builder.store(x, "i32", 4, builder.constant(number, "i32", 4))
                    (builder.YieldOp if flagged else builder.ReturnOp)([])
                with branch.new_block([]):
                    builder.YieldOp([])
                branch.done()

            first = builder.TruncIOp(builder.tile("i1"), builder.block_id(), bc.IntegerOverflow.NONE)
            when(first, 1)
            going_on = builder.XOrIOp(builder.tile("i1"), first, builder.constant(-1, "i1"))
            when(going_on if flagged else builder.constant(-1, "i1"), 2)

        return build(emit, ("int32", 4))

    (record, original), (_, port) = program(False), program(True)
    assert compare(original, port, record.args).result == "same"


def test_a_load_that_moves_past_a_store_differs():
    def program(load_first):
        def emit(builder, x, out):
            early = builder.load(x, "i32", 4)
            token = builder.store(x, "i32", 4, builder.constant(1, "i32", 4))
            builder.store(out, "i32", 4, early if load_first else builder.load(x, "i32", 4, token))

        return build(emit, ("int32", 4), ("int32", 4))

    (record, original), (_, port) = program(True), program(False)
    assert compare(original, port, record.args).result == "differs"


def test_what_cannot_be_followed_is_unknown():
    def emit(builder, out):
        builder.store(
            out, "i32", 4, builder.load(builder.AllocaOp(builder.tile("*i32"), 4, 4, False), "i32", 4)
        )

    record, program = build(emit, ("int32", 4))
    comparison = compare(program, program, record.args)
    assert comparison.result == "unknown"
    assert "alloca" in comparison.differences[0].message


def random_program(choices):
    """Integer expressions over two arrays and the constants that the rewriting rules look for."""

    def emit(builder, x, y, out):
        tile, truth, wraps = builder.tile("i8", 256), builder.tile("i1", 256), bc.IntegerOverflow.NONE
        values = [builder.load(x, "i8", 256), builder.load(y, "i8", 256)]
        values += [builder.constant(number, "i8", 256) for number in (0, 1, -1)]
        tests = [builder.constant(0, "i1", 256), builder.constant(-1, "i1", 256)]
        for kind, first, second, third in choices:
            left, right, sign = (
                values[first % len(values)],
                values[second % len(values)],
                list(bc.Signedness)[third % 2],
            )
            one, other = tests[first % len(tests)], tests[second % len(tests)]
            if kind < 3:
                values.append(
                    (builder.AddIOp, builder.SubIOp, builder.MulIOp)[kind](tile, left, right, wraps)
                )
            elif kind < 6:
                bitwise = (builder.AndIOp, builder.OrIOp, builder.XOrIOp)[kind - 3]
                values.append(bitwise(tile, left, right))
                tests.append(bitwise(truth, one, other))
            elif kind < 9:
                operands = (left, right) if kind < 8 else (one, other)
                tests.append(
                    builder.CmpIOp(truth, *operands, list(bc.ComparisonPredicate)[third // 2 % 6], sign)
                )
            else:
                values.append(builder.SelectOp(tile, tests[third % len(tests)], left, right))
                tests.append(builder.SelectOp(truth, tests[third % len(tests)], one, other))
        builder.store(
            out,
            "i8",
            256,
            builder.XOrIOp(tile, values[-1], builder.ExtIOp(tile, tests[-1], bc.Signedness.Signed)),
        )

    numbers = [-128, -127, -3, -2, -1, 0, 1, 2, 3, 5, 15, 16, 64, 100, 126, 127]
    return build(emit, ("int8", numbers * 16), ("int8", np.repeat(numbers, 16).tolist()), ("int8", 256))


def test_random_programs_that_are_called_same_give_the_same_results(seeds=range(120)):
    called_same = 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        choices = rng.integers(0, [11, 60, 60, 60], (8, 4))
        changed = choices.copy()
        changed[rng.integers(3, 8), rng.integers(4)] = rng.integers(11)
        first, second = (Prepared(*random_program(each.tolist())) for each in (choices, changed))
        if compare(first.program, second.program, first.launch.args).result == "same":
            called_same += 1
            assert np.array_equal(first.written("a2"), second.written("a2")), seed
    assert 0 < called_same < len(seeds)


@pytest.mark.parametrize(
    "use", range(6), ids=["dropped", "summed", "carried", "other array", "other lanes", "tested"]
)
def test_padding_is_ignored_only_where_the_store_masks_the_same_lanes(prepare, use):
    args = {"x": array("int32", 5), "out": array("int32", 5), "USE": use}
    first, second = (prepare("padded_in_place", 1, **args, PADDING=padding) for padding in (0, 1))
    assert compare(first.program, second.program, first.launch.args).result == ("differs" if use else "same")
