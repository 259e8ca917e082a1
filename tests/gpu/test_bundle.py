import dataclasses
import json
import os
import re
import subprocess
import sys
import zipfile

import pytest

from tests.support.ports import ADD, add, gpu_cases
from workbench.base.errors import BadInput
from workbench.gpu import launcher_tests
from workbench.gpu.bundle import refuse_unfit_output, write_bundle
from workbench.gpu.results import read_results
from workbench.model.launches import ArraySpec
from workbench.model.reports import Mismatch
from workbench.runner import bundle_main
from workbench.runner.device.cases import Device, DeviceTiming, GpuOutcome, GpuWork, Interval

DEVICE = Device("a card", "sm_90", 132, "CUDA 13.0")
NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def case(toolchain):
    return gpu_cases(toolchain, ADD, ADD, [add()])[0]


@pytest.fixture
def bundle(toolchain, case, tmp_path):
    huge = add(a=ArraySpec("float32", (1 << 30,), (1,), 0))
    path = tmp_path / "my work.pyz"
    warnings = write_bundle(
        path, [GpuWork("m:add", ADD, (case, dataclasses.replace(case, launch=huge)))], toolchain
    )
    assert warnings == ["m:add: no launch can go through the `launcher` check"]
    return path


def test_a_bundle_holds_seeds_not_data_and_runs_on_the_standard_library(bundle):
    assert bundle.stat().st_size < 200_000
    finished = subprocess.run(
        [sys.executable, "-I", "-S", bundle], env=NO_GPU, capture_output=True, text=True
    )
    assert finished.returncode == 3
    assert finished.stderr.startswith("No GPU can be used")


def test_a_bundle_and_its_results_replace_only_their_own_kind(bundle, tmp_path):
    notes, results = tmp_path / "notes.json", tmp_path / "results.json"
    notes.write_text('{"mine": 1}')
    with zipfile.ZipFile(bundle) as archive:
        bundle_main.BundleRun(archive, DEVICE, results)
    refuse_unfit_output(bundle)
    for other in (notes, results):
        with pytest.raises(BadInput, match="is not a bundle"):
            refuse_unfit_output(other)
    for output, words in ((notes, "holds no results"), (bundle, "holds no results"), (results, "No GPU")):
        command = [sys.executable, "-I", "-S", bundle, "-o", output]
        assert words in subprocess.run(command, env=NO_GPU, capture_output=True, text=True).stderr
    assert notes.read_text() == '{"mine": 1}'


def test_a_bundle_imports_no_library_but_numpy_and_cupy(bundle):
    with zipfile.ZipFile(bundle) as archive:
        modules = {name[:-3].replace("/", ".") for name in archive.namelist() if name.endswith(".py")}
        sources = "".join(archive.read(name).decode() for name in archive.namelist() if name.endswith(".py"))
    imported = set(re.findall(r"^(?:from|import) (\w+)", sources, re.MULTILINE))
    assert imported - sys.stdlib_module_names == {"workbench", "numpy", "cupy"}
    assert {"workbench.runner.device.comparing", "workbench.runner.device.timing"} <= modules


def test_the_host_runs_every_case_and_its_results_are_read_back(bundle, case, tmp_path):
    with zipfile.ZipFile(bundle) as archive:
        bundle_main.BundleRun(archive, DEVICE, tmp_path / "results.json").compare(NO_GPU)
    results = read_results(tmp_path / "results.json")
    assert (results.device, len(results.compared)) == (DEVICE, 2)
    assert "the GPU could not be used" in results.compare([case])[0].message


def test_results_count_only_for_what_was_bundled(toolchain, bundle, case, tmp_path):
    case = dataclasses.replace(case, launcher=True)
    time = Interval(1.0, 0.9, 1.1)
    mismatch = Mismatch("", "", "out", (3, 4), 1, 12, (0, 2), "1", "2", "0", ("x.",))
    compared = GpuOutcome("failed", "wrong", False, mismatch, DeviceTiming(time, time, time, 10, 64))
    launched = GpuOutcome("passed", bit_equal=True, host_us=4.5)
    with zipfile.ZipFile(bundle) as archive:
        run = bundle_main.BundleRun(archive, DEVICE, tmp_path / "results.json")
    run.outcomes = {"gpu": {case.key: compared}, "launcher": {launcher_tests.key(ADD, case): launched}}
    run.save()

    results = read_results(tmp_path / "results.json")
    assert results.compare([dataclasses.replace(case, timed=True)]) == [compared]
    assert results.launcher(ADD, [case], toolchain) == [launched]
    changes = [
        {"port_cubin": b"other"},
        {"original_cubin": b"other"},
        {"port": dataclasses.replace(case.port, grid=(3, 1, 1))},
        {"launch": add(TILE=128)},
        {"seed": 1},
        {"widen": 2.0},
    ]
    stale = results.compare([dataclasses.replace(case, **change) for change in changes])
    stale += results.launcher(f"{ADD}\n", [case], toolchain)
    assert {(outcome.state, "new bundle" in outcome.message) for outcome in stale} == {("skipped", True)}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "Cannot read it"),
        (b"\xff\x00", "not a results file"),
        (b"[]", "not a results file"),
        (b"[" * 100_000, "not a results file"),
        ({"gpu": {"key": {"state": "great"}}}, "damaged"),
        ({"version": 3}, "Upgrade tileport"),
    ],
    ids=["missing", "binary", "list", "deep", "state", "newer"],
)
def test_a_bad_results_file_gets_a_clear_error(tmp_path, content, words):
    path = tmp_path / "results.json"
    if isinstance(content, dict):
        good = {"format": "tileport-results", "version": 1, "gpu": {}, "launcher": {}}
        content = json.dumps(good | {"device": dataclasses.asdict(DEVICE)} | content).encode()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(BadInput, match=words):
        read_results(path)
