"""Branches on constants whose arms give a variable different types."""

import cuda.tile as ct

Int, Flag = ct.Constant[int], ct.Constant[bool]


def load_pages(x, first, PAGES, PAGE):
    if PAGES == 1:
        rows = ct.load(x, (first, 0), (PAGE, 8))
    elif PAGES == 2:
        rows = ct.cat((ct.load(x, (first, 0), (PAGE, 8)), ct.load(x, (first + 2, 0), (PAGE, 8))), 0)
    elif PAGES == 4:
        rows = ct.load(x, (first, 0), (4 * PAGE, 8))
    return rows


@ct.kernel
def shapes(x, y, out, PAGES: Int, PAGE: Int, TURN: Flag):
    left, right = load_pages(x, ct.bid(0), PAGES, PAGE), load_pages(y, ct.bid(0), PAGES, PAGE)
    if TURN:
        left, right = ct.transpose(left), ct.transpose(right)
    scores = ct.exp(left - ct.max(left, 1, keepdims=True)) * right
    if TURN:
        scores = ct.transpose(scores)
    ct.store(out, (ct.bid(0), 0), scores)


@ct.kernel
def ranks_and_types(x, out, n: int, N: Int, WIDE: Flag, BY_ROW: Flag):
    total = ct.zeros((4, N), ct.float32 if WIDE else x.dtype)
    for step in range(n):
        tile = ct.load(x, (step, 0), (4, N))
        if WIDE:
            tile = tile.astype(ct.float32)
        total += tile * tile
    peak = ct.max(total, 1, keepdims=True) if BY_ROW else ct.max(total)
    shifted = ct.tanh(total)
    ct.store(out, (0, 0), (shifted - peak).astype(out.dtype))


@ct.kernel
def other_values(x, y, bias, out, n: int, N: Int, FLAG: Flag):
    source, padding = (x, ct.PaddingMode.ZERO) if FLAG else (y, ct.PaddingMode.NEG_INF)
    added = ct.load(bias, (0,), (N // 2,)) if N > 1 else None
    part = x.slice(0, 1, n) if FLAG else y.slice(0, 2, n)
    tile = ct.load(source, (1,), (8,), padding_mode=padding) + ct.load(part, (0,), (8,))
    if added is not None:
        tile += ct.sum(added)
    for step in ct.static_iter(range(N)):
        tile = ct.maximum(tile, step - 1.0)
    tile = ct.sin(tile)
    ct.store(out, (0,), tile * (2 if FLAG else 0.5))


@ct.kernel
def ranks_of_an_array(x, out, MODE: Int):
    tile = ct.load(x, (0,), (8,))
    if MODE == 1:
        ct.store(out, (0,), tile)
    elif MODE == 2:
        ct.store(out, (0, 0), tile[None, :])
    if MODE >= 3:
        ct.store(out, (0, 0, 0), tile[None, None, :])


@ct.kernel
def for_any_number(x, out, HALVE: Flag):
    tile = ct.load(x, (0,), (8,), padding_mode=ct.PaddingMode.ZERO)
    tile = ct.where(tile > 3, ct.maximum(tile, ct.sum(tile)), tile - 200)
    ct.store(out, (0,), tile // 2 if HALVE else tile)


def summary(tile, WHOLE):
    if WHOLE:
        return ct.sum(tile), tile
    return tile.astype(ct.int32), None


@ct.kernel
def with_jumps(x, out, n: int, N: Int, FLAG: Flag):
    tile = ct.load(x, (0,), (N,))
    first, rest = summary(tile * 5, FLAG)
    if n > 1:
        is_wide, tile = FLAG, tile + 1
    else:
        is_wide = FLAG
    ct.store(out, (2,), (tile + first).astype(out.dtype) * (2 if rest is None else rest))
    if is_wide:
        if n > 5:
            return
        tile = ct.cat((tile, tile), 0)
    ct.store(out, (0,), tile)


@ct.kernel
def longer_after_a_jump(x, out, n: int, N: Int):
    tile = ct.load(x, (0,), (N,))
    for step in range(n):
        if step > 0:
            if step == 2:
                continue
            tile = ct.cat((tile, tile + 1), 0)
        else:
            tile = ct.cat((tile, tile), 0)
        tile = ct.extract(tile, (1,), (N,))
    ct.store(out, (0,), tile)


@ct.kernel
def widened(x, out):
    ct.store(out, 0, (ct.load(x, 0, 8).astype(ct.float32) / 2).astype(out.dtype))


@ct.kernel
def sets_two(x, out, MODE: ct.Constant[int]):
    tile = ct.load(x, 0, 8)
    if MODE == 0:
        low, high = tile - 1, tile + 1
    elif MODE == 1:
        low, high = -tile, tile
    else:
        low, high = tile / 2, ct.abs(tile)
    if x.shape[0] > 8:
        middle = low + high
        high = high - middle
    else:
        middle = low
    ct.store(out, 0, ct.maximum(low, middle) - high)


@ct.kernel
def set_by_some_arms(x, bias, labels, out, rows: int, HAS_BIAS: Flag, HAS_LABELS: Flag):
    if HAS_BIAS:
        added = ct.load(bias, 0, 8)
        total = ct.zeros((8,), ct.float32)
    for row in range(rows):
        if HAS_LABELS:
            label = ct.load(labels, row, ())
            if label == 0:
                ct.store(out, row, ct.full((8,), -1, ct.float32))
                continue
        tile = ct.load(x, row, 8)
        if HAS_BIAS:
            total += tile
            tile = total - added
        ct.store(out, row, tile)


def scaled(tile, stage):
    if stage == 1:
        return ct.exp(tile)
    return ct.sin(tile)


@ct.kernel
def written_once(x, out, sums, STAGE: Int, BY_ROW: Flag):
    columns = ct.arange(8, dtype=ct.int32)
    tile = scaled(scaled(ct.gather(x, (ct.bid(0), columns)), 3 - STAGE), 1)
    if BY_ROW:
        ct.scatter(sums, ct.bid(0), ct.sum(tile))
        tile = tile[None, :]
    else:
        ct.scatter(sums, (ct.bid(0), columns), tile)
    ct.store(out, ct.bid(0), ct.reshape(ct.tanh(tile), (8,)))


@ct.kernel
def maybe_shifted(x, out, SHIFTED: Flag):
    if SHIFTED:
        lanes = ct.arange(8, dtype=ct.int32) + ct.bid(0) * 8
        tile = ct.gather(x, lanes)
    else:
        lanes = ct.arange(8, dtype=ct.int32)
        tile = ct.load(x, 0, 8)
    ct.scatter(out, lanes, tile)
