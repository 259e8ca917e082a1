"""The sum of each row: a loop that carries an accumulator, then a reduction."""

import cuda.tile as ct


@ct.kernel
def row_sum_kernel(x, out, ROWS: ct.Constant[int], TILE: ct.Constant[int]):
    band = ct.bid(0)
    partial = ct.zeros((ROWS, TILE), dtype=ct.float32)
    for step in range(ct.cdiv(x.shape[1], TILE)):
        # Zero padding adds nothing to the sum.
        tile = ct.load(x, index=(band, step), shape=(ROWS, TILE), padding_mode=ct.PaddingMode.ZERO)
        partial = partial + tile.astype(ct.float32)
    ct.store(out, index=(band,), tile=ct.sum(partial, axis=1).astype(out.dtype))


def row_sum(stream, x, out, rows=4, tile=128):
    ct.launch(stream, (ct.cdiv(x.shape[0], rows),), row_sum_kernel, (x, out, rows, tile))
