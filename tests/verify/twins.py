"""Kernels for the checks' tests. Those with the same parameters can stand as original and port."""

import cuda.tile as ct

Int = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


@ct.kernel
def double(x, out, TILE: Int):
    ct.store(out, (ct.bid(0),), ct.load(x, (ct.bid(0),), (TILE,)) * 2)


@ct.kernel
def double_backwards(x, out, TILE: Int):
    block = ct.num_tiles(out, 0, (TILE,)) - 1 - ct.bid(0)
    tile = ct.load(x, (block,), (TILE,))
    ct.store(out, (block,), tile + tile)


@ct.kernel
def double_scattered(x, out, TILE: Int):
    index = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
    ct.scatter(out, index, ct.gather(x, index) * 2)


@ct.kernel
def double_at_the_ends(x, out, TILE: Int):
    is_end = ct.bid(0) == 0 or ct.bid(0) == ct.num_blocks(0) - 1
    ct.store(out, (ct.bid(0),), ct.load(x, (ct.bid(0),), (TILE,)) * (2.0 if is_end else 3.0))


@ct.kernel
def triple(x, out, TILE: Int):
    tile = ct.load(x, (ct.bid(0),), (TILE,))
    tripled = tile * 3
    ct.store(out, (ct.bid(0),), tripled)


@ct.kernel
def double_and_spoil(x, out, TILE: Int):
    tile = ct.load(x, (ct.bid(0),), (TILE,))
    ct.store(out, (ct.bid(0),), tile * 2)
    ct.store(x, (ct.bid(0),), tile * 1.0000002)


@ct.kernel
def write_zeros(x, out, TILE: Int):
    ct.store(out, (ct.bid(0),), ct.zeros((TILE,), out.dtype))


@ct.kernel
def write_nan(x, out, TILE: Int):
    ct.store(out, (ct.bid(0),), ct.full((TILE,), float("nan"), out.dtype))


@ct.kernel
def write_nothing(x, out, TILE: Int):
    if ct.bid(0) < 0:
        ct.store(out, (0,), ct.ones((TILE,), out.dtype))


@ct.kernel
def leaves_array(x, out, TILE: Int):
    index = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
    tile = ct.gather(x, index, check_bounds=False)
    ct.scatter(out, index, tile * 2)


@ct.kernel
def write_race(x, out, TILE: Int):
    tile = ct.load(x, (ct.bid(0),), (TILE,))
    ct.store(out, (0,), tile * 2)


@ct.kernel
def read_race(x, out, TILE: Int):
    neighbour = ct.load(out, ((ct.bid(0) + 1) % ct.num_blocks(0),), (TILE,), padding_mode=ZERO)
    tile = ct.load(x, (ct.bid(0),), (TILE,))
    ct.store(out, (ct.bid(0),), ct.where(neighbour == 1e30, neighbour, tile * 2))


@ct.kernel
def false_promise(x, out, TILE: Int):
    length = ct.assume_divisible_by(x.shape[0], 16)
    index = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
    ct.scatter(out, index, ct.gather(x, index) * 2, mask=index < length)


@ct.kernel
def endless(x, out, TILE: Int):
    tile = ct.load(x, (ct.bid(0),), (TILE,))
    while x.shape[0] > 0:
        tile = tile * 2
    ct.store(out, (ct.bid(0),), tile)


@ct.kernel
def sum_padded(x, out, TILE: Int):
    ct.store(out, (ct.bid(0),), ct.sum(ct.load(x, (ct.bid(0),), (TILE,), padding_mode=ZERO), keepdims=True))


@ct.kernel
def sum_unpadded(x, out, TILE: Int):
    unpadded = ct.load(x, (ct.bid(0),), (TILE,))
    ct.store(out, (ct.bid(0),), ct.sum(unpadded, keepdims=True))


@ct.kernel
def total(x, out, TILE: Int):
    ct.atomic_add(out, 0, ct.sum(ct.load(x, (ct.bid(0),), (TILE,), padding_mode=ZERO)))


