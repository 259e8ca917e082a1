"""Operators on CuPy arrays, for the tracer's tests."""

import cuda.tile as ct
import cupy as cp

TILE = 256 if cp.cuda.Device().compute_capability == "100" else 128


@ct.kernel(occupancy=2)
def scale(x, out, factor, TILE: ct.Constant[int]):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), TILE) * factor)


def scaled(x, factor=2.0, *, tile=None, **kwargs):
    if x.ndim > 2:
        raise ValueError(f"{x.ndim} axes in {x}")
    assert isinstance(x, cp.ndarray)
    tile = tile or (TILE if x.size else 1)
    flat = cp.ascontiguousarray(x).reshape(-1)
    out = cp.empty_like(flat)
    blocks = min(ct.cdiv(x.shape[0] * x.shape[1], tile), cp.cuda.Device().attributes["MultiProcessorCount"])
    ct.launch(cp.cuda.get_current_stream(), (blocks,), scale, (flat, out, factor, tile))
    return out.reshape(x.shape)


def glue(x, ids):
    a = cp.exp(2 - x.T).clip(0.5, 3) / (x.sum(axis=1) + 10)
    b = cp.pad(a.T.reshape(3, -1), ((0, 1), (1, 2)), constant_values=0.1)
    b[0, 1:3] = 7
    b[1] *= 2 / b[0]
    c = cp.concatenate([x.astype(cp.float16), cp.ones((2, 1), "float32")], axis=1).repeat(2, axis=0)
    d = cp.where((ids > 1) & ~(ids == 3), ids, 0.5) + ids / 2
    e = cp.stack([cp.asarray([0.1, 2, 3], cp.float32), x.max(0), *cp.split(x**2, 2)[1]])
    return a, b, c, d, e, ids.mean(), (ids > 2).any(), cp.min(ids), cp.zeros_like(x.T, cp.int8)


def with_reads(x, ids):
    assert ids.max() < 10, f"{ids.max()} is too large"
    if cp.array_equal(x, abs(x)):
        return None
    return scaled(x, float(ids[1].item()), tile=int((ids != 0).sum()))


def with_supplied(x, ids):
    product = scaled(x) @ x.T
    return cp.sort(product, axis=0), cp.cumsum(ids), x.argmax(1)


def misbehaving(x, how):
    {
        "arange": lambda: cp.arange(0.5, 3),
        "index": lambda: x[x > 0],
        "indices": lambda: x.std(),
        "numpy": lambda: cp.linalg.norm(x),
        "call": lambda: x(),
    }.get(how, list)()
    return scaled(x)


raise SystemExit("This is the script's own work.")
