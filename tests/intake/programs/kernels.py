"""The kernels of the two programs beside this file."""

import cuda.tile as ct

ZERO = ct.PaddingMode.ZERO


@ct.kernel
def scale(x, out, factor, TILE: ct.Constant[int]):
    tile = ct.load(x, ct.bid(0), TILE, padding_mode=ZERO).astype(ct.float32)
    ct.store(out, ct.bid(0), (tile * factor).astype(out.dtype))


@ct.kernel
def reversed_indices(indices, TILE: ct.Constant[int]):
    lanes = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
    ct.store(indices, ct.bid(0), indices.shape[0] - 1 - lanes)


@ct.kernel
def pick(x, indices, out, TILE: ct.Constant[int]):
    ct.store(out, ct.bid(0), ct.gather(x, ct.load(indices, ct.bid(0), TILE, padding_mode=ZERO)))


@ct.kernel
def add_one_to_each(arrays, TILE: ct.Constant[int]):
    array = arrays[ct.bid(0)]
    ct.store(array, 0, ct.load(array, 0, TILE, padding_mode=ZERO) + 1)


@ct.kernel
def product(a, b, out, TILE: ct.Constant[int]):
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((TILE, TILE), ct.float32)
    for step in range(ct.cdiv(a.shape[1], TILE)):
        left = ct.load(a, (row, step), (TILE, TILE), padding_mode=ZERO)
        total = ct.mma(left, ct.load(b, (step, column), (TILE, TILE), padding_mode=ZERO), total)
    ct.store(out, (row, column), total.astype(out.dtype))
