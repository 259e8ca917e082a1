"""One kernel, and two others whose ports stand in for many ports of it, so that they share their builds.

The stride of the unused array `pick`, which the search leaves alone, says which mistake or rewrite holds.
"""

import cuda.tile as ct

Int = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO
LOG2_E = 1.4426950408889634

FIXED_SCALAR, SWAPPED_SCALARS, UNIT_STRIDE, NARROW_OFFSET, NARROW_SUM, NO_EPSILON = 3, 5, 7, 9, 11, 13
NO_MAXIMUM, NO_NAN, WRONG_BLOCKS, ROWS_FOR_COLUMNS, ONE_PASS = 15, 17, 19, 21, 23

BACKWARD_SUM, SCALAR_SUM, WIDER_TILE, RECIPROCAL, INVERSE_ROOT, BASE_TWO = 3, 5, 7, 9, 11, 13
LOG_SUM_EXP, SCALED_TERMS, BACKWARD_BLOCKS, SCALE_FIRST = 15, 17, 19, 21


def piece(x, row, step, size, padding=ZERO):
    return ct.load(x, (row, step), (1, size), padding_mode=padding).astype(ct.float32)


def inside(x, step, size):
    return (step * size + ct.arange(size, dtype=ct.int32) < x.shape[1])[None, :]


@ct.kernel
def rows(x, normed, soft, clipped, pick, alpha, beta, eps, TILE: Int):
    row, count, steps = ct.bid(0), x.shape[1], ct.num_tiles(x, 1, (1, TILE))
    total, peak = ct.zeros((1, TILE), ct.float32), ct.full((1, TILE), -1e30, ct.float32)
    for step in range(steps):
        total += piece(x, row, step, TILE)
        peak = ct.maximum(peak, piece(x, row, step, TILE, ct.PaddingMode.NEG_INF))
    mean, top = ct.sum(total) / count, ct.max(peak)
    squares, weights = ct.zeros((1, TILE), ct.float32), ct.zeros((1, TILE), ct.float32)
    for step in range(steps):
        values = piece(x, row, step, TILE)
        squares += ct.where(inside(x, step, TILE), (values - mean) * (values - mean), 0.0)
        weights += ct.where(inside(x, step, TILE), ct.exp(values - top), 0.0)
    deviation, weight = ct.sqrt(ct.sum(squares) / count + eps), ct.sum(weights)
    for step in range(steps):
        values = piece(x, row, step, TILE)
        ct.store(normed, (row, step), ((values - mean) / deviation * alpha + beta).astype(normed.dtype))
        ct.store(soft, (row, step), ct.exp(values - top) / weight)
        ct.store(clipped, (row, step), ct.where(values < 0, 0.0, values).astype(ct.float32))


@ct.kernel
def mistaken(x, normed, soft, clipped, pick, alpha, beta, eps, TILE: Int):
    fault = pick.strides[0]
    row, steps = ct.bid(0), ct.num_tiles(x, 1, (1, TILE))
    count = x.shape[0] if fault == ROWS_FOR_COLUMNS else x.shape[1]
    scale = 0.5 if fault == FIXED_SCALAR else beta if fault == SWAPPED_SCALARS else alpha
    total, peak = ct.zeros((1, TILE), ct.float32), ct.full((1, TILE), -1e30, ct.float32)
    for step in range(steps):
        total += piece(x, row, step, TILE)
        total = ct.where(fault == NARROW_SUM, total.astype(x.dtype).astype(ct.float32), total)
        peak = ct.maximum(peak, piece(x, row, step, TILE, ct.PaddingMode.NEG_INF))
    mean, top = ct.sum(total) / count, ct.where(fault == NO_MAXIMUM, 0.0, ct.max(peak))
    centre = ct.where(fault == ONE_PASS, 0.0, mean)
    squares, weights = ct.zeros((1, TILE), ct.float32), ct.zeros((1, TILE), ct.float32)
    for step in range(steps):
        values = piece(x, row, step, TILE)
        squares += ct.where(inside(x, step, TILE), (values - centre) * (values - centre), 0.0)
        weights += ct.where(inside(x, step, TILE), ct.exp(values - top), 0.0)
    variance = ct.sum(squares) / count - ct.where(fault == ONE_PASS, mean * mean, 0.0)
    deviation, weight = ct.sqrt(variance + (0.0 if fault == NO_EPSILON else eps)), ct.sum(weights)
    start = ct.astype(row, ct.int64) * x.strides[0]
    start = ct.where(fault == NARROW_OFFSET, ct.astype(row * x.strides[0], ct.int64), start)
    stride = ct.astype(1 if fault == UNIT_STRIDE else x.strides[1], ct.int64)
    for step in range(steps):
        offsets = start + (step * TILE + ct.arange(TILE, dtype=ct.int64)[None, :]) * stride
        values = x.get_raw_memory().load_offset(offsets, mask=inside(x, step, TILE), padding_value=0)
        values = values.astype(ct.float32)
        ct.store(normed, (row, step), ((values - mean) / deviation * scale + beta).astype(normed.dtype))
        ct.store(soft, (row, step), ct.exp(values - top) / weight)
        dropped = (values < 0) | ((fault == NO_NAN) & (values != values))
        dropped |= (fault == WRONG_BLOCKS) & (row >= 40_000) & (row < 40_032)
        ct.store(clipped, (row, step), ct.where(dropped, 0.0, values))


