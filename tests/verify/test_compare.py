import math

import numpy as np
import pytest

from workbench.model.element_types import FLOATS
from workbench.model.launches import ArraySpec, Launch
from workbench.runner.numbers.bounds import bound_for, compare_array, compare_buffers
from workbench.runner.numbers.seeded_data import buffers, literal_bits

SIGNED_FLOATS = [dtype for dtype in FLOATS if dtype != "float8_e8m0fnu"]


def compared(dtype, expected, actual, **bound):
    shape = np.shape(expected)
    expected, actual = (literal_bits(np, dtype, np.ravel(values).tolist()) for values in (expected, actual))
    spec = ArraySpec(dtype, shape, (1,) * len(shape), 0)
    return compare_array(np, "out", spec, expected, actual, bound_for(np, dtype, expected, **bound))


def test_equal_bits_are_told_from_close_values():
    assert compared("float32", [1.0, 2.0], [1.0, 2.0]).bit_equal
    close = compared("float32", [1.0, 2.0], [1.0000001, 2.0])
    assert not close.bit_equal and close.mismatch is None


@pytest.mark.parametrize("dtype", SIGNED_FLOATS)
@pytest.mark.parametrize("widen", [1, 1e30])
def test_zeros_fail_however_tiny_the_right_output_and_however_wide_the_bound(dtype, widen):
    tiny = max(FLOATS[dtype].smallest, 1e-300)
    assert compared(dtype, [tiny, -tiny], [0.0, 0.0], widen=widen, order_dependent=True).mismatch.wrong == 2


def test_a_mask_value_does_not_inflate_the_bound():
    assert compared(
        "float32", [-1e9, -1e9, -1e9, 0.5, 0.25], [-1e9, -1e9, -1e9, 0.5, 0.26]
    ).mismatch.worst == (4,)


def test_cancellation_is_measured_against_the_scale_of_the_data():
    assert compared("float32", [1.0, -2.0, 3.0, 1e-9], [1.0, -2.0, 3.0, 2e-7]).mismatch is None


def test_half_precision_does_not_pass_for_single():
    values = np.linspace(1, 2, 100)
    assert compared("float32", values, values.astype("float16")).mismatch


def test_integers_are_exact_to_the_last_of_64_bits():
    assert compared("int64", [2**62 + 1], [2**62]).mismatch.expected == str(2**62 + 1)


@pytest.mark.parametrize(
    ("expected", "actual", "agree"),
    [(math.nan, -math.nan, True), (math.nan, 1, False), (1, math.nan, False), (math.inf, -math.inf, False)],
)
def test_nan_only_for_nan(expected, actual, agree):
    assert (compared("float16", [expected, 1], [actual, 1]).mismatch is None) == agree


def test_sums_of_atomics_may_come_in_any_order():
    terms = np.random.default_rng(0).normal(size=(20_000, 8)).astype("float32")
    forwards, backwards = np.cumsum(terms, axis=0)[-1], np.cumsum(terms[::-1], axis=0)[-1]
    assert (forwards != backwards).any()
    assert compared("float32", forwards, backwards, order_dependent=True).mismatch is None
    assert compared("float32", forwards, backwards - terms[0], order_dependent=True).mismatch


def test_widening_lets_a_small_error_through():
    assert compared("float32", [1.0], [1.001]).mismatch
    assert compared("float32", [1.0], [1.001], widen=100).mismatch is None


def test_the_picture_shows_where_the_errors_lie():
    actual = np.ones((3, 4))
    actual[:, 3], actual[2, 0] = 2, 9
    mismatch = compared("float32", np.ones((3, 4)), actual).mismatch
    assert mismatch.picture == ("...#", "...#", "#..#")
    assert (mismatch.worst, mismatch.expected, mismatch.actual, mismatch.wrong) == ((2, 0), "1", "9", 4)


@pytest.mark.parametrize(
    ("number", "word", "array"), [(0, 0, "x"), (1, 0, None), (1, 3, "the bytes around out")]
)
def test_only_outputs_get_a_bound(number, word, array):
    arrays = {"x": ArraySpec("float32", (4,), (1,), 0), "out": ArraySpec("float32", (2, 3), (4, 1), 1)}
    launch = Launch("m:k", (1, 1, 1), arrays)
    expected, actual = ({n: each.contents(np, 0) for n, each in buffers(launch).items()} for _ in range(2))
    actual[number].view("uint32")[word] ^= 1
    result = compare_buffers(np, launch, expected, actual, written={"out"})
    assert not result.bit_equal
    assert (result.mismatch and result.mismatch.array) == array
