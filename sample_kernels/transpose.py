"""out = x.T: a block writes the tile that mirrors the one it reads."""

import cuda.tile as ct


@ct.kernel
def transpose_kernel(x, out, TILE_M: ct.Constant[int], TILE_N: ct.Constant[int]):
    row = ct.bid(0)
    column = ct.bid(1)
    tile = ct.load(x, index=(row, column), shape=(TILE_M, TILE_N))
    ct.store(out, index=(column, row), tile=ct.transpose(tile))


def transpose(stream, x, out, tile_m=32, tile_n=64):
    rows, columns = x.shape
    grid = (ct.cdiv(rows, tile_m), ct.cdiv(columns, tile_n))
    ct.launch(stream, grid, transpose_kernel, (x, out, tile_m, tile_n))
