import cuda.tile as ct


@ct.kernel
def flip_rows(x, scale, out, TILE: ct.Constant[int]):
    """The rows in the opposite order, each times its own scale. There is one block for each row."""
    row = ct.bid(0)
    factor = ct.load(scale, index=(row,), shape=(1,)).reshape((1, 1))
    for column in range(ct.cdiv(x.shape[1], TILE)):
        tile = ct.load(x, index=(row, column), shape=(1, TILE))
        ct.store(out, index=(out.shape[0] - 1 - row, column), tile=tile * factor)
