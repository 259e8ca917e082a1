"""y += alpha * x, in place: element indices in place of tile indices."""

import cuda.tile as ct


@ct.kernel
def axpy_kernel(x, y, alpha: float, TILE: ct.Constant[int]):
    offsets = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
    # Gather and scatter mask the offsets that are out of bounds.
    xs = ct.gather(x, offsets).astype(ct.float32)
    ys = ct.gather(y, offsets).astype(ct.float32)
    ct.scatter(y, offsets, (alpha * xs + ys).astype(y.dtype))


def axpy(stream, x, y, alpha, tile=512):
    grid = (ct.cdiv(y.shape[0], tile),)
    ct.launch(stream, grid, axpy_kernel, (x, y, alpha, tile))
