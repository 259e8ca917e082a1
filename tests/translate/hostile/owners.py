"""What `owners.rs` must leave behind, whichever indices it is given besides 0 to 9."""

import cuda.tile as ct


@ct.kernel
def owners(
    tiles,
    turned,
    lanes,
    line,
    cube,
    matrix,
    sums,
    x,
    indices,
    PIECE: ct.Constant[int],
    ROWS: ct.Constant[int],
    COLUMNS: ct.Constant[int],
    TMA: ct.Constant[bool],
):
    block, blocks = ct.bid(0), ct.num_blocks(0)
    rows = ct.arange(64, dtype=ct.int32)[:, None]
    columns = ct.arange(128, dtype=ct.int32)[None, :]
    is_own = rows // PIECE % blocks == block
    ct.scatter(tiles, (rows, columns), block + 1, mask=is_own)
    ct.scatter(turned, (rows, columns), block + 1, mask=is_own)
    is_own = rows // 2 % blocks == block
    ct.scatter(lanes, (rows, columns), block + 1, mask=is_own)
    ct.scatter(line, rows, block + 1, mask=is_own)
    ct.scatter(cube, (rows, 0, columns), block + 1, mask=is_own)

    # Of 4 by 2 tiles, in bands of 3 rows.
    row, column = rows // 2, columns // 4
    number = ct.where(row < 3, column * 3 + row, 6 + column)
    ct.scatter(matrix, (rows, columns), block + 1, mask=number % blocks == block)

    values = ct.gather(x, (rows, columns))
    corner = ct.where((rows < 10) & (columns < 10), values, 0)
    ct.scatter(sums, block, 2 * ct.sum(values) + ct.sum(corner))
