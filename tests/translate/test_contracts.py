"""An unsafe launcher says which arguments keep it safe."""

from dataclasses import replace

import pytest

from tests.support.arrays import array, floats, ints

OWN_MEMORY = "Each element of `{}` must have memory of its own, which no other array shares."
APART = ", so that no two blocks meet."
CONTRACTS = {
    "wrapped_rows": ((3, ints(40), 5, 7, 4), OWN_MEMORY.format("y")),
    "reads_its_neighbour": (
        (1, floats(9), 4),
        "No two blocks may write one element of `y`, nor read what another writes.",
        OWN_MEMORY.format("y"),
    ),
    "routed": (
        (2, floats(3, 4), ints(2), ints(8), floats(8), 4),
        "The values read from `targets` must be distinct, except those outside `0..y.shape()[0]`.",
        "Each value read from `picks` must lie in `0..table.shape()[0]`.",
        OWN_MEMORY.format("y"),
    ),
    "counted": ((4, ints(4), ints(3)), OWN_MEMORY.format("counts")),
}


def contract_in(rust):
    """The paragraph and the items of the launcher's `# Safety` section."""
    section = (
        rust.split("\n/// # Safety\n")[1].split("\npub unsafe fn")[0].split("`launch` checks the rest")[0]
    )
    lines = (line.removeprefix("///").strip() for line in section.splitlines() if line.startswith("///"))
    return [" ".join(rule.split()) for rule in "\n".join(lines).removeprefix("- ").split("\n- ")]


@pytest.mark.parametrize("kernel", CONTRACTS)
def test_the_contract_is_in_terms_of_the_arguments(porting, kernel):
    launch, *rules = CONTRACTS[kernel]
    assert contract_in(porting(f"contracts:{kernel}", launch).draft().rust) == rules


def refusals(port, rust, *launches):
    built = port.toolchain.build(rust, [port.launch(*each) for each in launches])
    return [getattr(each, "message", None) for each in port.toolchain.lower(built)]


def test_the_launcher_refuses_sizes_with_which_blocks_would_meet(porting):
    port = porting("contracts:wrapped_rows", CONTRACTS["wrapped_rows"][0])
    launches = [(3, ints(40), 5, 4, 4), ((3, 2), ints(40), 5, 7, 4), (1, ints(40), 5, 1, 4)]
    narrow, repeated, alone = refusals(port, port.draft().rust, *launches)
    assert "pitch must be at least width, or blocks would overlap in y" in narrow
    assert "the grid must be one-dimensional" in repeated
    assert alone is None
    assert "blocks_of" not in port.draft('form = "literal"').rust


def test_the_launcher_refuses_an_index_that_would_wrap_and_says_why_blocks_stay_apart(porting):
    port = porting("contracts:wrapped_rows", CONTRACTS["wrapped_rows"][0])
    rust = port.draft().rust
    fitting, wrapping = refusals(port, rust, (3, ints(40), 4, 2**29, 4), (3, ints(40), 4, 2**30 - 1, 4))
    assert fitting is None
    assert "an index into y would overflow i32" in wrapping
    assert "blocks, `pitch` is at least `width`. So an element's index" in " ".join(
        rust.replace("///", "").split()
    )
    assert any("must fit an `i32`" in rule for rule in contract_in(port.draft('form = "literal"').rust))


def test_a_tile_that_rounding_starts_past_the_end_is_left_to_the_caller(porting):
    port = porting("contracts:stacked_parts", ((2, 2), floats(8), floats(16), ints(1), 8, 4))
    rust = port.draft().rust
    assert refusals(port, rust, ((1, 2), floats(1), floats(2), ints(1), 1, 4)) == [None]
    assert any("`y` must be at least" in rule for rule in contract_in(rust))


def test_only_a_size_that_is_needed_is_checked(porting):
    port = porting("contracts:counted_prefix", (2, floats(12), ints(2), floats(4), floats(4), 4, 4))
    rust = port.draft().rust
    # No offset is needed, and short lengths keep the reads inside a shorter `x`.
    harmless = (2, floats(5), ints(2), floats(4), floats(4), 0, 4)
    served, short = refusals(port, rust, harmless, (2, floats(12), ints(2), floats(3), floats(4), 4, 4))
    assert served is None
    assert "scales must be at least tile long" in short
    assert "`x` must be at least `grid.0 * tile + offset` long." in contract_in(rust)


def test_an_array_that_a_placeholder_may_replace_has_its_own_type(porting):
    x, counts = array("float16", 8), ints(2)
    port = porting("contracts:weighted_counts", (2, x, array("float16", 8), counts, 1))
    launches = [(2, x, floats(8), counts, 1), (2, x, ints(1, 1), counts, 0)]
    assert refusals(port, port.draft().rust, *launches) == [None, None]


def test_an_unchecked_access_asks_for_a_length_where_the_constants_make_it(porting):
    port = porting("contracts:unchecked_pairs", ((2, 3), floats(25), floats(24), 3, 4, True))
    rules = contract_in(port.draft('form = "literal"').rust)
    assert f"`grid.2` must be 1, and `grid.1` must be at most `length`{APART}" in rules
    assert "`y` must be at least `grid.0 * tile * length` long." in rules
    assert "If `fast`, `x` must be at least `grid.0 * tile * length + 1` long." in rules


def test_a_condition_that_a_given_launch_breaks_is_not_asked(porting):
    port = porting("contracts:wrapped_rows", (2, ints(40), 8, 4, 2))
    rules = contract_in(port.draft().rust)
    assert "No two blocks may write one element of `y`." in rules
    assert not any("pitch" in rule for rule in rules)


def test_a_list_must_be_as_long_as_the_one_that_is_looped_over(porting):
    port = porting("contracts:paired_lists", (2, [floats(8)], [floats(8)]))
    draft = port.draft()
    assert not any("xs.len()" in rule for rule in contract_in(draft.rust))
    short = port.launch(2, [floats(8), floats(8)], [floats(8)])
    (problem,) = port.toolchain.lower(port.toolchain.build(draft.rust, [short]))
    assert "ys must be at least as long as xs" in problem.message


def test_a_written_array_is_borrowed_mutably_unless_it_may_be_shared(porting):
    port = porting("contracts:counted", CONTRACTS["counted"][0])
    assert "counts: &'a mut impl ArrayMut<i32>" in port.draft().rust
    assert "ArrayMut" not in port.draft('form = "literal"').rust
    (apart,) = port.launches
    port.launches.append(replace(apart, args={**apart.args, "x": apart.args["counts"]}))
    rust = port.draft().rust
    assert "ArrayMut" not in rust
    assert "no block may reach what another writes" in contract_in(rust)[0]
