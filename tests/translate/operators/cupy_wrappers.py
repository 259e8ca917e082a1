"""Operators that each use a few constructs of CuPy or NumPy."""

import cuda.tile as ct
import cupy as cp
import numpy as np


@ct.kernel
def scale_kernel(x, out, factor: float, TILE: ct.Constant[int]):
    at = (ct.bid(0),)
    ct.store(out, at, (ct.load(x, at, (TILE,)) * factor).astype(out.dtype))


def _scaled(x, factor=1.0):
    flat = cp.ascontiguousarray(x).reshape(-1)
    out = cp.empty_like(flat)
    grid = (int(np.ceil(flat.size / 256)),)
    ct.launch(cp.cuda.get_current_stream(), grid, scale_kernel, (flat, out, factor, 256))
    return out.reshape(x.shape)


def into_a_part(x, counts):
    out = _scaled(x)
    out[1:] = x[1:] * counts[1:] + 1
    return out, counts > x


def converting(x):
    x = cp.ascontiguousarray(cp.asarray(x), dtype=cp.float32)
    left, right = cp.split(_scaled(x, float(1 / np.sqrt(x.shape[-1]))), 2, axis=-1)
    cp.multiply(left, cp.arange(right.shape[-1], dtype=x.dtype), out=right)
    right[left < 0] = 0
    return cp.moveaxis(right, 0, -1), cp.array(left)


def indexing(x, ids):
    rows = _scaled(x[ids])
    x[ids] = cp.cos(rows)
    return rows


def following(x):
    return _scaled(x), cp.zeros_like(x), x.astype(cp.float32), cp.empty((2, 3), x.dtype)
