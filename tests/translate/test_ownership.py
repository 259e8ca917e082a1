"""Kernels whose blocks write disjoint pieces become safe Rust, and the others say which line prevents it."""

import itertools
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.arrays import array, floats, ints
from workbench.base.errors import Unsupported
from workbench.translate.ownership import ranges
from workbench.translate.ownership.polynomials import ZERO, Poly

SOURCE = Path(__file__).with_name("kernels") / "owned_pieces.py"
SAFE = {
    "dealt_rows": (
        "y: pieces of [ROWS, all]",
        [(blocks, floats(18, 7), floats(18, 7), floats(18), floats(blocks, 7), 4, 8) for blocks in (2, 7)],
    ),
    "folded_heads": (
        "flat: axis 0 split into runs of length",
        [((2, 6), floats(2, 3, 7, 6), floats(2, 3, 7, 6), floats(48), 3, 8, 4)],
    ),
    "swapped_halves": ("launched as (length, grid[0] // length, 1)", [(10, floats(2, 3, 5, 8), 5, 4)]),
    "columns_first": (
        "edge: seen with the axes [[], [0]]",
        [((3, 2), floats(7, 20), floats(7, 20), floats(7))],
    ),
    "flat_rows": ("y: axis 0 split into runs of pitch", [(3, floats(39), floats(39), 13, 11, 4)]),
    "runs_of_rows": ("y: pieces of [RUN, all]", [(4, floats(8, 8), floats(8, 8), 7, 3)]),
    "banded_tiles": ("walked in bands of BAND rows", [(5, floats(2, 18, 20), floats(2, 18, 20), 3)]),
    "advanced_by_hand": (
        "rows: axis 0 split into runs of pitch",
        [(3, floats(37), floats(), floats(37), floats(33), 11, 4)],
    ),
    "upper_triangle": ("y: pieces of [1, all]", [(5, floats(5, 5), floats(5, 5), floats(15), 3)]),
    "unrolled_hashes": ("y: pieces of [4]", [(2, ints(8), 1000, 37)]),
    "measures_a_transpose": (
        "seen with the axes [[1], [0]]",
        [((3, 2), floats(2, 3), floats(2, 3), 5, 6, 7)],
    ),
}


@pytest.mark.parametrize("kernel", SAFE)
def test_safe_port_matches_its_original(porting, kernel):
    cut, launches = SAFE[kernel]
    port = porting(f"owned_pieces:{kernel}", *launches)
    draft = port.draft()
    assert cut in draft.plan
    assert port.assert_passes(draft).safe


def test_a_loop_whose_end_is_far_below_zero_takes_no_turn(porting):
    port = porting("owned_pieces:runs_of_rows", *SAFE["runs_of_rows"][1])
    draft = port.draft()
    (launch,) = port.judge(draft, [port.launch(4, floats(8, 8), floats(8, 8), 2 - 2**31, 3)]).launches
    assert launch.verdict == "unchecked" and "wrote nothing" in launch.message


def test_unused_arrays_are_optional_and_an_input_may_be_its_output(porting):
    port = porting("owned_pieces:scaled", (3, floats(20), floats(20), floats(20), floats(20), True, True))
    (apart,) = port.launches
    unused = {"weights": apart.args["y"], "kept": apart.args["y"], "WEIGHTED": False, "KEEPS": False}
    port.launches += [
        replace(apart, args={**apart.args, **more}) for more in (unused, {"x": apart.args["y"]})
    ]
    draft = port.draft()
    assert "kept: Option<&'a mut impl ArrayMut<" in draft.rust
    assert draft.rust.count("cutile::entry") == 1
    assert port.assert_passes(draft).safe
    # Left out, `x` would be taken for `y`.
    crossed = replace(apart, args={**apart.args, "x": apart.args["kept"]})
    shifted = replace(apart, args={**apart.args, "x": replace(apart.args["y"], offset=1)})
    plans = port.toolchain.build(draft.rust, [crossed, shifted]).plans
    assert [plan.verdict for plan in plans] == ["unsupported"] * 2


def test_one_entry_reads_in_place_in_helpers_measures_and_loads_that_leave_a_loop(porting):
    port = porting("owned_pieces:over_first_tile", (3, array("float16", 3, 20), floats(3, 20)))
    (apart,) = port.launches
    port.launches.append(replace(apart, args={**apart.args, "x": apart.args["y"]}))
    draft = port.draft()
    assert draft.rust.count("cutile::entry") == 1
    before, loop = draft.rust.split("for column in")
    assert "load_own(" in before.partition("cutile::entry")[2] and "load_own(" not in loop
    assert port.assert_passes(draft).safe


