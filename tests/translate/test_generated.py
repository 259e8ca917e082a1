"""Seeded random kernels must port. TILEPORT_TEST_SEEDS=100:200 tries others."""

import os

import pytest

from tests.support.arrays import array, floats, ints
from tests.support.random_kernels import RESULTS, random_kernel

SEEDS = range(*map(int, os.environ.get("TILEPORT_TEST_SEEDS", "0:6").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel_matches_its_original(porting, tmp_path, seed):
    (tmp_path / f"random_{seed}.py").write_text(random_kernel(seed))
    dtype = ("float32", "float16", "bfloat16")[seed % 3]
    launch = (3, array(dtype, 20), ints(20), floats(len(RESULTS) + 1, 24), 3, 0.7, 8, seed % 2 == 0, 1.25)
    report = porting(f"random_{seed}:generated", launch, root=tmp_path).assert_passes()
    assert report.checks["cpu"] == "passed"
