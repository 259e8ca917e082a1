import subprocess
import sys

import pytest

from tests.support.gpu_work import expectations
from workbench.gpu.bundle import write_bundle
from workbench.gpu.local import find_gpu
from workbench.gpu.results import read_results

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def expected(toolchain):
    return list(expectations(toolchain, find_gpu().device.arch))


def check(gpu, expected, toolchain):
    for work, compared, launched in expected:
        outcomes = gpu.compare(work.cases)
        assert [outcome.state for outcome in outcomes] == compared, outcomes
        assert [bool(outcome.timing) for outcome in outcomes] == [case.timed for case in work.cases]
        outcomes = gpu.launcher(work.rust, work.cases, toolchain)
        assert [outcome.state for outcome in outcomes] == launched, outcomes
    assert gpu.device.copy_gb_s > 0


def test_the_gpu_of_this_machine(toolchain, expected):
    check(find_gpu(), expected, toolchain)


def test_a_bundle(toolchain, expected, tmp_path):
    write_bundle(tmp_path / "work.pyz", [work for work, _, _ in expected], toolchain)
    assert subprocess.run([sys.executable, "work.pyz"], cwd=tmp_path).returncode == 1
    check(read_results(tmp_path / "work.results.json"), expected, toolchain)
