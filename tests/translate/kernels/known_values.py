"""Values that Python knows at compile time, or at least where a closure is made."""

import cuda.tile as ct


def mark(out, row, length):
    """How much of the row is written shows the constant."""
    ct.store(out, (row, 0), ct.full((1, length), 1.0, ct.float32))


@ct.kernel
def slice_extents(x, out, n: int, N: ct.Constant[int]):
    part = x.slice(0, 2, 2 + N)
    ct.static_assert(part.shape == (N,))
    ct.store(out, (0, 0), ct.load(part, (0,), part.shape)[None, :])
    inner = x.slice(0, 2, 10).slice(0, 1, 5)
    ct.static_assert(inner.shape[0] == 4 and inner.shape[0] > 1)
    mark(out, 1, inner.shape[0] // 2)
    if part.shape[0] > 4:
        mark(out, 2, part.shape[0] // 4)
    picked = x.slice(0, 0, N) if n > 2 else x.slice(0, 3, N + 3)
    ct.store(out, (3, 0), ct.load(picked, (0,), picked.shape)[None, :])
    mark(out, 4, out.slice(0, 0, 2).slice(1, n, n + 1).shape[0])


@ct.kernel
def through_branches(out, n: int, N: ct.Constant[int], FLAG: ct.Constant[bool]):
    mark(out, 0, 4 if n > 2 else ct.int32(4))
    mark(out, 1, 2 * (N if n > 2 else 8))
    mark(out, 2, 2 if FLAG else ct.int32(8))
    sometimes = 4 if FLAG else n
    if FLAG:
        mark(out, 3, sometimes)
    again = 2
    for step in range(n):
        ct.store(out, (4, step), ct.full((1, 1), again, ct.float32))
        again = 2
    mark(out, 5, again)


@ct.kernel
def mixed_arithmetic(out, N: ct.Constant[int]):
    mark(out, 0, -(ct.int32(2) - 6) * 2)
    mark(out, 1, ct.int16(N) * 2)
    mark(out, 2, ct.uint8(N + 256) // 2)
    mark(out, 3, ct.int32(ct.float32(0.25) * N))
    half = ct.float16(2) * 2
    ct.static_assert(half == 4)
    mark(out, 4, int(half + ct.float64(4)))
    mark(out, 5, int(ct.sqrt(ct.float32(16))))


def scaler(factor):
    def scale(tile, offset=factor + 1):
        return tile * factor + offset

    return scale


@ct.kernel
def closures(x, out, n: int):
    tile = ct.load(x, (0,), (8,))[None, :]

    def shift(value, by=n * 2, *, base=tile):
        return value + by - base

    tile, n = tile * 3, n + 1
    ct.store(out, (0, 0), shift(shift(tile), base=1.0))
    scale = scaler(n)
    if n > 2:
        scale = scaler(n + 5)
    ct.store(out, (1, 0), scale(scale(tile)))
    for step in range(n):
        tile = scale(tile)
        scale = scaler(step)
    ct.store(out, (2, 0), scale(tile))


def window_at(x, start, size):
    part = x.slice(0, start, start + size)
    ct.static_assert(part.shape[0] == size)
    return ct.load(part, 0, part.shape)


@ct.kernel
def slice_from_a_passed_constant(x, out, TILE: ct.Constant[int]):
    start = 4
    ct.store(out, 0, window_at(x, start, TILE))
