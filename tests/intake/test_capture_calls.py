"""The calls of operators that `capture` records."""

import shutil
import sys
from pathlib import Path

import pytest

from workbench.intake.capture.command import capture
from workbench.model.calls import Ambient, CallArray, DtypeValue, Fields, Foreign, Items, Search
from workbench.model.launches import Fill
from workbench.source.launch_files import scan_records

pytestmark = pytest.mark.slow

LIBRARY = """
import functools
import cuda.tile as ct
import kernels

REGISTRY = {}

def registered(function):
    REGISTRY[function.__name__] = function
    return function

def flattening(function):
    @functools.wraps(function)
    def wrapper(x, *args, **kwargs):
        return function(x.reshape(-1), *args, **kwargs)
    return wrapper

@registered
@flattening
def scaled(x, factor=2.0, **options):
    if factor < 0:
        raise ValueError
    out = x * 0
    ct.launch(0, (1,), kernels.scale, (x, out, factor, 8))
    return out
"""

WITH_CUPY = """
import dataclasses, inspect, sys
import cuda.tile as ct
import cupy as cp
import kernels, library

def reverse(indices):
    ct.launch(0, (1,), kernels.reversed_indices, (indices, 4))

reverse(cp.asarray([5, 6, 7], "int32"))

@dataclasses.dataclass
class Config:
    factor: float

def block(parts, config, *, stream=None):
    return library.scaled(parts["x"], config.factor, dtype=cp.float16, hook=print)

def demonstrate(count):
    for _ in range(count):
        x = cp.ones((2, 4), "float32")
        assert block({"x": x, "row": (x[1],)}, Config(3.0), stream=cp.cuda.Stream()).sum() == 24

demonstrate(3)
assert sys.gettrace() is None
assert str(inspect.signature(library.scaled)) == "(x, factor=2.0, **options)"
try:
    library.scaled(cp.ones(8, "float32"), -1.0)
except ValueError:
    for extra in range(105):
        library.REGISTRY["scaled"](cp.ones(8, "float32"), extra=extra)
"""

WITH_TORCH = """
import torch
from library import scaled

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        return scaled(x, factor)

    @staticmethod
    def backward(ctx, dy):
        return scaled(dy.contiguous(), ctx.factor), None

class Later(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return scaled(x)

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def backward(ctx, dy):
        return scaled(dy)

def layer(x, factor, mask=None):
    return Scale.apply(x, factor)

def test_layers():
    x = torch.ones(8, device="cuda", requires_grad=True)
    for _ in range(2):
        (layer(x, 3.0) + layer(x, 5.0) + Later.apply(x)).sum().backward()
    assert x.grad.tolist() == [20] * 8
    with torch.no_grad():
        layer(x, 3.0, torch.ones(1))
"""


SEARCHING = """
import sys
import cuda.tile as ct
import cupy as cp
import kernels

# What a GPU gets, on top of the stand-ins.
sys.modules["_tileport_worker.recorder"].install()

def tuned(x):
    ct.tune.exhaustive_search([7, 8, 16], 0, lambda _: (1,), kernels.scale, lambda tile: (x, x, 1.0, tile))
    ct.launch(0, (1,), kernels.scale, (x, x, 1.0, 8))

def outer(x):
    tuned(x[:5])

outer(cp.ones(8, "float32"))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("programs") / "kernels.py", tmp_path)
    (tmp_path / "library.py").write_text(LIBRARY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    return tmp_path


def calls_of(captured, operator):
    return [call for call in captured.calls if call.operator == operator]


def test_a_script_its_library_and_a_registry(folder):
    (folder / "script.py").write_text(WITH_CUPY)
    captured = capture([sys.executable, "script.py"], folder / "out.jsonl", "cpu")
    assert captured.status == 0
    assert {call.operator for call in captured.calls} == {"script:reverse", "script:block", "library:scaled"}
    [reverse], [block] = calls_of(captured, "script:reverse"), calls_of(captured, "script:block")
    assert reverse.args == {"indices": CallArray("int32", (3,), (1,), 0, 0, Fill(data=(5, 6, 7)))}
    x = CallArray("float32", (2, 4), (4, 1), 0, 0, Fill(constant=1))
    parts = {"x": x, "row": Items("tuple", (CallArray("float32", (4,), (1,), 0, 4, Fill(constant=1)),))}
    config = Fields("script:Config", {"factor": 3.0})
    assert block.args == {"parts": Fields("", parts), "config": config, "stream": Ambient("stream")}
    assert (block.library, block.source) == ("cupy", "script.py")
    inner, *others = calls_of(captured, "library:scaled")
    assert inner.args == {
        "x": x,
        "factor": 3.0,
        "dtype": DtypeValue("float16"),
        "hook": Foreign("a function"),
    }
    assert [call.args["extra"] for call in others] == list(range(99))
    assert captured.warnings == ["Of scaled, a process records only 100 different calls."]
    assert len(scan_records(folder / "out.jsonl")[1]) == 102
    assert capture([sys.executable, "script.py"], folder / "out.jsonl", "cpu").added == 0


def test_the_winner_of_a_search_stays_with_each_call_around_it(folder):
    (folder / "script.py").write_text(SEARCHING)
    captured = capture([sys.executable, "script.py"], folder / "out.jsonl", "cpu")
    winner = (Search("kernels:scale", "sm_90", (5,), 1, 3),)
    assert {call.operator: call.searches for call in captured.calls} == {
        "script:tuned": winner,
        "script:outer": winner,
    }


def test_backward_passes_under_pytest(folder, torch_python):
    (folder / "test_layers.py").write_text(WITH_TORCH)
    captured = capture([torch_python, "-m", "pytest", "-q", "test_layers.py"], folder / "out.jsonl", "cpu")
    assert (captured.status, captured.warnings) == (0, [])
    layers = [
        (c.args["x"].requires_grad, c.args.get("mask")) for c in calls_of(captured, "test_layers:layer")
    ]
    assert layers == [(True, None), (True, None), (False, Foreign("an array in host memory"))]
    passes = calls_of(captured, "test_layers:Scale.backward")
    assert sorted(call.args["factor"] for call in passes) == [3.0, 5.0]
    assert passes[0].args["x"] == CallArray("float32", (8,), (1,), 0, 0, Fill(constant=1), requires_grad=True)
    assert passes[0].gradients == (CallArray("float32", (8,), (0,), 1, 0, Fill(constant=1)),)
    assert not calls_of(captured, "test_layers:Scale.forward")
    for name in ("forward", "backward"):
        [call] = calls_of(captured, f"test_layers:Later.{name}")
        assert call.args == {"x": passes[0].args["x"]}