@ct.kernel
def total_backwards(x, out, TILE: Int):
    block = ct.num_blocks(0) - 1 - ct.bid(0)
    ct.atomic_add(out, 0, ct.sum(ct.load(x, (block,), (TILE,), padding_mode=ZERO)))


@ct.kernel
def double_by_way_of_triple(x, out, TILE: Int):
    ct.store(out, (ct.bid(0),), ct.load(x, (ct.bid(0),), (TILE,)) * 3 / 1.5)


@ct.kernel
def double_and_a_bit(x, out, TILE: Int):
    ct.store(out, (ct.bid(0),), ct.load(x, (ct.bid(0),), (TILE,)) * 2.0000002)


@ct.kernel
def centred(x, out, TILE: Int):
    tile = ct.load(x, (ct.bid(0),), (TILE,), padding_mode=ZERO)
    ct.store(out, (ct.bid(0),), tile - ct.sum(tile) / (TILE + 0.001))


@ct.kernel
def centred_by_shares(x, out, TILE: Int):
    tile = ct.load(x, (ct.bid(0),), (TILE,), padding_mode=ZERO)
    ct.store(out, (ct.bid(0),), tile - ct.sum(tile / (TILE + 0.001)))


@ct.kernel
def variance(x, out, TILE: Int):
    tile = ct.load(x, (ct.bid(0),), (TILE,), padding_mode=ZERO)
    centred = tile - ct.sum(tile) / TILE
    ct.store(out, (ct.bid(0),), ct.sum(centred * centred, keepdims=True) / TILE)


@ct.kernel
def variance_from_moments(x, out, TILE: Int):
    tile = ct.load(x, (ct.bid(0),), (TILE,), padding_mode=ZERO)
    mean = ct.sum(tile) / TILE
    ct.store(out, (ct.bid(0),), ct.sum(tile * tile, keepdims=True) / TILE - mean * mean)


@ct.kernel
def difference(a, b, out, TILE: Int, HALVE: ct.Constant[bool]):
    for block in range(ct.bid(0), ct.num_tiles(out, 0, (TILE,)), ct.num_blocks(0)):
        left = ct.load(a, (block,), (TILE,), padding_mode=ZERO)
        right = ct.load(b, (block,), (TILE,), padding_mode=ZERO)
        result = left - right
        if HALVE:
            result = result * 0.5
        if block > 1_000_000:
            result = ct.exp(result)
        ct.store(out, (block,), result)


@ct.kernel
def difference_once(a, b, out, TILE: Int, HALVE: ct.Constant[bool]):
    first = ct.load(a, (ct.bid(0),), (TILE,), padding_mode=ZERO)
    second = ct.load(b, (ct.bid(0),), (TILE,), padding_mode=ZERO)
    ct.store(out, (ct.bid(0),), (first - second) * (0.5 if HALVE else 1.0))


@ct.kernel
def weighted(x, weight, out, HAS_WEIGHT: ct.Constant[bool]):
    lanes = ct.arange(32, dtype=ct.int32)
    row = ct.gather(x, (ct.bid(0), lanes))
    if HAS_WEIGHT:
        row *= ct.gather(weight, lanes, check_bounds=False)
    ct.scatter(out, (ct.bid(0), lanes), row)


@ct.kernel
def skipping(ids, out, ignored, mode):
    if ct.gather(ids, ct.bid(0)) != ignored and mode == 2:
        ct.scatter(out, ct.bid(0), 1)


@ct.kernel
def shifted(x, out, SCALE: ct.Constant[bool], SHIFT: Int, PLAIN: ct.Constant[bool]):
    row = ct.load(x, (0,), (32,))
    if SCALE:
        row = row * 2
        if not PLAIN:
            row = -row
        elif SHIFT == 2:
            row = row + 1
    ct.store(out, (0,), row)
