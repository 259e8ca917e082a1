"""The running sum along each row: a scan in each tile, and a carry between tiles."""

import cuda.tile as ct


@ct.kernel
def prefix_sum_kernel(x, out, TILE: ct.Constant[int]):
    row = ct.bid(0)
    carry = ct.zeros((1, 1), dtype=x.dtype)
    for step in range(ct.cdiv(x.shape[1], TILE)):
        tile = ct.load(x, index=(row, step), shape=(1, TILE), padding_mode=ct.PaddingMode.ZERO)
        ct.store(out, index=(row, step), tile=ct.cumsum(tile, axis=1) + carry)
        carry = carry + ct.sum(tile, axis=1, keepdims=True)


def prefix_sum(stream, x, out, tile=128):
    ct.launch(stream, (x.shape[0],), prefix_sum_kernel, (x, out, tile))
