"""Kernels for one behaviour each, most of them faulty for some launch. Tests find lines by comment."""

import cuda.tile as ct

Int = ct.Constant[int]


@ct.kernel
def unchecked_gather(x, out, shift):
    lanes = ct.arange(8, dtype=ct.int32)
    ct.scatter(out, lanes, ct.gather(x, lanes + shift, check_bounds=False))  # unchecked read


@ct.kernel
def unchecked_scatter(other, out, row, column):
    ct.scatter(out, (row, column), 1.0, check_bounds=False)  # unchecked write


@ct.kernel
def unchecked_tile(x, out):
    ct.store(out, (0,), ct.load(x, (0,), (8,), check_bounds=False))  # promised tile


@ct.kernel
def same_place(out, factor, SIZE: Int):
    ct.store(out, (0,), ct.full((SIZE,), ct.bid(0) * factor, ct.int32))  # every block writes


@ct.kernel
def same_lane(out, factor):
    lanes = ct.arange(8, dtype=ct.int32)
    ct.scatter(out, lanes // 2, lanes * factor)  # lanes meet


@ct.kernel
def neighbour(x, distance, SIZE: Int):
    other = (ct.bid(0) + distance) % ct.num_blocks(0)
    tile = ct.load(x, (other,), (SIZE,))  # reads a neighbour
    ct.store(x, (ct.bid(0),), tile + 1)  # writes its own


@ct.kernel
def peek_at_counter(counter, out):
    ct.store(out, (ct.bid(0),), ct.load(counter, (0,), (1,)))
    ct.atomic_add(counter, 0, 1)


@ct.kernel
def take_tickets(counter, out):
    ct.store(out, (ct.bid(0),), ct.atomic_add(counter, (ct.zeros((4,), ct.int32),), 1))


@ct.kernel
def claims(out, n):
    n = ct.assume_divisible_by(n, 4)  # assumes
    ct.assert_(ct.bid(0) < n, "too many blocks")  # asserts
    ct.store(out, (ct.bid(0),), ct.full((1,), n, ct.int32))


@ct.kernel
def through_memory(x, out):
    ct.store(x, (0,), ct.full((8,), 5, ct.int32))  # first write
    ct.store(out, (0,), ct.load(x, (0,), (8,)))


@ct.kernel
def through_an_alias(x, alias, out):
    ct.store(x, (0,), ct.full((8,), 5, ct.int32))  # aliased write
    ct.store(out, (0,), ct.load(alias, (0,), (8,)))  # aliased read


@ct.kernel
def running_total(x, rounds):
    for step in range(rounds + ct.bid(0)):
        if step % 2 == ct.bid(0) % 2:
            ct.store(x, (ct.bid(0),), ct.load(x, (ct.bid(0),), (4,)) + step)


@ct.kernel
def endless(x):
    number = ct.load(x, (0,), (1,)).item()
    while number != 0:  # never ends
        number = number * 3
    ct.store(x, (0,), ct.full((1,), number, ct.int32))


def total(tile):
    return ct.sum(tile, keepdims=True)  # in a helper


@ct.kernel
def padded_sum(x, y, out, flag):
    first = ct.load(x, (0,), (8,))  # padding that is summed
    second = ct.load(y, (0,), (8,))  # padding that is masked
    if flag:
        first = first * 2  # only with the flag
    masked = ct.where(ct.arange(8, dtype=ct.int32) < y.shape[0], second, 0)
    ct.store(out, (0,), total(first + masked))  # calls the helper


@ct.kernel
def strided_rows(x, out, SIZE: Int):
    lanes = ct.arange(SIZE, dtype=ct.int32)
    for row in range(ct.bid(0), x.shape[0], ct.num_blocks(0)):
        ct.scatter(out, (row, lanes), ct.gather(x, (row, lanes)) * 2)  # doubles a row


@ct.kernel
def swizzled_tiles(out):
    block = ct.bid(0) + ct.num_blocks(0) * ct.bid(1)
    ct.store(out, (block * 3 % 5, block // 5), ct.full((4, 8), block, ct.int32), order=(1, 0))


@ct.kernel
def interleaved(out):
    lanes = ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32)
    ct.scatter(out, lanes % 7 * 13 + lanes // 7, lanes, mask=lanes % 3 > 0)


@ct.kernel
def routed(places, out):
    ct.scatter(out, ct.load(places, (ct.bid(0),), (4,)), ct.bid(0))


@ct.kernel
def routed_by_largest(places, out):
    ct.store(out, (ct.max(ct.load(places, (ct.bid(0),), (4,))),), ct.full((1,), ct.bid(0), ct.int32))


@ct.kernel
def fill_lists(outs):
    ct.store(outs[ct.bid(0) // 2], (ct.bid(0) % 2,), ct.full((4,), ct.bid(0), ct.int32))


@ct.kernel
def scaled_product(a, a_scale, b, b_scale, out):
    left = ct.load(a, (0, 0), (16, 64)).astype(ct.float4_e2m1fn)
    right = ct.load(b, (0, 0), (64, 16)).astype(ct.float4_e2m1fn)
    scales = ct.load(a_scale, (0, 0), (16, 2)), ct.load(b_scale, (0, 0), (2, 16))
    ct.store(out, (0, 0), ct.mma_scaled(left, scales[0], right, scales[1], ct.ones((16, 16), ct.float32)))


@ct.kernel
def nibbles(x, data, out):
    packed = ct.pack_to_bytes(ct.load(x, (0,), (8,)).astype(ct.float4_e2m1fn))
    ct.print("packed", packed)
    ct.store(data, (0,), packed)
    ct.store(out, (0,), ct.unpack_from_bytes(packed, ct.float4_e2m1fn).astype(ct.float32))


@ct.kernel
def grid_stride(out, FAULT: Int):
    total = 0
    step = ct.num_blocks(0) + 1 if FAULT == 1 else ct.num_blocks(0)
    for row in range(ct.bid(0), out.shape[0], step):
        total += row
        ct.scatter(out, row, total if FAULT == 2 else ct.bid(0) if FAULT == 3 else row)
    if FAULT == 4:
        ct.atomic_add(out, 0, 1)


@ct.kernel
def padded_in_place(x, out, PADDING: Int, USE: Int):
    lanes = ct.arange(8, dtype=ct.int32)
    tile = ct.gather(x, lanes, padding_value=PADDING) * 3
    if USE == 1:
        tile += ct.sum(tile)
    if USE == 2:
        for _ in range(out.shape[0]):
            tile += ct.sum(tile)
    if USE == 5 and ct.gather(x, 6, padding_value=PADDING) == 1:
        return
    ct.scatter(out if USE == 3 else x, 7 - lanes if USE == 4 else lanes, tile)


@ct.kernel
def any_above(x, out, limit):
    above = ct.load(x, (0,), (4,)) > limit
    ct.scatter(out, 0, ct.reduce(above, 0, lambda first, second: first | second, False).astype(ct.int32))


@ct.kernel
def quotients(x, y, out, n, WAY: Int):
    a = ct.load(x, (0,), (8,), padding_mode=ct.PaddingMode.ZERO)
    b = ct.load(y, (0,), (8,), padding_mode=ct.PaddingMode.ZERO)
    if WAY == 0:
        a = a // b  # divides
    elif WAY == 1:
        a = a % b  # takes a remainder
    elif WAY == 2:
        a = a + 12 // n  # divides scalars
    else:
        a = ct.where(ct.sum(a // b) < 0, a, b)  # decides by a quotient
    ct.store(out, (0,), a)


@ct.kernel
def swap_past_the_end(x, seen):
    lanes = ct.arange(8, dtype=ct.int32)
    ct.store(seen, (0,), ct.atomic_cas(x, lanes, lanes + 10, 1))


@ct.kernel
def move_out(x, alias, out, SAME: ct.Constant[bool]):
    moved = ct.load(x, (0,), (8,))  # what is cleared
    ct.store(x if SAME else alias, (0,), ct.zeros((8,), ct.int32))  # clears
    ct.store(out, (0,), moved)


@ct.kernel
def under_a_lock(lock, out, RELEASES: ct.Constant[bool], EARLY: ct.Constant[bool]):
    if EARLY:
        total = ct.load(out, (0,), (4,))  # before the lock
    while ct.atomic_cas(lock, 0, 0, 1, memory_order=ct.MemoryOrder.ACQUIRE) == 1:
        pass
    if not EARLY:
        total = ct.load(out, (0,), (4,))  # within the lock
    ct.store(out, (0,), total + 1)
    ct.atomic_xchg(lock, 0, 0, memory_order=ct.MemoryOrder.RELEASE if RELEASES else ct.MemoryOrder.RELAXED)