@ct.kernel
def rewritten(x, normed, soft, clipped, pick, alpha, beta, eps, TILE: Int):
    way, count, steps = pick.strides[0], x.shape[1], ct.num_tiles(x, 1, (1, TILE))
    row = ct.num_blocks(0) - 1 - ct.bid(0) if way == BACKWARD_BLOCKS else ct.bid(0)
    total, peak = ct.zeros((1, TILE), ct.float32), ct.full((1, TILE), -1e30, ct.float32)
    running, wide = ct.zeros((), ct.float32), ct.zeros((1, 2 * TILE), ct.float32)
    for step in range(steps):
        values = piece(x, row, steps - 1 - step if way == BACKWARD_SUM else step, TILE)
        total += ct.where(way == SCALED_TERMS, values / count, values)
        running += ct.sum(values)
        peak = ct.maximum(peak, piece(x, row, step, TILE, ct.PaddingMode.NEG_INF))
    for step in range(ct.num_tiles(x, 1, (1, 2 * TILE))):
        wide += piece(x, row, step, 2 * TILE)
    whole = ct.where(way == SCALAR_SUM, running, ct.where(way == WIDER_TILE, ct.sum(wide), ct.sum(total)))
    mean, top = ct.where(way == SCALED_TERMS, whole, whole / count), ct.max(peak)
    squares, weights = ct.zeros((1, TILE), ct.float32), ct.zeros((1, TILE), ct.float32)
    for step in range(steps):
        values = piece(x, row, step, TILE)
        squares += ct.where(inside(x, step, TILE), (values - mean) * (values - mean), 0.0)
        weights += ct.where(inside(x, step, TILE), ct.exp(values - top), 0.0)
    variance, weight = ct.sum(squares) / count + eps, ct.sum(weights)
    for step in range(steps):
        values = piece(x, row, step, TILE)
        centred = values - mean
        scaled = (
            ct.where(way == INVERSE_ROOT, centred * ct.rsqrt(variance), centred / ct.sqrt(variance)) * alpha
        )
        scaled = ct.where(way == SCALE_FIRST, centred * (alpha / ct.sqrt(variance)), scaled)
        ct.store(normed, (row, step), (scaled + beta).astype(normed.dtype))
        powers = ct.where(way == BASE_TWO, ct.exp2((values - top) * LOG2_E), ct.exp(values - top))
        shares = ct.where(way == RECIPROCAL, powers * (1.0 / weight), powers / weight)
        ct.store(
            soft, (row, step), ct.where(way == LOG_SUM_EXP, ct.exp(values - top - ct.log(weight)), shares)
        )
        ct.store(clipped, (row, step), ct.where(values < 0, 0.0, values))


@ct.kernel
def gelu(x, out, TILE: Int):
    loaded = ct.load(x, (ct.bid(0),), (TILE,), padding_mode=ZERO)
    v = loaded.astype(ct.float32)
    half = 0.5 * v
    inner = 0.7978846 * (v + 0.044715 * (v * v * v))
    ct.store(out, (ct.bid(0),), (half * (1.0 + ct.tanh(inner))).astype(out.dtype))
