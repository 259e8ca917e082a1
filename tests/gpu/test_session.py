import dataclasses
import json
import os
import sys

import pytest

from tests.support.ports import add
from workbench.base.errors import BadInput
from workbench.model.programs import Program
from workbench.model.reports import Timing
from workbench.runner.device import driver, worker_client
from workbench.runner.device.cases import Device, GpuCase, Interval

DEVICE = Device("a card", "sm_90", 132, "CUDA 13.0")
# Says what the case's cubin tells it to, as a worker would whose context a kernel takes down.
SCRIPTED_WORKER = """
import json, os, time
from workbench.base.workers import Parent
from workbench.runner.device.cases import GpuOutcome
parent = Parent()
for case in parent:
    for step in json.loads(case.port_cubin):
        if step == "die": os.abort()
        if step == "hang": time.sleep(60)
        parent.tell({key: value if key == "stage" else GpuOutcome(**value) for key, value in step.items()})
"""
PASSES = [{"stage": "original"}, {"stage": "port"}, {"outcome": {"state": "passed"}}]


def case(steps):
    program = Program(b"", "add", (1, 1, 1), ())
    return GpuCase(add(), program, program, b"", json.dumps(steps).encode(), "sm_90")


@pytest.mark.parametrize(
    ("steps", "state", "words"),
    [
        ([{"stage": "original"}, "die"], "original-fails", "SIGABRT"),
        ([{"stage": "port"}, "die"], "failed", "SIGABRT"),
        ([{"stage": "port"}, "hang"], "failed", "did not finish"),
        ([{"stage": "original"}, "hang"], "skipped", "did not finish"),
        (["die"], "skipped", "could not be used"),
        ([{"stage": "timing", "so_far": {"state": "passed"}}, "die"], "passed", "not timed"),
    ],
)
def test_a_lost_worker_is_laid_to_the_side_that_ran_and_the_next_case_goes_on(
    monkeypatch, steps, state, words
):
    monkeypatch.setattr(worker_client, "KERNEL_SECONDS", 0.5)
    with worker_client.GpuWorker(DEVICE, os.environ, [sys.executable, "-c", SCRIPTED_WORKER]) as gpu:
        outcome = gpu.run(case(steps))
        assert (outcome.state, gpu.run(case(PASSES)).state) == (state, "passed")
    assert words in outcome.message


def test_the_real_worker_skips_when_it_has_no_gpu():
    with worker_client.GpuWorker(DEVICE, os.environ | {"CUDA_VISIBLE_DEVICES": ""}) as gpu:
        assert gpu.run(case([])).state == "skipped"
        assert "assembled for sm_80" in gpu.run(dataclasses.replace(case([]), arch="sm_80")).message


def test_a_gpu_is_counted_among_the_visible_ones():
    visible = {"CUDA_VISIBLE_DEVICES": "4,GPU-abc"}
    assert driver.selecting(None, visible) == visible
    assert driver.selecting(1, visible) == {"CUDA_VISIBLE_DEVICES": "GPU-abc"}
    assert driver.selecting(3, {}) == {"CUDA_VISIBLE_DEVICES": "3"}
    with pytest.raises(BadInput, match="no GPU 2 among"):
        driver.selecting(2, visible)


def test_an_interval_goes_by_ranks_and_decides_what_is_inconclusive():
    # Of 100 samples, the 40th and the 61st enclose the median with 96% confidence.
    assert Interval.of([*range(1, 100), 1e9]) == Interval(50.5, 40, 61)
    assert Interval.of([3, 1, 2]) == Interval(2, 1, 3)
    drifting = [1 + step / 10 for step in range(50)]
    assert Interval.of_ratio([2 * time for time in drifting], drifting) == Interval(2, 2, 2)
    noisy = Interval.of_ratio(drifting, drifting[::-1])
    assert noisy.low < noisy.median == 1 < noisy.high
    assert Timing(0, 2.02, 2, speedup_interval=(0.99, 1.02)).inconclusive
    assert not Timing(0, 2.04, 2, speedup_interval=(1.01, 1.03)).inconclusive
