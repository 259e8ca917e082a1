from functools import partial

import pytest

from tests.support.tile_builder import FILE, bc, build
from tests.support.tile_kernels import Prepared, array, line_of
from workbench.base.errors import Place

line = partial(line_of, "faulty_kernels")
i32, f32 = partial(array, "int32"), partial(array, "float32")
# Blocks with the second size run one at a time, those with the first together.
SIZES = [4, 1 << 16]


@pytest.mark.parametrize(("shift", "element"), [(3, "x[10]"), (-1, "x[-1]"), (2**30, "x[1073741824]")])
def test_a_read_outside_an_array_names_line_and_element(prepare, shift, element):
    (hazard,) = prepare("unchecked_gather", 1, x=f32(10), out=f32(8), shift=shift).run().hazards
    assert (hazard.kind, hazard.place) == ("outside", line("unchecked read"))
    assert f"reads {element}," in hazard.message


def test_a_read_of_the_last_element_is_within(prepare):
    assert prepare("unchecked_gather", 1, x=f32(10), out=f32(8), shift=2).hazards() == []


@pytest.mark.parametrize(("row", "column", "inside"), [(2, 4, True), (1, 5, False), (3, 0, False)])
def test_the_rest_of_a_shared_buffer_is_outside_too(prepare, row, column, inside):
    out = f32(3, 5, strides=(8, 1), buffer=0, offset=8)
    outcome = prepare("unchecked_scatter", 1, other=f32(100, buffer=0), out=out, row=row, column=column).run()
    assert [hazard.kind for hazard in outcome.hazards] == ([] if inside else ["outside"])
    assert bool(outcome.writes) == inside


@pytest.mark.parametrize("size", SIZES)
def test_two_blocks_race_only_if_their_values_differ(prepare, size):
    racing, agreeing = (prepare("same_place", 3, out=i32(size), factor=n, SIZE=size) for n in (1, 0))
    assert racing.hazards() == [("write-race", line("every block writes"))]
    assert agreeing.hazards() == []


def test_two_lanes_of_one_store_race_only_if_their_values_differ(prepare):
    assert prepare("same_lane", 1, out=i32(4), factor=1).hazards() == [("write-race", line("lanes meet"))]
    assert prepare("same_lane", 1, out=i32(4), factor=0).hazards() == []


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("blocks", [[0, 1], [0, 3]], ids=["read first", "written first"])
def test_a_block_reading_what_another_writes_races_in_either_order(prepare, size, blocks):
    (hazard,) = prepare("neighbour", 4, x=i32(4 * size), distance=1, SIZE=size).run(blocks).hazards
    assert hazard.kind == "read-race"
    assert {hazard.place, hazard.other} == {line("reads a neighbour"), line("writes its own")}


def test_working_in_place_is_no_race(prepare):
    assert prepare("neighbour", 4, x=i32(16), distance=0, SIZE=4).hazards() == []


def test_atomics_do_not_race_with_each_other_but_with_a_plain_read(prepare):
    tickets = prepare("take_tickets", 5, counter=i32(1, constant=0), out=i32(20))
    assert tickets.hazards() == []
    assert sorted(tickets.written("out")) == list(range(20))
    assert tickets.interpreter.order_dependent
    peeking = prepare("peek_at_counter", 3, counter=i32(1, constant=0), out=i32(3))
    assert [kind for kind, _ in peeking.hazards()] == ["read-race"]


def test_a_false_assumption_and_a_failed_assertion_have_their_lines(prepare):
    assert prepare("claims", 4, out=i32(4), n=4).hazards() == []
    assert prepare("claims", 4, out=i32(4), n=6).hazards() == [("promise", line("assumes"))]
    (hazard,) = prepare("claims", 6, out=i32(6), n=4).run().hazards
    assert (hazard.kind, hazard.place, hazard.block) == ("assert", line("asserts"), 4)
    assert "too many blocks" in str(hazard)


def test_a_tile_promised_to_be_in_bounds_must_be(prepare):
    assert prepare("unchecked_tile", 1, x=f32(8), out=f32(8)).hazards() == []
    assert prepare("unchecked_tile", 1, x=f32(7), out=f32(8)).hazards() == [
        ("promise", line("promised tile"))
    ]


def test_tokens_order_a_block_s_accesses_through_loops_and_diverging_branches(prepare):
    assert prepare("through_memory", 1, x=i32(8), out=i32(8)).written("out").tolist() == [5] * 8
    looping = prepare("running_total", 3, x=i32(12, constant=0), rounds=5)
    assert looping.hazards() == []
    assert looping.written("x")[::4].tolist() == [0 + 2 + 4, 1 + 3 + 5, 0 + 2 + 4 + 6]


def test_no_token_orders_a_read_through_an_alias(prepare):
    aliased = prepare("through_an_alias", 1, x=i32(8, buffer=7), alias=i32(8, buffer=7), out=i32(8))
    (hazard,) = aliased.run().hazards
    assert (hazard.kind, hazard.place, hazard.other) == (
        "unordered",
        line("aliased read"),
        line("aliased write"),
    )


