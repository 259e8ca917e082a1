"""Python as people write it."""

import math

import cuda.tile as tile_api
import rows
from cuda import tile as ct
from cuda.tile import Constant, bid, float32, kernel
from cuda.tile import load as fetch

WIDTH = 2**3
HALF_LOG = math.log(2) / 2
SHAPE = (1, WIDTH)
Size = Constant[int]


def scaled(value, factor=2.0, *, shift=HALF_LOG):
    return value * factor + shift


def clipped(value, limit):
    if limit < 0:
        return -value, 0
    if limit == 0:
        return value, 1
    return ct.minimum(value, limit), 2


@kernel
def calls(x, out, limit: int):
    value = fetch(x, 0, WIDTH)
    low, way = clipped(value, limit - bid(0))

    def offset(by):
        return value + by + way

    twice = lambda function, start: function(function(start))  # noqa: E731
    results = scaled(value), scaled(value, shift=1, factor=limit), low, twice(offset, 1.0)
    for row, result in ct.static_iter(enumerate(results)):
        tile_api.store(out, (bid(0) * 4 + row, 0), result.reshape(SHAPE))


@kernel
def jumps(x, out, n: int):
    if bid(0) == 1:
        return
    total, count = 0.0, 0
    while True:
        count += 1
        value = fetch(x, count, ())
        if count >= n:
            break
        if value < 0:
            continue
        for inner in range(1, count, 2):
            if inner == 3:
                continue
            total += value * inner
    while fetch(x, count, ()) < 0.5 and count > 0:
        count -= 1
    if total > 4:
        ct.store(out, (bid(0), 0), total)
        return
    ct.store(out, (bid(0), 1), ct.float32(count))


@kernel
def awkward_names(type, match, self, fn: int, Tile: Size, f32: Size, größe: float):
    loop = fetch(type, 0, Tile)
    load, shape, reshape, _ = loop * größe, fn + f32, 2, 3
    Self = x = X = load + shape
    X = X * reshape  # */ a comment with "quotes" and a \
    x = x.astype(ct.int32)
    x = x > 0
    launch, grid = ct.where(x, X, Self), _
    for mut in range(2):
        launch, loop = loop + mut, launch * grid
    ct.store(match, 0, launch)
    ct.store(self, 0, loop)


def make_kernel(activation, scale):
    @kernel
    def activate(x, out, N: Size):
        ct.store(out, 0, activation(fetch(x, 0, N)) * scale)

    return activate


made_by_factory = make_kernel(ct.tanh, 1.5)


@kernel
def compile_time(x, out, N: Size, STEPS: Size):
    sizes = tuple(N >> step for step in ct.static_iter(range(STEPS)))
    value = fetch(x, 0, ct.static_eval(max(sizes)))
    head, rest = sizes[0], sizes[1:]
    for size in ct.static_iter(rest):
        value += ct.sum(ct.extract(value, 0, size)) / head
    rows.store_rows(out, (value, ct.full(N, len(rest) + ct.static_eval(N.bit_length()), float32)))


@kernel
def constant_branches(x, bias, out, N: Size, HAS_BIAS: Constant[bool], MODE: Size, EPS: Constant[float]):
    value = fetch(x, bid(0), N, padding_mode=ct.PaddingMode.ZERO).astype(float32)
    if HAS_BIAS:
        value += fetch(bias, bid(0), N, padding_mode=ct.PaddingMode.ZERO)
    if MODE == 0:
        result = value + EPS
    elif MODE == 1:
        result = ct.exp(value)
    else:
        result = (value * MODE).astype(ct.int32)
    ct.store(out, bid(0), result.astype(out.dtype))


@kernel
def scale_rows(x, out, factor: float, TILE: Size):
    # One block for each tile of each row.
    row, column = bid(0), bid(1)
    values = fetch(x, (row, column), (1, TILE))
    ct.store(out, (row, column), scaled(values, factor).astype(out.dtype))  # back to the output's type


def run_scale_rows(stream, x, out, factor):
    count, width = x.shape
    tile = min(64, 1 << (width - 1).bit_length())
    ct.launch(stream, (count, ct.cdiv(width, tile)), scale_rows, (x, out, factor, tile))


@kernel
def broadcasts_to_peers(x, PEERS: Constant[bool]):
    if PEERS:
        ct.multicast_store(x, 0, 1.0)
    else:
        ct.store(x, 0, 1.0)


@ct.kernel
def fibonacci(out, rounds):
    low, high = 0, 1
    for _ in range(rounds):
        low, high = high, low + high
    ct.store(out, 0, low)


@ct.kernel
def decays(x, BETA: Constant[float]):
    ct.store(x, 0, ct.load(x, 0, 8) / (1 - BETA * BETA) + ct.static_eval(1 - BETA))


@kernel
def float_formulas(x, p: Constant[float], N: Size):
    value = fetch(x, 0, 8) * (1.0 / (1.0 - p)) + 2.0 * p
    if p >= 1.0:
        value = value * (3.0 / N) - (0.25 * p) - (255.0 - p)
    ct.store(x, 0, value)


@kernel
def partial_sums(x, partial):
    total = ct.zeros((1, 8), float32)
    for row in range(bid(0), x.shape[0], ct.num_blocks(0)):
        total += fetch(x, (row, 0), (1, 8))
    ct.store(partial, (bid(0), 0), total)


def run_partial_sums(stream, x, device):
    partial = x.new_empty((device.multi_processor_count, 8))
    ct.launch(stream, (device.multi_processor_count,), partial_sums, (x, partial))
