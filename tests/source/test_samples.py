"""Each sample computes what it says, by the interpreter against plain NumPy."""

import math
import runpy
from types import SimpleNamespace

import cuda.tile as ct
import numpy as np
import pytest

from workbench.intake.collect import collect
from workbench.model.launches import ArraySpec
from workbench.source.samples import FOLDER, operator_files, sample_files
from workbench.tileir.dtypes import numpy_dtype
from workbench.tileir.interpreter import Interpreter
from workbench.verify.cpu.seeded_memory import SeededMemory


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def layer_norm(a):
    mean, rstd = a.x.mean(1, keepdims=True), (a.x.var(1, keepdims=True) + a.eps) ** -0.5
    return {"out": (a.x - mean) * rstd * a.weight + a.bias, "means": mean[:, 0], "rstds": rstd[:, 0]}


def embedding(a):
    ids = a.ids.astype(int)
    return {"out": a.table[ids % len(a.table)] * ((ids >= 0) & (ids < len(a.table)))[:, None]}


def rope(a):
    turned = (a.x[..., : a.HALF] + 1j * a.x[..., a.HALF :]) * (a.cos + 1j * a.sin)[:, None]
    return {"x": np.concatenate([turned.real, turned.imag], -1)}


def histogram(a):
    bins = np.floor((a.values - a.low) * a.bins_per_unit).clip(0, len(a.counts) - 1).astype(int)
    return {"counts": np.bincount(bins, minlength=len(a.counts))}


def attention(a):
    scores = a.q @ a.k.swapaxes(1, 2) * a.scale
    visible = np.tri(*scores.shape[1:], dtype=bool) if a.CAUSAL else True
    return {"out": softmax(np.where(visible, scores, -np.inf)) @ a.v}


REFERENCES = {
    "vector_add": lambda a: {"out": a.a + a.b},
    "axpy": lambda a: {"y": a.alpha * a.x + a.y},
    "swiglu": lambda a: {"out": a.gate / (1 + np.exp(-a.gate)) * a.up},
    "transpose": lambda a: {"out": a.x.T},
    "row_sum": lambda a: {"out": a.x.sum(1)},
    "prefix_sum": lambda a: {"out": a.x.cumsum(1)},
    "softmax": lambda a: {"out": softmax(a.x)},
    "rms_norm": lambda a: {"out": a.x * ((a.x**2).mean(1, keepdims=True) + a.eps) ** -0.5 * a.weight},
    "layer_norm": layer_norm,
    "embedding": embedding,
    "rope": rope,
    "matmul": lambda a: {"c": a.a @ a.b},
    "histogram": histogram,
    "flash_attention": attention,
}


def contents(memory, array, outcome=None):
    positions = (array.offset + np.tensordot(array.strides, np.indices(array.shape), 1)).ravel()
    bits = (
        memory.after(outcome, array.buffer, positions) if outcome else memory.before(array.buffer, positions)
    )
    return bits.view(numpy_dtype(array.dtype)).astype(np.float64).reshape(array.shape)


def test_the_order_lists_every_sample():
    assert sorted([*sample_files(), *operator_files()]) == sorted(FOLDER.glob("*.py"))


@pytest.mark.parametrize("path", sample_files(), ids=lambda path: path.stem)
def test_a_sample_computes_what_it_says(loader, path):
    collection = collect(loader, sources=[str(path)])
    [found] = collection.kernels
    assert not collection.problems and not collection.warnings
    checked = 0
    for launch in found.launches:
        arrays = {name: value for name, value in launch.args.items() if isinstance(value, ArraySpec)}
        if launch.guessed or max(math.prod(array.shape) for array in arrays.values()) > 1 << 20:
            continue
        memory = SeededMemory(launch, seed=0)
        outcome = Interpreter(loader.compile(loader.facts(found.ref), launch)).run(memory.inputs)
        assert not outcome.hazards
        before = {name: contents(memory, array) for name, array in arrays.items()}
        for name, expected in REFERENCES[path.stem](SimpleNamespace(**{**launch.args, **before})).items():
            tolerance = 0 if "int" in arrays[name].dtype else 0.01 * np.abs(expected).max()
            np.testing.assert_allclose(
                contents(memory, arrays[name], outcome), expected, rtol=0, atol=tolerance
            )
        checked += 1
    assert checked >= 2


@pytest.mark.parametrize("path", sample_files(), ids=lambda path: path.stem)
def test_the_host_function_makes_the_first_launch(loader, monkeypatch, path):
    [launch, *_] = collect(loader, sources=[str(path)]).kernels[0].launches
    made = []
    monkeypatch.setattr(
        ct, "launch", lambda stream, grid, kernel, args: made.append(((*grid, 1, 1)[:3], args))
    )
    numbers = {"axpy": [2.5], "histogram": [-4.0, 4.0]}.get(path.stem, [])
    arrays = [value for value in launch.args.values() if isinstance(value, ArraySpec)]
    runpy.run_path(str(path))[path.stem](None, *arrays, *numbers)
    assert made == [(launch.grid, tuple(launch.args.values()))]
