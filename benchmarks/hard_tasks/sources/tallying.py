import cuda.tile as ct


@ct.kernel
def tally_rows(x, totals, counts, limit: float):
    """Adds to each row's total its elements above the limit, and counts them. Blocks take rows in turns."""
    for row in range(ct.bid(0), x.shape[0], ct.num_blocks(0)):
        for column in range(ct.cdiv(x.shape[1], 32)):
            tile = ct.load(x, index=(row, column), shape=(1, 32), padding_mode=ct.PaddingMode.NEG_INF)
            above = tile > limit
            ct.atomic_add(totals, row, ct.sum(ct.where(above, tile, 0.0)))
            ct.atomic_add(counts, row, ct.sum(above.astype(ct.int32)))