def test_the_launcher_checks_what_the_proof_relied_on(porting):
    port = porting("owned_pieces:folded_heads", *SAFE["folded_heads"][1])
    x, out, flat = floats(2, 3, 7, 6), floats(2, 3, 7, 6), floats(48)
    refused = {
        "out.shape[1] must be heads": ((2, 4), x, out, flat, 2, 8, 4),
        ", or blocks would overlap in": ((2, 6), x, out, floats(42), 3, 7, 4),
        "cannot be cut": ((2, 6), x, floats(2, 3, 7, 6, strides=(126, 6, 18, 1)), flat, 3, 8, 4),
        "would share": ((2, 6, 2), x, out, flat, 3, 8, 4),
    }
    plans = port.toolchain.build(port.draft().rust, [port.launch(*each) for each in refused.values()]).plans
    for plan, reason in zip(plans, refused, strict=True):
        assert plan.verdict == "unsupported"
        assert reason in plan.message


def test_a_split_whose_stride_overflows_is_refused_though_more_steps_follow(porting):
    port = porting("owned_pieces:folded_heads", *SAFE["folded_heads"][1])
    rust, splits = re.subn(r"\.split\(0, length\)", r"\g<0>.axes(&[&[0], &[1]])", port.draft().rust)
    assert splits == 1
    x, out, flat = floats(2, 3, 7, 6), floats(2, 3, 7, 6), floats(48, strides=(2**29,))
    (plan,) = port.toolchain.build(rust, [port.launch((2, 6), x, out, flat, 3, 8, 4)]).plans
    assert plan.verdict == "unsupported"
    assert "cannot be cut" in plan.message


@pytest.mark.parametrize(
    "kernel",
    [
        "through_indices",
        "adds_up",
        "reads_a_neighbour",
        "runs_backwards",
        "cancels_lanes",
        "forgets_an_axis",
        "carries_across_tiles",
        "advances_sometimes",
        "advances_twice",
        "counts_past_the_loop",
        "reads_after_advancing",
        "starts_at_one",
        "changes_its_step",
        "has_two_widths",
        "divides_if_it_can",
        "has_huge_pieces",
    ],
)
def test_without_a_proof_the_port_is_literal_and_names_the_line(porting, kernel):
    more = [ints(8, data=tuple(range(8)))] if kernel == "through_indices" else []
    # One block cannot race, but the port must also serve larger grids.
    y = floats(8, 8) if kernel in ("carries_across_tiles", "has_two_widths") else floats(64)
    port = porting(f"owned_pieces:{kernel}", (1, floats(8), y, *more))
    lines = SOURCE.read_text().splitlines()
    start = next(number for number, line in enumerate(lines) if line.startswith(f"def {kernel}("))
    line = next(number for number in itertools.count(start) if lines[number].endswith("# unproved")) + 1
    draft = port.draft()
    assert "pub unsafe fn launch" in draft.rust
    assert re.search(rf"could not be proved\n#\s+owned_pieces.py:{line}: ", draft.plan)
    with pytest.raises(Unsupported, match="no safe form") as refusal:
        port.draft('form = "safe"')
    assert refusal.value.place.line == line


@pytest.mark.parametrize(
    ("kernel", "launch"),
    [
        ("tuned_gather", (2, floats(16), floats(16))),
        ("heavily_tuned_gather", (2, floats(16), floats(16))),
        ("doubled_along_three_axes", ((2, 3, 2), floats(2, 3, 16))),
    ],
)
def test_a_safe_form_that_is_known_to_be_slower_is_taken_only_on_request(porting, kernel, launch):
    port = porting(f"owned_pieces:{kernel}", launch)
    assert "the safe form is slower" in port.draft().plan
    assert "unsafe" not in port.draft('form = "safe"').rust


def test_a_block_with_all_the_registers_can_afford_the_mask(porting):
    port = porting("owned_pieces:lone_tuned_gather", (2, floats(16), floats(16)))
    assert "unsafe" not in port.draft().rust


def test_a_gather_that_gains_a_mask_loses_the_lowest_latency_hint(porting):
    port = porting("owned_pieces:lightly_tuned_gather", (2, floats(16), floats(16)))
    draft = port.draft()
    assert "unsafe" not in draft.rust and "latency::<" not in draft.rust
    assert "`latency=1` is left out" in draft.plan
    assert port.draft('form = "literal"').rust.count("latency::<1>") == 2


def test_a_loop_that_scatters_loaded_tiles_keeps_its_index_and_divides_for_the_turn(porting):
    port = porting("owned_pieces:scatters_loaded_tiles", (3, floats(7, 20), floats(7, 20)))
    draft = port.draft()
    assert port.assert_passes(draft).safe
    assert "let turn = floor_div(row - program_id(0), num_programs(0));" in draft.rust


