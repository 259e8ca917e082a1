"""The worked example of the translator's prompt; row_shares.rs is its port."""

import cuda.tile as ct


@ct.kernel
def row_shares(x, out, floor: float, ROWS: ct.Constant[int], TILE: ct.Constant[int]):
    band = ct.bid(0)
    tiles = ct.cdiv(x.shape[1], TILE)
    # Zero padding adds nothing to a sum.
    total = ct.full((ROWS, 1), floor, ct.float32)
    for k in range(tiles):
        part = ct.load(x, (band, k), (ROWS, TILE), padding_mode=ct.PaddingMode.ZERO)
        total += ct.sum(ct.abs(part.astype(ct.float32)), 1, keepdims=True)
    for k in range(tiles):
        part = ct.load(x, (band, k), (ROWS, TILE), padding_mode=ct.PaddingMode.ZERO)
        ct.store(out, (band, k), (100.0 * part.astype(ct.float32) / total).astype(out.dtype))
