"""The CPU check of one launch, with a second Python kernel in the place of the port."""

from dataclasses import replace

import pytest

from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.verify.cpu.comparison import check_case
from workbench.verify.cpu_cases import Budget, Case

SAMPLED = Budget(whole=1, sample=1_000_000)


@pytest.fixture
def check(twin, twin_loader):
    def run(
        original, port, size=100, tile=32, fill=None, outputs=None, port_grid=None, port_tile=None, **case
    ):
        def launch_of(name, tile):
            x = ArraySpec("float32", (size,), (1,), 0, fill=fill or Fill())
            out = ArraySpec("float32", (outputs or size,), (1,), 1, fill=Fill(constant=0.0))
            return Launch(f"twins:{name}", (-(-size // tile), 1, 1), {"x": x, "out": out, "TILE": tile})

        launch = launch_of(original, tile)
        second = twin_loader.compile(twin(port), launch_of(port, port_tile or tile))
        second = replace(second, grid=port_grid or second.grid)
        return check_case(Case(launch, twin_loader.compile(twin(original), launch), second, **case))

    return run


def test_another_way_to_the_same_numbers_passes(check):
    finding = check("double", "double_backwards")
    assert (finding.verdict, finding.bit_equal, finding.sampled, finding.share) == (
        "passed",
        True,
        False,
        1.0,
    )
    assert (finding.profile.read, finding.profile.written, finding.profile.complete) == (
        {"x"},
        {"out"},
        {"out"},
    )


def test_zeros_fail_where_the_right_output_is_tiny(check):
    assert check("double", "write_zeros", fill=Fill(range=(-1e-20, 1e-20))).verdict == "failed"


@pytest.mark.parametrize("original", ["write_zeros", "write_nan"])
def test_an_output_that_already_holds_the_right_result_does_not_pass_for_written(check, original):
    finding = check(original, "write_nothing")
    assert finding.verdict == "failed" and (finding.mismatch.wrong, finding.mismatch.actual) == (
        100,
        "not written",
    )


def test_two_kernels_that_write_nothing_are_not_a_pass(check):
    assert check("write_nothing", "write_nothing").verdict == "unchecked"


def test_inputs_must_come_back_unchanged_to_the_bit(check):
    assert check("double", "double_and_spoil").mismatch.array == "x"


HAZARDS = {
    "leaves_array": "index, check_bounds=False",
    "write_race": "ct.store(out, (0,), tile * 2)",
    "read_race": "ct.where(neighbour",
    "false_promise": "assume_divisible_by",
}


@pytest.mark.parametrize("kernel", HAZARDS)
def test_a_hazard_fails_the_side_that_has_it(check, twin_line, kernel):
    assert check("double", kernel).verdict == "failed"
    finding = check(kernel, "double")
    assert finding.verdict == "original-fails"
    assert f"twins.py:{twin_line(HAZARDS[kernel])}" in finding.message


def test_a_kernel_that_never_ends_is_stopped_and_named(check, twin_line):
    finding = check("endless", "double", size=1 << 14, tile=1 << 14, budget=Budget(block=10_000_000))
    assert finding.verdict == "unchecked" and f"twins.py:{twin_line('while x.shape')}" in finding.message
    finding = check("double", "endless", size=1 << 14, tile=1 << 14)
    assert finding.verdict == "failed" and "never end" in finding.message


def test_undetermined_padding_is_a_warning_in_the_original_and_a_fault_in_the_port(check, twin_line):
    finding = check("sum_unpadded", "sum_unpadded", outputs=4)
    assert finding.verdict == "passed"
    assert [place.line for place in finding.profile.padding] == [twin_line("unpadded = ")]
    finding = check("sum_padded", "sum_unpadded", outputs=4)
    assert finding.verdict == "failed" and "padding" in finding.message
    assert check("double", "double").profile.padding == ()


def test_float_atomics_may_add_in_another_order(check):
    finding = check("total", "total_backwards", size=20_000, outputs=1)
    assert (finding.verdict, finding.profile.order_dependent) == ("passed", {"out"})
    assert check("total", "total", size=20_000, outputs=1, port_grid=(624, 1, 1)).verdict == "failed"


def test_a_partial_sum_of_atomics_is_not_held_against_a_sampled_port(check):
    assert check("total", "total_backwards", size=1 << 20, outputs=1, budget=SAMPLED).verdict != "failed"


@pytest.mark.parametrize(("port", "tile"), [("double", 1024), ("double_backwards", 1024), ("double", 4096)])
def test_a_huge_launch_is_sampled_by_output_region(check, port, tile):
    finding = check("double", port, size=(1 << 26) + 5, tile=1024, port_tile=tile)
    assert (finding.verdict, finding.sampled) == ("passed", True)
    assert 0 < finding.share < 0.05


@pytest.mark.parametrize("blocks", [1, 512, 1023])
def test_a_wrong_grid_fails_on_a_sampled_launch(check, blocks):
    finding = check("double", "double", size=1 << 20, tile=1024, port_grid=(blocks, 1, 1), budget=SAMPLED)
    assert (finding.verdict, finding.sampled) == ("failed", True)


def test_a_small_sample_has_blocks_between_the_first_and_the_last(check):
    sizes = {"size": 1 << 18, "tile": 1024}
    block = check("double", "double", size=1024, tile=1024).profile.work
    finding = check("double", "double_at_the_ends", **sizes, budget=Budget(whole=6 * block, sample=block))
    assert (finding.verdict, finding.sampled) == ("failed", True)


def test_a_sampled_port_may_not_write_what_the_original_leaves(check):
    sizes = {"size": 1 << 20, "outputs": 1 << 21, "tile": 1024}
    finding = check("double_scattered", "double_scattered", **sizes, port_grid=(1025, 1, 1), budget=SAMPLED)
    assert finding.verdict == "failed" and finding.mismatch.worst[0] >= 1 << 20


def test_inputs_of_our_own_making_allow_for_the_rounding_of_the_original_alone(check):
    far = {"size": 4096, "fill": Fill(mean=1000.0, std=1.0)}
    assert check("centred", "centred_by_shares", **far).verdict == "failed"
    assert check("centred", "centred_by_shares", **far, derived=True).verdict == "passed"
    assert check("variance", "variance_from_moments", **far, outputs=128, derived=True).verdict == "failed"


def test_an_overflow_on_one_side_is_a_mismatch_unless_it_is_at_the_edge_of_the_type(check):
    assert (
        check("double", "double_by_way_of_triple", fill=Fill(constant=1.5e38), derived=True).verdict
        == "failed"
    )
    edge = Fill(constant=3.4028234663852886e38 / 2)
    assert check("double", "double_and_a_bit", fill=edge).verdict == "failed"
    assert check("double", "double_and_a_bit", fill=edge, derived=True).verdict == "passed"
