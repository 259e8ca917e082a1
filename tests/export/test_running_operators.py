"""Operators in a running program and in the check on a GPU, with real torch and the host for a GPU."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.export.conftest import KERNELS
from workbench.base.jobs import Job
from workbench.gpu.bundle import Operators, write_bundle
from workbench.pipeline.checks import Depth, calls_of, check_options
from workbench.pipeline.exporting import select
from workbench.pipeline.operators_on_gpu import cases_of, library_of
from workbench.pipeline.tuning_tables import search_cases
from workbench.runner import bundle_main, wheels
from workbench.runner.device.cases import Device
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace

HOST = Path(__file__).parent / "programs/host_as_gpu"
WRAPPERS = """
MOST = 1000
_blocks, _tiles = {}, {}


def _scale(x, out, factor):
    if x.shape[0] not in _blocks:
        _blocks[x.shape[0]] = ct.cdiv(x.shape[0], 32)
    ct.launch(torch.cuda.current_stream(), (_blocks[x.shape[0]],), scale, (x, out, factor, 32))
    return out


def scaled(x, factor=2.0, both=False, spare=None, gain=1.0, **hints):
    '''It has no use for a colour.'''
    factor = factor * (2.0 if isinstance(gain, int) else gain)
    if x.shape[0] > MOST:
        raise ValueError("too long")
    out = _scale(x, torch.empty_like(x), factor)
    if both:
        return out, x
    return out


def twice(x, first, second):
    stream, arguments = torch.cuda.current_stream(), lambda tile: (x, first, 2.0, tile)
    if x.shape not in _tiles:
        found = ct.tune.exhaustive_search([32, 64], stream, lambda tile: (1,), scale, arguments)
        _tiles[x.shape] = found.best.config
    ct.launch(stream, (ct.cdiv(x.shape[0], _tiles[x.shape]),), scale, arguments(_tiles[x.shape]))
    return first, _scale(x, second, 3.0)


class Summed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return _scale(torch.cumsum(x, dim=0), torch.empty_like(x), factor)

    @staticmethod
    def backward(ctx, dy):
        (x,) = ctx.saved_tensors
        return _scale(dy, torch.empty_like(x), ctx.factor), None


def summed(x, factor):
    return Summed.apply(x, factor)
"""
X = {"dtype": "float32", "shape": [64]}
RECORDS = [
    {"kernel": "ops:scale", "grid": [2], "args": {"x": X, "out": X, "factor": 2.5, "TILE": 32}},
    {"operator": "ops:scaled", "args": {"x": X}},
    {"operator": "ops:twice", "args": {"x": X, "first": X, "second": X}},
    {"operator": "ops:summed", "args": {"x": X, "factor": 2.5}},
    {"operator": "ops:summed", "args": {"x": X, "factor": 7.0}},
    {
        "operator": "ops:Summed.backward",
        "args": {"x": X | {"requires_grad": True}, "factor": 2.5},
        "gradients": [X],
    },
]
PROGRAM = """
import torch
import ops

x = torch.arange(64.0)
assert torch.equal(ops.scaled(x), x * 2)
out, same = ops.scaled(x, 3.0, both=True)
assert torch.equal(out, x * 3) and same is x
assert torch.equal(ops.summed(x, 2.0), x.cumsum(0) * 2)

leaf = x.clone().requires_grad_()
ops.summed(leaf, 3.0).backward(x)
assert torch.equal(leaf.grad, x * 3)
result = ops.summed(leaf, 3.0)
leaf.detach().add_(1)
for failing in (
    lambda: result.backward(x),
    lambda: ops.scaled(torch.ones(2000)),
    lambda: ops.twice(x, torch.empty(64), torch.empty(64, dtype=torch.float64)),
):
    try:
        failing()
    except Exception as error:
        print(type(error).__name__, str(error)[:52])

