import math

import ml_dtypes
import numpy as np
import pytest

from workbench.model.element_types import FLOATS
from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.runner.numbers.bit_formats import bits_type, decode, encode
from workbench.runner.numbers.bounds import array_bits
from workbench.runner.numbers.seeded_data import GAP_BYTE, buffers, named_arrays

REFERENCE_TYPES = {
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
    "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2,
}


def buffer_of(*specs):
    return buffers(Launch("m:k", (1, 1, 1), {f"a{index}": spec for index, spec in enumerate(specs)}))[0]


def values_of(spec, seed=0):
    return decode(np, spec.dtype, array_bits(np, spec, buffer_of(spec).contents(np, seed)))


def vector(dtype, fill=None, size=50_000):
    return ArraySpec(dtype, (size,), (1,), 0, fill=fill or Fill())


@pytest.mark.parametrize("dtype", REFERENCE_TYPES)
def test_small_floats_are_coded_as_ml_dtypes_codes_them(dtype):
    every = np.arange(np.iinfo(bits_type(dtype)).max + 1).astype(bits_type(dtype))
    with np.errstate(invalid="ignore"):
        numbers = every.view(REFERENCE_TYPES[dtype]).astype("float64")
        np.testing.assert_array_equal(decode(np, dtype, every), numbers)
    finite = np.unique(numbers[np.isfinite(numbers)])
    halfway = (finite[1:] + finite[:-1]) / 2
    inputs = np.concatenate([finite, halfway, halfway * (1 - 1e-4)]).astype("float32")
    np.testing.assert_array_equal(
        encode(np, dtype, inputs), inputs.astype(REFERENCE_TYPES[dtype]).view(every.dtype)
    )
    assert FLOATS[dtype].largest == finite[-1]


def test_version_1_of_the_data_never_changes():
    assert values_of(vector("float32", size=3)).tolist() == [
        1.4979956150054932,
        -0.28701892495155334,
        -0.21555490791797638,
    ]
    assert values_of(vector("int64", Fill(range=(-(2**40), 2**40)), 2), seed=7).tolist() == [
        664401171972,
        225336506340,
    ]


def test_normal_fill_has_its_moments_and_is_clamped():
    values = values_of(vector("float32", Fill(mean=3.0, std=0.5, range=(2.0, 9.0))))
    assert values.min() == 2.0
    assert np.median(values) == pytest.approx(3.0, abs=0.02)
    assert np.percentile(values, 84.1) == pytest.approx(3.5, abs=0.03)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_integer_range_is_inclusive(dtype):
    assert set(values_of(vector(dtype, Fill(range=(3, 6)))).tolist()) == {3, 4, 5, 6}


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "float8_e5m2", "int16"])
def test_the_default_fill_is_signed_and_varied(dtype):
    values = values_of(vector(dtype))
    assert 0.4 < (values < 0).mean() < 0.6
    assert np.unique(values).size > 50


def test_seed_and_buffer_both_change_the_data():
    spec = vector("float32", size=2000)
    other = ArraySpec("float32", (2000,), (1,), 1)
    elsewhere = decode(
        np, "float32", buffers(Launch("m:k", (1, 1, 1), {"b": other}))[1].contents(np, 0).view("uint32")
    )
    for different in (values_of(spec, seed=1), elsewhere):
        assert abs(np.corrcoef(values_of(spec), different)[0, 1]) < 0.1


def test_any_part_can_be_made_without_the_rest():
    buffer = buffer_of(ArraySpec("float16", (300, 250), (260, 1), 0, offset=5))
    whole = buffer.contents(np, 0)
    np.testing.assert_array_equal(buffer.contents(np, 0, 70_000, 80_008), whole[70_000:80_008])
    positions = np.array([77_000, 0, 5, 256, 300])
    np.testing.assert_array_equal(
        buffer.elements(np, 0, "float16", positions), whole.view("uint16")[positions]
    )
    huge = buffer_of(vector("float32", size=1 << 33))
    assert np.isfinite(huge.contents(np, 0, 1 << 34, (1 << 34) + 64).view("float32")).all()


def test_listed_data_follows_strides_and_leaves_gaps_and_guard_bands():
    spec = ArraySpec("int8", (2, 2), (1, 3), 0, offset=1, fill=Fill(data=(1, 2, 3, 4)))
    gap = GAP_BYTE
    assert buffer_of(spec).contents(np, 0, -8, 8).tolist() == [*[gap] * 9, 1, 3, gap, 2, 4, gap, gap]


def test_stride_zero_repeats_one_row():
    values = values_of(ArraySpec("float32", (3, 4), (0, 1), 0)).reshape(3, 4)
    assert (values == values[0]).all() and np.unique(values).size == 4


def test_interleaved_views_of_one_buffer_keep_their_own_fills():
    even = ArraySpec("float32", (4,), (2,), 0, fill=Fill(constant=1.0))
    odd = ArraySpec("float32", (4,), (2,), 0, offset=1, fill=Fill(constant=-math.inf))
    assert buffer_of(even, odd).contents(np, 0).view("float32").tolist() == [1.0, -math.inf] * 4


def test_items_of_a_list_are_named_by_index():
    launch = Launch("m:k", (1, 1, 1), {"xs": (vector("int8"), vector("int8")), "n": 2})
    assert list(named_arrays(launch)) == ["xs[0]", "xs[1]"]


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [*FLOATS, "int8", "int64", "bool"])
def test_cupy_gives_the_same_bits(dtype):
    cupy = pytest.importorskip("cupy")
    for fill in (Fill(), Fill(range=(0, 1)), Fill(mean=1.0, std=9.0, range=(-5, 30)), Fill(constant=1)):
        buffer = buffer_of(ArraySpec(dtype, (100, 300), (310, 1), 0, offset=3, fill=fill))
        np.testing.assert_array_equal(buffer.contents(cupy, 5).get(), buffer.contents(np, 5))
