"""Kernels with no host code, each of which uses its arrays in another way."""

import cuda.tile as ct

ConstInt = ct.Constant[int]


@ct.kernel
def unpack_nibbles(w, factors, out, TILE: ConstInt):
    both = ct.load(w, (ct.bid(0), 0), (1, TILE))
    values = ct.cat((both & 0xF, (both >> 4) & 0xF), 1).astype(ct.float32) - 8
    factor = ct.load(factors, (ct.bid(0), 0), (1, 1))
    ct.store(out, (ct.bid(0), 0), (values * factor).astype(ct.bfloat16))


@ct.kernel
def compress(x, q, steps, GROUP: ConstInt):
    at = (ct.bid(0), ct.bid(1))
    values = ct.load(x, at, (1, GROUP)).astype(ct.float32)
    step = ct.max(abs(values), 1, keepdims=True) / 448
    ct.store(q, at, ct.maximum(ct.minimum(values / step, 448.0), -448.0).astype(q.dtype))
    ct.store(steps, at, step)


@ct.kernel
def add_under_lock(x, total, guards, TILE: ConstInt):
    part = ct.load(x, (ct.bid(0), ct.bid(1)), (1, TILE))
    while ct.atomic_cas(guards, ct.bid(1), 0, 1, memory_order=ct.MemoryOrder.ACQUIRE) == 1:
        pass
    ct.store(total, (0, ct.bid(1)), ct.load(total, (0, ct.bid(1)), (1, TILE)) + part)
    ct.atomic_xchg(guards, ct.bid(1), 0, memory_order=ct.MemoryOrder.RELEASE)


@ct.kernel
def integer_product(a, b, c, TM: ConstInt, TN: ConstInt, TK: ConstInt):
    total = ct.zeros((TM, TN), ct.int32)
    for k in range(ct.num_tiles(a, 1, (TM, TK))):
        total = ct.mma(ct.load(a, (ct.bid(0), k), (TM, TK)), ct.load(b, (k, ct.bid(1)), (TK, TN)), total)
    ct.store(c, (ct.bid(0), ct.bid(1)), total)


