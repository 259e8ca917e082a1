"""Small ports that the rules cannot finish. A model's runs on two are in `model_written/tools`."""

import json

from tests.support.workspaces import port, replace_in, write_sources

PEAK = """import cuda.tile as ct


@ct.kernel
def below_peak(x, out):
    block = ct.bid(0)
    tile = ct.load(x, index=(block,), shape=(16,), padding_mode=ct.PaddingMode.NEG_INF)
    peak = ct.max(tile, axis=0, keepdims=True)
    ct.store(out, index=(block,), tile=tile - peak)
"""
MIRROR = """import cuda.tile as ct


@ct.kernel
def swap_pairs(x, out):
    block = ct.bid(0)
    left = ct.load(x, index=(2 * block,), shape=(16,), padding_mode=ct.PaddingMode.ZERO)
    right = ct.load(x, index=(2 * block + 1,), shape=(16,), padding_mode=ct.PaddingMode.ZERO)
    for half in range(2):
        tile = left if half == 0 else right
        ct.store(out, index=(2 * block + (half ^ 1),), tile=tile)
"""
CHAIN = """import cuda.tile as ct
import cupy as cp
from blend import blend


def _mix_all(parts):
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    left, right = _mix_all(parts[:half]), _mix_all(parts[half:])
    out = cp.empty_like(left)
    ct.launch(cp.cuda.get_current_stream(), (ct.cdiv(out.shape[0], 16),), blend, (left, right, out))
    return out


def chain(a, b, mirrored):
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError("expected two vectors of one length")
    return _mix_all([a, b, a] if mirrored else [a, b])
"""
VECTOR = {"dtype": "float32", "shape": [32]}


def _ported(folder, module, source, record):
    (folder / "sources").mkdir(parents=True, exist_ok=True)
    (folder / f"sources/{module}.py").write_text(source)
    (folder / f"sources/{module}.launches.jsonl").write_text(json.dumps(record) + "\n")
    return port(folder / "ports", folder / f"sources/{module}.py")


def _launch(kernel, blocks):
    return {"version": 1, "kernel": kernel, "grid": [blocks], "args": {"x": VECTOR, "out": VECTOR}}


def wrong_padding(folder):
    """A fault that the given launch does not show. Returns the kernel's name."""
    _ported(folder, "peak", PEAK, _launch("peak:below_peak", 2))
    replace_in(folder / "ports/kernels/peak_below_peak/src/lib.rs", "PAD_NEG_INF", "PAD_ZERO")
    return "peak:below_peak"


def unsafe_kernel(folder):
    (status,) = _ported(folder, "mirror", MIRROR, _launch("mirror:swap_pairs", 1)).statuses
    assert (status.verdict, status.report.safe) == ("passed", False), status.message
    return status.kernel


def refused_operator(folder):
    write_sources(folder / "sources")
    call = {"operator": "chaining:chain", "args": {"a": VECTOR, "b": VECTOR, "mirrored": True}}
    (status,) = _ported(folder, "chaining", CHAIN, call).operators
    assert (status.verdict, status.rust) == ("unsupported", None), status.message
    return status.kernel
