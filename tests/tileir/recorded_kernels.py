"""Kernels for the operations that are not elementwise. Their results on a GPU are recorded."""

import cuda.tile as ct

Int = ct.Constant[int]
Flag = ct.Constant[bool]
PATTERN = (True, False, False, True) * 8
PADDINGS = (
    ct.PaddingMode.ZERO,
    ct.PaddingMode.NEG_ZERO,
    ct.PaddingMode.NAN,
    ct.PaddingMode.POS_INF,
    ct.PaddingMode.NEG_INF,
)


@ct.kernel
def padded_copy(x, out, MODE: Int):
    index = (ct.bid(0), ct.bid(1))
    ct.store(out, index, ct.load(x, index, (4, 8), padding_mode=PADDINGS[MODE]))


@ct.kernel
def permuted_views(x, out):
    index = (ct.bid(0), ct.bid(1), ct.bid(2))
    tile = ct.load(x, index, (2, 4, 8), order=(2, 0, 1), padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, index, tile, order=(1, 2, 0))


@ct.kernel
def tile_at(x, out, row, column, ROWS: Int, COLUMNS: Int, TMA: Flag, MODE: Int):
    tile = ct.load(x, (row, column), (ROWS, COLUMNS), padding_mode=PADDINGS[MODE], allow_tma=TMA)
    ct.store(out, (0, 0), tile)


@ct.kernel
def store_at(around, out, row, column, ROWS: Int, COLUMNS: Int, TMA: Flag):
    ct.store(out, (row, column), ct.full((ROWS, COLUMNS), 7, out.dtype), allow_tma=TMA)


@ct.kernel
def sliding_windows(x, out):
    view = x.tiled_view((8,), padding_mode=ct.PaddingMode.ZERO, traversal_steps=(3,))
    ct.store(out, (ct.bid(0),), view.load((ct.bid(0),)) + view.num_tiles(0))


@ct.kernel
def sliced_rows(x, out):
    rows = x.slice(0, ct.bid(0), ct.bid(0) + 3)
    tile = ct.load(rows, (0, 0), (4, 8), padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, (ct.bid(0), 0), tile + ct.num_tiles(rows, 1, (4, 2)) * ct.num_blocks(0))


@ct.kernel
def chosen_rows(x, rows, out):
    picks = ct.load(rows, (0,), (8,))
    tile = ct.load_advanced_indexing(x, (picks, ct.Slice(3, 16)), padding_mode=ct.PaddingMode.ZERO)
    ct.store_advanced_indexing(out, (picks, ct.Slice(1, 16)), tile + 1)


@ct.kernel
def gather_and_scatter(x, picks, out):
    lanes = ct.bid(0) * 16 + ct.arange(16, dtype=ct.int32)
    chosen = ct.gather(picks, lanes, padding_value=2)
    ct.scatter(out, 39 - lanes, ct.gather(x, chosen, padding_value=-7), mask=lanes % 5 != 0)


@ct.kernel
def add_lists(xs, outs):
    x, out = xs[ct.bid(0)], outs[ct.bid(0)]
    tile = ct.load(x, (0, 0), (8, 8), padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, (0, 0), tile + x.shape[0] * len(xs))


@ct.kernel
def flags(x, out):
    tile = ct.load(x, (0,), (32,))
    ct.store(out, (0,), tile ^ ct.astile(PATTERN, dtype=ct.bool_))


