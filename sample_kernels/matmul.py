"""c = a @ b on tensor cores, with blocks ordered so that neighbours share cached tiles."""

import cuda.tile as ct

GROUP_ROWS = 8


def output_tile(block, tile_rows, tile_columns):
    """Walks down a band of GROUP_ROWS tile rows before it moves to the next column."""
    blocks_per_band = GROUP_ROWS * tile_columns
    first_row = block // blocks_per_band * GROUP_ROWS
    band_rows = min(tile_rows - first_row, GROUP_ROWS)
    within_band = block % blocks_per_band
    return first_row + within_band % band_rows, within_band // band_rows


@ct.kernel
def matmul_kernel(a, b, c, TILE_M: ct.Constant[int], TILE_N: ct.Constant[int], TILE_K: ct.Constant[int]):
    row, column = output_tile(ct.bid(0), ct.cdiv(c.shape[0], TILE_M), ct.cdiv(c.shape[1], TILE_N))
    # Tensor cores take float32 only as tfloat32.
    operand_dtype = ct.tfloat32 if a.dtype == ct.float32 else a.dtype
    total = ct.zeros((TILE_M, TILE_N), dtype=ct.float32)
    for step in range(ct.cdiv(a.shape[1], TILE_K)):
        left = ct.load(a, index=(row, step), shape=(TILE_M, TILE_K), padding_mode=ct.PaddingMode.ZERO)
        right = ct.load(b, index=(step, column), shape=(TILE_K, TILE_N), padding_mode=ct.PaddingMode.ZERO)
        total = ct.mma(left.astype(operand_dtype), right.astype(operand_dtype), total)
    ct.store(c, index=(row, column), tile=total.astype(c.dtype))


def matmul(stream, a, b, c, tile_m=64, tile_n=64, tile_k=32):
    rows, columns = c.shape
    grid = (ct.cdiv(rows, tile_m) * ct.cdiv(columns, tile_n),)
    ct.launch(stream, grid, matmul_kernel, (a, b, c, tile_m, tile_n, tile_k))