ops.scaled(leaf)
assert torch.equal(ops.scaled(x, 3, colour="red"), x * 3)
assert torch.equal(ops.scaled(x, gain=1), x * 4)
assert torch.equal(ops.scaled(x, spare=1), x * 2)
assert ops._blocks and torch.equal(ops.scaled(x), x * 2)
ops._blocks[64] = 3
ops.scaled(x)
ops._blocks.clear()
ops.MOST = 500
assert torch.equal(ops.scaled(x), x * 2)
"""


@pytest.fixture(scope="module")
def ported(toolchain, tileport, torch_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("running")
    kernel = KERNELS.partition("@ct.kernel\ndef never")[0].replace(" as ct\n", " as ct\nimport torch\n")
    (folder / "ops.py").write_text(kernel + WRAPPERS)
    (folder / "ops.launches.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    done = tileport(
        "port", folder / "ops.py", "--out", folder / "ports", "--device", "cpu", "--python", torch_python
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "ports"


@pytest.fixture(scope="module")
def host(ported):
    subprocess.run(
        ["cc", "-shared", "-fPIC", HOST / "driver.c", "-o", ported.with_name("libcuda.so.1")], check=True
    )
    ported.with_name("libcuda.so").symlink_to("libcuda.so.1")
    return os.environ | {"LD_LIBRARY_PATH": str(ported.parent), "PYTHONPATH": str(HOST)}


@pytest.fixture(scope="module")
def bundle(ported, toolchain):
    with Workspace.open(ported, RunOptions(device="cpu"), guest=True) as workspace:
        selection, cases = select(workspace, (), Job(), unapproved=True), []
        for status in map(workspace.status, workspace.operators()):
            options = check_options(workspace, status, Depth(timing=True))
            cases.append([*cases_of(status, calls_of(status), options).values()])
            cases += filter(None, [[*search_cases(workspace, status, calls_of(status)).values()]])
        library = library_of(workspace, selection.ports, selection.operators, Job(), timed=True)
    write_bundle(ported.with_name("work.pyz"), [], toolchain, operators=Operators(cases, library))
    return ported.with_name("work.pyz")


def run(bundle, host, *arguments):
    command = [sys.executable, "-I", bundle, *arguments]
    return subprocess.run(command, cwd=bundle.parent, env=host, capture_output=True, text=True)


@pytest.fixture(scope="module")
def ran(bundle, host, torch_python):
    done = run(bundle, host, "--", torch_python, "-c", PROGRAM)
    assert done.returncode == 0, done.stderr
    return done


def test_operators_and_their_passes_run_in_rust_unless_that_could_differ(ran):
    assert ran.stderr.splitlines()[-12:] == [
        "tileport: 8 calls of operators ran in Rust, 6 fell back to Python.",
        "  Rust        1  ops:Summed.backward",
        "  Rust        2  ops:Summed.forward",
        "  Rust        4  ops:scaled",
        "  Rust        1  ops:summed",
        "  Python      1  ops:scaled: gain must be of the class float, which the Python tells apart",
        "  Python      2  ops:scaled: its code, or a value that it reads, differs from what was ported",
        "  Python      1  ops:scaled: its result may need a gradient, and no backward pass is ported",
        "  Python      1  ops:scaled: the port has no parameter for spare, and no record has this value",
        "  Python      1  ops:twice: it failed too late for that",
        "tileport: 5 launches ran in Rust, 0 fell back to Python.",
        "  Rust        5  ops:scale",
    ]


def test_errors_are_the_python_s_and_nothing_falls_back_after_a_write(ran):
    assert ran.stdout.splitlines() == [
        "RuntimeError one of the variables needed for gradient computation",
        "ValueError too long",
        "RuntimeError tileport run: ops:twice cannot fall back to Python: ",
    ]


def test_strict_refuses_an_operator_that_would_fall_back(bundle, host, torch_python):
    done = run(
        bundle,
        host,
        "--strict",
        "--",
        torch_python,
        "-c",
        "import ops, torch; ops.scaled(torch.ones(8), spare=1)",
    )
    assert done.returncode == 1 and "--strict: ops:scaled cannot run in Rust" in done.stderr
    assert "0 calls of operators ran in Rust, 1 were refused" in done.stderr


def test_the_check_on_a_gpu_compares_times_and_tunes_the_real_sides(
    bundle, host, ported, tileport, torch_python, monkeypatch
):
    monkeypatch.setattr("sys.executable", torch_python)
    with zipfile.ZipFile(bundle) as archive:
        device, results = Device("a card", "sm_90", 132, "CUDA 13.0"), bundle.with_name("results.json")
        bundle_main.BundleRun(archive, device, results, wheels.assembler()).call_operators(host)
    monkeypatch.undo()
    done = tileport("bench", ported, "--results", results, "--json")
    found = {each["operator"]: each for each in json.loads(done.stdout)["operators"]}
    for name in ("ops:scaled", "ops:twice", "ops:Summed.backward"):
        checks, timing = found[name]["checks"], found[name]["timing"]
        assert (found[name]["verdict"], checks["gpu"], checks["launcher"]) == ("passed",) * 3
        assert timing["on_host"] and timing["python_ms"] > 0 and timing["rust_ms"] > 0
    wrong = found["ops:summed"]
    assert [each["verdict"] for each in wrong["calls"]] == ["passed", "failed"]
    assert wrong["checks"]["gpu"] == "failed" and "the result" in wrong["message"]
    assert tileport("check", ported, "--operator", "ops:summed", "--device", "cpu").returncode == 1

    assert [name for name, each in found.items() if "tuning" in each] == ["ops:twice"]
    row, tuning = "capability: (9, 0), shape: &[64], choice: 1, count: 2", found["ops:twice"]["tuning"]
    rust = ported / "operators/ops_twice.rs"
    assert tuning["offered"] and row in tuning["diff"] and row not in rust.read_text(), tuning
    for command in (("accept", ported), ("port", "--out", ported)):
        done = tileport(*command, "--operator", "ops:twice", "--device", "cpu")
        assert done.returncode == 0 and row in rust.read_text(), done.stdout + done.stderr