def test_a_cut_does_not_rest_on_an_extent_that_happens_to_be_one(porting):
    port = porting("owned_pieces:steps_between_digits", ((6, 2), floats(2, 1, 3, 8), floats(2, 1, 3, 8), 1))
    longer = port.launch((6, 2), floats(2, 5, 3, 8), floats(2, 5, 3, 8), 5)
    assert port.assert_passes(launches=[longer]).safe


def test_a_cut_does_not_rest_on_tiles_that_happen_to_divide_a_row(porting):
    port = porting("owned_pieces:chunks_of_rows", (6, floats(3, 16), floats(3, 16), 8))
    assert port.assert_passes(launches=[port.launch(9, floats(3, 19), floats(3, 19), 8)]).safe


@pytest.mark.parametrize(
    ("kernel", "numbers", "condition"),
    [("strides_by", [2], "step > 0"), ("shifted_rows", [8, 2], "-floor_div(pad, 2) <= 0")],
)
def test_a_sign_that_the_proof_needs_is_checked(porting, kernel, numbers, condition):
    draft = porting(f"owned_pieces:{kernel}", (2, floats(16), floats(16), *numbers)).draft('form = "safe"')
    assert f"require({condition}," in draft.rust


def test_a_remainder_may_be_written_as_a_difference(porting):
    assert (
        "walked in bands"
        in porting("owned_pieces:subtracts_the_row", (3, floats(4), floats(9, 9))).draft().plan
    )


def test_a_walk_must_give_each_matrix_all_its_tiles(porting):
    port = porting("owned_pieces:told_its_matrices", (2, floats(2, 8, 8), 4, 8))
    report = port.judge(port.draft('form = "safe"'), [*port.launches, port.launch(2, floats(2, 8, 8), 3, 8)])
    assert [launch.verdict for launch in report.launches] == ["passed", "unsupported"]


def test_an_index_of_too_many_steps_gives_a_literal_port(porting):
    assert "in too many steps" in porting("owned_pieces:counts_by_ones", (2, floats(1024))).draft().plan


def test_the_literal_form_can_be_chosen(porting):
    draft = porting("owned_pieces:runs_of_rows", *SAFE["runs_of_rows"][1]).draft('form = "literal"')
    assert "pub unsafe fn runs_of_rows" in draft.rust
    assert 'form = "literal"' in draft.plan


def test_bounds_hold_for_every_value_of_random_indices():
    chooser = random.Random(0)
    operations = [
        (lambda a, b, n: a + b, lambda a, b, n: a + b),
        (lambda a, b, n: a - b * n, lambda a, b, n: a - b * n),
        (lambda a, b, n: ranges.quotient(a, Poly.of(n)), lambda a, b, n: a // n),
        (lambda a, b, n: ranges.remainder(a, Poly.of(n)), lambda a, b, n: a % n),
        (lambda a, b, n: ranges.extreme("min", a, b + n), lambda a, b, n: min(a, b + n)),
        (lambda a, b, n: ranges.extreme("max", a, b - n), lambda a, b, n: max(a, b - n)),
    ]
    points, bounded = list(itertools.product(range(5), range(4))), 0
    for _ in range(300):
        atoms = [ranges.unknown(lows=[ZERO], highs=[Poly.of(last)]) for last in (4, 3)]
        values = [(Poly.of(atom), [point[axis] for point in points]) for axis, atom in enumerate(atoms)]
        for _ in range(4):
            (symbolic, plain), n = chooser.choice(operations), chooser.randint(1, 4)
            (a, xs), (b, ys) = chooser.choices(values, k=2)
            values.append((symbolic(a, b, n), [plain(x, y, n) for x, y in zip(xs, ys, strict=True)]))
        (poly, numbers), (fact, tests) = values[-1], chooser.choice(values)
        kept = [number for number, test in zip(numbers, tests, strict=True) if test <= 2]
        highs, lows = (side(poly, [Poly.of(2) - fact]) for side in (ranges.most, ranges.least))
        assert all(low.number <= each <= high.number for each in kept for low in lows for high in highs)
        bounded += bool(highs and lows)
    assert bounded > 250


def test_the_first_element_of_a_row_is_not_written_where_the_rows_are_empty(porting):
    outputs = floats(7, 3), floats(5, 1), floats(7, 0)
    launches = [(3, floats(7, 8), out, floats(7)) for out in outputs]
    port = porting("owned_pieces:sum_in_first_column", *launches)
    draft = port.draft()
    assert "own_element_in_turn(out, turn)" in draft.rust
    assert port.assert_passes(draft).safe
