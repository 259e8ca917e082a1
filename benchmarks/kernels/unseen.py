"""Three kinds of kernel that the corpus lacks, each in several styles, for `tileport port` and `bench`."""

import cuda.tile as ct

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


def grouped(number, down, across, GROUP):
    in_group = GROUP * across
    first = number // in_group * GROUP
    rows = min(down - first, GROUP)
    return first + (number % in_group) % rows, (number % in_group) // rows


@ct.kernel
def masked_bmm(a, b, c, counts, TM: Size, TN: Size, TK: Size, GROUP: Size):
    down, across = ct.cdiv(a.shape[1], TM), ct.cdiv(b.shape[2], TN)
    each = down * across
    for tile in range(ct.bid(0), a.shape[0] * each, ct.num_blocks(0)):
        batch = tile // each
        m, n = grouped(tile % each, down, across, GROUP)
        count = ct.load(counts, (batch,), ())
        if m * TM < count:
            acc = ct.zeros((TM, TN), ct.float32)
            for k in range(ct.cdiv(a.shape[2], TK)):
                x = ct.load(a, (batch, m, k), (1, TM, TK), padding_mode=ZERO).reshape((TM, TK))
                y = ct.load(b, (batch, k, n), (1, TK, TN), padding_mode=ZERO).reshape((TK, TN))
                acc = ct.mma(x, y, acc)
            ct.store(c, (batch, m, n), acc.astype(c.dtype).reshape((1, TM, TN)))


@ct.kernel(occupancy=1)
def masked_bmm_item(a, b, c, counts, TM: Size, TN: Size, TK: Size, GROUP: Size):
    down, across = ct.cdiv(a.shape[1], TM), ct.cdiv(b.shape[1], TN)
    each = down * across
    steps = ct.num_tiles(a, 2, (1, TM, TK))
    for tile in range(ct.bid(0), a.shape[0] * each, ct.num_blocks(0)):
        batch = tile // each
        inside = tile % each
        in_group = GROUP * across
        first = inside // in_group * GROUP
        rows = ct.minimum(down - first, GROUP)
        m = first + inside % rows
        n = (inside % in_group) // rows
        count = ct.load(counts, (batch,), (1,)).item()
        if m * TM < count:
            acc = ct.zeros((TM, TN), ct.float32)
            for k in range(steps):
                x = ct.load(a, (batch, m, k), (1, TM, TK), padding_mode=ZERO).reshape((TM, TK))
                y = ct.load(b, (batch, n, k), (1, TN, TK), padding_mode=ZERO).reshape((TN, TK))
                acc = ct.mma(x, ct.transpose(y), acc)
            ct.store(c, (batch, m, n), acc.astype(c.dtype).reshape((1, TM, TN)))


@ct.kernel
def embed_rows(ids, table, out, TILE: Size):
    b, t = ct.bid(0), ct.bid(1)
    row = ct.load(ids, (b, t), ())
    ct.store(out, (b, t, 0), ct.load(table, (row, 0), (1, TILE)).reshape((1, 1, TILE)))


@ct.kernel
def embed_flat(ids, table, out, TILE: Size):
    b, t = ct.bid(0) // ids.shape[1], ct.bid(0) % ids.shape[1]
    row = ct.load(ids, (b, t), (1, 1)).item()
    for j in range(ct.cdiv(table.shape[1], TILE)):
        ct.store(out, (b, t, j), ct.load(table, (row, j), (1, TILE), padding_mode=ZERO).reshape((1, 1, TILE)))


@ct.kernel
def embed_lanes(ids, table, out, TOKENS: Size, TILE: Size):
    tokens = ct.bid(0) * TOKENS + ct.arange(TOKENS, dtype=ct.int32)
    columns = ct.bid(1) * TILE + ct.arange(TILE, dtype=ct.int32)
    rows = ct.gather(ids, tokens)
    vectors = ct.gather(table, (rows[:, None], columns[None, :]))
    ct.scatter(out, (tokens[:, None], columns[None, :]), vectors)


@ct.kernel
def embed_one(ids, table, out, TILE: Size):
    token = ct.bid(0)
    row = ct.load(ids, (token,), (1,))
    columns = ct.bid(1) * TILE + ct.arange(TILE, dtype=ct.int32)
    vectors = ct.gather(table, (row.reshape((1, 1)), columns.reshape((1, TILE))))
    ct.store(out, (token, ct.bid(1)), vectors)


