"""What Python's compiler rewrites, and cutile does not."""

import cuda.tile as ct

Flag = ct.Constant[bool]
SHIFT = -0.3
LATENCY = 2
INV_LOG_2 = 1.4426950408889634


def gated(value):
    return value * ct.tanh(value)


def shifted(value, by):
    return value + by


@ct.kernel
def fused(x, out, FIRST: Flag, SECOND: Flag):
    a, b = ct.load(x, 0, 8), ct.load(x, 1, 8)
    wide = a.astype(ct.float32)
    ct.store(out, 0, gated(wide) + 1)
    ct.store(out, 1, shifted(wide * 3, wide))
    ct.store(out, 2, (a * b).astype(ct.float32) - wide)
    term = wide * b
    if FIRST:
        term = ct.exp(term)
    other = wide * 5
    ct.store(out, 3, term + other)
    if SECOND:
        ct.store(out, 4, other)
    early = wide * 7
    if ct.bid(0) == 0:
        if FIRST:
            early = early * wide
        ct.store(out, 5, 2 - early)
    rounded_down = ct.mul(wide, wide, rounding_mode=ct.RoundingMode.RM) if FIRST else wide
    ct.store(out, 6, ct.add(rounded_down, wide, rounding_mode=ct.RoundingMode.RM))
    widened = (a * a).astype(ct.float32) if SECOND else wide
    ct.store(out, 7, wide - widened)
    ct.store(out, 8, (wide * wide - 1) / (1 - wide * wide) / (wide - wide * 2))


@ct.kernel
def looped(x, out, turn: int, count: int, MASKED: Flag):
    total = ct.zeros(8, ct.float32)
    for index in range(count):
        value = ct.load(x, index, 8) / ct.load(x, 0, 8)
        if MASKED and index > turn + ct.bid(0):
            value = ct.maximum(value, 0)
        total += value
    ct.store(out, ct.bid(0), total)


@ct.kernel
def looped_at_length(x, out, turn: int, count: int, APPLY_MASK: Flag):
    total, most = ct.zeros(8, ct.float32), ct.zeros(8, ct.float32)
    for index in range(count):
        value = ct.load(x, index, 8)
        is_late = index >= turn
        if APPLY_MASK and is_late:
            mask = value > 0
            value = ct.where(mask, value, 0)
        most = ct.maximum(most, ct.where(is_late, value, -value))
        weight = ct.exp(value - most) / (ct.abs(ct.tanh(value) - ct.sin(most)) + 1)
        total += ct.minimum(weight, ct.cos(value) + 2) - ct.sum(weight / (ct.abs(most) + 3))
    ct.store(out, ct.bid(0), total)


@ct.kernel
def skips_tiles(a, b, c, counts, ends):
    down, across = ct.cdiv(a.shape[1], 16), ct.cdiv(b.shape[2], 16)
    for tile in range(ct.bid(0), a.shape[0] * down * across, ct.num_blocks(0)):
        batch, inside = tile // (down * across), tile % (down * across)
        m, n = inside // across, inside % across
        count = ct.load(counts, (batch,), ())
        end = ct.gather(ends, (batch, 1), check_bounds=False)
        if m * 16 < min(count, end):
            total = ct.zeros((16, 16), ct.float32)
            for k in range(ct.cdiv(a.shape[2], 16)):
                x = ct.load(a, (batch, m, k), (1, 16, 16), padding_mode=ct.PaddingMode.ZERO)
                y = ct.load(b, (batch, k, n), (1, 16, 16), padding_mode=ct.PaddingMode.ZERO)
                total = ct.mma(x.reshape((16, 16)), y.reshape((16, 16)), total)
            ct.store(c, (batch, m, n), total.reshape((1, 16, 16)))


@ct.kernel
def written_numbers(x, out):
    bits = ct.load(x, 0, 8, latency=LATENCY) & 0x7FFFFFFF
    ct.store(out, 0, ct.exp2(bits / 2147483647.0 * INV_LOG_2) * (3.0 * 0.044715))


@ct.kernel
def named_constants(x, out):
    slope = 0.044715
    value = ct.load(x, ct.bid(0), 256)
    ct.store(out, ct.bid(0), ct.tanh(slope * value * value + SHIFT) * (3 * slope) * value)


@ct.kernel
def copies_and_sums(x, copy, sums):
    for j in range(ct.cdiv(x.shape[0], 8)):
        ct.store(copy, j, ct.load(x, j, 8))
    total = ct.zeros(8, ct.float32)
    for k in range(4):
        total += ct.load(x, k, 8)
    ct.store(sums, 0, total)


@ct.kernel
def plainly_fused(x, out, MODE: ct.Constant[int]):
    total = ct.zeros((8,), ct.float32)
    squares = ct.zeros((8,), x.dtype if MODE == 0 else ct.float32)
    for index in range(4):
        tile = ct.load(x, (index,), (8,))
        if MODE == 0:
            squares = squares + tile * tile
        else:
            widened = tile.astype(ct.float32)
            squares = squares + widened * widened
        wide = tile.astype(ct.float32)
        if MODE == 0:
            term = wide * (wide - 1.0)
        else:
            raised = wide + 2.0
            term = raised * wide
        total = total + term
        decayed = total * wide
        wide = wide + 3.0
        total = wide - 1.0
        total = decayed + total
    ct.store(out, (0,), total)
    ct.store(out, (1,), squares.astype(ct.float32))


def scaled_early(tile, scale, bias, BIASED):
    tile = tile * scale
    if not BIASED:
        return tile
    return tile + bias


def shifted_early(product, bias, BIASED):
    if not BIASED:
        return bias
    product += bias
    return product


@ct.kernel
def early_returns(x, out, BIASED: ct.Constant[bool]):
    a, b, c = ct.load(x, 0, 8), ct.load(x, 1, 8), ct.load(x, 2, 8)
    ct.store(out, 0, scaled_early(a, b, c, BIASED))
    ct.store(out, 1, shifted_early(b * c, a, BIASED))


def first_shifted_early(pair, BIASED):
    if not BIASED:
        return pair[1]
    pair = (pair[0] + pair[1], pair[1])
    return pair[0]


@ct.kernel
def early_returns_of_other_kinds(x, out, BIASED: ct.Constant[bool]):
    a, b, c = ct.load(x, 0, 8), ct.load(x, 1, 8), ct.load(x, 2, 8)

    def shifted(product=a * c):
        if not BIASED:
            return c
        product += c
        return product

    ct.store(out, 0, shifted(a * b))
    ct.store(out, 1, shifted())
    ct.store(out, 2, first_shifted_early((b * c, a), BIASED))
