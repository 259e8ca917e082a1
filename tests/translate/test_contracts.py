"""An unsafe launcher says which arguments keep it safe."""

from dataclasses import replace

import pytest

from tests.support.arrays import floats, ints

OWN_MEMORY = "Each element of `{}` must have memory of its own, which no other array shares."
FLAT_GRID = "`grid.1` and `grid.2` must be 1"
APART = ", so that no two blocks meet."
CONTRACTS = {
    "wrapped_rows": (
        (3, ints(40), 5, 7, 4),
        "Block `bx` writes `y[(bx * tile + i) / width * pitch + (bx * tile + i) % width]` for `i < tile`.",
        f"{FLAT_GRID}, and `pitch` must be at least `width`{APART}",
        "`width` and `pitch` must be positive, and no index may overflow `i32`.",
        OWN_MEMORY.format("y"),
    ),
    "reads_its_neighbour": (
        (1, floats(9), 4),
        FLAT_GRID + APART,
        "No two blocks may write one element of `y` (at `[lanes]` in the kernel), "
        "nor read what another writes.",
        OWN_MEMORY.format("y"),
    ),
    "routed": (
        (2, floats(3, 4), ints(2), ints(8), floats(8), 4),
        FLAT_GRID + APART,
        "The values read from `targets` must be distinct, except those outside `0..y.shape()[0]`. "
        "A read past its end gives -1.",
        "`table` must have at least the shape `[_, 1]`.",
        "The kernel's `pick`, which comes from `picks`, must lie in `0..table.shape()[0]`.",
        "No index may overflow `i32`.",
        OWN_MEMORY.format("y"),
    ),
    "counted": ((4, ints(4), ints(3)), OWN_MEMORY.format("counts")),
}


def contract_in(rust):
    """The paragraph and the items of the launcher's `# Safety` section."""
    section = rust.split("\n/// # Safety\n")[1].split("\npub unsafe fn")[0]
    lines = (line.removeprefix("///").strip() for line in section.splitlines() if line.startswith("///"))
    return [" ".join(rule.split()) for rule in "\n".join(lines).removeprefix("- ").split("\n- ")]


@pytest.mark.parametrize("kernel", CONTRACTS)
def test_the_contract_is_in_terms_of_the_arguments(porting, kernel):
    launch, *rules = CONTRACTS[kernel]
    assert contract_in(porting(f"contracts:{kernel}", launch).draft().rust) == rules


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
