"""Calls that are guessed for operators."""

import sys

import pytest

from workbench.base.jobs import Job
from workbench.intake.guess.operator_calls import guess_calls
from workbench.model.calls import Ambient, CallArray
from workbench.model.facts import KernelRef
from workbench.model.launches import Fill
from workbench.source.launch_files import format_calls, parse_calls, parse_launches
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer

pytestmark = pytest.mark.slow

SOURCE = """
import cuda.tile as ct
import cupy as cp

@ct.kernel
def norm_kernel(X, W, Rows, Y, eps, TILE: ct.Constant[int]):
    pass

def norm(stream, hidden, weight, rows, epsilon, mode, tile=64):
    if mode not in ("rms", "layer"):
        raise ValueError(mode)
    batch, tokens, width = hidden.shape
    flat = hidden.reshape(batch * tokens, width)
    out = cp.empty_like(flat)
    ct.launch(stream, (len(flat),), norm_kernel, (flat, weight, rows, out, epsilon, tile))
    return out

def picky(x):
    assert x.shape == (7, 11, 13), "an odd shape"
    return norm(0, x, x, x, 1.0, "rms")

def flat(x):
    x = x.ravel()
    ct.launch(0, (1,), norm_kernel, (x, x, x, x, 1.0, 8))
"""
LAUNCH = """{"kernel": "ops:norm_kernel", "grid": [8], "args": {"X": {"dtype": "f16", "shape": [8, 50]},
    "W": {"dtype": "f32", "shape": [50]}, "Rows": {"dtype": "i32", "shape": [2], "fill": {"data": [7, 0]}},
    "Y": {"dtype": "f16", "shape": [8, 50]}, "eps": 0.001, "TILE": 64}}"""


@pytest.fixture(scope="module")
def guess(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    (folder / "ops.py").write_text(SOURCE)
    with KernelLoader(sys.executable) as loader, Tracer(sys.executable) as tracer:

        def guessed(name, launches=LAUNCH):
            facts = loader.operator_facts(KernelRef(f"ops:{name}", str(folder)))
            return guess_calls(facts, {"ops:norm_kernel": parse_launches(launches, "")}, tracer, Job())

        yield guessed


def test_a_call_is_found_that_repeats_the_kernels_launch(guess):
    [call], why = guess("norm")
    assert (call.guessed, call.library, why) == (True, "cupy", "")
    assert call.args == {
        "stream": Ambient("stream"),
        "hidden": CallArray("float16", (2, 4, 50), (200, 50, 1), 0),
        "weight": CallArray("float32", (50,), (1,), 1),
        "rows": CallArray("int32", (2,), (1,), 2, 0, Fill(data=(7, 0))),
        "epsilon": 1e-5,
        "mode": "rms",
    }
    assert parse_calls(format_calls([call]), "") == [call]


def test_without_one_the_reason_is_given(guess):
    calls, why = guess("picky")
    assert not calls and "AssertionError: an odd shape" in why and "ops.py:19" in why
    assert guess("flat") == (
        [],
        "No guess gives ops:norm_kernel the ranks and types of a launch that it has.",
    )
    assert guess("norm", "") == ([], "None of its kernels has a launch to go by.")
