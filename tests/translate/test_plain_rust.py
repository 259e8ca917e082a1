"""Drafts do not show how the translator works."""

from tests.support.arrays import floats


def kernel_of(draft):
    return draft.rust[: draft.rust.index("\n}\n")]


def test_stores_that_wait_for_nothing_have_no_token(porting):
    rust = kernel_of(porting("plainly:copy_steps", (2, floats(2, 16), floats(2, 16), 8)).draft())
    assert "token" not in rust and "_after" not in rust


def test_one_token_orders_an_array_that_each_round_reads_and_then_writes(porting):
    port = porting("plainly:swap_often", (2, floats(2, 16), 3, 8))
    draft = port.draft('form = "literal"')
    assert port.assert_passes(draft).ir == "same"
    rust = kernel_of(draft)
    assert rust.count("new_token_unordered") == 1
    assert rust.count("join_tokens") == 1 and "join_tokens(&[low_read.1, high_read.1])" in rust
