"""Only what needs a copy gets one, for conditions that can hold, and under a name that says which."""

import re

import pytest

from tests.support.arrays import array, floats
from workbench.base.errors import Unsupported
from workbench.toolchain.generics import ConstGenerics
from workbench.translate.conditions import follows
from workbench.translate.symbols import Sym, all_of, any_of, apply, choose, known, negate

N, M, FLAG = Sym("param", "int", name="N"), Sym("param", "int", name="M"), Sym("param", "bool", name="FLAG")


def compared(op, left, right):
    return apply(op, left, known(right))


def entries(draft):
    return re.findall(r"pub (?:unsafe )?fn (\w+)", draft.rust.partition("\n}\n")[0])


@pytest.mark.parametrize(
    ("given", "condition", "expected"),
    [
        ([compared("eq", N, 4)], compared("eq", N, 2), False),
        ([compared("eq", N, 4)], compared("eq", compared("floordiv", N, 2), 2), True),
        ([compared("ne", N, 4)], compared("eq", N, 2), None),
        ([compared("gt", N, 1), compared("lt", N, 3)], compared("eq", N, 2), True),
        ([compared("gt", N, 1), compared("le", N, 3)], compared("eq", N, 2), None),
        ([apply("lt", N, M)], apply("le", M, N), False),
        ([apply("le", N, M)], apply("le", M, N), None),
        ([negate(all_of([FLAG, compared("eq", N, 1)])), FLAG], compared("eq", N, 1), False),
        ([compared("eq", choose(FLAG, known(1), known(2)), 2)], FLAG, False),
        ([], any_of([compared("lt", N, 2), compared("gt", N, 1)]), True),
    ],
)
def test_what_follows_from_conditions(given, condition, expected):
    assert follows(condition, tuple(given)) is expected


def test_arms_of_different_shapes_share_a_safe_entry(porting):
    def launch(pages, turn):
        return 2, floats(64, 8), floats(64, 8), floats(8 * pages, 8), pages, 4, turn

    port = porting("constant_arms:shapes", launch(2, False))
    draft = port.draft()
    assert entries(draft) == ["shapes_kernel"] and "unsafe" not in draft.rust
    assert draft.rust.count("exp(") == draft.rust.count("fn load_pages") == 1
    port.assert_passes(draft, [port.launch(*launch(*each)) for each in ((1, True), (2, False), (4, True))])


def test_only_the_line_that_meets_two_ranks_is_written_twice(porting):
    launches = [(1, array("float16", 8, 8), floats(4, 8), 2, 8, flag, flag) for flag in (True, False)]
    port = porting("constant_arms:ranks_and_types", *launches)
    draft = port.draft()
    assert len(entries(draft)) == draft.rust.count("tanh(") == draft.rust.count("load_at(") == 1
    port.assert_passes(draft)


def test_arrays_modes_and_unrolled_loops_need_no_second_entry(porting):
    launches = [
        (1, floats(12), floats(12), floats(4), floats(8), 11, *each) for each in ((1, True), (4, False))
    ]
    port = porting("constant_arms:other_values", *launches)
    draft = port.draft()
    assert len(entries(draft)) == draft.rust.count("sin(") == 1
    port.assert_passes(draft)


def test_arms_meet_helpers_jumps_and_run_time_branches(porting):
    port = porting(
        "constant_arms:with_jumps", *((1, floats(8), floats(24), 3, 8, flag) for flag in (True, False))
    )
    draft = port.draft()
    assert len(entries(draft)) == 1
    assert re.findall(r"fn (summary\w*)", draft.rust) == ["summary_flag", "summary_no_flag"]
    port.assert_passes(draft)


def test_a_carried_variable_that_a_jump_leaves_with_another_shape_is_refused(porting):
    port = porting("constant_arms:longer_after_a_jump", (1, floats(8), floats(8), 4, 8))
    with pytest.raises(Unsupported, match="the type of `tile`") as raised:
        port.draft()
    assert raised.value.place.line == port.facts.place.line + 5


def test_entries_that_remain_are_named_after_conditions_that_can_hold(porting):
    draft = porting("constant_arms:ranks_of_an_array", (1, floats(8), floats(8), 1)).draft()
    assert entries(draft) == [
        "ranks_of_an_array_mode_2",
        "ranks_of_an_array_mode_not_2_mode_at_least_3",
        "ranks_of_an_array_mode_not_2_mode_below_3",
    ]
    assert 'name = "ranks_of_an_array"' in draft.plan


def test_element_types_share_an_entry_only_where_their_rust_is_the_same(porting):
    types = ("int32", "float32", "uint64", "float64")
    launches = [(1, array(dtype, 6, range=(0, 9)), array(dtype, 8), False) for dtype in types]
    port = porting("constant_arms:for_any_number", *launches)
    draft = port.draft("[constants]\nHALVE = false")
    assert entries(draft) == ["for_any_number"]
    port.assert_passes(draft)
    assert "for_any_number_x_i32" in entries(port.draft())


def test_a_float_of_eight_bits_shares_the_entry_of_the_wider_ones(porting):
    launches = [(1, array(dtype, 8), array(dtype, 8)) for dtype in ("float8_e5m2", "float16")]
    port = porting("constant_arms:widened", *launches)
    draft = port.draft()
    assert len(entries(draft)) == 1
    port.assert_passes(draft)


def test_an_if_gives_the_variables_that_all_its_arms_set(porting):
    port = porting("constant_arms:sets_two", *((1, floats(8 + mode), floats(8), mode) for mode in (0, 2)))
    draft = port.draft()
    assert "let (low, mut high) = if MODE == 0" in draft.rust and "unused_assignments" not in draft.rust
    assert ConstGenerics(draft.rust).movable("sets_two") == []
    port.assert_passes(draft)


def test_neither_a_skipped_round_nor_an_unset_variable_needs_a_dummy(porting):
    arrays = floats(32), floats(8), array("int32", 4, range=(0, 2)), floats(32)
    port = porting("constant_arms:set_by_some_arms", *((1, *arrays, 4, flag, flag) for flag in (True, False)))
    draft = port.draft()
    assert "let skip = if HAS_LABELS" in draft.rust and "unused_assignments" not in draft.rust
    assert [name for name in re.findall(r"let mut (\w+)", draft.rust) if "out" not in name] == ["total"]
    port.assert_passes(draft)


def test_two_ranks_of_an_output_or_of_a_tile_and_two_calls_need_no_copy(porting):
    launches = [
        (2, floats(2, 8), floats(16), *each) for each in ((floats(2), 2, True), (floats(2, 8), 1, False))
    ]
    port = porting("constant_arms:written_once", *launches)
    draft = port.draft()
    assert len(entries(draft)) == draft.rust.count("fn scaled") == draft.rust.count("tanh(") == 1
    assert "unsafe" not in draft.rust
    port.assert_passes(draft)


def test_an_arm_without_the_blocks_id_shares_the_safe_entry(porting):
    port = porting(
        "constant_arms:maybe_shifted", (2, floats(12), floats(12), True), (1, floats(8), floats(8), False)
    )
    draft = port.draft()
    assert len(entries(draft)) == 1 and "unsafe" not in draft.rust
    assert "require(shifted || blocks[0] == 1" in draft.rust
    port.assert_passes(draft)
