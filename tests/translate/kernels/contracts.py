"""Kernels with no safe form, or whose literal form asks something of its caller."""

import cuda.tile as ct

Int = ct.Constant[int]


@ct.kernel
def wrapped_rows(y, width, pitch, TILE: Int):
    place = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
    ct.scatter(y, place // width * pitch + place % width, place)


@ct.kernel
def unchecked_pairs(x, y, length, TILE: Int, FAST: ct.Constant[bool]):
    lanes = (ct.bid(0) * length + ct.bid(1)) * TILE + ct.arange(TILE, dtype=ct.int32)
    values = ct.gather(x, lanes + 1, check_bounds=not FAST)
    ct.scatter(y, lanes, values, check_bounds=False)


@ct.kernel
def reads_its_neighbour(y, TILE: Int):
    lanes = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
    ct.scatter(y, lanes, ct.gather(y, lanes + 1))


@ct.kernel
def routed(table, picks, targets, y, TILE: Int):
    pick = ct.gather(picks, ct.bid(0))
    row = ct.load(table, (pick, 0), (1, TILE)).reshape((TILE,))
    places = ct.gather(targets, ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32), padding_value=-1)
    ct.scatter(y, places, row)


@ct.kernel
def counted(x, counts):
    ct.atomic_add(counts, ct.gather(x, ct.bid(0)), 1)


@ct.kernel
def paired_lists(xs, ys):
    for at in range(len(xs)):
        ct.store(ys[at], (ct.bid(0),), ct.load(xs[at], (ct.bid(0),), (4,)))


@ct.kernel
def counted_prefix(x, lengths, scales, total, offset, TILE: Int):
    lanes = ct.arange(TILE, dtype=ct.int32)
    is_inside = lanes < ct.gather(lengths, ct.bid(0))
    values = ct.gather(x, offset + ct.bid(0) * TILE + lanes, mask=is_inside, check_bounds=False)
    ct.atomic_add(total, lanes, values * ct.gather(scales, lanes, check_bounds=False))


@ct.kernel
def weighted_counts(x, weights, counts, WEIGHTED: Int):
    value = ct.gather(x, ct.bid(0)).astype(ct.float32)
    if WEIGHTED:
        value = value * ct.gather(weights, ct.bid(0)).astype(ct.float32)
    ct.atomic_add(counts, value.astype(ct.int32), 1)


@ct.kernel
def stacked_parts(x, y, count, rows, TILE: Int):
    place = ct.bid(0) + ct.bid(1) * ct.cdiv(rows, TILE)
    ct.store(y, (place,), ct.load(x, (ct.bid(0),), (TILE,)))
    ct.atomic_add(count, 0, 1)
