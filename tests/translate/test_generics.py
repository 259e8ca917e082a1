"""A draft has as few generics as will do, under names that say what they are for."""

import re

from tests.support.arrays import array, floats


def generics(draft):
    declared = re.search(r"pub fn \w+<(.*?)>\(", draft.rust, re.DOTALL)[1]
    return re.findall(r"(\w+):", declared)


def test_a_type_that_the_arms_choose_is_a_generic_only_where_arithmetic_needs_it(porting):
    def launch(mode, is_given):
        x, stats = array("float16", 4, 8), array("bfloat16", 4)
        return 4, x, floats(1, 8), stats, x, mode, is_given

    port = porting("chosen_types:modes", launch(1, True), launch(2, False))
    draft = port.draft()
    assert set(generics(draft)) == {"T", "TScales", "TStats", "TAcc", "TCompute", "MODE", "GIVEN"}
    assert "/// `TAcc` is `T` if `MODE == 2`, else `f32`." in draft.rust
    assert draft.rust.count("literal::<TAcc>(0.0)") == 1 and draft.rust.count("if MODE == 2") == 0
    assert "must be 0, 1 or 2" in draft.rust
    port.assert_passes(draft)


def test_a_mode_that_a_launch_gives_is_served_although_no_branch_names_it(porting):
    x = array("float16", 4, 8)
    draft = porting("chosen_types:modes", (4, x, floats(1, 8), floats(4), x, 3, True)).draft()
    assert "must be 0, 1 or 2" not in draft.rust and "if MODE == 2" in draft.rust


def test_an_operand_type_needs_no_flag_and_an_extent_that_is_a_constant_no_generic(porting):
    def port(rows):
        return porting("chosen_types:chunks", ((2, 3), floats(8, 8), floats(8, 8), floats(2, 3, rows, 8), 8))

    assert generics(port(8).draft()) == ["T", "TMma", "CHUNK"]
    assert "out.shape()[2] == chunk" in port(8).draft().rust
    assert len(generics(port(16).draft())) == 4
