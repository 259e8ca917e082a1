"""Reductions, scans, rearrangements and matrix products."""

import cuda.tile as ct
from rows import store_rows


@ct.kernel
def reductions(x, out, ROWS: ct.Constant[int], COLS: ct.Constant[int]):
    a = ct.load(x, (0, 0), (ROWS, COLS))
    results = (
        *(
            ct.sum(a),
            ct.sum(a, 0),
            ct.sum(a, -1, keepdims=True),
            ct.prod(a, 0),
            ct.max(a, (0, 1), keepdims=True),
        ),
        *(ct.min(a, 0), ct.argmax(a, 0), ct.argmin(a, 1, keepdims=True), ct.argmax(a), ct.sum(a > 0, 0)),
        *(ct.cumsum(a, 0), ct.cumsum(a, 1), ct.cumsum(a, axis=1, reverse=True), ct.cumprod(a, 0)),
    )
    store_rows(out, tuple(ct.broadcast_to(result, (ROWS, COLS)) for result in ct.static_iter(results)))


def chain(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


@ct.kernel
def custom_reductions(x, y, out):
    a, b = ct.load(x, (0, 0), (4, 8)), ct.load(y, (0, 0), (4, 8))
    bits = ct.reduce(a, 1, lambda left, right: left ^ right, 0, keepdims=True)
    _, forwards = ct.scan((a, b), 1, chain, (1, 0))
    _, backwards = ct.scan((a, b), 0, chain, (1, 0), reverse=True)
    store_rows(out, (bits + b, forwards, backwards))


def merge_moments(count, mean, squares, other_count, other_mean, other_squares):
    total, step = count + other_count, other_mean - mean
    share = ct.where(total == 0, 0.0, other_count / total)
    return total, mean + step * share, squares + other_squares + step * step * count * share


@ct.kernel
def running_moments(x, out):
    count = mean = squares = ct.zeros(32, ct.float32)
    for start in range(0, x.shape[0], 32):
        lanes = start + ct.arange(32, dtype=ct.int32)
        values, live = ct.gather(x, lanes), lanes < x.shape[0]
        count += live
        step = ct.where(live, values - mean, 0.0)
        mean += step / ct.maximum(count, 1.0)
        squares += step * (values - mean)
    count, mean, squares = ct.reduce((count, mean, squares), 0, merge_moments, (0.0, 0.0, 0.0))
    ct.scatter(out, 0, squares / count + mean)


@ct.kernel
def rearrangements(x, out, N: ct.Constant[int]):
    cube = ct.load(x, (0, 0, 0), (2, 4, N))
    half = ct.extract(cube, (0, 1, 0), (2, 2, N))
    corner = cube.extract((1, ct.bid(0) + 3, 0), ()).item()
    store_rows(
        out,
        (
            ct.permute(cube, (2, 0, 1)),
            ct.transpose(cube, 0, 1),
            cube.reshape((8, N)).transpose(),
            ct.cat((half, -half), 1),
            ct.insert(cube, (0, 0, 0), half * corner),
            cube + ct.astile(((1, 2, corner, 4), (5, 6, 7, 8)), dtype=x.dtype)[:, :, None],
            cube * ct.expand_dims(ct.arange(N, dtype=ct.float32, start=0.5), 0)[None, ...],
        ),
    )


@ct.kernel
def products(x, y, out):
    a, b = ct.load(x, (0, 0, 0), (2, 16, 16)), ct.load(y, (0, 0), (16, 16))
    first = ct.extract(a, (0, 0, 0), (1, 16, 16)).reshape((16, 16))
    vector = ct.sum(b, 0).astype(b.dtype)
    batched = ct.mma(a, b, ct.ones((2, 16, 16), ct.float32))
    store_rows(
        out, (ct.sum(batched, 0), first @ b, ct.sum(a @ b, 0), ct.matmul(first, vector) + b, vector @ b + b)
    )


@ct.kernel
def narrow_products(x, y, out):
    a, b = ct.load(x, (0, 0), (32, 32)), ct.load(y, (0, 0), (32, 32))
    zeros = ct.zeros((32, 32), ct.int32)
    small = (a / 16).astype(ct.float8_e4m3fn)
    store_rows(
        out,
        (
            ct.mma(a, a, zeros),
            ct.mma(a, b, zeros),
            ct.mma(small, small, ct.zeros((32, 32), ct.float32), use_fast_acc=True),
        ),
    )


@ct.kernel
def scaled_product(x, scales, out):
    a = ct.load(x, (0, 0), (128, 128)).astype(ct.float8_e4m3fn)
    scale = ct.bitcast(ct.load(scales, (0, 0), (128, 4)), ct.float8_e8m0fnu)
    ct.store(out, (0, 0), ct.mma_scaled(a, scale, a, scale.transpose(), ct.zeros((128, 128), ct.float32)))