def test_a_write_must_wait_for_the_block_s_own_read(prepare):
    arrays = {"x": i32(8, buffer=7), "alias": i32(8, buffer=7), "out": i32(8)}
    assert prepare("move_out", 1, **arrays, SAME=True).hazards() == []
    (hazard,) = prepare("move_out", 1, **arrays, SAME=False).run().hazards
    assert (hazard.kind, hazard.place, hazard.other) == ("unordered", line("clears"), line("what is cleared"))


@pytest.mark.parametrize(
    ("releases", "early", "racing"), [(True, False, ""), (False, False, "within"), (True, True, "before")]
)
def test_a_lock_hands_memory_over_only_from_a_release_to_an_acquire(prepare, releases, early, racing):
    found = prepare("under_a_lock", 3, lock=i32(1, constant=0), out=i32(4), RELEASES=releases, EARLY=early)
    assert found.hazards()[:1] == ([("read-race", line(f"{racing} the lock"))] if racing else [])


@pytest.mark.parametrize("chained", [True, False])
def test_each_round_of_a_loop_must_be_ordered_after_the_write_of_the_last(chained):
    def emit(builder, out):
        start = builder.MakeTokenOp(builder.types.Token)
        with builder.counting(3, [start], [builder.types.Token]) as (loop, (step, token)):
            value = builder.spread(step, "i32", 4)
            builder.ContinueOp([builder.at(7).store(out, "i32", 4, value, token if chained else start)])
        loop.done()

    assert Prepared(*build(emit, ("int32", 4))).hazards() == (
        [] if chained else [("unordered", Place(FILE, 7))]
    )


@pytest.mark.parametrize(
    ("operation", "flag", "left", "right", "holds"),
    [
        ("AddI", "NSW", 2**63 - 2, 1, True),
        ("AddI", "NSW", 2**63 - 1, 1, False),
        ("AddI", "NUW", 2**63 - 1, 1, True),
        ("AddI", "NW", -1, 1, False),
        ("SubI", "NUW", 1, 2, False),
        ("MulI", "NSW", -(2**31), 2**32, True),
        ("MulI", "NSW", 2**31, 2**32, False),
        ("ShLI", "NUW", 3, 63, False),
    ],
)
def test_a_no_wrap_promise_is_checked(operation, flag, left, right, holds):
    def emit(builder, x, out):
        operands = builder.load(x, "i64", 1), builder.constant(right, "i64", 1)
        result = getattr(builder.at(5), f"{operation}Op")(
            builder.tile("i64", 1), *operands, bc.IntegerOverflow[flag]
        )
        builder.store(out, "i64", 1, result)

    hazards = Prepared(*build(emit, ("int64", [left]), ("int64", 1))).hazards()
    assert hazards == ([] if holds else [("promise", Place(FILE, 5))])


@pytest.mark.parametrize(
    ("predicate", "holds"),
    [
        (bc.Bounded(8, 21), True),
        (bc.Bounded(9, None), False),
        (bc.Bounded(None, 20), False),
        (bc.DivBy(4, 2, 0), True),
        (bc.DivBy(8, 2, 0), False),
        (bc.DivBy(4, 4, 0), False),
        (bc.DivBy(2), False),
    ],
)
def test_an_assumption_about_a_tile_is_checked(predicate, holds):
    def emit(builder, x):
        builder.at(3).AssumeOp(builder.tile("i32", 4), builder.load(x, "i32", 4), predicate)

    assert (Prepared(*build(emit, ("int32", [8, 9, 20, 21]))).hazards() == []) == holds


def dividing(prepare, way, divisors, n=1):
    x, y = i32(len(divisors), constant=0), i32(len(divisors), data=divisors)
    return prepare("quotients", 1, x=x, y=y, out=i32(len(divisors)), n=n, WAY=way)


@pytest.mark.parametrize(
    ("way", "comment"),
    list(enumerate(["divides", "takes a remainder", "divides scalars", "decides by a quotient"])),
)
def test_an_integer_division_by_zero_names_its_line(prepare, way, comment):
    assert dividing(prepare, way, (1, 2, 3, 0, 5, 6, 7, 8), n=0).hazards() == [("division", line(comment))]
    outcome = dividing(prepare, way, (1, 2, 3, 4, 5, 6, 7, 8)).run()
    assert outcome.hazards == outcome.discarded == ()


def test_dividing_by_padding_is_a_hazard_only_if_something_depends_on_it(prepare):
    dropped = dividing(prepare, 0, (1, 2, 3)).run()
    assert (dropped.hazards, [each.place for each in dropped.discarded]) == ((), [line("divides")])
    assert dividing(prepare, 3, (1, 2, 3)).hazards() == [("division", line("decides by a quotient"))]


@pytest.mark.parametrize("poison", [False, True])
def test_a_masked_lane_of_a_compare_and_swap_gives_what_was_expected(prepare, poison):
    swap = prepare("swap_past_the_end", 1, x=i32(3, constant=5), seen=i32(8))
    assert swap.written("seen", poison=poison).tolist() == [5, 5, 5, 13, 14, 15, 16, 17]
