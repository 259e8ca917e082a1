"""Softmax over each row: a fixed number of blocks stride over the rows."""

import math

import cuda.tile as ct


@ct.kernel(occupancy=4)
def softmax_kernel(x, out, TILE: ct.Constant[int]):
    columns = ct.arange(TILE, dtype=ct.int32)
    for row in range(ct.bid(0), x.shape[0], ct.num_blocks(0)):
        # Columns past the end read as minus infinity, which weighs nothing.
        logits = ct.gather(x, (row, columns), padding_value=-math.inf).astype(ct.float32)
        # Subtracting the maximum keeps exp from overflowing.
        weights = ct.exp(logits - ct.max(logits, axis=0, keepdims=True))
        total = ct.sum(weights, axis=0, keepdims=True)
        ct.scatter(out, (row, columns), (weights / total).astype(out.dtype))


def softmax(stream, x, out, max_blocks=528):
    rows, columns = x.shape
    tile = 1 << (columns - 1).bit_length()
    ct.launch(stream, (min(rows, max_blocks),), softmax_kernel, (x, out, tile))
