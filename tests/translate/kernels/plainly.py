"""Kernels whose Rust would show the translator's insides, if nothing tidied it."""

import cuda.tile as ct


@ct.kernel
def copy_steps(x, out, TILE: ct.Constant[int]):
    for step in range(ct.cdiv(x.shape[1], TILE)):
        ct.store(out, (ct.bid(0), step), ct.load(x, (ct.bid(0), step), (1, TILE)))


def swap(x, row, TILE):
    low = ct.load(x, (row, 0), (1, TILE))
    high = ct.load(x, (row, 1), (1, TILE))
    ct.store(x, (row, 0), high + 1)
    ct.store(x, (row, 1), low)


@ct.kernel
def swap_often(x, rounds, TILE: ct.Constant[int]):
    for turn in range(rounds):
        if turn != 1:
            swap(x, ct.bid(0), TILE)


@ct.kernel
def commented(x, out, TILE: ct.Constant[int], MODE: ct.Constant[int]):
    """Doubles a tile.

    For example:

        commented(x, out, 8, 0)
    """
    # The type
    dtype = x.dtype

    tile = ct.load(x, (ct.bid(0),), (TILE,))  # [TILE]
    kind = dtype  # leaves no Rust
    if MODE == 0:  # plain
        tile = tile + tile  # first
        # second
        tile = tile + tile
    elif MODE == 1:  # squared
        tile = tile * tile
    ct.store(out, (ct.bid(0),), tile.astype(kind))