@ct.kernel
def norm_loops(x, w, b, y, mean_out, rstd_out, eps: float, TILE: Size):
    row, n = ct.bid(0), x.shape[1]
    steps = ct.num_tiles(x, 1, (1, TILE))
    total = ct.zeros((1, TILE), ct.float32)
    for j in range(steps):
        total += ct.load(x, (row, j), (1, TILE), padding_mode=ZERO)
    mean = ct.sum(total, axis=1) / n
    ct.store(mean_out, (row,), mean)
    squares = ct.zeros((1, TILE), ct.float32)
    for j in range(steps):
        tile = ct.load(x, (row, j), (1, TILE), padding_mode=ZERO)
        centred = ct.where(j * TILE + ct.arange(TILE, dtype=ct.int32) < n, tile - mean, 0)
        squares += centred**2
    rstd = 1 / ct.sqrt(ct.sum(squares, axis=1) / n + eps)
    ct.store(rstd_out, (row,), rstd)
    for j in range(steps):
        tile = ct.load(x, (row, j), (1, TILE), padding_mode=ZERO)
        scale, shift = (
            ct.load(w, (j,), (TILE,), padding_mode=ZERO),
            ct.load(b, (j,), (TILE,), padding_mode=ZERO),
        )
        ct.store(y, (row, j), ((tile - mean) * rstd * scale + shift).astype(y.dtype))


@ct.kernel
def norm_whole(x, w, b, y, eps: float, N: Size, TILE: Size):
    row = ct.bid(0)
    tile = ct.load(x, (row, 0), (1, TILE), padding_mode=ZERO).astype(ct.float32)
    mean = ct.sum(tile, axis=1, keepdims=True) / N
    centred = ct.where(ct.arange(TILE, dtype=ct.int32)[None, :] < N, tile - mean, 0.0)
    rstd = ct.rsqrt(ct.sum(centred * centred, axis=1, keepdims=True) / N + eps)
    scale, shift = ct.load(w, (0,), (TILE,), padding_mode=ZERO), ct.load(b, (0,), (TILE,), padding_mode=ZERO)
    ct.store(y, (row, 0), (centred * rstd * scale + shift).astype(y.dtype))


@ct.kernel
def norm_lanes(x, w, b, y, eps: float, N: Size, TILE: Size):
    row, lanes = ct.bid(0), ct.arange(TILE, dtype=ct.int32)
    total = ct.zeros((TILE,), ct.float32)
    for j in range(ct.cdiv(N, TILE)):
        total += ct.gather(x, (row, j * TILE + lanes)).astype(ct.float32)
    mean = ct.sum(total) / N
    squares = ct.zeros((TILE,), ct.float32)
    for j in range(ct.cdiv(N, TILE)):
        at = j * TILE + lanes
        centred = ct.where(at < N, ct.gather(x, (row, at)).astype(ct.float32) - mean, 0.0)
        squares += centred * centred
    rstd = ct.rsqrt(ct.sum(squares) / N + eps)
    for j in range(ct.cdiv(N, TILE)):
        at = j * TILE + lanes
        value = (ct.gather(x, (row, at)).astype(ct.float32) - mean) * rstd * ct.gather(w, at) + ct.gather(
            b, at
        )
        ct.scatter(y, (row, at), value.astype(y.dtype))


@ct.kernel
def norm_flat(x, w, b, y, eps: float, n: int, TILE: Size):
    lanes = ct.arange(TILE, dtype=ct.int32)
    at, inside = ct.bid(0) * n + lanes, lanes < n
    tile = ct.gather(x, at, mask=inside).astype(ct.float32)
    mean = ct.sum(tile) / n
    centred = ct.where(inside, tile - mean, 0.0)
    rstd = ct.rsqrt(ct.sum(centred * centred) / n + eps)
    ct.scatter(
        y, at, (centred * rstd * ct.gather(w, lanes) + ct.gather(b, lanes)).astype(y.dtype), mask=inside
    )


@ct.kernel
def norm_strided(x, w, b, y, mean_out, rstd_out, eps: float, TILE: Size):
    n, lanes = x.shape[1], ct.arange(TILE, dtype=ct.int32)
    scale, shift = ct.load(w, (0,), (TILE,), padding_mode=ZERO), ct.load(b, (0,), (TILE,), padding_mode=ZERO)
    for row in range(ct.bid(0), x.shape[0], ct.num_blocks(0)):
        tile = ct.load(x, (row, 0), (1, TILE), padding_mode=ZERO).astype(ct.float32)
        mean = ct.sum(tile, axis=1) / n
        centred = ct.where(lanes < n, tile - mean, 0.0)
        rstd = ct.rsqrt(ct.sum(centred * centred, axis=1) / n + eps)
        ct.store(mean_out, (row,), mean)
        ct.store(rstd_out, (row,), rstd)
        ct.store(y, (row, 0), (centred * rstd * scale + shift).astype(y.dtype))


