"""Programs that were written for a GPU, under `capture --device cpu`."""

import shutil
import sys
import threading
from pathlib import Path

import pytest

from workbench.base.errors import ToolchainError
from workbench.intake.capture.command import capture
from workbench.intake.capture.progress import ProgressFile, showing_progress
from workbench.model.launches import ArraySpec, Fill, without_contents

pytestmark = pytest.mark.slow

PRELUDE = """
import cuda.tile as ct
import cupy as cp
import kernels

def launch(grid, kernel, *args):
    ct.launch(cp.cuda.get_current_stream(), grid, kernel, args)
"""


@pytest.fixture
def programs(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("programs"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    return tmp_path


@pytest.fixture
def run(programs, monkeypatch):
    def run_script(text, **options):
        monkeypatch.delenv("PYTEST_CURRENT_TEST", raising=False)
        (programs / "script.py").write_text(PRELUDE + text)
        return capture([sys.executable, "script.py"], programs / "out.jsonl", "cpu", **options)

    return run_script


def of_kernel(captured, name):
    return [launch for launch in captured.launches if launch.kernel == f"kernels:{name}"]


def assert_shared_records(captured):
    """What both programs launch."""
    [pick] = of_kernel(captured, "pick")
    assert pick.args["indices"] == ArraySpec("int32", (20,), (1,), 1, 0, Fill(data=tuple(range(19, -1, -1))))
    [columns] = (each for each in of_kernel(captured, "scale") if each.args["TILE"] == 8)
    assert columns.args["out"] == ArraySpec("float32", (8,), (3,), 0, 2, Fill(constant=1))
    [rows] = of_kernel(captured, "add_one_to_each")
    assert [(each.shape, each.offset) for each in rows.args["arrays"][:2]] == [((3,), 3), ((2,), 12)]
    [product] = of_kernel(captured, "product")
    assert (product.grid, product.args["a"].dtype, product.args["a"].offset) == ((3, 2, 1), "float16", 0)


def test_torch_tests_pass(programs, torch_python, capfd):
    command = [torch_python, "-m", "pytest", "-q", "--tb=short", "uses_torch.py"]
    captured = capture(command, programs / "out.jsonl", "cpu")
    output = capfd.readouterr().out
    assert captured.status == 0 and "passed" in output and "skipped" not in output, output
    assert_shared_records(captured)
    scales = of_kernel(captured, "scale")
    assert {"bfloat16", "float8_e4m3fn", "int64"} < {each.args["x"].dtype for each in scales}
    assert any(each.args["factor"] == 3 for each in scales)
    assert all(each.grid != (5, 1, 1) for each in scales), "Those launches raised."
    timing, search = captured.warnings
    assert "times are the CPU's" in timing and "first configuration that ran: product." in search


def test_a_cupy_script_runs_without_cupy(programs, torch_python):
    captured = capture([torch_python, "uses_cupy.py"], programs / "out.jsonl", "cpu")
    assert (captured.status, captured.interpreted) == (0, 8)
    assert_shared_records(captured)
    assert "a CuPy graph repeats only its ct.launch calls" in captured.warnings[1]


@pytest.mark.gpu
@pytest.mark.parametrize("words", [["uses_cupy.py"], ["-m", "pytest", "-q", "uses_torch.py"]])
def test_a_gpu_gives_the_same_records(programs, words):
    pytest.importorskip(words[-1].removeprefix("uses_").removesuffix(".py"))
    runs = [capture([sys.executable, *words], programs / f"{each}.jsonl", each) for each in ("gpu", "cpu")]
    assert [run.status for run in runs] == [0, 0]
    on_gpu, on_cpu = ([without_contents(launch) for launch in run.launches] for run in runs)
    assert on_gpu == on_cpu


SHARED_MEMORY = """
import torch
tensor = torch.ones(8, device="cuda")
array = cp.asarray(tensor)
launch((1,), kernels.scale, array, array, 2.0, 8)
for view in (torch.as_tensor(array, device="cuda"), torch.from_dlpack(array)):
    launch((1,), kernels.scale, view, tensor, 2.0, 8)
assert tensor.tolist() == [8] * 8
assert torch.cuda.get_device_capability() == (12, 0) and cp.cuda.Device().compute_capability == "120"

@ct.kernel(occupancy=ct.ByTarget(sm_90=2, sm_120=4))
def targeted():
    pass

launch((torch.cuda.get_device_properties(0).multi_processor_count,), targeted)
"""


def test_both_libraries_share_memory_and_are_told_of_the_arch(programs, torch_python):
    (programs / "script.py").write_text(PRELUDE + SHARED_MEMORY)
    captured = capture([torch_python, "script.py"], programs / "out.jsonl", "cpu", "sm_120")
    assert (captured.status, captured.warnings) == (0, [])
    assert (captured.launches[-1].grid, captured.launches[-1].hints) == ((170, 1, 1), {"occupancy": 4})


TOO_LARGE = """
@ct.kernel
def endless_work(x, out):
    tile = ct.load(x, 0, 1024)
    for _ in range(200):
        tile = tile * 0.5 + ct.bid(0)
    ct.store(out, ct.bid(0), tile)

x, out, last = cp.ones(1024, "float32"), cp.zeros(1024, "float32"), cp.zeros(1024, "float32")
for _ in range(2):
    launch((1 << 23,), endless_work, x, out)
launch((1,), kernels.scale, out + 1, last, 2.0, 1024)
assert cp.isnan(last).all()
launch((1,), kernels.scale, cp.ones(1 << 19, "float32"), x, 2.0, 1024)
"""


def test_a_launch_that_is_too_large_is_recorded_and_its_results_are_marked(run, monkeypatch):
    monkeypatch.setattr("workbench.intake.capture.without_gpu._MOST_BYTES", 1 << 20)
    monkeypatch.setattr("workbench.intake.capture.without_gpu._MOST_WORK", 10**8)
    captured = run(TOO_LARGE)
    assert (captured.status, captured.interpreted) == (0, 1)
    large, after, _ = captured.launches
    assert (large.grid[0], large.args["x"].fill) == (1 << 23, Fill(constant=1))
    assert after == without_contents(after)
    work, memory, later = captured.warnings
    assert "follow a launch that did not run: 2 of scale." in later
    assert work.startswith(
        "2 launches of endless_work did not run: it is too large for the CPU.\n"
        "So these are not real: `out`, and whatever was computed from there.\n"
        "  In script.py:18 > script.py:7\n"
    )
    assert memory.startswith("1 launch of scale did not run") and memory.endswith("try --effort 3.")
    assert run(TOO_LARGE.replace("1 << 23", "1").replace("isnan", "isfinite"), effort=3).warnings == []


AFTER_A_SKIP = """
KEPT = cp.ones(1 << 19, "int32")

@ct.kernel
def insist(indices, TAG: ct.Constant[int]):
    ct.assert_(ct.load(indices, 0, 4) > 0, "must be positive")

def test_large():
    launch((1,), kernels.scale, KEPT + 0, KEPT, 2, 4)
    for tag in (0, 1):
        launch((1,), insist, KEPT[:4].copy(), tag)

def test_unrelated():
    launch((1,), insist, cp.full(4, 5, "int32"), 1)

def test_same_memory():
    launch((1,), insist, KEPT[:4], 2)
"""


def test_nothing_is_concluded_from_what_a_skipped_launch_left(programs, monkeypatch):
    monkeypatch.setattr("workbench.intake.capture.without_gpu._MOST_BYTES", 1 << 21)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (programs / "test_it.py").write_text(PRELUDE + AFTER_A_SKIP)
    captured = capture([sys.executable, "-m", "pytest"], programs / "out.jsonl", "cpu")
    fills = [(each.args["TAG"], each.args["indices"].fill) for each in captured.launches[1:]]
    assert (captured.status, fills) == (0, [(0, Fill()), (1, Fill(constant=5)), (2, Fill())])


FAULTS = """
import pytest

@ct.kernel
def insist(x):
    ct.assert_(ct.load(x, 0, 4) > 0, "must be positive")

@ct.kernel
def race(out):
    ct.store(out, 0, ct.full(4, ct.bid(0), ct.int32))

x = cp.zeros(4, "int32")
with pytest.raises(RuntimeError, match="must be positive"):
    launch((1,), insist, x)
wrong = [([1], x), ((1, 1 << 16), x), ((1,), x.get()), ((1,), x[::-1]), ((1,),), ((1,), None)]
for grid, *arguments in wrong:
    with pytest.raises((TypeError, ValueError)):
        launch(grid, race, *arguments)
with pytest.raises(RuntimeError, match="empty"):
    launch((0,), race, x)
with pytest.raises(ValueError, match="does not fit int32"):
    launch((1,), kernels.scale, x, x, 1 << 40, 4)
with pytest.raises(NotImplementedError, match="CUDA C"):
    cp.RawKernel("", "name")((1,), (1,), ())
launch((2,), race, x)
launch((3,), race, x)
"""


def test_a_launch_that_raised_is_not_recorded_and_a_race_is_named(run):
    captured = run(FAULTS)
    assert (captured.status, [launch.kernel for launch in captured.launches]) == (0, ["script:race"] * 2)
    [warning] = captured.warnings
    assert "script.py:17: Block" in warning and "another value" in warning


WORKERS = """
def test_in_each_worker(worker_id):
    x = cp.ones(int(worker_id[2:]) + 1, "float32")
    launch((1,), kernels.scale, x, x, 2.0, 4)
    assert (x == 2).all()
"""


def test_each_worker_of_pytest_xdist_is_followed(programs, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (programs / "test_it.py").write_text(PRELUDE + WORKERS)
    command = [sys.executable, "-m", "pytest", "-p", "xdist.plugin", "-n", "2", "--dist", "each"]
    captured = capture(command, programs / "out.jsonl", "cpu")
    assert (captured.status, {launch.args["x"].shape for launch in captured.launches}) == (0, {(1,), (2,)})


REPEATS_AND_FORKS = """
import os, signal, sys

def forbid_the_driver(event, arguments):
    if event == "ctypes.dlopen" and "cuda" in str(arguments):
        os._exit(9)

sys.addaudithook(forbid_the_driver)
x, out = cp.ones(8, "float32"), cp.zeros(8, "float32")

def doubles(value):
    x[:], out[:] = value, 0
    launch((1,), kernels.scale, x, out, 2.0, 8)
    return out.tolist() == [2 * value] * 8

assert doubles(1) and doubles(1) and doubles(3)
child = os.fork()
assert all(map(doubles, range(10, 20) if child else range(20, 30)))
if child:
    assert os.waitpid(child, 0)[1] == 0

    @ct.kernel
    def spin(flag):
        while ct.atomic_cas(flag, 0, 1, 1) == 0:
            pass

    def interrupt(*_):
        raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.alarm(1)
        launch((1,), spin, cp.zeros(1, "int32"))
    except KeyboardInterrupt:
        assert doubles(7)
"""


def test_results_stay_right_through_repeats_forks_and_interruptions_with_no_driver_loaded(run):
    captured = run(REPEATS_AND_FORKS)
    assert (captured.status, captured.interpreted, len(captured.launches)) == (0, 24, 1)


def test_the_device_is_chosen_and_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    said, output = [], tmp_path / "out.jsonl"
    captured = capture([sys.executable, "-c", "import cuda.tile"], output, say=said.append)
    assert said[0].startswith("No GPU is used: ") and said[0].endswith("is told of one sm_90 GPU.")
    assert "made no launch" in captured.warnings[0]
    assert "failed with status 1" in capture(["false"], output, "cpu").warnings[0]
    with pytest.raises(ToolchainError, match="No GPU can be used"):
        capture(["true"], output, "gpu")


def test_progress_is_shown_while_the_command_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.intake.capture.progress._FIRST_PAUSE", 0.01)
    progress, said, heard = ProgressFile(tmp_path), [], threading.Event()
    progress.finished(ran=True)
    progress.running("product", 0.25)
    with showing_progress(tmp_path, lambda line: (said.append(line), heard.set())):
        heard.wait()
    assert said == ["tileport has run 1 launch on the CPU; product is at 25%."]
