"""The worked example of an operator's prompt; shares_of_rows.rs is its port."""

import cuda.tile as ct
import cupy as cp
from row_shares import row_shares


def shares_of_rows(x, floor=0.5):
    if x.ndim != 2:
        raise ValueError(f"expected a matrix, got {x.ndim} axes")
    rows, columns = x.shape
    out = cp.empty((rows, columns), dtype=x.dtype)
    # A narrow matrix fits one tile.
    tile = min(1 << (columns - 1).bit_length(), 32)
    ct.launch(cp.cuda.get_current_stream(), (ct.cdiv(rows, 4),), row_shares, (x, out, floor, 4, tile))
    return out