@ct.kernel
def rearrange(x, out):
    tile = ct.load(x, (0, 0), (8, 16))
    piece = ct.extract(tile, (ct.bid(0) % 2, ct.bid(0) // 2), (4, 4))
    turned = ct.permute(tile.reshape((2, 4, 16)), (2, 0, 1)).reshape((8, 16))
    joined = ct.cat((piece, ct.transpose(piece)), 1) + ct.astile((3, 1, 4, 1, 5, 9, 2, 6), dtype=ct.int32)
    ct.store(out, (ct.bid(0), 0), ct.insert(turned, (1, ct.bid(0) % 2), joined))


@ct.kernel
def repack(x, data, out):
    packed = ct.pack_to_bytes(ct.load(x, (0,), (16,)))
    ct.store(data, (0,), packed)
    ct.store(out, (0,), ct.unpack_from_bytes(packed, ct.int32))


@ct.kernel
def reductions(x, out, places, AXIS: Int):
    tile = ct.load(x, (0, 0), (16, 16))
    ct.store(out, (0,), ct.sum(tile, AXIS))
    ct.store(out, (1,), ct.max(tile, AXIS))
    ct.store(out, (2,), ct.min(tile, AXIS))
    ct.store(out, (3,), ct.prod(tile, AXIS))
    ct.store(places, (0,), ct.argmax(tile, AXIS))
    ct.store(places, (1,), ct.argmin(tile, AXIS))


@ct.kernel
def scans(x, out, AXIS: Int, REVERSE: Flag):
    tile = ct.load(x, (0, 0), (8, 16))
    ct.store(out, (0, 0), ct.cumsum(tile, AXIS, reverse=REVERSE))
    ct.store(out, (1, 0), ct.cumprod(tile, AXIS, reverse=REVERSE))


def compose(factor, term, next_factor, next_term):
    return factor * next_factor, term * next_factor + next_term


@ct.kernel
def linear_recurrence(x, out, REVERSE: Flag):
    pair = ct.load(x, (0,), (32,)), ct.load(x, (1,), (32,))
    ct.store(out, (0,), ct.scan(pair, 0, compose, (1, 0), reverse=REVERSE)[1])


@ct.kernel
def product(a, b, out, TF32: Flag):
    left, right = ct.load(a, (0, 0), (16, 32)), ct.load(b, (0, 0), (32, 16))
    if TF32:
        left, right = left.astype(ct.tfloat32), right.astype(ct.tfloat32)
    ct.store(out, (0, 0), ct.mma(left, right, ct.load(out, (0, 0), (16, 16))))


@ct.kernel
def batched_product(a, b, out):
    left, right = ct.load(a, (0, 0, 0), (2, 8, 16)), ct.load(b, (0, 0, 0), (2, 16, 8))
    ct.store(out, (0, 0, 0), ct.mma(left, right, ct.zeros((2, 8, 8), ct.float32)))


@ct.kernel
def diverging(x, out):
    block = ct.bid(0)
    if block == 5:
        return
    tile, other = ct.load(x, (block,), (4,)), ct.zeros((4,), ct.int32)
    for step in range(block % 3, block, 2):
        if step == 4:
            continue
        tile, other = other + step, tile * 3
    number = block + 1
    while number != 1:
        number = number // 2 if number % 2 == 0 else 3 * number + 1
        if number > 50:
            break
        tile += number
    ct.store(out, (block,), tile - other)


@ct.kernel
def integer_atomics(x, out):
    lanes = ct.arange(32, dtype=ct.int32)
    value, slot = ct.load(x, (ct.bid(0),), (32,)), lanes % 6
    ct.atomic_add(out, (0, slot), value)
    ct.atomic_max(out, (1, slot), value)
    ct.atomic_min(out, (2, slot), value)
    ct.atomic_and(out, (3, lanes), value)
    ct.atomic_or(out, (4, lanes), value)
    ct.atomic_xor(out, (5, slot), value)


@ct.kernel
def exchanges(x, out, seen):
    lanes = ct.arange(16, dtype=ct.int32)
    value = ct.load(x, (0,), (16,))
    ct.store(seen, (0,), ct.atomic_cas(out, lanes, value, value + 9))
    ct.store(seen, (1,), ct.atomic_xchg(out, lanes + 16, value))
    ct.store(seen, (2,), ct.atomic_add(out, lanes, value))


@ct.kernel
def float_atomics(x, out):
    ct.atomic_add(out, ct.arange(16, dtype=ct.int32), ct.load(x, (0,), (16,)))


@ct.kernel
def view_atomics(x, out):
    out.tiled_view((16,)).atomic_store_add((ct.bid(0) % 2,), ct.load(x, (ct.bid(0),), (16,)))


@ct.kernel
def locked_sum(lock, out):
    while ct.atomic_cas(lock, 0, 0, 1, memory_order=ct.MemoryOrder.ACQUIRE) == 1:
        pass
    ct.store(out, (0,), ct.load(out, (0,), (4,)) + ct.bid(0))
    ct.atomic_xchg(lock, 0, 0, memory_order=ct.MemoryOrder.RELEASE)
