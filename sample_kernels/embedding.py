"""out[i] = table[ids[i]]: addresses that come from data."""

import cuda.tile as ct


@ct.kernel
def embedding_kernel(table, ids, out, TOKENS: ct.Constant[int], TILE: ct.Constant[int]):
    band = ct.bid(0)
    chunk = ct.bid(1)
    rows = ct.load(ids, index=(band,), shape=(TOKENS,), padding_mode=ct.PaddingMode.ZERO)
    columns = chunk * TILE + ct.arange(TILE, dtype=ct.int32)
    # An id outside the table, such as -1 for padding, gives a row of zeros.
    vectors = ct.gather(table, (rows[:, None], columns[None, :]))
    ct.store(out, index=(band, chunk), tile=vectors)


def embedding(stream, table, ids, out, tokens=8, tile=64):
    grid = (ct.cdiv(ids.shape[0], tokens), ct.cdiv(table.shape[1], tile))
    ct.launch(stream, grid, embedding_kernel, (table, ids, out, tokens, tile))
