"""Seeded random kernels must port.

TILEPORT_TEST_SEEDS=100:200 tries others, and `python -m benchmarks.generated_kernels` makes a long run.
"""

import os

import pytest

from tests.support.arrays import array, floats, ints
from tests.support.mixed_kernels import mixed_kernel, mixed_launches
from tests.support.random_kernels import RESULTS, random_kernel

SEEDS = range(*map(int, os.environ.get("TILEPORT_TEST_SEEDS", "0:6").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel_matches_its_original(porting, tmp_path, seed):
    (tmp_path / f"random_{seed}.py").write_text(random_kernel(seed))
    dtype = ("float32", "float16", "bfloat16")[seed % 3]
    launch = (3, array(dtype, 20), ints(20), floats(len(RESULTS) + 1, 24), 3, 0.7, 8, seed % 2 == 0, 1.25)
    report = porting(f"random_{seed}:generated", launch, root=tmp_path).assert_passes()
    assert report.checks["cpu"] == "passed"


@pytest.mark.parametrize("seed", SEEDS[:3] if "TILEPORT_TEST_SEEDS" not in os.environ else SEEDS)
def test_kernel_that_mixes_features_matches_its_original(porting, tmp_path, seed):
    (tmp_path / f"mixed_{seed}.py").write_text(mixed_kernel(seed))
    launches = [(launch.grid, *launch.args.values()) for launch in mixed_launches(seed)]
    porting(f"mixed_{seed}:mixed", *launches, root=tmp_path).assert_passes()
