"""Layer normalisation of rows of any length: three passes, and three outputs."""

import cuda.tile as ct


def load_chunk(x, row, step, TILE: ct.Constant[int]):
    chunk = ct.load(x, index=(row, step), shape=(1, TILE), padding_mode=ct.PaddingMode.ZERO)
    return chunk.astype(ct.float32)


@ct.kernel
def layer_norm_kernel(x, weight, bias, out, means, rstds, eps: float, TILE: ct.Constant[int]):
    row = ct.bid(0)
    width = x.shape[1]
    steps = ct.cdiv(width, TILE)

    sums = ct.zeros((1, TILE), dtype=ct.float32)
    for step in range(steps):
        sums = sums + load_chunk(x, row, step, TILE)
    mean = ct.sum(sums, axis=1) / width

    squares = ct.zeros((1, TILE), dtype=ct.float32)
    for step in range(steps):
        # Padding is no longer zero once the mean is taken off, so it needs a mask.
        inside = step * TILE + ct.arange(TILE, dtype=ct.int32) < width
        centred = ct.where(inside, load_chunk(x, row, step, TILE) - mean, 0.0)
        squares = squares + centred * centred
    rstd = ct.rsqrt(ct.sum(squares, axis=1) / width + eps)

    # The backward pass needs both statistics.
    ct.store(means, index=(row,), tile=mean)
    ct.store(rstds, index=(row,), tile=rstd)

    for step in range(steps):
        scale = ct.load(weight, index=(step,), shape=(TILE,)).astype(ct.float32)
        shift = ct.load(bias, index=(step,), shape=(TILE,)).astype(ct.float32)
        normalised = (load_chunk(x, row, step, TILE) - mean) * rstd
        ct.store(out, index=(row, step), tile=(normalised * scale + shift).astype(out.dtype))


def layer_norm(stream, x, weight, bias, out, means, rstds, eps=1e-5, tile=256):
    ct.launch(stream, (x.shape[0],), layer_norm_kernel, (x, weight, bias, out, means, rstds, eps, tile))
