import dataclasses
import json
import subprocess

import numpy
import pytest

from tests.support.ports import ADD, add, gpu_cases
from workbench.base.jobs import Job
from workbench.gpu import launcher_tests
from workbench.model.element_types import RUST_NAMES
from workbench.model.launches import ArraySpec, Fill
from workbench.runner.device import launcher_runs
from workbench.runner.device.cases import GpuWork
from workbench.runner.numbers.bounds import array_bits, bound_for
from workbench.runner.numbers.seeded_data import buffers
from workbench.runner.rust_answers import read_answers

FILLS = [
    Fill(),
    Fill(constant=3),
    Fill(range=(-0.75, 1000)),
    Fill(range=(0, 1e-3)),
    Fill(mean=0.1, std=30.0, range=(-20, 70.5)),
    Fill(std=1e-2),
    Fill(data=tuple(range(24))),
]
LAYOUTS = [((4, 6), (8, 1), 3), ((4, 6), (0, 2), 0), ((4, 6), (2, 3), 1)]


def launch_with_every_fill():
    """The launcher takes the first three arrays; the others only lie in memory."""
    specs = [
        ArraySpec(dtype, (300,) if fill.data is None else (24,), (1,), 0, fill=fill)
        for dtype in RUST_NAMES
        for fill in FILLS
    ]
    specs += [ArraySpec("float16", *layout[:2], 0, layout[2], fill) for layout in LAYOUTS for fill in FILLS]
    specs = [dataclasses.replace(spec, buffer=number) for number, spec in enumerate(specs, 3)]
    specs.append(ArraySpec("int8", (10,), (3,), 3, 7))
    return add(more=tuple(specs))


@pytest.fixture(scope="module")
def built(toolchain):
    (case,) = gpu_cases(toolchain, ADD, ADD, [add()], launcher=True, seed=2**40 + 5)
    tests = launcher_tests.generate(GpuWork("add", ADD, (case,)), toolchain)
    return case, tests


def test_rust_makes_the_same_data_and_bounds(toolchain, built):
    case, tests = built
    launch = launch_with_every_fill()
    atomic = frozenset(f"more[{index}]" for index in range(0, len(launch.args["more"]), 2))
    rich = dataclasses.replace(case, launch=launch, order_dependent=atomic)
    record = json.loads(tests.cases)
    record["tests"][0] |= launcher_tests.describe(rich, program=0)
    program = launcher_tests.build_program(
        [dataclasses.replace(tests, cases=json.dumps(record))], toolchain, Job()
    )

    settings = {"TILEPORT_KERNEL": "0", "TILEPORT_PRINT_INPUTS": "1"}
    answers = read_answers(subprocess.run([program], env=settings, capture_output=True, text=True).stdout)
    for buffer, answer in zip(buffers(launch).values(), answers, strict=True):
        contents = buffer.contents(numpy, case.seed)
        assert answer["contents"] == contents.tolist(), buffer
        for (name, spec), pair in zip(buffer.arrays.items(), answer["bounds"], strict=True):
            bound = bound_for(numpy, spec.dtype, array_bits(numpy, spec, contents), 1.0, name in atomic)
            assert pair == pytest.approx([bound.relative, bound.absolute], rel=1e-12, abs=0), spec

    (outcome,) = launcher_runs.run_tests(program, 0, 1, {"CUDA_VISIBLE_DEVICES": ""})
    assert (outcome.state, outcome.message) == ("skipped", "there is no GPU")


def test_a_case_without_a_test_has_its_reason(toolchain, built):
    case, _ = built
    huge = ArraySpec("float32", (1 << 27,), (1,), 0)
    cases = (
        case,
        dataclasses.replace(case, launcher=False),
        dataclasses.replace(case, launch=add(a=huge)),
        dataclasses.replace(case, launch=add(TILE=0.5)),
    )
    tests = launcher_tests.generate(GpuWork("add", ADD, cases), toolchain)
    assert tests.left_out[0] is None
    for reason, words in zip(tests.left_out[1:], ("not among", "over 256 MB", "TILE is 0.5"), strict=True):
        assert words in reason


def test_a_test_program_that_dies_is_started_again_for_the_rest(tmp_path):
    program = tmp_path / "tests"
    program.write_text(
        """#!/bin/sh
        case $TILEPORT_REPORT_FROM in
        0) echo '@tileport {"state": "passed"}'; echo '@tileport {"stage": "port"}'; kill -SEGV $$;;
        2) echo '@tileport {"stage": "original"}'; exit 9;;
        3) echo '@tileport {"state": "failed"}'; exit 1;;
        *) echo "GLIBC not found" >&2; exit 127;;
        esac"""
    )
    program.chmod(0o755)
    outcomes = launcher_runs.run_tests(program, 0, 5, {})
    assert [outcome.state for outcome in outcomes] == [
        "passed",
        "failed",
        "original-fails",
        "failed",
        "skipped",
    ]
    assert "SIGSEGV" in outcomes[1].message
    assert "GLIBC not found" in outcomes[4].message