@ct.kernel
def scaled_product(a, sa, b, sb, c, TM: ConstInt, TN: ConstInt, TK: ConstInt):
    left, right = ct.load(a, (ct.bid(0), 0), (TM, TK)), ct.load(b, (0, 0), (TK, TN))
    row, column = ct.load(sa, (ct.bid(0), 0), (TM, TK // 32)), ct.load(sb, (0, 0), (TK // 32, TN))
    ct.store(c, (ct.bid(0), 0), ct.mma_scaled(left, row, right, column, ct.zeros((TM, TN), ct.float32)))


@ct.kernel
def choose(keep, x, y, out):
    at = (ct.bid(0),)
    ct.store(out, at, ct.where(ct.load(keep, at, (16,)), ct.load(x, at, (16,)), ct.load(y, at, (16,))))


@ct.kernel
def described(
    w,  # (rows, 32) e5m2
    v,
    out,
):
    """v: int8 values."""
    at = (ct.bid(0), 0)
    ct.store(out, at, ct.load(w, at, (1, 32)).astype(ct.float32) * ct.load(v, at, (1, 32)).astype(ct.float32))


@ct.kernel
def sum_segments(x, ends, out, TILE: ConstInt):
    start, stop = ct.load(ends, ct.bid(0), ()), ct.load(ends, ct.bid(0) + 1, ())
    part = x.slice(0, start, stop)
    total = ct.zeros((TILE,), ct.float32)
    for k in range(ct.num_tiles(part, 0, (TILE,))):
        total += ct.load(part, k, TILE, padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, ct.bid(0), ct.sum(total))


@ct.kernel
def move_rows(x, where, out, WIDTH: ConstInt):
    ct.store(out, (ct.load(where, ct.bid(0), ()), 0), ct.load(x, (ct.bid(0), 0), (1, WIDTH)))


@ct.kernel
def paged(cache, pages, used, out, PAGE: ConstInt, D: ConstInt):
    row = ct.bid(0)
    total = ct.zeros((1, 1, D), ct.float32)
    for k in range(ct.cdiv(ct.gather(used, row), PAGE)):
        page = ct.gather(pages, (row, k))
        total += ct.sum(ct.load(cache, (page, 0, 0), (1, PAGE, D)).astype(ct.float32), 1, keepdims=True)
    ct.store(out, (row, 0), total.reshape((1, D)).astype(out.dtype))


@ct.kernel
def strided_rows(x, out, x_stride, out_stride, n, TILE: ConstInt):
    columns = ct.arange(TILE, dtype=ct.int32)
    values = ct.gather(x, ct.bid(0) * x_stride + columns, mask=columns < n, check_bounds=False)
    ct.scatter(out, ct.bid(0) * out_stride + columns, ct.log(values), mask=columns < n, check_bounds=False)


@ct.kernel
def transform(x, out, N: ConstInt, A: ConstInt, B: ConstInt, C: ConstInt, BATCH: ConstInt):
    ct.static_assert(A * B * C == N)
    cube = ct.load(x, (ct.bid(0), 0, 0), (BATCH, N, 2)).reshape((BATCH, A, B, C, 2))
    ct.store(out, (ct.bid(0), 0, 0), cube.permute((0, 3, 2, 1, 4)).reshape((BATCH, N, 2)))


@ct.kernel
def raw_copy(x, out, TILE: ConstInt):
    _, columns = x.shape
    at = ct.arange(TILE, dtype=ct.int32)
    values = x.get_raw_memory().load_offset(ct.bid(0) * x.strides[0] + at, mask=at < columns)
    out.tiled_view((1, TILE)).store((ct.bid(0), 0), values[None, :])


@ct.kernel
def convolve(x, w, out, KH: ConstInt, KW: ConstInt, stride: int, pad: int, OW: int, TILE: ConstInt):
    n, c = ct.bid(0), ct.bid(1)
    at = ct.bid(2) * TILE + ct.arange(TILE, dtype=ct.int32)
    oh, ow = at // OW, at % OW
    total = ct.zeros((TILE,), ct.float32)
    for i in range(KH):
        for j in range(KW):
            total += ct.gather(x, (n, c, oh * stride + i - pad, ow * stride + j - pad)) * ct.gather(
                w, (c, i, j)
            )
    ct.scatter(out, (n, c, oh, ow), total)


@ct.kernel
def count_bytes(text, counts, TILE: ConstInt):
    values = ct.load(text, ct.bid(0), TILE).astype(ct.int32)
    ct.atomic_add(counts, values, 1)


@ct.kernel
def fp4_expand(data, out, TILE: ConstInt):
    values = ct.unpack_from_bytes(ct.load(data, ct.bid(0), TILE // 2), ct.float4_e2m1fn)
    ct.store(out, ct.bid(0), values.astype(ct.float16))


@ct.kernel
def compact(x, out, cursor, threshold, TILE: ConstInt):
    values = ct.load(x, ct.bid(0), TILE)
    keep = (values > threshold).astype(ct.int32)
    base = ct.atomic_add(cursor, 0, ct.sum(keep))
    ct.scatter(out, base + ct.cumsum(keep) - 1, values, mask=keep == 1)


@ct.kernel
def swap_halves(x, LOG: ConstInt):
    values = ct.load(x, ct.bid(0), 1 << LOG)
    for step in ct.static_iter(range(LOG)):
        pairs = values.reshape((-1, 2, 1 << step))
        half = (pairs.shape[0], 1, pairs.shape[2])
        a, b = ct.extract(pairs, (0, 0, 0), half), ct.extract(pairs, (0, 1, 0), half)
        values = ct.cat((a + b, a - b), 1).reshape((1 << LOG,))
    ct.store(x, ct.bid(0), values)


@ct.kernel
def pick_rows(table, rows, out, TILE: ConstInt, D: ConstInt):
    which = ct.load(rows, ct.bid(0), TILE)
    ct.store(out, (ct.bid(0), 0), ct.load_advanced_indexing(table, (which, ct.Slice(0, D))))


@ct.kernel
def reinterpret(words, out, ROUNDS: ConstInt):
    total = ct.zeros((2, 16), ct.bfloat16)
    for turn in range(ROUNDS):
        total += ct.bitcast(ct.load(words, (ct.bid(0), turn), (2, 16)), ct.bfloat16)
    ct.store(out, (ct.bid(0), 0), total.astype(ct.int8))


@ct.kernel
def product(a, b, c, M: int, N: int, K: int, TM: ConstInt, TN: ConstInt, TK: ConstInt, gain, offset):
    row, column = ct.bid(0) // ct.cdiv(N, TN), ct.bid(0) % ct.cdiv(N, TN)
    if row * TM >= M:
        return
    total = ct.zeros((TM, TN), ct.float32)
    for k in range(ct.cdiv(K, TK)):
        left = ct.load(a, (row, k), (TM, TK), padding_mode=ct.PaddingMode.ZERO)
        total = ct.mma(left, ct.load(b, (k, column), (TK, TN), padding_mode=ct.PaddingMode.ZERO), total)
    ct.store(c, (row, column), total * gain + offset)


@ct.kernel
def double_each(xs, TILE: ConstInt):
    for at in range(len(xs)):
        ct.store(xs[at], ct.bid(0), ct.load(xs[at], ct.bid(0), TILE) * 2)


@ct.kernel
def rescale(x, q, TILE: ConstInt):
    values = ct.load(x, (ct.bid(0), 0), (1, TILE)).astype(ct.float32)
    ct.store(q, (ct.bid(0), 0), (values / (ct.max(abs(values)) / 127)).astype(q.dtype))


@ct.kernel
def truncate(x, out):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), 8).astype(ct.int32))


@ct.kernel
def increment(x):
    ct.store(x, (), ct.load(x, (), ()) + 1)


@ct.kernel
def copy_whole_tiles(x, out, N: ConstInt):
    for k in range(N // 16):
        ct.store(out, (ct.bid(0), k), ct.load(x, (ct.bid(0), k), (4, 16)))