@ct.kernel
def norm_3d(x, w, b, y, eps: float, N: Size, TILE: Size):
    i, t = ct.bid(0) // x.shape[1], ct.bid(0) % x.shape[1]
    tile = ct.load(x, (i, t, 0), (1, 1, TILE), padding_mode=ZERO, allow_tma=False).astype(ct.float32)
    mean = ct.sum(tile) / N
    centred = ct.where(ct.arange(TILE, dtype=ct.int32) < N, tile - mean, 0.0)
    rstd = ct.rsqrt(ct.sum(centred * centred) / N + eps)
    scale, shift = (
        ct.gather(w, ct.arange(TILE, dtype=ct.int32)),
        ct.gather(b, ct.arange(TILE, dtype=ct.int32)),
    )
    ct.store(y, (i, t, 0), (centred * rstd * scale + shift).astype(y.dtype), allow_tma=False)


@ct.kernel
def norm_small(x, w, b, y, mean_out, rstd_out, eps: float, TILE: Size):
    row, n = ct.bid(0), x.shape[1]
    steps = ct.num_tiles(x, 1, (1, TILE))
    total, squares = ct.zeros((1, TILE), ct.float32), ct.zeros((1, TILE), ct.float32)
    for j in range(steps):
        tile = ct.load(x, (row, j), (1, TILE), padding_mode=ZERO).astype(ct.float32)
        total += tile
        squares += tile * tile
    mean = ct.sum(total, axis=1) / n
    rstd = ct.rsqrt(ct.sum(squares, axis=1) / n - mean * mean + eps)
    ct.store(mean_out, (row,), mean)
    ct.store(rstd_out, (row,), rstd)
    for j in range(steps):
        tile = ct.load(x, (row, j), (1, TILE), padding_mode=ZERO)
        scale, shift = (
            ct.load(w, (j,), (TILE,), padding_mode=ZERO),
            ct.load(b, (j,), (TILE,), padding_mode=ZERO),
        )
        ct.store(y, (row, j), ((tile - mean) * rstd * scale + shift).astype(y.dtype))


@ct.kernel
def embed_grid(ids, table, out, TOKENS: Size, TILE: Size):
    b = ct.bid(0)
    tokens = ct.bid(1) * TOKENS + ct.arange(TOKENS, dtype=ct.int32)
    rows = ct.gather(ids, (b, tokens))
    for j in range(ct.cdiv(table.shape[1], TILE)):
        columns = j * TILE + ct.arange(TILE, dtype=ct.int32)
        vectors = ct.gather(table, (rows[:, None], columns[None, :]))
        ct.scatter(out, (b, tokens[:, None], columns[None, :]), vectors)


@ct.kernel
def expert_bmm(a, b, c, experts, TM: Size, TN: Size, TK: Size, GROUP: Size):
    down, across = ct.cdiv(a.shape[0], TM), ct.cdiv(b.shape[2], TN)
    for tile in range(ct.bid(0), down * across, ct.num_blocks(0)):
        m, n = grouped(tile, down, across, GROUP)
        expert = ct.load(experts, (m,), ())
        acc = ct.zeros((TM, TN), ct.float32)
        for k in range(ct.cdiv(a.shape[1], TK)):
            x = ct.load(a, (m, k), (TM, TK), padding_mode=ZERO)
            y = ct.load(b, (expert, k, n), (1, TK, TN), padding_mode=ZERO).reshape((TK, TN))
            acc = ct.mma(x, y, acc)
        ct.store(c, (m, n), acc.astype(c.dtype))


@ct.kernel
def embed_block(ids, table, out, TB: Size, TT: Size, TILE: Size):
    rows = ct.load(ids, (ct.bid(0), ct.bid(1)), (TB, TT), padding_mode=ZERO)
    columns = ct.arange(TILE, dtype=ct.int32)
    vectors = ct.gather(table, (rows[:, :, None], columns[None, None, :]))
    ct.store(out, (ct.bid(0), ct.bid(1), 0), vectors)


@ct.kernel
def embed_split(ids, table, out, T: Size, TILE: Size):
    b, t = ct.bid(0) // T, ct.bid(0) % T
    row = ct.gather(ids, (b, t))
    columns = ct.bid(1) * TILE + ct.arange(TILE, dtype=ct.int32)
    ct.scatter(out, (b, t, columns), ct.gather(table, (row, columns)))
