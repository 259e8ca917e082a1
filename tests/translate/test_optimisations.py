"""Ports fuse, hoist and split as Python's compiler does."""

import itertools

import pytest

from tests.support.arrays import array, floats

LITERAL = 'form = "literal"'


def test_the_same_products_are_fused_under_all_constants(porting):
    flags = itertools.product((False, True), repeat=2)
    dtypes = itertools.cycle(("float32", "float16"))
    port = porting("optimised:fused", *[(1, array(next(dtypes), 16), floats(72), *each) for each in flags])
    draft = port.draft(LITERAL)
    assert port.assert_passes(draft).ir == "same"
    assert "-> Summand<f32" in draft.rust and "term.plus(other.fused_if(" in draft.rust


def test_a_product_from_one_line_or_from_the_last_arms_needs_no_summand(porting):
    launches = [(1, array("float16", 32), floats(16), mode) for mode in (0, 1)]
    port = porting("optimised:plainly_fused", *launches)
    draft = port.draft(LITERAL)
    assert port.assert_passes(draft).ir == "same"
    assert "unrounded" not in draft.rust and draft.rust.count(".mul_add(") == 4
    assert draft.rust.count("if MODE == 0 {") == 1, "the arms that square differ only in idle casts"


def test_a_loop_is_split_and_its_steady_load_moved_out(porting):
    launches = [
        (2, floats(48), floats(16), turn, 6, masked) for turn, masked in ((2, True), (9, True), (2, False))
    ]
    port = porting("optimised:looped", *launches)
    draft = port.draft(LITERAL)
    assert port.assert_passes(draft).ir == "same"
    before, first, second = draft.rust.split("for index in")
    assert [part.count("load(x") for part in (before, first, second)] == [1, 1, 1]
    assert [".max(" in part for part in (first, second)] == [False, True]


def test_a_long_loop_that_is_split_has_its_body_once(porting):
    launches = [(1, floats(48), floats(8), 2, 6, masked) for masked in (True, False)]
    port = porting("optimised:looped_at_length", *launches)
    draft = port.draft()
    port.assert_passes(draft)
    assert draft.rust.count("tanh(") == 1 and draft.rust.count("accumulate_over_x") == 3
    assert "const FROM_TURN: bool" in draft.rust, "the kernel has an `APPLY_MASK` of its own"


def test_a_safe_round_is_skipped_and_not_padded_where_a_load_decides_on_its_product(porting):
    matrices = [floats(2, 32, 32) for _ in range(3)]
    counts = [array("int32", 2, data=(9, 32)), array("int32", 2, 2, data=(0, 32, 0, 20))]
    port = porting("optimised:skips_tiles", (3, *matrices, *counts))
    draft = port.draft()
    assert port.assert_passes(draft).safe
    assert "batch < counts.shape()[0]" in draft.rust and "batch < ends.shape()[0]" in draft.rust


def test_named_constants_are_literals_of_the_tiles_type_and_keep_their_names(porting):
    port = porting("optimised:named_constants", (2, array("float16", 512), array("float16", 512)))
    draft = port.draft(LITERAL)
    assert port.assert_passes(draft).ir == "same"
    assert "literal::<T>(SLOPE)" in draft.rust and "literal::<T>(SHIFT)" in draft.rust
    assert ".cast::" not in draft.rust


def test_numbers_keep_their_names_digits_and_formulas(porting):
    port = porting("optimised:written_numbers", (1, array("int32", 8), floats(8)))
    draft = port.draft(LITERAL)
    assert port.assert_passes(draft).ir == "same"
    kept = ("latency::<LATENCY>", "0x7FFFFFFF", "2147483647.0", "INV_LOG_2: f32 = LOG2_E", "`3.0 * 0.044715`")
    assert [each for each in kept if each not in draft.rust] == []


def test_an_index_that_leads_to_a_load_and_a_store_gets_no_promised_bounds(porting):
    port = porting("optimised:copies_and_sums", (1, floats(32), floats(32), floats(8)))
    draft = port.draft(LITERAL)
    assert port.assert_passes(draft).ir == "same"
    assert "for j in loop_end(0).." in draft.rust and draft.rust.count("loop_end(") == 1


@pytest.mark.parametrize("kernel", ["early_returns", "early_returns_of_other_kinds"])
def test_no_product_is_fused_through_a_parameter_of_a_helper_that_returns_early(porting, kernel):
    port = porting(f"optimised:{kernel}", (1, floats(24), floats(24), True))
    draft = port.draft(LITERAL)
    assert port.assert_passes(draft).ir == "same" and "mul_add" not in draft.rust