@ct.kernel
def mixed_operands(x, weights, counts, out, ranks, low, step, M: ct.Constant[int], N: ct.Constant[int]):
    tile = ct.load(x, (ct.bid(0), 0), (M, N))
    row = ct.load(weights, (0,), (N,))
    peak = ct.max(tile, 1, keepdims=True)
    total = ct.sum(row, 0)
    scaled = (2.0 * (tile - peak) / row + low) * row + peak
    clipped = ct.minimum(ct.maximum(low, scaled), peak) * total + 0.5
    turned = ct.rsqrt(1.0 - 1.0 / (ct.exp2(clipped) + 2.0)) - ct.sqrt(ct.abs(peak))
    columns = ct.arange(N, dtype=ct.int32)
    chosen = ct.where((tile != low) & (step > columns), turned, row)
    chosen = ct.where(~(row <= 0.0), -1.0, chosen) + ct.where((peak >= tile) | (peak == low), 1.0, 0.0)
    ct.store(out, (ct.bid(0), 0), ct.where(peak < 0.0, chosen, low))
    numbers = ct.gather(counts, (ct.bid(0), columns), padding_value=7)
    ct.scatter(
        ranks, (ct.bid(0), columns), (((5 - numbers) // 3 % 4 ^ step) << 2) >> 1 & ct.gather(counts, (0, 1))
    )


def product(a, b):
    return ct.matmul(a, b)


def scaled(a, power):
    return a + a if power == 2 else -a


def advance(total, count, step):
    for _ in range(step):
        total = total + total
        count = count + 1
    return total, count


@ct.kernel
def with_helpers(X, out, steps, M: ct.Constant[int], N: ct.Constant[int]):
    head, part = ct.bid(0) // steps, ct.bid(0) % steps
    index = (head, part, 0, 0)
    x = ct.load(X, index, (1, 1, M, N)).reshape((M, N))
    square = product(x, x.transpose())
    first = product(square, square)
    total = product(first, scaled(x, 1) + scaled(x, 2))
    count = 0
    for _ in range(2):
        total, count = advance(total, count, steps)
    doubled, _ = advance(x, count, steps)
    result = (total + doubled + x + count).reshape((1, 1, M, N)).astype(ct.float16)
    ct.store(out, index, result)


@ct.kernel
def squared(x, out):
    # Tensor cores want tfloat32.
    dtype = ct.tfloat32 if x.dtype == ct.float32 else x.dtype

    _total = ct.zeros((16, 16), ct.float32)
    tile = ct.load(x, (0, 0), (16, 16)).astype(dtype)
    total = ct.mma(tile, tile, _total)
    ct.store(out, (0, 0), total)


@ct.kernel
def widened(x, out):
    tile = ct.load(x, (ct.bid(0),), (16,))
    if x.dtype != ct.float32:
        tile = tile.astype(ct.float32)
    grown = ct.exp(tile)
    if out.dtype == ct.float32:
        ct.store(out, (ct.bid(0),), grown)
    else:
        ct.store(out, (ct.bid(0),), grown.astype(out.dtype))


@ct.kernel
def by_position(x, out, length):
    batch, position = ct.bid(0) // length, ct.bid(0) % length
    ct.store(out, (batch, position, 0), ct.load(x, (batch, position, 0), (1, 1, 8)))


def long_sum(x, N):
    return ct.sum(ct.load(x, 0, 4 * N), 0, keepdims=True)


@ct.kernel
def sums_in_helper(x, out, N: ct.Constant[int]):
    ct.store(out, 0, long_sum(x, N))


@ct.kernel
def swap_halves(x, TILE: ct.Constant[int]):
    row = ct.bid(0)
    low = ct.load(x, (row, 0), (1, TILE))
    high = ct.load(x, (row, 1), (1, TILE))
    ct.store(x, (row, 0), high)
    ct.store(x, (row, 1), low)
    ct.store(x, (row, 0), low + high)


def doubled(tile):
    return tile + tile


@ct.kernel
def loaded_tiles_everywhere(x, counts, rounds, S: ct.Constant[int], E: ct.Constant[int]):
    """Its constants have the names of the support crate's generics."""
    last = ct.zeros((S, S), x.dtype)
    for _ in range(rounds):
        a = ct.load(x, (ct.bid(0), 0), (S, S))
        b = ct.load(x, (ct.bid(0), 1), (S, S))
        c = ct.load(x, (ct.bid(0), 2), (S, S))
        narrow = ct.load(x, (ct.bid(0), 0), (S, E)).astype(ct.float16)
        ct.store(x, (ct.bid(0), 0), b + narrow)
        ct.store(
            x, (ct.bid(0), 1), ct.mma(a, b, c) + ct.exp(a) * last + doubled(c) + ct.sum(b, 0, keepdims=True)
        )
        last = ct.where(a < b, c, a) if rounds > E else b
        old = ct.atomic_add(counts, (ct.bid(0), ct.arange(S, dtype=ct.int32)), 1)
        ct.scatter(counts, (ct.bid(0), old), old * old)


@ct.kernel
def saves_or_restores(x, saved, rounds, SAVES: ct.Constant[bool], TILE: ct.Constant[int]):
    for turn in range(rounds):
        if SAVES:
            ct.store(saved, (ct.bid(0), turn), ct.load(x, (ct.bid(0), turn), (1, TILE)))
        else:
            ct.store(x, (ct.bid(0), turn), ct.load(saved, (ct.bid(0), turn), (1, TILE)))


@ct.kernel
def in_chunks(x, out, COLUMNS: ct.Constant[int], TILE: ct.Constant[int]):
    chunks = ct.cdiv(COLUMNS, TILE)
    for chunk in range(chunks):
        columns = ct.arange(TILE, dtype=ct.int32) + chunk * TILE
        values = ct.gather(x, (ct.bid(0), columns), check_bounds=False)
        ct.scatter(out, (ct.bid(0), 1, columns), values)
    ct.scatter(out, (ct.bid(0), 0, ct.arange(TILE, dtype=ct.int32)), 1.0)


@ct.kernel
def some_modes(x, out, TILE: ct.Constant[int], MODE: ct.Constant[int]):
    tile = ct.load(x, ct.bid(0), TILE)
    if MODE == 0:
        result = -tile
    elif MODE == 1:
        result = tile + tile
    ct.store(out, ct.bid(0), result)
